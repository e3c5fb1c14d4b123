"""Scopes, calls and GPU work against time. Where many share a slice, it has the colour of the one that covers most."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from .._status import counted
from .canvas import BLUE, GREEN, GREY, INTERVALS, OPEN_INTERVALS, ORANGE, PINK, RED, SKY, YELLOW, Bin, Canvas, plain

_MAX_HOST_ROWS, _MAX_GPU_ROWS = 20, 24
_ROW_INCHES = 0.3
_SLICES_PER_LETTER = 7.5
_KERNEL_COLORS = (BLUE, ORANGE, GREEN, PINK, SKY)
_SCOPE_COLOR = "#b9cde3"
# Each table of GPU work has a column for its label, and but for kernels one entry in the legend.
_WORK = {"kernel": ("short_name", None), "graph": (None, "graph"), "copy": (None, "copy"), "memset": (None, "memset")}
_COLORS = {
    "other kernels": "#7a6fac",
    "graph": "#8c6d46",
    "copy": RED,
    "memset": YELLOW,
    "waiting for the GPU": "#c3c7cc",
    "other CUDA calls": "#5b626a",
}


class _Row(NamedTuple):
    title: str
    bins: list[Bin]
    scopes: bool = False


class _Bar(NamedTuple):
    start_ns: float
    end_ns: float
    label: str
    cover: float
    whole: bool = False  # it is one interval, and not a slice


def _bars(canvas: Canvas, bins: list[Bin]) -> Iterator[_Bar]:
    """An interval that dominates several slices keeps its own bounds."""
    for (start_ns, length_ns, label), group in itertools.groupby(bins, lambda bin: (bin.time_ns, bin.value, bin.label)):
        run = list(group)
        left_ns = canvas.start_ns + run[0].slice * canvas.slice_ns
        right_ns = canvas.start_ns + (run[-1].slice + 1) * canvas.slice_ns
        if len(run) > 3:
            yield _Bar(max(start_ns, left_ns), min(start_ns + int(length_ns), right_ns), label or "", 1, True)
            continue
        for bin in run:
            left_ns = canvas.start_ns + bin.slice * canvas.slice_ns
            yield _Bar(left_ns, left_ns + canvas.slice_ns, label or "", min(bin.sum / canvas.slice_ns, 1))


def _fit_period(canvas: Canvas) -> None:
    """Leaves out the start and the end of the program in which there is nothing to draw."""
    sources = [*((table, INTERVALS) for table in (*_WORK, "operation")), ("range", OPEN_INTERVALS)]
    lanes = [lane for table, mode in sources for lane in canvas.lanes(table, mode, "duration_ns", slices=1)]
    if lanes:
        last_ns = min(max(lane.last_ns for lane in lanes), canvas.end_ns)
        canvas.show_period(min(lane.first_ns for lane in lanes), last_ns)


def _host_rows(canvas: Canvas, processes: dict[int, str]) -> list[_Row]:
    threads: defaultdict[tuple[int, int], list[_Row]] = defaultdict(list)
    thread = ["process_index", "thread"]
    for lane in canvas.lanes("range", OPEN_INTERVALS, "duration_ns", [*thread, "depth"], label="name"):
        threads[lane.keys[0], lane.keys[1] or 0].append(_Row("", lane.bins, scopes=True))
    for table in ("call", "operation"):
        for lane in canvas.lanes(table, OPEN_INTERVALS, "duration_ns", thread, label="category"):
            named = {"sync": "waiting for the GPU"}
            bins = [bin._replace(label=named.get(bin.label or "", "other CUDA calls")) for bin in lane.bins]
            threads[lane.keys[0], lane.keys[1] or 0].append(_Row("traced calls" if table == "call" else "calls", bins))
    names = {(row["process_index"], row["thread"]): row["name"] for row in canvas.rows("thread")}
    rows = []
    for (process, number), own in sorted(threads.items()):
        who = ", ".join(filter(None, [processes.get(process), names.get((process, number)) or f"thread {number}"]))
        watched = any(row.title == "calls" for row in own)
        titles = [row.title if watched or not row.title else "calls" for row in own]
        titles[0] = f"{who}: {titles[0] or 'scopes'}"
        rows += [row._replace(title=title) for row, title in zip(own, titles, strict=True)]
    return rows


def _gpu_rows(canvas: Canvas, processes: dict[int, str]) -> list[_Row]:
    streams: defaultdict[tuple[int, ...], dict[int, Bin]] = defaultdict(dict)
    for table, (label, name) in _WORK.items():
        for lane in canvas.lanes(table, INTERVALS, "duration_ns", ["device", "process_index", "stream"], label=label):
            slices = streams[tuple(-1 if key is None else key for key in lane.keys)]
            for bin in lane.bins:
                other = slices.get(bin.slice)
                most = other if other and other.sum > bin.sum else bin._replace(label=name or f"\0{bin.label}")
                slices[bin.slice] = most._replace(sum=bin.sum + (other.sum if other else 0))
    rows = []
    for (device, process, stream), slices in sorted(streams.items()):
        words = [f"GPU {device}" if device >= 0 else "GPU", processes.get(process), stream >= 0 and f"stream {stream}"]
        rows.append(_Row(", ".join(word for word in words if word), sorted(slices.values())))
    return rows


def _limited(canvas: Canvas, rows: list[_Row], limit: int, noun: str) -> list[_Row]:
    if len(rows) > limit:
        canvas.remark(f"{counted(len(rows) - limit, noun)} not shown")
    return rows[:limit]


def _colors(rows: list[_Row]) -> dict[str, str]:
    """For the labels that are in the picture. A kernel's starts with a null, since it may be called anything."""
    totals: defaultdict[str, float] = defaultdict(float)
    for bin in (bin for row in rows if not row.scopes for bin in row.bins):
        totals[bin.label or ""] += bin.sum
    kernels = sorted((label for label in totals if label.startswith("\0")), key=lambda label: -totals[label])
    if len(kernels) > len(_KERNEL_COLORS):
        totals["other kernels"] = 0
    return dict(zip(kernels, _KERNEL_COLORS, strict=False)) | {k: v for k, v in _COLORS.items() if k in totals}


