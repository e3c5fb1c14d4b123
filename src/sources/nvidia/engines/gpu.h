/* The driver functions that only the engines call, and the context that they work in. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_GPU_H
#define WT_SOURCES_NVIDIA_ENGINES_GPU_H

#include <stdatomic.h>

#include "sources/nvidia/driver.h"
#include "sources/nvidia/engines/pc_sampler.h"
#include "sources/nvidia/engines/pm_sampler.h"

/* Each with the ending of its exported name. */
#define WT_GPU_FUNCTIONS(F)                                                                                            \
    F(CtxRecordEvent, )                                                                                                \
    F(EventCreate, )                                                                                                   \
    F(EventQuery, )                                                                                                    \
    F(StreamSynchronize, )                                                                                             \
    F(LaunchKernel, )                                                                                                  \
    F(LaunchKernelEx, )                                                                                                \
    F(LaunchCooperativeKernel, )                                                                                       \
    F(KernelGetFunction, )                                                                                             \
    F(FuncLoad, )                                                                                                      \
    F(FuncGetModule, )                                                                                                 \
    F(FuncGetParamInfo, )                                                                                              \
    F(ModuleLoadData, )                                                                                                \
    F(ModuleGetFunction, )                                                                                             \
    F(ModuleGetGlobal, _v2)                                                                                            \
    F(PointerGetAttributes, )                                                                                          \
    F(MemGetAddressRange, _v2)                                                                                         \
    F(MemGetInfo, _v2)                                                                                                 \
    F(MemAlloc, _v2)                                                                                                   \
    F(MemFree, _v2)                                                                                                    \
    F(MemcpyHtoDAsync, _v2)                                                                                            \
    F(MemcpyDtoHAsync, _v2)                                                                                            \
    F(MemcpyDtoDAsync, _v2)

#define WT_GPU_FIELD(name, ending) __typeof__(cu##name) *(name);
extern struct wt_cuda { WT_GPU_FUNCTIONS(WT_GPU_FIELD) } wt_cuda;

/* False if the driver is older than CUDA 12.5. */
bool wt_cuda_functions_bind(void);

struct wt_engine_gpu {
    _Atomic(CUcontext) context;       /* NULL for a free place */
    atomic_bool sampling;             /* or failed to, and is not asked again */
    _Atomic uint64_t kernel_switches; /* as PC sampling started, or 0 */
    struct {
        bool held;
        int fd;
        uint64_t inode;
    } claim;
    uint32_t device;
    const char *chip;
    CUevent event;
    CUfunction compare;
    struct wt_pc_sampler pc;
    struct wt_pm_sampler pm;
};

/* Waits for all work that the context has been given so far. False if that takes longer. It must be current, and no
 * stream may be capturing. */
bool wt_engine_gpu_await(struct wt_engine_gpu *gpu, uint64_t patience_ns);
/* 0 if the driver does not say. */
uint64_t wt_engine_gpu_attribute(const struct wt_engine_gpu *gpu, CUdevice_attribute attribute);

#endif
