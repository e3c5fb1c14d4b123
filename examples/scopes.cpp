// The C++ guards: a recording, scopes, and a span for each request, which another thread serves.
//
//   libraries=$(pkg-config --variable=libdir warptape)
//   nvcc -x cu scopes.cpp -o scopes $(pkg-config --cflags --libs warptape) -Xlinker -rpath=$libraries
//   ./scopes run && warptape report run
//
// With c++ -pthread in place of nvcc -x cu, it computes on the host.
#include <cstdio>
#include <thread>
#include <utility>
#include <warptape/warptape.hpp>

constexpr int kRequests = 8, kValues = 1 << 20;

#ifdef __CUDACC__
__device__ float values[kValues];

__global__ void scale(float factor) { values[blockIdx.x * blockDim.x + threadIdx.x] *= factor; }

static void compute(float factor) {
    scale<<<kValues / 256, 256>>>(factor);
    cudaDeviceSynchronize();
}
#else
static void compute(float factor) {
    thread_local std::vector<float> values(kValues, 1);
    for (float &value : values) value *= factor;
}
#endif

// The span ends here, on another thread than it began on.
static void serve(warptape::Span request, int number) {
    wt_span_switch(request.id());
    if (number % 2) {
        WT_SCOPE("shrink");
        compute(0.5f);
    } else {
        WT_SCOPE("grow");
        compute(2);
    }
    wt_span_switch(0);
}

int main(int argc, char **argv) try {
    warptape::Recording recording(argc > 1 ? argv[1] : "", {"max-size=100M"});
    {
        WT_SCOPE("warm up");
        compute(1);
    }
    {
        WT_SCOPE("serve");
        std::vector<std::thread> workers;
        for (int number = 0; number < kRequests; number++) {
            warptape::Span request("request", "number " + std::to_string(number));
            workers.emplace_back(serve, std::move(request), number);
        }
        for (std::thread &worker : workers) worker.join();
    }
    std::printf("recorded %s\n", recording.stop().path);
    return 0;
} catch (const warptape::Error &error) {
    std::fprintf(stderr, "scopes: %s\n", error.what());
    return 1;
}
