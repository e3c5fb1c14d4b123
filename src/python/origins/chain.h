/* Puts a thread's origin together: [forward call, node], lines, module, operator. */
#ifndef WT_PYTHON_ORIGINS_CHAIN_H
#define WT_PYTHON_ORIGINS_CHAIN_H

#include "python/origins/threads.h"

/* For wt_origin_follow. */
uint32_t wt_chain_current(void);
/* All of it but the operator. `inside` is the innermost that is open, or NULL. */
uint32_t wt_chain_place(struct wt_origin_thread *thread, const struct wt_open_operator *inside);
/* As wt_origin_add for an operator or a node, but cached. */
uint32_t wt_chain_extend(uint32_t outer, unsigned role, const char *name);

/* Opens an operator, which is part of the same node as the one around it. NULL if too many are open. */
struct wt_open_operator *wt_chain_push(struct wt_origin_thread *thread, const void *record, const char *name);
/* The innermost that has not ended, or NULL. */
struct wt_open_operator *wt_chain_innermost(struct wt_origin_thread *thread);

#endif
