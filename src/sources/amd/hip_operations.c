/* The HIP calls that are logged, and where each keeps what we want to know.
 *
 * Places count words, not arguments: a dim3 takes two. Larger structs are passed on the stack, which on x86-64 begins
 * at the seventh word.
 */
#include <string.h>

#include "sources/amd/hip_runtime.h"
#include "watch/kernel_names.h"

/* ---- Launches ---- */

static void set_stub(struct wt_watched_call *operation, const void *stub, dim3 grid, dim3 block, uint64_t shared) {
    /* A stub can be named even if its launch has failed. */
    if (operation->result != hipSuccess && wt_hip_is_stub(stub)) wt_kernel_name((wt_handle)stub, true);
    wt_describe_kernel(operation, (wt_handle)stub,
                       (const uint64_t[]){grid.x, grid.y, grid.z, block.x, block.y, block.z, shared});
}

static dim3 dimensions_at(const struct wt_watched_call *operation, unsigned place) {
    dim3 dimensions;
    memcpy(&dimensions, operation->arguments + place - 1, sizeof dimensions);
    return dimensions;
}

/* (stub, grid, block, parameters, shared memory) */
static void describe_stub_launch(struct wt_watched_call *operation) {
    set_stub(operation, (const void *)wt_argument(operation, 1), dimensions_at(operation, 2),
             dimensions_at(operation, 4), wt_argument(operation, 7));
}

/* Its grid is counted in threads, and the last block may be partial. */
static void describe_extended_launch(struct wt_watched_call *operation) {
    uint64_t shape[7];
    memcpy(shape, operation->arguments + 1, sizeof shape);
    for (int i = 0; i < 3; i++) {
        const uint64_t threads = (uint32_t)shape[i], block = (uint32_t)shape[3 + i];
        shape[i] = block ? (threads + block - 1) / block : 0;
    }
    wt_describe_kernel(operation, (wt_handle)wt_argument(operation, 1), shape);
}

static void describe_configured_stub(struct wt_watched_call *operation) {
    const struct wt_hip_config *config = (const struct wt_hip_config *)wt_argument(operation, 1);
    if (config)
        set_stub(operation, (const void *)wt_argument(operation, 2), config->grid, config->block, config->shared_bytes);
}

static void describe_configured_function(struct wt_watched_call *operation) {
    const struct wt_hip_module_config *config = (const struct wt_hip_module_config *)wt_argument(operation, 1);
    if (config) wt_describe_kernel(operation, (wt_handle)wt_argument(operation, 2), WT_SHAPE_OF(config));
}

static wt_handle describe_stub_part(struct wt_watched_call *operation, unsigned index) {
    const hipLaunchParams *launch = (const hipLaunchParams *)wt_argument(operation, 1) + index;
    set_stub(operation, launch->func, launch->gridDim, launch->blockDim, launch->sharedMem);
    return launch->stream;
}

static wt_handle describe_function_part(struct wt_watched_call *operation, unsigned index) {
    const struct wt_hip_module_launch *launch = (const struct wt_hip_module_launch *)wt_argument(operation, 1) + index;
    wt_describe_kernel(operation, launch->function, WT_SHAPE_OF(&launch->config));
    return launch->config.stream;
}

/* The oldest way to launch takes two calls: (grid, block, shared memory, stream), and then (stub). */
static _Thread_local uint64_t configured[6];

static int configure(struct wt_wrapper *wrapper, const uint64_t *a) {
    memcpy(configured, a, sizeof configured);
    return wt_wrapper_call(wrapper, a);
}

static int launch_as_configured(struct wt_wrapper *wrapper, const uint64_t *a) {
    const uint64_t *c = configured;
    return wt_handle_call(wrapper, (const uint64_t[12]){a[0], c[0], c[1], c[2], c[3], 0, c[4], c[5]});
}

/* ---- Memory ---- */

