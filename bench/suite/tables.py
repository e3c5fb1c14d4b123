"""Markdown tables from the raw results, against the targets."""

import statistics
from collections.abc import Callable, Iterator

from . import (
    attribution,
    collector,
    exports,
    importing,
    inspecting,
    monitoring,
    profiling,
    rollups,
    scopes,
    stats,
    view,
    watch_tables,
)
from .arms import ARMS
from .cells import Lines, at_most, captured, estimate, interval_verdict, number, span, verdict
from .context import MIB, Row
from .stats import Estimate, Samples
from .workloads import WORKLOADS

MOST_BYTES_PER_KERNEL = 10
MOST_ADDED_BYTES = 64 * MIB
MOST_ADDED_EXIT_S = 0.2
LEAST_KERNELS_PER_CPU_S = 5e6
MOST_READER_BYTES = 256 * MIB


def step_times(results: Row, workload: str, arm: str) -> Samples:
    """Leaves out the processes to which their tool is known not to have attached."""
    rows = [row for row in results.get("processes", []) if row["arm"] == arm and captured(row, "kernels") != 0]
    times = [[ns for turn in row["turns"] if turn["workload"] == workload for ns in turn["step_ns"]] for row in rows]
    return [steps for steps in times if steps]


def ratio_of(results: Row, workload: str, arm: str, against: str) -> Estimate | None:
    top, bottom = step_times(results, workload, arm), step_times(results, workload, against)
    return stats.ratio(top, bottom) if top and bottom and arm != against else None


def overhead(results: Row) -> Lines:
    yield ["Workload", "Compared", "Ratio of means", "At most", "Target", "Control / bare"]
    for name, workload in WORKLOADS.items():
        for target in workload.targets:
            if ratio := ratio_of(results, name, target.arm, target.against):
                rows = [row for row in results["processes"] if row["program"] == workload.program]
                counted = [row for row in rows if row["arm"] in (target.arm, target.against)]
                unchecked = any("captured" not in row for row in counted if row["turns"])
                lossy = any(captured(row, "lost") for row in counted)
                caveat = ", WITH LOSSES" if lossy else ", capture unchecked" if unchecked else ""
                yield [
                    *(name, f"{target.arm} / {target.against}", estimate(ratio), f"{target.ratio:.2f}"),
                    interval_verdict(ratio, target.ratio) + caveat,
                    estimate(ratio_of(results, name, "control", "bare")),
                ]


def steps(results: Row) -> Lines:
    yield ["Workload", "Arm", "Processes", "Steps", "Mean, µs", "p99, µs", "To bare", "To floor"]
    for name in WORKLOADS:
        for arm in ARMS.values():
            if samples := step_times(results, name, arm.name):
                to_floor = ratio_of(results, name, arm.name, "floor") if arm.counts_kernels or arm.peer else None
                yield [
                    *(name, arm.name, str(len(samples)), number(sum(map(len, samples)))),
                    *(estimate(figure(samples), ",.0f", 1000) for figure in (stats.mean, stats.p99)),
                    *(estimate(ratio_of(results, name, arm.name, "bare")), estimate(to_floor)),
                ]


def capture(results: Row) -> Lines:
    yield ["Program", "Wave", "Arm", "Processes", "Kernels run", "Kernels captured", "Lost", "Bytes written"]
    groups: dict[tuple[str, int, str], list[Row]] = {}
    for row in results.get("processes", []):
        if ARMS[row["arm"]].counts_kernels or ARMS[row["arm"]].peer:
            groups.setdefault((row["program"], row["wave"], row["arm"]), []).append(row)
    for (program, wave, arm), rows in sorted(groups.items()):
        written = [captured(row, "bytes") or sum(turn.get("trace_bytes", 0) for turn in row["turns"]) for row in rows]
        yield [
            *(program, str(wave + 1), arm, str(len(rows)), span(row.get("kernels_run") for row in rows)),
            *(span(captured(row, key) for row in rows) for key in ("kernels", "lost")),
            span(size or None for size in written),
        ]


def exactness(results: Row) -> Lines:
    yield ["Workload", "Counted by", "Run", "Stored", "Lost", "Complete", "Target"]
    floor = {row["workload"]: captured(row, "kernels") for row in results.get("sizes", []) if row["arm"] == "floor"}
    for row in results.get("storms", []) + results.get("sizes", []):
        run = row.get("kernels_run") or floor.get(row["workload"])
        if run and captured(row, "lost") is not None:
            tape = row["captured"]
            yield [
                *(row["workload"], "the kernels" if "kernels_run" in row else "the floor", number(run)),
                *(number(tape["kernels"]), number(tape["lost"]), "yes" if tape["complete"] else "no"),
                verdict(tape["kernels"] == run and tape["lost"] == 0 and tape["complete"]),
            ]


