"""One `warptape serve` under many senders: live at the target's rate, and with all of it as a backlog."""

import contextlib
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from . import machine
from .cells import Lines, number, verdict
from .context import MIB, Bench, Failure, Row

COMMITS_PER_S = 2  # As a writer makes them.
RANKS_PER_JOB = 8
ROLLUP_THREAD = "warptape-rollup"
SEGMENT_HEADER, CHUNK_HEADER, END_KIND = 44, 52, 10
LEAST_SENDERS, LEAST_KERNELS_PER_S = 200, 2_000_000
MOST_LAG_S = 3  # A sender looks once a second, and holds the newest commit back.
MOST_GROWTH = 1.1


def split_commits(segment: bytes) -> list[bytes]:
    """All but the segment's header. A commit's kinds rise, but for the end."""
    starts, at, previous = [SEGMENT_HEADER], SEGMENT_HEADER, 0
    while at < len(segment):
        kind = int.from_bytes(segment[at + 4 : at + 6], "little")
        if previous > kind != END_KIND:
            starts.append(at)
        at, previous = at + CHUNK_HEADER + int.from_bytes(segment[at + 12 : at + 16], "little"), kind
    return [segment[start:end] for start, end in itertools.pairwise([*starts, at])]


class Fleet:
    """The recordings of all senders, which differ only in their streams' ids."""

    def __init__(self, bench: Bench) -> None:
        settings, self.folder = bench.settings, bench.scratch / "fleet"
        per_commit = settings.collector_kernels_per_s // settings.collector_senders // COMMITS_PER_S
        kernels = per_commit * COMMITS_PER_S * settings.collector_seconds
        maker = bench.build / "bench" / "make_tape"
        subprocess.run([maker, self.folder / "model", str(kernels), str(per_commit)], check=True, timeout=120)
        model, *more = (self.folder / "model").glob("*/*.wts")
        if more:
            raise Failure("a sender's tape is longer than one segment; lower --collector-seconds")
        data = model.read_bytes()
        self.commits, self.kernels = split_commits(data), kernels * settings.collector_senders
        self.bytes, self.files = len(data) * settings.collector_senders, []
        for stream in range(1, settings.collector_senders + 1):
            header = data[:16] + stream.to_bytes(8, "little") + data[24:40]
            file = self.folder / str(stream) / f"{model.parent.name[:9]}{stream:016x}" / model.name
            file.parent.mkdir(parents=True)
            file.write_bytes(header + zlib.crc32(header).to_bytes(4, "little") + self.commits[0])
            self.files.append(file)

    def write_on(self, seconds: int, look: Callable[[], None]) -> None:
        """Adds the other commits at an even pace."""
        start = time.monotonic()
        for count, commit in enumerate(self.commits[1:], 1):
            time.sleep(max(start + seconds * count / len(self.commits) - time.monotonic(), 0))
            for file in self.files:
                with file.open("ab") as out:
                    out.write(commit)
            look()


def cpu_s(pid: int, thread: str | None = None) -> float:
    """Of the process, or of its thread of that name."""
    files = Path(f"/proc/{pid}").glob("task/*/stat" if thread else "stat")
    lines = [line for file in files if f"({thread})" in (line := file.read_text()) or not thread]
    return sum(int(ticks) for line in lines for ticks in line.rpartition(") ")[2].split()[11:13]) / os.sysconf(
        "SC_CLK_TCK"
    )


def memory_bytes(pid: int, field: str) -> int:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    if not found:
        raise Failure("a process ended too early")
    return int(found[1]) * 1024


def wait_for(bench: Bench, condition: Callable[[], bool], what: str, pause_s: float) -> float:
    limit = bench.time_limit(300)
    while not condition():
        if time.monotonic() > limit:
            raise Failure(f"timed out waiting for {what}")
        time.sleep(pause_s)
    return time.monotonic()


