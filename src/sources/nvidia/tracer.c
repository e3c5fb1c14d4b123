#include "sources/nvidia/tracer.h"

#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "base/units.h"
#include "recorder/emit.h"
#include "recorder/message.h"
#include "recorder/session.h"
#include "recorder/window.h"
#include "sources/nvidia/cupti_buffers.h"
#include "sources/nvidia/cupti_calls.h"
#include "sources/nvidia/cupti_gate.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/devices.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/engines/engines.h"
#include "sources/nvidia/graph_loops.h"
#include "sources/nvidia/guest.h"

/* With the writer's own period, this keeps what a kill can cost under a second. */
#define FLUSH_PERIOD_NS (300 * WT_MS)
/* At exit and after a window, work that is still running gets this long to finish. */
#define LAST_WORK_NS (50 * WT_MS)
/* A delivery, and exit, go on without the last flush if that is stuck behind another thread's call. */
#define DELIVERY_LIMIT_NS (2 * WT_SECOND)
#define COLLECT_WAIT_NS (50 * WT_MS)

static const char loops[] = "the job has a graph with branches or loops, and CUPTI can crash a job by tracing their "
                            "kernels; `warptape record --graphs launches` traces such a job";

static struct {
    pthread_mutex_t lock; /* held while attaching, and while starting the thread */
    _Atomic pid_t pid;    /* that did either */
    struct wt_error *refusal;
    atomic_bool on, attached, flushing, whole_graphs, devices_due, failed, has_loops, stopping, stopped;
    _Atomic uint64_t max_hold_ns, period_ns, patience_ns, deliveries_wanted, deliveries_done;
    struct wt_bell bell;
} tracer = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void listen_to_graphs(bool on) {
    if (tracer.whole_graphs) wt_kinds_listen(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, on);
}

struct wt_error *wt_tracer_take_whole_graphs(void) {
    /* So that it stays on between windows too, whatever a guest switches off. */
    const CUptiResult result = wt_kinds_switch(WT_CLIENT_NOBODY, CUPTI_ACTIVITY_KIND_GRAPH_TRACE, true);
    if (result != CUPTI_SUCCESS) return wt_cupti_refused(result);
    tracer.whole_graphs = true;
    return NULL;
}

bool wt_tracer_takes_whole_graphs(void) { return tracer.whole_graphs; }

/* A watched job goes on logging. */
static const char *why_ended(void) { return wt_session_options()->watching ? WT_TRACING_WATCH : WT_TRACING_CUPTI; }

/* For good. */
static void end_tracing(void) {
    const struct wt_ring *ring = wt_session_ring();
    if (!atomic_exchange(&tracer.on, false) || !ring) return;
    wt_emit_tracing(false, why_ended());
    ring->header->board.tracing = false;
}

/* Once tracing has ended, a switch only pauses or resumes the rest. */
static struct wt_error *stay_off(bool on, const char *reason) {
    const bool keeps_reason = !on && (!strcmp(reason, WT_TRACING_PAUSED) || !strcmp(reason, WT_TRACING_STOP));
    wt_emit_tracing(false, keeps_reason ? reason : why_ended());
    if (!on) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "%s", tracer.failed ? "CUPTI has shut down after an error of its own" : loops);
}

struct wt_error *wt_tracer_switch(bool on, const char *reason, bool may_wait) {
    /* CUPTI may be gone by then. */
    if (tracer.stopping) return on ? wt_error_new(WT_ERROR_SYSTEM, "the process is exiting") : NULL;
    if ((tracer.failed || tracer.has_loops) && (on || !tracer.on)) return stay_off(on, reason);
    if (on == tracer.on) {
        wt_emit_tracing(on, reason);
        return NULL;
    }
    wt_gate_close(may_wait ? WT_GATE_OWN_PATIENCE_NS : WT_GATE_BORROWED_PATIENCE_NS);
    if (!on) wt_calls_record(false);
    const CUptiResult result = wt_kinds_switch_work(on);
    if (result == CUPTI_SUCCESS) {
        listen_to_graphs(on);
        wt_calls_record(on);
        wt_emit_tracing(on, reason);
        tracer.on = on;
        if (tracer.failed) end_tracing(); /* meanwhile */
    } else {
        wt_kinds_switch_work(false);
    }
    wt_gate_open();
    wt_engines_switch(tracer.on);
    return result == CUPTI_SUCCESS ? NULL : wt_cupti_refused(result);
}

void wt_tracer_switch_all_off(void) {
    if (tracer.stopping || tracer.failed) return;
    wt_gate_close(WT_GATE_OWN_PATIENCE_NS);
    wt_kinds_switch_all_off(WT_CLIENT_RECORDER);
    wt_gate_open();
}

/* A profiler that has come and gone may have left CUPTI on a clock of its own, which cannot be taken back. */
static bool keeps_wall_time(void) {
    const uint64_t before_ns = wt_wall_ns();
    uint64_t now_ns;
    return wt_cupti.get_timestamp(&now_ns) != CUPTI_SUCCESS ||
           (now_ns + WT_SECOND > before_ns && now_ns < wt_wall_ns() + WT_SECOND);
}

