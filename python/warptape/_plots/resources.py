"""Memory and utilization against time: a panel for each GPU, and one for the host."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._status import counted, printable, size
from .canvas import BLUE, GREEN, GREY, INTERVALS, ORANGE, PINK, READINGS, SKY, Bin, Canvas, Lane

_MAX_GPUS = 8
_PANEL_INCHES = 1.9
# A share needs wider slices than a peak does, or it shows each kernel and not the trend.
_SHARE_SLICES = 200
_MIN_CPU_PERIOD_NS = 90_000_000
_HOST = -1
_TORCH_COUNTER = re.compile(r"torch\.(allocated|reserved)_bytes:(\d+)")


class _Series(NamedTuple):
    label: str
    color: str
    x: list[float]
    y: list[float]
    # "line" joins samples, "level" holds a value until the next, and "area" fills below that.
    style: str


_Panels = defaultdict[int, list[_Series]]


def _level(canvas: Canvas, lane: Lane, label: str, color: str, style: str, end_ns: int) -> _Series:
    """It goes through each slice's least and greatest value, so that no peak is lost."""
    points = [(bin.time_ns, value) for bin in lane.bins for value in (bin.min, bin.max, bin.value)]
    points.append((max(end_ns, points[-1][0]), points[-1][1]))
    return _Series(label, color, [canvas.x(time_ns) for time_ns, _ in points], [value for _, value in points], style)


def _samples(canvas: Canvas, lane: Lane, label: str, color: str, peaks: bool) -> _Series:
    values = [bin.max if peaks else bin.sum / bin.rows for bin in lane.bins]
    return _Series(label, color, [canvas.x(bin.time_ns) for bin in lane.bins], values, "line")


def _title(canvas: Canvas, device: int) -> str:
    names = {row.get("device"): row.get("name", "") for row in canvas.report["devices"]}
    return "Host" if device == _HOST else f"GPU {device}   {printable(names.get(device, ''), 40)}".replace("$", "")


def _draw_series(axes: Axes, series: _Series, scale: float, label: str | None) -> None:
    y = [value / scale for value in series.y]
    if series.style == "area":
        axes.fill_between(series.x, y, step="post", color=series.color, alpha=0.45, linewidth=0, label=label)
    elif series.style == "level":
        axes.step(series.x, y, where="post", color=series.color, linewidth=1.3, label=label)
    else:
        marker = "o" if len(y) <= 40 else ""
        axes.plot(series.x, y, color=series.color, linewidth=1.3, marker=marker, markersize=3, label=label)


def _draw(
    canvas: Canvas, title: str, panels: _Panels, unit: Callable[[float], tuple[str, float, float]]
) -> dict[int, Axes]:
    """`unit` gives a name, a divisor and the top of the axis for a panel's greatest value."""
    gpus = sorted(device for device in panels if device != _HOST)
    if len(gpus) > _MAX_GPUS:
        canvas.remark(f"{counted(len(gpus) - _MAX_GPUS, 'more GPU')} not shown")
    shown = gpus[:_MAX_GPUS] + [_HOST] * (_HOST in panels)
    if not shown:
        canvas.nothing(title, "Nothing was measured")
        return {}
    if not gpus:
        canvas.remark("no GPU was measured")
    drawn = dict(zip(shown, canvas.panels(title, [_PANEL_INCHES] * len(shown)), strict=True))
    for device, axes in drawn.items():
        name, scale, top = unit(max(max(series.y, default=0) for series in panels[device]))
        labels = set()
        for series in panels[device]:
            _draw_series(axes, series, scale, None if series.label in labels else series.label)
            labels.add(series.label)
        axes.set_ylim(0, top * 1.04)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(f"{{x:g}}{name}")
        axes.grid(axis="y", color=GREY, alpha=0.2)
        axes.set_title(_title(canvas, device), loc="left", fontsize=10, fontweight="bold")
    return drawn


def _add_legends(drawn: dict[int, Axes]) -> None:
    for axes in drawn.values():
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        # It shares a line with the panel's title.
        letters = len(axes.get_title("left")) + sum(len(label) + 5 for label in axes.get_legend_handles_labels()[1])
        axes.legend(
            ncols=5 if letters < 125 else 2, frameon=False, fontsize=9, handlelength=1.3, columnspacing=1.3, **place
        )


def _bytes_unit(peak: float) -> tuple[str, float, float]:
    name, scale = next(
        unit for unit in ((" GiB", 2**30), (" MiB", 2**20), (" KiB", 2**10), (" B", 1)) if max(peak, 2) >= 2 * unit[1]
    )
    return name, scale, max(peak, 1) / scale * 1.05


