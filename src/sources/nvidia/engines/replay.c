#include "sources/nvidia/engines/replay.h"

#include "recorder/session.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/counters.h"
#include "sources/nvidia/engines/reach.h"
#include "sources/nvidia/engines/results.h"
#include "sources/nvidia/engines/samplers.h"
#include "sources/nvidia/engines/sass_counts.h"

/* About as many as a kernel's own pass of PC sampling takes, which its buffer holds with room to spare. */
#define DENSE_SAMPLES 50000.0
/* Another thread may have written to pinned memory just then, so a launch or two more are tried. */
enum { MAX_SETBACKS = 3 };

bool wt_replay_prepare(struct wt_snapshot *snapshot, struct wt_candidate *candidate, const struct wt_launch *launch,
                       CUfunction function) {
    wt_kinds_suspend(true);
    const char *obstacle = wt_snapshot_list(snapshot);
    if (!obstacle) obstacle = wt_reach_check(snapshot, launch, function);
    if (!obstacle) obstacle = wt_snapshot_take(snapshot, wt_session_options()->cold);
    if (obstacle) wt_snapshot_deinit(snapshot);
    wt_kinds_suspend(false);
    candidate->obstacle = obstacle;
    if (obstacle) candidate->setbacks = MAX_SETBACKS;
    return !obstacle;
}

bool wt_replay_is_ruled_out(const struct wt_candidate *candidate) { return candidate->setbacks >= MAX_SETBACKS; }

static uint64_t dense_period(const struct wt_engine_gpu *gpu, uint64_t duration_ns) {
    const double khz = (double)wt_engine_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    const double sms = (double)wt_engine_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return wt_max((uint64_t)((double)duration_ns * khz / 1e6 * sms / DENSE_SAMPLES), 128);
}

/* This pass also warms the caches for the next, after the snapshot has gone through them. */
static bool sample(struct wt_snapshot *snapshot, const struct wt_launch *launch, uint64_t duration_ns,
                   uint64_t number) {
    struct wt_engine_gpu *gpu = snapshot->gpu;
    if (!wt_snapshot_rewind(snapshot) || !wt_launch_repeat(launch)) return false;
    if (!(wt_results_engines() & WT_ENGINE_PC)) return true;
    if (!wt_snapshot_rewind(snapshot)) return false;
    if (!wt_pc_sampler_start(&gpu->pc, gpu->context, gpu->device, dense_period(gpu, duration_ns), number)) return true;
    const bool ran = wt_launch_repeat(launch);
    wt_pc_sampler_stop(&gpu->pc);
    return ran;
}

static bool count(struct wt_snapshot *snapshot, const struct wt_launch *launch, struct wt_measurement *measurement) {
    if (!(wt_results_engines() & WT_ENGINE_COUNTERS) || !wt_counters_open(snapshot->gpu, WT_ENGINE_COUNTERS))
        return false;
    bool ran = true;
    for (; ran && wt_counters_passes_left() && wt_snapshot_rewind(snapshot) && wt_counters_begin_pass();
         measurement->passes++) {
        ran = wt_launch_repeat(launch);
        wt_counters_end_pass();
    }
    return wt_counters_close(ran ? measurement->measurement : 0);
}

static bool count_instructions(struct wt_snapshot *snapshot, const struct wt_launch *launch,
                               struct wt_measurement *measurement) {
    if (!(wt_results_engines() & WT_ENGINE_SASS) || !wt_snapshot_rewind(snapshot) ||
        !wt_sass_counts_begin(snapshot->gpu))
        return false;
    measurement->passes++;
    return wt_sass_counts_end(snapshot->gpu, wt_launch_repeat(launch) ? measurement->measurement : 0);
}

static void measure(struct wt_snapshot *snapshot, struct wt_candidate *candidate, const struct wt_launch *launch,
                    uint64_t start_ns) {
    struct wt_measurement measurement = wt_results_measurement(candidate->device, WT_METHOD_REPLAY);
    measurement.start_ns = start_ns;
    measurement.correlation = launch->correlation;
    measurement.cold = wt_session_options()->cold;
    bool measured = false;
    if (sample(snapshot, launch, candidate->duration_ns, measurement.measurement)) {
        measured = count(snapshot, launch, &measurement);
        measured |= count_instructions(snapshot, launch, &measurement);
    }
    if (!wt_snapshot_restore_result(snapshot)) {
        wt_results_note("the GPU failed during a replay of %.200s, and its memory could not be put back, so the "
                        "program's results are not to be trusted; run it again with --replay off",
                        candidate->name);
        wt_results_give_up(WT_ENGINE_COUNTERS | WT_ENGINE_SASS);
    }
    if (!measured) measurement.method = WT_METHOD_NONE;
    candidate->obstacle = measured ? NULL : "the profiler failed";
    wt_choice_conclude(candidate, &measurement);
}

void wt_replay_run(struct wt_snapshot *snapshot, struct wt_candidate *candidate, const struct wt_launch *launch,
                   uint64_t start_ns) {
    wt_samplers_stop(snapshot->gpu);
    wt_kinds_suspend(true);
    if ((candidate->obstacle = wt_snapshot_keep_result(snapshot)))
        candidate->setbacks++;
    else
        measure(snapshot, candidate, launch, start_ns);
    wt_kinds_suspend(false);
}

void wt_replay_release(struct wt_snapshot *snapshot) {
    if (!snapshot->before) return;
    wt_kinds_suspend(true);
    wt_snapshot_deinit(snapshot);
    wt_kinds_suspend(false);
}