/* It is not started again: a graph that it had traced would kill the context. This may run under any of our locks, so
 * it leaves windows and engines to end by themselves. */
static void on_failure(const char *cause) {
    if (tracer.stopping || atomic_exchange(&tracer.failed, true)) return;
    end_tracing();
    wt_session_note(WT_SHUT_DOWN_TOPIC, "GPU work is no longer being traced: CUPTI has shut down: %s", cause);
}

/* Another thread that makes a graph with loops meanwhile waits at the gate. */
static void on_instantiation(const CUpti_CallbackData *call) {
    if (tracer.whole_graphs || tracer.stopping || tracer.failed || !wt_graph_may_loop(call)) return;
    wt_gate_close(WT_GATE_BORROWED_PATIENCE_NS);
    const bool first = !atomic_exchange(&tracer.has_loops, true);
    wt_calls_record(false);
    wt_kinds_end_work();
    end_tracing();
    wt_gate_open();
    if (!first) return;
    wt_window_abandon();
    wt_engines_switch(false);
    if (!wt_session_ring()) wt_message_init(); /* for those who only listen */
    wt_session_note(WT_LOOPS_TOPIC, "GPU work is no longer being traced: %s", loops);
}

static struct wt_error *attach(const char *cupti) {
    struct wt_error *error = wt_cupti_load(cupti, wt_driver.version / 1000);
    if (error) return error;
    /* The subscription comes first: it is the one call that fails, and changes nothing, when CUPTI is in use. */
    CUpti_SubscriberHandle subscriber;
    const CUptiResult result = wt_calls_subscribe(&subscriber, (struct wt_call_alarms){on_failure, on_instantiation});
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return wt_error_new(WT_ERROR_STATE, "another profiler is using CUPTI, which torch.profiler keeps once it has "
                                            "run; start recording before it, or run one of them at a time");
    if (result != CUPTI_SUCCESS) return wt_cupti_refused(result);
    error = keeps_wall_time() ? wt_buffers_start()
                              : wt_error_new(WT_ERROR_STATE, "another profiler has changed CUPTI's clock; restart the "
                                                             "process, and record before profiling with it");
    if (error) {
        wt_cupti.unsubscribe(subscriber);
        return tracer.refusal = error;
    }
    /* From here on we stay subscribed even if we trace nothing, because a guest's calls come to us. */
    if (!wt_guest_interpose_callbacks(subscriber) || !wt_guest_interpose_activity())
        return tracer.refusal = wt_error_system("CUPTI cannot be shared with the program's own profiler");
    wt_calls_enable(subscriber);
    tracer.attached = true;
    return NULL;
}

static bool is_forked(void) { return tracer.pid && tracer.pid != getpid(); }

struct wt_error *wt_tracer_check(bool *attached) {
    *attached = false;
    if (is_forked())
        return wt_error_new(WT_ERROR_UNAVAILABLE, "this process was forked after CUDA had started, and cannot use it");
    pthread_mutex_lock(&tracer.lock);
    *attached = tracer.attached;
    struct wt_error *error = wt_error_copy(tracer.refusal);
    pthread_mutex_unlock(&tracer.lock);
    return error;
}

struct wt_error *wt_tracer_attach(const char *cupti) {
    bool attached;
    struct wt_error *error = wt_tracer_check(&attached);
    if (error || attached) return error;
    pthread_mutex_lock(&tracer.lock);
    tracer.pid = getpid();
    if (!tracer.attached && !tracer.refusal) error = attach(cupti);
    if (tracer.refusal) error = wt_error_copy(tracer.refusal);
    pthread_mutex_unlock(&tracer.lock);
    return error;
}

/* cuInit may still be under way, so this is tried until it has finished. */
static void send_devices(void) {
    const int count = tracer.devices_due ? wt_devices_send() : -1;
    for (int device = 0; device < count; device++)
        if (!tracer.attached || wt_devices_is_active(device)) wt_emit_device_used((uint32_t)device);
    if (count >= 0) tracer.devices_due = false;
}

void wt_tracer_give_up_on_devices(void) {
    if (atomic_exchange(&tracer.devices_due, false))
        wt_session_note("nothing_attached", "no GPU work was recorded: CUDA did not start; is there a usable GPU?");
}

static void flush(uint64_t wait_ns) {
    static const struct wt_ring *noted;
    wt_buffers_flush(0);
    const uint64_t held_back_ns = wt_buffers_collect(wait_ns), limit_ns = tracer.max_hold_ns;
    /* A guest's trace would lose those times too. */
    if (!held_back_ns || !limit_ns || held_back_ns + FLUSH_PERIOD_NS <= limit_ns || wt_kinds_any_on(WT_CLIENT_GUEST))
        return;
    wt_buffers_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (noted != wt_session_ring())
        wt_session_note("long_kernel",
                        "a kernel that ran over %s was holding back the records of other streams, so it and the work "
                        "queued behind it are counted as lost; raise --max-hold to keep them",
                        wt_format_duration(limit_ns).text);
    noted = wt_session_ring();
}

/* While someone else takes records, or tracing goes on, CUPTI may always hold a buffer. Then what counts is the
 * recorder's work up to the correlation `last`. */
