"""The workloads, the programs that hold them, and their targets."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .context import GIB, Bench

STORM_STEP_KERNELS = 5000


@dataclass(frozen=True)
class Target:
    """The most that an arm's mean step time may be, as a multiple of another arm's."""

    arm: str
    against: str
    ratio: float


@dataclass(frozen=True)
class Workload:
    name: str
    program: str
    targets: tuple[Target, ...]
    warm_up: int  # Steps before a process's first turn.
    size_steps: int = 0  # The length of its run for tape size.
    turn_gpu_bytes: int = 0  # If set, too much for all processes to keep: it is released after each turn.
    round_share: float = 1  # Steps that the GPU paces vary less, and need fewer rounds.


GPT_TARGETS = (Target("warptape", "floor", 1.03),)
STORM_TARGETS = (Target("warptape", "floor", 1.10),)

# In the order in which they run. Train is last, so that what it leaves behind in CUPTI cannot touch the others.
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("stream_storm", "storm", STORM_TARGETS, warm_up=2),
        Workload("graph_storm", "storm", STORM_TARGETS, warm_up=2),
        Workload("decode", "gpt", GPT_TARGETS, warm_up=10, size_steps=1200),
        Workload("decode_nvtx", "gpt", GPT_TARGETS, warm_up=10, size_steps=1200),
        Workload("graph", "gpt", GPT_TARGETS, warm_up=10, size_steps=3000, round_share=0.25),
        Workload("train", "gpt", GPT_TARGETS, warm_up=2, size_steps=60, turn_gpu_bytes=17 * GIB, round_share=0.5),
    )
}


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    replicas: int
    rounds: int
    idle_gpu_bytes: int  # What a process may hold between turns.
    releases: bool  # It knows the command `release`.


def storm(bench: Bench, step_kernels: int = STORM_STEP_KERNELS) -> Program:
    command = [str(bench.build / "bench" / "launch_storm"), str(step_kernels)]
    return Program("storm", command, bench.settings.storm_replicas, bench.settings.storm_rounds, GIB, releases=False)


def gpt(bench: Bench) -> Program:
    command = [sys.executable, str(Path(__file__).parent.parent / "workloads" / "gpt.py")]
    return Program("gpt", command, bench.settings.gpt_replicas, bench.settings.gpt_rounds, 2 * GIB, releases=True)


def chosen(bench: Bench, program: Program) -> list[Workload]:
    return [each for each in WORKLOADS.values() if each.program == program.name and each.name in bench.workloads]
