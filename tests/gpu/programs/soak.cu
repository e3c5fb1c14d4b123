// soak KERNELS [NODE...]: replays a graph of kernels and of the other nodes that are named, until that many have run.
// Each of its twenty laps is a range, after which it prints its own memory.
#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include "common.cuh"

enum { LAPS = 20, GROUPS = 5, GROUP_KERNELS = 100, GRAPH_KERNELS = GROUPS * GROUP_KERNELS, BYTES = 4096 };

__global__ void tick(unsigned *counter) { atomicAdd(counter, 1); }

static cudaStream_t stream;
static cudaEvent_t event;
static char *device, *host;

static cudaError_t copy(void *to, const void *from) {
    return cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, stream);
}

static cudaError_t allocate_and_free() {
    void *memory;
    CHECK(cudaMallocAsync(&memory, BYTES, stream));
    return cudaFreeAsync(memory, stream);
}

static const struct {
    const char *name;
    cudaError_t (*add)();
} nodes[] = {
    {"copy", [] { return copy(device + BYTES, device); }},
    {"upload", [] { return copy(device, host); }},
    {"download", [] { return copy(host, device); }},
    {"host_copy", [] { return copy(host + BYTES, host); }},
    {"memset", [] { return cudaMemsetAsync(device, 1, BYTES, stream); }},
    {"memset_2d", [] { return cudaMemset2DAsync(device, 64, 1, 33, 16, stream); }},
    {"event", [] { return cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal); }},
    {"allocation", allocate_and_free},
};

static void add_node(const char *name) {
    for (const auto &node : nodes)
        if (strcmp(name, node.name) == 0) return CHECK(node.add());
    check(cudaErrorInvalidValue, name);
}

static cudaGraphExec_t capture(unsigned *counter, char **names) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int group = 0; group < GROUPS; group++) {
        for (char **name = names; *name && group == 2; name++) add_node(*name);
        for (int i = 0; i < GROUP_KERNELS; i++) tick<<<1, 1, 0, stream>>>(counter);
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

// The GPU's figure is that of all processes.
static void print_memory() {
    size_t free_bytes, total_bytes, pages = 0;
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*u %zu", &pages) != 1) exit(1);
    fclose(statm);
    printf("memory %zu %zu\n", pages * sysconf(_SC_PAGESIZE), total_bytes - free_bytes);
    fflush(stdout);
}

int main(int count, char **arguments) {
    if (count < 2) return 2;
    unsigned *counter = new_counter();
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaMalloc(&device, 2 * BYTES));
    CHECK(cudaMallocHost(&host, 2 * BYTES));
    cudaGraphExec_t graph = capture(counter, arguments + 2);
    for (int lap = 1; lap <= LAPS; lap++) {
        nvtxRangePushA(lap < LAPS ? "lap" : "last lap");
        for (long replay = 1; replay <= atol(arguments[1]) / LAPS / GRAPH_KERNELS; replay++) {
            CHECK(cudaGraphLaunch(graph, stream));
            if (replay % 10 == 0) CHECK(cudaStreamSynchronize(stream));
        }
        CHECK(cudaStreamSynchronize(stream));
        nvtxRangePop();
        print_memory();
    }
    printf("result %u\n", read_counter(counter));
}
