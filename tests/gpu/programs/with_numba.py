"""Runs the Numba kernel `advance` 37 times."""

import numpy as np
from numba import cuda


@cuda.jit
def advance(values):
    values[cuda.grid(1)] += 1


values = cuda.to_device(np.arange(1024, dtype=np.float32))
for _ in range(37):
    advance[4, 256](values)
print("result", values.copy_to_host().sum())
