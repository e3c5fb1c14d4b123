/* Allocations, copies and memsets. Unless STANDIN_REAL_MEMORY is set, device memory is only an address. */
#include "driver.h"

#include <stdatomic.h>

enum { GRANULARITY = 2 << 20, BYTES_PER_NS = 16, LATENCY_NS = 1000 };
#define NO_STREAM UINT32_MAX
#define CAPACITY_BYTES ((size_t)140 << 30)

struct allocation {
    uint64_t address, bytes;
    CUpti_ActivityMemoryKind kind;
    CUcontext context;
    void *host;
    struct allocation *next;
};

static struct allocation *allocations;
static _Atomic uint64_t next_address = (uint64_t)0x7e << 48, last_handle;

static uint64_t reserve(size_t bytes) { return atomic_fetch_add(&next_address, (bytes | (GRANULARITY - 1)) + 1); }

/* The link to the allocation that starts at the address, or the list's end. Needs driver_lock. */
static struct allocation **find(uint64_t address) {
    struct allocation **link = &allocations;
    while (*link && (*link)->address != address) link = &(*link)->next;
    return link;
}

static struct allocation describe(uint64_t address) {
    pthread_mutex_lock(&driver_lock);
    struct allocation *found = *find(address);
    struct allocation copy = found ? *found : (struct allocation){.kind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE};
    pthread_mutex_unlock(&driver_lock);
    return copy;
}

static void report(const struct allocation *allocation, CUpti_ActivityMemoryOperationType operation, uint32_t stream) {
    standin_record record = {.memory = {.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                        .memoryOperationType = operation,
                                        .memoryKind = allocation->kind,
                                        .correlationId = call_correlation(),
                                        .address = allocation->address,
                                        .bytes = allocation->bytes,
                                        .timestamp = standin_now_ns(),
                                        .deviceId = allocation->context->device,
                                        .contextId = allocation->context->id,
                                        .streamId = stream,
                                        .isAsync = stream != NO_STREAM}};
    tool_activity(&record, 0);
}

static CUresult allocate(size_t bytes, CUpti_ActivityMemoryKind kind, uint32_t stream, CUdeviceptr *address) {
    if (bytes > CAPACITY_BYTES) return CUDA_ERROR_OUT_OF_MEMORY;
    struct allocation *allocation = standin_new(sizeof *allocation);
    void *host = kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && !standin_setting("STANDIN_REAL_MEMORY", 0)
                     ? NULL
                     : standin_new(bytes);
    *address = host ? (uintptr_t)host : reserve(bytes);
    pthread_mutex_lock(&driver_lock);
    *allocation = (struct allocation){*address, bytes, kind, current_context, host, allocations};
    allocations = allocation;
    pthread_mutex_unlock(&driver_lock);
    report(allocation, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, stream);
    return CUDA_SUCCESS;
}

static CUresult release(uint64_t address, uint32_t stream) {
    pthread_mutex_lock(&driver_lock);
    struct allocation **link = find(address), *allocation = *link;
    if (allocation) *link = allocation->next;
    pthread_mutex_unlock(&driver_lock);
    if (!allocation) return CUDA_ERROR_INVALID_VALUE;
    report(allocation, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, stream);
    free(allocation->host);
    free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    ENTER(cuMemAlloc_v2, dptr, bytesize);
    return LEAVE(allocate(bytesize, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, NO_STREAM, dptr));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags) {
    ENTER(cuMemAllocManaged, dptr, bytesize, flags);
    return LEAVE(allocate(bytesize, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED, NO_STREAM, dptr));
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    ENTER(cuMemAllocAsync, dptr, bytesize, hStream);
    return LEAVE(allocate(bytesize, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, stream_resolve(hStream)->id, dptr));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags) {
    ENTER(cuMemHostAlloc, pp, bytesize, Flags);
    CUdeviceptr address = 0;
    CUresult result = allocate(bytesize, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, NO_STREAM, &address);
    *pp = (void *)address;
    return LEAVE(result);
}

CUresult cuMemFree(CUdeviceptr dptr) {
    ENTER(cuMemFree_v2, dptr);
    return LEAVE(release(dptr, NO_STREAM));
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    ENTER(cuMemFreeAsync, dptr, hStream);
    return LEAVE(release(dptr, stream_resolve(hStream)->id));
}

CUresult cuMemFreeHost(void *p) {
    ENTER(cuMemFreeHost, p);
    return LEAVE(release((uintptr_t)p, NO_STREAM));
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    ENTER(cuMemGetInfo_v2, free, total);
    *total = CAPACITY_BYTES;
    *free = standin_setting("STANDIN_FREE_BYTES", CAPACITY_BYTES);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr) {
    ENTER(cuMemGetAddressRange_v2, pbase, psize, dptr);
    const struct allocation found = describe(dptr);
    *pbase = found.address;
    *psize = found.bytes;
    return LEAVE(found.address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    ENTER(cuPointerGetAttributes, numAttributes, attributes, data, ptr);
    const struct allocation found = describe(ptr);
    for (unsigned i = 0; found.address && i < numAttributes; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT) *(CUcontext *)data[i] = found.context;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(unsigned *)data[i] = found.context->device;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)data[i] = found.kind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)data[i] =
                found.kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    }
    return LEAVE(CUDA_SUCCESS);
}

