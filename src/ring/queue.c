#include "ring/queue.h"

#include <string.h>

bool wt_queue_next(const struct wt_queue *queue, uint64_t *position, uint64_t end, bool abandoned,
                   struct wt_queue_record *record) {
    /* The job can write anywhere in its own memory, so nothing here is trusted to be in bounds. */
    *position = wt_round_up(*position, 8);
    end = wt_min(end, *position + queue->size);
    while (*position < end) {
        _Atomic uint64_t *at = wt_queue_word(queue, *position);
        const uint64_t word = atomic_load_explicit(at, memory_order_acquire);
        const uint32_t size = (uint32_t)word, type = (uint32_t)(word >> 32);
        if (!type && !abandoned) return false;
        const bool sound = size >= 8 && size % 8 == 0 && size <= end - *position &&
                           size <= queue->size - (*position & (queue->size - 1));
        *position += sound ? size : 8;
        if (!sound || !type || type == WT_QUEUE_PADDING) continue;
        *record = (struct wt_queue_record){type, (const void *)(at + 1), size - 8};
        return true;
    }
    return false;
}

void wt_queue_release(const struct wt_queue *queue, uint64_t position) {
    const uint64_t tail = atomic_load(&queue->ends->tail);
    if (position <= tail) return;
    const uint64_t offset = tail & (queue->size - 1), size = wt_min(position - tail, queue->size);
    const uint64_t before_wrap = wt_min(size, queue->size - offset);
    memset(queue->bytes + offset, 0, before_wrap);
    memset(queue->bytes, 0, size - before_wrap);
    atomic_store(&queue->ends->tail, position);
}
