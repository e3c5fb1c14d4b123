// For line tables: calls inlined from a header, one that is not, and a division, which the compiler makes a routine.
#include "lines.h"

__device__ __noinline__ float apart(float x) {
    return x * x + 3.0f;
}

extern "C" __global__ void first(float *out, const float *in) {
    int i = threadIdx.x;
    float v = both(in, i);
    out[i] = apart(v) / v;
}

extern "C" __global__ void second(float *out) {
    out[threadIdx.x] = 1.0f;
}
