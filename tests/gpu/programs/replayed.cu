// Scenes that a replay could harm. Each prints a result that is the same with and without a profiler.
#include "common.cuh"

#include <atomic>
#include <chrono>
#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <thread>

constexpr unsigned kCount = 1 << 21, kBlock = 256, kLaunches = 24;

__device__ unsigned char odd[3];
static __device__ unsigned hidden;

__global__ void accumulate(unsigned *const *buffers) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    buffers[0][i] += i;
    buffers[1][i] += 1;
    if (i == 0) odd[2]++, hidden++;
}

__global__ void total(unsigned *const *buffers, unsigned *sum) {
    *sum = buffers[0][kCount - 1] + 1000 * buffers[1][7] + 100 * odd[2] + 10 * hidden;
}

__global__ void bump(unsigned *counter) { atomicAdd_system(counter, 1); }
__global__ void bump_through(unsigned *const *counter) { atomicAdd_system(*counter, 1); }
__global__ void talk() { printf("line\n"); }

__global__ void await_flag(const volatile unsigned *flag, unsigned *seen) {
    const long long start = clock64();
    while (!*flag && clock64() - start < 40'000'000'000) continue;
    *seen = *flag;
}

__global__ void sum_all(const uint4 *values, unsigned *sum) {
    const uint4 value = values[blockIdx.x * blockDim.x + threadIdx.x];
    if (value.x + value.y + value.z + value.w) atomicAdd(sum, 1);
}

__global__ void churn(unsigned *sum) {
    unsigned x = threadIdx.x;
    for (unsigned i = 0; i < 20000; i++) x = x * 1664525 + (x >> 7);
    if (x == 1) atomicAdd(sum, 1);
}

template <typename T> static T *on_device(const T *values, size_t count) {
    T *copy;
    CHECK(cudaMalloc(&copy, count * sizeof(T)));
    CHECK(values ? cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice)
                 : cudaMemset(copy, 0, count * sizeof(T)));
    return copy;
}

static unsigned *new_pinned() {
    unsigned *value;
    CHECK(cudaMallocHost(&value, sizeof *value));
    *value = 0;
    return value;
}

// Memory that is reached only through pointers, in a pool and in variables, while another thread uses the GPU too.
static unsigned state() {
    unsigned *buffers[2] = {on_device<unsigned>(nullptr, kCount)}, *sum = new_counter(), *other = new_counter();
    CHECK(cudaMallocAsync(&buffers[1], kCount * sizeof(unsigned), nullptr));
    CHECK(cudaMemset(buffers[1], 0, kCount * sizeof(unsigned)));
    unsigned **table = on_device(buffers, 2), bumps = 0;
    std::atomic<bool> done = false;
    std::thread beside([&] {
        for (; !done; bumps++) {
            bump<<<1, 1, 0, cudaStreamPerThread>>>(other);
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    });
    for (int i = 0; i < 3; i++) accumulate<<<kCount / kBlock, kBlock>>>(table);
    total<<<1, 1>>>(table, sum);
    done = true;
    beside.join();
    return read_counter(sum) + read_counter(other) - bumps;
}

static unsigned host() {
    unsigned *counter = new_pinned(), **indirect = on_device(&counter, 1);
    for (unsigned i = 0; i < kLaunches; i++) bump<<<1, 1>>>(counter);
    for (unsigned i = 0; i < kLaunches; i++) bump_through<<<1, 1>>>(indirect);
    for (unsigned i = 0; i < 2; i++) talk<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    return *counter;
}

// As a data loader does, a thread fills pinned memory once the kernel has run.
static unsigned loader() {
    unsigned *batch = new_pinned(), *sum = new_counter(), writes = 0;
    std::atomic<bool> done = false;
    churn<<<1, kBlock>>>(sum);
    std::thread filler([&] {
        for (; !done; writes++) {
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
            ++*(volatile unsigned *)batch;
        }
    });
    churn<<<2, kBlock>>>(sum);
    done = true;
    filler.join();
    return read_counter(sum) + *batch - writes;
}

static unsigned waiting() {
    unsigned *flag = new_pinned(), *seen = new_counter();
    await_flag<<<1, 1>>>(flag, seen);
    *(volatile unsigned *)flag = 1;
    return read_counter(seen);
}

static unsigned cached() {
    unsigned *sum = new_counter();
    sum_all<<<kCount / 4 / kBlock, kBlock>>>((uint4 *)on_device<unsigned>(nullptr, kCount), sum);
    return read_counter(sum);
}

static unsigned reset() {
    const unsigned first = cached();
    CHECK(cudaDeviceReset());
    unsigned *sum = new_counter();
    churn<<<1024, kBlock>>>(sum);
    return first + read_counter(sum);
}

// Steps of one graph and one plain launch, for about that long.
static unsigned steps(std::chrono::milliseconds length) {
    unsigned *sum = new_counter();
    const auto *values = (uint4 *)on_device<unsigned>(nullptr, 32 * kCount);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    churn<<<1024, kBlock, 0, stream>>>(sum);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    const auto end = std::chrono::steady_clock::now() + length;
    for (unsigned i = 0; i < kLaunches || std::chrono::steady_clock::now() < end; i++) {
        nvtxRangePushA("step");
        CHECK(cudaGraphLaunch(exec, stream));
        sum_all<<<32 * kCount / 4 / kBlock, kBlock, 0, stream>>>(values, sum);
        nvtxRangePop();
        CHECK(cudaStreamSynchronize(stream));
    }
    return read_counter(sum);
}

static const struct {
    const char *name;
    unsigned (*run)();
} kScenes[] = {
    {"state", state},
    {"host", host},
    {"loader", loader},
    {"waiting", waiting},
    {"cached", cached},
    {"reset", reset},
    {"steps", [] { return steps({}); }},
    {"late_graph", [] { return cached() + steps({}); }},
    {"long", [] { return steps(std::chrono::seconds(3)); }},
};

int main(int argc, char **argv) {
    for (const auto &scene : kScenes)
        if (argc == 2 && strcmp(argv[1], scene.name) == 0) return printf("result %u\n", scene.run()) < 0;
    fputs("usage: replayed SCENE\n", stderr);
    return 2;
}
