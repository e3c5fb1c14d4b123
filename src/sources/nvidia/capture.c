#include "sources/nvidia/capture.h"

#include <stdio.h>

#include "recorder/emit.h"
#include "recorder/session.h"
#include "recorder/window.h"
#include "sources/nvidia/availability.h"
#include "sources/nvidia/cupti_calls.h"
#include "sources/nvidia/cupti_gate.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/engines/engines.h"
#include "sources/nvidia/tracer.h"

#define NOT_TRACED "GPU work is not being recorded: "

/* Beginning and ending hold the lock. A window may prepare, and is stopped before the end. */
static struct {
    pthread_mutex_t lock;
    const struct wt_ring *begun, *prepared;
    bool early, memory;
    atomic_bool unified_memory_due, unified_memory, profiler_range, profiling;
} capture = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void label_capture(void) {
    const struct wt_options *options = wt_session_options();
    char text[160];
    snprintf(text, sizeof text, "%skernels,%s,copies%s,calls%s%s%s%s%s", options->watching ? "watch," : "",
             wt_tracer_takes_whole_graphs() ? "graph_launches" : "graph_nodes", capture.memory ? ",memory" : "",
             options->all_calls ? ",all_calls" : "", options->stacks ? ",stacks" : "",
             capture.unified_memory ? ",unified_memory" : "", options->profiler_range ? ",profiler_range" : "",
             capture.early || options->watching ? "" : ",late");
    wt_session_label("capture", text);
}

static void on_profiler_switched(bool on) {
    if (!capture.profiler_range || atomic_exchange(&capture.profiling, on) == on) return;
    (on ? wt_window_enter : wt_window_leave)("profiler_range");
}

/* These counters can be configured only after cuInit and before the first context. */
static void on_driver_ready(void) {
    if (!atomic_exchange(&capture.unified_memory_due, false)) return;
    CUptiResult result = wt_kinds_configure_unified_memory();
    if (result == CUPTI_SUCCESS)
        result = wt_kinds_switch(WT_CLIENT_RECORDER, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, true);
    capture.unified_memory = result == CUPTI_SUCCESS;
    if (capture.unified_memory)
        label_capture();
    else
        wt_session_note("cupti", "unified memory is not being recorded: CUPTI refused: %s", wt_cupti_describe(result));
}

static void note_what_is_too_late(const struct wt_options *options) {
    const bool whole = wt_tracer_takes_whole_graphs();
    if (whole != (options->graphs == WT_GRAPH_LAUNCHES))
        wt_session_note("cupti", "graphs are recorded %s: that is settled as CUDA starts, for the life of the process",
                        whole ? "whole, without their kernels" : "node by node");
    if (options->unified_memory)
        wt_session_note("cupti", "unified memory is not being recorded: that must begin before CUDA starts");
}

static struct wt_error *prepare(void) {
    const struct wt_options *options = wt_session_options();
    struct wt_error *error = wt_availability_check_tools();
    if (error || (error = wt_tracer_attach(options->cupti))) return error;
    uint32_t version = 0;
    char text[16];
    if (wt_cupti.get_version(&version) == CUPTI_SUCCESS && snprintf(text, sizeof text, "%u", version) > 0)
        wt_session_label("cupti", text);
    if (!capture.early)
        note_what_is_too_late(options);
    else if (options->graphs == WT_GRAPH_LAUNCHES && (error = wt_tracer_take_whole_graphs()))
        return error;
    capture.unified_memory_due = capture.early && options->unified_memory;
    capture.profiler_range = options->profiler_range;
    wt_calls_serve(options, (struct wt_call_handlers){on_driver_ready, on_profiler_switched});
    if (wt_engines_prepare(options, capture.early)) wt_calls_serve_engines();
    wt_tracer_set_max_hold(options->max_hold_ns);
    capture.prepared = wt_session_ring();
    return NULL;
}

/* Once CUPTI has shown that it works. Allocations are recorded between windows too, but `watch` logs its own. */
static void complete(void) {
    if (!wt_session_options()->watching) {
        wt_gate_close(WT_GATE_BORROWED_PATIENCE_NS);
        const CUptiResult result = wt_kinds_switch(WT_CLIENT_RECORDER, CUPTI_ACTIVITY_KIND_MEMORY2, true);
        wt_gate_open();
        if (!(capture.memory = result == CUPTI_SUCCESS))
            wt_session_note("cupti", "allocations are not being recorded: CUPTI refused: %s",
                            wt_cupti_describe(result));
    }
    label_capture();
}

