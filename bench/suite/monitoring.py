"""What `warptape monitor` costs: its share of a core, and the time that it adds to the launch storm."""

import contextlib
import json
import re
import signal
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator

from . import stats, turns, workloads
from .arms import ARMS
from .cells import Lines, at_most, estimate, number, verdict
from .context import Bench, Failure, Row
from .worker import Worker, base_environment, started

MOST_PERCENT = 0.5
CPU_S, SCRAPES = 13.0, 2
# The monitor paces its slow readings in samples. The faster one gets through their periods, at the same cost for each.
CPU_INTERVALS_MS = (1000, 160)
# Seconds of turns at each interval. The second magnifies any effect of sampling.
TURN_SECONDS = {1000: 10.0, 10: 6.0}
TURN_STEPS, START_S, ANSWER_S = 3, 20, 15
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Monitor:
    def __init__(self, bench: Bench, interval_ms: int) -> None:
        self.bench, self.interval_ms, self.url = bench, interval_ms, ""
        self.tape, self.log = (bench.scratch / f"monitor-{interval_ms}{suffix}" for suffix in ("", ".log"))
        flags = ["--output", str(self.tape), "--port", "0", "--interval", f"{interval_ms}ms"]
        with self.log.open("wb") as log:
            command = [str(bench.build / "warptape"), "monitor", *flags]
            self.process = subprocess.Popen(command, env=base_environment(), stdout=log, stderr=log)

    def await_start(self) -> None:
        limit = self.bench.time_limit(START_S)
        while not (found := re.search(r"(http://127\.0\.0\.1:\d+/metrics)\n", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > limit:
                raise Failure(f"the monitor did not start\n{self.log.read_text()}")
            time.sleep(0.02)
        self.url = found[1]

    def scrape(self) -> int:
        """Returns the number of GPUs that answer."""
        with DIRECT.open(self.url, timeout=ANSWER_S) as response:
            gpus = len(re.findall(r"^warptape_gpu_up\{.*\} 1$", response.read().decode(), re.MULTILINE))
        if not gpus:
            raise Failure(f"the monitor has no GPU\n{self.log.read_text()}")
        return gpus

    def cpu_ns(self) -> int:
        """Of all its threads. The id is that which clock_getcpuclockid gives."""
        return time.clock_gettime_ns(~self.process.pid << 3 | 2)

    def set_running(self, running: bool) -> None:
        self.process.send_signal(signal.SIGCONT if running else signal.SIGSTOP)

    def close(self) -> None:
        self.set_running(True)
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def samples_between(self, start_ns: int, end_ns: int) -> int:
        """Of its first GPU, from its tape. The times are the wall clock's."""

        def report(*flags: str) -> Row:
            command = [str(self.bench.build / "warptape"), "report", "--json", str(self.tape), *flags]
            result: Row = json.loads(subprocess.check_output(command, env=base_environment(), timeout=ANSWER_S))
            return result

        origin_ns = report()["start_ns"]
        period = report("--from", f"{start_ns - origin_ns}ns", "--to", f"{end_ns - origin_ns}ns")
        return int(period["devices"][0]["telemetry"]["samples"])


@contextlib.contextmanager
def monitors(bench: Bench, *intervals_ms: int) -> Iterator[list[Monitor]]:
    with contextlib.ExitStack() as stack:
        running = [stack.enter_context(contextlib.closing(Monitor(bench, interval))) for interval in intervals_ms]
        for monitor in running:
            monitor.await_start()
        yield running


def turn(worker: Worker) -> int:
    return sum(worker.ask(f"run stream_storm 0 {TURN_STEPS}", ANSWER_S)["step_ns"])


def measure_cpu(bench: Bench, worker: Worker) -> None:
    with monitors(bench, *CPU_INTERVALS_MS) as running:
        gpus = [monitor.scrape() for monitor in running]
        start_ns, before = time.time_ns(), [monitor.cpu_ns() for monitor in running]
        for part in range(1, SCRAPES + 1):
            while time.time_ns() < start_ns + CPU_S * bench.settings.watch_scale * 1e9 * part / SCRAPES:
                turn(worker)
            for monitor in running:
                monitor.scrape()
        end_ns, after = time.time_ns(), [monitor.cpu_ns() for monitor in running]
    for i, monitor in enumerate(running):
        row = {"interval_ms": monitor.interval_ms, "gpus": gpus[i], "cpu_ns": after[i] - before[i]}
        bench.add(
            "monitor_cpu", row | {"wall_ns": end_ns - start_ns, "samples": monitor.samples_between(start_ns, end_ns)}
        )


def measure_turns(bench: Bench, worker: Worker, interval_ms: int, cpu: int | None) -> None:
    cycles: list[list[int]] = []
    with monitors(bench, interval_ms) as (monitor,), turns.on_cpu([worker], cpu):
        monitor.scrape()
        turn(worker)
        end = time.monotonic() + TURN_SECONDS[interval_ms] * bench.settings.watch_scale
        while time.monotonic() < end:
            cycles.append([0, 0])
            for position in turns.CYCLE:
                running = position ^ len(cycles) % 2
                monitor.set_running(bool(running))
                cycles[-1][running] += turn(worker)
    launches = len(turns.CYCLE) // 2 * TURN_STEPS * workloads.STORM_STEP_KERNELS
    bench.add("monitor_turns", {"interval_ms": interval_ms, "launches": launches, "stopped_and_running_ns": cycles})


def run(bench: Bench) -> None:
    with turns.reserved_cpu(bench) as cpu, started(bench, workloads.storm(bench), [ARMS["bare"]]) as workers:
        for worker in workers:
            with bench.step("monitor: its CPU time"):
                measure_cpu(bench, worker)
            for interval_ms in TURN_SECONDS:
                with bench.step(f"monitor: the storm beside a sample every {interval_ms} ms"):
                    measure_turns(bench, worker, interval_ms, cpu)


def cpu_table(results: Row) -> Lines:
    yield ["Interval, ms", "GPUs", "Samples", "CPU ms for each", "% of a core at one a second", "At most", "Target"]
    for row in results.get("monitor_cpu", []):
        percent = row["cpu_ns"] / row["samples"] / 1e7
        yield [
            *(number(row[key]) for key in ("interval_ms", "gpus", "samples")),
            *(number(row["cpu_ns"] / row["samples"], ".2f", 1e6), number(percent, ".3f")),
            *(str(MOST_PERCENT), at_most(percent, MOST_PERCENT)),
        ]


def storm_table(results: Row) -> Lines:
    yield ["Interval, ms", "Cycles", "Launch with it stopped, µs", "Added while it runs, %", "No measurable effect"]
    for row in results.get("monitor_turns", []):
        cycles = row["stopped_and_running_ns"]
        launch = stats.mean_of([stopped / row["launches"] for stopped, _ in cycles])
        added = stats.mean_of([200 * (running - stopped) / (running + stopped) for stopped, running in cycles])
        target = verdict(added.interval[0] <= 0) if added.interval and row["interval_ms"] == 1000 else "-"
        yield [
            number(row["interval_ms"]),
            str(len(cycles)),
            number(launch.value, ".2f", 1e3),
            estimate(added, "+.2f"),
            target,
        ]


TABLES: dict[str, Callable[[Row], Lines]] = {
    "The monitor's CPU time, with its tape and a scrape every few seconds": cpu_table,
    "The launch storm beside the monitor, with 95% intervals": storm_table,
}
