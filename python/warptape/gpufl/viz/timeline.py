"""Figures from a table of events, as `read_df` and `get_data` give it. They need matplotlib."""

from typing import TYPE_CHECKING, Any

from ... import errors
from ..._tables import need
from .. import _arguments
from .._console import clean
from .._rows import COPY_KINDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

__all__ = [
    "plot_combined_timeline",
    "plot_host_timeline",
    "plot_kernel_timeline",
    "plot_memory_timeline",
    "plot_scope_timeline",
    "plot_utilization_timeline",
]

GPU, HOST = "device_metric_sample", "host_metric_sample"
_LANE = 0.055  # of a panel's height
_SCOPE_COLORS = ("tab:purple", "tab:olive", "tab:cyan", "tab:pink", "tab:brown", "tab:gray")


def label(text: object) -> str:
    """matplotlib reads dollars as mathematics, and leaves out of a legend what starts with an underscore."""
    shown = clean(text, 40).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def rows_of(events: "DataFrame", kind: str, *columns: str) -> "DataFrame":
    """Those of that type that have all the columns."""
    needed = ["ts_ns", *columns]
    if not set(needed) <= set(events.columns):
        return events.iloc[:0]
    return events[events["type"] == kind].dropna(subset=needed)


def seconds(times: Any, origin_ns: int) -> Any:
    return (times - origin_ns).astype("float64") / 1e9


def new_figure(panels: int, title: str) -> tuple["Figure", list["Axes"]]:
    pyplot = need("matplotlib.pyplot", "gpufl", "gpufl.viz")
    from ... import _figure

    figure = pyplot.figure(figsize=(12, 1.5 + 2.4 * panels), layout="constrained", FigureClass=_figure.Figure)
    grid = figure.subplots(panels, 1, sharex=True, squeeze=False)
    figure.suptitle(title)
    axes = list(grid[:, 0])
    axes[-1].set_xlabel("Time (s)")
    return figure, axes


def finish(axes: "Axes", title: str, unit: str, empty: str | None) -> None:
    axes.set_title(title, loc="left", fontsize="medium")
    axes.set_ylabel(unit)
    axes.set_ylim(*((0, 105) if unit == "%" else (0, axes.get_ylim()[1] * 1.05)))
    axes.grid(alpha=0.25)
    if empty:
        axes.text(0.5, 0.5, empty, transform=axes.transAxes, ha="center", va="center", color="gray")
        axes.set_yticks([])
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1.005, 1), frameon=False, fontsize="small")


