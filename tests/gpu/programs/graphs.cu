// Graphs that are built by hand, nested and changed after instantiation. Each scene is a range.
#include <nvtx3/nvToolsExt.h>

#include <vector>

#include "common.cuh"

__global__ void first(unsigned *counter) { atomicAdd(counter, 1); }
__global__ void second(unsigned *counter) { atomicAdd(counter, 1); }
__global__ void third(unsigned *counter) { atomicAdd(counter, 1); }
__global__ void fourth(unsigned *counter) { atomicAdd(counter, 1); }
__global__ void other(unsigned *counter) { atomicAdd(counter, 1); }

using Kernel = void (*)(unsigned *);
using Nodes = std::vector<cudaGraphNode_t>;

static unsigned *counter;
static char *bytes;
static cudaStream_t stream;

static cudaKernelNodeParams describe(Kernel kernel, unsigned blocks = 1) {
    static void *arguments[] = {&counter};
    return {reinterpret_cast<void *>(kernel), dim3(blocks), dim3(32), 0, arguments, nullptr};
}

static cudaGraphNode_t add(cudaGraph_t graph, Kernel kernel, const Nodes &after = {}) {
    cudaGraphNode_t node;
    const cudaKernelNodeParams parameters = describe(kernel);
    CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
}

static cudaGraph_t new_graph() {
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    return graph;
}

static cudaGraph_t chain(Kernel a, Kernel b) {
    cudaGraph_t graph = new_graph();
    add(graph, b, {add(graph, a)});
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

static void launch(const char *scene, cudaGraphExec_t executable) {
    nvtxRangePushA(scene);
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    nvtxRangePop();
}

static void mixed() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t fill, copy, join;
    cudaMemsetParams filling = {bytes, 0, 7, 4, 64, 1};
    CHECK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &fill, 1, bytes + 1024, bytes, 128, cudaMemcpyDeviceToDevice));
    const Nodes both = {copy, add(graph, first, {fill})};
    CHECK(cudaGraphAddEmptyNode(&join, graph, both.data(), both.size()));
    add(graph, second, {join});
    cudaGraphExec_t executable = instantiate(graph);
    launch("mixed", executable);
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, copy, bytes + 1024, bytes, 64, cudaMemcpyDeviceToDevice));
    launch("set_copy", executable);
}

static void nested() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t head = add(graph, first), child;
    CHECK(cudaGraphAddChildGraphNode(&child, graph, &head, 1, chain(second, third)));
    add(graph, fourth, {child});
    cudaGraphExec_t executable = instantiate(graph);
    launch("nested", executable);
    CHECK(cudaGraphExecChildGraphNodeSetParams(executable, child, chain(other, third)));
    launch("set_child", executable);
    launch("cloned", [&] {
        cudaGraph_t clone;
        CHECK(cudaGraphClone(&clone, graph));
        return instantiate(clone);
    }());
}

static void changed() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t head = add(graph, first), tail = add(graph, second, {head});
    cudaGraphExec_t executable = instantiate(graph);
    launch("chain", executable);
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(executable, chain(first, third), &outcome));
    launch("updated", executable);
    const cudaKernelNodeParams parameters = describe(other, 3);
    CHECK(cudaGraphExecKernelNodeSetParams(executable, head, &parameters));
    launch("set_kernel", executable);
    CHECK(cudaGraphNodeSetEnabled(executable, tail, 0));
    launch("disabled", executable);
    CHECK(cudaGraphExecDestroy(executable));
}

static void captured_with_allocation_and_overlap() {
    cudaGraph_t graph;
    void *memory;
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    overlap.val.programmaticStreamSerializationAllowed = major >= 9;
    const cudaLaunchConfig_t config = {dim3(1), dim3(32), 0, stream, &overlap, 1};
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&memory, 4096, stream));
    first<<<1, 32, 0, stream>>>(counter);
    CHECK(cudaLaunchKernelEx(&config, second, counter));
    CHECK(cudaFreeAsync(memory, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    launch("overlap", instantiate(graph));
}

int main() {
    counter = new_counter();
    CHECK(cudaMalloc(&bytes, 4096));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    mixed();
    nested();
    changed();
    captured_with_allocation_and_overlap();
    printf("result %u\n", read_counter(counter));
}
