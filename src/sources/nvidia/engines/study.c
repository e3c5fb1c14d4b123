#include "sources/nvidia/engines/study.h"

#include <stdlib.h>

#include "base/clock.h"
#include "recorder/session.h"
#include "sources/nvidia/engines/counters.h"
#include "sources/nvidia/engines/hold.h"
#include "sources/nvidia/engines/ledger.h"
#include "sources/nvidia/engines/replay.h"
#include "sources/nvidia/engines/results.h"
#include "sources/nvidia/engines/samplers.h"
#include "sources/nvidia/engines/turns.h"

/* A kernel may be waiting for the very thread that waits for it, so every wait ends. */
#define PATIENCE_NS (5 * WT_SECOND)
#define RETRY_AFTER_NS (30 * WT_SECOND)
/* A kernel's first launch may be its only one, so memory is saved before it is known to matter, for this long in all.
 */
#define VAIN_SNAPSHOTS_NS (4 * WT_SECOND)

static struct {
    uint64_t not_before_ns, vain_ns;
    /* Snapshots of kernels that did not end in time, to be freed when the GPU is next idle. */
    struct wt_snapshot stranded;
    bool in_scope, scope_overran;

    /* The launch that is under way. */
    struct wt_engine_gpu *gpu;
    struct wt_candidate *candidate;
    struct wt_launch launch;
    struct wt_snapshot snapshot;
    uint64_t start_ns, prepared_ns, released_ns;
    bool taking_turn;
} study;

bool wt_study_quiet(struct wt_engine_gpu *gpu, uint64_t patience_ns) {
    if (wt_hold_is_capturing() || !wt_hold_close()) return false;
    if (!wt_engine_gpu_await(gpu, patience_ns)) {
        wt_hold_open();
        return false;
    }
    if (study.stranded.gpu == gpu) wt_replay_release(&study.stranded);
    return true;
}

static bool quiet_to_measure(struct wt_engine_gpu *gpu) {
    if (wt_hold_is_capturing() || wt_monotonic_ns() < study.not_before_ns) return false;
    if (wt_study_quiet(gpu, PATIENCE_NS)) return true;
    if (wt_hold_is_capturing()) return false;
    study.not_before_ns = wt_monotonic_ns() + RETRY_AFTER_NS;
    wt_results_note("some kernels were not measured: the GPU must be idle first, and other work did not end in time");
    return false;
}

static void abandon_if_overdue(struct wt_engine_gpu *gpu) {
    if (wt_turn_gpu() != gpu || !wt_turn_is_overdue() || !quiet_to_measure(gpu)) return;
    wt_turn_abandon();
    wt_hold_open();
}

static bool may_replay(struct wt_candidate *candidate) {
    const char *obstacle = wt_session_options()->replay ? wt_ledger_obstacle() : "--replay is off";
    if (obstacle) candidate->obstacle = obstacle;
    return !obstacle && !wt_replay_is_ruled_out(candidate) && !study.stranded.before;
}

bool wt_study_begin_launch(struct wt_engine_gpu *gpu, const struct wt_launch *launch) {
    struct wt_candidate *candidate = wt_choice_see_launch(launch, gpu->device);
    if (wt_turn_holder() != candidate) abandon_if_overdue(gpu);
    if (!candidate || (wt_turn_holder() && (wt_turn_holder() != candidate || wt_turn_gpu() != gpu))) return false;
    const bool timed = candidate->duration_ns;
    if (timed && !wt_choice_matters(candidate)) return false;
    study.start_ns = wt_wall_ns();
    CUfunction function = wt_launch_load(launch);
    if (function && !wt_turn_accepts(wt_launch_likeness(launch, function))) {
        abandon_if_overdue(gpu);
        return false;
    }
    if (!function || !quiet_to_measure(gpu)) return false;
    study.gpu = gpu;
    study.candidate = candidate;
    study.launch = *launch;
    study.snapshot = (struct wt_snapshot){gpu, .stream = launch->config.hStream};
    const uint64_t before_ns = wt_monotonic_ns();
    const bool prepared = !wt_turn_holder() && may_replay(candidate) && (timed || study.vain_ns < VAIN_SNAPSHOTS_NS) &&
                          wt_replay_prepare(&study.snapshot, candidate, launch, function);
    study.released_ns = wt_monotonic_ns();
    study.prepared_ns = study.released_ns - before_ns;
    study.taking_turn = timed && !prepared && wt_turn_begin_pass(gpu, candidate);
    return true;
}

void wt_study_end_launch(bool launched) {
    struct wt_candidate *candidate = study.candidate;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    const uint64_t launched_ns = blocking && *blocking == '1' ? study.released_ns : wt_monotonic_ns();
    const bool ended = !launched || wt_engine_gpu_await(study.gpu, PATIENCE_NS);
    if (launched && ended) wt_choice_set_duration(candidate, wt_monotonic_ns() - launched_ns);
    if (study.taking_turn) {
        if (!ended) wt_hold_open();
        wt_turn_end_pass(launched, study.launch.correlation);
    } else if (!ended) {
        wt_choice_close(candidate, "it failed, or did not end within 5 s while the program was held");
        if (study.snapshot.before) study.stranded = study.snapshot;
        study.snapshot = (struct wt_snapshot){0};
    } else if (launched && wt_choice_matters(candidate) && study.snapshot.before) {
        wt_replay_run(&study.snapshot, candidate, &study.launch, study.start_ns);
    } else {
        study.vain_ns += study.prepared_ns;
    }
    wt_replay_release(&study.snapshot);
    wt_hold_open();
}

bool wt_study_begin_scope(struct wt_engine_gpu *gpu, const char *name) {
    if (study.scope_overran && wt_turn_gpu() == gpu && quiet_to_measure(gpu)) {
        wt_study_abandon(gpu);
        wt_hold_open();
    }
    if (study.in_scope) return false;
    struct wt_candidate *candidate = wt_choice_see_scope(name, gpu->device);
    if (wt_turn_holder() != candidate) abandon_if_overdue(gpu);
    if (!candidate || (wt_turn_holder() && (wt_turn_holder() != candidate || wt_turn_gpu() != gpu)) ||
        !quiet_to_measure(gpu))
        return false;
    study.in_scope = wt_turn_begin_pass(gpu, candidate);
    wt_hold_open();
    return study.in_scope;
}

/* If the GPU cannot be made idle, the pass goes on until it is abandoned. */
void wt_study_end_scope(void) {
    if (!study.in_scope) return;
    if ((study.scope_overran = !wt_study_quiet(wt_turn_gpu(), PATIENCE_NS))) {
        wt_results_note("the range %.200s was not measured: it ended during a capture, or while the GPU stayed busy",
                        wt_turn_holder()->name);
        return;
    }
    study.in_scope = false;
    wt_turn_end_pass(true, WT_ABSENT);
    wt_hold_open();
}

void wt_study_abandon(const struct wt_engine_gpu *gpu) {
    if (study.stranded.gpu == gpu) wt_replay_release(&study.stranded);
    if (wt_turn_gpu() != gpu) return;
    wt_turn_abandon();
    study.in_scope = study.scope_overran = false;
}

void wt_study_forget(void) {
    if (!wt_turn_holder()) wt_choice_end();
    wt_counters_forget();
    study.not_before_ns = study.vain_ns = 0;
}
