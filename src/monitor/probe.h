/* Takes one GPU's readings, each as often as its cost allows. Any of these may block for good. */
#ifndef WT_MONITOR_PROBE_H
#define WT_MONITOR_PROBE_H

#include "monitor/state.h"
#include "tape/builder.h"

/* Counted in samples. */
struct wt_pace {
    uint64_t next, period;
};

/* Set the first three in a zeroed one. */
struct wt_probe {
    const struct wt_gpu_source *source;
    uint64_t device, interval_ns;

    struct wt_gpu *gpu; /* NULL until it has been opened */
    uint64_t samples;
    bool lost;
    struct wt_pace health, links, users;
    uint64_t users_ns;              /* when processes and partitions were last read */
    uint64_t read_ns[WT_MAX_WIDTH]; /* when each column of the sample last had a value */
    struct wt_gpu_readings readings;
};

/* Updates `readings`, and adds the rows for the tape. The budget is shared among that many GPUs; 0 lifts it. False if
 * the GPU is gone. */
bool wt_probe_read(struct wt_probe *probe, size_t gpu_count, struct wt_builder *rows);

#endif
