"""Launches from interleaved tasks. Before each kernel it prints `expect` and the scope that the kernel belongs in.

The argument is the module whose `run` runs them: asyncio or uvloop.
"""

import asyncio
import contextvars
import importlib
import sys
import threading

import driver
import warptape

SHARED = warptape.scope("shared")
_order = threading.Lock()


def launch(*path):
    with _order:
        print("expect", "/".join(("outside", *path)))
        driver.launch()


def in_thread(*path):
    launch(*path)
    with warptape.scope("thread"):
        launch(*path, "thread")


async def child(*path):
    await asyncio.sleep(0)
    launch(*path)
    with warptape.scope("child"):
        await asyncio.sleep(0)
        launch(*path, "child")
    launch(*path)


async def request(name, crowded):
    for _ in range(200 if crowded else 0):  # The context becomes a tree of several levels.
        contextvars.ContextVar("other").set(contextvars.copy_context())
    with warptape.scope(name, tag=name):
        for _ in range(3):
            await asyncio.sleep(0)
            launch(name)
        with SHARED:
            await asyncio.gather(child(name, "shared"), asyncio.to_thread(in_thread, name, "shared"))
        launch(name)
        snapshot = contextvars.copy_context()
        snapshot.run(contextvars.ContextVar("own").set, 1)  # It now shares only parts of this task's context.
        with warptape.scope("later"):
            snapshot.run(launch, name)
        outliving = asyncio.create_task(child(name))
    launch()
    await outliving


async def bystander():
    for _ in range(6):
        await asyncio.sleep(0)
        launch()


async def cancelled():
    try:
        with warptape.scope("cancelled"):
            await asyncio.Event().wait()
    finally:
        launch()


async def items():
    with warptape.scope("items"):
        yield


async def main():
    victim = asyncio.create_task(cancelled())
    await asyncio.gather(request("a", False), request("b", True), request("c", False), bystander())
    victim.cancel()
    await asyncio.wait([victim])
    with warptape.scope("consumer"):
        generator = items()
        await anext(generator)
        await asyncio.ensure_future(generator.aclose())  # Another task ends the scope that this one began.
        launch("consumer")
    launch()


with warptape.record(), warptape.scope("outside"):
    importlib.import_module(sys.argv[1]).run(main())
    launch()
