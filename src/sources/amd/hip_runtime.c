#include "sources/amd/hip_runtime.h"

#include <link.h>
#include <pthread.h>

#include "base/library.h"
#include "watch/kernel_names.h"
#include "watch/watcher.h"

WT_HIP_SAME(WT_RESULT_OUT_OF_MEMORY, hipErrorOutOfMemory);
WT_HIP_SAME(WT_RESULT_DEINITIALIZED, hipErrorDeinitialized);
WT_HIP_SAME(WT_RESULT_NOT_READY, hipErrorNotReady);
WT_HIP_SAME(WT_RESULT_ALREADY_REGISTERED, hipErrorHostMemoryAlreadyRegistered);
WT_HIP_SAME(WT_NOT_CAPTURING, hipStreamCaptureStatusNone);
WT_HIP_SAME(WT_REGISTER_MAPPED, hipHostRegisterMapped);

struct wt_hip wt_hip;

#define IMPORT(field, symbol)                                                                                          \
    { #symbol, offsetof(struct wt_hip, field), false }
static const struct wt_import imports[] = {
    IMPORT(get_error_name, hipGetErrorName),
    IMPORT(get_function_name, hipKernelNameRef),
    IMPORT(get_stub_name, hipKernelNameRefByPtr),
    IMPORT(get_stream_device, hipGetStreamDeviceId),
    IMPORT(peek_error, hipPeekAtLastError),
    IMPORT(take_error, hipGetLastError),
    IMPORT(get_version, hipRuntimeGetVersion),
    IMPORT(get_count, hipGetDeviceCount),
    IMPORT(get_device, hipGetDevice),
    IMPORT(set_device, hipSetDevice),
    IMPORT(get_name, hipDeviceGetName),
    IMPORT(get_bus, hipDeviceGetPCIBusId),
    IMPORT(get_memory, hipDeviceTotalMem),
    IMPORT(get_attribute, hipDeviceGetAttribute),
    IMPORT(exchange_capture_mode, hipThreadExchangeStreamCaptureMode),
    IMPORT(query_stream, hipStreamQuery),
    IMPORT(is_capturing, hipStreamIsCapturing),
    IMPORT(get_capture, hipStreamGetCaptureInfo_v2),
    IMPORT(register_host, hipHostRegister),
    IMPORT(get_device_pointer, hipHostGetDevicePointer),
    IMPORT(write_value, hipStreamWriteValue64),
    IMPORT(create_graph, hipGraphCreate),
    IMPORT(add_empty_node, hipGraphAddEmptyNode),
    IMPORT(destroy_graph, hipGraphDestroy),
    IMPORT(get_nodes, hipGraphGetNodes),
    IMPORT(get_node_type, hipGraphNodeGetType),
    IMPORT(get_kernel_node, hipGraphKernelNodeGetParams),
    IMPORT(get_child_graph, hipGraphChildGraphNodeGetGraph),
};

bool wt_hip_is_imported(const char *name) {
    for (size_t i = 0; i < WT_COUNT(imports); i++)
        if (strcmp(name, imports[i].name) == 0) return true;
    return false;
}

static void import(void) {
    for (size_t i = 0; i < WT_COUNT(imports); i++) {
        void *address = wt_wrappers_original(&wt_hip_vendor, imports[i].name);
        memcpy((char *)&wt_hip + imports[i].offset, &address, sizeof address);
        if (!address && !wt_hip.missing) wt_hip.missing = imports[i].name;
    }
}

void wt_hip_import(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, import);
}

/* ---- Contexts: each device is one, with a made-up handle that is aligned like a real one ---- */

static wt_handle context_of(int device) { return (wt_handle)(((uintptr_t)device + 1) << 4); }
static int device_of(wt_handle context) { return (int)((uintptr_t)context >> 4) - 1; }

/* They are pushed one at a time. */
static _Thread_local struct { int before, now; } pushed;

static int get_context(wt_handle *context) {
    int device;
    const int result = WT_HIP(get_device, &device);
    if (result == hipSuccess) *context = context_of(device);
    return result;
}

wt_handle wt_hip_context(void) {
    wt_handle context = NULL;
    if (wt_watcher_vendor && !wt_hip.missing) get_context(&context);
    return context;
}

static int get_context_id(wt_handle context, unsigned long long *id) {
    *id = (uintptr_t)context;
    return hipSuccess;
}

static int push_context(wt_handle context) {
    const int result = WT_HIP(get_device, &pushed.before);
    pushed.now = device_of(context);
    return result != hipSuccess || pushed.now == pushed.before ? result : WT_HIP(set_device, pushed.now);
}

static int pop_context(wt_handle *context WT_UNUSED) {
    return pushed.now == pushed.before ? WT_RESULT_SUCCESS : WT_HIP(set_device, pushed.before);
}

static int get_context_device(int *device) {
    *device = pushed.now;
    return hipSuccess;
}

/* ---- Streams ---- */

/* Older releases take the legacy stream's number for a pointer. */
static hipStream_t native(wt_handle stream) { return stream == WT_LEGACY_STREAM ? NULL : stream; }