def size(results: Row) -> Lines:
    yield ["Workload", "Kernels", "Launch calls", "Bytes", "Bytes per kernel", f"At most {MOST_BYTES_PER_KERNEL}"]
    for row in results.get("sizes", []) + results.get("storms", []):
        kernels, total = captured(row, "kernels"), captured(row, "bytes")
        if kernels and total:
            target = at_most(total / kernels, MOST_BYTES_PER_KERNEL) if WORKLOADS[row["workload"]].size_steps else "-"
            counts = (number(kernels), number(captured(row, "launches")), number(total))
            yield [row["workload"], *counts, f"{total / kernels:.2f}", target]


def storm_pairs(results: Row) -> Iterator[tuple[list[str], list[Row], list[Row]]]:
    """For each storm and length: its first cells, the floor's runs and warptape's."""
    rows = [row for row in results.get("storms", []) if captured(row, "kernels") != 0]
    for workload, kernels in sorted({(row["workload"], row["kernels_run"]) for row in rows}):
        alike = [row for row in rows if (row["workload"], row["kernels_run"]) == (workload, kernels)]
        floor, ours = ([row for row in alike if row["arm"] == arm] for arm in ("floor", "warptape"))
        if floor and ours:
            yield [workload, number(kernels)], floor, ours


def memory(results: Row) -> Lines:
    def peak(rows: list[Row], role: str) -> float | None:
        peaks = [row["peak_bytes"][role] for row in rows if role in row["peak_bytes"]]
        return statistics.fmean(peaks) if peaks else None

    yield ["Workload", "Kernels", "Floor", "Job", "Writer", "Launcher", "Added", f"At most {MOST_ADDED_BYTES // MIB}"]
    for cells, floor, ours in storm_pairs(results):
        peaks = [peak(floor, "job"), *(peak(ours, role) for role in ("job", "writer", "launcher"))]
        known = [each for each in peaks if each is not None]
        added = sum(known[1:]) - known[0] if known == peaks else None
        yield [*cells, *(number(each, ".1f", MIB) for each in (*peaks, added)), at_most(added, MOST_ADDED_BYTES)]


def exit_time(results: Row) -> Lines:
    yield ["Workload", "Kernels", "Runs", "Floor", "warptape", "Added", f"At most {MOST_ADDED_EXIT_S}"]
    for cells, floor, ours in storm_pairs(results):
        floor_s, our_s = (statistics.fmean(row["exit_ns"] for row in rows) / 1e9 for rows in (floor, ours))
        times = (number(each, ".3f") for each in (floor_s, our_s, our_s - floor_s))
        yield [*cells, str(len(ours)), *times, at_most(our_s - floor_s, MOST_ADDED_EXIT_S)]


def reading(results: Row) -> Lines:
    yield [
        *("Tape", "Kernels", "CPU, s", "Million kernels per CPU second"),
        *(f"At least {LEAST_KERNELS_PER_CPU_S / 1e6:.0f}", "Peak, MiB", f"At most {MOST_READER_BYTES // MIB}"),
    ]
    for row in results.get("reading", []):
        rate, peak = row["kernels"] / max(row["read_cpu_s"], 1e-3), row["read_peak_bytes"]
        yield [
            *(row["tape"], number(row["kernels"]), f"{row['read_cpu_s']:.2f}", f"{rate / 1e6:.1f}"),
            *(verdict(rate >= LEAST_KERNELS_PER_CPU_S), number(peak, ".1f", MIB), at_most(peak, MOST_READER_BYTES)),
        ]


def failures(results: Row) -> Lines:
    yield ["Step", "Reason (in full in results.json)"]
    for row in results.get("failures", []):
        lines = row["reason"].strip().replace("|", "/").splitlines()
        yield [row["step"], " ... ".join(line[:120] for line in lines[:1] + lines[1:][-1:])]


TABLES: dict[str, Callable[[Row], Lines]] = {
    "Step times, with 95% intervals": steps,
    "What each process captured during those turns": capture,
    "Overhead, with 95% intervals": overhead,
    "Exactness": exactness,
    "Tape size": size,
    "Peak resident memory in MiB; the ring counts in both job and writer": memory,
    "Seconds from the last statement to the command's return": exit_time,
    "Reading": reading,
    **importing.TABLES,
    **inspecting.TABLES,
    **exports.TABLES,
    **watch_tables.TABLES,
    **monitoring.TABLES,
    **scopes.TABLES,
    **view.TABLES,
    **collector.TABLES,
    **rollups.TABLES,
    **attribution.TABLES,
    **profiling.TABLES,
    "Failures": failures,
}


def render(results: Row) -> str:
    text = [", ".join(f"{key}: {value}" for key, value in results["machine"].items() if value)]
    if results.get("processes") or results.get("pairs"):
        text.append(
            "The launching thread was " + ("pinned to one CPU." if results["settings"]["pin"] else "not pinned.")
        )
    for title, table in TABLES.items():
        header, *rows = table(results)
        if rows:
            lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
            text += [f"### {title}", "\n".join(lines)]
    return "\n\n".join(text) + "\n"
