// The listings beside this file are of `loops` and `choose`, built here with `nvcc -cubin -lineinfo -arch=sm_90`.
__device__ __noinline__ float halve(float x) { return x > 1 ? x / 2 : x; }

__device__ inline float square(float x) { return x * x; }

extern "C" __global__ void loops(const float4 *__restrict__ in, float *out, int rows, int columns) {
    float sum = 0;
#pragma unroll 1
    for (int row = 0; row < rows; row++) {
#pragma unroll 1
        for (int column = 0; column < columns; column++) {
            const float4 four = in[row * columns + column];
            sum += square(four.x) + four.y * four.z + four.w;
        }
    }
    atomicAdd(out, halve(sum));
}

__global__ void choose(int *p, double *d) {
    switch (p[0]) {
    case 0: p[1] = 3; break;
    case 1: p[7] = p[3]; break;
    case 2: d[2] = d[1] * 3; break;
    case 3: p[9]++; break;
    }
}

// More values than its 32 registers hold.
__global__ void __launch_bounds__(1024, 2) spill(volatile float *p) {
    float values[32];
#pragma unroll
    for (int i = 0; i < 32; i++) values[i] = p[i];
#pragma unroll
    for (int i = 0; i < 32; i++) p[i] = values[31 - i];
}

// Local memory, but no spill.
__global__ void indexed(int *p) {
    int values[64];
    for (int i = 0; i < p[0]; i++) values[i % 64] = p[i];
    p[1] = values[p[2]];
}