struct wt_error *wt_capture_switch(bool on, const char *reason, bool may_wait) {
    /* Otherwise this may be inside a callback, or inside cuInit. */
    const struct wt_driver_visit visit = may_wait ? wt_driver_begin_visit() : (struct wt_driver_visit){0};
    const bool first = on && capture.prepared != wt_session_ring();
    struct wt_error *error = first ? prepare() : NULL;
    if (first && !error) error = wt_tracer_start_flushing(false);
    if (!error) error = wt_tracer_switch(on, reason, may_wait);
    if (first && !error) complete();
    if (may_wait) wt_driver_end_visit(visit);
    return error;
}

static void begin(bool inside_cuinit) {
    const bool untraced = wt_session_options()->untraced;
    capture.early = inside_cuinit && !untraced;
    capture.memory = false;
    capture.unified_memory = capture.profiling = false;
    if (!wt_driver_declare()) {
        wt_session_note("cupti", NOT_TRACED "warptape needs a driver for CUDA 12 or later");
        return;
    }
    struct wt_error *error = untraced ? NULL : prepare();
    const bool rival = error && error->code == WT_ERROR_STATE;
    if (!error) error = wt_window_start(wt_capture_switch, wt_tracer_deliver);
    if (!error && !untraced) complete();
    if (error && capture.prepared == capture.begun) {
        capture.unified_memory_due = false;
        wt_tracer_switch_all_off();
    }
    struct wt_error *later = wt_tracer_start_flushing(true);
    if (error || later)
        wt_session_note(rival ? "other_profiler" : "cupti", NOT_TRACED "%s", (error ? error : later)->message);
    wt_error_free(error);
    wt_error_free(later);
}

static void reset_in_child(void) { capture.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
static void guard_fork(void) { pthread_atfork(NULL, NULL, reset_in_child); }

/* False, without the lock, if there is no session or it has begun. */
static bool lock_and_claim(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_fork);
    pthread_mutex_lock(&capture.lock);
    const struct wt_ring *ring = wt_session_ring();
    const bool claimed = ring && ring != capture.begun;
    if (claimed)
        capture.begun = ring;
    else
        pthread_mutex_unlock(&capture.lock);
    return claimed;
}

void wt_capture_begin(bool inside_cuinit) {
    if (!lock_and_claim()) return;
    wt_driver_bind_loaded();
    const struct wt_driver_visit visit = inside_cuinit ? (struct wt_driver_visit){0} : wt_driver_begin_visit();
    begin(inside_cuinit);
    if (!inside_cuinit) wt_driver_end_visit(visit);
    pthread_mutex_unlock(&capture.lock);
}

void wt_capture_forgo(void) {
    if (lock_and_claim()) pthread_mutex_unlock(&capture.lock);
}

static void end(uint64_t patience_ns) {
    const bool prepared = capture.prepared == capture.begun;
    if (prepared) {
        capture.profiler_range = capture.unified_memory_due = false;
        wt_engines_end(false);
        const struct wt_driver_visit visit = wt_driver_begin_visit();
        wt_tracer_switch_all_off();
        wt_driver_end_visit(visit);
    }
    wt_tracer_deliver_within(prepared ? patience_ns : 0);
    wt_tracer_give_up_on_devices();
    wt_tracer_set_max_hold(0);
    if (prepared) wt_kinds_forget(WT_CLIENT_RECORDER);
}

void wt_capture_end(uint64_t patience_ns) {
    if (lock_and_claim()) {
        wt_session_note("nothing_attached", "no GPU work was recorded: %s",
                        wt_availability_cuda_started() ? "CUDA was starting on another thread as the recording did"
                                                       : "the program did not start CUDA");
        pthread_mutex_unlock(&capture.lock);
    }
    pthread_mutex_lock(&capture.lock);
    wt_window_stop();
    end(patience_ns);
    pthread_mutex_unlock(&capture.lock);
}