class _Timeline:
    def __init__(self, events: "DataFrame", title: str, panels: int) -> None:
        if not {"type", "ts_ns", "session_id"} <= set(getattr(events, "columns", ())):
            raise _arguments.wrong_type("df", "a table of events from read_df or get_data", events)
        self.events = events.dropna(subset=["ts_ns"])
        if self.events.empty:
            raise errors.NotFoundError("df has no event with a time, so there is nothing to plot")
        self.origin_ns = int(self.events["ts_ns"].min())
        self._lanes = 0
        self.figure, self.axes = new_figure(panels, _arguments.text("title", title))

    def lines(self, axes: "Axes", kind: str, column: str, name: str, divisor: float = 1) -> bool:
        """One for each session and GPU. Returns whether there were any."""
        rows = rows_of(self.events, kind, column)
        keys = [key for key in ("session_id", "device_id") if key in rows and rows[key].nunique() > 1]
        for _, part in rows.groupby(keys) if keys else [((), rows)] * bool(len(rows)):
            names = {"session_id": "{:.8}", "device_id": "GPU {}"}
            parts = [name, *(names[key].format(str(part[key].iloc[0])) for key in keys)]
            values = part[column].astype("float64") / divisor
            marker = "." if len(part) < 30 else None
            axes.plot(seconds(part["ts_ns"], self.origin_ns), values, marker=marker, label=label(", ".join(parts)))
        return not rows.empty

    def _scope_spans(self) -> "DataFrame":
        rows = rows_of(self.events, "scope_event", "scope_instance_id", "event_type", "name")
        if rows.empty:
            return rows
        times = seconds(self.events["ts_ns"], self.origin_ns).groupby(self.events["session_id"])
        keys = ["session_id", "scope_instance_id", "name"]
        rows = rows.assign(time=seconds(rows["ts_ns"], self.origin_ns))
        begins, ends = (rows.loc[rows["event_type"] == edge, [*keys, "time"]] for edge in (0, 1))
        spans = begins.merge(ends, how="outer", on=keys, suffixes=("_begun", "_ended"))
        # A scope that lacks an edge was open at that end of its session's events.
        start = spans["time_begun"].fillna(spans["session_id"].map(times.min()))
        end = spans["time_ended"].fillna(spans["session_id"].map(times.max()))
        return spans.assign(start=start, length=end - start)

    def lanes(self) -> None:
        """Marks the kernels, and the scopes with the most time, in lanes above the first panel's lines."""
        axes = self.axes[0]
        along_the_top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "rasterized": True}
        times = seconds(rows_of(self.events, "kernel_event")["ts_ns"], self.origin_ns)
        if len(times):
            heights = [1 - _LANE * 0.6] * len(times)
            axes.plot(times, heights, "|", color="0.25", markeredgewidth=0.5, label="kernels", **along_the_top)
            self._lanes += 1
        spans = self._scope_spans()
        names = spans.groupby("name")["length"].sum().nlargest(len(_SCOPE_COLORS)).index if len(spans) else ()
        for name, color in zip(names, _SCOPE_COLORS, strict=False):
            self._lanes += 1
            bars = spans.loc[spans["name"] == name, ["start", "length"]].to_numpy().tolist()
            band = (1 - _LANE * self._lanes, _LANE * 0.7)
            axes.broken_barh(bars, band, color=color, linewidth=0.5, label=label(name), **along_the_top)

    def finish(self, *panels: tuple[str, str, str | None]) -> "Figure":
        """Takes each panel's title, unit, and what to say if it is empty."""
        self.lanes()
        for axes, panel in zip(self.axes, panels, strict=True):
            finish(axes, *panel)
        first, top = self.axes[0], self.axes[0].get_ylim()[1]
        first.set_yticks([tick for tick in first.get_yticks() if 0 <= tick <= top])
        first.set_ylim(0, top / (1 - _LANE * self._lanes))
        return self.figure

    def copies(self, axes: "Axes") -> bool:
        rows = rows_of(self.events, "memcpy_event", "bytes", "duration_ns", "copy_kind")
        drawn = False
        for name, direction in (("to GPU", "to_device"), ("to host", "to_host")) if len(rows) else ():
            part = rows[(rows["copy_kind"] == COPY_KINDS[direction]) & (rows["duration_ns"] > 0)]
            if len(part):
                rates = part["bytes"].astype("float64") / part["duration_ns"].astype("float64")
                axes.plot(seconds(part["ts_ns"], self.origin_ns), rates, ".", label=f"copies {name}", rasterized=True)
                drawn = True
        return drawn


def plot_combined_timeline(df: "DataFrame", title: str = "GPU Flight Timeline") -> "Figure":
    """Three panels, for GPU, PCIe and host, with scopes and kernels marked."""
    timeline = _Timeline(df, title, 3)
    gpu, pcie, host = timeline.axes
    sampled = timeline.lines(gpu, GPU, "gpu_util", "GPU") | timeline.lines(gpu, GPU, "mem_util", "memory busy")
    moved = timeline.lines(pcie, GPU, "pcie_bw_bps", "sampled", 1e9) | timeline.copies(pcie)
    hosted = timeline.lines(host, HOST, "cpu_pct", "CPU")
    return timeline.finish(
        ("GPU", "%", None if sampled else "no GPU samples"),
        ("PCIe", "GB/s", None if moved else "no copies to or from the host were recorded"),
        ("Host", "%", None if hosted else "no host samples"),
    )


plot_kernel_timeline = plot_scope_timeline = plot_host_timeline = plot_combined_timeline


def plot_memory_timeline(df: "DataFrame", title: str = "Memory") -> "Figure":
    """The memory in use on each GPU, and on the host."""
    timeline = _Timeline(df, title, 2)
    gpu, host = timeline.axes
    sampled, hosted = timeline.lines(gpu, GPU, "used_mib", "used"), timeline.lines(host, HOST, "ram_used_mib", "used")
    return timeline.finish(
        ("GPU", "MiB", None if sampled else "no GPU samples"), ("Host", "MiB", None if hosted else "no host samples")
    )


def plot_utilization_timeline(df: "DataFrame", title: str = "Utilization") -> "Figure":
    """The utilization of each GPU, and of the host's CPUs."""
    timeline = _Timeline(df, title, 1)
    (axes,) = timeline.axes
    sampled = timeline.lines(axes, GPU, "gpu_util", "GPU") | timeline.lines(axes, HOST, "cpu_pct", "CPU")
    return timeline.finish(("", "%", None if sampled else "no samples"))
