"""Runs the Triton kernel `advance` 37 times."""

import torch
import triton
import triton.language as tl


@triton.jit
def advance(values, BLOCK: tl.constexpr):
    cells = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(cells, tl.load(cells) + 1)


values = torch.arange(1024, dtype=torch.float32, device="cuda")
for _ in range(37):
    advance[(4,)](values, BLOCK=256)  # launch
print("result", values.sum().item())
