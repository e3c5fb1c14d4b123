"""Deletes logs. It goes by exact names, follows no link, and removes a folder only once that is empty."""

import fcntl
import os
import re
import time
import warnings
from typing import TYPE_CHECKING

from .. import errors
from . import _arguments, _native

if TYPE_CHECKING:
    from ._sessions import Session

_CHANNEL = r"(device|scope|system|sass)(\.[0-9]+)?\.log(\.gz)?"
_SESSION_FOLDER = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LOCK = ".gpufl-session.lock"
_SESSION_FILE = rf"{_CHANNEL}|{re.escape(_LOCK)}|\.gpufl-(window|control|transport-loss)\..*\.json"
_SEGMENT = r"[0-9]+\.wts"
# A writer adds to its tape every second, from any host. One that has not for this long died with its job.
_SILENCE_S = 60


def _entries(folder: str, pattern: str, *, folders: bool = False) -> list[str]:
    try:
        entries = [entry for entry in os.scandir(folder) if re.fullmatch(pattern, entry.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(e.path for e in entries if (e.is_dir if folders else e.is_file)(follow_symlinks=False))


def _with_folder(folder: str, inside: list[str]) -> list[str]:
    """The paths, and then their folder if they are all that it holds."""
    emptied = inside and {os.path.join(folder, name) for name in os.listdir(folder)} <= set(inside)
    return [*inside, folder] if emptied else inside


def _logs(base: str) -> list[str]:
    parent, name = os.path.split(base)
    paths = _entries(parent, rf"{re.escape(name)}\.{_CHANNEL}")
    for session in _entries(base, _SESSION_FOLDER, folders=True):
        inside = _entries(session, _SESSION_FILE)
        for active in _entries(session, r"\.tmp", folders=True):
            inside += _with_folder(active, _entries(active, _CHANNEL))
        paths += _with_folder(session, inside)
    return paths


def _is_locked(path: str) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _is_being_recorded(session: "Session") -> bool:
    if not any(time.time() - os.path.getmtime(path) < _SILENCE_S for path in _entries(session.path, _SEGMENT)):
        return False
    with session.open() as tape:
        return any(row["ending"] is None for row in tape["process"])


def _plan(base: str) -> list[str]:
    """Every path comes before its folder."""
    from . import _sessions  # A job that only records has no need of the reading library.

    logs = _logs(base)
    sessions = [each for each in _sessions.listed(base) if not set(each.files).isdisjoint(logs)] if logs else []
    locks = (path for path in logs if os.path.basename(path) == _LOCK)
    if any(map(_is_locked, locks)) or any(map(_is_being_recorded, sessions)):
        raise errors.StateError(f"log_path {base} is being written by another process; clean it once that has ended")
    # A tape anywhere else is one that the user asked for by name.
    streams = _entries(f"{base}.tape", ".*", folders=True) if not os.path.islink(f"{base}.tape") else []
    ours = {os.path.realpath(each.path) for each in sessions}
    tapes = [
        path
        for stream in streams
        if os.path.realpath(stream) in ours
        for path in _with_folder(stream, _entries(stream, _SEGMENT))
    ]
    return logs + _with_folder(f"{base}.tape", tapes)


def _base(log_path: object, log_prefix: object) -> str:
    path = _native.last_session().base if log_path is None else _arguments.path("log_path", log_path)
    if not path:
        raise errors.UsageError("log_path is needed, unless this process has called init")
    if log_prefix is not None and (prefix := _arguments.text("log_prefix", log_prefix)):
        if os.sep in prefix or prefix in (os.curdir, os.pardir):
            raise errors.UsageError(f"log_prefix must be the start of a file's name, not {prefix!r}")
        path = os.path.join(os.path.dirname(path) if log_path is None else path, prefix)
    return os.path.abspath(path).removesuffix(".log")


def clean_logs(
    log_path: _arguments.Path | None = None, log_prefix: str | None = None, *, dry_run: bool = False
) -> list[str]:
    """Deletes the logs that `init(log_path=...)` wrote, in either layout, and their tapes. Returns what it deleted.

    The default is the last session's path. With `log_prefix`, `log_path` is the folder. It raises a RuntimeError while
    a session is running in this process, or is writing those logs in another. `dry_run` lists and deletes nothing.
    """
    base, dry_run = _base(log_path, log_prefix), _arguments.flag("dry_run", dry_run)
    if _native.is_running():
        raise errors.StateError("clean_logs: a session is running; call gpufl.shutdown() first")
    planned = _plan(base)
    if dry_run:
        return planned
    deleted = []
    for path in planned:
        try:
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)
            deleted.append(path)
        except OSError as error:
            warnings.warn(f"gpufl.clean_logs: cannot delete {path}: {error.strerror}", RuntimeWarning, stacklevel=2)
    return deleted
