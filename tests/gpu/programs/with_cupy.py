"""Runs the CuPy kernel `advance` 37 times, between kernels of CuPy's own."""

import cupy

SOURCE = 'extern "C" __global__ void advance(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }'

advance = cupy.RawKernel(SOURCE, "advance")
values = cupy.arange(1024, dtype=cupy.float32)
for _ in range(37):
    advance((4,), (256,), (values,))  # launch
print("result", (values * 2).get().sum())
