/* A host as the monitor last saw it. The page and the metrics are both drawn from a copy of this. */
#ifndef WT_MONITOR_STATE_H
#define WT_MONITOR_STATE_H

#include "sources/gpu/source.h"

enum { WT_MONITOR_GPUS = 64, WT_SHOWN_PROCESSES = 16, WT_MAX_PARTITIONS = 8, WT_COMMAND_BYTES = 16 };

struct wt_shown_process {
    struct wt_gpu_process row;
    char command[WT_COMMAND_BYTES]; /* empty if it is not known */
};

/* Each figure is the latest that has been read, or absent. */
struct wt_gpu_readings {
    struct wt_gpu_sample sample;
    struct wt_gpu_health health;
    uint64_t process_count;
    struct wt_shown_process processes[WT_SHOWN_PROCESSES]; /* the largest */
    struct wt_gpu_partition partitions[WT_MAX_PARTITIONS];
    size_t shown_processes, partition_count;
};

struct wt_gpu_state {
    const struct wt_gpu_source *source;
    struct wt_gpu_description description;
    uint64_t trouble; /* WT_GPU_EVENT_LOST, WT_GPU_EVENT_HUNG or 0 */
    uint64_t samples;
    struct wt_gpu_readings readings; /* only while it is up */
    uint64_t events[WT_GPU_EVENT_COUNT], last_xid;
    bool heard;  /* its events are being listened for */
    bool barred; /* this user has never been let open it, which is no trouble of the GPU's */
};

static inline bool wt_gpu_is_up(const struct wt_gpu_state *gpu) { return gpu->samples && !gpu->trouble; }

static inline bool wt_gpu_has_xids(const struct wt_gpu_state *gpu) { return gpu->heard && gpu->source->has_xids; }

struct wt_gpus_state {
    bool searched; /* the drivers have said what there is, or have failed to */
    size_t count;
    struct wt_gpu_state items[WT_MONITOR_GPUS];
};

struct wt_host_state {
    struct wt_host_sample sample;
    uint64_t cpu_percent, memory_bytes;
    uint64_t tape_up; /* absent without a tape */
};

#endif
