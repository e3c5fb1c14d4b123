"""Trains a model under torch.compile with CUDA graphs. It compiles in this run, with a pool of processes."""

import os
import tempfile

import torch
from torch._inductor import config

cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = cache.name
config.compile_threads = 2
# These time their choices, and so would run other kernels in each process.
config.triton.autotune_pointwise = config.dynamic_scale_rblock = config.shape_padding = False

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.Linear(128, 64)).cuda()
compiled = torch.compile(lambda x: (model(x) - x).square().mean(), mode="reduce-overhead")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(30):
    torch.compiler.cudagraph_mark_step_begin()
    loss = compiled(torch.randn(16, 64, device="cuda"))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print("result", loss.item())
