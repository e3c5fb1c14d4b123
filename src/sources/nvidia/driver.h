/* The driver functions that the recorder calls itself. Under `watch` they are those behind our wrappers. */
#ifndef WT_SOURCES_NVIDIA_DRIVER_H
#define WT_SOURCES_NVIDIA_DRIVER_H

#include <cuda.h>

#include "base/library.h"

struct wt_driver {
    __typeof__(cuDriverGetVersion) *get_version;
    __typeof__(cuDeviceGetCount) *get_count;
    __typeof__(cuDeviceGet) *get;
    __typeof__(cuDeviceGetName) *get_name;
    __typeof__(cuDeviceGetUuid) *get_uuid;
    __typeof__(cuDeviceTotalMem) *get_memory;
    __typeof__(cuDeviceGetAttribute) *get_attribute;
    __typeof__(cuFuncGetAttribute) *get_function_attribute;
    __typeof__(cuKernelGetAttribute) *get_kernel_attribute; /* may be NULL, as may the rest of these */
    __typeof__(cuDevicePrimaryCtxGetState) *get_primary_state;
    __typeof__(cuThreadExchangeStreamCaptureMode) *exchange_capture_mode;
    __typeof__(cuCtxFromGreenCtx) *get_green_context;
    __typeof__(cuFuncGetName) *get_function_name;
    __typeof__(cuKernelGetName) *get_kernel_name;
    __typeof__(cuGraphGetEdges_v2) *get_edges;
    CUresult (*get_plain_edges)(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
    __typeof__(cuGraphMemcpyNodeGetParams) *get_copy_node;
    __typeof__(cuGraphMemsetNodeGetParams) *get_fill_node;
    __typeof__(cuGraphMemAllocNodeGetParams) *get_allocation_node;
    int version; /* as 13000 for CUDA 13.0, or 0 */

    bool can_watch; /* the rest are there */
    __typeof__(cuGetErrorName) *get_error_name;
    __typeof__(cuCtxGetCurrent) *get_context;
    __typeof__(cuCtxGetId) *get_context_id;
    CUresult (*get_context_device)(CUdevice *);
    __typeof__(cuCtxPushCurrent) *push_context;
    __typeof__(cuCtxPopCurrent) *pop_context;
    __typeof__(cuStreamGetId) *get_stream_id;
    CUresult (*get_stream_context)(CUstream, CUcontext *);
    __typeof__(cuStreamQuery) *query_stream;
    __typeof__(cuStreamIsCapturing) *is_capturing;
    CUresult (*get_capture)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, const CUgraphNode **, size_t *);
    __typeof__(cuMemHostRegister) *register_host;
    __typeof__(cuMemHostGetDevicePointer) *get_device_pointer;
    __typeof__(cuStreamWriteValue64) *write_value;
    __typeof__(cuGraphGetNodes) *get_nodes;
    __typeof__(cuGraphNodeGetType) *get_node_type;
    __typeof__(cuGraphKernelNodeGetParams) *get_kernel_node;
    __typeof__(cuGraphChildGraphNodeGetGraph) *get_child_graph;
};

extern struct wt_driver wt_driver;

/* These fill wt_driver, the first time that either is called: through `find`, or from the driver that is loaded. */
void wt_driver_bind(void *(*find)(const char *name));
void wt_driver_bind_loaded(void);
/* Then fills another table in the same way. False if a required function is missing. */
bool wt_driver_import(const struct wt_import *table, size_t count, void *functions);
/* For our own threads: whatever they call, the driver will not hold it against a capture on another. */
void wt_driver_relax_thread(void);

/* The same for a while, on any thread, whose calls are not recorded meanwhile. */
struct wt_driver_visit {
    CUstreamCaptureMode mode;
    bool relaxed, was_muted;
};

struct wt_driver_visit wt_driver_begin_visit(void);
void wt_driver_end_visit(struct wt_driver_visit visit);

bool wt_driver_tells_names(void);
/* Of a CUfunction or a CUkernel. NULL if the driver does not say. */
const char *wt_driver_kernel_name(void *function);

/* Sets the `driver` label. False if that is too old. */
bool wt_driver_declare(void);

#endif
