"""Parquet, the one format of `Tape.export` that is written from Python."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from . import _reading
from ._status import Status, interruptions
from ._tables import encoded, need, rows_of
from .errors import StateError, SystemCallError, UsageError

if TYPE_CHECKING:
    from .tape import Tape


class _Stream:
    """A table without the warnings of a `Table`, as the export gives its own."""

    def __init__(self, reader: _reading.Reader, table: str) -> None:
        self._stream = _reading.stream(reader, encoded("table", table), False, 0, None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream


def _write_table(reader: _reading.Reader, table: str, path: Path, pauses: list[str]) -> None:
    arrow, parquet = (need(module, "arrow", "Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    batches = arrow.RecordBatchReader.from_stream(_Stream(reader, table))
    status = Status.of(reader)
    warnings = status.flaws + pauses + status.problems
    gaps = json.dumps({"complete": status.complete, "lost": status.lost, "warnings": warnings})
    schema = batches.schema.with_metadata({"warptape": gaps})
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _check_room(output: Path, folder: bool, force: bool) -> None:
    if folder and output.exists() and any(output.iterdir()):
        raise StateError(f"the directory {output} is not empty; name a new one, or empty it")
    if not folder and output.exists() and not output.is_file():
        raise StateError(f"{output} is not a plain file, which Parquet needs; name another")
    if not folder and not force and output.exists() and output.stat().st_size:
        raise StateError(f"{output} exists; name another file, or replace it with force=True")


@contextlib.contextmanager
def _staging(folder: Path, make: bool) -> Iterator[Path]:
    """A hidden directory in `folder`. After an error, neither is left unless it was there before."""
    if make:
        folder.mkdir()
    try:
        with tempfile.TemporaryDirectory(prefix=".warptape-partial-", dir=folder) as staged:
            yield Path(staged)
    except BaseException:
        if make:
            folder.rmdir()
        raise


def _pauses(tape: Tape) -> list[str]:
    """The report reads every row, which a tape that was traced throughout can be spared."""
    switches = rows_of(tape._reader, "tracing", ["on"])
    return [] if all(row["on"] for row in switches) else interruptions(tape.report)


def write_parquet(tape: Tape, path: str, table: str | None, force: bool) -> list[str]:
    """Returns the warnings."""
    if path == "-" or path.lower().endswith(".gz"):
        raise UsageError("parquet cannot be piped or compressed further; name a file such as kernel.parquet")
    reader, output = tape._reader, Path(os.path.realpath(path))
    folder = path.endswith("/") or output.is_dir()
    files = {table or "kernel": output}
    if folder:
        files = {name: output / f"{name}.parquet" for name in ([table] if table else _reading.tables(reader))}
    try:
        _check_room(output, folder, force)
        pauses = _pauses(tape)
        with _staging(output if folder else output.parent, folder and not output.exists()) as staged:
            for name, file in files.items():
                _write_table(reader, name, staged / file.name, pauses)
            for file in files.values():
                (staged / file.name).replace(file)
    except OSError as error:
        raise SystemCallError(f"cannot write {path}: {error.strerror or error}") from error
    status = Status.of(reader)
    return status.flaws + pauses + status.problems
