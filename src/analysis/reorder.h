/* Puts events in time order, holding only those that a watermark has not yet passed. A zeroed queue is empty. */
#ifndef WT_ANALYSIS_REORDER_H
#define WT_ANALYSIS_REORDER_H

#include "base/array.h"

struct wt_timed {
    uint64_t time_ns; /* below UINT64_MAX */
    uint64_t data[3]; /* the caller's */
};

struct wt_reorder {
    WT_ARRAY(struct wt_timed) held, spare;
    size_t released; /* the front of `held`, which the caller is reading */
    size_t left;     /* held back by the last release */
};

/* Room for `count` more events, which the caller must fill. NULL when out of memory. */
struct wt_timed *wt_reorder_extend(struct wt_reorder *queue, size_t count);
/* Gives events from before the watermark, in order; equal times keep the order they came in. They last until the next
 * call on the queue. Some may be put off to a later call, except by a watermark of UINT64_MAX. */
size_t wt_reorder_release(struct wt_reorder *queue, uint64_t watermark_ns, const struct wt_timed **events);
void wt_reorder_deinit(struct wt_reorder *queue);

#endif