/* Virtual memory is reported as allocated from cuMemSetAccess to cuMemUnmap. */

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    ENTER(cuMemAddressReserve, ptr, size, alignment, addr, flags);
    *ptr = reserve(size);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
                     unsigned long long flags) {
    ENTER(cuMemCreate, handle, size, prop, flags);
    if (size % GRANULARITY) return LEAVE(CUDA_ERROR_INVALID_VALUE);
    if (size > CAPACITY_BYTES) return LEAVE(CUDA_ERROR_OUT_OF_MEMORY);
    *handle = ++last_handle;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    ENTER(cuMemMap, ptr, size, offset, handle, flags);
    return LEAVE(CUDA_SUCCESS);
}

static void report_mapping(CUdeviceptr address, size_t bytes, CUpti_ActivityMemoryOperationType operation) {
    report(&(struct allocation){address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, current_context, NULL, NULL},
           operation, NO_STREAM);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    ENTER(cuMemSetAccess, ptr, size, desc, count);
    report_mapping(ptr, size, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    ENTER(cuMemUnmap, ptr, size);
    report_mapping(ptr, size, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER(cuMemRelease, handle);
    return LEAVE(CUDA_SUCCESS);
}

static void transfer(CUstream stream, const standin_record *work, size_t bytes) {
    work_submit(stream, &(struct CUgraphNode_st){.duration_ns = LATENCY_NS + bytes / BYTES_PER_NS, .record = *work});
}

static CUresult copy(CUpti_ActivityMemcpyKind direction, uint64_t to, uint64_t from, size_t bytes, CUstream stream) {
    struct allocation source = describe(from), target = describe(to);
    standin_record work = {.copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                    .copyKind = direction,
                                    .srcKind = source.kind,
                                    .dstKind = target.kind,
                                    .bytes = bytes,
                                    .copyCount = 1}};
    if (standin_setting("STANDIN_REAL_MEMORY", 0)) memcpy((void *)to, (const void *)from, bytes);
    transfer(stream, &work, bytes);
    return target.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? stream_wait(stream_resolve(stream)) : CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
    ENTER(cuMemcpyHtoDAsync_v2, dstDevice, srcHost, ByteCount, hStream);
    return LEAVE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, dstDevice, (uintptr_t)srcHost, ByteCount, hStream));
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    ENTER(cuMemcpyDtoHAsync_v2, dstHost, srcDevice, ByteCount, hStream);
    return LEAVE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, (uintptr_t)dstHost, srcDevice, ByteCount, hStream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    ENTER(cuMemcpyDtoDAsync_v2, dstDevice, srcDevice, ByteCount, hStream);
    return LEAVE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, dstDevice, srcDevice, ByteCount, hStream));
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    ENTER(cuMemcpyHtoD_v2, dstDevice, srcHost, ByteCount);
    return LEAVE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, dstDevice, (uintptr_t)srcHost, ByteCount, NULL));
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    ENTER(cuMemcpyDtoH_v2, dstHost, srcDevice, ByteCount);
    REQUIRE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, (uintptr_t)dstHost, srcDevice, ByteCount, NULL));
    return LEAVE(stream_wait(stream_resolve(NULL)));
}

/* Only between two places on the device. */
CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
    ENTER(cuMemcpyAsync, dst, src, ByteCount, hStream);
    return LEAVE(copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, dst, src, ByteCount, hStream));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
                           size_t ByteCount, CUstream hStream) {
    ENTER(cuMemcpyPeerAsync, dstDevice, dstContext, srcDevice, srcContext, ByteCount, hStream);
    standin_record work = {.peer = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                    .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                    .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                    .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                    .bytes = ByteCount,
                                    .srcDeviceId = srcContext->device,
                                    .srcContextId = srcContext->id,
                                    .dstDeviceId = dstContext->device,
                                    .dstContextId = dstContext->id}};
    transfer(hStream, &work, ByteCount);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    ENTER(cuMemsetD8Async, dstDevice, uc, N, hStream);
    standin_record work = {
        .memset = {
            .kind = CUPTI_ACTIVITY_KIND_MEMSET, .value = uc, .bytes = N, .memoryKind = describe(dstDevice).kind}};
    transfer(hStream, &work, N);
    return LEAVE(CUDA_SUCCESS);
}

void memory_touch(CUdeviceptr address) {
    uint64_t now_ns = standin_now_ns();
    standin_record record = {.unified = {.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                                         .counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                                         .value = 1,
                                         .start = now_ns,
                                         .end = now_ns + LATENCY_NS,
                                         .address = address,
                                         .srcId = current_context->device,
                                         .dstId = 77}}; /* which a fault's reader is to ignore */
    tool_activity(&record, 0);
    record.unified.dstId = current_context->device;
    record.unified.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
    record.unified.value = describe(address).bytes;
    tool_activity(&record, 0);
}
