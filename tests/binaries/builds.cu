// Two builds of one file, for diff and check: the second has WORSE defined.
__global__ void steady(int *a) { *a = 1; }

#ifdef WORSE
#define EXTRA_PARAMETER , int
#define LIVE 12
#define BOUNDS __launch_bounds__(1024, 2)
struct Quad {
    float x, y, z, w;
};
__global__ void added(int *a) { *a = 2; }
__global__ void lighter(const float4 *in, float4 *out) { out[0] = in[0]; }
#else
#define EXTRA_PARAMETER
#define LIVE 2
#define BOUNDS
using Quad = float4;
__global__ void removed(int *a) { *a = 3; }
__global__ void lighter(const float4 *in, float4 *out) { out[0] = in[0], out[2] = in[2]; }
#endif

extern "C" __global__ void sum(const Quad *in, float *out) {
    const Quad quad = in[threadIdx.x];
    *out = quad.x + quad.y + quad.z + quad.w;
}

template <int N> __device__ void reverse(volatile float *a) {
    float live[N];
    for (int i = 0; i < N; i++) live[i] = a[i];
    for (int i = 0; i < N; i++) a[i] = live[N - 1 - i];
}

__global__ void hungry(float *a EXTRA_PARAMETER) { reverse<LIVE>(a); }
__global__ void BOUNDS squeezed(float *a) { reverse<32>(a); }
