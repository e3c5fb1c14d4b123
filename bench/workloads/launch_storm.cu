// The worst case for a tracer: kernels so short that the launch is all the cost.
//
//   launch_storm KERNELS_PER_STEP [COMMANDS REPLIES]
//
// A worker with the workloads `stream_storm` and `graph_storm`; docs/benchmark.md has the protocol. The kernels count
// themselves on the GPU, so the last reply holds the exact number that ran.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unistd.h>
#include <vector>

#define CHECK(call) check((call), #call)

constexpr int kGraphNodes = 500;

__global__ void tick(unsigned long long *count) { ++*count; }

[[noreturn]] static void fail(const char *what, const char *why) {
    fprintf(stderr, "launch_storm: %s: %s\n", what, why);
    exit(1);
}

static void check(cudaError_t status, const char *call) {
    if (status != cudaSuccess) fail(call, cudaGetErrorString(status));
}

static long long monotonic_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct Storm {
    int kernels_per_step;
    unsigned long long *count = nullptr;
    cudaStream_t stream = nullptr;
    cudaGraphExec_t graph = nullptr;

    explicit Storm(int kernels) : kernels_per_step(kernels) {
        CHECK(cudaMalloc(&count, sizeof *count));
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaMemsetAsync(count, 0, sizeof *count, stream));
    }

    void launch(int kernels) {
        for (int i = 0; i < kernels; i++) tick<<<1, 1, 0, stream>>>(count);
        CHECK(cudaGetLastError());
    }

    void capture() {
        cudaGraph_t captured;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        launch(kGraphNodes);
        CHECK(cudaStreamEndCapture(stream, &captured));
        CHECK(cudaGraphInstantiate(&graph, captured));
    }

    long long step_ns(bool as_graph) {
        const long long start = monotonic_ns();
        if (as_graph) {
            for (int i = 0; i < kernels_per_step / kGraphNodes; i++) CHECK(cudaGraphLaunch(graph, stream));
        } else {
            launch(kernels_per_step);
        }
        CHECK(cudaStreamSynchronize(stream));
        return monotonic_ns() - start;
    }
};

static void run_turn(Storm &storm, const char *workload, unsigned warm_up, unsigned steps, FILE *replies) {
    const bool as_graph = strcmp(workload, "graph_storm") == 0;
    if (!as_graph && strcmp(workload, "stream_storm") != 0) fail(workload, "no such workload");
    if (as_graph && !storm.graph) storm.capture();

    std::vector<long long> times(steps);
    for (unsigned i = 0; i < warm_up; i++) storm.step_ns(as_graph);
    for (long long &time : times) time = storm.step_ns(as_graph);

    fputs("{\"step_ns\":[", replies);
    for (unsigned i = 0; i < steps; i++) fprintf(replies, "%s%lld", i ? "," : "", times[i]);
    fputs("]}\n", replies);
}

int main(int argc, char **argv) {
    const int kernels_per_step = argc == 2 || argc == 4 ? atoi(argv[1]) : 0;
    if (kernels_per_step <= 0 || kernels_per_step % kGraphNodes)
        fail("usage", "launch_storm KERNELS_PER_STEP [COMMANDS REPLIES], with a multiple of 500 kernels");
    FILE *commands = argc == 4 ? fopen(argv[2], "r") : stdin;
    FILE *replies = argc == 4 ? fopen(argv[3], "w") : stdout;
    if (!commands || !replies) fail(argv[commands ? 3 : 2], "cannot be opened");
    setvbuf(replies, nullptr, _IOLBF, 0);

    Storm storm(kernels_per_step);
    fprintf(replies, "{\"pid\":%d}\n", getpid());

    char line[128], workload[32];
    unsigned warm_up, steps;
    while (fgets(line, sizeof line, commands) && strcmp(line, "quit\n") != 0) {
        if (sscanf(line, "run %31s %u %u", workload, &warm_up, &steps) != 3) fail("unknown command", line);
        run_turn(storm, workload, warm_up, steps, replies);
    }

    unsigned long long kernels;
    CHECK(cudaMemcpy(&kernels, storm.count, sizeof kernels, cudaMemcpyDeviceToHost));
    fprintf(replies, "{\"kernels\":%llu,\"last_statement_ns\":%lld}\n", kernels, monotonic_ns());
}
