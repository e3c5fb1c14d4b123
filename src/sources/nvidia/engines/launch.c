#include "sources/nvidia/engines/launch.h"

#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/gpu.h"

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