@contextlib.contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def rolled_kernels(bench: Bench, data: Path) -> int:
    """Those in the collector's rollups. `fleet` is shown nothing else, as it would make the missing ones itself."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        Path(folder, "rollups").symlink_to(data.resolve() / "rollups")
        # The synthetic tape's clock runs ahead of the real one.
        period = ("--since", "2000-01-01", "--until", "2100-01-01")
        answer = machine.output_of(str(bench.build / "warptape"), "fleet", "kernels", folder, "--json", *period)
    return int(json.loads(answer)["covers"].get("record", {}).get("kernels_timed", 0)) if answer else 0


class Trial:
    """A new collector, and a sender for each recording."""

    def __init__(self, bench: Bench, fleet: Fleet, stack: contextlib.ExitStack, *flags: str) -> None:
        self.bench, self.fleet, self.program = bench, fleet, bench.build / "warptape"
        self.data = bench.scratch / "collected"
        stack.callback(shutil.rmtree, self.data, ignore_errors=True)
        key = machine.output_of(str(self.program), "serve", str(self.data), "--new-key", "write")
        (self.data / "write.key").write_text(key)
        self.server = stack.enter_context(running(self.program, "serve", self.data, "--port", "0"))
        url = self.server.stdout.readline().strip() if self.server.stdout else ""
        self.start, self.senders, self.copies = time.monotonic(), [], []
        for index, file in enumerate(fleet.files):
            job = f"job-{index // RANKS_PER_JOB}"
            options = ("--job", job, "--json", "--api-key-file", str(self.data / "write.key"), *flags)
            self.senders.append(stack.enter_context(running(self.program, "push", file.parents[1], url, *options)))
            self.copies.append(self.data / "runs" / job / file.parent.name / file.name)

    def await_copies(self) -> float:
        def whole() -> bool:
            return sum(copy.stat().st_size for copy in self.copies if copy.exists()) == self.fleet.bytes

        return wait_for(self.bench, whole, "the senders", 0.05)

    def finish(self, stored: float) -> Row:
        rolled = wait_for(
            self.bench, lambda: rolled_kernels(self.bench, self.data) == self.fleet.kernels, "the rollups", 0.5
        )
        sender_cpu_s, requests = 0.0, 0
        for sender in self.senders:
            output = sender.stdout.read() if sender.stdout else ""
            _, status, usage = os.wait4(sender.pid, 0)
            sender.returncode = os.waitstatus_to_exitcode(status)
            if sender.returncode:
                raise Failure(f"a sender ended with {sender.returncode}")
            sender_cpu_s += usage.ru_utime + usage.ru_stime
            requests += json.loads(output)["requests"]
        return {
            "senders": len(self.senders),
            "kernels": self.fleet.kernels,
            "bytes": self.fleet.bytes,
            "exact": all(a.read_bytes() == b.read_bytes() for a, b in zip(self.fleet.files, self.copies, strict=True)),
            "requests": requests,
            "cpu_s": cpu_s(self.server.pid),
            "rollup_cpu_s": cpu_s(self.server.pid, ROLLUP_THREAD),
            "rollup_lag_s": rolled - stored,
            "peak_bytes": machine.peak_rss_bytes(self.server.pid),
            "sender_cpu_s": sender_cpu_s,
        }


def live(bench: Bench, fleet: Fleet, stack: contextlib.ExitStack) -> Row:
    trial, seconds = Trial(bench, fleet, stack, "--follow"), bench.settings.collector_seconds
    wait_for(bench, lambda: all((file.parent / "pushed").exists() for file in fleet.files), "the senders to start", 0.1)
    samples: list[int] = []
    private: list[int] = []

    def look() -> None:
        samples.append(memory_bytes(trial.server.pid, "VmRSS"))
        if len(samples) == len(fleet.commits) // 2:
            private.extend(memory_bytes(sender.pid, "RssAnon") for sender in trial.senders)

    start = time.monotonic()
    fleet.write_on(seconds, look)
    written, stored = time.monotonic(), trial.await_copies()
    half = len(samples) // 2
    return trial.finish(stored) | {
        "load": "live",
        "seconds": max(written - start, seconds),
        "lag_s": stored - written,
        "halves_bytes": [max(samples[:half]), max(samples[half:])],
        "memory_bytes": samples,
        "sender_private_bytes": statistics.median(private),
    }


def backlog(bench: Bench, fleet: Fleet, stack: contextlib.ExitStack) -> Row:
    trial = Trial(bench, fleet, stack, "--patience", "5m")
    stored = trial.await_copies()
    return trial.finish(stored) | {"load": "backlog", "seconds": stored - trial.start}


def run(bench: Bench) -> None:
    fleet = Fleet(bench)
    for load in (live, backlog):
        with bench.step(f"collector: {load.__name__}"), contextlib.ExitStack() as stack:
            bench.add("collector", load(bench, fleet, stack))
    shutil.rmtree(fleet.folder)


def met(row: Row) -> str:
    fast = row["senders"] >= LEAST_SENDERS and row["kernels"] / row["seconds"] >= LEAST_KERNELS_PER_S
    early, late = row.get("halves_bytes", (0, 0))
    rolled = row["kernels"] / row["rollup_cpu_s"] >= LEAST_KERNELS_PER_S if row["rollup_cpu_s"] else True
    return verdict(
        fast and rolled and row["exact"] and row.get("lag_s", 0) <= MOST_LAG_S and late <= early * MOST_GROWTH
    )


def memory_series(row: Row) -> str:
    samples = row.get("memory_bytes", [])
    tenths = (samples[i * len(samples) // 10 : (i + 1) * len(samples) // 10] for i in range(10))
    return ", ".join(number(max(tenth), ".1f", MIB) for tenth in tenths if tenth) or number(None)


FIGURES: dict[str, Callable[[Row], str]] = {
    "Senders": lambda row: number(row["senders"]),
    "Million kernels a second": lambda row: number(row["kernels"] / row["seconds"], ".2f", 1e6),
    "Bytes per kernel, sent and stored": lambda row: number(row["bytes"] / row["kernels"], ".1f"),
    "Requests a second": lambda row: number(row["requests"] / row["seconds"]),
    "From the last write until all is stored, s": lambda row: number(row.get("lag_s"), ".1f"),
    "From then until all is rolled up, s": lambda row: number(row["rollup_lag_s"], ".1f"),
    "Collector's CPU s per million kernels, receiving": lambda row: number(
        (row["cpu_s"] - row["rollup_cpu_s"]) / row["kernels"], ".3f", 1e-6
    ),
    "The same, for rollups": lambda row: number(row["rollup_cpu_s"] / row["kernels"], ".3f", 1e-6),
    "Collector's MiB in the first and second half": lambda row: ", ".join(
        number(half, ".1f", MIB) for half in row.get("halves_bytes", [None])
    ),
    "The same, the most in each tenth": memory_series,
    "Collector's peak MiB, with rollups": lambda row: number(row["peak_bytes"], ".1f", MIB),
    "A sender's CPU ms, its start included": lambda row: number(row["sender_cpu_s"] / row["senders"], ".0f", 1e-3),
    "A sender's private MiB": lambda row: number(row.get("sender_private_bytes"), ".1f", MIB),
    "Every byte is the same": lambda row: "yes" if row["exact"] else "NO",
    "Target": met,
}


def table(results: Row) -> Lines:
    rows = results.get("collector", [])
    yield ["", *(row["load"].capitalize() for row in rows)]
    for title, figure in FIGURES.items() if rows else ():
        yield [title, *map(figure, rows)]


TABLES: dict[str, Callable[[Row], Lines]] = {"The collector": table}
