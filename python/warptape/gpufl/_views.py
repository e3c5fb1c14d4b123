"""What the analyzer prints, as lines. Totals are the report's own."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._status import interruptions
from . import _rows
from ._console import WIDTH, clean, duration, fields, number, percent, table
from ._sessions import Session

if TYPE_CHECKING:
    from ..tape import Tape


def _missing(tape: "Tape") -> list[str]:
    report = tape.report
    lines = [f"  Note: {clean(note['message'], 1000)}" for note in report["notes"]]
    lines += [f"  Lost: {loss['count']} records ({clean(loss['reason'])})" for loss in report["losses"]]
    lines += [f"  Note: {clean(sentence, 1000)}" for sentence in interruptions(report)]
    lines += [f"  Damage: {clean(problem, 1000)}" for problem in report["problems"]]
    return lines + ([] if report["complete"] else ["  Note: the session has no end: it is running, or was cut short"])


def _device(device: Mapping[str, Any]) -> list[str]:
    def gauge(name: str, figure: str) -> int | None:
        value: int | None = device.get("telemetry", {}).get(name, {}).get(figure)
        return value

    figures = [
        ("SMs", device.get("sm_count")),
        ("Avg GPU Util", number(gauge("utilization_percent", "mean"), "%")),
        ("Peak VRAM", number(gauge("memory_used_bytes", "max"), " MiB", _rows.MIB)),
        ("Avg SM Clock", number(gauge("sm_clock_mhz", "mean"), " MHz")),
    ]
    name = fields([(f"GPU {device.get('device', '')}", device.get("name", "unknown"))])
    return name + fields([(f"  {label}", value) for label, value in figures])


def summary(tape: "Tape", session: Session, among: int) -> list[str]:
    report, totals = tape.report, tape.report["totals"]
    wall_ns = report["end_ns"] - report["start_ns"] if "start_ns" in report and "end_ns" in report else None
    busy_ns, graphs = report["time"].get("busy_ns"), sum(graph["calls"] for graph in report["graphs"])
    figures = [
        ("Session ID", session.id + (f" (one of {among} in these logs)" if among > 1 else "")),
        ("Duration", duration(wall_ns)),
        ("Kernels", totals.get("kernels") or "none recorded"),
        ("Kernel Time", duration(totals.get("kernel_time_ns") if totals.get("kernels") else None)),
        ("Graph Launches", f"{graphs}, whose kernels are not counted" if graphs else None),
        ("GPU Busy", percent(busy_ns / wall_ns if busy_ns is not None and wall_ns else None)),
        ("Scopes", sum(scope.get("calls", 0) for scope in report["scopes"])),
    ]
    devices = [line for device in report["devices"] for line in _device(device)]
    return [f"Session Summary: {clean(session.app or 'gpufl')}", *fields(figures), *devices, *_missing(tape)]


@dataclasses.dataclass
class _Hotspot:
    longest: _rows.Row
    longest_ns: int = 0
    calls: int = 0
    total_ns: int = 0


def _describe(kernel: _rows.Row, frames: tuple[str, ...]) -> list[str]:
    def size(key: str) -> str:
        return number(kernel[key], " B")

    limits = {"registers": "reg", "shared": "smem", "warps": "warp", "blocks": "block"}
    shares = ", ".join(f"{label} {percent(kernel.get(f'{key}_occupancy'))}" for label, key in limits.items())
    known = kernel["occupancy"] is not None
    line = kernel["source_file"] and f"{kernel['source_file']}:{kernel['source_line']}"
    figures = [
        ("Grid, Block", kernel["has_details"] and f"{kernel['grid']}, {kernel['block']}"),
        ("Occupancy", known and f"{percent(kernel['occupancy'])}, limited by {kernel['limiting_resource']}"),
        ("  By Resource", known and shares),
        ("Registers/Thread", number(kernel["num_regs"])),
        ("Shared Memory", f"{size('static_shared_bytes')} static, {size('dyn_shared_bytes')} dynamic"),
        ("Local Mem/Thread", size("local_bytes") + (" (spills or stack)" if kernel["local_bytes"] else "")),
        ("Launched By", ", ".join(filter(None, (kernel["operator"], kernel["module"], line)))),
    ]
    stack = [f"{'':6}{'Stack:' if i == 0 else '':<22}{clean(name, WIDTH - 28)}" for i, name in enumerate(frames)]
    return fields([(label, value or None) for label, value in figures], 6) + stack


def hotspots(tape: "Tape", top_n: int, depth: int) -> list[str]:
    found: dict[tuple[str, tuple[str, ...]], _Hotspot] = {}
    frames: dict[str, tuple[str, ...]] = {"": ()}
    for _, duration_ns, _, kernel in _rows.kernels(tape):
        stack, ns = kernel["stack_trace"], duration_ns or 0
        if stack not in frames:
            frames[stack] = tuple(stack.split("|")[::-1][:depth][::-1])
        # Stacks that differ only beyond what is shown would look like one entry, twice.
        if (spot := found.get(key := (kernel["name"], frames[stack]))) is None:
            spot = found[key] = _Hotspot(kernel)
        spot.calls += 1
        spot.total_ns += ns
        if ns > spot.longest_ns:
            spot.longest, spot.longest_ns = kernel, ns
    if not found:
        return ["No kernels were recorded.", *_missing(tape)]
    ranked = sorted(found.items(), key=lambda item: -item[1].total_ns)[:top_n]
    lines = [f"Top {len(ranked)} Kernel Hotspots, each with its longest launch"]
    for rank, ((_, shown), spot) in enumerate(ranked, 1):
        lines += ["", f"{rank:>4}. {clean(spot.longest['short_name'], 2 * WIDTH)}"]
        lines += fields([("Calls", spot.calls), ("Total Time", duration(spot.total_ns))], 6)
        lines += _describe(spot.longest, shown)
    return lines


def scopes(tape: "Tape") -> list[str]:
    report = tape.report
    if not report["scopes"]:
        return ["No scopes were recorded."]
    longest: dict[str, int] = defaultdict(int)
    ended: Counter[str] = Counter()
    for row in tape.table("range", columns=["scope", "duration_ns"]):
        if row["duration_ns"] is not None:
            longest[row["scope"]] = max(longest[row["scope"]], row["duration_ns"])
            ended[row["scope"]] += 1
    traced = bool(report["totals"].get("gpu_ns"))
    rows = []
    for scope in report["scopes"]:
        path, wall_ns = "/".join(scope["path"]), scope.get("cpu_ns")
        times = (wall_ns, wall_ns / ended[path] if wall_ns is not None and ended[path] else None, longest.get(path))
        work = [number(scope.get("kernels") or None), duration(scope.get("gpu_ns") or None)] * traced
        name = "  " * min(scope["depth"], 16) + clean(scope["name"], 60)
        rows.append([number(scope.get("calls")), *map(duration, times), *work, name])
    if outside_ns := report["totals"].get("unscoped_gpu_ns"):
        rows.append([*"----", number(report["totals"]["unscoped_kernels"]), duration(outside_ns), "global"])
    headings = ["Calls", "Total", "Avg", "Max", *["Kernels", "GPU Time"] * traced, "Scope"]
    return ["Scopes, each with those inside it", *table(headings, rows)]


def part_of_report(text: str, section: str, beginning: str) -> list[str]:
    """The blocks of a section whose titles begin so."""
    body = re.split("^=+\n", text.partition(f"=\n  {section}\n")[2], flags=re.MULTILINE)[1]
    blocks = re.split(r"^(?=  [A-Z][A-Za-z ]+:$)", body, flags=re.MULTILINE)[1:]
    return "\n".join(block for block in blocks if block.startswith(f"  {beginning}")).rstrip().splitlines()


def no_samples(tape: "Tape", what: str, engine: str) -> list[str]:
    requested = _rows.labels(tape).get("gpufl.engine")
    asked = f" This session asked for {clean(requested)}." if requested else ""
    return [f"No {what}: they come from the engine {engine}.{asked}", *_missing(tape)]
