"""One rank of a job whose ranks share a GPU. Rank n launches 10 (n + 1) kernels in the range `work`."""

import os

import torch
from torch import distributed

distributed.init_process_group("gloo")
counter = torch.zeros(1, device="cuda")
with torch.cuda.nvtx.range("work"):
    for _ in range(10 * (distributed.get_rank() + 1)):
        counter.add_(1)
total = counter.cpu()
distributed.all_reduce(total)
os.write(1, f"result {total.item()}\n".encode())  # One write, so that the ranks' lines cannot mix.
distributed.destroy_process_group()
