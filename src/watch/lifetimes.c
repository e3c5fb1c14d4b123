#include "watch/lifetimes.h"

#include "watch/graph_contents.h"
#include "watch/kernel_names.h"
#include "watch/stream_events.h"
#include "watch/watcher.h"

bool wt_lifetime_call(struct wt_wrapper *wrapper, const uint64_t *a, int *result) {
    return (*result = wt_wrapper_call(wrapper, a)) == WT_RESULT_SUCCESS && wt_watcher_start(wrapper->vendor);
}

int wt_on_initialize(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (!wt_lifetime_call(wrapper, a, &result)) wt_session_start(); /* so that the failure is logged */
    return result;
}

/* ---- Streams, events and contexts ---- */

int wt_on_begin_capture(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_streams_begin_capture();
    int result;
    if (!wt_lifetime_call(wrapper, a, &result)) wt_streams_end_capture();
    return result;
}

int wt_on_destroy_stream(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_streams_close((wt_handle)a[0]);
    return wt_wrapper_call(wrapper, a);
}

int wt_on_record_event(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_handle handle = wt_wrapper_stream(wrapper, a[1]);
    const struct wt_stream_place place = wt_stream_end(wt_streams_find(handle));
    int result;
    if (wt_lifetime_call(wrapper, a, &result))
        wt_events_note((wt_handle)a[0],
                       wt_streams_capture_of(handle, &(wt_handle){NULL}) ? (struct wt_stream_place){0} : place);
    return result;
}

int wt_on_destroy_event(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_events_note((wt_handle)a[0], (struct wt_stream_place){0});
    return wt_wrapper_call(wrapper, a);
}

int wt_lifetime_end_contexts(struct wt_wrapper *wrapper, const uint64_t *a, wt_handle doomed) {
    wt_streams_before_context_ends();
    const int result = wt_wrapper_call(wrapper, a);
    const uint64_t ended = wt_streams_after_context_ends(result == WT_RESULT_SUCCESS ? doomed : NULL);
    if (!ended) return result;
    wt_kernel_names_forget();
    wt_log_contexts_ended(ended);
    return result;
}

/* ---- Kernels ---- */

int wt_on_unload(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_kernel_names_forget(); /* before another thread can be given its handles */
    const int result = wt_wrapper_call(wrapper, a);
    wt_kernel_names_forget();
    return result;
}

/* ---- Graphs ---- */

int wt_on_instantiate(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_graphs_instantiated(*(wt_handle *)a[0], (wt_handle)a[1]);
    return result;
}

int wt_on_update_graph(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_graphs_set_graph((wt_handle)a[0], NULL, (wt_handle)a[1]);
    return result;
}

int wt_on_set_child(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_graphs_set_graph((wt_handle)a[0], (wt_handle)a[1], (wt_handle)a[2]);
    return result;
}

int wt_on_enable_node(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_graphs_enable((wt_handle)a[0], (wt_handle)a[1], (unsigned)a[2] != 0);
    return result;
}

int wt_on_destroy_graph(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_graphs_forget((const void *)a[0]);
    return wt_wrapper_call(wrapper, a);
}
