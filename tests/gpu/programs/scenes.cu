// Plays the scene named by its argument, and prints as `result` what the kernels counted.
#include "common.cuh"

#include <atomic>
#include <cstring>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

extern "C" {

__global__ void tick(unsigned *count) { atomicAdd(count, 1); }

__global__ void tock(unsigned *count) { atomicAdd(count, 1); }

__global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}

__global__ void increment(unsigned *cells) { cells[blockIdx.x * blockDim.x + threadIdx.x]++; }
}

static void launch(void (*kernel)(unsigned *), unsigned *count, int times) {
    for (int i = 0; i < times; i++) kernel<<<1, 1>>>(count);
    CHECK(cudaGetLastError());
}

// Thread n of 4 launches 100 n kernels on the default stream. All stay until the end, so none inherits a stream.
static unsigned threads() {
    constexpr int kThreads = 4;
    unsigned *count = new_counter();
    std::atomic<int> done{0};
    std::vector<std::thread> workers;
    for (int n = 1; n <= kThreads; n++) {
        workers.emplace_back([&, n] {
            nvtxRangePushA(("thread " + std::to_string(n)).c_str());
            launch(tick, count, 100 * n);
            nvtxRangePop();
            CHECK(cudaStreamSynchronize(nullptr));
            for (done++; done < kThreads;) usleep(1000);
        });
    }
    for (std::thread &worker : workers) worker.join();
    return read_counter(count);
}

static unsigned reset() {
    unsigned total = 0;
    for (const auto kernel : {tick, tock}) {
        unsigned *count = new_counter();
        launch(kernel, count, 100);
        total += read_counter(count);
        CHECK(cudaDeviceReset());
    }
    return total;
}

// Returns with 11 kernels on the GPU: one that takes about 0.2 s, and ten behind it.
static unsigned unsynchronized() {
    unsigned *count = new_counter();
    launch(tick, count, 100);
    const unsigned finished = read_counter(count);
    spin<<<1, 1>>>(400000000);
    launch(tick, count, 10);
    return finished;
}

// 256 KiB go to the GPU and come back.
static unsigned managed() {
    constexpr unsigned kCells = 64 * 1024;
    unsigned *cells, sum = 0;
    CHECK(cudaMallocManaged(&cells, kCells * sizeof *cells));
    for (unsigned i = 0; i < kCells; i++) cells[i] = 1;
    increment<<<kCells / 256, 256>>>(cells);
    CHECK(cudaDeviceSynchronize());
    for (unsigned i = 0; i < kCells; i++) sum += cells[i];
    CHECK(cudaFree(cells));
    return sum;
}

// `tick` runs inside the two profiler ranges, and `tock` around them.
static unsigned profiler_range() {
    unsigned *count = new_counter();
    for (const int times : {20, 40}) {
        launch(tock, count, 100);
        CHECK(cudaProfilerStart());
        launch(tick, count, times);
        CHECK(cudaProfilerStop());
    }
    launch(tock, count, 100);
    return read_counter(count);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        unsigned (*play)();
    } scenes[] = {
        {"threads", threads},
        {"reset", reset},
        {"unsynchronized", unsynchronized},
        {"managed", managed},
        {"profiler_range", profiler_range},
    };
    for (const auto &scene : scenes) {
        if (argc != 2 || strcmp(argv[1], scene.name) != 0) continue;
        printf("result %u\n", scene.play());
        return 0;
    }
    fprintf(stderr, "usage: scenes SCENE\n");
    return 2;
}
