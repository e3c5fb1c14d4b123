"""Keeps up the load that each line of stdin names, in steps of that name, until the next line."""

import select
import sys
import time

import torch

matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
product = torch.empty_like(matrix)
vector = torch.zeros(1 << 28, device="cuda")
pinned = torch.zeros(1 << 26).pin_memory()
LOADS = {
    "tensor": lambda: torch.mm(matrix, matrix, out=product),
    "dram": lambda: vector.add_(1),
    "upload": lambda: vector[: len(pinned)].copy_(pinned, non_blocking=True),
}
CALLS = 16

for load in LOADS.values():
    load()
torch.cuda.synchronize()
print("uuid", torch.cuda.get_device_properties(0).uuid, flush=True)
while kind := sys.stdin.readline().strip():
    print("running", kind, flush=True)
    if kind == "idle":
        continue
    steps, start = 0, time.monotonic()
    while not select.select([sys.stdin], [], [], 0)[0]:
        with torch.cuda.nvtx.range(kind):
            for _ in range(CALLS):
                LOADS[kind]()
            torch.cuda.synchronize()
        steps += 1
    print("steps", steps, flush=True)
    if kind == "upload":
        print("upload", steps * CALLS * pinned.nbytes / (time.monotonic() - start), flush=True)
