"""What `record --torch` costs beside torch.profiler. Each arm takes turns with a bare process, as in watch.py."""

import json
import math
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from . import overhead, stats, workloads
from .arms import ARMS, Arm, Launch, collect_tape, launch_torch_profiler, under_warptape
from .cells import Lines, estimate, interval_verdict, number
from .comparisons import BARE, Comparison, Side
from .context import Bench, Failure, Row
from .turns import Match, Player, reserved_cpu
from .watch import Wave
from .worker import Worker, alive, ask_all, base_environment, started

MOST_SHARE = 0.5
SECONDS = {"decode": 1.5, "train": 1.2}
OURS = "record-torch"
LEAST_STEPS_IN_A_SMALL_TURN = 12
REPORT_S = 60


def collect_attributed(bench: Bench, home: Path) -> Row:
    """Counts only the kernels that have an operator, so that a process in which --torch failed is left out."""
    command = [str(bench.build / "warptape"), "report", "--json", str(home / "tape")]
    report = json.loads(subprocess.check_output(command, env=base_environment(), timeout=REPORT_S))
    return {"kernels": sum(row["kernels"] for row in report["operators"]), "lost": report["totals"]["lost"]}


def under_profiler(*flags: str) -> Callable[[Bench, Path], Launch]:
    def launch(bench: Bench, home: Path) -> Launch:
        plain = launch_torch_profiler(bench, home)
        return replace(plain, worker_flags=[*plain.worker_flags, "--no-export", *flags])

    return launch


COMPARED = {
    "warptape record": Arm("record", under_warptape("record"), collect_tape, counts_kernels=True),
    "warptape record --torch": Arm(OURS, under_warptape("record", "--torch"), collect_attributed, counts_kernels=True),
    "torch.profiler": Arm("torch.profiler", under_profiler(), peer=True),
    "torch.profiler with stacks and modules": Arm("with-stack", under_profiler("--with-stack"), peer=True),
}


class WarmMatch(Match):
    """The profiler starts anew for each turn. Its first steps are not timed, and nor is its stopping."""

    def turn(self, worker: Worker, untimed: int) -> int:
        return super().turn(worker, max(untimed, self.steps // 4, 1))


def run(bench: Bench) -> None:
    program, pairs = workloads.gpt(bench), bench.settings.torch_pairs
    chosen = [each for each in workloads.chosen(bench, program) if each.name in SECONDS]
    if not chosen:
        raise Failure(f"--workloads must include one of {', '.join(SECONDS)}")
    bench.log(f"torch: starting {pairs} processes for each arm")
    with reserved_cpu(bench) as cpu, started(bench, program, [ARMS["bare"], *COMPARED.values()] * pairs) as workers:
        rows = {each: bench.add("torch_processes", {"name": each.home.name, "arm": each.arm.name}) for each in workers}
        wave = Wave(bench, program, [Player(worker) for worker in workers], rows, cpu)
        # The profiler's first start takes seconds, so all of them make it at once.
        ask_all(bench, [(worker, ["run decode 1 1"]) for worker in workers], overhead.PREPARE_S)
        for workload in chosen:
            steps = wave.prepare(alive(workers), workload)
            steps = steps if workload.turn_gpu_bytes else max(steps, LEAST_STEPS_IN_A_SMALL_TURN)
            for title, arm in COMPARED.items():
                comparison = Comparison(f"torch {arm.name}", title, Side(arm.name), BARE, SECONDS)
                with bench.step(f"torch: {title} on {workload.name}, in turns of {steps} steps"):
                    wave.play(WarmMatch(bench, comparison, workload, steps, cpu))
        overhead.finish(bench, rows)


def pairs_of(results: Row, arm: str, workload: str) -> list[Row]:
    """Only those whose tool is known to have captured its work."""
    checked = (row for row in results.get("torch_processes", []) if "captured" in row)
    sound = {row["name"] for row in checked if row["captured"].get("kernels", 1) and not row["captured"].get("lost")}
    pairs = [row for row in results.get("pairs", []) if row["comparison"] == f"torch {arm}"]
    return [row for row in pairs if row["workload"] == workload and row["processes"][0] in sound]


def added_percent(pairs: list[Row]) -> dict[str, float]:
    """By the pair's bare process."""
    return {row["processes"][1]: 100 * (sum(row["turn_ns"][0]) / sum(row["turn_ns"][1]) - 1) for row in pairs}


def judge(ours: dict[str, float], theirs: dict[str, float]) -> list[str]:
    """The interval is on the excess over the target, since a ratio's has no bound where their cost may be zero."""
    shared = ours.keys() & theirs.keys()
    if not shared:
        return ["-", "-"]
    our_cost, their_cost = (math.fsum(side[name] for name in shared) for side in (ours, theirs))
    excess = stats.mean_of([ours[name] - MOST_SHARE * theirs[name] for name in shared])
    return [number(our_cost / their_cost if their_cost > 0 else None, ".2f"), interval_verdict(excess, 0)]


def cost(results: Row) -> Lines:
    yield ["Workload", "Arm", "Pairs", "Bare step, µs", "Added, %", "--torch's cost / this", f"Under {MOST_SHARE}"]
    for workload in SECONDS:
        ours = added_percent(pairs_of(results, OURS, workload))
        for title, arm in COMPARED.items():
            if pairs := pairs_of(results, arm.name, workload):
                added = added_percent(pairs)
                bare_ns = statistics.fmean(statistics.fmean(row["turn_ns"][1]) / row["steps"] for row in pairs)
                yield [
                    *(workload, title, str(len(pairs)), number(bare_ns, unit=1000)),
                    estimate(stats.mean_of(list(added.values())), "+.1f"),
                    *(judge(ours, added) if arm.peer else ["-", "-"]),
                ]


TABLES: dict[str, Callable[[Row], Lines]] = {"Attribution beside torch.profiler, with 95% intervals": cost}
