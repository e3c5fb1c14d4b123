"""What PC sampling adds to `record`, and how soon `profile` explains a training step beside Nsight Compute.

A GPU's counters belong to one process at a time, and a sampler sees every process's work. So only one runs at a time.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import stats
from .cells import Lines, estimate, interval_verdict, number, verdict
from .context import Bench, Failure, Row
from .reading import measure
from .worker import START_S, base_environment

MOST_ADDED_PERCENT, LEAST_TIMES_SOONER, LEAST_COVERED_PERCENT = 5, 5, 90
PROGRAM = [sys.executable, str(Path(__file__).parent.parent / "workloads" / "gpt_profiled.py")]
POLL_S, SAVE_S, PROFILE_S, REPORT_S = 0.02, 5, 600, 60
NCU_POLICY = ["--clock-control", "none", "--cache-control", "none", "--profile-from-start", "off"]
NCU_KERNEL_DONE = re.compile(r"100% - \d+ pass")


class Command:
    """A process group whose output goes to a file."""

    def __init__(self, bench: Bench, name: str, words: list[str]) -> None:
        self.bench, self.name, self.log = bench, name, bench.out / f"profile-{name}.log"
        env = base_environment() | {"WARPTAPE_RING_DIR": str(bench.rings)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(bench.build / "python"), env.get("PYTHONPATH")]))
        self.started = time.monotonic()
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def json_lines(self) -> list[Row]:
        return [json.loads(line) for line in re.findall(r'^\{".*\}$', self.output(), re.MULTILINE)]

    def has_ended(self, limit: float) -> bool:
        """Waits until that monotonic time at most. A status other than 0 is a failure."""
        while self.process.poll() is None and time.monotonic() < limit:
            time.sleep(POLL_S)
        if self.process.returncode:
            raise Failure(f"{self.name} ended with {self.process.returncode}\n{self.output()[-2000:]}")
        return self.process.returncode is not None

    def finish(self, timeout_s: float) -> float:
        if not self.has_ended(self.bench.time_limit(timeout_s)):
            raise Failure(f"{self.name} did not end in time\n{self.output()[-2000:]}")
        return self.elapsed_s

    def stop(self) -> None:
        for kind in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self.process.pid, kind)
                    self.process.wait(5)


@contextlib.contextmanager
def running(bench: Bench, name: str, words: list[str]) -> Iterator[Command]:
    bench.check_deadline()
    command = Command(bench, name, words)
    try:
        yield command
    finally:
        command.stop()


def under_warptape(bench: Bench, tape: Path, *words: str) -> list[str]:
    return [str(bench.build / "warptape"), *words, "-o", str(tape), "--", *PROGRAM]


def report_of(bench: Bench, tape: str | Path) -> Row:
    report: Row = json.loads(measure(bench, [bench.build / "warptape", "report", "--json", tape], REPORT_S)[0])
    return report


def show(bench: Bench, table: Callable[[Row], Lines]) -> None:
    header, *rows = table(bench.results)
    for row in rows:
        bench.log("; ".join(f"{title}: {cell}" for title, cell in zip(header, row, strict=True)))


def keep_turns(bench: Bench, command: Command) -> None:
    for turn in command.json_lines()[len(bench.results.get("pc_turns", [])) :]:
        bench.add("pc_turns", turn)
        bench.log(f"pair {turn['pair']}, engines {turn['engines']}: {statistics.fmean(turn['step_ns']) / 1e6:.3f} ms")
        bench.save()


def check_turn(bench: Bench, turn: Row) -> None:
    report = report_of(bench, turn.pop("tape"))
    profile = report.get("profile", {})
    turn |= {"kernels": report["totals"].get("kernels", 0), "lost": report["totals"]["lost"]}
    turn |= {key: profile[key] for key in ("samples", "foreign_samples", "dropped_samples") if key in profile}
    if not is_sound(turn):
        said = "; ".join([*profile.get("missing", []), *(note["message"] for note in report["notes"])])
        raise Failure(f"its tape has {turn['kernels']} kernels and {turn.get('samples', 0)} samples: {said}")


def is_sound(turn: Row) -> bool:
    """A side that did not do its work would look cheap."""
    return bool(turn.get("kernels")) and bool(turn.get("samples")) == (turn["engines"] == "pc")


def run_pc(bench: Bench) -> None:
    seconds = bench.settings.pc_seconds
    words = [*PROGRAM, "turns", str(bench.scratch / "turns"), str(seconds)]
    with bench.step(f"profile-pc: turns for {seconds:g} s"), running(bench, "turns", words) as command:
        limit = bench.time_limit(START_S + seconds)
        try:
            while time.monotonic() < limit and not command.has_ended(time.monotonic() + 1):
                keep_turns(bench, command)
            command.finish(0)
        finally:
            keep_turns(bench, command)
    for turn in bench.results.get("pc_turns", []):
        with bench.isolated(f"profile-pc: pair {turn['pair']} with engines {turn['engines']}"):
            check_turn(bench, turn)
    # What the engine might leave behind in a process would slow both sides of every pair.
    words = [*under_warptape(bench, bench.scratch / "untouched", "record"), "steps"]
    with bench.step("profile-pc: a process that never samples"), running(bench, "untouched", words) as command:
        command.finish(START_S)
        bench.add("pc_untouched", command.json_lines()[0])
    show(bench, pc_cost)


def measured_launches(profile: Row) -> set[str]:
    return {
        f"{kernel['symbol']} {each['grid']} {each['block']}"
        for kernel in profile["kernels"]
        for each in kernel["measurements"]
        if each.get("metrics")
    }


def profile_step(bench: Bench, row: Row) -> None:
    """The step's times come from a run of its own, which also brings the program's files into memory."""
    plain, profiled = bench.scratch / "step", bench.scratch / "profiled"
    with running(bench, "step", [*under_warptape(bench, plain, "record", "--profiler-range"), "step"]) as command:
        row["record_s"] = command.finish(START_S)
    step = report_of(bench, plain)
    if not step["totals"].get("kernels"):
        raise Failure(f"the step's tape has no kernel\n{command.output()[-2000:]}")
    row |= {"step_kernels": step["totals"]["kernels"], "step_ns": step["totals"]["kernel_time_ns"]}
    bench.log(f"the step has {row['step_kernels']} kernels; recording it took {row['record_s']:.1f} s")
    with running(bench, "profile", [*under_warptape(bench, profiled, "profile"), "step"]) as command:
        row["profile_s"] = command.finish(PROFILE_S)
    profile = report_of(bench, profiled)["profile"]
    measured = measured_launches(profile)
    row["launches"] = [
        {"launch": launch, "calls": shape["calls"], "total_ns": shape["total_ns"], "measured": launch in measured}
        for kernel in step["kernels"]
        for shape in kernel["shapes"]
        for launch in [f"{kernel['symbol']} {shape['grid']} {shape['block']}"]
    ]
    names = {
        name for kernel in profile["kernels"] for each in kernel["measurements"] for name in each.get("metrics", ())
    }
    row |= {"measured": len(measured), "metrics": sorted(names), "held_ns": profile.get("held_ns")}
    if not measured:
        raise Failure(f"`warptape profile` measured no kernel\n{command.output()[-2000:]}")


def ncu_step(bench: Bench, row: Row) -> None:
    """What it has done so far is saved again and again, so a run that is cut short still leaves a bound."""
    if not (ncu := shutil.which("ncu")):
        raise Failure("Nsight Compute was not found: put ncu on the PATH")
    words = [ncu, *NCU_POLICY, "--metrics", ",".join(row["metrics"]), "-o", str(bench.scratch / "ncu")]
    most_s = bench.settings.ncu_multiple * row["profile_s"] or bench.settings.deadline_s
    with running(bench, "ncu", [*words, *PROGRAM, "step"]) as command:
        limit = bench.time_limit(most_s)
        while not row.get("ncu_finished") and time.monotonic() < limit:
            finished = command.has_ended(min(time.monotonic() + SAVE_S, limit))
            seconds, done = command.elapsed_s, len(NCU_KERNEL_DONE.findall(command.output()))
            row |= {"ncu_s": seconds, "ncu_kernels": done, "ncu_finished": finished}
            bench.log(f"ncu has done {done} of {row['step_kernels']} kernels in {seconds:.1f} s")
            bench.save()
        if not row.get("ncu_kernels"):
            raise Failure(f"ncu profiled no kernel\n{command.output()[-2000:]}")


def run_step(bench: Bench) -> None:
    row = bench.add("profile_step", {})
    with bench.step("profile-step: warptape"):
        profile_step(bench, row)
    show(bench, coverage)
    if row.get("measured"):
        with bench.step("profile-step: ncu"):
            ncu_step(bench, row)
        show(bench, time_to_profile)


def pc_cost(results: Row) -> Lines:
    yield [
        *("Pairs", "Step under `record`, ms", "With `--engines pc`", "Added, %", f"At most {MOST_ADDED_PERCENT}"),
        *("Step in a process that never sampled", "Samples stored", "Of other code", "Records lost"),
    ]
    sound = [turn for turn in results.get("pc_turns", []) if is_sound(turn)]
    plain, sampled = (
        {turn["pair"]: statistics.fmean(turn["step_ns"]) for turn in sound if turn["engines"] == engines}
        for engines in ("none", "pc")
    )
    if pairs := sorted(plain.keys() & sampled.keys()):
        added = stats.mean_of([100 * (sampled[pair] / plain[pair] - 1) for pair in pairs])
        untouched = next((statistics.fmean(row["step_ns"]) for row in results.get("pc_untouched", [])), None)
        yield [
            str(len(pairs)),
            *(number(statistics.fmean(side[pair] for pair in pairs), ".2f", 1e6) for side in (plain, sampled)),
            *(estimate(added, "+.2f"), interval_verdict(added, MOST_ADDED_PERCENT), number(untouched, ".2f", 1e6)),
            *(number(sum(turn.get(key, 0) for turn in sound)) for key in ("samples", "foreign_samples", "lost")),
        ]


def coverage(results: Row) -> Lines:
    yield [
        *("Launches in the step", "Different ones", "Measured in the process", "Seconds"),
        *("Covered of the step's GPU time, %", f"At least {LEAST_COVERED_PERCENT}"),
    ]
    for row in results.get("profile_step", []):
        if "measured" in row:
            covered = 100 * sum(each["total_ns"] for each in row["launches"] if each["measured"]) / row["step_ns"]
            yield [
                *(number(each) for each in (row["step_kernels"], len(row["launches"]), row["measured"])),
                *(f"{row['profile_s']:.1f}", f"{covered:.1f}", verdict(covered >= LEAST_COVERED_PERCENT)),
            ]


def time_to_profile(results: Row) -> Lines:
    yield [
        *("Metrics", "`record`, s", "`profile`, s", "ncu, s", "Launches that ncu did"),
        *("Times sooner", f"At least {LEAST_TIMES_SOONER}"),
    ]
    for row in results.get("profile_step", []):
        if row.get("ncu_kernels"):
            ratio, bound = row["ncu_s"] / row["profile_s"], "" if row["ncu_finished"] else "more than "
            yield [
                *(str(len(row["metrics"])), f"{row['record_s']:.1f}", f"{row['profile_s']:.1f}"),
                *(f"{bound}{row['ncu_s']:.1f}", f"{row['ncu_kernels']} of {row['step_kernels']}"),
                f"{bound}{ratio:.1f}",
                "undecided" if bound and ratio < LEAST_TIMES_SOONER else verdict(ratio >= LEAST_TIMES_SOONER),
            ]


TABLES: dict[str, Callable[[Row], Lines]] = {
    "PC sampling on GPT train, with a 95% interval": pc_cost,
    "What the default `profile` covers of a GPT training step": coverage,
    "Time to profile a GPT training step, from the command's start to its end": time_to_profile,
}
