"""Trains a small model from forked DataLoader workers, replays a graph, and grows and shrinks PyTorch's memory."""

import torch
from torch.cuda import nvtx
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)).cuda()
data = TensorDataset(torch.randn(96, 32), torch.randn(96, 1))
for inputs, targets in DataLoader(data, batch_size=16, num_workers=2, multiprocessing_context="fork"):
    with nvtx.range("step"):
        with nvtx.range("forward"):
            loss = torch.nn.functional.mse_loss(model(inputs.cuda()), targets.cuda())
        loss.backward()
        with nvtx.range("update"), torch.no_grad():
            for weights in model.parameters():
                weights.sub_(weights.grad, alpha=0.01)
                weights.grad = None

counter = torch.zeros(256, device="cuda")
with nvtx.range("eager"):
    for _ in range(17):
        counter.add_(1)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph), nvtx.range("captured"):
    counter.add_(1)
    with nvtx.range("inner"):
        counter.add_(1)
        counter.add_(1)
with nvtx.range("replay"):
    for _ in range(11):
        graph.replay()

for mebibytes in (512, 256):
    block = torch.ones(mebibytes << 20, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    del block
    torch.cuda.empty_cache()

print("peak", torch.cuda.max_memory_reserved())
print("result", counter[0].item(), loss.item())
