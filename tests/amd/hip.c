/* Devices, streams, kernels and memory. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin_hip.h"

enum { DEVICES = 2, MOST = 64 };

/* On the heap, as real ones are. */
static struct ihipModuleSymbol_t { const char *name; } * functions;
static struct {
    const void *address;
    const char *name;
} stubs[MOST];
static struct ihipStream_t streams[MOST] = {{.device = 0}, {.device = 1}}; /* the null streams first */
static int function_count, stub_count, stream_count = DEVICES;
static atomic_bool faulted;
static _Thread_local int current;
static _Thread_local hipError_t last_error;

int standin_rocm(void) {
    const char *release = getenv("STANDIN_ROCM");
    return release ? *release - '0' : 6;
}

void standin_require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "stand-in: fatal: %s\n", what);
    abort();
}

hipError_t standin_return(hipError_t result) {
    if (standin_rocm() < 7 || (result != hipSuccess && result != hipErrorNotReady)) last_error = result;
    return result;
}

hipError_t hipPeekAtLastError(void) { return last_error; }

hipError_t hipGetLastError(void) {
    const hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char *hipGetErrorName(hipError_t error) {
#define NAME(code)                                                                                                     \
    if (error == (code)) return #code
    NAME(hipErrorOutOfMemory);
    NAME(hipErrorInvalidConfiguration);
    NAME(hipErrorInvalidDeviceFunction);
    NAME(hipErrorInvalidDevice);
    NAME(hipErrorIllegalAddress);
    return "hipErrorUnknown";
}

/* ---- Devices ---- */

hipError_t hipRuntimeGetVersion(int *version) { return ANSWER(version, standin_rocm() * 10000000 + 221153); }
hipError_t hipGetDeviceCount(int *count) { return ANSWER(count, DEVICES); }
hipError_t hipGetDevice(int *device) { return ANSWER(device, current); }
hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) { return ANSWER(bytes, (size_t)(64 + device) << 30); }

hipError_t hipSetDevice(int device) {
    return device < DEVICES ? ANSWER(&current, device) : standin_return(hipErrorInvalidDevice);
}

hipError_t hipDeviceGetName(char *name, int room, hipDevice_t device) {
    snprintf(name, (size_t)room, "Stand-in AMD GPU %d", device);
    return standin_return(hipSuccess);
}

/* In the opposite order to ROCm SMI's. */
hipError_t hipDeviceGetPCIBusId(char *bus, int room, int device) {
    snprintf(bus, (size_t)room, "%s", device ? "0000:03:00.0" : "0001:c1:00.0");
    return standin_return(hipSuccess);
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    if (attribute == hipDeviceAttributeMultiprocessorCount) return ANSWER(value, 104 + device);
    if (attribute == hipDeviceAttributeWarpSize) return ANSWER(value, 64);
    return attribute == hipDeviceAttributeL2CacheSize ? ANSWER(value, 0) : standin_return(hipErrorInvalidValue);
}

/* As the real one, through the loader. */
hipError_t hipGetProcAddress_(const char *name, void **function) __asm__("hipGetProcAddress");
hipError_t hipGetProcAddress_(const char *name, void **function) {
    return ANSWER(function, dlsym(dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD), name));
}

/* ---- Streams ---- */

hipStream_t standin_stream(hipStream_t handle) {
    if (!handle || handle == hipStreamPerThread) return &streams[current];
    standin_require(handle >= streams && handle < streams + MOST && !handle->destroyed, "not a stream");
    return handle;
}

hipError_t hipStreamCreate(hipStream_t *stream) {
    streams[stream_count].device = current;
    return ANSWER(stream, &streams[stream_count++]);
}

hipError_t hipStreamDestroy(hipStream_t stream) { return ANSWER(&standin_stream(stream)->destroyed, true); }
int hipGetStreamDeviceId(hipStream_t stream) { return standin_stream(stream)->device; }

hipError_t hipStreamQuery(hipStream_t handle) {
    hipStream_t stream = standin_stream(handle);
    standin_require(!stream->capture, "a query breaks a capture");
    return standin_return(faulted ? hipErrorIllegalAddress : stream->held ? hipErrorNotReady : hipSuccess);
}

static hipError_t await(hipStream_t stream) {
    while (stream->held && !faulted) usleep(1000);
    return standin_return(faulted ? hipErrorIllegalAddress : hipSuccess);
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return await(standin_stream(stream)); }

