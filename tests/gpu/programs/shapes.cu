// Launches each kernel once, and prints a `kernel` line with what the CUDA runtime knows of that launch.
// Then prints the device, and as `result` the number of threads that ran.
#include "common.cuh"

#include <cooperative_groups.h>

using Kernel = void (*)(unsigned *, int);

// `zero` is 0, which the compiler cannot know: it keeps the work below from being optimized away.
extern "C" {

__global__ void plain(unsigned *threads, int zero) { atomicAdd(threads, 1 + zero); }

__global__ void clustered(unsigned *threads, int zero) { atomicAdd(threads, 1 + zero); }

__global__ void cooperative(unsigned *threads, int zero) {
    cooperative_groups::this_grid().sync();
    atomicAdd(threads, 1 + zero);
}

__global__ void static_shared(unsigned *threads, int zero) {
    __shared__ unsigned cells[5000];
    cells[threadIdx.x] = 1;
    __syncthreads();
    atomicAdd(threads, cells[zero]);
}

__global__ void dynamic_shared(unsigned *threads, int zero) {
    extern __shared__ unsigned sized_at_launch[];
    sized_at_launch[threadIdx.x] = 1;
    __syncthreads();
    atomicAdd(threads, sized_at_launch[zero]);
}

__global__ void many_registers(unsigned *threads, int zero) {
    constexpr int kLive = 72;
    unsigned values[kLive], sum = 0;
#pragma unroll
    for (int i = 0; i < kLive; i++) values[i] = threadIdx.x * i + zero;
#pragma unroll 1
    for (int round = 0; round < zero + 3; round++) {
#pragma unroll
        for (int i = 0; i < kLive; i++) values[i] = values[i] * values[(i + 1) % kLive] + round;
    }
#pragma unroll
    for (int i = 0; i < kLive; i++) sum += values[i];
    atomicAdd(threads, 1 + sum * zero);
}

__global__ void local_array(unsigned *threads, int zero) {
    volatile unsigned cells[128];
#pragma unroll 1
    for (int i = 0; i < 128; i++) cells[i] = i + 1;
    atomicAdd(threads, cells[zero]);
}
}

struct Launch {
    const char *name;
    Kernel kernel;
    dim3 grid, block;
    unsigned dynamic_shared_bytes = 0;
};

static void describe(const Launch &launch, unsigned cluster_x = 0) {
    const dim3 grid = launch.grid, block = launch.block;
    cudaFuncAttributes attributes;
    int blocks_per_sm;
    CHECK(cudaFuncGetAttributes(&attributes, launch.kernel));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, launch.kernel, block.x * block.y * block.z,
                                                        launch.dynamic_shared_bytes));
    printf("kernel {\"name\":\"%s\",\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u],\"cluster_x\":%u,\"registers\":%d,"
           "\"static_shared_bytes\":%zu,\"dynamic_shared_bytes\":%u,\"local_bytes\":%zu,\"blocks_per_sm\":%d}\n",
           launch.name, grid.x, grid.y, grid.z, block.x, block.y, block.z, cluster_x, attributes.numRegs,
           attributes.sharedSizeBytes, launch.dynamic_shared_bytes, attributes.localSizeBytes, blocks_per_sm);
}

static void launch_cooperative(unsigned *threads) {
    const Launch launch{"cooperative", cooperative, 4, 128};
    int zero = 0;
    void *arguments[] = {&threads, &zero};
    CHECK(cudaLaunchCooperativeKernel(launch.kernel, launch.grid, launch.block, arguments));
    describe(launch);
}

static void launch_cluster(unsigned *threads) {
    const Launch launch{"clustered", clustered, 8, 256};
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t config{launch.grid, launch.block, 0, nullptr, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, launch.kernel, threads, 0));
    describe(launch, cluster.val.clusterDim.x);
}

int main() {
    constexpr unsigned kBeyondDefaultLimit = 60000;
    const Launch launches[] = {
        {"plain", plain, {5, 3, 2}, {16, 4, 3}},
        {"static_shared", static_shared, 7, 64},
        {"dynamic_shared", dynamic_shared, 9, 128, kBeyondDefaultLimit},
        {"many_registers", many_registers, 11, 160},
        {"local_array", local_array, 13, 32},
    };
    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cudaFuncSetAttribute(dynamic_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, kBeyondDefaultLimit));

    unsigned *threads = new_counter();
    for (const Launch &launch : launches) {
        launch.kernel<<<launch.grid, launch.block, launch.dynamic_shared_bytes>>>(threads, 0);
        CHECK(cudaGetLastError());
        describe(launch);
    }
    launch_cooperative(threads);
    if (device.clusterLaunch) launch_cluster(threads);

    printf("device {\"name\":\"%s\",\"compute_major\":%d,\"compute_minor\":%d,\"sm_count\":%d,\"threads_per_sm\":%d,"
           "\"blocks_per_sm\":%d,\"registers_per_sm\":%d,\"shared_bytes_per_sm\":%zu,\"l2_bytes\":%d}\n",
           device.name, device.major, device.minor, device.multiProcessorCount, device.maxThreadsPerMultiProcessor,
           device.maxBlocksPerMultiProcessor, device.regsPerMultiprocessor, device.sharedMemPerMultiprocessor,
           device.l2CacheSize);
    printf("result %u\n", read_counter(threads));
}
