/* Devices and contexts. */
#include "driver.h"

#include <string.h>

enum { MAX_PUSHED = 8 };

_Thread_local CUcontext current_context;

static _Thread_local CUcontext pushed[MAX_PUSHED];
static _Thread_local size_t pushed_count;
static CUcontext contexts, primary_contexts[STANDIN_MAX_DEVICES];
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_context_id;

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
    ENTER_ANYWAY(cuDeviceGetName, name, len, dev);
    snprintf(name, (size_t)len, "Stand-in GPU %d", dev);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
    ENTER_ANYWAY(cuDeviceGetUuid_v2, uuid, dev);
    memset(uuid->bytes, STANDIN_UUID_BYTE + dev, sizeof uuid->bytes);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    ENTER_ANYWAY(cuDeviceTotalMem_v2, bytes, dev);
    *bytes = (size_t)140 << 30;
    return LEAVE(CUDA_SUCCESS);
}

/* Tests that run side by side each have their own GPUs, as they have their own folder for rings. */
static int pci_domain(void) {
    unsigned hash = 0;
    for (const char *at = getenv("WARPTAPE_RING_DIR"); at && *at; at++) hash = hash * 31 + (unsigned char)*at;
    return (int)(hash & INT32_MAX);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    ENTER_ANYWAY(cuDeviceGetAttribute, pi, attrib, dev);
    if (attrib >= CU_DEVICE_ATTRIBUTE_MAX) return LEAVE(CUDA_ERROR_INVALID_VALUE);
    *pi = attrib == CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID ? pci_domain() : attributes[attrib];
    if (attrib == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE && standin_setting("STANDIN_REAL_MEMORY", 0)) *pi = 1 << 19;
    return LEAVE(CUDA_SUCCESS);
}

static void context_check(CUcontext context) {
    if (context && context->state == CONTEXT_DESTROYED) standin_fatal("a destroyed context was used");
}

CUresult context_health(CUcontext context) {
    context_check(context);
    if (!context) return CUDA_ERROR_INVALID_CONTEXT;
    if (context->state == CONTEXT_RESET) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    uint64_t fault_ns = context->fault_ns;
    return fault_ns && fault_ns <= standin_now_ns() ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static void announce(CUpti_CallbackId id, CUcontext context) {
    CUcontext outer = current_context;
    current_context = context;
    tool_resource(id, NULL);
    current_context = outer;
}

static void context_start(CUcontext context) {
    pthread_mutex_lock(&driver_lock);
    context->id = ++last_context_id;
    context->idle_ns = 0;
    context->fault_ns = 0;
    streams_start(context);
    context->state = CONTEXT_LIVE;
    pthread_mutex_unlock(&driver_lock);
    announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
}

static CUcontext context_create(CUdevice device) {
    if (standin_setting("STANDIN_NO_CONTEXTS", 0)) standin_fatal("a context was created");
    CUcontext context = standin_new(sizeof *context);
    context->device = (uint32_t)device;
    pthread_mutex_lock(&driver_lock);
    context->next = contexts;
    contexts = context;
    pthread_mutex_unlock(&driver_lock);
    context_start(context);
    return context;
}

static CUresult context_wait(CUcontext context) {
    pthread_mutex_lock(&driver_lock);
    uint64_t idle_ns = context->idle_ns;
    pthread_mutex_unlock(&driver_lock);
    return wait_until(context, idle_ns);
}

static void context_end(CUcontext context, int state) {
    context_wait(context);
    announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
    writes_forget(context);
    pthread_mutex_lock(&driver_lock);
    context->state = state;
    streams_destroy(context);
    pthread_mutex_unlock(&driver_lock);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    ENTER_ANYWAY(cuDevicePrimaryCtxRetain, pctx, dev);
    pthread_mutex_lock(&primary_lock);
    if (!primary_contexts[dev]) primary_contexts[dev] = context_create(dev);
    *pctx = primary_contexts[dev];
    if ((*pctx)->state == CONTEXT_RESET) context_start(*pctx);
    pthread_mutex_unlock(&primary_lock);
    return LEAVE(CUDA_SUCCESS);
}

/* The handle stays, and the next cuDevicePrimaryCtxRetain puts a new context behind it. */
CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    ENTER_ANYWAY(cuDevicePrimaryCtxReset_v2, dev);
    pthread_mutex_lock(&primary_lock);
    CUcontext context = primary_contexts[dev];
    if (context && context->state == CONTEXT_LIVE) context_end(context, CONTEXT_RESET);
    pthread_mutex_unlock(&primary_lock);
    return LEAVE(CUDA_SUCCESS);
}

static void push(CUcontext context) {
    context_check(context);
    if (pushed_count == MAX_PUSHED) standin_fatal("contexts were pushed and not popped");
    pushed[pushed_count++] = current_context;
    current_context = context;
}

static void pop(void) { current_context = pushed_count ? pushed[--pushed_count] : NULL; }

CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned int flags, CUdevice dev) {
    ENTER_ANYWAY(cuCtxCreate_v4, pctx, ctxCreateParams, flags, dev);
    *pctx = context_create(dev);
    push(*pctx);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxDestroy(CUcontext ctx) {
    ENTER_ANYWAY(cuCtxDestroy_v2, ctx);
    context_end(ctx, CONTEXT_DESTROYED);
    if (current_context == ctx) pop();
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    ENTER_ANYWAY(cuCtxSetCurrent, ctx);
    context_check(ctx);
    current_context = ctx;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    ENTER_ANYWAY(cuCtxGetCurrent, pctx);
    *pctx = current_context;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    ENTER_ANYWAY(cuCtxPushCurrent_v2, ctx);
    if (!ctx) return LEAVE(CUDA_ERROR_INVALID_VALUE);
    push(ctx);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    ENTER_ANYWAY(cuCtxPopCurrent_v2, pctx);
    if (!current_context) return LEAVE(CUDA_ERROR_INVALID_CONTEXT);
    if (pctx) *pctx = current_context;
    pop();
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    ENTER_ANYWAY(cuCtxGetId, ctx, ctxId);
    CUcontext context = ctx ? ctx : current_context;
    REQUIRE(context_health(context));
    *ctxId = context->id;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER(cuCtxGetDevice, device);
    *device = (CUdevice)current_context->device;
    return LEAVE(CUDA_SUCCESS);
}

static CUresult synchronize(CUcontext context) {
    CUresult result = context_wait(context);
    if (!result) tool_synchronized(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, context, NULL, 0);
    return result;
}

CUresult cuCtxSynchronize(void) {
    ENTER_WITH(cuCtxSynchronize, NULL);
    REQUIRE(context_health(current_context));
    return LEAVE(synchronize(current_context));
}

CUresult cuCtxSynchronize_v2(CUcontext ctx) {
    ENTER_ANYWAY(cuCtxSynchronize_v2, ctx);
    CUcontext context = ctx ? ctx : current_context;
    REQUIRE(context_health(context));
    return LEAVE(synchronize(context));
}
