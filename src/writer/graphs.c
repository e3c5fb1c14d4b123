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
}

void wt_graphs_set(struct wt_graphs *graphs, uint64_t node, uint64_t scope) {
    if (scope && scope != WT_ABSENT)
        wt_map_put(&graphs->nodes, node, scope);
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

uint64_t wt_graphs_scope(struct wt_graphs *graphs, uint64_t launch_scope, uint64_t node) {
    const uint64_t captured = wt_map_get(&graphs->nodes, node);
    if (captured == WT_ABSENT) return launch_scope;
    const uint64_t key = launch_scope << 32 | captured;
    uint64_t scope = wt_map_get(&graphs->joined, key);
    if (scope == WT_ABSENT) wt_map_put(&graphs->joined, key, scope = join(graphs->dictionary, launch_scope, captured));
    return scope;
}

void wt_graphs_carry_over(struct wt_graphs *graphs, const struct wt_dictionary *old) {
    uint64_t node, scope;
    for (size_t at = 0; wt_map_next(&graphs->nodes, &at, &node, &scope);)
        wt_map_put(&graphs->nodes, node, wt_dictionary_import(graphs->dictionary, old, WT_KIND_SCOPE, scope));
    wt_map_deinit(&graphs->joined);
}
