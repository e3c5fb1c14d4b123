#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/session.h"
#include "sources/nvidia/cupti_buffers.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/cupti_records.h"
#include "sources/nvidia/guest.h"
#include "sources/nvidia/tracer.h"

static struct {
    atomic_bool present, leaving, dismissed, needs_buffer, wants_serial_kind;
    atomic_int flushing;
    _Atomic size_t dropped;

    /* Held while the guest's callbacks run, which may call back in. Never held across a call that waits for CUPTI. */
    pthread_mutex_t lock;
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    struct wt_guest_clock clock;
    uint8_t *buffer;
    size_t size, used, max_records, records;
} guest = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static void open_buffer(void) {
    if (guest.buffer || !guest.request) return;
    guest.size = guest.used = guest.max_records = guest.records = 0;
    guest.request(&guest.buffer, &guest.size, &guest.max_records);
}

static void close_buffer(void) {
    uint8_t *buffer = guest.buffer;
    guest.buffer = NULL;
    if (buffer) guest.complete(NULL, 0, buffer, guest.size, guest.used);
}

/* Kineto skips its flush unless it has a buffer out, and its records may all still be in ours. So one is kept open.
 * It is asked for where CUPTI would ask, inside a CUDA call: during its calls to CUPTI, a guest may hold its locks. */
void wt_guest_keep_buffer_open(void) {
    if (!atomic_load_explicit(&guest.needs_buffer, memory_order_relaxed) ||
        !atomic_exchange(&guest.needs_buffer, false))
        return;
    pthread_mutex_lock(&guest.lock);
    if (!guest.leaving && wt_kinds_any_on(WT_CLIENT_GUEST)) open_buffer();
    pthread_mutex_unlock(&guest.lock);
}

static void copy_record(const CUpti_Activity *record, size_t size) {
    if (guest.size - guest.used < size || (guest.max_records && guest.records == guest.max_records)) close_buffer();
    open_buffer();
    if (!guest.buffer || guest.size - guest.used < size) {
        guest.dropped++;
        return;
    }
    CUpti_Activity *copy = memcpy(guest.buffer + guest.used, record, size);
    guest.used += size;
    guest.records++;
    wt_guest_clock_convert(&guest.clock, copy, size);
    if (guest.wants_serial_kind && copy->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        copy->kind = CUPTI_ACTIVITY_KIND_KERNEL;
}

void wt_guest_forward(const uint8_t *records, size_t size) {
    if (!guest.present) return;
    pthread_mutex_lock(&guest.lock);
    if (guest.request && (!guest.leaving || guest.flushing)) {
        wt_guest_clock_update(&guest.clock);
        size_t offset = 0;
        for (const CUpti_Activity *record; (record = wt_record_next(records, size, &offset));)
            if (wt_record_is_wanted(WT_CLIENT_GUEST, record)) copy_record(record, wt_record_size(record->kind));
    }
    pthread_mutex_unlock(&guest.lock);
}

void wt_guest_count_dropped(size_t count) {
    if (wt_kinds_any_on(WT_CLIENT_GUEST)) guest.dropped += count;
}

bool wt_guest_is_leaving(void) { return guest.leaving && !guest.dismissed; }

void wt_guest_dismiss_if_idle(void) {
    if (guest.leaving && !wt_kinds_any_on(WT_CLIENT_GUEST)) guest.dismissed = true;
}

/* Runs before the destructors of what the guest built earlier, its buffers among them. From here on it is called only
 * from within its own flush. */
static void leave(void) {
    guest.leaving = true;
    const struct timespec deadline = wt_timespec(wt_wall_ns() + 100 * WT_MS);
    if (pthread_mutex_timedlock(&guest.lock, &deadline) == 0) pthread_mutex_unlock(&guest.lock);
}

static CUptiResult CUPTIAPI register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                               CUpti_BuffersCallbackCompleteFunc complete) {
    if (!request || !complete) return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&guest.lock);
    if (complete != guest.complete) {
        close_buffer();
        atexit(leave);
    }
    guest.request = request;
    guest.complete = complete;
    guest.present = true;
    guest.needs_buffer = true;
    pthread_mutex_unlock(&guest.lock);
    return CUPTI_SUCCESS;
}

