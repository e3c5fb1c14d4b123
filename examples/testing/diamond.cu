// Four kernels on two streams: `left` and `right` both follow `top`, and `bottom` follows both. They run once as they
// are, and twice as a captured graph.
#include <cstdio>
#include <cstdlib>

#include <nvtx3/nvToolsExt.h>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        if (cudaError_t error = (call)) {                                                                              \
            std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                                        \
            std::exit(1);                                                                                              \
        }                                                                                                              \
    } while (0)

__global__ void top(int *values) { values[0] = 1; }
__global__ void left(int *values) { values[1] = values[0] + 1; }
__global__ void right(int *values) { values[2] = values[0] + 2; }
__global__ void bottom(int *values) { values[3] = values[1] * values[2]; }

struct Scope {
    explicit Scope(const char *name) { nvtxRangePushA(name); }
    ~Scope() { nvtxRangePop(); }
};

static cudaStream_t first, second;
static cudaEvent_t forked, joined;

static void diamond(int *values) {
    top<<<1, 1, 0, first>>>(values);
    CHECK(cudaEventRecord(forked, first));
    CHECK(cudaStreamWaitEvent(second, forked));
    left<<<1, 1, 0, first>>>(values);
    right<<<1, 1, 0, second>>>(values);
    CHECK(cudaEventRecord(joined, second));
    CHECK(cudaStreamWaitEvent(first, joined));
    bottom<<<1, 1, 0, first>>>(values);
}

static int run_on_streams(int *values) {
    Scope scope("streams");
    int result = 0;
    diamond(values);
    CHECK(cudaMemcpyAsync(&result, values + 3, sizeof result, cudaMemcpyDeviceToHost, first));
    CHECK(cudaStreamSynchronize(first));
    return result;
}

static void run_as_graph(int *values) {
    Scope scope("graph");
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    diamond(values);
    CHECK(cudaStreamEndCapture(first, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int launch = 0; launch < 2; launch++) CHECK(cudaGraphLaunch(executable, first));
    CHECK(cudaStreamSynchronize(first));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

int main() {
    CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&forked, cudaEventDisableTiming));
    CHECK(cudaEventCreateWithFlags(&joined, cudaEventDisableTiming));
    Scope scope("diamond");
    int *values;
    CHECK(cudaMalloc(&values, 4 * sizeof *values));
    std::printf("%d\n", run_on_streams(values));
    run_as_graph(values);
    CHECK(cudaFree(values));
}
