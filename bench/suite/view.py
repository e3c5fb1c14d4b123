"""How soon `warptape view` has a picture of a long tape, and how long each zoom takes."""

import contextlib
import functools
import importlib
import itertools
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import machine
from .cells import Lines, number, verdict
from .context import MIB, Bench, Failure, Row

MOST_FIRST_S, MOST_ZOOM_S = 2.0, 0.1
CELLS, PLACES, SHORTEST_NS = 1900, 3, 1000  # The page asks for up to that many cells in a window 1400 pixels wide.
# Turns the wheel, and resolves after the frame in which the timeline has painted the picture that its view needs.
WHEEL = """(deltaY, clientX) => new Promise((done) => {
  const canvas = document.querySelector('.stage canvas');
  canvas.dispatchEvent(new WheelEvent('wheel', {deltaY, clientX, ctrlKey: true}));
  new MutationObserver((_, observer) => {
    if (canvas.dataset.picture === 'pending') return;
    observer.disconnect();
    setTimeout(() => done(canvas.dataset.picture));
  }).observe(canvas, {attributeFilter: ['data-picture']});
})"""
DOUBLING, TRACKS_X = 100 * math.log(2), (250, 1350)

# A zoom's span in nanoseconds, and the function that makes it and says how sharp its picture is.
Zooms = Iterator[tuple[int, Callable[[], Any]]]


def drivers() -> Any:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    return importlib.import_module("browser")


def evict(tape: Path) -> None:
    for path in tape.glob("*/*"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cpu_s(pids: list[int]) -> float:
    """Of all their threads, by the clocks that clock_getcpuclockid would name."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def fetch(viewer: Any, start: int, end: int) -> Any:
    return viewer.ask("picture", **{"from": start, "to": end, "cells": CELLS})["sharpness"]


def fetched_zooms(viewer: Any, whole: int, chance: random.Random) -> Zooms:
    """From the whole tape down to a microsecond by halves, each at a few random places."""
    for level in range((whole // SHORTEST_NS).bit_length()):
        for _ in range(PLACES if level else 1):
            start = chance.randint(0, whole - (whole >> level))
            yield whole >> level, functools.partial(fetch, viewer, start, start + (whole >> level))


def wheeled_zooms(browser: Any, whole: int, chance: random.Random) -> Zooms:
    """Likewise, each around a random point, and out again."""
    browser.press("0")
    browser.drawn()
    levels = range((whole // SHORTEST_NS).bit_length())
    for before, level in itertools.pairwise([*levels, *reversed(levels[:-1])]):
        turn = f"({WHEEL})({DOUBLING * (before - level)}, {chance.randint(*TRACKS_X)})"
        yield whole >> level, functools.partial(browser.value, turn)


def sweep(bench: Bench, viewer: Any, browser: Any, until_indexed: bool = False) -> list[Row]:
    samples, whole, chance = [], viewer.ask("state")["to"], random.Random(bench.settings.seed)
    for span_ns, zoom in wheeled_zooms(browser, whole, chance) if browser else fetched_zooms(viewer, whole, chance):
        if until_indexed and viewer.ask("state")["indexed"]:
            break
        pids = [viewer.process.pid, *(browser.pids() if browser else [])]
        used, began = cpu_s(pids), time.monotonic()
        sample = {"span_ns": span_ns, "sharpness": zoom(), "wall_s": time.monotonic() - began}
        samples.append(sample if until_indexed else sample | {"cpu_s": cpu_s(pids) - used})
    return samples


def wait_until_read(bench: Bench, viewer: Any) -> None:
    while not ((state := viewer.ask("state"))["indexed"] and state["reported"]):
        if "failure" in state:
            raise Failure(state["failure"])
        bench.check_deadline()
        time.sleep(0.1)


def measure(bench: Bench, tape: Path, browser: Any) -> Row:
    """One cold start. Without a browser, a picture counts when its JSON has been read."""
    evict(tape)
    if browser:
        browser.call("Network.disable")
        # The page would glide to each view for 130 ms, whether or not its picture is there.
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-reduced-motion", "value": "reduce"}])
        browser.value("new Promise((done) => setTimeout(done, 5000))")  # It is busy for a while after it starts.
    began = time.monotonic()
    with drivers().Viewer(bench.build / "warptape", tape) as viewer:
        if browser:
            browser.visit(viewer.link + "#view=timeline")
            browser.drawn()
        else:
            state = viewer.ask("state")
            fetch(viewer, state["from"], state["to"])
        row: Row = {"first_s": time.monotonic() - began, "first_cpu_s": cpu_s([viewer.process.pid])}
        row["early"] = sweep(bench, viewer, browser, until_indexed=True)
        wait_until_read(bench, viewer)
        row |= {"read_s": time.monotonic() - began, "read_cpu_s": cpu_s([viewer.process.pid])}
        if browser:
            browser.until("document.documentElement.dataset.ready")
        row["zooms"] = sweep(bench, viewer, browser)
        return row | {"peak_bytes": machine.peak_rss_bytes(viewer.process.pid), "load": os.getloadavg()[0]}


def run(bench: Bench) -> None:
    kernels, tape = bench.settings.view_kernels, bench.scratch / "viewed"
    bench.log(f"view: {kernels:,} synthetic kernels")
    command = [str(bench.build / "bench" / "make_tape"), str(tape), str(kernels)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=30 + kernels / 100_000)
    for program in [None, *filter(None, [shutil.which("chromium")])]:
        client = "Chromium" if program else "HTTP"
        with bench.step(f"view: through {client}"), contextlib.ExitStack() as stack:
            browser = program and stack.enter_context(drivers().Browser(program, bench.scratch / "profile"))
            bench.add("view", {"client": client, "kernels": kernels, **measure(bench, tape, browser)})
    shutil.rmtree(tape, ignore_errors=True)


def spread_ms(samples: list[Row], key: str) -> str:
    values = [1000 * sample[key] for sample in samples]
    return f"{statistics.median(values):.0f} / {max(values):.0f}" if values else "-"


def table(results: Row) -> Lines:
    yield [
        *(
            "Client",
            "Kernels",
            "First picture, s (server's CPU)",
            f"At most {MOST_FIRST_S:.0f}",
            "Zoom while reading, ms",
            "Zoom, ms",
        ),
        *(f"At most {1000 * MOST_ZOOM_S:.0f}", "Its CPU time, ms", "Sharp", "All read, s (CPU)", "Peak, MiB", "Load"),
    ]
    for row in results.get("view", []):
        zooms = row["zooms"]
        yield [
            *(
                row["client"],
                number(row["kernels"]),
                f"{row['first_s']:.2f} ({row['first_cpu_s']:.2f})",
                verdict(row["first_s"] <= MOST_FIRST_S),
            ),
            *(spread_ms(row["early"], "wall_s"), spread_ms(zooms, "wall_s")),
            verdict(all(zoom["wall_s"] <= MOST_ZOOM_S for zoom in row["early"] + zooms)),
            spread_ms(zooms, "cpu_s"),
            f"{sum(zoom['sharpness'] == 'sharp' for zoom in zooms)} of {len(zooms)}",
            f"{row['read_s']:.1f} ({row['read_cpu_s']:.1f})",
            *(number(row["peak_bytes"], ".0f", MIB), f"{row['load']:.1f}"),
        ]


TABLES = {"The viewer; zooms as median / slowest": table}
