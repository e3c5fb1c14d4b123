/* The sampler that runs on a GPU between measurements. Under the engines' lock, with its context current. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_SAMPLERS_H
#define WT_SOURCES_NVIDIA_ENGINES_SAMPLERS_H

#include "recorder/session.h"
#include "sources/nvidia/engines/gpu.h"
#include "sources/nvidia/engines/results.h"

static inline void wt_samplers_start(struct wt_engine_gpu *gpu) {
    const struct wt_options *options = wt_session_options();
    if (atomic_exchange(&gpu->sampling, true)) return;
    if (wt_results_engines() & WT_ENGINE_PC)
        wt_pc_sampler_start(&gpu->pc, gpu->context, gpu->device, options->pc_period, 0);
    if (wt_results_engines() & WT_ENGINE_PM)
        wt_pm_sampler_start(&gpu->pm, gpu->device, gpu->chip, options->pm_period_ns);
}

/* The next launch starts it again. */
static inline void wt_samplers_stop(struct wt_engine_gpu *gpu) {
    wt_pc_sampler_stop(&gpu->pc);
    wt_pm_sampler_stop(&gpu->pm);
    gpu->sampling = false;
}

#endif
