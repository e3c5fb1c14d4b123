"""What the GPU tests share: their programs, runs without warptape to compare with, and the checks for every tape."""

import contextlib
import importlib.util
import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import until

import tape

TIMEOUT_S = 100
PROGRAMS = Path(__file__).resolve().parent / "programs"


def built(build, path):
    if not (build / path).exists():
        pytest.fail(f"{build / path} is missing: build with -DWARPTAPE_TESTS=ON and a CUDA toolkit", pytrace=False)
    return build / path


def script(name, needs):
    """The command for a Python program. Skips the test if the framework that it needs is not installed."""
    if not importlib.util.find_spec(needs):
        pytest.skip(f"{needs} is not installed")
    return [sys.executable, PROGRAMS / f"with_{name}.py"]


def start_floor(record, *command, env=None):
    """Starts the command without warptape, under the probe that only counts CUPTI's kernel records."""
    probe = {"FLOOR": "kernels", "CUDA_INJECTION64_PATH": built(record.build, "bench/libcupti_floor.so")}
    return record.spawn(*command, env=probe | (env or {}))


def finish_reference(run):
    run.process.wait(TIMEOUT_S)
    assert run.returncode == 0, f"the program fails without warptape:\n{run.stderr}"
    assert run.printed("result")
    return run


def floor_kernels(run):
    counts = re.findall(r"floor: (\d+) kernel records", run.stderr)
    assert counts, run.stderr
    return sum(map(int, counts))


def calls(run, *categories):
    return [row for row in run.rows("call") if tape.CATEGORIES[row["category"]] in categories and not row["captured"]]


def kernel_names(run):
    return Counter(row["shape"]["name"] for row in run.rows("kernel"))


def kernel_scopes(run):
    return Counter(row["scope"] for row in run.rows("kernel"))


def launched(run):
    """How often a watched run set each kernel running, by itself or in a graph."""
    names = Counter()
    for stream in run.streams:
        names += stream.totals("operation", "name", "kernels", category=tape.CATEGORIES.index("launch"))
        replays = stream.totals(
            "operation", "contents", category=tape.CATEGORIES.index("graph_launch"), captured=0, error=None
        )
        nodes = {(row["contents"], row["name"]): row["count"] for row in stream.rows("graph_kernel", detail=False)}
        for (contents, name), count in nodes.items():
            names[name] += replays[contents] * count
    return +names


def reported_launches(report):
    return Counter({kernel["symbol"]: kernel["calls"] for kernel in report["watch"]["kernels"]})


def differing(found, expected):
    found, expected = Counter(found), Counter(expected)
    return {name: (found[name], expected[name]) for name in found | expected if found[name] != expected[name]}


def await_job(run, condition, what):
    """Polls while the job runs. If it ends first, or takes too long, the failure has its output."""
    with contextlib.suppress(AssertionError):
        until(lambda: run.process.poll() is not None or condition(), what, TIMEOUT_S)
    value = condition()
    assert value, f"gave up waiting for {what}; status {run.returncode}\n{run.stdout[-500:]}\n{run.stderr[-3000:]}"
    return value


def await_line(run, word, times=1):
    await_job(run, lambda: len(run.printed(word)) >= times, f"the job to print '{word}'")
    return run.printed(word)[times - 1]


def control(run, *arguments):
    done = run.ctl(*arguments)
    assert done.returncode == 0, f"ctl {arguments}:\n{done.stdout}{done.stderr}\nthe job:\n{run.stderr[-3000:]}"
    return done.stdout


def await_closed_windows(run, count):
    def closed():
        (process,) = json.loads(control(run, "status", "--json"))["processes"]
        return process["windows"] >= count and process["state"] == "watching"

    await_job(run, closed, f"window {count} to close")


class Expectations:
    """Gathers every difference before it fails, because each test packs many checks into one slow process."""

    def __init__(self, run, status=0, evidence=""):
        assert run.returncode == status, run.stderr
        self.run, self.differences, self.evidence = run, [], evidence

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if self.differences or (error and self.evidence):
            lines = [*self.differences, self.evidence, f"stderr of {self.run.path}:", self.run.stderr[-2000:]]
            pytest.fail("\n".join(lines), pytrace=error is not None)

    def equal(self, what, found, expected):
        if found != expected:
            self.differences.append(f"{what}: found {found!r}, expected {expected!r}")

    def within(self, what, found, least, most=float("inf")):
        if found is None or not least <= found <= most:
            self.differences.append(f"{what}: found {found!r}, expected {least} to {most}")

    def whole_tape(self, kernels):
        """The tape and its report hold this many kernels, each with a time and the call that launched it."""
        rows, report = self.run.rows("kernel"), self.run.report()
        launches = {row["correlation"] for row in calls(self.run, "launch", "graph_launch")}
        unlaunched = Counter(row["shape"]["name"] for row in rows if row["correlation"] not in launches)
        self.equal("kernels on the tape", len(rows), kernels)
        self.equal("kernels in the report", report["totals"].get("kernels"), kernels)
        self.equal("kernels without a launch call", dict(unlaunched), {})
        self.equal("kernels without a duration", sum(not row["duration_ns"] for row in rows), 0)
        self.equal("losses", (self.run.losses, report["totals"]["lost"]), ({}, 0))
        self.equal("notes", self.run.notes, [])
        self.equal("complete", report["complete"], True)

    def whole_log(self, names):
        """The watched tape and its report have launched exactly these kernels, and nothing is lost."""
        report = self.run.report()
        self.equal("kernels that differ on the tape, as (found, expected)", differing(launched(self.run), names), {})
        self.equal("those in the report", differing(reported_launches(report), names), {})
        self.equal("losses", (self.run.losses, report["totals"]["lost"]), ({}, 0))
        self.equal("complete", report["complete"], True)

    def same_as(self, floor):
        """The result and the number of kernels are those of the run under the floor probe."""
        self.equal("result", self.run.printed("result"), finish_reference(floor).printed("result"))
        self.whole_tape(floor_kernels(floor))
