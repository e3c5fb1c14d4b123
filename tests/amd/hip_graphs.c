/* Captures and graphs. A graph is its own executable form. */
#include "standin_hip.h"

enum { MOST = 16 };

struct hipGraphNode {
    int type; /* as ROCm 6 numbers it */
    void *content;
};

static struct ihipGraph {
    size_t count;
    struct hipGraphNode nodes[MOST];
} graphs[MOST];

hipError_t hipGraphCreate(hipGraph_t *graph, unsigned flags) {
    static int count;
    return ANSWER(graph, &graphs[count++]);
}

static hipError_t add(hipGraphNode_t *node, hipGraph_t graph, hipGraphNodeType type, void *content) {
    graph->nodes[graph->count] = (struct hipGraphNode){(int)type - hipGraphNodeTypeKernel, content};
    return ANSWER(node, &graph->nodes[graph->count++]);
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count,
                                 const hipKernelNodeParams *kernel) {
    return add(node, graph, hipGraphNodeTypeKernel, kernel->func);
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count,
                                     hipGraph_t child) {
    return add(node, graph, hipGraphNodeTypeGraph, child);
}

hipError_t hipGraphAddEmptyNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count) {
    return add(node, graph, hipGraphNodeTypeEmpty, NULL);
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *count) {
    for (size_t i = 0; nodes && i < graph->count && i < *count; i++) nodes[i] = &graph->nodes[i];
    return ANSWER(count, graph->count);
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType *type) {
    return ANSWER(type, node->type + (standin_rocm() == 5));
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams *kernel) {
    standin_require(node->type == 0, "not a kernel node");
    return ANSWER(&kernel->func, node->content);
}

hipError_t hipGraphChildGraphNodeGetGraph(hipGraphNode_t node, hipGraph_t *child) {
    standin_require(node->type == hipGraphNodeTypeGraph - hipGraphNodeTypeKernel, "not a child node");
    return ANSWER(child, node->content);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *exec, hipGraph_t graph, unsigned long long flags) {
    return ANSWER(exec, (hipGraphExec_t)graph->nodes);
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    hipGraph_t graph;
    (void)hipGraphCreate(&graph, 0);
    return ANSWER(&standin_stream(stream)->capture, graph);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    return ANSWER(graph, atomic_exchange(&standin_stream(stream)->capture, NULL));
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    return ANSWER(status, standin_stream(stream)->capture ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone);
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id,
                                      hipGraph_t *graph, const hipGraphNode_t **nodes, size_t *count) {
    *graph = standin_stream(stream)->capture;
    return hipStreamIsCapturing(stream, status);
}
