"""What gpufl sends to a server. There is no default one."""

import dataclasses
import errno
import os
import warnings

from .. import errors
from . import _arguments, _native


@dataclasses.dataclass
class UploadResult:
    """What `upload_logs` did."""

    success: bool = False
    files_processed: int = 0
    files_skipped_by_cursor: int = 0
    events_uploaded: int = 0
    bytes_uploaded: int = 0
    elapsed_ms: int = 0
    warnings: list[str] = dataclasses.field(default_factory=list)
    spool_ids: list[str] = dataclasses.field(default_factory=list)


def upload_logs(
    *,
    log_path: _arguments.Path | None = None,
    backend_url: str = "",
    api_key: str = "",
    api_path: str = "",
    total_timeout_ms: int = 300_000,
    connect_timeout_ms: int = 10_000,
    read_timeout_ms: int = 30_000,
    max_retries: int = 1,
    retry_delay_ms: int = 1000,
    cursor_filename: str = ".gpufl-upload-cursor.json",
    report_progress: bool = True,
    session_id: str | None = None,
    all_sessions: bool = False,
    force: bool = False,
) -> UploadResult:
    """Sends the latest session of the logs, or the one named, or all. It resumes where an earlier call stopped.

    A wrong argument raises an exception. Any other failure is in the result, and also a warning.
    """
    given = dict(locals())
    given["log_path"] = _arguments.path("log_path", _native.last_session().base if log_path is None else log_path)
    given["session_id"] = "" if session_id is None else session_id
    fields: dict[str, bytes | int] = {
        **{name: _native.encode(_arguments.text(name, given[name])) for name in _native.UPLOAD_TEXTS},
        **{name: _arguments.count(name, given[name]) for name in _native.UPLOAD_NUMBERS},
        **{name: _arguments.flag(name, given[name]) for name in _native.UPLOAD_FLAGS},
    }
    try:
        result = UploadResult(**_native.upload_logs(fields))
    except errors.Error as error:
        result = UploadResult(warnings=[str(error)])
    for warning in result.warnings:
        warnings.warn(f"gpufl.upload_logs: {warning}", RuntimeWarning, stacklevel=2)
    return result


def import_trace(
    path: _arguments.Path, *, endpoint: str | None = None, api_key: str | None = None, timeout_sec: float = 60
) -> str:
    """Sends a trace of torch.profiler's, and returns its address. Raises FileNotFoundError or a RuntimeError."""
    name = _arguments.path("path", path)
    if not os.path.isfile(name):
        raise FileNotFoundError(errno.ENOENT, "path names no trace file", name)
    texts = name, _arguments.text("endpoint", endpoint or ""), _arguments.text("api_key", api_key or "")
    timeout_ns = _arguments.nanoseconds("timeout_sec", timeout_sec)
    try:
        return _native.call_for_bytes("upload_trace", *map(_native.encode, texts), timeout_ns).decode(errors="replace")
    except errors.Error as error:
        raise errors.UnavailableError(f"import_trace: {name} was not imported: {error}") from None
