#include "sources/nvidia/cupti_records.h"
#include "sources/nvidia/listen/activity.h"
#include "sources/nvidia/listen/listeners.h"

/* Taken before a feed's lock and that of the interests. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_listener *listeners[WT_LISTENERS];
static _Atomic unsigned occupied;
static _Atomic uint64_t tick;

void wt_routing_set(size_t slot, struct wt_listener *listener) {
    pthread_mutex_lock(&lock);
    listeners[slot] = listener;
    occupied = listener ? occupied | 1U << slot : occupied & ~(1U << slot);
    pthread_mutex_unlock(&lock);
}

void wt_routing_set_tick(uint64_t tick_ns) { tick = tick_ns; }

void wt_routing_reset_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    occupied = 0;
}

/* `record` is NULL for an event, which is for whoever wants its kind now. */
static void route(const struct wt_activity *activity, const CUpti_Activity *record, size_t bytes) {
    pthread_mutex_lock(&lock);
    for (unsigned slots = occupied; slots; slots &= slots - 1) {
        const int slot = __builtin_ctz(slots);
        if (record ? wt_record_is_wanted(WT_CLIENT_FIRST_LISTENER + slot, record)
                   : listeners[slot]->kinds & activity->kind)
            wt_feed_add(&listeners[slot]->feed, activity, bytes);
    }
    pthread_mutex_unlock(&lock);
}

void wt_routing_record(const CUpti_Activity *record) {
    struct wt_activity activity;
    if (atomic_load_explicit(&occupied, memory_order_relaxed) && wt_activity_from_record(record, &activity))
        route(&activity, record, wt_record_size(record->kind));
}

static bool is_wanted(uint64_t kind) {
    bool wanted = false;
    pthread_mutex_lock(&lock);
    for (unsigned slots = occupied; slots; slots &= slots - 1)
        wanted |= (listeners[__builtin_ctz(slots)]->kinds & kind) != 0;
    pthread_mutex_unlock(&lock);
    return wanted;
}

void wt_routing_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
    const uint64_t kind = wt_activity_kind_of_resource(id);
    if (!kind || !occupied || !is_wanted(kind)) return;
    struct wt_activity activity;
    wt_activity_from_resource(id, resource, &activity);
    route(&activity, NULL, sizeof(CUpti_ActivityStream));
}

void wt_routing_tick(void) {
    if (!occupied) return;
    pthread_mutex_lock(&lock);
    for (unsigned slots = occupied; slots; slots &= slots - 1)
        wt_feed_tick(&listeners[__builtin_ctz(slots)]->feed, tick);
    pthread_mutex_unlock(&lock);
}

void wt_routing_count_lost(uint64_t count) {
    pthread_mutex_lock(&lock);
    for (unsigned slots = occupied; slots; slots &= slots - 1) {
        const int slot = __builtin_ctz(slots);
        if (wt_kinds_ever_on(WT_CLIENT_FIRST_LISTENER + slot)) wt_feed_count_lost(&listeners[slot]->feed, count);
    }
    pthread_mutex_unlock(&lock);
}
