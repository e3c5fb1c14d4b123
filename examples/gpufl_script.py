"""A script for gpufl 0.1.x, in which only the imports have changed. Without PyTorch or a GPU, it records the host."""

import importlib.util
import time

from warptape import gpufl
from warptape.gpufl.analyzer import GpuFlightSession


def make_step():
    if not importlib.util.find_spec("torch"):
        return lambda: time.sleep(0.02)
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = gpufl.torch.watch(torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.ReLU()).to(device))
    inputs = torch.randn(256, 1024, device=device)

    def step():
        loss = model(inputs).square().mean()
        loss.backward()
        loss.item()

    return step


gpufl.init("demo", log_path="gpufl-logs/demo", sampling_auto_start=True, system_sample_rate_ms=50)
step = make_step()
for number in range(10):
    with gpufl.Scope("step", f"batch {number}"):
        step()
gpufl.shutdown()

session = GpuFlightSession("gpufl-logs", log_prefix="demo")
session.print_summary()
session.inspect_hotspots(top_n=3)
session.inspect_scopes()
gpufl.report.generate_report("gpufl-logs", log_prefix="demo", output_path="gpufl-logs/report.txt")
print(f"gpufl's report is in gpufl-logs/report.txt. For warptape's: warptape report {session.tape.path}")
