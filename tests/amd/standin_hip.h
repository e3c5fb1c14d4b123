/* A stand-in for libamdhip64 with two GPUs. STANDIN_ROCM chooses the release whose numbers and habits it has: 5 (as
 * 5.2), 6 or 7. Work finishes at once, except that a kernel named "hang" holds up its stream for good, and
 * one named "fault" kills the GPU. It aborts on calls that would crash a real job. */
#ifndef WT_TESTS_AMD_STANDIN_HIP_H
#define WT_TESTS_AMD_STANDIN_HIP_H

#include <hip/hip_runtime_api.h>
#include <stdatomic.h>
#include <stdbool.h>

/* ---- For the scenes ---- */

int standin_rocm(void);
void standin_register(const void *stub, const char *name);

/* As hip_ext.h has it for C++. */
hipError_t extended_launch(hipFunction_t function, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x,
                           uint32_t block_y, uint32_t block_z, size_t shared, hipStream_t stream, void **parameters,
                           void **extra, hipEvent_t start, hipEvent_t stop,
                           uint32_t flags) __asm__("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_"
                                                   "tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");

/* ---- Among its own files ---- */

struct ihipStream_t {
    int device;
    atomic_bool held, destroyed;
    _Atomic(hipGraph_t) capture;
};

/* Sets the thread's last error as the release would. */
hipError_t standin_return(hipError_t result);
#define ANSWER(place, value) ((void)(*(place) = (value)), standin_return(hipSuccess))

hipStream_t standin_stream(hipStream_t handle);
void standin_require(bool condition, const char *what);

#endif
