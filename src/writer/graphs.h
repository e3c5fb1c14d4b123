/* The scope that each graph node was captured in, and where that puts it when the graph is launched. */
#ifndef WT_WRITER_GRAPHS_H
#define WT_WRITER_GRAPHS_H

#include "base/map.h"
#include "tape/dictionary.h"

struct wt_retired_node {
    uint64_t node, since_ns;
};

/* Set `dictionary` in a zeroed one. */
struct wt_graphs {
    struct wt_dictionary *dictionary;
    struct wt_map nodes;  /* id -> scope, for those that have one */
    struct wt_map joined; /* a launch's scope and a node's -> the two together */
    WT_ARRAY(struct wt_retired_node) retired;
};

void wt_graphs_deinit(struct wt_graphs *graphs);

void wt_graphs_set(struct wt_graphs *graphs, uint64_t node, uint64_t scope);
void wt_graphs_clone(struct wt_graphs *graphs, uint64_t node, uint64_t original);
/* The node is forgotten a while later: records of its last run are still on their way. */
void wt_graphs_retire(struct wt_graphs *graphs, uint64_t node);

uint64_t wt_graphs_scope(struct wt_graphs *graphs, uint64_t launch_scope, uint64_t node);
void wt_graphs_carry_over(struct wt_graphs *graphs, const struct wt_dictionary *old);

#endif
