"""scope_loop.py OUTPUT BURSTS LENGTH: times `with` statements, and prints a line of JSON for each and each state.

Each scope is named as its statement, so that the tape can be checked for all of them.
"""

import asyncio
import contextlib
import importlib.util
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import warptape

OUTPUT, BURSTS, LENGTH = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
NOTHING = contextlib.nullcontext()
torch: Any = None


def loop(length: int) -> None:
    for _ in range(length):
        pass


def empty(length: int) -> None:
    for _ in range(length):
        with NOTHING:
            pass


def scope(length: int) -> None:
    for _ in range(length):
        with warptape.scope("scope"):
            pass


def tagged(length: int) -> None:
    for i in range(length):
        with warptape.scope("tagged", tag=i):
            pass


def task(length: int) -> None:
    for _ in range(length):
        with warptape.scope("task"):
            pass


def record_function(length: int) -> None:
    for _ in range(length):
        with torch.profiler.record_function("x"):
            pass


def nvtx(length: int) -> None:
    for _ in range(length):
        with torch.cuda.nvtx.range("x"):
            pass


def measure(statement: Callable[[int], None], state: str, length: int = LENGTH) -> None:
    bursts = []
    for _ in range(BURSTS):
        start = time.perf_counter_ns()
        statement(length)
        bursts.append((time.perf_counter_ns() - start) * LENGTH // length)
        warptape.flush()
    print(json.dumps({"statement": statement.__name__, "state": state, "burst_ns": bursts}))


def measure_scopes(state: str) -> None:
    async def in_task() -> None:
        measure(task, state)

    measure(scope, state)
    measure(tagged, state)
    asyncio.run(in_task())


def measure_peers() -> None:
    """In shorter bursts, since they are slower. It comes first: a recording would make NVTX call warptape."""
    global torch
    torch = importlib.import_module("torch")
    measure(record_function, "idle", LENGTH // 50)
    if torch.cuda.is_available():
        measure(nvtx, "idle", LENGTH // 10)


def main() -> None:
    if importlib.util.find_spec("torch"):
        measure_peers()
    measure(loop, "idle")
    measure(empty, "idle")
    measure_scopes("idle")
    with warptape.record(OUTPUT):
        measure_scopes("recording")


if __name__ == "__main__":
    main()
