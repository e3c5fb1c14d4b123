"""Rows as DataFrames. Only this module and the plots need pandas."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .._tables import need
from . import _rows, _samples

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from ..tape import Tape

_WORK = {
    "kernels": (_rows.kernels, _rows.KERNELS),
    "memcpy": (_rows.memcpy, _rows.MEMCPY),
    "memset": (_rows.memset, _rows.MEMSET),
}
_OTHERS = {
    "scope_events": (_rows.scope_events, _rows.SCOPE_EVENTS),
    "device_metrics": (_rows.device_metrics, _rows.DEVICE_METRICS),
    "host_metrics": (_rows.host_metrics, _rows.HOST_METRICS),
    "scopes": (_samples.profile_samples, _samples.PROFILE_SAMPLES),
    "perf": (_samples.counters, _samples.COUNTERS),
    "pm_samples": (_samples.pm_samples, _samples.PM_SAMPLES),
}


def pandas() -> Any:
    return need("pandas", "gpufl", "a gpufl table")


def _column(values: list[Any]) -> "Series":
    """Left to itself, pandas turns integers with gaps into floats, which cannot hold a time in nanoseconds.

    From version 3 it also copies each text, where a kernel's name of a thousand letters could be shared by its rows.
    """
    kinds = set(map(type, values))
    dtype: object = "float64" if kinds == {type(None)} else object if str in kinds else None
    if kinds in ({int}, {int, type(None)}):
        dtype = "int64" if kinds == {int} else "Int64"
    try:
        return pandas().Series(values, dtype=dtype)
    except (OverflowError, TypeError):  # An id can take all of 64 bits.
        return pandas().Series(values, dtype=object)


def frame(rows: Sequence[_rows.Row], columns: Iterable[str]) -> "DataFrame":
    """It has the columns even without rows."""
    names = list(columns)
    cells = [cell for row in rows for cell in map(row.get, names)]
    return pandas().DataFrame({name: _column(cells[place :: len(names)]) for place, name in enumerate(names)})


def _work_frame(work: Iterable[_rows.Work], columns: Sequence[str]) -> "DataFrame":
    starts, durations, correlations, places = [], [], [], []
    distinct: dict[int, tuple[int, _rows.Row]] = {}
    for start, duration, correlation, rest in work:
        starts.append(start)
        durations.append(duration)
        correlations.append(correlation)
        places.append(distinct.setdefault(id(rest), (len(distinct), rest))[0])
    table = frame([rest for _, rest in distinct.values()], columns).take(places).reset_index(drop=True)
    table = table.assign(start_ns=_column(starts), duration_ns=_column(durations), corr_id=_column(correlations))
    nanoseconds = table["duration_ns"].astype("float64")
    table["end_ns"], table["duration_ms"] = table["start_ns"] + table["duration_ns"], nanoseconds / 1e6
    if "throughput_gbps" in columns:
        table["throughput_gbps"] = table["bytes"].astype("float64") / nanoseconds.where(nanoseconds > 0)
    return table


def table(tape: "Tape", name: str) -> "DataFrame":
    """One of the analyzer's, sorted by time."""
    if name in _WORK:
        work, columns = _WORK[name]
        found = _work_frame(work(tape), columns)
    else:
        rows, others = _OTHERS[name]
        found = frame(list(rows(tape)), others)
    return found.sort_values("ts_ns" if "ts_ns" in found else "start_ns", kind="stable", ignore_index=True)


def together(tables: Sequence["DataFrame"]) -> "DataFrame":
    """The rows of all of them, sorted by `ts_ns`."""
    columns = list(dict.fromkeys(name for each in tables for name in each.columns))
    # A column without a value has no type of its own, and must not change that of the others.
    parts = [each.dropna(axis="columns", how="all") for each in tables if len(each)]
    if not parts:
        return frame((), columns)
    everywhere = set.intersection(*(set(part.columns) for part in parts))
    parts = [part.astype(dict.fromkeys(set(part.select_dtypes("int64")) - everywhere, "Int64")) for part in parts]
    joined = pandas().concat(parts, ignore_index=True).reindex(columns=columns)
    return joined.sort_values("ts_ns", kind="stable", ignore_index=True)
