#include "sources/nvidia/engines/samplers.h"

#include "recorder/session.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/claim.h"
#include "sources/nvidia/engines/results.h"

void wt_samplers_start(struct wt_engine_gpu *gpu) {
    const struct wt_options *options = wt_session_options();
    if (atomic_exchange(&gpu->sampling, true)) return;
    if ((wt_results_engines() & WT_ENGINE_PC) && wt_claim_counters(gpu) &&
        wt_pc_sampler_start(&gpu->pc, gpu->context, gpu->device, options->pc_period, 0))
        gpu->kernel_switches = wt_kinds_kernel_switches();
    if (wt_results_engines() & WT_ENGINE_PM)
        wt_pm_sampler_start(&gpu->pm, gpu->device, gpu->chip, options->pm_period_ns);
}

void wt_samplers_stop(struct wt_engine_gpu *gpu) {
    wt_pc_sampler_stop(&gpu->pc);
    wt_pm_sampler_stop(&gpu->pm);
    if (wt_samplers_hide_graphs(gpu)) {
        wt_kinds_suspend(true);
        wt_kinds_suspend(false);
    }
    gpu->kernel_switches = 0;
    gpu->sampling = false;
}

bool wt_samplers_hide_graphs(const struct wt_engine_gpu *gpu) {
    const uint64_t switches = gpu->kernel_switches;
    return switches && switches != wt_kinds_kernel_switches();
}
