"""Reading recordings: the report, the post-mortem, tables and plots. No GPU is needed."""

from __future__ import annotations

import datetime
import json
import math
import numbers
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _html, _reading
from ._export import write_parquet
from ._options import is_flag
from ._profile import Kernel, Measurement, Profile
from ._record import Recording
from ._report import Report
from ._status import Status, counted, duration, printable
from ._tables import Losses, LossWarning, Table, encoded, need, rows_of
from .errors import NoSuchFileError, NotFoundError, StateError, SystemCallError, UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Kernel", "LossWarning", "Measurement", "Profile", "Report", "Table", "Tape"]

_Time: TypeAlias = str | float | datetime.timedelta
_Format: TypeAlias = Literal["perfetto", "chrome", "csv", "sqlite", "folded", "gpufl", "parquet"]


def _number(argument: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} must be an int, not {type(value).__name__}")
    if not least <= int(value) < 2**63:
        raise UsageError(f"{argument} must be a whole number from {least}, not {value}")
    return int(value)


def _time(argument: str, value: object) -> bytes:
    if isinstance(value, str):
        return encoded(argument, value)
    seconds = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise TypeError(f"{argument} must be seconds, a timedelta or a str such as '250ms', not {type(value).__name__}")
    if not math.isfinite(seconds) or float(seconds) < 0:
        raise UsageError(f"{argument} must be a time from 0, not {value}")
    return b"%dns" % round(float(seconds) * 1e9)


def _digits(argument: str, value: object) -> bytes:
    return b"%d" % _number(argument, value)


def _window(argument: str, value: object) -> bytes:
    return (encoded if isinstance(value, str) else _digits)(argument, value)


_SPELLINGS = {"from_": _time, "to": _time, "process": _digits, "rank": _digits, "device": _digits, "window": _window}


def open(
    path: str | os.PathLike[str],
    *,
    from_: _Time | None = None,
    to: _Time | None = None,
    start_ns: int | None = None,
    end_ns: int | None = None,
    run: str | None = None,
    process: int | None = None,
    rank: int | None = None,
    device: int | None = None,
    window: int | Literal["last"] | None = None,
    scope: str | None = None,
    name: str | None = None,
    module: str | None = None,
    operator: str | None = None,
    line: str | None = None,
    skip_bad_lines: bool = False,
) -> Tape:
    """Opens what `warptape report` can read, as it is now.

    The filters are that command's, and hold for the report, the tables and the plots. `from_` and `to` count from the
    start of the recording, in seconds or as "250ms". `start_ns` and `end_ns` count from 1970. `process` is a pid.
    With `skip_bad_lines`, a gpufl log with faulty lines is read without them, and not refused.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        remedy = "; use its `tape`, or open its `path`" if isinstance(path, Recording) else ""
        raise TypeError(f"path must be a str or a path, not {type(path).__name__}{remedy}")
    given = {"from_": from_, "to": to, "start_ns": start_ns, "end_ns": end_ns, "run": run, "process": process}
    given |= {"rank": rank, "device": device, "window": window, "scope": scope, "name": name, "module": module}
    given |= {"operator": operator, "line": line}
    place = os.path.expanduser(os.fsdecode(path))
    return Tape(place, {key: value for key, value in given.items() if value is not None}, skip_bad_lines)


def _more_exact(error: SystemCallError, path: str) -> SystemCallError:
    """The library's errors have no errno."""
    try:
        os.stat(path)
    except FileNotFoundError as cause:
        error = NoSuchFileError(str(error))
        error.errno = cause.errno
    except OSError as cause:
        error.errno = cause.errno
    return error


