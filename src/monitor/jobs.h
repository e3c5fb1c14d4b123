/* The watched processes of the host, from the pulses in their rings. */
#ifndef WT_MONITOR_JOBS_H
#define WT_MONITOR_JOBS_H

#include "base/array.h"
#include "monitor/state.h"
#include "ring/pulse.h"

struct wt_jobs_options {
    const char *ring_dir; /* may be NULL */
    uint64_t most, top;
};

/* Their texts are clean, and their kernels' symbols have become short names. Within one process, no two kernels or
 * steps have the same name. */
struct wt_jobs {
    WT_ARRAY(struct wt_pulse) pulses; /* by job and rank */
    uint64_t found;                   /* those beyond the most too */
};

/* Fills a zeroed one, whose pulses the caller frees. The processes on the GPUs show where else to look. */
void wt_jobs_find(struct wt_jobs *jobs, const struct wt_jobs_options *options, const struct wt_gpus_state *gpus);

#endif
