#include "writer/graphs.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "ring/events.h"

#define GRACE_NS (10 * WT_SECOND)
enum { SWEEP_EVERY = 1 << 14, MAX_PATH = 2 * WT_MAX_RANGE_DEPTH };

void wt_graphs_deinit(struct wt_graphs *graphs) {
    wt_map_deinit(&graphs->nodes);
    wt_map_deinit(&graphs->joined);
    free(graphs->retired.items);
    *graphs = (struct wt_graphs){.dictionary = graphs->dictionary};
}

void wt_graphs_set(struct wt_graphs *graphs, uint64_t node, uint64_t cause) {
    if (cause && cause != WT_ABSENT)
        wt_map_put(&graphs->nodes, node, cause);
    else
        wt_map_take(&graphs->nodes, node);
}

void wt_graphs_clone(struct wt_graphs *graphs, uint64_t node, uint64_t original) {
    wt_graphs_set(graphs, node, wt_map_get(&graphs->nodes, original));
}

void wt_graphs_retire(struct wt_graphs *graphs, uint64_t node) {
    const uint64_t now_ns = wt_monotonic_ns();
    if (wt_map_get(&graphs->nodes, node) == WT_ABSENT ||
        !WT_PUSH(&graphs->retired, (struct wt_retired_node){node, now_ns}) || graphs->retired.count % SWEEP_EVERY)
        return;
    struct wt_retired_node *retired = graphs->retired.items;
    size_t gone = 0;
    while (gone < graphs->retired.count && now_ns - retired[gone].since_ns > GRACE_NS)
        wt_map_take(&graphs->nodes, retired[gone++].node);
    graphs->retired.count -= gone;
    memmove(retired, retired + gone, graphs->retired.count * sizeof *retired);
}

static bool encloses(const struct wt_dictionary *dictionary, uint64_t outer, uint64_t scope) {
    while (scope > outer) scope = wt_dictionary_scope(dictionary, scope)->parent;
    return scope == outer;
}

/* A graph that is captured and launched under "main" does not run under "main/main". */
static uint64_t join(struct wt_dictionary *dictionary, uint64_t launch_scope, uint64_t captured) {
    struct wt_scope path[MAX_PATH];
    size_t length = 0;
    for (; length < MAX_PATH && !encloses(dictionary, captured, launch_scope); captured = path[length++].parent)
        path[length] = *wt_dictionary_scope(dictionary, captured);
    uint64_t scope = launch_scope;
    while (length--) {
        path[length].parent = scope;
        scope = wt_dictionary_add(dictionary, WT_KIND_SCOPE, &path[length]);
    }
    return scope;
}

uint64_t wt_graphs_cause(struct wt_graphs *graphs, uint64_t launch_cause, uint64_t node) {
    const uint64_t captured = wt_map_get(&graphs->nodes, node);
    if (captured == WT_ABSENT) return launch_cause;
    const uint64_t outer = wt_cause_scope(launch_cause), inner = wt_cause_scope(captured), key = outer << 32 | inner;
    uint64_t scope = wt_map_get(&graphs->joined, key);
    if (scope == WT_ABSENT) wt_map_put(&graphs->joined, key, scope = join(graphs->dictionary, outer, inner));
    return wt_cause(scope, wt_cause_origin(wt_cause_origin(captured) ? captured : launch_cause));
}

void wt_graphs_carry_over(struct wt_graphs *graphs, const struct wt_dictionary *old) {
    uint64_t node, cause;
    for (size_t at = 0; wt_map_next(&graphs->nodes, &at, &node, &cause);)
        wt_map_put(&graphs->nodes, node, wt_cause_import(graphs->dictionary, old, cause));
    wt_map_deinit(&graphs->joined);
}
