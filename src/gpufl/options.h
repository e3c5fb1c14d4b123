/* gpufl's options, old and new. One table serves arguments, the configuration file and the GPUFL_* variables. */
#ifndef WT_GPUFL_OPTIONS_H
#define WT_GPUFL_OPTIONS_H

#include <limits.h>

#include "base/error.h"

enum wt_gpufl_engine {
    WT_GPUFL_NONE,    /* 0.1.x: a trace without details */
    WT_GPUFL_MONITOR, /* no trace */
    WT_GPUFL_TRACE,
    WT_GPUFL_PC_SAMPLING, /* from here on, they measure inside kernels */
    WT_GPUFL_SASS_METRICS,
    WT_GPUFL_RANGE_PROFILER,
    WT_GPUFL_PC_SAMPLING_WITH_SASS,
    WT_GPUFL_DEEP,
    WT_GPUFL_PM_SAMPLING,
    WT_GPUFL_KERNEL_REPLAY,
    WT_GPUFL_ENGINE_COUNT,
};

enum wt_gpufl_backend { WT_GPUFL_AUTO, WT_GPUFL_NVIDIA, WT_GPUFL_AMD, WT_GPUFL_NO_BACKEND };

extern const char *const wt_gpufl_engine_names[];

enum {
    WT_GPUFL_MAX_COMPLAINTS = 8,
    WT_GPUFL_NAME_BYTES = 256,
    WT_GPUFL_LIST_BYTES = 2048,
    WT_GPUFL_SECRET_BYTES = 4096
};

/* A switch is 0 or 1. Where the default depends on other options, it is WT_ABSENT. */
struct wt_gpufl_options {
    char app_name[WT_GPUFL_NAME_BYTES], analysis_id[WT_GPUFL_NAME_BYTES];
    char log_path[PATH_MAX], config_file[PATH_MAX];
    uint64_t enabled, debug;
    uint64_t engines; /* a bit for each that was asked for */
    uint64_t backend;
    uint64_t profiling, perf_scope;
    uint64_t details, stacks, external, synchronization, memory, graphs;
    uint64_t sample_ms, sample_always, sample_in_scopes;
    uint64_t window_only, window_after_ms, window_ms, window_launches, window_cooldown_ms;
    uint64_t source, pc_only, sass_only, pc_period_log2, pm_interval_us; /* 0 unless they were chosen */
    char pm_metrics[WT_GPUFL_LIST_BYTES];
    uint64_t pass_index, pass_count;
    uint64_t layout, rotate_bytes, rotate_ms, max_bytes, min_free_bytes;
    uint64_t remote_upload, has_window_rule;
    char backend_url[WT_GPUFL_SECRET_BYTES], api_key[WT_GPUFL_SECRET_BYTES];
    char api_path[WT_GPUFL_NAME_BYTES], config_name[WT_GPUFL_NAME_BYTES];

    /* What was wrong in the file or a variable, and was passed over. */
    struct wt_error *complaints[WT_GPUFL_MAX_COMPLAINTS];
    size_t complaint_count;
};

/* Defaults, then `remote`, which is a server's JSON or NULL, then the file, the variables and the arguments. Call
 * wt_gpufl_options_deinit even if it fails. */
struct wt_error *wt_gpufl_options_load(struct wt_gpufl_options *options, const char *const *arguments,
                                       const char *remote);
/* A job that ran with gpufl must not stop over what gpufl ignored. Takes the error, which may be NULL. */
void wt_gpufl_options_complain(struct wt_gpufl_options *options, struct wt_error *error);
void wt_gpufl_options_deinit(struct wt_gpufl_options *options);

#endif
