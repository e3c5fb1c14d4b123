"""A recording's tables, for Arrow's consumers and for plain Python."""

from __future__ import annotations

import importlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _html, _reading
from ._options import is_flag
from ._status import Status, counted
from .errors import UsageError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

# Dicts take far more room than Arrow's batches.
_DICTS_AT_ONCE = 1024
_ROWS_SHOWN = 10


class LossWarning(UserWarning):
    """A table may lack rows, because records were lost or the recording is damaged."""


class Losses:
    """Warns of what a tape lacks: once for all its tables, and again when there is more."""

    def __init__(self, path: str) -> None:
        self._path, self._announced = path, (0, 0)

    def warn(self, status: Status, stacklevel: int) -> None:
        causes = [f"{counted(status.lost, 'record')} lost"] * bool(status.lost) + status.problems[:1]
        if (found := (status.lost, len(status.problems))) != self._announced:
            self._announced = found
            warnings.warn(f"tables of {self._path} may lack rows: {'; '.join(causes)}", LossWarning, stacklevel + 1)


def need(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional dependency."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        name = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != name:
            raise
        raise ImportError(f"{purpose} needs {name}: pip install 'warptape[{extra}]'", name=name) from None


def encoded(argument: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{argument} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise UsageError(f"{argument} must not contain a null character")
    return text.encode(errors="surrogateescape")


def rows_of(reader: _reading.Reader, name: str, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    """Without a warning, for a display that itself says what is missing."""
    chosen = None if columns is None else tuple(column.encode() for column in columns)
    stream = _reading.stream(reader, name.encode(), True, _DICTS_AT_ONCE, chosen)
    while rows := _reading.next_rows(stream):
        yield from rows


class Table:
    """The rows of one kind, in no particular order. Each use reads them anew from the disk, a batch at a time.

    pandas, Polars, PyArrow and DuckDB take it as it is, and iterating gives dicts. It outlives its `Tape`.
    """

    def __init__(
        self, reader: _reading.Reader, losses: Losses, name: str, columns: Sequence[str] | None, categorical: bool
    ) -> None:
        if columns is not None and (isinstance(columns, str | bytes) or not hasattr(columns, "__iter__")):
            raise TypeError(f"columns must be a list of names, not {type(columns).__name__}")
        if not is_flag(categorical):
            raise TypeError(f"categorical must be a bool, not {type(categorical).__name__}")
        self._reader, self._name, self._categorical = reader, encoded("name", name), bool(categorical)
        self._chosen = None if columns is None else tuple(encoded("each of columns", column) for column in columns)
        self._columns = tuple(_reading.columns(reader, self._name, self._chosen))
        self._losses = losses

    @property
    def name(self) -> str:
        return self._name.decode()

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def _warn_of_losses(self, stacklevel: int = 3) -> None:
        """Also after each read, as a running job deletes its oldest files, and anybody may delete them all."""
        # These are how one learns more.
        if self.name not in ("loss", "note", "process"):
            self._losses.warn(Status.of(self._reader), stacklevel)

    def _stream(self) -> _reading.Stream:
        return _reading.stream(self._reader, self._name, self._categorical, 0, self._chosen)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The interface lets a producer pass over the request, and the consumer then casts.
        return self._stream()

    def __arrow_c_schema__(self) -> object:
        return _reading.schema(self._stream())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        yield from rows_of(self._reader, self.name, self._columns)
        self._warn_of_losses()

    def to_arrow(self) -> pyarrow.Table:
        table = need("pyarrow", "arrow", "to_arrow()").RecordBatchReader.from_stream(self).read_all()
        self._warn_of_losses()
        return table.unify_dictionaries()

    def to_polars(self) -> polars.DataFrame:
        frame: polars.DataFrame = need("polars", "polars", "to_polars()").DataFrame(self)
        self._warn_of_losses()
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """Integers and flags with absent values get pandas' nullable types: a float would round a time."""
        pd, pa = need("pandas", "pandas", "to_pandas()"), need("pyarrow", "pandas", "to_pandas()")
        nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
        table = self.to_arrow()
        columns = {
            name: column.to_pandas(types_mapper=nullable.get if column.null_count else None)
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"<warptape.tape.Table {self.name!r}: {', '.join(self._columns)}>"

    def _repr_html_(self) -> str:
        rows = list(itertools.islice(self, _ROWS_SHOWN + 1))
        return _html.table_page(self.name, self._columns, rows[:_ROWS_SHOWN], len(rows) > _ROWS_SHOWN)
