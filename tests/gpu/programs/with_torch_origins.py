"""Trains a small transformer. With `profiled`, prints the operator that torch.profiler gives each kernel of a step."""

import json
import sys

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.cuda import nvtx
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.mlp = nn.LayerNorm(64), nn.Linear(64, 192), nn.Linear(64, 64)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        return F.gelu(self.mlp(x))  # mlp


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def step(forward, scope):
    with nvtx.range(scope):
        loss = forward(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


torch.manual_seed(0)
model, inputs = GPT().cuda(), torch.randn(8, 32, 64, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

if sys.argv[1] == "compiled":
    compiled = torch.compile(model)
    losses = [step(compiled, scope) for scope in ("compiling", "warm", "step")]
    print("result", losses, dict(counters["frames"]), dict(counters["stats"]), len(counters["graph_break"]))
    sys.exit()

step(model, "warm")
if sys.argv[1] == "profiled":
    with torch.profiler.profile() as profile:
        step(model, "step")
    # Its events for CUPTI's own overhead, such as "Activity Buffer Request", repeat the kernels of their operator.
    operators = [event for event in profile.events() if "::" in event.name]
    kernels = [[kernel.name, event.name] for event in operators for kernel in event.kernels]
    print("result", json.dumps([pair for pair in kernels if not pair[0].startswith(("Memcpy", "Memset"))]))
    sys.exit()

for scope in ("warm", "step"):
    step(model, scope)
graph = torch.cuda.CUDAGraph()
with torch.no_grad(), torch.cuda.graph(graph):
    model(inputs)
with nvtx.range("replay"):
    graph.replay()
torch.cuda.synchronize()
torch.cuda.empty_cache()
print("allocated", torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated())
print("reserved", torch.cuda.max_memory_reserved(), torch.cuda.memory_reserved())
