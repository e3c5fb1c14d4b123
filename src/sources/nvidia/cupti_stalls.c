#include "sources/nvidia/cupti_stalls.h"

#include "base/clock.h"
#include "sources/nvidia/cupti_records.h"

enum { STREAM_SLOTS = 256, ANY_STREAM = STREAM_SLOTS };

/* The latest synchronization with each stream, by the remainder of its id. */
static _Atomic uint64_t synchronized[STREAM_SLOTS + 1];

void wt_stalls_note_sync(uint64_t stream, uint64_t correlation) {
    atomic_store_explicit(&synchronized[stream == WT_ABSENT ? ANY_STREAM : stream % STREAM_SLOTS], correlation,
                          memory_order_relaxed);
}

static struct wt_stall *stall_of(struct wt_stalls *stalls, uintptr_t thread) {
    size_t i = 0;
    while (i < stalls->threads.count && stalls->threads.items[i].thread != thread) i++;
    if (i == stalls->threads.count && !WT_PUSH(&stalls->threads, (struct wt_stall){.thread = thread})) return NULL;
    return &stalls->threads.items[i];
}

void wt_stalls_visit(struct wt_stalls *stalls, uintptr_t thread, const CUpti_Activity *unfinished, const void *place) {
    const uint64_t correlation = wt_record_correlation(unfinished);
    struct wt_stall *stall = correlation == WT_ABSENT ? NULL : stall_of(stalls, thread);
    if (!stall) return;
    const uint64_t stream = wt_record_stream(unfinished);
    if (stall->seen) {
        stall->overtaken |= stream != stall->stream && correlation > stall->correlation &&
                            correlation < wt_max(synchronized[stream % STREAM_SLOTS], synchronized[ANY_STREAM]);
        return;
    }
    const bool same = place == stall->place && correlation == stall->correlation;
    *stall =
        (struct wt_stall){thread, place, correlation, stream, same ? stall->since_ns : wt_monotonic_ns(), true, false};
}

uint64_t wt_stalls_conclude(struct wt_stalls *stalls, bool crowded) {
    uint64_t longest_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < stalls->threads.count; i++) {
        struct wt_stall stall = stalls->threads.items[i];
        if (!stall.seen) continue;
        if (stall.overtaken || crowded) longest_ns = wt_max(longest_ns, wt_monotonic_ns() - stall.since_ns);
        stall.seen = false;
        stalls->threads.items[kept++] = stall;
    }
    stalls->threads.count = kept;
    return longest_ns;
}