static void set_kind(struct wt_watched_call *operation, unsigned kind) {
    if (kind == WT_HIP_COPY_WITHOUT_KERNEL) kind = hipMemcpyDeviceToDevice;
    if (kind <= hipMemcpyDeviceToDevice)
        wt_describe_sides(operation, kind == hipMemcpyHostToHost || kind == hipMemcpyHostToDevice,
                          kind == hipMemcpyHostToHost || kind == hipMemcpyDeviceToHost);
}

/* `detail` is the place of a hipMemcpyKind. */
static void describe_copy(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    set_kind(operation, (unsigned)wt_argument(operation, operation->form->detail));
}

static bool may_be_either(unsigned type) {
    return wt_hip.major < 6 ? type >= WT_HIP5_UNIFIED : type == WT_HIP6_UNIFIED || type == WT_HIP6_MANAGED || !type;
}

static void set_copy(struct wt_watched_call *operation, uint64_t bytes, unsigned from, unsigned to) {
    const unsigned host = wt_hip.major < 6 ? WT_HIP5_HOST : WT_HIP6_HOST;
    operation->event.memory.bytes = bytes;
    if (!may_be_either(from) && !may_be_either(to)) wt_describe_sides(operation, from == host, to == host);
}

/* The struct that the first argument points to, if HIP has accepted it and its release is known. */
static const void *begin_copy(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    return operation->result == hipSuccess && wt_hip.major ? (const void *)wt_argument(operation, 1) : NULL;
}

static void describe_2d(struct wt_watched_call *operation) {
    const hip_Memcpy2D *copy = begin_copy(operation);
    if (copy) set_copy(operation, copy->WidthInBytes * copy->Height, copy->srcMemoryType, copy->dstMemoryType);
}

static void describe_driver_3d(struct wt_watched_call *operation) {
    const struct wt_hip6_copy_3d *copy = begin_copy(operation);
    const struct wt_hip5_copy_3d *old = (const void *)copy;
    if (copy && wt_hip.major >= 6)
        set_copy(operation, copy->width_bytes * copy->height * copy->depth, copy->from_type, copy->to_type);
    else if (copy)
        set_copy(operation, (uint64_t)old->width_bytes * old->height * old->depth, old->from_type, old->to_type);
}

/* With an array on either side, the width is in elements of a size that we do not know. */
static void describe_3d(struct wt_watched_call *operation) {
    const hipMemcpy3DParms *copy = begin_copy(operation);
    if (!copy) return;
    if (!copy->srcArray && !copy->dstArray)
        operation->event.memory.bytes = copy->extent.width * copy->extent.height * copy->extent.depth;
    set_kind(operation, copy->kind);
}

static void describe_physical(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    const struct wt_hip7_allocation *properties = (const struct wt_hip7_allocation *)wt_argument(operation, 3);
    if (wt_hip.major >= 7 && properties && properties->location != WT_HIP_LOCATION_DEVICE)
        operation->event.memory.kind = WT_MEMORY_PINNED;
}

#if defined(__x86_64__)
/* `detail` is the place of a hipExtent's depth, and the form gives its other two sides. */
static void describe_volume(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    if (operation->form->returns && operation->result == hipSuccess)
        operation->event.memory.bytes =
            ((const hipPitchedPtr *)wt_argument(operation, 1))->pitch * wt_argument(operation, operation->form->rows);
    operation->event.memory.bytes *= wt_argument(operation, operation->form->detail);
}
#endif

#define DEFAULT WT_DEFAULT_STREAM
#define WORK(pattern, ...) WT_WORK_RULE(pattern, wt_handle_wide_call, __VA_ARGS__)
#define LAUNCH(pattern, describer, place) WORK(pattern, LAUNCH, describer, place, )
#define CONFIGURED(pattern, describer, type)                                                                           \
    WORK(pattern, LAUNCH, describer, WT_CONFIGURED_STREAM, .stream_offset = offsetof(type, stream))
#define ON_DEVICES(pattern, describer)                                                                                 \
    WT_RULE(pattern, wt_launch_on_devices, LAUNCH, .queues = true, .describe_part = (describer))
