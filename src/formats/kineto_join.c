/* Stores a trace's calls, and its GPU work with the scope and origin of the call that caused it. */
#include "formats/kineto_trace.h"

/* The kernel's name, in the launch's shape if the kernel has none of its own. */
static uint64_t complete_shape(struct wt_dictionary *dictionary, uint64_t of_kernel, uint64_t of_call) {
    const struct wt_shape *own = wt_dictionary_shape(dictionary, of_kernel),
                          *launched = wt_dictionary_shape(dictionary, of_call);
    if (!own || !launched || own->grid_x != WT_ABSENT) return of_kernel;
    struct wt_shape shape = *launched;
    shape.name = own->name;
    return wt_dictionary_add(dictionary, WT_KIND_SHAPE, &shape);
}

static void inherit(struct wt_kineto_trace *trace, struct wt_kineto_correlated *row,
                    const struct wt_kineto_correlated *cause) {
    if (!row->work.scope) row->work.scope = cause->call.scope;
    if (cause->call.category == WT_CATEGORY_GRAPH_LAUNCH && !row->work.graph)
        row->work.graph = row->work.graph_node = WT_ABSENT;
    if (row->kind == WT_KIND_KERNEL) {
        row->kernel.origin = cause->call.origin;
        row->kernel.shape = complete_shape(&trace->stream.builder.dictionary, row->kernel.shape, cause->shape);
    } else if (row->kind == WT_KIND_COPY) {
        row->copy.origin = cause->call.origin;
        if (row->copy.bytes == WT_ABSENT) row->copy.bytes = cause->bytes;
    } else if (row->kind == WT_KIND_GRAPH) {
        row->graph.origin = cause->call.origin;
    } else {
        row->memset.origin = cause->call.origin;
        if (row->memset.bytes == WT_ABSENT) row->memset.bytes = cause->bytes;
    }
}

void wt_kineto_join(struct wt_kineto_trace *trace) {
    struct wt_kineto_correlated wait = {.correlation = WT_ABSENT}, cause = wait;
    uint64_t steps_end_ns = trace->step_end_ns;
    for (const struct wt_kineto_correlated *next; !trace->error && (next = wt_sort_next(&trace->by_correlation));) {
        struct wt_kineto_correlated row = *next;
        const bool correlated = row.correlation != WT_ABSENT;
        if (row.turn == WT_KINETO_WAIT) {
            wait = row;
            continue;
        }
        if (row.turn == WT_KINETO_CALL) {
            if (correlated && wait.correlation == row.correlation) row.call.stream = wait.work.stream;
            if (cause.correlation != row.correlation || row.call.category) cause = row;
        } else if (correlated && cause.correlation == row.correlation) {
            inherit(trace, &row, &cause);
            if (cause.call.start_ns < trace->step_end_ns)
                steps_end_ns = wt_max(steps_end_ns, row.work.start_ns + row.work.duration_ns);
        }
        wt_kineto_store(trace, row.kind, &row.work);
    }
    /* As in Kineto's own analysis, the last step lasts until the GPU has done the steps' work. */
    if (steps_end_ns) wt_kineto_mark_step(trace, steps_end_ns);
    wt_sort_deinit(&trace->by_correlation);
}
