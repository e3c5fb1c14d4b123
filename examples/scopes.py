"""Scopes around a training loop and around concurrent requests. It uses PyTorch on a GPU if there is one.

Run it with `python examples/scopes.py`. It records into warptape-out, and prints the report.
"""

import asyncio
import time

import warptape

try:
    import torch
except ImportError:
    torch = None


def compute(size):
    if torch and torch.cuda.is_available():
        matrix = torch.randn(size, size, device="cuda")
        return (matrix @ matrix).std().item()
    time.sleep(size * 1e-6)
    return size**0.5


@warptape.scope
def load_batch():
    return compute(256)


def train(steps):
    for _ in range(steps):
        load_batch()
        with warptape.scope("forward"):
            loss = compute(2048)
        warptape.counter("loss", loss)
        warptape.step()


async def handle(request):
    # The requests take turns on one thread, and each kernel still lands in its own request's scopes.
    with warptape.scope("request", tag=request):
        with warptape.scope("prefill"):
            await asyncio.to_thread(compute, 1024)
        with warptape.scope("decode"):
            for _ in range(5):
                compute(128)
                await asyncio.sleep(0)


async def serve(requests):
    await asyncio.gather(*map(handle, range(requests)))


with warptape.record() as recording:
    with warptape.scope("train"):
        train(10)
    warptape.mark("serving")
    asyncio.run(serve(4))

print(recording.tape.text())
