"""Profiles two copies of a matrix with PyTorch, one of which reads across its rows. It needs a GPU and its counters.

Run it with `python examples/profile_kernels.py`. It records into warptape-out.
"""

import torch
import warptape

# It starts before CUDA does, so that one launch of each kernel is enough.
with warptape.profile(kernel="elementwise_kernel") as recording:
    matrix = torch.empty(4096, 4096, device="cuda")
    with warptape.scope("along"):
        matrix.neg()
    with warptape.scope("across"):
        matrix.t().contiguous()

for sentence in recording.missing:
    print(sentence)
for kernel in recording.tape.profile:
    for launch in kernel.measurements:
        if "load_efficiency_percent" in launch:
            print(
                f"{launch.scope}: uses {launch['load_efficiency_percent']:.0f}% of what it loads. {launch.bottleneck}"
            )
