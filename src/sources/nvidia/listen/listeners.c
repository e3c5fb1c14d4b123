#include "sources/nvidia/listen/listeners.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/caller.h"
#include "base/sized.h"
#include "recorder/message.h"
#include "recorder/session.h"
#include "sources/nvidia/cupti_buffers.h"
#include "sources/nvidia/cupti_gate.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/guest.h"
#include "sources/nvidia/listen/attachment.h"
#include "sources/nvidia/listen/refusals.h"
#include "sources/nvidia/listen/subscribers.h"
#include "sources/nvidia/tracer.h"

#define KNOWN_KINDS (2 * (uint64_t)WT_ACTIVITY_ALLOCATION - 1)
#define DEFAULT_PERIOD_NS (300 * WT_MS)
#define EXIT_PATIENCE_NS (2 * WT_SECOND)

/* Streams and contexts come from callbacks. */
static const struct {
    uint64_t kind;
    CUpti_ActivityKind cupti;
    const char *name;
} switches[] = {
    {WT_ACTIVITY_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "KERNEL"},
    {WT_ACTIVITY_COPY, CUPTI_ACTIVITY_KIND_MEMCPY, "COPY"},
    {WT_ACTIVITY_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2, "COPY"},
    {WT_ACTIVITY_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET, "MEMSET"},
    {WT_ACTIVITY_SYNC, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "SYNC"},
    {WT_ACTIVITY_UNIFIED, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, "UNIFIED"},
    {WT_ACTIVITY_ALLOCATION, CUPTI_ACTIVITY_KIND_MEMORY2, "ALLOCATION"},
};

/* The control lock comes after the attachment's and before all others. It is held across calls to CUPTI, so nothing
 * takes it inside a callback from CUDA, once cuInit has finished. */
