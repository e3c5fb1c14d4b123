// Heat spreading over a plate, as a small pipeline: each step adds heat, diffuses it, and measures the result.
//
//   warptape record -o run -- build/examples/pipeline
//   warptape report run
//
// The program knows nothing of warptape. Its NVTX ranges become the report's scopes.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <nvtx3/nvToolsExt.h>
#include <vector>

#define CHECK(call) check((call), #call)

constexpr int kWidth = 8192, kHeight = 4096, kCells = kWidth * kHeight;
constexpr int kSteps = 100, kSweeps = 24, kSources = 4096;
constexpr int kBlocks = 1024, kThreads = 256;
constexpr int kBins = 96, kHistogramThreads = 128;

struct Measurements {
    float sums[kBlocks], peaks[kBlocks];
    unsigned bins[kBins];
};

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

__global__ void add_heat(float *plate, const float *heat) {
    const int source = blockIdx.x * blockDim.x + threadIdx.x;
    plate[source * (kCells / kSources - 1)] += heat[source];
}

// The plate wraps around at its edges, so no heat is lost.
__global__ void diffuse(const float *from, float *to) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const auto at = [=](unsigned column, unsigned row) { return from[row % kHeight * kWidth + column % kWidth]; };
    to[y * kWidth + x] = 0.5f * at(x, y) + 0.125f * (at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1));
}

template <typename Combine> __global__ void reduce(const float *plate, float *per_block) {
    __shared__ float values[kThreads];
    const Combine combine{};
    float value = 0;
    for (int i = blockIdx.x * kThreads + threadIdx.x; i < kCells; i += gridDim.x * kThreads)
        value = combine(value, plate[i]);
    values[threadIdx.x] = value;
    for (unsigned half = kThreads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) per_block[blockIdx.x] = values[0];
}

// Bins for each thread avoid contention, but take 48 KiB a block: shared memory limits this kernel's occupancy.
__global__ void histogram(const float *plate, unsigned *bins) {
    __shared__ unsigned own[kBins][kHistogramThreads];
    for (int bin = 0; bin < kBins; bin++) own[bin][threadIdx.x] = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kCells; i += gridDim.x * blockDim.x)
        own[min(static_cast<int>(plate[i]), kBins - 1)][threadIdx.x]++;
    __syncthreads();
    if (threadIdx.x >= kBins) return;
    unsigned count = 0;
    for (int thread = 0; thread < kHistogramThreads; thread++) count += own[threadIdx.x][thread];
    atomicAdd(&bins[threadIdx.x], count);
}

static void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "pipeline: %s: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

struct Range {
    explicit Range(const char *name) { nvtxRangePushA(name); }
    ~Range() { nvtxRangePop(); }
};

struct Pipeline {
    cudaStream_t stream;
    cudaGraphExec_t sweeps;
    float *plate, *spare, *heat, *pinned_heat;
    Measurements *measured, *pinned_measured;
    double heat_put_in = 0;

    Pipeline() {
        allocate();
        load_plate();
        capture_sweeps();
    }

    ~Pipeline() {
        CHECK(cudaGraphExecDestroy(sweeps));
        for (float *buffer : {plate, spare, heat}) CHECK(cudaFree(buffer));
        CHECK(cudaFree(measured));
        CHECK(cudaFreeHost(pinned_heat));
        CHECK(cudaFreeHost(pinned_measured));
        CHECK(cudaStreamDestroy(stream));
    }

    void allocate() {
        const Range range("allocate");
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaMalloc(&plate, kCells * sizeof(float)));
        CHECK(cudaMalloc(&spare, kCells * sizeof(float)));
        CHECK(cudaMalloc(&heat, kSources * sizeof(float)));
        CHECK(cudaMalloc(&measured, sizeof(Measurements)));
        CHECK(cudaMallocHost(&pinned_heat, kSources * sizeof(float)));
        CHECK(cudaMallocHost(&pinned_measured, sizeof(Measurements)));
    }

    // A copy from ordinary, pageable memory: the slow kind.
    void load_plate() {
        const Range range("load plate");
        std::vector<float> start(kCells);
        for (int i = 0; i < kCells; i++) heat_put_in += start[i] = 20 + i % kWidth / 1024;
        CHECK(cudaMemcpyAsync(plate, start.data(), kCells * sizeof(float), cudaMemcpyHostToDevice, stream));
        CHECK(cudaStreamSynchronize(stream));
    }

    void capture_sweeps() {
        const dim3 block(64, 4), grid(kWidth / block.x, kHeight / block.y);
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int sweep = 0; sweep < kSweeps; sweep += 2) {
            diffuse<<<grid, block, 0, stream>>>(plate, spare);
            diffuse<<<grid, block, 0, stream>>>(spare, plate);
        }
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&sweeps, graph));
        CHECK(cudaGraphDestroy(graph));
    }

    void warm(int step) {
        const Range range("add heat");
        for (int i = 0; i < kSources; i++) heat_put_in += pinned_heat[i] = 100 * ((i + step) % 50);
        CHECK(cudaMemcpyAsync(heat, pinned_heat, kSources * sizeof(float), cudaMemcpyHostToDevice, stream));
        add_heat<<<kSources / kThreads, kThreads, 0, stream>>>(plate, heat);
    }

    void spread() {
        const Range range("diffuse");
        CHECK(cudaGraphLaunch(sweeps, stream));
    }

    void measure() {
        const Range range("measure");
        CHECK(cudaMemsetAsync(measured, 0, sizeof(Measurements), stream));
        reduce<Sum><<<kBlocks, kThreads, 0, stream>>>(plate, measured->sums);
        reduce<Max><<<kBlocks, kThreads, 0, stream>>>(plate, measured->peaks);
        histogram<<<kBlocks, kHistogramThreads, 0, stream>>>(plate, measured->bins);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(pinned_measured, measured, sizeof(Measurements), cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
};

int main() {
    int gpus = 0;
    const cudaError_t status = cudaGetDeviceCount(&gpus);
    if (status != cudaSuccess || gpus == 0) {
        fprintf(stderr, "pipeline: this example needs an NVIDIA GPU and its driver, and found none that works (%s)\n",
                cudaGetErrorName(status));
        return 1;
    }

    Pipeline pipeline;
    for (int step = 0; step < kSteps; step++) {
        const Range range("step");
        pipeline.warm(step);
        pipeline.spread();
        pipeline.measure();
    }

    const Measurements &last = *pipeline.pinned_measured;
    const double heat = std::accumulate(last.sums, last.sums + kBlocks, 0.0);
    const long cells = std::accumulate(last.bins, last.bins + kBins, 0L);
    const bool right = std::abs(heat / pipeline.heat_put_in - 1) < 1e-3 && cells == kCells;
    printf("pipeline: %d steps, mean %.2f degrees, peak %.2f; %s\n", kSteps, heat / kCells,
           *std::max_element(last.peaks, last.peaks + kBlocks), right ? "heat is conserved" : "THE RESULT IS WRONG");
    return right ? 0 : 1;
}
