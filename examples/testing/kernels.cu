// Pairs of kernels that do the same work. The tests beside this file show how the code of each pair differs.
#include <cuda_fp16.h>

// test_restrict.py

__global__ void sums_restrict(const int *__restrict__ a, const int *__restrict__ b, int *__restrict__ out) {
    out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
    out[threadIdx.x + blockDim.x] = a[threadIdx.x] - b[threadIdx.x];
}

__global__ void sums_plain(const int *a, const int *b, int *out) {
    out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
    out[threadIdx.x + blockDim.x] = a[threadIdx.x] - b[threadIdx.x];
}

// test_alignment.py

struct alignas(16) AlignedPixel {
    float red, green, blue, alpha;
};

struct Pixel {
    float red, green, blue, alpha;
};

__global__ void copy_aligned(const AlignedPixel *in, AlignedPixel *out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void copy_plain(const Pixel *in, Pixel *out) { out[threadIdx.x] = in[threadIdx.x]; }

// test_reduction.py

__global__ void count(const int *keys, int *counts) { atomicAdd(&counts[keys[threadIdx.x]], 1); }

__global__ void count_and_rank(const int *keys, int *counts, int *ranks) {
    ranks[threadIdx.x] = atomicAdd(&counts[keys[threadIdx.x]], 1);
}

// test_half.py

__global__ void scale_half(__half *values, __half factor) { values[threadIdx.x] *= factor; }
__global__ void scale_float(__half *values, float factor) { values[threadIdx.x] = float(values[threadIdx.x]) * factor; }
__global__ void clamp_half(__half *values, __half least) { values[threadIdx.x] = __hmax(values[threadIdx.x], least); }
