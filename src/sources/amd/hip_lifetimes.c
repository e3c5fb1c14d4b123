/* The HIP calls that are not logged, but make, change or end something that we keep track of. */
#include "sources/amd/hip_runtime.h"
#include "watch/graph_contents.h"
#include "watch/kernel_names.h"
#include "watch/lifetimes.h"
#include "watch/watcher.h"

/* A program may count AMD's GPUs and go on to use NVIDIA's, so success here does not start the watcher. */
static int initialize(struct wt_wrapper *wrapper, const uint64_t *a) {
    const int result = wt_wrapper_call(wrapper, a);
    if (result != hipSuccess) wt_session_start(); /* so that the failure is logged */
    return result;
}

/* It can fail and end the capture, or fail and not. HIP cannot be asked which, as that would clear the error. */
static int end_capture(struct wt_wrapper *wrapper, const uint64_t *a) {
    const bool was_capturing = wt_streams_capture_of(wt_wrapper_stream(wrapper, a[0]), &(wt_handle){NULL});
    const int result = wt_wrapper_call(wrapper, a);
    if (was_capturing && (result == hipSuccess || result == hipErrorStreamCaptureInvalidated)) wt_streams_end_capture();
    return result;
}

static int reset_device(struct wt_wrapper *wrapper, const uint64_t *a) {
    return wt_lifetime_end_contexts(wrapper, a, wt_hip_context());
}

/* It returns nothing, and also runs at exit. */
static int unregister_binary(struct wt_wrapper *wrapper, const uint64_t *a) {
    wt_on_unload(wrapper, a);
    return hipSuccess;
}

static int set_kernel(struct wt_wrapper *wrapper, const uint64_t *a) {
    int result;
    if (wt_lifetime_call(wrapper, a, &result))
        wt_graphs_set_kernel((wt_handle)a[0], (wt_handle)a[1], ((const hipKernelNodeParams *)a[2])->func);
    return result;
}

static int set_node(struct wt_wrapper *wrapper, const uint64_t *a) {
    const struct wt_hip_node_parameters *node = (const struct wt_hip_node_parameters *)a[2];
    int result;
    if (!wt_lifetime_call(wrapper, a, &result)) return result;
    if (node->type == WT_HIP_NODE_CHILD) wt_graphs_set_graph((wt_handle)a[0], (wt_handle)a[1], node->child);
    if (node->type == WT_HIP_NODE_KERNEL) wt_graphs_set_kernel((wt_handle)a[0], (wt_handle)a[1], node->kernel.func);
    return result;
}

/* Captures are matched widely: to miss one that a later HIP adds would harm the job. */
const struct wt_wrapper_rule wt_hip_lifetime_rules[] = {
    WT_LIFETIME_RULE("hipInit", initialize),
    WT_LIFETIME_RULE("hipGetDeviceCount", initialize),
    WT_LIFETIME_RULE("hipStreamBegin*apture*", wt_on_begin_capture),
    WT_LIFETIME_RULE("hipStreamEndCapture*", end_capture),
    WT_LIFETIME_RULE("hipStreamDestroy", wt_on_destroy_stream),
    WT_LIFETIME_RULE("hipEventRecord", wt_on_record_event),
    WT_LIFETIME_RULE("hipEventRecordWithFlags", wt_on_record_event),
    WT_LIFETIME_RULE("hipEventDestroy", wt_on_destroy_event),
    WT_LIFETIME_RULE("hipDeviceReset", reset_device),
    WT_LIFETIME_RULE("hipModuleUnload", wt_on_unload),
    WT_LIFETIME_RULE("hipLibraryUnload", wt_on_unload),
    WT_LIFETIME_RULE("__hipUnregisterFatBinary", unregister_binary),
    WT_LIFETIME_RULE("hipGraphInstantiate*", wt_on_instantiate),
    WT_LIFETIME_RULE("hipGraphExecUpdate", wt_on_update_graph),
    WT_LIFETIME_RULE("hipGraphExecChildGraphNodeSetParams", wt_on_set_child),
    WT_LIFETIME_RULE("hipGraphExecKernelNodeSetParams", set_kernel),
    WT_LIFETIME_RULE("hipGraphExecNodeSetParams", set_node),
    WT_LIFETIME_RULE("hipGraphNodeSetEnabled", wt_on_enable_node),
    WT_LIFETIME_RULE("hipGraphDestroy", wt_on_destroy_graph),
    WT_LIFETIME_RULE("hipGraphExecDestroy", wt_on_destroy_graph),
    {0},
};
