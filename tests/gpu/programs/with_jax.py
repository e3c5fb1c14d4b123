"""Runs one fused kernel 37 times. Given a folder, does so under JAX's profiler and prints what that saw on the GPU."""

import contextlib
import json
import sys
from collections import Counter
from pathlib import Path

import jax
import numpy as np


@jax.jit
def advance(x):
    return x * 0.5 + 1


values = jax.device_put(np.arange(1024, dtype=np.float32), jax.devices("gpu")[0]).block_until_ready()
compiled = advance.lower(values).compile()
with jax.profiler.trace(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext():
    for _ in range(37):
        values = compiled(values)  # launch
    values.block_until_ready()
print("result", np.asarray(values).sum())

if sys.argv[1:]:
    (file,) = Path(sys.argv[1]).rglob("*.xplane.pb")
    profile = jax.profiler.ProfileData.from_file(str(file))
    lines = [line for plane in profile.planes if plane.name.startswith("/device:GPU") for line in plane.lines]
    seen = Counter(event.name for line in lines if line.name.startswith("Stream") for event in line.events)
    print("profiled", json.dumps(seen))
