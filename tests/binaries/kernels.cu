// Kernels that between them have every figure. make.sh builds the files beside this one.
#ifdef __CUDA_ARCH__
#define ARCH __CUDA_ARCH__
#else
#define ARCH 1000
#endif

__constant__ float table[64];
__device__ int counter, seeded[4] = {1, 2, 3, 4};

extern "C" __global__ void plain(float *a, int n, char c, double d) {
    a[threadIdx.x] += table[n] + c + (float)d + seeded[n];
    atomicAdd(&counter, 1);
}

template <int N> __global__ void __launch_bounds__(128, 2) tiled(float *a) {
    __shared__ float tile[N];
    tile[threadIdx.x] = a[threadIdx.x];
    __syncthreads();
    asm volatile("bar.sync 2;");
    a[0] = tile[N - 1 - threadIdx.x];
}
template __global__ void tiled<2048>(float *);

__global__ void stacked(float *a, int n) {
    volatile float local[100];
    local[n] = 1;
    a[0] = local[n + 1];
}

#ifdef EVERYTHING
struct Big {
    char bytes[20000];
};
__global__ void big(const __grid_constant__ Big in, char *out) { *out = in.bytes[*out]; }

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static __global__ void hidden(int *a) { *a = 2; }
void *address_of_hidden() { return (void *)hidden; }

__global__ void recursive(int *a) { *a = fibonacci(*a); }

#if ARCH >= 900
__global__ void __cluster_dims__(2, 1, 1) clustered(int *a) { *a = 1; }
#endif
#endif
