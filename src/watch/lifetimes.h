/* Handlers of calls that are not logged, but make, change or end something that we keep track of. */
#ifndef WT_WATCH_LIFETIMES_H
#define WT_WATCH_LIFETIMES_H

#include "watch/wrappers.h"

#define WT_LIFETIME_RULE(name, handler)                                                                                \
    { .pattern = (name), .handle = (handler) }

/* Makes the call. True if it succeeded, in the runtime that is watched. It starts the watcher, since a library that is
 * loaded late may have got the runtime's start past us. */
bool wt_lifetime_call(struct wt_wrapper *wrapper, const uint64_t *a, int *result);
/* Makes a call that destroys `doomed`, or with NULL may destroy any context. */
int wt_lifetime_end_contexts(struct wt_wrapper *wrapper, const uint64_t *a, wt_handle doomed);

int wt_on_initialize(struct wt_wrapper *wrapper, const uint64_t *a);
int wt_on_begin_capture(struct wt_wrapper *wrapper, const uint64_t *a);
int wt_on_destroy_stream(struct wt_wrapper *wrapper, const uint64_t *a); /* (stream) */
int wt_on_record_event(struct wt_wrapper *wrapper, const uint64_t *a);   /* (event, stream) */
int wt_on_destroy_event(struct wt_wrapper *wrapper, const uint64_t *a);  /* (event) */
int wt_on_unload(struct wt_wrapper *wrapper, const uint64_t *a);
int wt_on_instantiate(struct wt_wrapper *wrapper, const uint64_t *a);   /* (executable graph *, graph) */
int wt_on_update_graph(struct wt_wrapper *wrapper, const uint64_t *a);  /* (executable graph, graph) */
int wt_on_set_child(struct wt_wrapper *wrapper, const uint64_t *a);     /* (executable graph, node, graph) */
int wt_on_enable_node(struct wt_wrapper *wrapper, const uint64_t *a);   /* (executable graph, node, enabled) */
int wt_on_destroy_graph(struct wt_wrapper *wrapper, const uint64_t *a); /* (graph, executable or not) */

#endif
