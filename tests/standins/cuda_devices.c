/* Devices, contexts, streams and events. None of them is ever destroyed. */
#include "driver.h"

#include <string.h>

struct CUevent_st {
    uint64_t reached_ns;
    CUevent next;
};

_Thread_local CUcontext current_context;

static CUcontext contexts, primary_contexts[STANDIN_MAX_DEVICES];
static CUevent events;
static uint32_t last_context_id, last_stream_id = 6;

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 60 << 20,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
    [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 3201000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 6016,
};

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    ENTER(cuDeviceGetName, name, len, dev);
    snprintf(name, (size_t)len, "Stand-in GPU %d", dev);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
    ENTER(cuDeviceGetUuid_v2, uuid, dev);
    memset(uuid->bytes, STANDIN_UUID_BYTE + dev, sizeof uuid->bytes);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    ENTER(cuDeviceTotalMem_v2, bytes, dev);
    *bytes = (size_t)140 << 30;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    ENTER(cuDeviceGetAttribute, pi, attrib, dev);
    if (attrib >= CU_DEVICE_ATTRIBUTE_MAX) return LEAVE(CUDA_ERROR_INVALID_VALUE);
    *pi = attributes[attrib];
    return LEAVE(CUDA_SUCCESS);
}

static CUcontext context_create(CUdevice device) {
    CUcontext context = standin_new(sizeof *context), outer = current_context;
    pthread_mutex_lock(&driver_lock);
    *context = (struct CUctx_st){++last_context_id, (uint32_t)device, {.id = ++last_stream_id}, contexts};
    context->streams.context = contexts = context;
    pthread_mutex_unlock(&driver_lock);
    current_context = context;
    tool_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, NULL);
    current_context = outer;
    return context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    ENTER(cuDevicePrimaryCtxRetain, pctx, dev);
    pthread_mutex_lock(&creating);
    if (!primary_contexts[dev]) primary_contexts[dev] = context_create(dev);
    *pctx = primary_contexts[dev];
    pthread_mutex_unlock(&creating);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned int flags, CUdevice dev) {
    ENTER(cuCtxCreate_v4, pctx, ctxCreateParams, flags, dev);
    *pctx = current_context = context_create(dev);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    ENTER(cuCtxSetCurrent, ctx);
    current_context = ctx;
    return LEAVE(CUDA_SUCCESS);
}

CUstream stream_resolve(CUstream stream) { return stream ? stream : &current_context->streams; }

uint64_t stream_book(CUstream stream, uint64_t duration_ns) {
    pthread_mutex_lock(&driver_lock);
    uint64_t start_ns = standin_now_ns();
    if (start_ns < stream->idle_ns) start_ns = stream->idle_ns;
    stream->idle_ns = duration_ns == NEVER_NS ? NEVER_NS : start_ns + duration_ns;
    pthread_mutex_unlock(&driver_lock);
    return start_ns;
}

void stream_wait(CUstream stream) {
    uint64_t idle_ns = stream_book(stream, 0);
    while (standin_now_ns() < idle_ns) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
    ENTER(cuStreamCreate, phStream, Flags);
    CUstream stream = standin_new(sizeof *stream);
    pthread_mutex_lock(&driver_lock);
    *stream = (struct CUstream_st){current_context, ++last_stream_id, .next = current_context->streams.next};
    *phStream = current_context->streams.next = stream;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream hStream) {
    ENTER(cuStreamSynchronize, hStream);
    stream_wait(stream_resolve(hStream));
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void) {
    ENTER_WITH(cuCtxSynchronize, NULL);
    pthread_mutex_lock(&driver_lock);
    CUstream newest = current_context->streams.next;
    pthread_mutex_unlock(&driver_lock);
    stream_wait(&current_context->streams);
    for (CUstream stream = newest; stream; stream = stream->next) stream_wait(stream);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
    ENTER(cuEventCreate, phEvent, Flags);
    CUevent event = standin_new(sizeof *event);
    pthread_mutex_lock(&driver_lock);
    event->next = events;
    *phEvent = events = event;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    ENTER(cuEventRecord, hEvent, hStream);
    hEvent->reached_ns = stream_book(stream_resolve(hStream), 0);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
    ENTER(cuStreamWaitEvent, hStream, hEvent, Flags);
    CUstream stream = stream_resolve(hStream);
    pthread_mutex_lock(&driver_lock);
    if (stream->idle_ns < hEvent->reached_ns) stream->idle_ns = hEvent->reached_ns;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}