def _add_torch(canvas: Canvas, panels: _Panels) -> None:
    gpus = {(row["process_index"], row["ordinal"]): row["device"] for row in canvas.rows("device")}
    ends = {row["process_index"]: row["end_ns"] or canvas.end_ns for row in canvas.rows("process")}
    for lane in reversed(canvas.lanes("counter", READINGS, "value", ["name", "process_index"], prefix="torch.")):
        name, process = lane.keys
        if match := _TORCH_COUNTER.fullmatch(name):
            color = ORANGE if match[1] == "reserved" else BLUE
            series = _level(canvas, lane, f"PyTorch {match[1]}", color, "level", ends[process])
            panels[gpus.get((process, int(match[2])), int(match[2]))].append(series)


def _add_whole_gpu(canvas: Canvas, lane: Lane, panel: list[_Series]) -> None:
    series = _samples(canvas, lane, "whole GPU, sampled", GREY, peaks=True)
    # On a GPU that is shared, it would flatten the job's own curves.
    if panel and max(series.y) > 4 * max(max(own.y) for own in panel):
        series = _Series(f"whole GPU: {size(max(series.y))}, off scale", "none", [], [], "line")
    panel.append(series)


def memory(canvas: Canvas) -> None:
    panels: _Panels = defaultdict(list)
    kinds = {"device": ("taken from the driver", SKY), "pinned": ("pinned", SKY), "managed": ("managed", PINK)}
    for lane in canvas.lanes("memory_level", READINGS, "bytes", ["memory", "device"]):
        kind, device = lane.keys
        label, color = kinds.get(kind, ("other", GREY))
        label += f" (peak {size(max(bin.max for bin in lane.bins))})"
        panels[_HOST if device is None else device].append(_level(canvas, lane, label, color, "area", canvas.end_ns))
    if panels and canvas.report.get("watch", {}).get("processes"):
        canvas.remark("allocations from the driver are those made in windows")
    elif any(pool["lower_bound"] for pool in canvas.report["memory"]):
        canvas.remark("some allocations were not seen")
    _add_torch(canvas, panels)
    for lane in canvas.lanes("gpu_sample", READINGS, "memory_used_bytes", ["device"]):
        if lane.keys[0] is not None:
            _add_whole_gpu(canvas, lane, panels[lane.keys[0]])
    for lane in canvas.lanes("host_sample", READINGS, "process_rss_bytes", ["process_index"]):
        panels[_HOST].append(_samples(canvas, lane, "resident in each process", GREEN, peaks=True))
    _add_legends(_draw(canvas, "Memory", panels, _bytes_unit))


def _busy(canvas: Canvas, lane: Lane) -> _Series:
    slice_ns, covered = canvas.slice_length(_SHARE_SLICES), {bin.slice: bin.sum for bin in lane.bins}
    slices = range(lane.bins[0].slice, lane.bins[-1].slice + 2)
    x = [canvas.x(canvas.start_ns + i * slice_ns) for i in slices]
    picked = canvas.report["filter"].keys() & {"scope", "name", "module", "operator", "line"}
    label = "busy with the matching work" if picked else "busy with this job's work"
    return _Series(label, SKY, x, [100 * covered.get(i, 0) / slice_ns for i in slices], "area")


def _spaced(bins: list[Bin]) -> list[Bin]:
    """The system counts CPU time in ticks of 10 ms, so samples that are close would give a share by chance."""
    kept = bins[:1]
    for bin in bins:
        if bin.time_ns - kept[-1].time_ns >= _MIN_CPU_PERIOD_NS:
            kept.append(bin)
    return kept


def _cpu(canvas: Canvas, bins: list[Bin]) -> _Series:
    pairs = list(itertools.pairwise(bins))
    shares = [100 * (now.value - before.value) / (now.time_ns - before.time_ns) for before, now in pairs]
    x = [canvas.x(bin.time_ns) for bin in bins]
    return _Series("CPU of each process (100% is one core)", GREEN, x, shares + shares[-1:], "level")


def utilization(canvas: Canvas) -> None:
    panels: _Panels = defaultdict(list)
    for lane in canvas.lanes("busy", INTERVALS, "duration_ns", ["device"], slices=_SHARE_SLICES):
        if lane.keys[0] is not None:
            panels[lane.keys[0]].append(_busy(canvas, lane))
    gauges = {
        "utilization_percent": ("whole GPU, sampled", BLUE),
        "memory_utilization_percent": ("its memory bus", ORANGE),
    }
    for column, (label, color) in gauges.items():
        for lane in canvas.lanes("gpu_sample", READINGS, column, ["device"], slices=_SHARE_SLICES):
            if lane.keys[0] is not None:
                panels[lane.keys[0]].append(_samples(canvas, lane, label, color, peaks=False))
    for lane in canvas.lanes("host_sample", READINGS, "process_cpu_ns", ["process_index"], slices=_SHARE_SLICES):
        if len(bins := _spaced(lane.bins)) > 1:
            panels[_HOST].append(_cpu(canvas, bins))
    drawn = _draw(canvas, "Utilization", panels, lambda peak: ("%", 1, max(peak, 100)))
    for device, axes in drawn.items():
        if device != _HOST:
            canvas.shade_untraced(axes, 0, 100)
    _add_legends(drawn)