#define COPY(pattern, place, size, kind, ...)                                                                          \
    WORK(pattern, COPY, describe_copy, place, .bytes = (size), .detail = (kind), __VA_ARGS__)
#define COPY_ONE_WAY(pattern, place, size, way, ...)                                                                   \
    WORK(pattern, COPY, wt_describe_memory, place, .bytes = (size), .direction = WT_DIRECTION_##way, __VA_ARGS__)

// clang-format off
const struct wt_wrapper_rule wt_hip_operation_rules[] = {
    LAUNCH("hipLaunchKernel", describe_stub_launch, 8),
    LAUNCH("hipExtLaunchKernel", describe_stub_launch, 8),
    LAUNCH("hipLaunchCooperativeKernel", describe_stub_launch, 8),
    LAUNCH("hipModuleLaunchKernel", wt_describe_launch, 9),
    LAUNCH("hipModuleLaunchCooperativeKernel", wt_describe_launch, 9),
    LAUNCH("hipExtModuleLaunchKernel", describe_extended_launch, 9),
    LAUNCH("hipHccModuleLaunchKernel", describe_extended_launch, 9),
    CONFIGURED("hipLaunchKernelExC", describe_configured_stub, struct wt_hip_config),
    CONFIGURED("hipDrvLaunchKernelEx", describe_configured_function, struct wt_hip_module_config),
    ON_DEVICES("hipLaunchCooperativeKernelMultiDevice", describe_stub_part),
    ON_DEVICES("hipExtLaunchMultiKernelMultiDevice", describe_stub_part),
    ON_DEVICES("hipModuleLaunchCooperativeKernelMultiDevice", describe_function_part),
    {.pattern = "hipConfigureCall", .handle = configure},
    WT_WORK_RULE("hipLaunchByPtr", launch_as_configured, LAUNCH, describe_stub_launch, 8, ),
    WORK("hipLaunchHostFunc", OTHER, NULL, 1, ),
    WORK("hipStreamAddCallback", OTHER, NULL, 1, ),
    WORK("hipGraphLaunch", GRAPH_LAUNCH, wt_describe_replay, 2, ),

    COPY("hipMemcpy", DEFAULT, 3, 4, .blocks = true),
    COPY("hipMemcpyWithStream", 5, 3, 4, .blocks = true),
    COPY("hipMemcpyAsync", 5, 3, 4, ),
    COPY("hipMemcpyToSymbol", DEFAULT, 3, 5, ),
    COPY("hipMemcpyToSymbolAsync", 6, 3, 5, ),
    COPY("hipMemcpyFromSymbol", DEFAULT, 3, 5, ),
    COPY("hipMemcpyFromSymbolAsync", 6, 3, 5, ),
    COPY("hipMemcpyToArray", DEFAULT, 5, 6, ),
    COPY("hipMemcpyFromArray", DEFAULT, 5, 6, ),
    COPY("hipMemcpy2D", DEFAULT, 5, 7, .rows = 6),
    COPY("hipMemcpy2DAsync", 8, 5, 7, .rows = 6),
    COPY("hipMemcpy2DToArray", DEFAULT, 6, 8, .rows = 7),
    COPY("hipMemcpy2DToArrayAsync", 9, 6, 8, .rows = 7),
    COPY("hipMemcpy2DFromArray", DEFAULT, 6, 8, .rows = 7),
    COPY("hipMemcpy2DFromArrayAsync", 9, 6, 8, .rows = 7),
    COPY("hipMemcpy2DArrayToArray", DEFAULT, 7, 9, .rows = 8),
    COPY_ONE_WAY("hipMemcpyHtoD", DEFAULT, 3, TO_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyHtoDAsync", 4, 3, TO_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyDtoH", DEFAULT, 3, TO_HOST, .blocks = true),
    COPY_ONE_WAY("hipMemcpyDtoHAsync", 4, 3, TO_HOST, ),
    COPY_ONE_WAY("hipMemcpyDtoD", DEFAULT, 3, ON_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyDtoDAsync", 4, 3, ON_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyHtoA", DEFAULT, 4, TO_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyHtoAAsync", 5, 4, TO_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyAtoH", DEFAULT, 4, TO_HOST, ),
    COPY_ONE_WAY("hipMemcpyAtoHAsync", 5, 4, TO_HOST, ),
    COPY_ONE_WAY("hipMemcpyDtoA", DEFAULT, 4, ON_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyAtoD", DEFAULT, 4, ON_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyAtoA", DEFAULT, 5, ON_DEVICE, ),
    COPY_ONE_WAY("hipMemcpyPeer", DEFAULT, 5, PEER, ),
    COPY_ONE_WAY("hipMemcpyPeerAsync", 6, 5, PEER, ),
    COPY_ONE_WAY("hipMemcpy3DPeer", DEFAULT, 0, PEER, ),
    COPY_ONE_WAY("hipMemcpy3DPeerAsync", 2, 0, PEER, ),
    COPY_ONE_WAY("hipMemcpy3DBatchAsync", 5, 0, UNKNOWN, ),
    COPY_ONE_WAY("hipMemPrefetchAsync", 4, 2, UNKNOWN, ),
    COPY_ONE_WAY("hipMemPrefetchAsync_v2", 5, 2, UNKNOWN, ),
    WORK("hipMemcpyParam2D", COPY, describe_2d, DEFAULT, ),
    WORK("hipMemcpyParam2DAsync", COPY, describe_2d, 2, ),
    WORK("hipDrvMemcpy2DUnaligned", COPY, describe_2d, DEFAULT, ),
    WORK("hipMemcpy3D", COPY, describe_3d, DEFAULT, ),
    WORK("hipMemcpy3DAsync", COPY, describe_3d, 2, ),
    WORK("hipDrvMemcpy3D", COPY, describe_driver_3d, DEFAULT, ),
    WORK("hipDrvMemcpy3DAsync", COPY, describe_driver_3d, 2, ),
    WORK("hipMemcpyBatchAsync", COPY, wt_describe_batch, 9, ),

    WT_FILL_RULE("hipMemset", DEFAULT, .bytes = 3),
    WT_FILL_RULE("hipMemsetAsync", 4, .bytes = 3),
    WT_FILL_RULE("hipMemsetD8", DEFAULT, .bytes = 3),
    WT_FILL_RULE("hipMemsetD8Async", 4, .bytes = 3),
    WT_FILL_RULE("hipMemsetD16", DEFAULT, .bytes = 3, .unit = 2),
    WT_FILL_RULE("hipMemsetD16Async", 4, .bytes = 3, .unit = 2),
    WT_FILL_RULE("hipMemsetD32", DEFAULT, .bytes = 3, .unit = 4),
    WT_FILL_RULE("hipMemsetD32Async", 4, .bytes = 3, .unit = 4),
    WT_FILL_RULE("hipMemset2D", DEFAULT, .bytes = 4, .rows = 5),
    WT_FILL_RULE("hipMemset2DAsync", 6, .bytes = 4, .rows = 5),
    WT_FILL_RULE("hipMemsetD2D8", DEFAULT, .bytes = 4, .rows = 5),
    WT_FILL_RULE("hipMemsetD2D8Async", 6, .bytes = 4, .rows = 5),
    WT_FILL_RULE("hipMemsetD2D16", DEFAULT, .bytes = 4, .rows = 5, .unit = 2),
    WT_FILL_RULE("hipMemsetD2D16Async", 6, .bytes = 4, .rows = 5, .unit = 2),
    WT_FILL_RULE("hipMemsetD2D32", DEFAULT, .bytes = 4, .rows = 5, .unit = 4),
    WT_FILL_RULE("hipMemsetD2D32Async", 6, .bytes = 4, .rows = 5, .unit = 4),
#if defined(__x86_64__)
    WORK("hipMemset3D", MEMSET, describe_volume, DEFAULT, .address = 7, .bytes = 11, .rows = 12, .detail = 13),
    WORK("hipMemset3DAsync", MEMSET, describe_volume, 2, .address = 7, .bytes = 11, .rows = 12, .detail = 13),
    WT_RULE("hipMalloc3D", wt_handle_call, ALLOCATE, .describe = describe_volume, .kind = WT_MEMORY_DEVICE,
            .address = 1, .returns = true, .bytes = 7, .rows = 8, .detail = 9),
#endif

    WT_RULE("hipStreamSynchronize", wt_await_stream, SYNC, .describe = NULL),
    WT_RULE("hipEventSynchronize", wt_await_event, SYNC, .describe = NULL),
    WT_RULE("hipDeviceSynchronize", wt_await_context, SYNC, .handle = 0),
    WORK("hipStreamWaitEvent", STREAM_WAIT, wt_describe_event_wait, 1, ),
    WORK("hipStreamWaitValue[36][24]", STREAM_WAIT, wt_describe_wait, 1, ),
    WORK("hipStreamBatchMemOp", STREAM_WAIT, wt_describe_wait, 1, ),
    WORK("hipWaitExternalSemaphoresAsync", STREAM_WAIT, wt_describe_wait, 4, ),

    WT_ALLOCATE_RULE("hipMalloc", DEVICE, .bytes = 2),
    WT_ALLOCATE_RULE("hipExtMallocWithFlags", DEVICE, .bytes = 2),
    WT_ALLOCATE_RULE("hipMallocManaged", MANAGED, .bytes = 2),
    WT_ALLOCATE_RULE("hipHostMalloc", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("hipHostAlloc", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("hipMallocHost", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("hipMemAllocHost", PINNED, .bytes = 2),
    WT_ALLOCATE_RULE("hipMallocAsync", DEVICE, .bytes = 2, .stream = 3),
    WT_ALLOCATE_RULE("hipMallocFromPoolAsync", DEVICE, .bytes = 2, .stream = 4),
    WT_ALLOCATE_RULE("hipMalloc*Array", DEVICE, ),
    WT_ALLOCATE_RULE("hipArray*Create", DEVICE, ),
    WT_ALLOCATE_RULE("hipMipmappedArrayCreate", DEVICE, ),
    WT_RULE("hipM*[aA]llocPitch", wt_handle_call, ALLOCATE, .describe = wt_describe_pitched, .kind = WT_MEMORY_DEVICE,
            .address = 1, .returns = true, .bytes = 3, .rows = 4),
    WT_RULE("hipMemCreate", wt_handle_call, ALLOCATE, .describe = describe_physical, .kind = WT_MEMORY_DEVICE,
            .handle = 1, .returns = true, .bytes = 2, .step = WT_STEP_PHYSICAL),
    WT_MEMORY_RULE("hipHostRegister", ALLOCATE, PINNED, .address = 1, .bytes = 2),
    WT_MEMORY_RULE("hipMemMap", ALLOCATE, UNKNOWN, .address = 1, .bytes = 2, .handle = 4, .step = WT_STEP_MAPPING),
    WT_MEMORY_RULE("hipMemUnmap", FREE, UNKNOWN, .address = 1, .bytes = 2, .step = WT_STEP_MAPPING),
    WT_MEMORY_RULE("hipMemRelease", FREE, DEVICE, .handle = 1, .step = WT_STEP_PHYSICAL),
    WT_MEMORY_RULE("hipFree", FREE, DEVICE, .address = 1),
    WT_MEMORY_RULE("hipFreeAsync", FREE, DEVICE, .address = 1, .stream = 2),
    WT_MEMORY_RULE("hipHostFree", FREE, PINNED, .address = 1),
    WT_MEMORY_RULE("hipFreeHost", FREE, PINNED, .address = 1),
    WT_MEMORY_RULE("hipHostUnregister", FREE, PINNED, .address = 1),
    WT_MEMORY_RULE("hipFree*Array", FREE, DEVICE, .address = 1),
    WT_MEMORY_RULE("hip*ArrayDestroy", FREE, DEVICE, .address = 1),
    {0},
};
// clang-format on
