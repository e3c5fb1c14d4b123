"""cuBLAS's large bfloat16 matrix product, which has no fault, and a Triton kernel whose load is strided."""

import torch
import triton
import triton.language as tl

SIDE = 8192


@triton.jit
def gather_columns(source, target, SIDE: tl.constexpr, BLOCK: tl.constexpr):
    cells = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + cells % SIDE * SIDE + cells // SIDE)  # uncoalesced_access
    tl.store(target + cells, values)


ones = torch.ones(SIDE, SIDE, dtype=torch.bfloat16, device="cuda")
assert (ones @ ones)[-1, -1].item() == SIDE

matrix = torch.rand(SIDE, SIDE, device="cuda")
transposed = torch.empty_like(matrix)
gather_columns[(SIDE * SIDE // 256,)](matrix, transposed, SIDE=SIDE, BLOCK=256)
assert torch.equal(transposed[5].cpu(), matrix[:, 5].cpu())
print("ok")
