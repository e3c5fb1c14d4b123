/* The contexts that the job's streams are in, each with a page of host memory that its GPU can write to. */
#ifndef WT_WATCH_CONTEXTS_H
#define WT_WATCH_CONTEXTS_H

#include "ring/board.h"
#include "watch/runtime.h"

struct wt_context {
    _Atomic(wt_handle) handle; /* NULL for a free one */
    _Atomic uint64_t id, device;
    _Atomic unsigned number; /* of its bit, plus 1 */
    /* A word for each lane. The page is ours, so it can be read after the context has gone. */
    _Atomic(_Atomic uint64_t *) page;
    _Atomic uint64_t address; /* of the page, for the GPU; 0 until it is registered, and WT_ABSENT if it cannot be */
};

/* The caller keeps these two from running at once. NULL if there are too many. */
struct wt_context *wt_contexts_add(wt_handle handle);
/* Frees `doomed`, or with NULL any that has ended. Returns a bit for each. */
uint64_t wt_contexts_sweep(wt_handle doomed);

/* False if it has been reset, or has faulted. */
bool wt_context_is_alive(const struct wt_context *context);
/* Not during any capture. */
void wt_context_register(struct wt_context *context);
/* Says so once, unless the result shows that the context is dead anyway. */
void wt_context_give_up(struct wt_context *context, int result);

#endif