/* HIP has ids of its own only since 7.1. */
static int get_stream_id(wt_handle stream WT_UNUSED, unsigned long long *id) {
    static _Atomic unsigned long long last;
    *id = ++last;
    return hipSuccess;
}

static int get_stream_context(wt_handle stream, wt_handle *context) {
    if (stream == WT_LEGACY_STREAM || stream == WT_PER_THREAD_STREAM) return get_context(context);
    const int device = wt_hip.get_stream_device(stream);
    *context = context_of(device);
    return device < 0 ? hipErrorInvalidHandle : hipSuccess;
}

static int query_stream(wt_handle stream) { return WT_HIP(query_stream, native(stream)); }

static int is_capturing(wt_handle stream, unsigned *status) {
    return WT_HIP(is_capturing, native(stream), (hipStreamCaptureStatus *)status);
}

static int get_capture(wt_handle stream, unsigned *status, void *id WT_UNUSED, wt_handle *graph, void *nodes WT_UNUSED,
                       void *count WT_UNUSED) {
    /* Not every release accepts NULL for what is not wanted. */
    return WT_HIP(get_capture, native(stream), (hipStreamCaptureStatus *)status, &(unsigned long long){0},
                  (hipGraph_t *)graph, &(const hipGraphNode_t *){NULL}, &(size_t){0});
}

static int register_host(void *memory, size_t bytes, unsigned flags) {
    return WT_HIP(register_host, memory, bytes, flags);
}

static int get_device_pointer(uint64_t *address, void *memory, unsigned flags) {
    void *pointer = NULL;
    const int result = WT_HIP(get_device_pointer, &pointer, memory, flags);
    *address = (uintptr_t)pointer;
    return result;
}

static int write_value(wt_handle stream, uint64_t address, uint64_t value, unsigned flags) {
    return WT_HIP(write_value, native(stream), (void *)address, value, flags);
}

/* ---- Kernels and graphs ---- */

static const char *stub_name(const void *function) { return function ? wt_hip.get_stub_name(function, NULL) : NULL; }

bool wt_hip_is_stub(const void *function) { return wt_watcher_vendor && !wt_hip.missing && stub_name(function); }

static int holds(struct dl_phdr_info *object, size_t size WT_UNUSED, void *address) {
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    return 0;
}

/* A kernel that HIP has accepted is a stub, which is part of a loaded file, or a hipFunction_t, which is not. HIP reads
 * through the second without a check. */
static const char *kernel_name(wt_handle function) {
    const char *name = stub_name(function);
    return name || dl_iterate_phdr(holds, function) ? name : wt_hip.get_function_name(function);
}

static int get_nodes(wt_handle graph, wt_handle *nodes, size_t *count) {
    return WT_HIP(get_nodes, graph, (hipGraphNode_t *)nodes, count);
}

/* What this release adds to each node's type, or -1 if it does not show. */
static int node_numbering(void) {
    static _Atomic int added = -1;
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphNodeType type;
    if (wt_hip.major >= 6) return 0;
    if (added >= 0 || WT_HIP(create_graph, &graph, 0) != hipSuccess) return added;
    if (WT_HIP(add_empty_node, &node, graph, NULL, 0) == hipSuccess && WT_HIP(get_node_type, node, &type) == hipSuccess)
        added = (int)type - WT_HIP_NODE_EMPTY;
    (void)WT_HIP(destroy_graph, graph);
    return added;
}

static bool read_node(wt_handle node, struct wt_listed_node *listed) {
    const int added = node_numbering();
    hipGraphNodeType type;
    hipKernelNodeParams kernel;
    hipGraph_t child;
    if (added < 0 || WT_HIP(get_node_type, node, &type) != hipSuccess) return false;
    if ((int)type - added == WT_HIP_NODE_KERNEL) {
        listed->kind = WT_LISTED_KERNEL;
        if (WT_HIP(get_kernel_node, node, &kernel) == hipSuccess) listed->name = wt_kernel_name(kernel.func, true);
    } else if ((int)type - added == WT_HIP_NODE_CHILD) {
        if (WT_HIP(get_child_graph, node, &child) != hipSuccess) return false;
        *listed = (struct wt_listed_node){WT_LISTED_CHILD, 0, child};
    }
    return true;
}

void wt_hip_bind(struct wt_runtime *runtime) {
    int version;
    wt_hip_import();
    if (wt_hip.missing) return;
    if (WT_HIP(get_version, &version) == hipSuccess) {
        wt_hip.major = version / 10000000;
        wt_hip.minor = version / 100000 % 100;
    }
    *runtime = (struct wt_runtime){
        .get_context = get_context,
        .get_context_id = get_context_id,
        .get_context_device = get_context_device,
        .push_context = push_context,
        .pop_context = pop_context,
        .get_stream_id = get_stream_id,
        .get_stream_context = get_stream_context,
        .query_stream = query_stream,
        .is_capturing = is_capturing,
        .get_capture = get_capture,
        .register_host = register_host,
        .get_device_pointer = get_device_pointer,
        .write_value = write_value,
        .get_nodes = get_nodes,
        .read_node = read_node,
        .kernel_name = kernel_name,
    };
}