static struct {
    pthread_mutex_t lock;
    struct wt_listener slots[WT_LISTENERS];
    struct wt_bell released;
    bool attached;
    atomic_bool starting; /* CUDA is inside cuInit */
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t slot_of(const struct wt_listener *listener) { return (size_t)(listener - all.slots); }
static enum wt_client client_of(const struct wt_listener *listener) {
    return WT_CLIENT_FIRST_LISTENER + slot_of(listener);
}
static bool is_live(const struct wt_listener *listener) { return listener->taken && !listener->inherited; }

static struct wt_error *switch_kinds(struct wt_listener *listener, uint64_t kinds, bool on) {
    for (size_t i = 0; i < WT_COUNT(switches); i++) {
        if (!(kinds & switches[i].kind)) continue;
        CUptiResult result =
            on && switches[i].kind == WT_ACTIVITY_UNIFIED ? wt_kinds_configure_unified_memory() : CUPTI_SUCCESS;
        if (result == CUPTI_SUCCESS) result = wt_kinds_switch(client_of(listener), switches[i].cupti, on);
        if (on && result != CUPTI_SUCCESS)
            return wt_error_new(WT_ERROR_UNAVAILABLE, "CUPTI refused WT_ACTIVITY_%s: %s; see `warptape doctor`",
                                switches[i].name, wt_cupti_describe(result));
    }
    return NULL;
}

/* All or nothing, with the control lock. */
static struct wt_error *apply(struct wt_listener *listener, uint64_t kinds) {
    if (all.starting) kinds &= ~(uint64_t)WT_ACTIVITY_UNIFIED;
    if (kinds == listener->applied) return NULL;
    const uint64_t added = kinds & ~listener->applied;
    if (added & (WT_ACTIVITY_STREAM | WT_ACTIVITY_CONTEXT))
        for (CUpti_CallbackId id = CUPTI_CBID_RESOURCE_CONTEXT_CREATED;
             id <= CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING; id++)
            wt_calls_want(CUPTI_CB_DOMAIN_RESOURCE, id);
    wt_gate_close(WT_GATE_OWN_PATIENCE_NS);
    struct wt_error *error = switch_kinds(listener, added, true);
    switch_kinds(listener, error ? added : listener->applied & ~kinds, false);
    wt_gate_open();
    if (!error) listener->applied = kinds;
    if (!error && added & WT_ACTIVITY_UNIFIED) wt_buffers_note_unified_memory();
    return error;
}

/* CUPTI 13.0 fetches these events from the driver on a schedule of its own, which no flush hastens. */
static void await_unified(uint64_t kinds) {
    if (kinds & WT_ACTIVITY_UNIFIED) wt_sleep_ns(250 * WT_MS);
}

/* From a thread that is not inside CUDA. While another is in cuInit, CUPTI may wait for it, so that one catches up. */
static struct wt_error *change_kinds(struct wt_listener *listener, uint64_t kinds) {
    pthread_mutex_lock(&all.lock);
    const bool visits = all.attached && !all.starting && !wt_tracer_is_stopping() && kinds != listener->applied;
    const struct wt_driver_visit visit = visits ? wt_driver_begin_visit() : (struct wt_driver_visit){0};
    if (visits) await_unified(listener->applied & ~kinds);
    struct wt_error *error = visits ? apply(listener, kinds) : NULL;
    if (visits) wt_driver_end_visit(visit);
    if (!error) listener->kinds = kinds;
    pthread_mutex_unlock(&all.lock);
    return error;
}

/* CUPTI has one size of buffer and one period. With the control lock. */
static void combine_buffering(void) {
    uint64_t bytes = UINT64_MAX, period_ns = UINT64_MAX;
    for (struct wt_listener *listener = all.slots; listener < all.slots + WT_LISTENERS; listener++) {
        if (!is_live(listener)) continue;
        const struct wt_listener_status status = wt_feed_status(&listener->feed);
        bytes = wt_min(bytes, status.buffer_bytes);
        period_ns = wt_min(period_ns, status.flush_period_ns);
    }
    wt_buffers_set_size(bytes == UINT64_MAX ? WT_BUFFER_BYTES : bytes);
    wt_routing_set_tick(period_ns);
    wt_tracer_set_flush_period(period_ns == UINT64_MAX ? 0 : period_ns);
}

/* What was asked for before CUDA started. There is nobody to return an error to, so the kinds say what came of it. */
static void catch_up(void) {
    for (struct wt_listener *listener = all.slots; listener < all.slots + WT_LISTENERS; listener++) {
        struct wt_error *error = listener->inherited ? NULL : apply(listener, listener->kinds);
        if (!error) continue;
        listener->kinds = listener->applied;
        if (!wt_session_ring()) wt_message_init();
        wt_message("a listener gets less than it asked for: %s", error->message);
        wt_error_free(listener->refusal);
        listener->refusal = error;
    }
}

void wt_listeners_attach(bool inside_cuinit) {
    pthread_mutex_lock(&all.lock);
    all.attached = true;
    all.starting = inside_cuinit;
    catch_up();
    pthread_mutex_unlock(&all.lock);
}

void wt_listeners_driver_ready(void) {
    if (all.starting) wt_listeners_attach(false);
}

static struct wt_error *check_place(const char *function) {
    if (!wt_dispatch_is_inside_cuda()) return NULL;
    return wt_error_new(WT_ERROR_STATE, "%s cannot be called in a callback from CUDA; call it afterwards", function);
}

static struct wt_error *check(const struct wt_listener *listener, const char *function) {
    if (!listener) return wt_refuse_null(function, "listener");
    return listener->inherited ? wt_refuse_inherited(function) : check_place(function);
}

static struct wt_error *check_kinds(uint64_t kinds) {
    if (!(kinds & ~KNOWN_KINDS)) return NULL;
    return wt_error_new(WT_ERROR_USAGE,
                        "kinds has the bits %#" PRIx64 ", which enum wt_activity_kind of warptape %s lacks",
                        kinds & ~KNOWN_KINDS, wt_version());
}

static struct wt_error *check_buffering(uint64_t bytes, uint64_t period_ns) {
    if (bytes && (bytes < 4 * WT_KIB || bytes > 64 * WT_MIB))
        return wt_error_new(WT_ERROR_USAGE, "buffer_bytes is %" PRIu64 "; it must be 0, or from 4 KiB to 64 MiB",
                            bytes);
    if (period_ns && (period_ns < WT_MS || period_ns > 3600 * WT_SECOND))
        return wt_error_new(WT_ERROR_USAGE, "flush_period_ns is %" PRIu64 "; it must be 0, or from 1 ms to an hour",
                            period_ns);
    return NULL;
}

struct wt_error *wt_listener_set_kinds(struct wt_listener *listener, uint64_t kinds) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(listener, __func__);
    if (error || (error = check_kinds(kinds)) || (kinds && (error = wt_attachment_demand()))) return error;
    return change_kinds(listener, kinds);
}

