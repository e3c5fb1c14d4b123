/* PC sampling of one context, in CUPTI's continuous mode. No other engine can run on its GPU meanwhile. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_PC_SAMPLER_H
#define WT_SOURCES_NVIDIA_ENGINES_PC_SAMPLER_H

#include "sources/nvidia/engines/perf.h"
#include "tape/records.h"

/* A zeroed one is stopped. */
struct wt_pc_sampler {
    CUcontext context; /* NULL while stopped */
    struct wt_sampling period;
    struct wt_pc_buffers *buffers;
};

/* `cycles` is rounded down to a power of two. `measurement` is 0 for the job's own launches. A failure is noted. */
bool wt_pc_sampler_start(struct wt_pc_sampler *sampler, CUcontext context, uint32_t device, uint64_t cycles,
                         uint64_t measurement);
/* These make rows of the samples so far, and do nothing if it is stopped. */
void wt_pc_sampler_read(struct wt_pc_sampler *sampler);
void wt_pc_sampler_stop(struct wt_pc_sampler *sampler);

#endif
