#include "sources/nvidia/engines/gpu.h"

#include "base/clock.h"
#include "base/library.h"

/* A kernel's time is taken from when this wait ends, so it begins without sleeping. */
#define SPIN_NS (5 * WT_MS)

struct wt_cuda wt_cuda;

#define IMPORT(name, ending) {"cu" #name #ending, offsetof(struct wt_cuda, name), false},
static const struct wt_import imports[] = {WT_GPU_FUNCTIONS(IMPORT)};

bool wt_cuda_functions_bind(void) { return wt_driver_import(imports, WT_COUNT(imports), &wt_cuda); }

bool wt_engine_gpu_await(struct wt_engine_gpu *gpu, uint64_t patience_ns) {
    if (!gpu->event && wt_cuda.EventCreate(&gpu->event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return false;
    if (wt_cuda.CtxRecordEvent(gpu->context, gpu->event) != CUDA_SUCCESS) return false;
    const uint64_t start_ns = wt_monotonic_ns();
    for (;;) {
        const CUresult result = wt_cuda.EventQuery(gpu->event);
        const uint64_t waited_ns = wt_monotonic_ns() - start_ns;
        if (result != CUDA_ERROR_NOT_READY || waited_ns > patience_ns) return result == CUDA_SUCCESS;
        if (waited_ns > SPIN_NS) wt_sleep_ns(100 * WT_US);
    }
}

uint64_t wt_engine_gpu_attribute(const struct wt_engine_gpu *gpu, CUdevice_attribute attribute) {
    CUdevice device;
    int value;
    return wt_driver.get(&device, (int)gpu->device) == CUDA_SUCCESS &&
                   wt_driver.get_attribute(&value, attribute, device) == CUDA_SUCCESS && value > 0
               ? (uint64_t)value
               : 0;
}