/* With the control lock. */
static void tune(struct wt_listener *listener, uint64_t bytes, uint64_t period_ns) {
    wt_feed_tune(&listener->feed, bytes ? bytes : WT_BUFFER_BYTES, period_ns ? period_ns : DEFAULT_PERIOD_NS);
    combine_buffering();
}

struct wt_error *wt_listener_set_buffering(struct wt_listener *listener, uint64_t buffer_bytes,
                                           uint64_t flush_period_ns) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(listener, __func__);
    if (error || (error = check_buffering(buffer_bytes, flush_period_ns))) return error;
    pthread_mutex_lock(&all.lock);
    tune(listener, buffer_bytes, flush_period_ns);
    pthread_mutex_unlock(&all.lock);
    return NULL;
}

struct wt_error *wt_listener_flush(struct wt_listener *listener) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(listener, __func__);
    if (error) return error;
    if (wt_feed_current())
        return wt_error_new(WT_ERROR_STATE, "%s cannot be called from `receive`, which it would wait for", __func__);
    /* Fails again if it did as CUDA started. */
    if (listener->kinds && !wt_tracer_is_stopping() && (error = wt_attachment_demand())) return error;
    if (wt_attachment_is_made()) await_unified(listener->kinds);
    const bool whole =
        wt_tracer_deliver_within(0) && (!wt_attachment_is_made() || wt_buffers_await_collected(WT_SECOND));
    wt_feed_flush(&listener->feed, UINT64_MAX);
    pthread_mutex_lock(&all.lock);
    error = listener->refusal;
    listener->refusal = NULL;
    pthread_mutex_unlock(&all.lock);
    if (error || whole) return error;
    return wt_error_new(WT_ERROR_SYSTEM,
                        "the flush is stuck behind a call to CUDA, or a recording's writer; try again");
}

struct wt_error *wt_listener_get_status(struct wt_listener *listener, struct wt_listener_status *given) {
    WT_SPARE_CALLER;
    if (!listener || !given) return wt_refuse_null(__func__, listener ? "status" : "listener");
    struct wt_error *error =
        listener->inherited ? wt_refuse_inherited(__func__) : wt_sized_check(given, "wt_listener_status");
    if (error) return error;
    struct wt_listener_status status = wt_feed_status(&listener->feed);
    status.kinds = listener->kinds;
    wt_sized_write(given, &status, sizeof status);
    return NULL;
}

/* On the listener's thread, which unlike that of wt_listener_destroy is never inside CUDA. */
static void release(struct wt_feed *feed) {
    struct wt_listener *listener = (struct wt_listener *)feed;
    wt_error_free(change_kinds(listener, 0));
    pthread_mutex_lock(&all.lock);
    wt_routing_set(slot_of(listener), NULL);
    if (all.attached) wt_kinds_forget(client_of(listener));
    wt_error_free(listener->refusal);
    listener->refusal = NULL;
    listener->taken = false;
    listener->releases++;
    combine_buffering();
    pthread_mutex_unlock(&all.lock);
    wt_bell_ring(&all.released);
}

