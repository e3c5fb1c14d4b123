"""Step times: the processes of all arms wait side by side, and take turns on the GPU in shuffled order."""

import contextlib
import math
import os
import random
import signal
from collections.abc import Iterator

from . import machine, workloads
from .arms import ARMS, Arm, ring_dir
from .context import Bench, Failure, Row
from .worker import EXIT_S, Worker, alive, ask_all, started
from .workloads import Program, Workload

PREPARE_S, TURN_S = 90, 30
MOST_REPLICAS_IN_A_WAVE = 12


@contextlib.contextmanager
def pinned(bench: Bench, worker: Worker) -> Iterator[None]:
    """Holds the worker's main thread on one CPU, the same for every worker. Its other threads stay free."""
    cpus = os.sched_getaffinity(0)

    def confine(allowed: set[int]) -> None:
        if bench.settings.pin:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(worker.pid, allowed)

    confine({sorted(cpus)[len(cpus) // 2]})
    try:
        yield
    finally:
        confine(cpus)


@contextlib.contextmanager
def signalled(pids: list[int], before: signal.Signals, after: signal.Signals) -> Iterator[None]:
    def send(number: signal.Signals) -> None:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    send(before)
    try:
        yield
    finally:
        send(after)


def take_turn(bench: Bench, worker: Worker, workload: Workload, steps: int) -> Row:
    # The untimed steps refill the caches, which other processes have used since this one's last turn.
    with pinned(bench, worker):
        reply = worker.ask(f"run {workload.name} {max(steps // 20, 3)} {steps}", TURN_S)
    if workload.turn_gpu_bytes:
        worker.ask("release", TURN_S)
    return reply


def prepare(bench: Bench, workers: list[Worker], program: Program, workload: Workload) -> None:
    """Builds and warms the workload in every process, in as many at once as the GPU's memory allows."""
    release = ["release"] if program.releases else []
    warm_up = f"run {workload.name} {workload.warm_up} 0"
    if not workload.turn_gpu_bytes:
        ask_all(bench, [(worker, [*release, warm_up]) for worker in alive(workers)], PREPARE_S)
        return
    ask_all(bench, [(worker, [*release, f"run {workload.name} 0 0", *release]) for worker in alive(workers)], PREPARE_S)
    waiting = alive(workers)
    while waiting:
        bench.check_deadline()
        room = max(machine.free_gpu_bytes() // workload.turn_gpu_bytes, 1)
        ask_all(bench, [(worker, [warm_up, *release]) for worker in waiting[:room]], PREPARE_S)
        waiting = waiting[room:]


def steps_in_a_turn(bench: Bench, workers: list[Worker], workload: Workload) -> int:
    """Enough steps for a turn of the bare program to last --turn-s. All arms then run that many."""
    bare = [worker for worker in alive(workers) if worker.arm.name in ("bare", "control")]
    if not bare:
        raise Failure("no bare process is left to measure against")
    times: list[int] = take_turn(bench, bare[0], workload, 2 * workload.warm_up)["step_ns"]
    return math.ceil(bench.settings.turn_s * 1e9 / min(times))


def measure(bench: Bench, rows: dict[Worker, Row], program: Program, workload: Workload, order: random.Random) -> None:
    bench.check_deadline()
    prepare(bench, list(rows), program, workload)
    steps = steps_in_a_turn(bench, list(rows), workload)
    bench.log(f"{workload.name}: turns of {steps} steps")
    # A writer runs only during its own process's turns. Otherwise its telemetry would be charged to every arm.
    writers = {worker: list(machine.writers_of(ring_dir(bench, worker.home))) for worker in rows}
    with signalled([pid for pids in writers.values() for pid in pids], signal.SIGSTOP, signal.SIGCONT):
        for number in range(math.ceil(program.rounds * workload.round_share)):
            workers = [worker for worker in alive(list(rows)) if number == 0 or not worker.arm.peer]
            order.shuffle(workers)
            for worker in workers:
                bench.check_deadline()
                with (
                    bench.isolated(f"a turn of {workload.name}"),
                    signalled(writers[worker], signal.SIGCONT, signal.SIGSTOP),
                ):
                    turn = {"workload": workload.name, "at_s": round(bench.elapsed_s, 2)}
                    length = min(steps, bench.settings.peer_steps) if worker.arm.peer else steps
                    rows[worker]["turns"].append(turn | take_turn(bench, worker, workload, length))
            bench.save()


def finish(bench: Bench, rows: dict[Worker, Row]) -> None:
    """Ends the processes, and notes what each tool captured."""
    workers = alive(list(rows))
    for worker in workers:
        worker.send("quit")
    limit = bench.time_limit(EXIT_S)
    for worker in workers:
        with bench.isolated(f"ending {worker.name}"):
            rows[worker]["kernels_run"] = worker.await_exit(limit).get("kernels")
    for worker, row in rows.items():
        row["log"] = worker.log_tail()
        if worker.failed and not worker.arm.peer:
            continue
        with bench.isolated(f"checking {worker.name}"):
            row["captured"] = worker.collect()
            if worker.arm.counts_kernels and not row["captured"]["kernels"]:
                raise Failure(f"the tool did not attach, so these times are left out\n{row['log']}")


def run_wave(bench: Bench, program: Program, arms: list[Arm], wave: int) -> None:
    order = random.Random(f"{bench.settings.seed} {program.name} {wave}")
    with started(bench, program, order.sample(arms, len(arms))) as workers:
        rows = {
            worker: bench.add("processes", {"program": program.name, "wave": wave, "arm": worker.arm.name, "turns": []})
            for worker in workers
        }
        for workload in workloads.chosen(bench, program):
            with bench.step(f"overhead: {workload.name}"):
                measure(bench, rows, program, workload, order)
        finish(bench, rows)


def run_program(bench: Bench, program: Program) -> None:
    """Runs the replicas in as few waves as fit the GPU. Each wave holds every arm; the peers join the first."""
    usable = [arm for arm in ARMS.values() if arm.name in bench.arms and arm.only_program in (None, program.name)]
    peers = [arm for arm in usable if arm.peer and "peers" in bench.parts]
    arms = [arm for arm in usable if not arm.peer] if "overhead" in bench.parts else [ARMS["bare"]]
    spare = machine.free_gpu_bytes() - max(each.turn_gpu_bytes for each in workloads.chosen(bench, program))
    room = min(max((spare // program.idle_gpu_bytes - len(peers)) // len(arms), 1), MOST_REPLICAS_IN_A_WAVE)
    waves = math.ceil(program.replicas / room)
    for wave in range(waves):
        replicas = len(range(wave, program.replicas, waves))
        with bench.step(f"overhead: starting {replicas} {program.name} processes for each arm"):
            run_wave(bench, program, arms * replicas + (peers if wave == 0 else []), wave)


def run(bench: Bench) -> None:
    for program in (workloads.storm(bench), workloads.gpt(bench)):
        if workloads.chosen(bench, program):
            with bench.isolated(f"overhead of {program.name}"):
                run_program(bench, program)
