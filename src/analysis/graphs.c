/* Graphs that were recorded a launch at a time. */
#include "analysis/durations.h"
#include "analysis/pass.h"

struct identity {
    uint64_t stream, graph;
};

struct graphs {
    struct wt_intern identities;
    WT_ARRAY(struct wt_durations) durations; /* by the identity's number */
};

static bool take(struct wt_pass *pass WT_UNUSED, void *state, const struct wt_batch *batch) {
    struct graphs *graphs = state;
    const struct wt_graph *rows = batch->rows;
    for (size_t i = 0; i < batch->count; i++) {
        struct identity identity = {batch->stream, rows[i].work.graph};
        if (graphs->durations.count > WT_MAX_GRAPHS && !wt_intern_find(&graphs->identities, &identity, sizeof identity))
            identity.graph = WT_ABSENT;
        const size_t id = wt_intern_add(&graphs->identities, &identity, sizeof identity);
        if (!id || !WT_COVER(&graphs->durations, id) ||
            !wt_durations_add(&graphs->durations.items[id], rows[i].work.duration_ns))
            return false;
    }
    return true;
}

static int compare_graphs(const void *left, const void *right) {
    const struct wt_report_graph *a = left, *b = right;
    int order = wt_descending(a->durations.total_ns, b->durations.total_ns);
    if (!order) order = wt_ascending(a->pid, b->pid);
    return order ? order : wt_ascending(a->id, b->id);
}

static bool finish(struct wt_pass *pass, void *state) {
    const struct graphs *graphs = state;
    for (size_t id = 1; id < graphs->durations.count; id++) {
        const struct identity *identity = wt_intern_get(&graphs->identities, id, NULL);
        const struct wt_report_graph graph = {pass->sources[identity->stream].pid, identity->graph,
                                              wt_durations_result(&graphs->durations.items[id])};
        if (!WT_PUSH(&pass->report->graphs, graph)) return false;
    }
    WT_SORT(&pass->report->graphs, compare_graphs);
    return true;
}

static void deinit(void *state) {
    struct graphs *graphs = state;
    for (size_t id = 0; id < graphs->durations.count; id++) wt_histogram_deinit(&graphs->durations.items[id].histogram);
    free(graphs->durations.items);
    wt_intern_deinit(&graphs->identities);
}

const struct wt_part wt_part_graphs = {
    WT_KIND_BIT(WT_KIND_GRAPH), false, sizeof(struct graphs), NULL, take, finish, deinit,
};
