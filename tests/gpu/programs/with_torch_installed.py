"""Trains a small model. Given a directory, it records itself there."""

import contextlib
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
inputs = torch.randn(16, 32, device="cuda")

with contextlib.ExitStack() as stack:
    if sys.argv[1:]:
        import warptape

        recording = stack.enter_context(warptape.record(sys.argv[1], torch=True))
    for _ in range(5):
        model(inputs).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()

with open("/proc/self/maps") as maps:
    for library in {line.split()[-1] for line in maps if "warptape" in line and ".so" in line}:
        print("library", library)
