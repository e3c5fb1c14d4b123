"""The cost of a scope in Python and in C, idle and recording, beside its peers. It needs no GPU."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import stats
from .cells import Lines, estimate, interval_verdict, number
from .context import Bench, Failure, Row
from .worker import base_environment

# The ring of the default size holds a burst, and the writer catches up between two.
BURSTS, LENGTH = 25, 10_000
MOST_NS = {"idle": 100, "recording": 300}
# What each is called, and whether the targets are for it.
STATEMENTS = {
    "scope": ('`with warptape.scope("x"): pass`', True),
    "task": ("The same in an asyncio task", True),
    "tagged": ("The same with a new tag each time", False),
    "c": ("`wt_scope_begin` and `wt_scope_end`, in C", True),
    "loop": ("The loop alone, which Python's figures include", False),
    "empty": ("`with` on a `contextlib.nullcontext`", False),
    "record_function": ("`torch.profiler.record_function`, with no profiler", False),
    "nvtx": ("`torch.cuda.nvtx.range`, with no profiler", False),
}


def output_of(bench: Bench, *command: str | Path) -> str:
    env = base_environment() | {"PYTHONPATH": str(bench.build / "python"), "WARPTAPE_RING_DIR": str(bench.rings)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise Failure(f"{Path(command[0]).name} ended with {done.returncode}: {done.stderr[-1000:]}")
    return done.stdout


def run_process(bench: Bench, command: list[str | Path], tape: Path) -> None:
    rows = [json.loads(line) for line in output_of(bench, *command, tape, str(BURSTS), str(LENGTH)).splitlines()]
    report = json.loads(output_of(bench, bench.build / "warptape", "report", "--json", tape))
    stored = {scope["name"]: scope["calls"] for scope in report["scopes"]}
    for row in rows:
        counts = {"run": BURSTS * LENGTH, "stored": stored.get(row["statement"], 0)}
        bench.add("scopes", row | {"length": LENGTH} | (counts if row["state"] == "recording" else {}))


def run(bench: Bench) -> None:
    programs: dict[str, list[str | Path]] = {
        "Python": [sys.executable, Path(__file__).resolve().parents[1] / "workloads" / "scope_loop.py"],
        "C": [bench.build / "bench" / "scope_loop"],
    }
    tape = bench.scratch / "scopes"
    for language, command in programs.items():
        with bench.step(f"scopes: {language}"):
            for _ in range(bench.settings.scope_replicas):
                bench.check_deadline()
                shutil.rmtree(tape, ignore_errors=True)
                run_process(bench, command, tape)


def table(results: Row) -> Lines:
    yield ["Statement", "State", "Processes", "ns", "At most", "Target", "Scopes run", "Stored"]
    for statement, (title, has_target) in STATEMENTS.items():
        for state, most in MOST_NS.items():
            rows = [row for row in results.get("scopes", []) if (row["statement"], row["state"]) == (statement, state)]
            if not rows:
                continue
            cost = stats.mean_of([statistics.median(row["burst_ns"]) / row["length"] for row in rows])
            ran, stored = (sum(row[key] for row in rows) if key in rows[0] else None for key in ("run", "stored"))
            target = interval_verdict(cost, most) + ("" if ran == stored else ", WITH LOSSES")
            yield [
                *(title, state, str(len(rows)), estimate(cost, ",.0f")),
                *((str(most), target) if has_target else ("-", "-")),
                *(number(ran), number(stored)),
            ]


TABLES: dict[str, Callable[[Row], Lines]] = {
    "A scope: the mean of each process's median burst, with 95% intervals": table,
}
