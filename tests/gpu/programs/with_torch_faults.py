"""A training loop, healthy or with one fault: with_torch_faults.py SCENE"""

import sys
import time

import torch
import triton
import triton.language as tl

STEPS = 24
SCENE = sys.argv[1]
WIDTH, LAYERS, ROWS = (64, 24, 8) if SCENE == "launch_bound" else (4096, 4, 4096)


class SlowSamples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        time.sleep(0.15)
        return torch.ones(WIDTH)


def batches():
    if SCENE == "input_starvation":
        return (sample.cuda().repeat(ROWS, 1) for sample in torch.utils.data.DataLoader(SlowSamples()))
    return [torch.randn(ROWS, WIDTH, device="cuda")] * STEPS


def train():
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    kept = []
    for batch in batches():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        if SCENE == "memory_leak":
            kept.append(batch.clone())
            torch.cuda.synchronize()


def read_back():
    values = torch.ones(1 << 25, device="cuda")
    for _ in range(50 * STEPS):
        values.mul_(1.0)
        values[0].item()  # needless_sync


def autotune():
    @triton.autotune([triton.Config({"BLOCK": 256 * warps}, num_warps=warps) for warps in (1, 2, 4, 8)], key=[])
    @triton.jit
    def advance(values, BLOCK: tl.constexpr):
        cells = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(cells, tl.load(cells) + 1)

    values = torch.zeros(1 << 27, device="cuda")
    for _ in range(50 * STEPS):
        advance[lambda config: (len(values) // config["BLOCK"],)](values)


{"needless_sync": read_back, "autotuning": autotune}.get(SCENE, train)()
torch.cuda.synchronize()
