// Programs that press on a tracer: `streams`, `updates` or `full`. Each prints a result that any stray write, lost
// launch or changed order would alter.
#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <string>
#include <thread>
#include <vector>

#include "common.cuh"

extern "C" __global__ void stir(unsigned *value, unsigned by) { *value = *value * 31 + by; }
extern "C" __global__ void shake(unsigned *value, unsigned by) { *value = *value * 17 ^ by; }

static cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaGraph_t capture(cudaStream_t stream, void (*kernel)(unsigned *, unsigned), unsigned *value, unsigned by) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    stir<<<1, 1, 0, stream>>>(value, 1);
    CHECK(cudaMemsetAsync(value + 1, 0, sizeof *value, stream));
    kernel<<<1, 1, 0, stream>>>(value, by);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

static unsigned *new_values(size_t count) {
    unsigned *values;
    CHECK(cudaMalloc(&values, count * sizeof *values));
    CHECK(cudaMemset(values, 0, count * sizeof *values));
    CHECK(cudaDeviceSynchronize());
    return values;
}

// 3,000 launches and 300 replays of two kernels.
static void work(cudaStream_t stream, cudaGraphExec_t graph, unsigned *value) {
    for (unsigned i = 1; i <= 3000; i++) {
        stir<<<1, 1, 0, stream>>>(value, i);
        if (i % 10 == 0) CHECK(cudaGraphLaunch(graph, stream));
        if (i % 1000 == 0) CHECK(cudaStreamSynchronize(stream));
    }
}

// Sixteen threads, each with a stream and a graph of its own.
static unsigned streams() {
    unsigned *values = new_values(32), result = 0;
    std::vector<std::thread> threads;
    for (unsigned n = 0; n < 16; n++)
        threads.emplace_back([=] {
            nvtxRangePushA(("thread " + std::to_string(n)).c_str());
            cudaStream_t stream = new_stream();
            work(stream, instantiate(capture(stream, shake, values + 2 * n, n)), values + 2 * n);
            CHECK(cudaStreamDestroy(stream));
            nvtxRangePop();
        });
    for (std::thread &thread : threads) thread.join();
    for (unsigned n = 0; n < 16; n++) result = result * 3 + read_counter(values + 2 * n);
    return result;
}

// As llama.cpp does for each token: capture again, and update the graph while its last replay may still run.
static unsigned updates() {
    unsigned *value = new_values(2);
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(capture(stream, stir, value, 0));
    for (unsigned i = 0; i < 9000; i++) {
        cudaGraph_t graph = capture(stream, i % 3 ? stir : shake, value, i);
        cudaGraphExecUpdateResultInfo outcome;
        CHECK(cudaGraphExecUpdate(executable, graph, &outcome));
        CHECK(cudaGraphDestroy(graph));
        CHECK(cudaGraphLaunch(executable, stream));
    }
    return read_counter(value);
}

// Takes all the memory that it can get, prints how much, and works. It works again at each line of stdin.
static unsigned full() {
    unsigned *value = new_values(2);
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = instantiate(capture(stream, shake, value, 5));
    work(stream, graph, value);
    size_t taken = 0;
    for (size_t bytes = size_t{16} << 30; bytes >= size_t{2} << 20; bytes /= 2)
        for (void *block; cudaMalloc(&block, bytes) == cudaSuccess;) taken += bytes;
    cudaGetLastError();
    do {
        work(stream, graph, value);
        printf("taken %zu\n", taken);
        fflush(stdout);
    } while (getchar() != EOF);
    return read_counter(value);
}

int main(int count, char **arguments) {
    const std::string scene = count == 2 ? arguments[1] : "";
    unsigned (*run)() = scene == "streams" ? streams : scene == "updates" ? updates : scene == "full" ? full : nullptr;
    if (!run) return 2;
    printf("result %u\n", run());
}
