"""The events of gpufl's logs as they were written, with each row of a batch as an event of its own."""

import glob
import gzip
import itertools
import json
import os
import re
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ... import errors
from .. import _arguments, _frames
from .._rows import Row

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["read_df", "read_events"]

_LOG = re.compile(r"(.*\.)?(device|scope|system|sass)(\.\d+)?\.log(\.gz)?")
# The type of a batch's rows, where it is not the batch's without "_batch".
_ROW_TYPES = {"device_metric_batch": "device_metric_sample", "host_metric_batch": "host_metric_sample"}
# A column of ids, its dictionary, and the key for the text.
_NAMES = (
    ("kernel_id", "kernel_dict", "name"),
    ("name_id", "scope_name_dict", "name"),
    ("tag_id", "scope_name_dict", "tag"),
    ("scope_name_id", "scope_name_dict", "scope_name"),
    ("function_id", "function_dict", "function_name"),
    ("metric_id", "metric_dict", "metric_name"),
)
# Each channel repeats these, and rotated files may too.
_REPEATED = {"job_start", "shutdown", "dictionary_update", "capture_capabilities", "segment_start", "segment_end"}


def matching_files(name: str, pattern: object) -> list[str]:
    """Those that a glob matches, and the logs in the folders that it matches, or in their sessions' folders."""
    text = _arguments.path(name, pattern)
    files = []
    for match in [text] if os.path.exists(text) else glob.glob(text):
        if os.path.isdir(match):
            inside = (path for depth in ("*", "*/*", ".tmp/*", "*/.tmp/*") for path in _glob_in(match, depth))
            files += [path for path in inside if _LOG.fullmatch(os.path.basename(path))]
        else:
            files.append(match)
    if not (found := set(filter(os.path.isfile, files))):
        raise errors.NotFoundError(f"{name} {text!r} matches no log; give a file, a folder of logs or a glob")
    # A log that was unpacked beside its archive must not count twice.
    return sorted(found - {f"{path}.gz" for path in found})


def whole_logs(path: str) -> str:
    """What names all the logs that this one belongs with: their base, or their session's folder."""
    folder, name = os.path.split(path)
    if not (match := _LOG.fullmatch(name)):
        return path
    return os.path.join(folder, match[1][:-1]) if match[1] else folder.removesuffix(f"{os.sep}.tmp")


def _glob_in(folder: str, pattern: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), pattern))


def _lines(path: str) -> Iterator[str]:
    try:
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            # gpufl cuts names in the middle of a character.
            yield from (line.decode(errors="replace").removeprefix("\ufeff") for line in file)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        warnings.warn(f"{path} is damaged, and its rest was skipped: {error}", RuntimeWarning, stacklevel=1)


def _records(files: list[str]) -> Iterator[Row]:
    seen = set()
    for line in (line for path in files for line in _lines(path)):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if not isinstance(record, dict) or not isinstance(record.get("type"), str):
            continue
        if record["type"] in _REPEATED:
            if line in seen:
                continue
            seen.add(line)
        # These are most of a log, and repeat.
        for key in ("user_scope", "stack_trace"):
            if isinstance(text := record.get(key), str):
                record[key] = sys.intern(text)
        yield record


def _batch_rows(batch: Row, facts: Row) -> Iterator[Row]:
    common = {key: value for key, value in batch.items() if key not in ("columns", "rows", "base_time_ns")}
    common["type"] = _ROW_TYPES.get(batch["type"], batch["type"].removesuffix("_batch"))
    common = {"app": facts.get("app"), **common}
    names = [(column, facts.get(table, {}), key) for column, table, key in _NAMES if column in batch["columns"]]
    for values in batch["rows"]:
        row = common.copy()
        row.update(zip(batch["columns"], values, strict=True))
        row["ts_ns"] = batch["base_time_ns"] + row["dt_ns"]
        for column, texts, key in names:
            row[key] = texts.get(str(row[column]))
        if "event_type" in row:
            row["phase"] = row["event_type"]
        if row.get("cpu_pct_x100") is not None:
            row["cpu_pct"] = row["cpu_pct_x100"] / 100
        yield row


def read_events(pattern: _arguments.Path) -> list[dict[str, Any]]:
    """The events of a file, a glob or a folder, gzipped or not. Bad lines are skipped, and repeated ones given once.

    A batch's rows gain `ts_ns`, `app`, and the names that their ids stand for in their own session.
    """
    records = list(_records(matching_files("pattern", pattern)))
    facts: dict[str, Row] = defaultdict(dict)
    for record in records:
        known = facts[str(record.get("session_id"))]
        if record["type"] == "job_start":
            known["app"] = record.get("app")
        elif record["type"] == "dictionary_update":
            for table in (key for key in record if key.endswith("_dict") and isinstance(record[key], dict)):
                known.setdefault(table, {}).update(record[table])
    events = []
    for record in records:
        try:
            is_batch = record["type"].endswith("_batch")
            events += list(_batch_rows(record, facts[str(record.get("session_id"))])) if is_batch else [record]
        except (KeyError, TypeError, ValueError):
            continue
    return events


def as_frame(tables: list["DataFrame"]) -> "DataFrame":
    return _frames.together([_frames.frame((), ("type", "ts_ns", "session_id", "app")), *tables])


def read_df(pattern: _arguments.Path) -> "DataFrame":
    """`read_events` as a table, sorted by `ts_ns`, which an interval takes from its start."""
    _frames.pandas()
    # Each type has only a few of the columns.
    by_type = defaultdict(list)
    for event in read_events(pattern):
        time = event.get("ts_ns", event.get("start_ns"))
        event["ts_ns"] = time if type(time) is int else None
        by_type[event["type"]].append(event)
    return as_frame([_frames.frame(rows, dict.fromkeys(itertools.chain(*rows))) for rows in by_type.values()])
