#include "sources/nvidia/watcher.h"

#include "recorder/interpose.h"
#include "recorder/message.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/devices.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/late_tracing.h"
#include "sources/nvidia/nccl.h"
#include "sources/nvidia/tracer.h"
#include "sources/nvidia/wrappers.h"
#include "watch/kernel_names.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)
SAME(WT_RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(WT_RESULT_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED);
SAME(WT_RESULT_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(WT_RESULT_ALREADY_REGISTERED, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
SAME(WT_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(WT_REGISTER_MAPPED, CU_MEMHOSTREGISTER_DEVICEMAP);

static void wrap_driver(void) {
    static atomic_bool wrapped;
    void *library = wrapped ? NULL : wt_interpose_find("libcuda.so*");
    if (!library) return;
    if (!wt_cuda_wrap(library)) {
        wt_message_init();
        wt_message("process %d is not watched: the driver's functions cannot be wrapped: %m", (int)getpid());
    }
    wrapped = true;
}

void wt_cuda_attach(void) {
    wrap_driver();
    wt_late_tracing_attach();
    wt_nccl_attach();
}

static void *find_original(const char *name) { return wt_wrappers_original(&wt_cuda_vendor, name); }

void wt_cuda_bind(void) { wt_driver_bind(find_original); }

static const char *error_name(int result) {
    const char *name = NULL;
    wt_cuda_bind();
    return wt_driver.get_error_name && wt_driver.get_error_name(result, &name) == CUDA_SUCCESS ? name : NULL;
}

static uint64_t kernel_of(CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = {0};
    if (wt_driver.get_kernel_node(node, &kernel) != CUDA_SUCCESS) return 0;
    const uint64_t name = wt_kernel_name(kernel.func, true);
    return name ? name : wt_kernel_name(kernel.kern, true);
}

static bool read_node(wt_handle node, struct wt_listed_node *listed) {
    CUgraphNodeType type;
    CUgraph child = NULL;
    if (wt_driver.get_node_type(node, &type) != CUDA_SUCCESS ||
        (type == CU_GRAPH_NODE_TYPE_GRAPH && wt_driver.get_child_graph(node, &child) != CUDA_SUCCESS))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) *listed = (struct wt_listed_node){WT_LISTED_KERNEL, kernel_of(node), NULL};
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) *listed = (struct wt_listed_node){WT_LISTED_CHILD, 0, child};
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) listed->kind = WT_LISTED_CONDITIONAL;
    return true;
}

/* These differ only in what their pointers point to. */
#define DIRECT(field) .field = (void *)wt_driver.field

static void bind(struct wt_runtime *runtime) {
    wt_cuda_bind();
    *runtime = (struct wt_runtime){
        DIRECT(get_context),        DIRECT(get_context_id),
        DIRECT(get_context_device), DIRECT(push_context),
        DIRECT(pop_context),        DIRECT(get_stream_id),
        DIRECT(get_stream_context), DIRECT(query_stream),
        DIRECT(is_capturing),       DIRECT(get_capture),
        DIRECT(register_host),      DIRECT(get_device_pointer),
        DIRECT(write_value),        .get_nodes = wt_driver.can_watch ? (void *)wt_driver.get_nodes : NULL,
        .read_node = read_node,     .kernel_name = wt_driver_tells_names() ? wt_driver_kernel_name : NULL,
    };
}

static struct wt_error *declare(void) {
    if (!wt_driver_declare() || !wt_driver.can_watch)
        return wt_error_new(WT_ERROR_VERSION, "warptape needs a driver for CUDA 12 or later");
    wt_devices_send();
    return NULL;
}

static void serve_listeners(void) { wt_demand_serve(false); }

static const int faults[] = {
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUDA_ERROR_CONTAINED,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUDA_ERROR_MPS_CLIENT_TERMINATED,
    0,
};

const struct wt_vendor wt_cuda_vendor = {
    .api = WT_API_CUDA,
    .name = "CUDA",
    .faults = faults,
    .error_name = error_name,
    .bind = bind,
    .declare = declare,
    .relax_thread = wt_driver_relax_thread,
    .started = serve_listeners,
    .switch_tracing = wt_late_tracing_switch,
    .deliver = wt_tracer_deliver,
};
