/* Which kernels a launch of each graph runs. They are read from the graph when it is instantiated or updated, so it
 * does not matter whether it was captured or built by hand. */
#ifndef WT_WATCH_GRAPH_CONTENTS_H
#define WT_WATCH_GRAPH_CONTENTS_H

#include "watch/runtime.h"

struct wt_replay {
    uint32_t graph;             /* the number of the one that it was instantiated from */
    uint64_t contents, kernels; /* 0 and WT_ABSENT if they are not known */
};

/* Counts from 1; 0 for NULL. */
WT_COLD uint32_t wt_graphs_number(wt_handle graph);
/* Tells the writer the contents, if they are new. */
struct wt_replay wt_graphs_replay(wt_handle exec);

/* Each after the driver has accepted the change. */
void wt_graphs_instantiated(wt_handle exec, wt_handle graph);
/* `node` is a child graph's, or NULL for the whole. */
void wt_graphs_set_graph(wt_handle exec, wt_handle node, wt_handle graph);
void wt_graphs_set_kernel(wt_handle exec, wt_handle node, wt_handle function);
void wt_graphs_enable(wt_handle exec, wt_handle node, bool enabled);
/* A graph or an executable one. */
void wt_graphs_forget(const void *handle);

#endif
