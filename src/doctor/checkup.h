/* What `warptape doctor` finds. It owns no memory, so that a child process can fill it in. An empty text, like an
 * absent number, was not measured. */
#ifndef WT_DOCTOR_CHECKUP_H
#define WT_DOCTOR_CHECKUP_H

#include <limits.h>

#include "base/error.h"

enum wt_check_name {
    WT_CHECK_DRIVER,
    WT_CHECK_GPUS,
    WT_CHECK_CUPTI,
    WT_CHECK_NVML,
    WT_CHECK_DEVICE_NODES,
    WT_CHECK_COUNTERS,
    WT_CHECK_PROFILERS,
    WT_CHECK_OPTIONS,
    WT_CHECK_RING,
    WT_CHECK_LIBRARIES,
    WT_CHECK_PYTHON,
    WT_CHECK_AMD,
    WT_CHECK_COUNT
};

enum wt_check_state {
    WT_CHECK_SKIPPED, /* it depends on something that failed */
    WT_CHECK_OK,
    WT_CHECK_LIMITED, /* `record` works without it */
    WT_CHECK_FAILED,
};

struct wt_check {
    enum wt_check_state state;
    char found[PATH_MAX], remedy[512];
};

enum { WT_CHECKUP_GPUS = 64, WT_CHECKUP_WORD = 96 };

struct wt_checkup_gpu {
    char name[256], uuid[WT_CHECKUP_WORD];
    uint64_t memory_bytes, compute_major, compute_minor;
    uint64_t is_mig_instance; /* 0, 1 or absent */
};

struct wt_checkup {
    struct wt_check checks[WT_CHECK_COUNT];

    char driver_path[PATH_MAX], driver_release[WT_CHECKUP_WORD];
    uint64_t driver_cuda; /* as 13000 for CUDA 13.0 */
    bool driver_starts;
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL */
    size_t gpu_count;
    struct wt_checkup_gpu gpus[WT_CHECKUP_GPUS];

    char cupti_path[PATH_MAX];
    uint64_t cupti_version, cupti_cuda; /* CUPTI's own number, and the CUDA release that it came with */

    bool supports_amd;
    size_t amd_gpu_count;

    char ring_directory[PATH_MAX], library_path[PATH_MAX];
    char python_path[PATH_MAX], package_path[PATH_MAX];

    char step[WT_CHECKUP_WORD]; /* what a child is doing */
};

void wt_checkup_init(struct wt_checkup *checkup);
/* Whether `record` would record GPU work. */
bool wt_checkup_passed(const struct wt_checkup *checkup);

/* `remedy` may be NULL. */
void wt_check_set(struct wt_check *check, enum wt_check_state state, const char *remedy, const char *format, ...)
    WT_PRINTF(4, 5);
/* For an error whose message ends in "; REMEDY". `remedy` is for one that does not. Frees the error. */
void wt_check_set_error(struct wt_check *check, enum wt_check_state state, const char *remedy, struct wt_error *error);

/* ---- isolate.c ---- */

struct wt_examination {
    void (*run)(struct wt_checkup *checkup, const void *context);
    /* What comes of it if it crashes or does not end. */
    enum wt_check_name check;
    enum wt_check_state state;
    const char *remedy;
};

/* Runs it in a child process without input or output, and keeps what it had found by its end, however that came. */
void wt_checkup_isolate(struct wt_checkup *checkup, const struct wt_examination *examination, const void *context,
                        uint64_t timeout_ns);
/* Names what the child does next, such as "cuInit". */
void wt_checkup_step(struct wt_checkup *checkup, const char *step);

/* ---- python.c ---- */

/* The interpreter that a job would most likely use: the active one, or else that of the environment which this
 * command is installed in. Sets `python_path`. */
void wt_checkup_find_python(struct wt_checkup *checkup);
extern const struct wt_examination wt_examine_python;

#endif
