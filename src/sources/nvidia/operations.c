/* The driver calls that are logged, and where each keeps what we want to know. */
#include "sources/nvidia/watcher.h"
#include "sources/nvidia/wrappers.h"
#include "watch/kernel_names.h"

/* ---- Launches ---- */

static void describe_old_launch(struct wt_watched_call *operation) {
    wt_describe_kernel(operation, (CUfunction)wt_argument(operation, 1), (const uint64_t[7]){0});
}

static void describe_configured_launch(struct wt_watched_call *operation) {
    const CUlaunchConfig *config = (const CUlaunchConfig *)wt_argument(operation, 1);
    if (!config) return;
    wt_describe_kernel(operation, (CUfunction)wt_argument(operation, 2), WT_SHAPE_OF(config));
    operation->event.launch.cluster = wt_launch_cluster(config);
}

static wt_handle describe_part(struct wt_watched_call *operation, unsigned index) {
    const CUDA_LAUNCH_PARAMS *launch = (const CUDA_LAUNCH_PARAMS *)wt_argument(operation, 1) + index;
    wt_describe_kernel(operation, launch->function, WT_SHAPE_OF(launch));
    return launch->hStream;
}

/* A new kernel's name is asked for first, since the kernel may kill the context. */
static int handle_launch(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    if (wt_watcher_vendor && !wt_watcher_is_paused())
        wt_kernel_name((CUfunction)arguments[wrapper->rule->form->stream == WT_CONFIGURED_STREAM], true);
    return wt_handle_call(wrapper, arguments);
}

/* ---- Memory ---- */

static void describe_physical(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    const CUmemAllocationProp *properties = (const CUmemAllocationProp *)wt_argument(operation, 3);
    if (properties && properties->location.type >= CU_MEM_LOCATION_TYPE_HOST &&
        properties->location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT)
        operation->event.memory.kind = WT_MEMORY_PINNED;
}

static void set_sides(struct wt_watched_call *operation, CUmemorytype from, CUmemorytype to) {
    if (from != CU_MEMORYTYPE_UNIFIED && to != CU_MEMORYTYPE_UNIFIED)
        wt_describe_sides(operation, from == CU_MEMORYTYPE_HOST, to == CU_MEMORYTYPE_HOST);
}

static void describe_2d(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    const CUDA_MEMCPY2D *copy = (const CUDA_MEMCPY2D *)wt_argument(operation, 1);
    if (operation->result != CUDA_SUCCESS) return;
    operation->event.memory.bytes = copy->WidthInBytes * copy->Height;
    set_sides(operation, copy->srcMemoryType, copy->dstMemoryType);
}

/* A copy between peers has these fields in the same places. */
static void describe_3d(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    const CUDA_MEMCPY3D *copy = (const CUDA_MEMCPY3D *)wt_argument(operation, 1);
    if (operation->result != CUDA_SUCCESS) return;
    operation->event.memory.bytes = copy->WidthInBytes * copy->Height * copy->Depth;
    set_sides(operation, copy->srcMemoryType, copy->dstMemoryType);
}

#define WORK(pattern, ...) WT_WORK_RULE(pattern, wt_handle_call, __VA_ARGS__)
#define LAUNCH(pattern, describer, place, ...)                                                                         \
    WT_WORK_RULE(pattern, handle_launch, LAUNCH, describer, place, __VA_ARGS__)
