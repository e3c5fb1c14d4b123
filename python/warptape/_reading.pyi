from typing import Any, NewType, TypeAlias

Reader = NewType("Reader", object)
Stream = NewType("Stream", object)
Inspection = NewType("Inspection", object)

_Names: TypeAlias = tuple[bytes, ...] | None
# The fields of _plots.canvas.Bin.
_Bin: TypeAlias = tuple[int, int, float, float, float, int, float, str | None]

def open(path: bytes, start_ns: int, end_ns: int, skip_bad_lines: bool, filters: _Names, /) -> Reader: ...

# The fields of _status.Status.
def status(reader: Reader, /) -> tuple[int, int, int, int, int, list[str], bool]: ...
def text(
    reader: Reader,
    postmortem: bool,
    json: bool,
    all: bool,
    color: bool,
    width: int,
    top: int,
    instructions: bool = False,
    /,
) -> str: ...

# The warnings, a line for each.
def export(reader: Reader, output: bytes, format: str | None, table: str | None, replace: bool, /) -> str: ...
def tables(reader: Reader, /) -> list[str]: ...
def columns(reader: Reader, table: bytes, columns: _Names, /) -> list[str]: ...
def stream(reader: Reader, table: bytes, categorical: bool, batch_rows: int, columns: _Names, /) -> Stream: ...
def schema(stream: Stream, /) -> object: ...

# The stream must be categorical. The list is empty at its end.
def next_rows(stream: Stream, /) -> list[dict[str, Any]]: ...

# Each lane's keys, first and last time and bins, and whether there were more lanes. bins.c describes the columns.
def bins(
    reader: Reader,
    table: bytes,
    mode: int,
    start_ns: int,
    width_ns: int,
    count: int,
    keys: int,
    prefix: bytes,
    columns: _Names,
    /,
) -> tuple[list[tuple[list[Any], int, int, list[_Bin]]], bool]: ...

# These follow warptape/inspect.h. With `text`, the path only names it.
def inspect(
    path: bytes, text: bytes | None, name: bytes | None, arch: bytes | None, nvdisasm: bytes | None, /
) -> Inspection: ...
def inspection_summary(
    inspection: Inspection, details: bool, block: int, dynamic_shared: int, gpu: bytes | None, /
) -> str: ...
def inspection_sass(inspection: Inspection, format: int, kernels: tuple[int, ...], /) -> str: ...
def inspection_image(inspection: Inspection, image: int, /) -> bytes: ...
