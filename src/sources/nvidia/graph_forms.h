/* The nodes and edges of each executable graph, read from the graph that it is instantiated or updated from.
 *
 * This runs inside CUPTI's callbacks, on the thread that holds the graph. It only asks the driver, takes no lock and
 * keeps nothing between calls: the writer works out what an update changed.
 */
#ifndef WT_SOURCES_NVIDIA_GRAPH_FORMS_H
#define WT_SOURCES_NVIDIA_GRAPH_FORMS_H

#include "sources/nvidia/cupti_library.h"

/* The number under which wt_graph_forms_call knows this driver function, or 0 if it is of no concern. */
uint8_t wt_graph_forms_concern(const char *function);
/* At its entry and at its exit. */
WT_COLD void wt_graph_forms_call(uint8_t concern, const CUpti_CallbackData *call);
/* GPU work names the clone that instantiating makes of a node. */
void wt_graph_forms_note_clone(uint64_t node, uint64_t original);

#endif