#define COPY(pattern, describer, place, size, way, ...)                                                                \
    WORK(pattern, COPY, describer, place, .bytes = (size), .direction = WT_DIRECTION_##way, __VA_ARGS__)

// clang-format off
const struct wt_wrapper_rule wt_cuda_operation_rules[] = {
    LAUNCH("cuLaunchKernel", wt_describe_launch, 9, ),
    LAUNCH("cuLaunchKernelEx", describe_configured_launch, WT_CONFIGURED_STREAM,
           .stream_offset = offsetof(CUlaunchConfig, hStream)),
    LAUNCH("cuLaunchCooperativeKernel", wt_describe_launch, 9, ),
    WT_RULE("cuLaunchCooperativeKernelMultiDevice", wt_launch_on_devices, LAUNCH, .queues = true,
            .describe_part = describe_part),
    LAUNCH("cuLaunch", describe_old_launch, WT_DEFAULT_STREAM, ),
    LAUNCH("cuLaunchGrid", describe_old_launch, WT_DEFAULT_STREAM, ),
    LAUNCH("cuLaunchGridAsync", describe_old_launch, 4, ),
    WORK("cuLaunchHostFunc*", OTHER, NULL, 1, ),
    WORK("cuStreamAddCallback", OTHER, NULL, 1, ),
    WORK("cuMemBatchDecompressAsync", OTHER, NULL, 5, ),
    WORK("cuGraphLaunch", GRAPH_LAUNCH, wt_describe_replay, 2, ),

    COPY("cuMemcpy", wt_describe_memory, WT_DEFAULT_STREAM, 3, UNKNOWN, ),
    COPY("cuMemcpyAsync", wt_describe_memory, 4, 3, UNKNOWN, ),
    COPY("cuMemcpyPeer", wt_describe_memory, WT_DEFAULT_STREAM, 5, PEER, ),
    COPY("cuMemcpyPeerAsync", wt_describe_memory, 6, 5, PEER, ),
    COPY("cuMemcpyHtoD_v2", wt_describe_memory, WT_DEFAULT_STREAM, 3, TO_DEVICE, ),
    COPY("cuMemcpyHtoDAsync_v2", wt_describe_memory, 4, 3, TO_DEVICE, ),
    COPY("cuMemcpyDtoH_v2", wt_describe_memory, WT_DEFAULT_STREAM, 3, TO_HOST, .blocks = true),
    COPY("cuMemcpyDtoHAsync_v2", wt_describe_memory, 4, 3, TO_HOST, ),
    COPY("cuMemcpyDtoD_v2", wt_describe_memory, WT_DEFAULT_STREAM, 3, ON_DEVICE, ),
    COPY("cuMemcpyDtoDAsync_v2", wt_describe_memory, 4, 3, ON_DEVICE, ),
    COPY("cuMemcpyHtoA_v2", wt_describe_memory, WT_DEFAULT_STREAM, 4, TO_DEVICE, ),
    COPY("cuMemcpyHtoAAsync_v2", wt_describe_memory, 5, 4, TO_DEVICE, ),
    COPY("cuMemcpyAtoH_v2", wt_describe_memory, WT_DEFAULT_STREAM, 4, TO_HOST, ),
    COPY("cuMemcpyAtoHAsync_v2", wt_describe_memory, 5, 4, TO_HOST, ),
    COPY("cuMemcpyDtoA_v2", wt_describe_memory, WT_DEFAULT_STREAM, 4, ON_DEVICE, ),
    COPY("cuMemcpyAtoD_v2", wt_describe_memory, WT_DEFAULT_STREAM, 4, ON_DEVICE, ),
    COPY("cuMemcpyAtoA_v2", wt_describe_memory, WT_DEFAULT_STREAM, 5, ON_DEVICE, ),
    COPY("cuMemcpy2D_v2", describe_2d, WT_DEFAULT_STREAM, 0, UNKNOWN, ),
    COPY("cuMemcpy2DUnaligned_v2", describe_2d, WT_DEFAULT_STREAM, 0, UNKNOWN, ),
    COPY("cuMemcpy2DAsync_v2", describe_2d, 2, 0, UNKNOWN, ),
    COPY("cuMemcpy3D_v2", describe_3d, WT_DEFAULT_STREAM, 0, UNKNOWN, ),
    COPY("cuMemcpy3DAsync_v2", describe_3d, 2, 0, UNKNOWN, ),
    COPY("cuMemcpy3DPeer", describe_3d, WT_DEFAULT_STREAM, 0, PEER, ),
    COPY("cuMemcpy3DPeerAsync", describe_3d, 2, 0, PEER, ),
    COPY("cuMemcpyBatchAsync", wt_describe_batch, 9, 0, UNKNOWN, ),
    COPY("cuMemcpyBatchAsync_v2", wt_describe_batch, 8, 0, UNKNOWN, ),
    COPY("cuMemcpy3DBatchAsync", wt_describe_memory, 5, 0, UNKNOWN, ),
    COPY("cuMemcpy3DBatchAsync_v2", wt_describe_memory, 4, 0, UNKNOWN, ),
    COPY("cuMemcpyWithAttributesAsync", wt_describe_memory, 5, 3, UNKNOWN, ),
    COPY("cuMemcpy3DWithAttributesAsync", wt_describe_memory, 3, 0, UNKNOWN, ),
    COPY("cuMemDiscardAndPrefetchBatchAsync", wt_describe_memory, 8, 0, UNKNOWN, ),
    COPY("cuMemPrefetchAsync", wt_describe_memory, 4, 2, UNKNOWN, ),
    COPY("cuMemPrefetchAsync_v2", wt_describe_memory, 5, 2, UNKNOWN, ),
    COPY("cuMemPrefetchBatchAsync", wt_describe_memory, 8, 0, UNKNOWN, ),

    WT_FILL_RULE("cuMemsetD8_v2", WT_DEFAULT_STREAM, .bytes = 3),
    WT_FILL_RULE("cuMemsetD16_v2", WT_DEFAULT_STREAM, .bytes = 3, .unit = 2),
    WT_FILL_RULE("cuMemsetD32_v2", WT_DEFAULT_STREAM, .bytes = 3, .unit = 4),
    WT_FILL_RULE("cuMemsetD8Async", 4, .bytes = 3),
    WT_FILL_RULE("cuMemsetD16Async", 4, .bytes = 3, .unit = 2),
    WT_FILL_RULE("cuMemsetD32Async", 4, .bytes = 3, .unit = 4),
    WT_FILL_RULE("cuMemsetD2D8_v2", WT_DEFAULT_STREAM, .bytes = 4, .rows = 5),
    WT_FILL_RULE("cuMemsetD2D16_v2", WT_DEFAULT_STREAM, .bytes = 4, .rows = 5, .unit = 2),
    WT_FILL_RULE("cuMemsetD2D32_v2", WT_DEFAULT_STREAM, .bytes = 4, .rows = 5, .unit = 4),
    WT_FILL_RULE("cuMemsetD2D8Async", 6, .bytes = 4, .rows = 5),
    WT_FILL_RULE("cuMemsetD2D16Async", 6, .bytes = 4, .rows = 5, .unit = 2),
    WT_FILL_RULE("cuMemsetD2D32Async", 6, .bytes = 4, .rows = 5, .unit = 4),

    WT_RULE("cuStreamSynchronize", wt_await_stream, SYNC, .describe = NULL),
    WT_RULE("cuEventSynchronize", wt_await_event, SYNC, .describe = NULL),
    WT_RULE("cuCtxSynchronize", wt_await_context, SYNC, .handle = 0),
    WT_RULE("cuCtxSynchronize_v2", wt_await_context, SYNC, .handle = 1),
    WORK("cuStreamWaitEvent", STREAM_WAIT, wt_describe_event_wait, 1, ),
    WORK("cuStreamBatchMemOp*", STREAM_WAIT, wt_describe_wait, 1, ),
    WORK("cuWaitExternalSemaphoresAsync", STREAM_WAIT, wt_describe_wait, 4, ),
    WORK("cuStreamWaitValue[36][24]*", STREAM_WAIT, wt_describe_wait, 1, ),

    WT_ALLOCATE_RULE("cuMemAlloc_v2", DEVICE, .bytes = 2),
    WT_ALLOCATE_RULE("cuMemAllocManaged", MANAGED, .bytes = 2),
    WT_ALLOCATE_RULE("cuMemAllocHost_v2", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("cuMemHostAlloc", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("cuMemAllocAsync", DEVICE, .bytes = 2, .stream = 3),
    WT_ALLOCATE_RULE("cuMemAllocFromPoolAsync", DEVICE, .bytes = 2, .stream = 4),
    WT_ALLOCATE_RULE("cuArrayCreate_v2", DEVICE, ),
    WT_ALLOCATE_RULE("cuArray3DCreate_v2", DEVICE, ),
    WT_ALLOCATE_RULE("cuMipmappedArrayCreate", DEVICE, ),
    WT_RULE("cuMemAllocPitch_v2", wt_handle_call, ALLOCATE, .describe = wt_describe_pitched, .kind = WT_MEMORY_DEVICE,
            .address = 1, .returns = true, .bytes = 3, .rows = 4),
    WT_RULE("cuMemCreate", wt_handle_call, ALLOCATE, .describe = describe_physical, .kind = WT_MEMORY_DEVICE,
            .handle = 1, .returns = true, .bytes = 2, .step = WT_STEP_PHYSICAL),
    WT_MEMORY_RULE("cuMemHostRegister_v2", ALLOCATE, PINNED, .address = 1, .bytes = 2),
    WT_MEMORY_RULE("cuMemMap", ALLOCATE, UNKNOWN, .address = 1, .bytes = 2, .handle = 4, .step = WT_STEP_MAPPING),
    WT_MEMORY_RULE("cuMemUnmap", FREE, UNKNOWN, .address = 1, .bytes = 2, .step = WT_STEP_MAPPING),
    WT_MEMORY_RULE("cuMemRelease", FREE, DEVICE, .handle = 1, .step = WT_STEP_PHYSICAL),
    WT_MEMORY_RULE("cuMemFree_v2", FREE, DEVICE, .address = 1),
    WT_MEMORY_RULE("cuMemFreeAsync", FREE, DEVICE, .address = 1, .stream = 2),
    WT_MEMORY_RULE("cuMemFreeHost", FREE, PINNED, .address = 1),
    WT_MEMORY_RULE("cuMemHostUnregister", FREE, PINNED, .address = 1),
    WT_MEMORY_RULE("cuArrayDestroy", FREE, DEVICE, .address = 1),
    WT_MEMORY_RULE("cuMipmappedArrayDestroy", FREE, DEVICE, .address = 1),
    {0},
};
// clang-format on
