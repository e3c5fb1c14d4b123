// One kernel copies a million integers twice: in order, and then with neighbouring threads 128 bytes apart.
#include <cstdio>

#include <nvtx3/nvToolsExt.h>

constexpr unsigned kCount = 1 << 20, kBlock = 256;

__global__ void gather(const int *in, int *out, unsigned stride) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * stride % kCount];
}

static void copy(const char *scope, const int *in, int *out, unsigned stride) {
    nvtxRangePushA(scope);
    gather<<<kCount / kBlock, kBlock>>>(in, out, stride);
    nvtxRangePop();
}

int main() {
    int *values = nullptr;
    cudaError_t error = cudaMalloc(&values, 2 * kCount * sizeof *values);
    if (!error) {
        nvtxRangePushA("copies");
        copy("dense", values, values + kCount, 1);
        copy("strided", values, values + kCount, 32);
        nvtxRangePop();
        error = cudaDeviceSynchronize();
    }
    if (error) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}
