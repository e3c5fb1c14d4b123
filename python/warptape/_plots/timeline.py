"""Scopes, calls and GPU work against time. Where many share a slice, it has the colour of those that cover most."""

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
_SLICES_PER_LETTER = 6.5
_LEAST_BAR_SLICES = 6
_KERNEL_COLORS = (BLUE, ORANGE, GREEN, PINK, SKY)
_SCOPE_COLOR = "#b9cde3"
# Each table of GPU work has a column for its label, and but for kernels one entry in the legend.
_WORK = {"kernel": ("short_name", None), "graph": (None, "graph"), "copy": (None, "copy"), "memset": (None, "memset")}
_OTHERS, _WAITING, _CALLS = "other kernels, or a mix", "waiting for the GPU", "other CUDA calls"
_COLORS = {
    _OTHERS: "#8d85b8",
    "graph": "#8c6d46",
    "copy": RED,
    "memset": YELLOW,
    _WAITING: "#e2d3b3",
    _CALLS: "#5b626a",
}


class _Row(NamedTuple):
    title: str
    bins: list[Bin]
    scopes: bool = False


class _Bar(NamedTuple):
    first: int
    slices: int
    label: str
    cover: float
    repeated: bool = False


def _bars(canvas: Canvas, bins: list[Bin]) -> Iterator[_Bar]:
    """One for an interval that is long enough to be seen as one, and otherwise one for each slice."""
    for (_, _, label), group in itertools.groupby(bins, lambda bin: (bin.time_ns, bin.value, bin.label)):
        run = list(group)
        if len(run) >= _LEAST_BAR_SLICES:
            yield _Bar(run[0].slice, len(run), label or "", 1)
        else:
            yield from (_Bar(bin.slice, 1, label or "", min(bin.sum / canvas.slice_ns, 1)) for bin in run)


def _captions(bars: list[_Bar]) -> Iterator[_Bar]:
    """A bar that is too short for its name shares it with the like ones that follow closely."""
    run = None
    for bar in bars:
        short = run is not None and not _letters(bar) and (run.repeated or not _letters(run))
        if run and short and run.label == bar.label and bar.first - run.first - run.slices < 3:
            run = run._replace(slices=bar.first + bar.slices - run.first, repeated=True)
            continue
        if run:
            yield run
        run = bar
    if run:
        yield run


def _letters(bar: _Bar) -> int:
    """How much of its name fits; 0 if too little."""
    letters = int(bar.slices / _SLICES_PER_LETTER) - 1
    return letters if letters >= max(min(len(bar.label), 7), 1) else 0


def _fit_period(canvas: Canvas) -> None:
    """Leaves out the start and the end of the program in which there is nothing to draw."""
    sources = [*((table, INTERVALS) for table in (*_WORK, "operation")), ("range", OPEN_INTERVALS)]
    lanes = [lane for table, mode in sources for lane in canvas.lanes(table, mode, "duration_ns", slices=1)]
    if lanes:
        last_ns = min(max(lane.last_ns for lane in lanes), canvas.end_ns)
        canvas.show_period(min(lane.first_ns for lane in lanes), last_ns)


def _host_rows(canvas: Canvas, processes: dict[int, str]) -> list[list[_Row]]:
    """Those of each thread."""
    threads: defaultdict[tuple[int, int], list[_Row]] = defaultdict(list)
    thread = ["process_index", "thread"]
    for lane in canvas.lanes("range", OPEN_INTERVALS, "duration_ns", [*thread, "depth"], label="name"):
        threads[lane.keys[0], lane.keys[1] or 0].append(_Row("", lane.bins, scopes=True))
    # In a window both tables have a thread's calls. The later one, which has them throughout, holds.
    tables = ("call", "operation")
    lanes = [
        lane
        for table in tables
        for lane in canvas.lanes(table, OPEN_INTERVALS, "duration_ns", thread, label="category")
    ]
    for key, lane in {(lane.keys[0], lane.keys[1] or 0): lane for lane in lanes}.items():
        bins = [bin._replace(label=_WAITING if bin.label == "sync" else _CALLS) for bin in lane.bins]
        threads[key].append(_Row("calls", bins))
    places = {process: place for place, process in enumerate(processes)}
    names = {(row["process_index"], row["thread"]): row["name"] for row in canvas.rows("thread")}
    rows = []
    for (process, number), own in sorted(threads.items(), key=lambda item: (places.get(item[0][0], 0), item[0])):
        who = ", ".join(
            filter(
                None,
                [processes.get(process), names.get((process, number)) or (f"thread {number}" if number else "host")],
            )
        )
        rows.append([own[0]._replace(title=f"{who}: {own[0].title or 'scopes'}"), *own[1:]])
    return rows


def _gpu_rows(canvas: Canvas, processes: dict[int, str]) -> list[list[_Row]]:
    """One for each stream."""
    streams: defaultdict[tuple[int, ...], dict[int, Bin]] = defaultdict(dict)
    for table, (label, name) in _WORK.items():
        for lane in canvas.lanes(table, INTERVALS, "duration_ns", ["device", "process_index", "stream"], label=label):
            slices = streams[tuple(-1 if key is None else key for key in lane.keys)]
            for bin in lane.bins:
                other = slices.get(bin.slice)
                most = (
                    other
                    if other and other.sum > bin.sum
                    else bin._replace(label=name or (f"\0{bin.label}" if bin.label else _OTHERS))
                )
                slices[bin.slice] = most._replace(sum=bin.sum + (other.sum if other else 0))
    rows = []
    places = {process: place for place, process in enumerate(processes)}
    for device, process, stream in sorted(streams, key=lambda key: (key[0], places.get(key[1], 0), key[2])):
        slices = streams[device, process, stream]
        words = [f"GPU {device}" if device >= 0 else "GPU", processes.get(process), stream >= 0 and f"stream {stream}"]
        rows.append([_Row(", ".join(word for word in words if word), sorted(slices.values()))])
    return rows