def _draw_row(canvas: Canvas, axes: Axes, y: float, row: _Row, colors: dict[str, str]) -> None:
    boxes, fills = [], []
    for bar in _bars(canvas, row.bins):
        color = _SCOPE_COLOR if row.scopes else colors.get(bar.label, _COLORS["other kernels"])
        slices = (bar.end_ns - bar.start_ns) / canvas.slice_ns
        # A seam tells neighbours apart.
        length_ns = bar.end_ns - bar.start_ns - (canvas.slice_ns if bar.whole and slices > 5 else 0)
        boxes.append((canvas.x(bar.start_ns), length_ns / canvas.unit_ns))
        fills.append(to_rgba(color, 0.4 + 0.6 * bar.cover))
        letters = int(slices / _SLICES_PER_LETTER) - 1
        if row.scopes and letters >= min(len(bar.label), 6):
            middle = canvas.x((bar.start_ns + bar.end_ns) / 2)
            text = plain(bar.label, max(letters, 1))
            axes.text(middle, y, text, ha="center", va="center_baseline", fontsize=8, color="#1b2733", clip_on=True)
    axes.broken_barh(boxes, (y - 0.42, 0.84), facecolors=fills, linewidth=0, antialiased=False)


def timeline(canvas: Canvas) -> None:
    _fit_period(canvas)
    processes = canvas.process_names()
    host = _limited(canvas, _host_rows(canvas, processes), _MAX_HOST_ROWS, "more row")
    gpu = _limited(canvas, _gpu_rows(canvas, processes), _MAX_GPU_ROWS, "more stream")
    if canvas.report.get("watch", {}).get("aged"):
        canvas.remark("older events have aged into summaries")
    if not host and not gpu:
        canvas.nothing("Timeline", "No scopes, calls or GPU work were recorded")
        return
    rows, colors = host + gpu, _colors(host + gpu)
    places = [*range(len(host)), *(len(host) + 0.5 * bool(host) + i for i in range(len(gpu)))]
    (axes,) = canvas.panels("Timeline", [_ROW_INCHES * (places[-1] + 1) + 0.2 * (len(colors) // 4 + 1)])
    for y, row in zip(places, rows, strict=True):
        _draw_row(canvas, axes, y, row, colors)
    axes.set_yticks(places, [plain(row.title, 40) for row in rows])
    axes.set_ylim(places[-1] + 0.7, -0.6)
    axes.grid(axis="x", color=GREY, alpha=0.2)
    legend: list[Artist] = [Patch(color=color, label=plain(name.lstrip("\0"), 36)) for name, color in colors.items()]
    if gpu and (hatching := canvas.shade_untraced(axes, places[len(host)] - 0.5, places[-1] + 0.5)):
        legend.append(hatching)
    if legend:
        columns = 7 if sum(len(str(entry.get_label())) for entry in legend) < 110 else 4
        canvas.figure.legend(
            handles=legend, loc="outside lower center", ncols=columns, frameon=False, fontsize=9, handlelength=1
        )
