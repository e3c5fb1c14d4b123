#include "sources/nvidia/engines/launch.h"

#include "base/map.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/gpu.h"

/* Where Linux puts heaps and mappings. Two 32-bit sizes would need a second one of 21,760 to 32,767 to lie there. */
#define LOWEST_ADDRESS UINT64_C(0x550000000000)
#define HIGHEST_ADDRESS (UINT64_C(1) << 47)

bool wt_launch_read(const CUpti_CallbackData *call, enum wt_launch_form form, bool per_thread,
                    struct wt_launch *launch) {
    *launch = (struct wt_launch){form, call->symbolName, .correlation = wt_correlation_widen(call->correlationId)};
    if (form == WT_LAUNCH_EXTENDED) {
        const cuLaunchKernelEx_params *given = call->functionParams;
        if (!given->config) return false;
        launch->function = given->f;
        launch->config = *given->config;
        launch->parameters = given->kernelParams;
        launch->extra = given->extra;
    } else {
        /* A cooperative launch has the same parameters, but for the last. */
        const cuLaunchCooperativeKernel_params *given = call->functionParams;
        launch->function = given->f;
        launch->config =
            (CUlaunchConfig){given->gridDimX,  given->gridDimY,  given->gridDimZ,       given->blockDimX,
                             given->blockDimY, given->blockDimZ, given->sharedMemBytes, .hStream = given->hStream};
        launch->parameters = given->kernelParams;
        if (form == WT_LAUNCH_PLAIN) launch->extra = ((const cuLaunchKernel_params *)call->functionParams)->extra;
    }
    if (per_thread && !launch->config.hStream) launch->config.hStream = CU_STREAM_PER_THREAD;
    return launch->function && launch->name;
}

CUfunction wt_launch_load(const struct wt_launch *launch) {
    CUfunction function;
    if (wt_cuda.KernelGetFunction(&function, (CUkernel)launch->function) != CUDA_SUCCESS) function = launch->function;
    return wt_cuda.FuncLoad(function) == CUDA_SUCCESS ? function : NULL;
}

static const uint8_t *packed_arguments(void **extra) {
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) return extra[1];
    return NULL;
}

bool wt_launch_argument(const struct wt_launch *launch, CUfunction function, size_t index, const uint8_t **value,
                        size_t *bytes) {
    size_t offset;
    if (wt_cuda.FuncGetParamInfo(function, index, &offset, bytes) != CUDA_SUCCESS) return false;
    const uint8_t *packed = packed_arguments(launch->extra);
    *value = launch->parameters ? launch->parameters[index] : packed ? packed + offset : NULL;
    return true;
}

uint64_t wt_launch_likeness(const struct wt_launch *launch, CUfunction function) {
    uint64_t hash = 0;
    const uint8_t *value;
    size_t bytes;
    for (size_t i = 0; wt_launch_argument(launch, function, i, &value, &bytes); i++)
        for (size_t at = 0; value && at < bytes; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, value + at, wt_min(bytes - at, sizeof word));
            hash = wt_hash_integer(hash + 1 + (word >= LOWEST_ADDRESS && word < HIGHEST_ADDRESS ? 0 : word));
        }
    return hash;
}

static CUresult submit(const struct wt_launch *launch) {
    const CUlaunchConfig *config = &launch->config;
    if (launch->form == WT_LAUNCH_EXTENDED)
        return wt_cuda.LaunchKernelEx(config, launch->function, launch->parameters, launch->extra);
    if (launch->form == WT_LAUNCH_COOPERATIVE)
        return wt_cuda.LaunchCooperativeKernel(launch->function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                               config->blockDimX, config->blockDimY, config->blockDimZ,
                                               config->sharedMemBytes, config->hStream, launch->parameters);
    return wt_cuda.LaunchKernel(launch->function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                config->blockDimX, config->blockDimY, config->blockDimZ, config->sharedMemBytes,
                                config->hStream, launch->parameters, launch->extra);
}

bool wt_launch_repeat(const struct wt_launch *launch) {
    return submit(launch) == CUDA_SUCCESS && wt_cuda.StreamSynchronize(launch->config.hStream) == CUDA_SUCCESS;
}