/* While this kind is on, CUPTI gives nobody a graph's nodes. So we take the whole graphs too, and say so. */
static CUptiResult switch_whole_graphs(bool on) {
    static atomic_bool noted;
    if (!on) wt_kinds_listen(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, false);
    const CUptiResult result = wt_kinds_switch(WT_CLIENT_GUEST, CUPTI_ACTIVITY_KIND_GRAPH_TRACE, on);
    if (!on || result != CUPTI_SUCCESS) return result;
    guest.needs_buffer = true;
    wt_kinds_listen(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, true);
    if (wt_session_ring() && !atomic_exchange(&noted, true))
        wt_session_note("other_profiler",
                        "kernels inside graphs are not recorded while the program's own profiler traces whole graphs");
    return result;
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool on) {
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && !wt_tracer_takes_whole_graphs()) return switch_whole_graphs(on);
    /* The two kernel kinds exclude each other, and have the same record. */
    const bool serial = kind == CUPTI_ACTIVITY_KIND_KERNEL;
    if (on && (serial || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) guest.wants_serial_kind = serial;
    const CUptiResult result =
        wt_kinds_switch(WT_CLIENT_GUEST, serial ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : kind, on);
    if (on) guest.needs_buffer = true;
    return result;
}

static CUptiResult CUPTIAPI enable(CUpti_ActivityKind kind) { return switch_kind(kind, true); }
static CUptiResult CUPTIAPI disable(CUpti_ActivityKind kind) { return switch_kind(kind, false); }

/* Switching a single context would take it from us too, so the guest gets them all. */
static CUptiResult CUPTIAPI enable_context(CUcontext context WT_UNUSED, CUpti_ActivityKind kind) {
    return enable(kind);
}
static CUptiResult CUPTIAPI disable_context(CUcontext context WT_UNUSED, CUpti_ActivityKind kind) {
    return disable(kind);
}

static CUptiResult CUPTIAPI flush_all(uint32_t flags) {
    guest.flushing++;
    const CUptiResult result = wt_buffers_flush(flags);
    pthread_mutex_lock(&guest.lock);
    close_buffer();
    guest.needs_buffer = true;
    pthread_mutex_unlock(&guest.lock);
    guest.flushing--;
    return result;
}

static CUptiResult CUPTIAPI flush(CUcontext context WT_UNUSED, uint32_t stream WT_UNUSED, uint32_t flags) {
    return flush_all(flags);
}

static CUptiResult CUPTIAPI get_dropped(CUcontext context WT_UNUSED, uint32_t stream WT_UNUSED, size_t *dropped) {
    if (!dropped) return CUPTI_ERROR_INVALID_PARAMETER;
    *dropped = atomic_exchange(&guest.dropped, 0);
    return CUPTI_SUCCESS;
}

static CUptiResult CUPTIAPI set_attribute(CUpti_ActivityAttribute attribute, size_t *size, void *value) {
    /* These describe our buffers, and changing the second during a session is undefined. */
    if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER ||
        attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER)
        return CUPTI_SUCCESS;
    return wt_cupti.set_attribute(attribute, size, value);
}

static CUptiResult CUPTIAPI register_clock(CUpti_TimestampCallbackFunc read) {
    if (!read) return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&guest.lock);
    wt_guest_clock_init(&guest.clock, read);
    pthread_mutex_unlock(&guest.lock);
    return CUPTI_SUCCESS;
}

static CUptiResult CUPTIAPI get_timestamp(uint64_t *timestamp) {
    const CUpti_TimestampCallbackFunc read = guest.clock.read;
    if (!read || !timestamp) return wt_cupti.get_timestamp(timestamp);
    *timestamp = read();
    return CUPTI_SUCCESS;
}

/* The real one would end our recording, and kills the context once a graph has been traced. */
static CUptiResult CUPTIAPI finalize(void) {
    wt_guest_unsubscribe();
    if (!wt_tracer_takes_whole_graphs()) wt_kinds_listen(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, false);
    wt_kinds_switch_all_off(WT_CLIENT_GUEST);
    pthread_mutex_lock(&guest.lock);
    close_buffer();
    guest.request = NULL;
    guest.clock.read = NULL;
    pthread_mutex_unlock(&guest.lock);
    return CUPTI_SUCCESS;
}

bool wt_guest_interpose_activity(void) {
    static const struct wt_hook hooks[] = {
        {"cuptiActivityRegisterCallbacks", register_callbacks},
        {"cuptiActivityEnable", enable},
        {"cuptiActivityDisable", disable},
        {"cuptiActivityEnableContext", enable_context},
        {"cuptiActivityDisableContext", disable_context},
        {"cuptiActivityFlushAll", flush_all},
        {"cuptiActivityFlush", flush},
        {"cuptiActivityGetNumDroppedRecords", get_dropped},
        {"cuptiActivitySetAttribute", set_attribute},
        {"cuptiActivityRegisterTimestampCallback", register_clock},
        {"cuptiGetTimestamp", get_timestamp},
        {"cuptiFinalize", finalize},
    };
    return wt_interpose(wt_cupti.library, hooks, WT_COUNT(hooks));
}
