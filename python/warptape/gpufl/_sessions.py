"""Finds sessions in logs, and opens them."""

import json
import os
import time
from dataclasses import dataclass

from .. import errors, flush, tape
from . import _arguments, _native

DEFAULT_PREFIX = "gfl_block"
_OPENING_PATIENCE_S = 5


@dataclass(frozen=True)
class Session:
    logs: str  # in which it was found
    id: str
    app: str | None
    start_ns: int | None
    path: str  # its tape, or else its logs
    run: str | None
    files: tuple[str, ...]

    def open(self) -> tape.Tape:
        return tape.open(self.path, run=self.run, skip_bad_lines=True)


def _listed(logs: str) -> list[Session]:
    try:
        rows = json.loads(os.fsdecode(_native.call_for_bytes("sessions", _native.encode(logs))))
    except errors.NotFoundError:
        return []
    return [
        Session(logs, r["session_id"], r.get("app"), r.get("start_ns"), r["path"], r.get("run"), tuple(r["files"]))
        for r in rows
    ]


def listed(logs: str) -> list[Session]:
    """Oldest first. `logs` is absolute: a log path as `init` takes it, a folder of logs, or one log."""
    running = _native.last_session() if _native.is_running() else None
    if not running or logs.removesuffix(".log") not in (running.base, os.path.dirname(running.base)):
        return _listed(logs)
    # A session's logs open a moment after it starts, and until then its predecessor would pass for the latest.
    deadline = time.monotonic() + _OPENING_PATIENCE_S
    while True:
        flush()
        found = _listed(logs)
        if any(each.id == running.id for each in found) or time.monotonic() > deadline:
            return found
        time.sleep(0.02)


def _has_own_folder(session: Session) -> bool:
    return any(session.id in name.split(os.sep)[:-1] for name in session.files)


def choose(log_dir: object, log_prefix: object, session_id: object) -> tuple[Session, int]:
    """The session of that id, or else the latest; and how many there are."""
    folder, prefix = os.path.abspath(_arguments.path("log_dir", log_dir)), _arguments.path("log_prefix", log_prefix)
    wanted = "" if session_id is None else _arguments.text("session_id", session_id)
    found = listed(os.path.join(folder, prefix)) if prefix and os.path.isdir(folder) else []
    if not found:
        # Files in a session's own folder have no prefix. Elsewhere, one that the caller named must match.
        found = [each for each in listed(folder) if prefix in ("", DEFAULT_PREFIX) or _has_own_folder(each)]
    if not found:
        with_prefix = "" if prefix in ("", DEFAULT_PREFIX) else f" with log_prefix {prefix!r}"
        raise errors.NotFoundError(f"log_dir {folder} has no gpufl logs{with_prefix}; see the log_path given to init")
    for each in reversed(found):
        if wanted in ("", each.id):
            return each, len(found)
    latest = ", ".join(each.id for each in found[-5:])
    raise errors.NotFoundError(f"session_id {wanted!r} is not in {folder}; its latest sessions are {latest}")