static bool work_is_running(uint64_t last) {
    if (wt_buffers_flush(0) != CUPTI_SUCCESS || !wt_buffers_lent()) return false;
    const bool shared = wt_kinds_shared();
    if (!shared && (!tracer.on || tracer.stopping)) return true;
    wt_buffers_collect(COLLECT_WAIT_NS);
    const uint64_t oldest = wt_buffers_oldest_unfinished();
    return oldest == WT_ABSENT ? !shared : oldest <= last;
}

static void await_last_work(uint64_t patience_ns) {
    const uint64_t start_ns = wt_monotonic_ns(), last = wt_correlation_latest();
    for (uint64_t waited_ns = 0; waited_ns < patience_ns && work_is_running(last);
         waited_ns = wt_monotonic_ns() - start_ns) {
        if (tracer.stopping) patience_ns = wt_min(patience_ns, LAST_WORK_NS);
        wt_sleep_ns(2 * WT_MS);
    }
}

static void drain(void) {
    await_last_work(LAST_WORK_NS);
    wt_buffers_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    wt_buffers_stop();
}

static uint64_t next_pause_ns(uint64_t device_tries) {
    const uint64_t asked_ns = tracer.devices_due ? (10 + device_tries) * WT_MS : tracer.period_ns;
    return wt_min(asked_ns ? asked_ns : UINT64_MAX, wt_session_ring() ? FLUSH_PERIOD_NS : 3600 * WT_SECOND);
}

static void *flush_periodically(void *unused WT_UNUSED) {
    wt_emit_mute_thread(true);
    for (uint64_t device_tries = 0;; device_tries = tracer.devices_due ? device_tries + 1 : 0) {
        const uint32_t seen = wt_bell_read(&tracer.bell);
        if (!tracer.stopping && tracer.deliveries_wanted == tracer.deliveries_done)
            wt_bell_wait(&tracer.bell, seen, next_pause_ns(device_tries));
        if (tracer.stopping) break;
        const uint64_t delivery = tracer.deliveries_wanted;
        const bool wanted = delivery != tracer.deliveries_done;
        send_devices();
        if (tracer.attached && !wt_guest_is_leaving() && (wanted || tracer.period_ns || wt_session_ring())) {
            if (!tracer.devices_due) wt_driver_relax_thread();
            if (wanted) await_last_work(atomic_exchange(&tracer.patience_ns, 0));
            flush(wanted ? WT_SECOND : COLLECT_WAIT_NS);
        }
        tracer.deliveries_done = delivery;
        if (wanted) wt_bell_ring(&tracer.bell);
    }
    send_devices();
    wt_tracer_give_up_on_devices();
    if (tracer.attached) drain();
    tracer.deliveries_done = UINT64_MAX;
    tracer.stopped = true;
    wt_bell_ring(&tracer.bell);
    return NULL;
}

bool wt_tracer_deliver_within(uint64_t patience_ns) {
    if (!tracer.flushing || is_forked()) return true;
    for (uint64_t before = tracer.patience_ns; before < patience_ns;)
        if (atomic_compare_exchange_weak(&tracer.patience_ns, &before, patience_ns)) break;
    const uint64_t delivery = ++tracer.deliveries_wanted;
    wt_bell_ring(&tracer.bell);
    return wt_bell_await_count(&tracer.bell, &tracer.deliveries_done, delivery, patience_ns + DELIVERY_LIMIT_NS);
}

void wt_tracer_deliver(void) { wt_tracer_deliver_within(LAST_WORK_NS); }

bool wt_tracer_is_stopping(void) { return tracer.stopping; }

void wt_tracer_set_max_hold(uint64_t max_hold_ns) { tracer.max_hold_ns = max_hold_ns; }

void wt_tracer_set_flush_period(uint64_t period_ns) {
    tracer.period_ns = period_ns;
    wt_bell_ring(&tracer.bell);
}

static void stop(void) {
    if (is_forked()) return;
    wt_engines_end(true);
    tracer.stopping = true;
    wt_bell_ring(&tracer.bell);
    wt_bell_await(&tracer.bell, &tracer.stopped, DELIVERY_LIMIT_NS);
}

struct wt_error *wt_tracer_start_flushing(bool devices_due) {
    static bool stops_before_cupti;
    if (is_forked()) return NULL;
    struct wt_error *error = NULL;
    pthread_mutex_lock(&tracer.lock);
    tracer.pid = getpid();
    if (devices_due) tracer.devices_due = true;
    const bool started = !tracer.flushing && wt_thread_start("warptape-flush", flush_periodically, NULL);
    if (!started && !tracer.flushing) error = wt_error_system("cannot start a thread");
    /* Registered after CUPTI has started, so that it runs before CUPTI's own exit handlers. */
    if (!error && (started || (tracer.attached && !stops_before_cupti))) {
        atexit(stop);
        stops_before_cupti = tracer.attached;
    }
    if (!error && !started) wt_bell_ring(&tracer.bell);
    tracer.flushing = !error;
    pthread_mutex_unlock(&tracer.lock);
    return error;
}
