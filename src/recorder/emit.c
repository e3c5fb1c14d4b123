#include "recorder/emit.h"

#include <execinfo.h>

#include "recorder/origins.h"
#include "recorder/ranges.h"

struct open_call {
    struct wt_call_enter_event enter;
    const struct wt_ring *sent_to; /* NULL if there was no room */
    bool captured;
};

struct thread {
    unsigned call_count;
    struct open_call calls[WT_MAX_CALL_DEPTH];
};

_Thread_local struct wt_self wt_self_storage;
static _Thread_local struct thread this_thread;

void wt_emit_function(uint16_t function, const char *name, size_t length, enum wt_category category) {
    const struct wt_ring *ring = wt_session_ring();
    const struct wt_function_event event = {function, (uint16_t)category};
    if (ring) wt_queue_send(&ring->catalog, WT_EVENT_FUNCTION, WT_PRIORITY_CLOSING, &event, sizeof event, name, length);
}

void wt_emit_device_used(uint32_t device) {
    const struct wt_ring *ring = wt_session_ring();
    if (ring && device < 64) atomic_fetch_or(&ring->header->used_devices, UINT64_C(1) << device);
}

void wt_emit_call_enter(uint16_t function, uint64_t correlation, bool with_stack) {
    const struct wt_ring *ring = wt_session_ring();
    struct thread *thread = &this_thread;
    struct wt_self *self = wt_self();
    if (!ring || self->muted) return;
    if (thread->call_count == WT_MAX_CALL_DEPTH) {
        wt_ring_count_loss(ring, WT_LOSS_TOO_DEEP, 1);
        return;
    }
    void *frames[WT_MAX_FRAMES];
    const size_t frame_count = with_stack ? (size_t)backtrace(frames, WT_MAX_FRAMES) : 0;
    wt_ranges_settle(self, ring);
    wt_origins_check_source(ring);
    const uint32_t origin = wt_origins_current(ring);
    struct open_call *call = &thread->calls[thread->call_count++];
    *call = (struct open_call){.enter = {wt_self_state(self, function), wt_self_now_ns(self), correlation, origin}};
    if (wt_queue_send(&ring->events, WT_EVENT_CALL_ENTER, WT_PRIORITY_OPENING, &call->enter, sizeof call->enter, frames,
                      frame_count * sizeof *frames))
        call->sent_to = ring;
    else
        wt_ring_count_loss(ring, WT_LOSS_RING_FULL, 1);
}

bool wt_emit_call_exit(uint16_t function, uint32_t result, uint64_t stream, uint64_t cuda_event) {
    struct thread *thread = &this_thread;
    unsigned count = thread->call_count;
    while (count && thread->calls[count - 1].enter.state.detail != function) count--;
    if (!count) return false;
    thread->call_count = count - 1;
    const struct open_call *call = &thread->calls[count - 1];
    const struct wt_ring *ring = wt_session_ring();
    if (!ring || call->sent_to != ring) return false;
    const struct wt_call_exit_event event = {call->enter, wt_self_now_ns(wt_self()), stream, result, call->captured};
    wt_queue_send(&ring->events, WT_EVENT_CALL_EXIT, WT_PRIORITY_CLOSING, &event, sizeof event, &cuda_event,
                  WT_RARELY(cuda_event) ? sizeof cuda_event : 0);
    return !call->captured;
}

void wt_emit_node(enum wt_event_type type, uint64_t node, uint64_t original) {
    struct thread *thread = &this_thread;
    for (unsigned i = 0; type == WT_EVENT_NODE_CREATED && i < thread->call_count; i++) thread->calls[i].captured = true;
    const struct wt_ring *ring = wt_session_ring();
    if (!ring || (!atomic_load_explicit(&wt_ranges_used, memory_order_relaxed) && !wt_session_now.origin_source))
        return;
    wt_ranges_settle(wt_self(), ring);
    const uint64_t origin = type == WT_EVENT_NODE_CREATED ? wt_origins_current(ring) : 0;
    const struct wt_node_event event = {wt_self_state(wt_self(), 0), node, original, origin};
    wt_queue_send(&ring->events, type, WT_PRIORITY_OPENING, &event, sizeof event, NULL, 0);
}

static void send_parcel(struct wt_parcel *parcel, enum wt_priority priority) {
    const struct wt_ring *ring = wt_session_start();
    if (ring) wt_parcel_send(parcel, &ring->events, priority);
    wt_parcel_deinit(parcel);
}

void wt_emit_thread_name(uint32_t thread, const char *name) {
    struct wt_parcel parcel = {0};
    wt_parcel_add(&parcel, WT_KIND_THREAD, &(struct wt_thread){thread, wt_parcel_string(&parcel, name)});
    send_parcel(&parcel, WT_PRIORITY_OPENING);
}

void wt_emit_tracing(bool on, const char *reason) {
    struct wt_parcel parcel = {0};
    wt_parcel_add(&parcel, WT_KIND_TRACING,
                  &(struct wt_tracing){wt_self_now_ns(wt_self()), on, wt_parcel_string(&parcel, reason)});
    send_parcel(&parcel, WT_PRIORITY_CLOSING);
}

bool wt_emit_mute_thread(bool muted) {
    const bool before = wt_self()->muted;
    wt_self()->muted = muted;
    return before;
}

void wt_emit_reset_in_child(void) {
    *wt_self() = (struct wt_self){0};
    this_thread.call_count = 0;
}
