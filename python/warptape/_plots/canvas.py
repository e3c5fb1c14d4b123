"""What the plots share: tables cut into slices of time, one axis of time, and the look."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from .. import _figure, _reading
from .._report import Period, Report
from .._status import Status, printable
from .._tables import rows_of

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#d9c92e",
)
GREY = "#8b929a"

WIDTH_INCHES = 11
SLICES = 1000
# enum mode of bins.c
READINGS, INTERVALS, OPEN_INTERVALS = range(3)


class Bin(NamedTuple):
    """The readings in one slice, or the nanoseconds of it that intervals cover."""

    slice: int
    rows: int
    sum: float
    min: float
    max: float
    # The latest reading, or the start and length of the interval that covers most, and the label that does, if any.
    time_ns: int
    value: float
    label: str | None


class Lane(NamedTuple):
    keys: list[Any]
    first_ns: int
    last_ns: int
    bins: list[Bin]


def plain(text: str, width: int) -> str:
    """matplotlib takes what is between dollars for mathematics, and hides a label that starts with an underscore."""
    return " " * text.startswith("_") + printable(text, width).replace("$", r"\$")


def _ends(period: Period) -> tuple[int, int]:
    return period["start_ns"], period["start_ns"] + period["duration_ns"]


class Canvas:
    def __init__(self, reader: _reading.Reader, report: Report, title: str) -> None:
        self._reader, self.report, self._source = reader, report, title
        self._status, self._tables = Status.of(reader), _reading.tables(reader)
        self._remarks = [f"recording: {', '.join(self._status.flaws)}"] if self._status.flaws else []
        self.figure: Figure
        self.show_period(self._status.start_ns, self._status.end_ns)

    def show_period(self, start_ns: int, end_ns: int) -> None:
        self.start_ns, self.end_ns = start_ns, max(end_ns, start_ns + 1)
        self.slice_ns = self.slice_length(SLICES)
        units = (("hours", 3600e9, 3), ("minutes", 60e9, 10), ("seconds", 1e9, 2), ("milliseconds", 1e6, 0))
        reach_ns = self.end_ns - self._status.origin_ns
        self._unit, self.unit_ns = next((name, ns) for name, ns, least in units if reach_ns >= least * ns)

    def slice_length(self, slices: int) -> int:
        return (self.end_ns - self.start_ns) // slices + 1

    def x(self, time_ns: float) -> float:
        return (time_ns - self._status.origin_ns) / self.unit_ns

    def remark(self, text: str) -> None:
        """Says under the title what the picture lacks."""
        if text not in self._remarks:
            self._remarks.append(text)

    def lanes(
        self,
        table: str,
        mode: int,
        value: str,
        keys: Sequence[str] = (),
        *,
        label: str | None = None,
        prefix: str = "",
        slices: int = SLICES,
    ) -> list[Lane]:
        """One lane for each value of the keys, in their order. A table that a filter rules out has none."""
        if table not in self._tables:
            self.remark("without what the filters cannot tell apart")
            return []
        columns = ["time_ns" if mode == READINGS else "start_ns", value, *keys, *filter(None, [label])]
        grid = (self.start_ns, self.slice_length(slices), slices)
        names = tuple(name.encode() for name in columns)
        found, more = _reading.bins(self._reader, table.encode(), mode, *grid, len(keys), prefix.encode(), names)
        if more:
            self.remark("not everything fits: choose a rank, a process or a device")
        lanes = [Lane(keys, first, last, [Bin(*bin) for bin in bins]) for keys, first, last, bins in found if bins]
        return sorted(lanes, key=lambda lane: [(key is None, key) for key in lane.keys])

    def rows(self, table: str) -> list[dict[str, Any]]:
        """All of a small table of facts."""
        return list(rows_of(self._reader, table))

    def process_names(self) -> dict[int, str]:
        """By process_index, in the order of runs and ranks. The name is empty if there is only one."""
        rows = [row for row in self.rows("process") if row["role"] != "launcher"]
        telling = (key for key in ("rank", "pid", "run") if len({row[key] for row in rows} - {None}) == len(rows))
        key = next(telling, "pid")
        return {row["process_index"]: "" if len(rows) == 1 else f"{key} {row[key]}" for row in rows}

    def panels(self, title: str, heights: Sequence[float]) -> list[Axes]:
        """Makes the figure: panels of these heights in inches, one above the other."""
        self._title = title
        size = (WIDTH_INCHES, sum(heights) + 1.2 + 0.25 * bool(self._remarks))
        self.figure = pyplot.figure(figsize=size, FigureClass=_figure.Figure)
        self.figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.12)
        grid = self.figure.add_gridspec(len(heights), height_ratios=heights)
        panels: list[Axes] = []
        for i in range(len(heights)):
            axes = self.figure.add_subplot(grid[i], sharex=panels[0] if panels else None)
            axes.spines[["top", "right", "left"]].set_visible(False)
            axes.spines["bottom"].set_color(GREY)
            axes.tick_params(labelsize=9, color=GREY, left=False, labelbottom=i == len(heights) - 1)
            axes.set_axisbelow(True)
            panels.append(axes)
        panels[-1].set_xlim(self.x(self.start_ns), self.x(self.end_ns))
        panels[-1].ticklabel_format(axis="x", useOffset=False, style="plain")
        panels[-1].set_xlabel(f"{self._unit} since the recording began", fontsize=9, color=GREY)
        return panels

    def nothing(self, title: str, message: str) -> None:
        (axes,) = self.panels(title, [1])
        axes.set_yticks([])
        axes.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=axes.transAxes)

    def _untraced(self) -> list[tuple[int, int]]:
        watch = self.report.get("watch")
        if watch and watch["processes"]:
            return self._outside([_ends(window) for window in watch["windows"]])
        runs = [(run["start_ns"], run["end_ns"]) for run in self.report["runs"] if "start_ns" in run]
        return self._outside(runs) + [_ends(gap) for gap in self.report["untraced"]]

    def _outside(self, periods: list[tuple[int, int]]) -> list[tuple[int, int]]:
        gaps, reach_ns = [], self.start_ns
        for start_ns, end_ns in sorted(periods):
            gaps.append((reach_ns, start_ns))
            reach_ns = max(reach_ns, end_ns)
        return [*gaps, (reach_ns, self.end_ns)]

    def shade_untraced(self, axes: Axes, bottom: float, top: float) -> PolyCollection | None:
        """Hatches the periods in which an empty picture does not mean an idle GPU."""
        gaps = [(max(start, self.start_ns), min(end, self.end_ns)) for start, end in self._untraced()]
        bars = [(self.x(start), (end - start) / self.unit_ns) for start, end in gaps if end - start > self.slice_ns]
        if not bars:
            return None
        style: dict[str, Any] = {
            "facecolor": "none",
            "edgecolor": GREY + "55",
            "hatch": "///",
            "linewidth": 0,
            "zorder": 0,
        }
        return axes.broken_barh(bars, (bottom, top - bottom), label="not traced", **style)

    def finish(self) -> Figure:
        lines = [f"{self._title}: {plain(self._source, 90)}", "; ".join(self._remarks)]
        self.figure.suptitle("\n".join(filter(None, lines)), x=0.01, ha="left", fontsize=11)
        return self.figure
