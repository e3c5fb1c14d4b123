"""Long storms, each alone on the GPU: is every kernel stored, and what do memory and the exit cost?"""

import math
import shutil
import time

from . import machine, workloads
from .arms import ARMS, Arm, ring_dir
from .context import Bench, Row
from .worker import EXIT_S, Worker, started
from .workloads import Workload

STEP_KERNELS = 50_000  # Between two synchronizations.
SLOWEST_KERNEL_S = 20e-6
POLL_S = 0.002


def processes_of(bench: Bench, worker: Worker) -> dict[int, str]:
    """The role of each process whose memory counts."""
    roles = {worker.process.pid: "launcher", worker.pid: "job"}
    rings, limit = ring_dir(bench, worker.home), bench.time_limit(3)
    while rings.exists() and "writer" not in roles.values() and time.monotonic() < limit:
        time.sleep(0.05)
        roles |= dict.fromkeys(machine.writers_of(rings), "writer")
    return roles


def watch_until_exit(worker: Worker, roles: dict[int, str], limit: float) -> tuple[int, dict[str, int]]:
    """Returns when the command returned, and each role's peak memory."""
    peaks: dict[int, int] = {}

    def sample() -> bool:
        living = {pid: peak for pid in roles if (peak := machine.peak_rss_bytes(pid))}
        peaks.update(living)
        time.sleep(POLL_S)
        return bool(living)

    while worker.process.poll() is None:
        if time.monotonic() > limit:
            raise worker.fail("did not finish in time")
        sample()
    returned_ns = time.monotonic_ns()
    while sample() and time.monotonic_ns() < returned_ns + 5e9:  # A writer may outlast the command.
        pass
    return returned_ns, {roles[pid]: sum(peaks[p] for p in peaks if roles[p] == roles[pid]) for pid in peaks}


def run_storm(bench: Bench, workload: Workload, arm: Arm, kernels: int) -> None:
    steps = math.ceil(kernels / STEP_KERNELS)
    with started(bench, workloads.storm(bench, STEP_KERNELS), [arm]) as workers:
        for worker in workers:
            roles = processes_of(bench, worker)
            # Sent together, so that the recorder gets no pause in which to catch up before the exit.
            worker.send(f"run {workload.name} 0 {steps}\nquit")
            limit = bench.time_limit(EXIT_S + kernels * SLOWEST_KERNEL_S)
            returned_ns, peaks = watch_until_exit(worker, roles, limit)
            row: Row = {"workload": workload.name, "arm": arm.name, "peak_bytes": peaks, "log": worker.log_tail()}
            row |= worker.receive(limit)
            farewell = worker.await_exit(limit)
            row |= {"kernels_run": farewell["kernels"], "exit_ns": returned_ns - farewell["last_statement_ns"]}
            bench.add("storms", row)
            row["captured"] = worker.collect()
            if "read_cpu_s" in row["captured"] and kernels == bench.settings.storm_kernels:
                bench.add("reading", {"tape": workload.name, **row["captured"]})
            shutil.rmtree(worker.home / "tape", ignore_errors=True)


def run(bench: Bench) -> None:
    longest, with_memory = bench.settings.storm_kernels, "memory" in bench.parts
    arms = [arm for arm in ARMS.values() if arm.counts_kernels and arm.name in bench.arms]
    arms = [arm for arm in arms if with_memory or arm.name != "floor"]
    for kernels in [longest // 10, longest] if with_memory else [longest]:
        for workload in workloads.chosen(bench, workloads.storm(bench)):
            for arm in arms * bench.settings.storm_repeats:
                with bench.step(f"storm: {kernels:,} kernels of {workload.name} under {arm.name}"):
                    run_storm(bench, workload, arm, kernels)