def _busiest(canvas: Canvas, groups: list[list[_Row]], limit: int, noun: str) -> list[_Row]:
    """The rows of as many groups as fit, in their order."""
    times = [max(sum(bin.sum for bin in row.bins) for row in group) for group in groups]
    shown: list[int] = []
    for index in sorted(range(len(groups)), key=lambda index: -times[index]):
        if not shown or sum(len(groups[i]) for i in (*shown, index)) <= limit:
            shown.append(index)
    rows = [row for index in sorted(shown) for row in groups[index]]
    if len(shown) < len(groups):
        canvas.remark(f"{counted(len(groups) - len(shown), noun)} not shown")
    if len(rows) > limit:
        canvas.remark("deeper scopes not shown")
    return rows[:limit]


def _colors(rows: list[_Row]) -> dict[str, str]:
    """For the labels that are in the picture. A kernel's starts with a null, since it may be called anything."""
    totals: defaultdict[str, float] = defaultdict(float)
    for bin in (bin for row in rows if not row.scopes for bin in row.bins):
        totals[bin.label or ""] += bin.sum
    kernels = sorted((label for label in totals if label.startswith("\0")), key=lambda label: -totals[label])
    if len(kernels) > len(_KERNEL_COLORS):
        totals[_OTHERS] = 0
    return dict(zip(kernels, _KERNEL_COLORS, strict=False)) | {k: v for k, v in _COLORS.items() if k in totals}


def _draw_row(canvas: Canvas, axes: Axes, y: float, row: _Row, colors: dict[str, str]) -> None:
    def x(slices: float) -> float:
        return canvas.x(canvas.start_ns) + slices * canvas.slice_ns / canvas.unit_ns

    bars = list(_bars(canvas, row.bins))
    boxes = [(x(bar.first), x(bar.slices) - x(0)) for bar in bars]
    hues = [_SCOPE_COLOR if row.scopes else colors.get(bar.label, _COLORS[_OTHERS]) for bar in bars]
    fills = [to_rgba(hue, 0.4 + 0.6 * bar.cover) for hue, bar in zip(hues, bars, strict=True)]
    axes.broken_barh(boxes, (y - 0.42, 0.84), facecolors=fills, linewidth=0, antialiased=False)
    seams = [x(edge) for bar in bars if bar.slices > 1 for edge in (bar.first, bar.first + bar.slices)]
    seam_color = "#4a6a8a" if row.scopes else axes.get_facecolor()
    axes.vlines(sorted(set(seams)), y - 0.42, y + 0.42, colors=[to_rgba(seam_color, 0.6)], linewidth=0.4)
    for bar in _captions(bars) if row.scopes else ():
        # Or many short ranges would pass for a long one.
        suffix = ", repeated" * bar.repeated
        if bar.label and (letters := _letters(bar) - len(suffix)) >= min(len(bar.label), 7):
            middle, text = x(bar.first + bar.slices / 2), plain(bar.label, letters) + suffix
            axes.text(middle, y, text, ha="center", va="center_baseline", fontsize=8, color="#1b2733", clip_on=True)


def timeline(canvas: Canvas) -> None:
    _fit_period(canvas)
    processes = canvas.process_names()
    host = _busiest(canvas, _host_rows(canvas, processes), _MAX_HOST_ROWS, "more thread")
    gpu = _busiest(canvas, _gpu_rows(canvas, processes), _MAX_GPU_ROWS, "more stream")
    if canvas.report.get("watch", {}).get("aged"):
        canvas.remark("older events have aged into summaries")
    if not host and not gpu:
        canvas.nothing("Timeline", "No scopes, calls or GPU work were recorded")
        return
    if not gpu:
        canvas.remark("no GPU work was traced")
    rows, colors = host + gpu, _colors(host + gpu)
    places = [*range(len(host)), *(len(host) + 0.5 * bool(host) + i for i in range(len(gpu)))]
    (axes,) = canvas.panels("Timeline", [_ROW_INCHES * (places[-1] + 1) + 0.2 * (len(colors) // 3 + 1)])
    for y, row in zip(places, rows, strict=True):
        _draw_row(canvas, axes, y, row, colors)
    axes.set_yticks(places, [plain(row.title, 40) for row in rows])
    axes.set_ylim(places[-1] + 0.7, -0.6)
    axes.grid(axis="x", color=GREY, alpha=0.2)
    legend: list[Artist] = [Patch(color=color, label=plain(name.lstrip("\0"), 42)) for name, color in colors.items()]
    if gpu and (hatching := canvas.shade_untraced(axes, places[len(host)] - 0.5, places[-1] + 0.5)):
        legend.append(hatching)
    if legend:
        columns = len(legend) if sum(len(str(entry.get_label())) + 7 for entry in legend) < 140 else 3
        canvas.figure.legend(
            handles=legend, loc="outside lower center", ncols=columns, frameon=False, fontsize=9, handlelength=1
        )
