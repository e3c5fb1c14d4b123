/* The driver calls that are not logged, but make, change or end something that we keep track of. */
#include "watch/lifetimes.h"

#include "sources/nvidia/driver.h"
#include "sources/nvidia/wrappers.h"
#include "watch/graph_contents.h"
#include "watch/kernel_names.h"
#include "watch/watcher.h"

/* ---- Streams and contexts ---- */

/* It can fail and end the capture, or fail and not. */
static int end_capture(struct wt_wrapper *wrapper, const uint64_t *a) {
    CUstream stream = wt_wrapper_stream(wrapper, a[0]);
    const bool was_capturing = wt_streams_capture_of(stream, &(wt_handle){NULL});
    const int result = wt_wrapper_call(wrapper, a);
    if (was_capturing && !wt_streams_capture_of(stream, &(wt_handle){NULL})) wt_streams_end_capture();
    return result;
}

static int destroy_context(struct wt_wrapper *wrapper, const uint64_t *a) {
    return wt_lifetime_end_contexts(wrapper, a, (CUcontext)a[0]);
}
static int release_context(struct wt_wrapper *wrapper, const uint64_t *a) {
    return wt_lifetime_end_contexts(wrapper, a, NULL);
}
static int destroy_green_context(struct wt_wrapper *wrapper, const uint64_t *a) {
    CUcontext doomed = NULL;
    if (wt_watcher_vendor && wt_driver.get_green_context) wt_driver.get_green_context(&doomed, (CUgreenCtx)a[0]);
    return wt_lifetime_end_contexts(wrapper, a, doomed);
}

/* ---- Kernels ---- */

static int get_named(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_kernel_names_overhear(*(CUfunction *)a[0], (const char *)a[2], NULL);
    return result;
}

static int get_function_of_kernel(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result)) wt_kernel_names_overhear(*(CUfunction *)a[0], NULL, (CUfunction)a[1]);
    return result;
}

/* ---- Graphs ---- */

/* Only the second version has `kern`, and only it allows `func` to be NULL. */
static int set_kernel(struct wt_wrapper *wrapper, const uint64_t *a) {
    const CUDA_KERNEL_NODE_PARAMS_v2 *kernel = (const CUDA_KERNEL_NODE_PARAMS_v2 *)a[2];
    int result;
    if (wt_lifetime_call(wrapper, a, &result))
        wt_graphs_set_kernel((CUgraphExec)a[0], (CUgraphNode)a[1],
                             kernel->func ? kernel->func : (CUfunction)kernel->kern);
    return result;
}

static int set_node(struct wt_wrapper *wrapper, const uint64_t *a) {
    const int result = wt_wrapper_call(wrapper, a);
    const CUgraphNodeParams *node = (const CUgraphNodeParams *)a[2];
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        wt_graphs_set_graph((CUgraphExec)a[0], (CUgraphNode)a[1], node->graph.graph);
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        wt_graphs_set_kernel((CUgraphExec)a[0], (CUgraphNode)a[1],
                             node->kernel.func ? node->kernel.func : (CUfunction)node->kernel.kern);
    return result;
}

/* Captures and ends are matched widely: to miss one that a later CUDA adds would harm the job. */
const struct wt_wrapper_rule wt_cuda_lifetime_rules[] = {
    WT_LIFETIME_RULE("cuInit", wt_on_initialize),
    WT_LIFETIME_RULE("cuStreamBegin*apture*", wt_on_begin_capture),
    WT_LIFETIME_RULE("cuStreamEndCapture*", end_capture),
    WT_LIFETIME_RULE("cuStreamDestroy*", wt_on_destroy_stream),
    WT_LIFETIME_RULE("cuEventRecord", wt_on_record_event),
    WT_LIFETIME_RULE("cuEventRecordWithFlags", wt_on_record_event),
    WT_LIFETIME_RULE("cuEventDestroy*", wt_on_destroy_event),
    WT_LIFETIME_RULE("cuCtxDestroy*", destroy_context),
    WT_LIFETIME_RULE("cuCtxDetach*", destroy_context),
    WT_LIFETIME_RULE("cuDevicePrimaryCtxRe[ls]e*", release_context),
    WT_LIFETIME_RULE("cuGreenCtxDestroy*", destroy_green_context),
    WT_LIFETIME_RULE("cuModuleUnload*", wt_on_unload),
    WT_LIFETIME_RULE("cuLibraryUnload*", wt_on_unload),
    WT_LIFETIME_RULE("cuModuleGetFunction", get_named),
    WT_LIFETIME_RULE("cuLibraryGetKernel", get_named),
    WT_LIFETIME_RULE("cuKernelGetFunction", get_function_of_kernel),
    WT_LIFETIME_RULE("cuGraphInstantiate*", wt_on_instantiate),
    WT_LIFETIME_RULE("cuGraphExecUpdate*", wt_on_update_graph),
    WT_LIFETIME_RULE("cuGraphExecChildGraphNodeSetParams", wt_on_set_child),
    WT_LIFETIME_RULE("cuGraphExecKernelNodeSetParams", set_kernel),
    WT_LIFETIME_RULE("cuGraphExecKernelNodeSetParams_v2", set_kernel),
    WT_LIFETIME_RULE("cuGraphExecNodeSetParams", set_node),
    WT_LIFETIME_RULE("cuGraphNodeSetEnabled", wt_on_enable_node),
    WT_LIFETIME_RULE("cuGraphDestroy", wt_on_destroy_graph),
    WT_LIFETIME_RULE("cuGraphExecDestroy", wt_on_destroy_graph),
    {0},
};
