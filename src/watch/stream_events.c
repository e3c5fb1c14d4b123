#include "watch/stream_events.h"

#include "base/map.h"

enum { SLOT_BITS = 10 };

/* An entry holds if its words add up to the event, so one that is half written, or written by two, does not. */
static struct entry { _Atomic uint64_t rest, stream, number; } entries[1 << SLOT_BITS];

static struct entry *entry_of(wt_handle event) { return &entries[wt_hash_place((uintptr_t)event, SLOT_BITS)]; }
static uint64_t digest(uint64_t stream, uint64_t number) { return wt_hash_integer(wt_hash_integer(stream) + number); }

void wt_events_note(wt_handle event, struct wt_stream_place place) {
    struct entry *entry = entry_of(event);
    atomic_store_explicit(&entry->stream, (uintptr_t)place.stream, memory_order_release);
    atomic_store_explicit(&entry->number, place.number, memory_order_relaxed);
    atomic_store_explicit(&entry->rest, (uintptr_t)event - digest((uintptr_t)place.stream, place.number),
                          memory_order_relaxed);
}

struct wt_stream_place wt_events_place(wt_handle event) {
    const struct entry *entry = entry_of(event);
    const uint64_t stream = entry->stream, number = entry->number;
    if (entry->rest + digest(stream, number) != (uintptr_t)event) return (struct wt_stream_place){0};
    return (struct wt_stream_place){(struct wt_gpu_stream *)stream, number};
}
