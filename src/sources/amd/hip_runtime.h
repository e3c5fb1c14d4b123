/* The HIP functions that we call ourselves, behind our wrappers.
 *
 * HIP keeps a last error for each thread, which is how a program hears of a failed <<<launch>>>. Before ROCm 7 any call
 * that succeeds clears it, so we make none after the program's call has failed. Since ROCm 7 it stays until it is read,
 * so we read back our own failures.
 */
#ifndef WT_SOURCES_AMD_HIP_RUNTIME_H
#define WT_SOURCES_AMD_HIP_RUNTIME_H

#include "sources/amd/hip_abi.h"
#include "watch/operations.h"

struct wt_hip {
    /* These leave the last error alone. */
    __typeof__(hipGetErrorName) *get_error_name;
    __typeof__(hipKernelNameRef) *get_function_name;
    __typeof__(hipKernelNameRefByPtr) *get_stub_name;
    __typeof__(hipGetStreamDeviceId) *get_stream_device;
    __typeof__(hipPeekAtLastError) *peek_error;

    __typeof__(hipGetLastError) *take_error;
    __typeof__(hipRuntimeGetVersion) *get_version;
    __typeof__(hipGetDeviceCount) *get_count;
    __typeof__(hipGetDevice) *get_device;
    __typeof__(hipSetDevice) *set_device;
    __typeof__(hipDeviceGetName) *get_name;
    __typeof__(hipDeviceGetPCIBusId) *get_bus;
    __typeof__(hipDeviceTotalMem) *get_memory;
    __typeof__(hipDeviceGetAttribute) *get_attribute;
    __typeof__(hipThreadExchangeStreamCaptureMode) *exchange_capture_mode;
    __typeof__(hipStreamQuery) *query_stream;
    __typeof__(hipStreamIsCapturing) *is_capturing;
    __typeof__(hipStreamGetCaptureInfo_v2) *get_capture;
    __typeof__(hipHostRegister) *register_host;
    __typeof__(hipHostGetDevicePointer) *get_device_pointer;
    __typeof__(hipStreamWriteValue64) *write_value;
    __typeof__(hipGraphCreate) *create_graph;
    __typeof__(hipGraphAddEmptyNode) *add_empty_node;
    __typeof__(hipGraphDestroy) *destroy_graph;
    __typeof__(hipGraphGetNodes) *get_nodes;
    __typeof__(hipGraphNodeGetType) *get_node_type;
    __typeof__(hipGraphKernelNodeGetParams) *get_kernel_node;
    __typeof__(hipGraphChildGraphNodeGetGraph) *get_child_graph;

    const char *missing; /* the first of those that the library lacks, or NULL */
    int major, minor;    /* known once the watcher has started */
};

extern struct wt_hip wt_hip;
extern const struct wt_vendor wt_hip_vendor;
/* Patterns are of the exported name, less _spt. */
extern const struct wt_wrapper_rule wt_hip_operation_rules[], wt_hip_lifetime_rules[];

bool wt_hip_is_imported(const char *name);
/* Fills wt_hip's functions, if that has not been done. It calls none of them. */
void wt_hip_import(void);
void wt_hip_bind(struct wt_runtime *runtime);
/* The thread's device, as a context; NULL before the watcher has started. */
wt_handle wt_hip_context(void);
/* Whether a pointer, which may be anything, is the host's stub of a kernel. */
bool wt_hip_is_stub(const void *function);

/* Sends the session HIP's release and its devices. */
void wt_hip_send_facts(void);

/* Makes a call of our own, and gives its result. */
#define WT_HIP(function, ...)                                                                                          \
    __extension__({                                                                                                    \
        const hipError_t pending = wt_hip.peek_error(), outcome = wt_hip.function(__VA_ARGS__);                        \
        if (outcome != hipSuccess && pending == hipSuccess) (void)wt_hip.take_error();                                 \
        (int)outcome;                                                                                                  \
    })

#endif