class Tape:
    """An open recording, from `warptape.open`. It may be used from several threads."""

    def __init__(self, path: str, filters: dict[str, Any], skip_bad_lines: bool = False) -> None:
        self._path, self._filters = path, filters
        if "\0" in path:
            raise UsageError("path must not contain a null character")
        bounds = {key: _number(key, filters[key], 1) if key in filters else 0 for key in ("start_ns", "end_ns")}
        texts = tuple(
            b"%s=%s" % (key.rstrip("_").encode(), _SPELLINGS.get(key, encoded)(key, value))
            for key, value in filters.items()
            if key not in bounds
        )
        try:
            reader = _reading.open(os.fsencode(path), bounds["start_ns"], bounds["end_ns"], skip_bad_lines, texts)
        except SystemCallError as error:
            raise _more_exact(error, path) from None
        self._open: _reading.Reader | None = reader
        self._losses = Losses(self._path)
        self._report: Report | None = None

    @property
    def _reader(self) -> _reading.Reader:
        if (reader := self._open) is None:
            raise StateError(f"the tape {self._path} is closed; open it again")
        return reader

    def close(self) -> None:
        """Its files are released once the tables that it gave out are gone too."""
        self._open = None

    def __enter__(self) -> Tape:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        return Path(self._path)

    @property
    def report(self) -> Report:
        """What `warptape report --json` prints. It is worked out at first use."""
        if self._report is None:
            self._report = json.loads(_reading.text(self._reader, False, True, False, False, 0, 0))
        assert self._report is not None
        return self._report

    def text(self, *, width: int = 100, top: int | None = 10, color: bool = False) -> str:
        """The page of `warptape report`, with `top` rows in each list, or with None all."""
        rows = 0 if top is None else _number("top", top, 1)
        return _reading.text(self._reader, False, False, top is None, color, _number("width", width, 1), rows)

    @cached_property
    def profile(self) -> Profile:
        """What the profiling engines measured. Without any, it raises a NotFoundError."""
        if "profile" not in self.report:
            notes = "".join(f"; {note['message']}" for note in self.report["notes"])
            raise NotFoundError(
                f"{self._path} has times alone; profile with warptape.profile() or `warptape profile`{notes}"
            )
        return Profile(self)

    def _instructions(self, symbol: str, as_json: bool, width: int = 100, color: bool = False) -> str:
        """As `warptape report --kernel`."""
        with Tape(self._path, self._filters | {"name": symbol}) as narrowed:
            return _reading.text(narrowed._reader, False, as_json, True, color, _number("width", width, 1), 0, True)

    @property
    def postmortem(self) -> dict[str, Any]:
        """What `warptape last --json` prints, but a live job is not asked for a snapshot."""
        found: dict[str, Any] = json.loads(_reading.text(self._reader, True, True, False, False, 0, 0))
        return found

    def postmortem_text(self, *, width: int = 100, all: bool = False, color: bool = False) -> str:
        """The page of `warptape last`."""
        return _reading.text(self._reader, True, False, all, color, _number("width", width, 1), 0)

    @property
    def tables(self) -> list[str]:
        """The names of the tables, less those to which one of the filters cannot apply."""
        return _reading.tables(self._reader)

    def table(self, name: str, columns: Sequence[str] | None = None, *, categorical: bool = False) -> Table:
        """A table, or some of its columns. With `categorical`, each distinct text is stored once, which saves memory.

        A `LossWarning` tells of lost records and of damage, when the tape first meets them.
        """
        return self._table(name, columns, categorical)

    def __getitem__(self, name: str) -> Table:
        return self._table(name, None, False)

    def _table(self, name: str, columns: Sequence[str] | None, categorical: bool) -> Table:
        table = Table(self._reader, self._losses, name, columns, categorical)
        table._warn_of_losses(stacklevel=4)
        return table

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def _ipython_key_completions_(self) -> list[str]:
        return self.tables

    def export(
        self,
        path: str | os.PathLike[str],
        format: _Format | None = None,
        *,
        table: str | None = None,
        force: bool = False,
    ) -> list[str]:
        """Does what `warptape export` does under this tape's filters, and also writes Parquet, which needs PyArrow.

        The format is by default the one that `path` ends like. A directory exists already, or is a str with a final
        slash. `table` is for CSV and Parquet, and `force` replaces a file. Returns what the output lacks, such as lost
        records, in sentences.
        """
        if not isinstance(path, str | bytes | os.PathLike):
            raise TypeError(f"path must be a str or a path, not {type(path).__name__}")
        output = os.path.expanduser(os.fsdecode(path))
        for argument, text in (("path", output), ("format", format), ("table", table)):
            if text is not None:
                encoded(argument, text)
        if not is_flag(force):
            raise TypeError(f"force must be a bool, not {type(force).__name__}")
        if output and (format == "parquet" if format else output.lower().endswith((".parquet", ".parquet.gz"))):
            return write_parquet(self, output, table, force)
        return _reading.export(self._reader, os.fsencode(output), format, table, force).split("\n")[:-1]

    def plot_timeline(self) -> Figure:
        """Each thread's scopes and calls, and each stream's work. To zoom in, open the tape with `from_` and `to`."""
        return self._plot("timeline")

    def plot_memory(self) -> Figure:
        """What was taken from the driver on each GPU, PyTorch's allocated and reserved memory, and the host's."""
        return self._plot("memory")

    def plot_utilization(self) -> Figure:
        """Each GPU's busy share and the driver's figure for it, and the use of the CPU."""
        return self._plot("utilization")

    def _plot(self, name: str) -> Figure:
        need("matplotlib.pyplot", "plot", f"plot_{name}()")
        from ._plots import PLOTS, Canvas

        canvas = Canvas(self._reader, self.report, self._title)
        PLOTS[name](canvas)
        return canvas.finish()

    @property
    def _title(self) -> str:
        return ", ".join([self._path, *(f"{key}={value!r}" for key, value in self._filters.items())])

    def __repr__(self) -> str:
        if self._open is None:
            return f"<warptape.tape.Tape {self._title}: closed>"
        status = Status.of(self._reader)
        facts = [counted(status.processes, "process"), duration(status.end_ns - status.start_ns)]
        facts += status.flaws or ["complete"]
        if topics := sorted({row["topic"] or "?" for row in self["note"]}):
            facts.append(f"notes on {printable(' and '.join(topics), 60)}")
        return f"<warptape.tape.Tape {self._title}: {', '.join(facts)}>"

    def _repr_html_(self) -> str | None:
        if self._open is None:
            return None
        return _html.report_page(self._title, self.report, self._short_names)

    @cached_property
    def _short_names(self) -> dict[str, str]:
        """By symbol."""
        shapes = rows_of(self._reader, "shape", ["symbol", "short_name"]) if "shape" in self.tables else []
        return {row["symbol"]: row["short_name"] for row in shapes}
