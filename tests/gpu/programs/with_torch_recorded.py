"""Records itself. The argument names a scene; each recording prints the number of kernels in each of its scopes.

For the scene `torch_first`, PyTorch is imported and has used the GPU before warptape is imported.
"""

import asyncio
import collections
import json
import sys
import time

if sys.argv[1] == "torch_first":
    import torch

    torch.zeros(1, device="cuda").item()

import warptape

# isort: split
import torch

MARGIN_S = 0.02  # torch.profiler drops what its clocks place outside its window.


def add(counter, times):
    for _ in range(times):
        counter.add_(1)


def show(recording):
    scopes = collections.Counter(row["scope"] or "" for row in recording.tape["kernel"])
    print("recorded", json.dumps({"scopes": scopes, "missing": recording.missing}))


def record(counter, times):
    with warptape.record() as recording, warptape.scope("work"):
        add(counter, times)
    show(recording)


def profile(counter, times):
    torch.cuda.synchronize()
    with torch.profiler.profile() as profiler:
        time.sleep(MARGIN_S)
        add(counter, times)
        torch.cuda.synchronize()
        time.sleep(MARGIN_S)
    on_gpu = [event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print("profiled", sum("elementwise" in event.name for event in on_gpu))


def before_cuda():
    with warptape.record() as recording:
        assert not torch.cuda.is_initialized()
        with warptape.scope("work"), torch.cuda.nvtx.range("nvtx"):
            add(torch.zeros(1, device="cuda"), 9)
    show(recording)


def torch_first():
    counter = torch.zeros(1, device="cuda")
    for times in range(1, 21):
        record(counter, times * 100)
        add(counter, 7)


def profiler_first():
    counter = torch.zeros(1, device="cuda")
    profile(counter, 3)
    record(counter, 4)
    profile(counter, 5)


def profiler_later():
    counter = torch.zeros(1, device="cuda")
    record(counter, 2)
    profile(counter, 3)
    record(counter, 4)
    with warptape.record() as recording, warptape.scope("work"):
        profile(counter, 5)
        add(counter, 1)
    show(recording)
    profile(counter, 7)
    record(counter, 8)


def tasks():
    counter = torch.zeros(1, device="cuda")

    async def request(name, times):
        with warptape.scope(name):
            for _ in range(times):
                await asyncio.sleep(0)
                add(counter, 1)
            with warptape.scope("thread"):
                await asyncio.to_thread(add, counter, times * 10)

    async def serve():
        await asyncio.gather(request("a", 30), request("b", 50))

    with warptape.record() as recording:
        asyncio.run(serve())
    show(recording)


def compiled():
    @warptape.scope
    def double(x):
        return x * 2

    @torch.compile(fullgraph=True, backend="aot_eager")
    def model(x):
        with warptape.scope("dropped"):
            return double(x + 1)

    x = torch.ones(1, device="cuda")
    model(x)
    with torch.compiler.set_stance("fail_on_recompile"), warptape.record() as recording, warptape.scope("work"):
        result = model(x)
    assert result.item() == 4
    show(recording)


globals()[sys.argv[1]]()
