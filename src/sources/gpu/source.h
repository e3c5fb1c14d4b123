/* GPU telemetry, whoever made the GPU. Each vendor's library is loaded at run time, behind one table of functions.
 *
 * Any call can block for good when a GPU is in trouble, so none belongs in a job, or on a thread that has other duties.
 * Different threads may make calls at once, but not about the same wt_gpu. Structs come to a source with every figure
 * absent, but for their time and device, and it fills in what it can read.
 */
#ifndef WT_SOURCES_GPU_SOURCE_H
#define WT_SOURCES_GPU_SOURCE_H

#include "base/error.h"
#include "tape/dictionary.h"
#include "tape/records.h"

/* Each source converts its own type to and from this. */
struct wt_gpu;

enum { WT_GPU_TEXT_BYTES = 96 };

/* A text that is not known is empty. */
struct wt_gpu_description {
    char name[WT_GPU_TEXT_BYTES], uuid[WT_GPU_TEXT_BYTES], driver[WT_GPU_TEXT_BYTES];
    char bus[WT_GPU_TEXT_BYTES]; /* its PCI address */
    uint64_t memory_bytes, compute_major, compute_minor;
};

extern const struct wt_gpu_description wt_gpu_unknown;

/* A row, and the texts that it has no numbers for yet. */
struct wt_gpu_partition {
    struct wt_gpu_instance row;
    char name[WT_GPU_TEXT_BYTES], uuid[WT_GPU_TEXT_BYTES];
};

struct wt_gpu_source {
    const char *vendor; /* "nvidia" */
    bool has_xids;      /* or else its events are faults and resets */
    /* Whether a device's UUID is of this vendor. Needs no `init`. NULL for the last source, which takes any. */
    bool (*owns)(const char *uuid);

    /* May be called again after it has failed, or after `deinit`. */
    struct wt_error *(*init)(void);
    void (*deinit)(void);
    /* Its handle from dlopen. */
    void *(*library)(void);

    struct wt_error *(*count)(size_t *count);
    /* WT_ERROR_UNAVAILABLE for a GPU that is counted, but that this user may not use. */
    struct wt_error *(*open)(size_t index, struct wt_gpu **gpu);
    struct wt_error *(*find)(const char *uuid, struct wt_gpu **gpu);
    void (*close)(struct wt_gpu *gpu);
    void (*describe)(struct wt_gpu *gpu, struct wt_gpu_description *description);

    /* Takes only calls that return in microseconds. False if the GPU is gone. */
    bool (*sample)(struct wt_gpu *gpu, struct wt_gpu_sample *sample);

    /* The rest may be NULL. */

    /* From now on, samples and partitions have the activity of the GPU's units. */
    struct wt_error *(*measure_activity)(struct wt_gpu *gpu);
    /* May take tens of milliseconds. It can also add traffic that is slow to read to `sample`, just taken. */
    void (*health)(struct wt_gpu *gpu, struct wt_gpu_health *health, struct wt_gpu_sample *sample);
    /* The part of health that takes calls for each link between GPUs. */
    void (*links)(struct wt_gpu *gpu, struct wt_gpu_health *health);
    /* Each fills at most `*count` items, and then sets that. False if there is no telling. */
    bool (*processes)(struct wt_gpu *gpu, struct wt_gpu_process *processes, size_t *count);
    bool (*partitions)(struct wt_gpu *gpu, struct wt_gpu_partition *partitions, size_t *count);

    /* Asks for the GPU's events from now on, which will name it as `device`. */
    struct wt_error *(*listen)(struct wt_gpu *gpu, uint64_t device);
    /* Takes the oldest of any GPU's, on one thread only. False, perhaps early, if none comes in that time. */
    bool (*next_event)(struct wt_gpu_event *event, unsigned timeout_ms);
};

/* A row of one of the kinds above, as a source expects it: of now, and with nothing measured. */
void wt_gpu_row_init(enum wt_kind kind, void *row, uint64_t device);
/* For a GPU that no runtime describes. */
struct wt_device wt_gpu_device_row(const struct wt_gpu_description *description, uint64_t device,
                                   struct wt_dictionary *dictionary);

#endif
