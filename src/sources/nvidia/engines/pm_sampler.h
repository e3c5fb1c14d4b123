/* PM sampling: a few counters of one GPU at a fixed period. No other engine can run on that GPU meanwhile. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_PM_SAMPLER_H
#define WT_SOURCES_NVIDIA_ENGINES_PM_SAMPLER_H

#include "sources/nvidia/engines/metric_set.h"
#include "tape/records.h"

/* A zeroed one is stopped. */
struct wt_pm_sampler {
    CUpti_PmSampling_Object *object; /* NULL while stopped */
    struct wt_metrics metrics;
    struct wt_bytes counters;
    double *values;
    bool begun; /* the first sample has no true start, and is left out */
    struct wt_sampling period;
};

/* A failure is noted. */
bool wt_pm_sampler_start(struct wt_pm_sampler *sampler, uint32_t device, const char *chip, uint64_t period_ns);
/* These make rows of the samples so far, and do nothing if it is stopped. */
void wt_pm_sampler_read(struct wt_pm_sampler *sampler);
void wt_pm_sampler_stop(struct wt_pm_sampler *sampler);

#endif
