"""One run of each GPT workload on a tape of its own: its size, and its kernel count beside the floor's."""

import math
import tarfile
from pathlib import Path

from . import machine, workloads
from .arms import ARMS
from .context import MIB, Bench, Row
from .worker import EXIT_S, Worker, ask_all, started
from .workloads import Workload

PREPARE_S, RUN_S = 90, 40
ARCHIVE_BYTES = 15 * MIB


def keep_tape(bench: Bench, tape: Path, name: str) -> None:
    archive = bench.out / "gpt-tapes.tar"
    used = archive.stat().st_size if archive.exists() else 0
    headers = 2048 * len(list(tape.rglob("*"))) + 2 * tarfile.RECORDSIZE
    if used + machine.directory_bytes(tape) + headers > ARCHIVE_BYTES:
        bench.log(f"the tape of {name} is not kept: {archive.name} would pass {ARCHIVE_BYTES // MIB} MiB")
        return
    with tarfile.open(archive, "a") as tar:
        tar.add(tape, name)


def run_steps(bench: Bench, worker: Worker, workload: Workload) -> Row:
    """Returns after the last step, while the process is on its way out."""
    bench.check_deadline()
    steps = math.ceil(workload.size_steps * bench.settings.size_scale)
    reply = worker.ask(f"run {workload.name} 0 {steps}\nquit", RUN_S * max(bench.settings.size_scale, 1))
    return bench.add("sizes", {"workload": workload.name, "arm": worker.arm.name, **reply})


def collect(bench: Bench, worker: Worker, row: Row) -> None:
    worker.await_exit(bench.time_limit(EXIT_S))
    row["log"] = worker.log_tail()
    if (worker.home / "tape").exists():
        keep_tape(bench, worker.home / "tape", row["workload"])
    row["captured"] = worker.collect()


def run(bench: Bench) -> None:
    program = workloads.gpt(bench)
    chosen = workloads.chosen(bench, program)
    # The recorded runs go first, since their tapes gain telemetry while they wait.
    arms = [ARMS["warptape"], ARMS["floor"]] if "exactness" in bench.parts else [ARMS["warptape"]]
    (bench.out / "gpt-tapes.tar").unlink(missing_ok=True)
    bench.log("size: starting a GPT process for each workload")
    with started(bench, program, [arm for arm in arms for _ in chosen]) as workers:
        jobs = [job for arm in arms for job in zip([w for w in workers if w.arm is arm], chosen, strict=False)]
        ask_all(bench, [(worker, [f"run {each.name} {each.warm_up} 0"]) for worker, each in jobs], PREPARE_S)
        rows = {}
        for worker, workload in jobs:
            if not worker.failed:
                with bench.step(f"size: {workload.name} under {worker.arm.name}"):
                    rows[worker] = run_steps(bench, worker, workload)
        for worker, row in rows.items():
            with bench.isolated(f"size: checking {row['workload']} under {worker.arm.name}"):
                collect(bench, worker, row)
