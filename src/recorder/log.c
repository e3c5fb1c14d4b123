#include "recorder/log.h"

#include <string.h>

#include "recorder/emit.h"
#include "recorder/ranges.h"

enum { MAX_TEXT_BYTES = 64 << 10 };

static _Atomic uint32_t session = 1, functions_announced;
static pthread_key_t seat_key;

static void give_up_seat(void *unused WT_UNUSED) {
    struct wt_self *thread = wt_self();
    if (thread->seat && thread->session == session) {
        atomic_store(&thread->seat->function, 0);
        atomic_store(&thread->seat->thread, 0);
    }
    thread->seat = NULL;
}

static void create_seat_key(void) { pthread_key_create(&seat_key, give_up_seat); }

WT_COLD static void take_seat(struct wt_self *thread, struct wt_board *board) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_seat_key);
    thread->session = session;
    thread->seat = NULL;
    for (size_t i = 0; !thread->seat && i < WT_MAX_SEATS; i++)
        if (atomic_compare_exchange_strong(&board->seats[i].thread, &(uint32_t){0}, thread->id))
            thread->seat = &board->seats[i];
    pthread_setspecific(seat_key, thread);
}

/* So that a thread which was born in a crowd does not stay without one for life. */
WT_COLD static void seek_seat_later(struct wt_self *thread, uint64_t now_ns) {
    const uint32_t second = (uint32_t)(now_ns >> 30);
    if (thread->seat_sought != second) thread->session = 0;
    thread->seat_sought = second;
}

/* Threads that race give it a number each, which does no harm. */
WT_COLD static uint32_t announce(struct wt_log_function *function) {
    const uint32_t number = WT_FIRST_WRAPPED_FUNCTION + functions_announced++;
    if (number >= WT_MAX_FUNCTIONS) return 0;
    wt_emit_function((uint16_t)number, function->name, strlen(function->name), function->category);
    function->number = session << 16 | number;
    return number;
}

static void sit(struct wt_seat *seat, uint32_t function, uint64_t since_ns, uint64_t stream) {
    atomic_store_explicit(&seat->since_ns, since_ns, memory_order_relaxed);
    atomic_store_explicit(&seat->stream, stream, memory_order_relaxed);
    atomic_store_explicit(&seat->function, function, memory_order_release);
}

bool wt_log_enter_as(struct wt_self *thread, struct wt_log_call *call, struct wt_log_function *function,
                     uint64_t stream) {
    call->ring = wt_session_ring();
    if ((!call->ring && !(call->ring = wt_session_start())) || WT_RARELY(thread->muted)) return false;
    wt_ranges_settle(thread, call->ring);
    call->state = wt_self_state(thread, 0);
    const uint32_t current = atomic_load_explicit(&session, memory_order_relaxed);
    if (thread->session != current) take_seat(thread, &call->ring->header->board);
    const uint32_t number = atomic_load_explicit(&function->number, memory_order_acquire);
    call->state.detail = (uint16_t)(number >> 16 == current ? number : announce(function));
    call->stamp = &thread->stamp;
    call->start_ns = wt_stamp_now(call->stamp);
    if (WT_RARELY(!(call->seat = thread->seat))) {
        seek_seat_later(thread, call->start_ns);
        return true;
    }
    call->outer_function = atomic_load_explicit(&call->seat->function, memory_order_relaxed);
    call->outer_since_ns = call->outer_stream = 0;
    if (WT_RARELY(call->outer_function)) {
        call->outer_since_ns = atomic_load_explicit(&call->seat->since_ns, memory_order_relaxed);
        call->outer_stream = atomic_load_explicit(&call->seat->stream, memory_order_relaxed);
    }
    sit(call->seat, call->state.detail, call->start_ns, stream);
    return true;
}

uint64_t wt_log_leave(const struct wt_log_call *call) {
    if (call->seat && WT_RARELY(call->outer_function))
        sit(call->seat, call->outer_function, call->outer_since_ns, call->outer_stream);
    else if (call->seat)
        atomic_store_explicit(&call->seat->function, 0, memory_order_relaxed);
    return wt_max(call->start_ns, wt_stamp_now(call->stamp));
}

static void *claim(const struct wt_ring *ring, size_t size, enum wt_priority priority) {
    void *room = wt_queue_claim(&ring->events, size, priority);
    if (WT_RARELY(!room)) wt_ring_count_loss(ring, WT_LOSS_RING_FULL, 1);
    return room;
}

struct wt_operation_event *wt_log_claim(const struct wt_log_call *call) {
    return claim(call->ring, sizeof(struct wt_operation_event), WT_PRIORITY_OPENING);
}

void wt_log_commit(const struct wt_log_call *call, struct wt_operation_event *room) {
    room->state = call->state;
    room->start_ns = call->start_ns;
    wt_queue_commit(&call->ring->events, room, WT_EVENT_OPERATION);
}

void wt_log_operation(const struct wt_log_call *call, struct wt_operation_event *event, const char *error) {
    const size_t text_bytes = error ? strnlen(error, WT_REASON_BYTES) : 0;
    struct wt_operation_event *room =
        error ? claim(call->ring, sizeof *room + text_bytes, WT_PRIORITY_CLOSING) : wt_log_claim(call);
    if (!room) return;
    *room = *event;
    if (text_bytes) memcpy(room + 1, error, text_bytes);
    wt_log_commit(call, room);
}

void wt_log_collective(const struct wt_log_call *call, struct wt_collective_event *event) {
    if (wt_log_is_paused(call->ring)) return;
    struct wt_collective_event *room = claim(call->ring, sizeof *room, WT_PRIORITY_OPENING);
    if (!room) return;
    *room = *event;
    room->state = call->state;
    room->time_ns = call->start_ns;
    wt_queue_commit(&call->ring->events, room, WT_EVENT_COLLECTIVE);
}

static bool define(enum wt_event_type type, const void *event, size_t size, const void *extra, size_t extra_size) {
    const struct wt_ring *ring = wt_session_ring();
    return ring && wt_ring_define(ring, type, event, size, extra, extra_size);
}

bool wt_log_kernel_name(uint64_t name, const char *text) {
    const struct wt_kernel_name_event event = {name};
    return define(WT_EVENT_KERNEL_NAME, &event, sizeof event, text, strnlen(text, MAX_TEXT_BYTES));
}

bool wt_log_graph_contents(struct wt_graph_contents_event event, const struct wt_kernel_count *kernels, size_t count) {
    return define(WT_EVENT_GRAPH_CONTENTS, &event, sizeof event, kernels, count * sizeof *kernels);
}

void wt_log_contexts_ended(uint64_t contexts) {
    const struct wt_ring *ring = wt_session_ring();
    const struct wt_contexts_ended_event event = {contexts};
    if (ring) wt_queue_send(&ring->events, WT_EVENT_CONTEXTS_ENDED, WT_PRIORITY_CLOSING, &event, sizeof event, NULL, 0);
}

void wt_log_reset_in_child(void) {
    session = session % UINT16_MAX + 1;
    functions_announced = 0;
}
