#include "sources/nvidia/engines/turns.h"

#include <inttypes.h>

#include "base/clock.h"
#include "recorder/session.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/counters.h"
#include "sources/nvidia/engines/results.h"
#include "sources/nvidia/engines/samplers.h"
#include "sources/nvidia/engines/sass_counts.h"

#define PATIENCE_NS (5 * WT_SECOND)

enum { MOST_UNLIKE_IN_A_ROW = 64, MOST_TURNS = 3 };

enum pass { NO_PASS, COUNTER_PASS, SASS_PASS };

static struct {
    struct wt_candidate *holder;
    struct wt_engine_gpu *gpu;
    struct wt_measurement measurement;
    enum pass running;
    bool sass_due, stored;
    uint64_t due_ns; /* monotonic */
    uint64_t likeness, unlike;
} turn;

struct wt_candidate *wt_turn_holder(void) {
    return turn.holder;
}
struct wt_engine_gpu *wt_turn_gpu(void) {
    return turn.holder ? turn.gpu : NULL;
}

bool wt_turn_is_overdue(void) {
    return turn.holder && !turn.running &&
           (wt_monotonic_ns() > turn.due_ns || turn.unlike >= MOST_UNLIKE_IN_A_ROW ||
            wt_choice_has_gone_quiet(turn.holder));
}

bool wt_turn_accepts(uint64_t likeness) {
    if (!turn.holder) turn.likeness = likeness;
    turn.unlike = likeness == turn.likeness ? 0 : turn.unlike + 1;
    return !turn.unlike;
}

static void finish(void) {
    wt_counters_close(0);
    if (!turn.stored) turn.measurement.method = WT_METHOD_NONE;
    wt_choice_conclude(turn.holder, &turn.measurement);
    turn.holder = NULL;
    turn.gpu->sampling = false;
}

static void begin(struct wt_engine_gpu *gpu, struct wt_candidate *candidate) {
    const enum wt_engine engine = candidate->is_scope ? WT_ENGINE_SCOPES : WT_ENGINE_COUNTERS;
    turn.holder = candidate;
    turn.gpu = gpu;
    turn.measurement = wt_results_measurement(gpu->device, candidate->is_scope ? WT_METHOD_SCOPE : WT_METHOD_LAUNCHES);
    turn.sass_due = wt_results_engines() & WT_ENGINE_SASS;
    turn.stored = false;
    gpu->sampling = true; /* so that no launch starts a sampler meanwhile */
    if (wt_results_engines() & engine) wt_counters_open(gpu, engine);
    if (wt_session_options()->cold)
        wt_results_note("L2 is emptied only for a replay, so what was measured without one had it warm");
}

/* The profiler launches kernels of its own as a pass begins and ends, which must not be traced. */
bool wt_turn_begin_pass(struct wt_engine_gpu *gpu, struct wt_candidate *candidate) {
    if (!turn.holder) wt_samplers_stop(gpu);
    wt_kinds_suspend(true);
    if (!turn.holder) begin(gpu, candidate);
    if (wt_counters_passes_left())
        turn.running = wt_counters_begin_pass() ? COUNTER_PASS : NO_PASS;
    else
        turn.running = turn.sass_due && wt_sass_counts_begin(gpu) ? SASS_PASS : NO_PASS;
    if (!turn.running) finish();
    if (!turn.running || candidate->is_scope) wt_kinds_suspend(false);
    return turn.running;
}

void wt_turn_end_pass(bool ran, uint64_t correlation) {
    const uint64_t number = ran ? turn.measurement.measurement : 0;
    const struct wt_ring *ring = wt_session_ring();
    if (turn.holder->is_scope) wt_kinds_suspend(true);
    if (ran && ring && !turn.holder->is_scope) {
        wt_ring_count_loss(ring, WT_LOSS_MEASURED, 1);
        atomic_fetch_add(&ring->header->lost_work, 1);
    }
    if (turn.running == SASS_PASS) {
        turn.stored |= wt_sass_counts_end(turn.gpu, number);
        turn.sass_due = false;
    } else if (!wt_counters_end_pass() || !wt_counters_passes_left()) {
        turn.stored |= wt_counters_close(number);
    }
    turn.running = NO_PASS;
    turn.measurement.passes++;
    turn.measurement.correlation = correlation;
    turn.measurement.thread = (uint64_t)syscall(SYS_gettid);
    turn.due_ns = wt_monotonic_ns() + PATIENCE_NS;
    if (!ran || (!wt_counters_passes_left() && !turn.sass_due)) finish();
    wt_kinds_suspend(false);
}

void wt_turn_abandon(void) {
    if (turn.holder && turn.running) wt_turn_end_pass(false, WT_ABSENT);
    struct wt_candidate *holder = turn.holder;
    if (!holder) return;
    /* It may come in bursts, and the next turn will know how far apart. */
    const bool may_return = !turn.stored && wt_choice_has_gone_quiet(holder) && ++holder->abandoned_turns < MOST_TURNS;
    if (!turn.stored && !may_return)
        wt_results_note("%.200s came only %" PRIu64 " times%s of the %" PRIu64 " that its metrics need without replay; "
                        "run it more often, or name fewer in --metrics. No other was measured meanwhile",
                        turn.holder->name, turn.measurement.passes, turn.unlike ? " with like arguments," : "",
                        turn.measurement.passes + wt_counters_passes_left());
    /* The program may be anywhere by now. */
    turn.measurement.thread = WT_ABSENT;
    wt_kinds_suspend(true);
    finish();
    wt_kinds_suspend(false);
    if (may_return) holder->closed = false;
    holder->measured -= may_return;
}
