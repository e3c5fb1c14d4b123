/* Stream capture and graphs. A graph is a chain of nodes, and an executable graph a chain of their clones. */
#include "driver.h"

#include <stdatomic.h>

struct CUgraph_st {
    uint32_t id, count;
    CUgraphNode first, last;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

static atomic_uint last_graph_id;
static atomic_bool instantiated;

bool standin_has_instantiated_graph(void) { return instantiated; }

static void announce(CUpti_CallbackId id, CUgraph graph, CUgraphNode node, CUgraphNode original) {
    CUpti_GraphData data = {.graph = graph, .node = node, .originalNode = original};
    if (node->record.any.kind == CUPTI_ACTIVITY_KIND_MEMSET)
        data.nodeType = CU_GRAPH_NODE_TYPE_MEMSET;
    else if (node->record.any.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        data.nodeType = CU_GRAPH_NODE_TYPE_MEMCPY;
    tool_resource(id, &data);
}

void graph_add_node(CUgraph graph, const standin_record *work, uint64_t duration_ns) {
    CUgraphNode node = standin_new(sizeof *node);
    *node = (struct CUgraphNode_st){(uint64_t)graph->id << 32 | graph->count++, duration_ns, *work, NULL};
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
    announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, graph, node, NULL);
}

static void destroy_nodes(CUgraph graph) {
    for (CUgraphNode node = graph->first, next; node; node = next) {
        next = node->next;
        announce(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, graph, node, NULL);
        free(node);
    }
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    ENTER(cuStreamBeginCapture_v2, hStream, mode);
    if (!hStream) return LEAVE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    hStream->capture = standin_new(sizeof *hStream->capture);
    hStream->capture->id = ++last_graph_id;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    ENTER(cuStreamEndCapture, hStream, phGraph);
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    ENTER(cuGraphInstantiateWithFlags, phGraphExec, hGraph, flags);
    *phGraphExec = standin_new(sizeof **phGraphExec);
    CUgraph clone = &(*phGraphExec)->graph;
    clone->id = ++last_graph_id;
    for (CUgraphNode node = hGraph->first; node; node = node->next) {
        graph_add_node(clone, &node->record, node->duration_ns);
        announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, clone, clone->last, node);
    }
    instantiated = true;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    ENTER(cuGraphLaunch, hGraphExec, hStream);
    CUstream stream = stream_resolve(hStream);
    bool whole = tool_wants(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    uint64_t total_ns = 0;
    for (CUgraphNode node = hGraphExec->graph.first; node; node = node->next) {
        total_ns += node->duration_ns;
        if (!whole) work_run(stream, node->record, node->duration_ns, node->id);
    }
    standin_record work = {.graph = {.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE}};
    if (whole) work_run(stream, work, total_ns, (uint64_t)hGraphExec->graph.id << 32);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    ENTER(cuGraphDestroy, hGraph);
    destroy_nodes(hGraph);
    free(hGraph);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    ENTER(cuGraphExecDestroy, hGraphExec);
    destroy_nodes(&hGraphExec->graph);
    free(hGraphExec);
    return LEAVE(CUDA_SUCCESS);
}
