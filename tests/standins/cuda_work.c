/* Modules, launches, and the records of work. A kernel takes a microsecond, except `spin`, whose argument says how many
 * nanoseconds. The argument of `touch` is managed memory. */
#include "driver.h"

#include <string.h>

enum { KERNEL_NS = 1000, REGISTERS = 24, STATIC_SHARED_BYTES = 512, LOCAL_BYTES = 48, MAX_THREADS = 1024 };

struct CUfunc_st {
    CUfunction next;
    char name[];
};

struct CUmod_st {
    CUfunction functions;
    CUmodule next;
    char text[];
};

static CUmodule modules;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(cuModuleLoadData, module, image);
    size_t size = strlen(image) + 1;
    *module = standin_new(sizeof **module + size);
    memcpy((*module)->text, image, size);
    pthread_mutex_lock(&driver_lock);
    (*module)->next = modules;
    modules = *module;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER(cuModuleGetFunction, hfunc, hmod, name);
    if (!strstr(hmod->text, name)) return LEAVE(CUDA_ERROR_NOT_FOUND);
    size_t size = strlen(name) + 1;
    CUfunction function = standin_new(sizeof *function + size);
    memcpy(function->name, name, size);
    function->next = hmod->functions;
    *hfunc = hmod->functions = function;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    static const int values[CU_FUNC_ATTRIBUTE_MAX] = {[CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS,
                                                      [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = STATIC_SHARED_BYTES,
                                                      [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = LOCAL_BYTES};
    ENTER(cuFuncGetAttribute, pi, attrib, hfunc);
    *pi = values[attrib];
    return LEAVE(CUDA_SUCCESS);
}

void work_run(CUstream stream, standin_record work, uint64_t duration_ns, uint64_t node_id) {
    uint64_t start_ns = stream_book(stream, duration_ns);
    uint64_t end_ns = duration_ns == NEVER_NS ? NEVER_NS : start_ns + duration_ns;

    /* The records have these fields in common, but at different offsets. */
#define PLACE(record)                                                                                                  \
    ((record).start = start_ns, (record).end = end_ns, (record).deviceId = stream->context->device,                    \
     (record).contextId = stream->context->id, (record).streamId = stream->id,                                         \
     (record).correlationId = call_correlation(), (record).graphId = (uint32_t)(node_id >> 32))
    switch (work.any.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: PLACE(work.kernel), work.kernel.graphNodeId = node_id; break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: PLACE(work.copy), work.copy.graphNodeId = node_id; break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: PLACE(work.peer), work.peer.graphNodeId = node_id; break;
    case CUPTI_ACTIVITY_KIND_MEMSET: PLACE(work.memset), work.memset.graphNodeId = node_id; break;
    default: PLACE(work.graph); break;
    }
#undef PLACE
    tool_activity(&work, end_ns);
}

void work_submit(CUstream stream, const standin_record *work, uint64_t duration_ns) {
    stream = stream_resolve(stream);
    if (stream->capture)
        graph_add_node(stream->capture, work, duration_ns);
    else
        work_run(stream, *work, duration_ns, 0);
}

static uint64_t spin_ns(uint64_t asked_ns) {
    return asked_ns >= 1000000000 && standin_setting("STANDIN_HANG", 0) ? NEVER_NS : asked_ns;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **arguments) {
    if (config->blockDimX * config->blockDimY * config->blockDimZ > MAX_THREADS) return CUDA_ERROR_INVALID_VALUE;
    standin_record work = {.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                      .name = function->name,
                                      .gridX = (int32_t)config->gridDimX,
                                      .gridY = (int32_t)config->gridDimY,
                                      .gridZ = (int32_t)config->gridDimZ,
                                      .blockX = (int32_t)config->blockDimX,
                                      .blockY = (int32_t)config->blockDimY,
                                      .blockZ = (int32_t)config->blockDimZ,
                                      .registersPerThread = REGISTERS,
                                      .staticSharedMemory = STATIC_SHARED_BYTES,
                                      .dynamicSharedMemory = (int32_t)config->sharedMemBytes}};
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
        work.kernel.clusterX = config->attrs[i].value.clusterDim.x;
        work.kernel.clusterY = config->attrs[i].value.clusterDim.y;
        work.kernel.clusterZ = config->attrs[i].value.clusterDim.z;
    }
    if (strcmp(function->name, "touch") == 0) memory_touch(*(CUdeviceptr *)arguments[0]);
    bool spins = strcmp(function->name, "spin") == 0;
    work_submit(config->hStream, &work, spins ? spin_ns(*(uint64_t *)arguments[0]) : KERNEL_NS);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
                        unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
                        unsigned int sharedMemBytes, CUstream hStream, void **kernelParams, void **extra) {
    ENTER(cuLaunchKernel, f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,
          kernelParams, extra);
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  NULL,      0};
    call.data.symbolName = f->name;
    return LEAVE(launch(&config, f, kernelParams));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra) {
    ENTER(cuLaunchKernelEx, config, f, kernelParams, extra);
    call.data.symbolName = f->name;
    return LEAVE(launch(config, f, kernelParams));
}
