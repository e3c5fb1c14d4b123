#include "analysis/reorder.h"

#include <stdlib.h>
#include <string.h>

static void drop_released(struct wt_reorder *queue) {
    if (!queue->released) return;
    queue->held.count -= queue->released;
    memmove(queue->held.items, queue->held.items + queue->released, queue->held.count * sizeof *queue->held.items);
    queue->released = 0;
}

struct wt_timed *wt_reorder_extend(struct wt_reorder *queue, size_t count) {
    drop_released(queue);
    /* The spare event gives an empty extension an address. */
    const size_t room = queue->held.count + count + 1;
    if (!WT_RESERVE(&queue->held, room) || !WT_RESERVE(&queue->spare, room)) return NULL;
    queue->held.count += count;
    return queue->held.items + queue->held.count - count;
}

static const struct wt_timed *end_of_run(const struct wt_timed *at, const struct wt_timed *end) {
    if (at < end) at++;
    while (at < end && at[-1].time_ns <= at->time_ns) at++;
    return at;
}

/* Merges neighbouring ascending runs, and returns how many that leaves at most. */
static size_t merge_runs(const struct wt_timed *from, const struct wt_timed *end, struct wt_timed *to) {
    size_t runs = 0;
    for (; from < end; runs++) {
        const struct wt_timed *left = from, *middle = end_of_run(left, end), *right = middle;
        from = end_of_run(middle, end);
        while (left < middle && right < from) *to++ = right->time_ns < left->time_ns ? *right++ : *left++;
        while (left < middle) *to++ = *left++;
        while (right < from) *to++ = *right++;
    }
    return runs;
}

/* A natural merge sort, because tapes come as a few long runs and often as one. */
static void sort(struct wt_reorder *queue) {
    const size_t count = queue->held.count;
    if (end_of_run(queue->held.items, queue->held.items + count) == queue->held.items + count) return;
    struct wt_timed *from = queue->held.items, *to = queue->spare.items;
    while (merge_runs(from, from + count, to) > 1) {
        struct wt_timed *merged = to;
        to = from;
        from = merged;
    }
    if (to != queue->held.items) memcpy(queue->held.items, to, count * sizeof *to);
}

size_t wt_reorder_release(struct wt_reorder *queue, uint64_t watermark_ns, const struct wt_timed **events) {
    drop_released(queue);
    *events = queue->held.items;
    /* Waiting for half as many again keeps the cost per event constant, however many streams overlap. */
    if (!queue->held.count || (watermark_ns != UINT64_MAX && queue->held.count < queue->left + queue->left / 2))
        return 0;
    sort(queue);
    size_t due = queue->held.count;
    while (due && queue->held.items[due - 1].time_ns >= watermark_ns) due--;
    queue->left = queue->held.count - due;
    return queue->released = due;
}

void wt_reorder_deinit(struct wt_reorder *queue) {
    free(queue->held.items);
    free(queue->spare.items);
}
