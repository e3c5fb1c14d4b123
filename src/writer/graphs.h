/* The scope and origin that each graph node was captured with, and where that puts it when the graph is launched. */
#ifndef WT_WRITER_GRAPHS_H
#define WT_WRITER_GRAPHS_H

#include "base/map.h"
#include "writer/origins.h"

struct wt_retired_node {
    uint64_t node, since_ns;
};

/* Set `dictionary` in a zeroed one. */
struct wt_graphs {
    struct wt_dictionary *dictionary;
    struct wt_map nodes;  /* id -> cause, for those that have one */
    struct wt_map joined; /* a launch's scope and a node's -> the two together */
    WT_ARRAY(struct wt_retired_node) retired;
};

/* Leaves it empty and usable. */
void wt_graphs_deinit(struct wt_graphs *graphs);

void wt_graphs_set(struct wt_graphs *graphs, uint64_t node, uint64_t cause);
void wt_graphs_clone(struct wt_graphs *graphs, uint64_t node, uint64_t original);
/* The node is forgotten a while later: records of its last run are still on their way. */
void wt_graphs_retire(struct wt_graphs *graphs, uint64_t node);

uint64_t wt_graphs_cause(struct wt_graphs *graphs, uint64_t launch_cause, uint64_t node);
void wt_graphs_carry_over(struct wt_graphs *graphs, const struct wt_dictionary *old);

#endif
