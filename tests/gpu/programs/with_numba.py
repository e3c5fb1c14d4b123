"""Runs the Numba kernel `advance` 37 times."""

import numpy as np
from numba import cuda

# Some releases of numba-cuda still look up aliases that NumPy has dropped.
for alias, name in {"row_stack": "vstack", "trapz": "trapezoid", "in1d": "isin"}.items():
    vars(np).setdefault(alias, vars(np).get(name))


@cuda.jit
def advance(values):
    values[cuda.grid(1)] += 1


values = cuda.to_device(np.arange(1024, dtype=np.float32))
for _ in range(37):
    advance[4, 256](values)  # launch
print("result", values.copy_to_host().sum())
