/* One call of each form, with numbers that tell its arguments apart. test_amd.py lists what they come to. */
#include "scenes.h"
#include "sources/amd/hip_abi.h"

hipError_t per_thread_launch(const void *, dim3, dim3, void **, size_t, hipStream_t) __asm__("hipLaunchKernel_spt");
hipError_t configured_launch(const struct wt_hip_config *, const void *, void **) __asm__("hipLaunchKernelExC");
hipError_t configured_module_launch(const struct wt_hip_module_config *, hipFunction_t, void **,
                                    void **) __asm__("hipDrvLaunchKernelEx");
hipError_t look_up(const char *name, void **function) __asm__("hipGetProcAddress");

static void launch(hipStream_t stream) {
    const dim3 grid = {2, 3, 4}, block = {5, 6, 7};
    hipFunction_t function;
    __typeof__(hipModuleLaunchKernel) *found;
    CHECK(hipLaunchKernel(scale, grid, block, NULL, 8, stream));
    CHECK(hipExtLaunchKernel(scale, grid, block, NULL, 8, stream, NULL, NULL, 0));
    CHECK(hipLaunchCooperativeKernel(scale, grid, block, NULL, 8, stream));
    CHECK(hipConfigureCall(grid, block, 8, stream));
    CHECK(hipLaunchByPtr(scale));
    CHECK(configured_launch(&(struct wt_hip_config){grid, block, 8, stream}, scale, NULL));
    CHECK(hipExtLaunchMultiKernelMultiDevice(&(hipLaunchParams){(void *)scale, grid, block, NULL, 8, stream}, 1, 0));
    CHECK(hipModuleGetFunction(&function, NULL, "gemm"));
    CHECK(extended_launch(function, 10, 13, 28, 5, 6, 7, 8, stream, NULL, NULL, (hipEvent_t)12, (hipEvent_t)13, 14));
    CHECK(configured_module_launch(&(struct wt_hip_module_config){2, 3, 4, 5, 6, 7, 8, stream}, function, NULL, NULL));
    CHECK(hipModuleUnload(NULL));
    CHECK(hipModuleGetFunction(&function, NULL, "softmax"));
    CHECK(look_up("hipModuleLaunchKernel", (void **)&found));
    CHECK(found(function, 2, 3, 4, 5, 6, 7, 8, stream, NULL, NULL));
    CHECK(per_thread_launch(scale, grid, block, NULL, 8, NULL));
}

static void copy(hipStream_t stream, void *memory) {
    const bool old = standin_rocm() < 6;
    const unsigned host = old ? WT_HIP5_HOST : WT_HIP6_HOST, device = host + 1;
    CHECK(hipMemcpy(memory, memory, 11, hipMemcpyHostToDevice));
    CHECK(hipMemcpyAsync(memory, memory, 12, hipMemcpyDefault, stream));
    CHECK(hipMemcpyWithStream(memory, memory, 13, hipMemcpyDeviceToHost, stream));
    CHECK(hipMemcpyHtoDAsync(memory, memory, 14, stream));
    CHECK(hipMemcpyDtoH(memory, memory, 15));
    CHECK(hipMemcpyPeerAsync(memory, 0, memory, 1, 16, stream));
    CHECK(hipMemcpyToSymbolAsync(scale, memory, 17, 99, hipMemcpyDeviceToDevice, stream));
    CHECK(hipMemcpy2DAsync(memory, 99, memory, 99, 3, 5, hipMemcpyHostToHost, stream));
    CHECK(hipMemcpy2DToArrayAsync(memory, 99, 99, memory, 99, 3, 7, hipMemcpyHostToDevice, stream));
    CHECK(hipMemcpyParam2DAsync(
        &(hip_Memcpy2D){.srcMemoryType = device, .dstMemoryType = host, .WidthInBytes = 3, .Height = 11}, stream));
    CHECK(hipMemcpy3DAsync(&(hipMemcpy3DParms){.extent = {3, 5, 7}, .kind = hipMemcpyDeviceToHost}, stream));
#define VOLUME                                                                                                         \
    { .from_type = host, .to_type = device, .width_bytes = 3, .height = 5, .depth = 11 }
    const struct wt_hip5_copy_3d narrow = VOLUME;
    const struct wt_hip6_copy_3d wide = VOLUME;
    CHECK(hipDrvMemcpy3DAsync(old ? (const void *)&narrow : (const void *)&wide, stream));
    CHECK(hipMemset(memory, 99, 18));
    CHECK(hipMemsetD32Async(memory, 99, 19, stream));
    CHECK(hipMemset2DAsync(memory, 99, 99, 3, 13, stream));
    CHECK(hipMemset3DAsync((hipPitchedPtr){memory, 99, 99, 99}, 99, (hipExtent){3, 3, 7}, stream));
}

void play_calls(void) {
    hipStream_t stream;
    void *memory, *other;
    CHECK(hipStreamCreate(&stream));
    launch(stream);
    CHECK(hipMalloc(&memory, 1001));
    copy(stream, memory);
    CHECK(hipFree(memory));
    CHECK(hipMallocAsync(&other, 1002, stream));
    CHECK(hipFreeAsync(other, stream));
    CHECK(hipHostMalloc(&other, 1003, 0));
    CHECK(hipHostFree(other));
    CHECK(hipMallocManaged(&other, 1004, 1));
    CHECK(hipMallocPitch(&other, &(size_t){0}, 100, 3));
    CHECK(hipMalloc3D(&(hipPitchedPtr){0}, (hipExtent){100, 3, 5}));
    CHECK(hipEventRecord((hipEvent_t)memory, stream));
    CHECK(hipStreamWaitEvent(NULL, (hipEvent_t)memory, 0));
    CHECK(hipEventSynchronize((hipEvent_t)memory));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipDeviceSynchronize());
    CHECK(hipStreamDestroy(stream));
}
