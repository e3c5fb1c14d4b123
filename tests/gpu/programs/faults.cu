// One scene for each finding that a single GPU can show, and healthy ones: faults SCENE
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstring>
#include <vector>

#include "common.cuh"

constexpr int STEPS = 40, THREADS = 256;
constexpr size_t BATCH_BYTES = 16 << 20;

static int sms;
static float *data;
static char *batch;

__device__ void pass_time(unsigned microseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
}

__global__ void work(float *out, unsigned microseconds) {
    pass_time(microseconds);
    if (!blockIdx.x) out[threadIdx.x] += 1;
}

__global__ void hoard_shared(float *out, unsigned microseconds) {
    __shared__ float tile[10000];
    tile[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    pass_time(microseconds);
    if (!blockIdx.x) out[threadIdx.x] = tile[(threadIdx.x + 1) % blockDim.x];
}

__global__ void index_locally(float *out, unsigned microseconds, unsigned stride) {
    float table[256];
    for (unsigned i = 0; i < 256; i++) table[i * stride % 256] = i;
    pass_time(microseconds);
    if (!blockIdx.x) out[threadIdx.x] = table[threadIdx.x * stride % 256];
}

struct Range {
    explicit Range(const char *name) { nvtxRangePushA(name); }
    ~Range() { nvtxRangePop(); }
};

static void occupy_host(const char *name, unsigned microseconds) {
    Range range(name);
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
    while (std::chrono::steady_clock::now() < end) continue;
}

static void compute(unsigned microseconds, cudaStream_t stream = nullptr) {
    work<<<2 * sms, THREADS, 0, stream>>>(data, microseconds);
}

static void healthy(int) {
    occupy_host("load_batch", 500);
    for (int i = 0; i < 4; i++) compute(500);
}

static void healthy_graph(int step) {
    static cudaGraphExec_t replay;
    if (!step) {
        cudaStream_t stream;
        cudaGraph_t graph;
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int i = 0; i < 100; i++) compute(10, stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&replay, graph, 0));
    }
    CHECK(cudaGraphLaunch(replay, nullptr));
}

static void healthy_copies(int step) {
    static void *pinned;
    static cudaStream_t stream;
    static cudaEvent_t copied;
    if (!step) {
        CHECK(cudaMallocHost(&pinned, BATCH_BYTES));
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        CHECK(cudaEventCreateWithFlags(&copied, cudaEventDisableTiming));
    }
    CHECK(cudaMemcpyAsync(batch, pinned, BATCH_BYTES, cudaMemcpyHostToDevice, stream));
    CHECK(cudaEventRecord(copied, stream));
    CHECK(cudaStreamWaitEvent(nullptr, copied));
    compute(2000);
}

static void input_starvation(int) {
    occupy_host("load_batch", 3000);
    compute(1000);
}

static void slow_host(int) {
    occupy_host("bookkeeping", 3000);
    compute(1000);
}

static void launch_bound(int) {
    for (int i = 0; i < 100; i++) work<<<1, 32>>>(data, 0);
}

static void needless_sync(int) {
    for (int i = 0; i < 4; i++) {
        compute(200);
        CHECK(cudaDeviceSynchronize());
        occupy_host("log", 100);
    }
}

static void pageable_copies(int) {
    static std::vector<char> pageable(BATCH_BYTES, 1);
    CHECK(cudaMemcpy(batch, pageable.data(), BATCH_BYTES, cudaMemcpyHostToDevice));
    compute(500);
}

static void tiny_copies(int step) {
    for (int i = 0; i < 100; i++) CHECK(cudaMemcpy(batch + 64 * i, &step, sizeof step, cudaMemcpyHostToDevice));
    compute(100);
}

static void allocation_churn(int) {
    void *scratch;
    CHECK(cudaMalloc(&scratch, 4 * BATCH_BYTES));
    compute(200);
    CHECK(cudaFree(scratch));
}

static void memory_leak(int) {
    void *kept;
    compute(3000);
    CHECK(cudaMalloc(&kept, 4 << 20));
    occupy_host("other", 2500);
}

static void small_grid(int) { work<<<2, THREADS>>>(data, 1000); }
static void low_occupancy(int) { hoard_shared<<<32 * sms, 32>>>(data, 150); }
static void local_memory(int) { index_locally<<<2 * sms, THREADS>>>(data, 1000, 7); }

static void outlier_step(int step) {
    if (step == STEPS / 2) occupy_host("checkpoint", 30000);
    compute(2000);
    CHECK(cudaDeviceSynchronize());
}

#define SCENE(name)                                                                                                    \
    { #name, name }
static const struct {
    const char *name;
    void (*step)(int);
} scenes[] = {
    SCENE(healthy),      SCENE(healthy_graph), SCENE(healthy_copies),  SCENE(input_starvation), SCENE(slow_host),
    SCENE(launch_bound), SCENE(needless_sync), SCENE(pageable_copies), SCENE(tiny_copies),      SCENE(allocation_churn),
    SCENE(memory_leak),  SCENE(small_grid),    SCENE(low_occupancy),   SCENE(local_memory),     SCENE(outlier_step),
};

int main(int argc, char **argv) {
    for (const auto &scene : scenes) {
        if (argc != 2 || strcmp(argv[1], scene.name) != 0) continue;
        CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
        CHECK(cudaMalloc(&data, THREADS * sizeof *data));
        CHECK(cudaMalloc(&batch, BATCH_BYTES));
        CHECK(cudaMemset(data, 0, THREADS * sizeof *data));
        occupy_host("set-up", 20000);
        for (int step = 0; step < STEPS; step++) {
            Range range("step");
            scene.step(step);
        }
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
        return 0;
    }
    fputs("Usage: faults SCENE\n", stderr);
    return 2;
}
