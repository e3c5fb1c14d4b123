"""What gpufl sends to a server. Nothing here touches the network: each call says that it sent nothing."""

import dataclasses
import errno
import os
import warnings
from typing import NoReturn

from ..errors import UnavailableError
from . import _arguments

CREDENTIALS = ("backend_url", "api_key")
REFUSAL = "nothing was uploaded, since warptape has no uploader yet; the logs stay on disk"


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
    """Fails, as gpufl's does, by its result, and also warns: there is no uploader yet."""
    warnings.warn(f"gpufl.upload_logs: {REFUSAL}", RuntimeWarning, stacklevel=2)
    return UploadResult(warnings=[REFUSAL])


def import_trace(
    path: _arguments.Path, *, endpoint: str | None = None, api_key: str | None = None, timeout_sec: float = 60
) -> NoReturn:
    """Raises FileNotFoundError, or else a RuntimeError: there is no uploader yet."""
    name = _arguments.path("path", path)
    if not os.path.isfile(name):
        raise FileNotFoundError(errno.ENOENT, "path names no trace file", name)
    raise UnavailableError(f"import_trace: {name} was not sent, since warptape has no uploader yet")
