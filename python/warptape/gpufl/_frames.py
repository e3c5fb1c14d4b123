"""Rows as DataFrames. Only this module and the plots need pandas."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _arguments
from ._rows import Row

if TYPE_CHECKING:
    import pandas


def _column(values: list[Any]) -> "pandas.Series":
    """Left to itself, pandas turns integers with gaps into floats, which cannot hold a time in nanoseconds."""
    import pandas

    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        present = [value for value in values if value is not None]
        if min(present) >= -(2**63) and max(present) < 2**63:
            return pandas.Series(values, dtype="Int64")
        return pandas.Series(values, dtype=object)
    return pandas.Series(values, dtype="float64" if kinds == {type(None)} else None)


def frame(rows: Iterable[Row], columns: Sequence[str], order: str | None = None) -> "pandas.DataFrame":
    """It has the columns even without rows."""
    _arguments.require("pandas", "a gpufl table")
    import pandas

    values: dict[str, list[Any]] = {name: [] for name in columns}
    for row in rows:
        for name, column in values.items():
            column.append(row.get(name))
    table = pandas.DataFrame({name: _column(values.pop(name)) for name in columns})
    return table.sort_values(order, kind="stable", ignore_index=True) if order else table
