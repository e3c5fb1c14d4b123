"""gpufl's plots. They need pandas and matplotlib."""

import os
import re
from typing import TYPE_CHECKING

from ... import errors
from .. import _arguments, _frames, _sessions
from . import reader, timeline
from .reader import read_df, read_events
from .timeline import (
    plot_combined_timeline,
    plot_host_timeline,
    plot_kernel_timeline,
    plot_memory_timeline,
    plot_scope_timeline,
    plot_utilization_timeline,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

__all__ = [
    "compare",
    "get_data",
    "init",
    "plot_combined_timeline",
    "plot_host_timeline",
    "plot_kernel_timeline",
    "plot_memory_timeline",
    "plot_scope_timeline",
    "plot_utilization_timeline",
    "read_df",
    "read_events",
    "show",
]

_TYPES = {
    "kernel_event": "kernels",
    "memcpy_event": "memcpy",
    "memset_event": "memset",
    "scope_event": "scope_events",
    timeline.GPU: "device_metrics",
    timeline.HOST: "host_metrics",
}
_METRICS = {"gpu": (timeline.GPU, "gpu_util"), "cpu": (timeline.HOST, "cpu_pct")}
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_data: "DataFrame | None" = None


def init(log_pattern: _arguments.Path) -> None:
    """Loads, whole, each session that has a log in a file, a glob or a folder."""
    _frames.pandas()
    files = set(map(os.path.abspath, reader.matching_files("log_pattern", log_pattern)))
    found = (each for logs in sorted(set(map(reader.whole_logs, files))) for each in _sessions.listed(logs))
    sessions = {each.id: each for each in found if not files.isdisjoint(each.files)}
    if not sessions:
        raise errors.NotFoundError(f"log_pattern {os.fspath(log_pattern)!r} matches files, but no session of gpufl's")
    tables = []
    for session in sessions.values():
        with session.open() as tape:
            for kind, name in _TYPES.items():
                table = _frames.table(tape, name)
                facts = {"type": kind, "ts_ns": table.iloc[:, 0], "session_id": session.id, "app": session.app}
                tables.append(table.assign(**facts))
    global _data
    _data = reader.as_frame(tables)


def get_data() -> "DataFrame":
    """What `init` loaded: the rows of the analyzer's tables, told apart by `type`."""
    if _data is None:
        raise errors.StateError("no logs are loaded; call gpufl.viz.init(log_pattern) first")
    return _data


def _filtered(filters: dict[str, object]) -> "DataFrame":
    """A row without a value in the column stays, so that choosing a GPU or a name leaves the other panels."""
    events = get_data()
    for column, value in filters.items():
        if column not in events.columns:
            raise errors.UsageError(f"{column} is no column to filter by; there are {', '.join(events.columns)}")
        matches = events[column].isin([value])
        if not matches.any():
            raise errors.NotFoundError(f"{column}={value!r} matches no event")
        events = events[matches | events[column].isna()]
    return events


def _shown(figure: "Figure") -> "Figure | None":
    """A notebook would show what is returned a second time."""
    from matplotlib import pyplot

    from ..._figure import is_inline

    pyplot.show()
    return None if is_inline() else figure


def show(last: str | None = None, **filters: object) -> "Figure | None":
    """Shows the combined timeline, and outside a notebook returns it.

    `last`, such as "30s" or "5m", counts back from the last event.
    """
    events = _filtered(filters)
    if last is not None:
        if not (match := re.fullmatch(r"([0-9]{1,9})([smhd])", _arguments.text("last", last))):
            raise errors.UsageError(f"last must be a whole number followed by s, m, h or d, not {last!r}")
        since_ns = max(int(events["ts_ns"].max()) - int(match[1]) * _UNIT_SECONDS[match[2]] * 10**9, 0)
        events = events[events["ts_ns"] >= since_ns]
    return _shown(plot_combined_timeline(events))


def compare(group_by: str = "app", metric: str = "gpu", **filters: object) -> "Figure | None":
    """As `show`, for the "gpu" or "cpu" utilization of each group, overlaid from the start of each session."""
    if _arguments.text("metric", metric) not in _METRICS:
        raise errors.UsageError(f"metric must be 'gpu' or 'cpu', not {metric!r}")
    events = _filtered(filters)
    if _arguments.text("group_by", group_by) not in events.columns:
        raise errors.UsageError(f"group_by must be one of {', '.join(events.columns)}, not {group_by!r}")
    kind, column = _METRICS[metric]
    starts = events.groupby("session_id")["ts_ns"].min()
    rows = timeline.rows_of(events, kind, column, group_by)
    figure, (axes,) = timeline.new_figure(1, f"{metric.upper()} utilization by {group_by}")
    for place, (group, members) in enumerate(rows.groupby(group_by) if len(rows) else ()):
        lines = members.groupby([key for key in ("session_id", "device_id") if key in members], dropna=False)
        for number, (_, part) in enumerate(lines):
            times = timeline.seconds(part["ts_ns"], starts[part["session_id"].iloc[0]])
            name = None if number else timeline.label(group)
            axes.plot(times, part[column].astype("float64"), color=f"C{place}", label=name)
    timeline.finish(axes, "", "%", None if len(rows) else f"no {metric.upper()} samples with a value for {group_by}")
    return _shown(figure)
