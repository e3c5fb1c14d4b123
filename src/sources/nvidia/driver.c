#include "sources/nvidia/driver.h"

#include <stdio.h>

#include "base/library.h"
#include "recorder/emit.h"
#include "recorder/session.h"

struct wt_driver wt_driver;

#define IMPORT(field, symbol, optional)                                                                                \
    { #symbol, offsetof(struct wt_driver, field), optional }
static const struct wt_import imports[] = {
    IMPORT(get_version, cuDriverGetVersion, false),
    IMPORT(get_count, cuDeviceGetCount, false),
    IMPORT(get, cuDeviceGet, false),
    IMPORT(get_name, cuDeviceGetName, false),
    IMPORT(get_uuid, cuDeviceGetUuid_v2, false),
    IMPORT(get_memory, cuDeviceTotalMem_v2, false),
    IMPORT(get_attribute, cuDeviceGetAttribute, false),
    IMPORT(get_function_attribute, cuFuncGetAttribute, false),
    IMPORT(get_kernel_attribute, cuKernelGetAttribute, true),
    IMPORT(get_primary_state, cuDevicePrimaryCtxGetState, true),
    IMPORT(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, true),
    IMPORT(get_green_context, cuCtxFromGreenCtx, true),
    IMPORT(get_function_name, cuFuncGetName, true),
    IMPORT(get_kernel_name, cuKernelGetName, true),
    IMPORT(get_edges, cuGraphGetEdges_v2, true),
    IMPORT(get_plain_edges, cuGraphGetEdges, true),
    IMPORT(get_copy_node, cuGraphMemcpyNodeGetParams, true),
    IMPORT(get_fill_node, cuGraphMemsetNodeGetParams, true),
    IMPORT(get_allocation_node, cuGraphMemAllocNodeGetParams, true),
};

static const struct wt_import watch_imports[] = {
    IMPORT(get_error_name, cuGetErrorName, false),
    IMPORT(get_context, cuCtxGetCurrent, false),
    IMPORT(get_context_id, cuCtxGetId, false),
    IMPORT(get_context_device, cuCtxGetDevice, false),
    IMPORT(push_context, cuCtxPushCurrent_v2, false),
    IMPORT(pop_context, cuCtxPopCurrent_v2, false),
    IMPORT(get_stream_id, cuStreamGetId, false),
    IMPORT(get_stream_context, cuStreamGetCtx, false),
    IMPORT(query_stream, cuStreamQuery, false),
    IMPORT(is_capturing, cuStreamIsCapturing, false),
    IMPORT(get_capture, cuStreamGetCaptureInfo_v2, false),
    IMPORT(register_host, cuMemHostRegister_v2, false),
    IMPORT(get_device_pointer, cuMemHostGetDevicePointer_v2, false),
    IMPORT(write_value, cuStreamWriteValue64_v2, false),
    IMPORT(get_nodes, cuGraphGetNodes, false),
    IMPORT(get_node_type, cuGraphNodeGetType, false),
    IMPORT(get_kernel_node, cuGraphKernelNodeGetParams_v2, false),
    IMPORT(get_child_graph, cuGraphChildGraphNodeGetGraph, false),
};

static _Atomic(void *(*)(const char *name)) finder;

bool wt_driver_import(const struct wt_import *table, size_t count, void *functions) {
    void *(*const find)(const char *name) = finder;
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        void *address = find(table[i].name);
        memcpy((char *)functions + table[i].offset, &address, sizeof address);
        whole &= address || table[i].optional;
    }
    return whole;
}

static void bind_once(void) {
    if (!wt_driver_import(imports, WT_COUNT(imports), &wt_driver)) return;
    if (wt_driver.get_version(&wt_driver.version) != CUDA_SUCCESS) wt_driver.version = 0;
    wt_driver.can_watch = wt_driver_import(watch_imports, WT_COUNT(watch_imports), &wt_driver);
}

void wt_driver_bind(void *(*find)(const char *name)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    finder = find;
    pthread_once(&once, bind_once);
}

static void *find_loaded(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *address = library ? dlsym(library, name) : NULL;
    dlerror(); /* ours, not the program's */
    return address;
}

void wt_driver_bind_loaded(void) { wt_driver_bind(find_loaded); }

void wt_driver_relax_thread(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (wt_driver.exchange_capture_mode) wt_driver.exchange_capture_mode(&mode);
}

struct wt_driver_visit wt_driver_begin_visit(void) {
    struct wt_driver_visit visit = {CU_STREAM_CAPTURE_MODE_RELAXED, false, wt_emit_mute_thread(true)};
    visit.relaxed = wt_driver.exchange_capture_mode && wt_driver.exchange_capture_mode(&visit.mode) == CUDA_SUCCESS;
    return visit;
}

void wt_driver_end_visit(struct wt_driver_visit visit) {
    if (visit.relaxed) wt_driver.exchange_capture_mode(&visit.mode);
    wt_emit_mute_thread(visit.was_muted);
}

bool wt_driver_tells_names(void) {
    return wt_driver.version >= 12030 && wt_driver.get_function_name && wt_driver.get_kernel_name;
}

const char *wt_driver_kernel_name(void *function) {
    const char *text = NULL;
    if (!function || !wt_driver_tells_names() ||
        (wt_driver.get_kernel_name(&text, function) != CUDA_SUCCESS &&
         wt_driver.get_function_name(&text, function) != CUDA_SUCCESS))
        return NULL;
    return text;
}

bool wt_driver_declare(void) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d", wt_driver.version / 1000, wt_driver.version % 1000 / 10);
    if (wt_driver.version) wt_session_label("driver", text);
    return wt_driver.version >= 12000;
}