void wt_listener_destroy(struct wt_listener *listener) {
    WT_SPARE_CALLER;
    if (!listener) return;
    if (listener->inherited) {
        pthread_mutex_lock(&all.lock);
        listener->taken = listener->inherited = false;
        pthread_mutex_unlock(&all.lock);
        return;
    }
    const bool may_wait = !wt_dispatch_is_inside_cuda() && !wt_feed_current();
    const uint64_t releases = listener->releases;
    if (may_wait) {
        wt_error_free(change_kinds(listener, 0));
        wt_error_free(wt_listener_flush(listener));
    }
    wt_feed_silence(&listener->feed, UINT64_MAX);
    wt_feed_close(&listener->feed);
    for (uint32_t seen; may_wait && (seen = wt_bell_read(&all.released), listener->releases == releases);)
        wt_bell_wait(&all.released, seen, WT_SECOND);
}

/* Before or after the tracer's own last flush, and before the end of whatever was built before the listener. */
static void finish_at_exit(int status WT_UNUSED, void *argument) {
    struct wt_listener *listener = argument;
    if (listener->inherited || wt_feed_is_silenced(&listener->feed)) return;
    if (wt_feed_current() != &listener->feed) {
        wt_guest_dismiss_if_idle();
        wt_tracer_deliver();
        wt_feed_flush(&listener->feed, EXIT_PATIENCE_NS);
    }
    wt_feed_silence(&listener->feed, EXIT_PATIENCE_NS);
}

void wt_listeners_guard_exit(void) {
    pthread_mutex_lock(&all.lock);
    for (struct wt_listener *listener = all.slots; listener < all.slots + WT_LISTENERS; listener++)
        if (is_live(listener)) on_exit(finish_at_exit, listener);
    pthread_mutex_unlock(&all.lock);
}

static void reset_in_child(void) {
    all.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    all.attached = false;
    all.starting = false;
    wt_routing_reset_in_child();
    for (struct wt_listener *listener = all.slots; listener < all.slots + WT_LISTENERS; listener++) {
        listener->inherited = listener->taken;
        listener->kinds = 0;
        listener->applied = 0;
        wt_feed_reset_in_child(&listener->feed);
    }
}

static void prepare(void) {
    for (size_t i = 0; i < WT_LISTENERS; i++) wt_feed_init(&all.slots[i].feed, release);
    pthread_atfork(NULL, NULL, reset_in_child);
}

/* With the control lock. */
static struct wt_error *occupy(const struct wt_listener_options *options, struct wt_listener **result) {
    struct wt_listener *listener = all.slots;
    while (listener < all.slots + WT_LISTENERS && listener->taken) listener++;
    if (listener == all.slots + WT_LISTENERS)
        return wt_error_new(WT_ERROR_STATE, "there are %d listeners already; destroy one", WT_LISTENERS);
    if (!wt_feed_start(&listener->feed, options->receive, options->user))
        return wt_error_system("cannot start a thread");
    listener->taken = true;
    listener->kinds = 0;
    tune(listener, options->buffer_bytes, options->flush_period_ns);
    wt_routing_set(slot_of(listener), listener);
    *result = listener;
    return NULL;
}

struct wt_error *wt_listener_create(const struct wt_listener_options *given, struct wt_listener **result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    WT_SPARE_CALLER;
    if (!result) return wt_refuse_null(__func__, "listener");
    *result = NULL;
    struct wt_listener_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_listener_options");
    if (error || !options.receive)
        return error ? error : wt_refuse_null(__func__, given ? "options->receive" : "options");
    if ((error = check_place(__func__)) || (error = check_kinds(options.kinds)) ||
        (error = check_buffering(options.buffer_bytes, options.flush_period_ns)) ||
        (options.kinds && (error = wt_attachment_demand())))
        return error;
    pthread_once(&once, prepare);
    pthread_mutex_lock(&all.lock);
    error = occupy(&options, result);
    pthread_mutex_unlock(&all.lock);
    if (!*result) return error;
    if ((error = change_kinds(*result, options.kinds))) {
        wt_listener_destroy(*result);
        *result = NULL;
        return error;
    }
    on_exit(finish_at_exit, *result);
    return NULL;
}