hipError_t hipDeviceSynchronize(void) {
    for (int i = 0; i < stream_count; i++)
        if (streams[i].device == current) (void)await(&streams[i]);
    return await(standin_stream(NULL));
}

hipError_t hipHostGetDevicePointer(void **device, void *host, unsigned flags) {
    return flags ? standin_return(hipErrorInvalidValue) : ANSWER(device, host);
}

hipError_t hipStreamWriteValue64(hipStream_t handle, void *address, uint64_t value, unsigned flags) {
    hipStream_t stream = standin_stream(handle);
    standin_require(!stream->capture, "a write went into a graph");
    if (flags || getenv("STANDIN_NO_WRITES")) return standin_return(hipErrorNotSupported);
    if (!stream->held) *(_Atomic uint64_t *)address = value;
    return standin_return(hipSuccess);
}

/* ---- Kernels ---- */

void standin_register(const void *stub, const char *name) {
    stubs[stub_count].address = stub;
    stubs[stub_count++].name = name;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    if (!functions) functions = calloc(MOST, sizeof *functions);
    functions[function_count].name = name;
    return ANSWER(function, &functions[function_count++]);
}

/* Its handles are then given out again. */
hipError_t hipModuleUnload(hipModule_t module) { return ANSWER(&function_count, 0); }

const char *hipKernelNameRefByPtr(const void *stub, hipStream_t stream) {
    for (int i = 0; i < stub_count; i++)
        if (stubs[i].address == stub) return stubs[i].name;
    return NULL;
}

const char *hipKernelNameRef(hipFunction_t function) { return function->name; }

static hipError_t launch(const void *function, const char *name, unsigned threads, hipStream_t handle) {
    hipStream_t stream = standin_stream(handle);
    if (!name || threads > 1024)
        return standin_return(name ? hipErrorInvalidConfiguration : hipErrorInvalidDeviceFunction);
    if (stream->capture)
        return hipGraphAddKernelNode(&(hipGraphNode_t){NULL}, stream->capture, NULL, 0,
                                     &(hipKernelNodeParams){.func = (void *)function});
    if (strcmp(name, "hang") == 0 || strcmp(name, "fault") == 0) stream->held = true;
    if (strcmp(name, "fault") == 0) faulted = true;
    return standin_return(hipSuccess);
}

hipError_t hipLaunchKernel(const void *stub, dim3 grid, dim3 block, void **parameters, size_t shared,
                           hipStream_t stream) {
    return launch(stub, hipKernelNameRefByPtr(stub, stream), block.x * block.y * block.z, stream);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                 unsigned block_y, unsigned block_z, unsigned shared, hipStream_t stream,
                                 void **parameters, void **extra) {
    return launch(function, function->name, block_x * block_y * block_z, stream);
}

/* It calls another of its exported functions, as ROCm 5 does. */
hipError_t extended_launch(hipFunction_t function, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x,
                           uint32_t block_y, uint32_t block_z, size_t shared, hipStream_t stream, void **parameters,
                           void **extra, hipEvent_t start, hipEvent_t stop, uint32_t flags) {
    standin_require((uintptr_t)start == 12 && (uintptr_t)stop == 13 && flags == 14, "the last arguments were lost");
    return hipModuleLaunchKernel(function, 1, 1, 1, block_x, block_y, block_z, 0, stream, parameters, extra);
}

/* ---- Memory ---- */

static hipError_t allocate(void **address, size_t bytes) {
    static uintptr_t next = (uintptr_t)1 << 40;
    return bytes >> 36 ? standin_return(hipErrorOutOfMemory) : ANSWER(address, (void *)(next += (uintptr_t)1 << 36));
}

hipError_t hipMalloc(void **address, size_t bytes) { return allocate(address, bytes); }
hipError_t hipMallocAsync(void **address, size_t bytes, hipStream_t stream) { return allocate(address, bytes); }
hipError_t hipMallocManaged(void **address, size_t bytes, unsigned flags) { return allocate(address, bytes); }
hipError_t hipHostMalloc(void **address, size_t bytes, unsigned flags) { return allocate(address, bytes); }

hipError_t hipMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return allocate(address, (*pitch = 256) * height);
}

hipError_t hipMalloc3D(hipPitchedPtr *memory, hipExtent extent) { return allocate(&memory->ptr, memory->pitch = 256); }

hipError_t hipMemset3DAsync(hipPitchedPtr memory, int value, hipExtent extent, hipStream_t stream) {
    standin_require(extent.depth == 7, "the last argument was lost");
    return standin_return(hipSuccess);
}
