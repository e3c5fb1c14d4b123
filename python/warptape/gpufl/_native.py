"""The functions of warptape/gpufl.h."""

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from .. import _places, errors


class _Error(ctypes.Structure):
    _fields_ = (("code", c_int), ("message", c_char_p))


class _Session(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("id", c_char * 40),
        ("base", c_char * 4096),
        ("tape", c_char * 4096),
        ("samples_in_scopes", c_bool),
        ("uploads", c_bool),
    )


UPLOAD_TEXTS = ("log_path", "backend_url", "api_key", "api_path", "cursor_filename", "session_id")
UPLOAD_NUMBERS = ("total_timeout_ms", "connect_timeout_ms", "read_timeout_ms", "max_retries", "retry_delay_ms")
UPLOAD_FLAGS = ("all_sessions", "force", "report_progress")
_COUNTS = ("files_processed", "files_skipped_by_cursor", "events_uploaded", "bytes_uploaded", "elapsed_ms")
_LISTS = ("warnings", "spool_ids")


class _Upload(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_char_p) for name in UPLOAD_TEXTS),
        *((name, c_uint64) for name in UPLOAD_NUMBERS),
        *((name, c_bool) for name in UPLOAD_FLAGS),
    )


class _Uploaded(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("success", c_bool),
        *((name, c_uint64) for name in _COUNTS),
        *((name, c_void_p) for name in _LISTS),
    )


class _Function(NamedTuple):
    result: Any
    arguments: tuple[Any, ...] = ()
    library: str = "libwarptape-gpufl.so"
    # It keeps the GIL: to give that up for a moment can cost a thread a whole switch interval.
    brief: bool = False


_ERROR, _TEXT, _READ = POINTER(_Error), POINTER(c_void_p), "libwarptape-read.so"
_FUNCTIONS = {
    "init": _Function(_ERROR, (POINTER(c_char_p),)),
    "shutdown": _Function(_ERROR),
    "is_running": _Function(c_bool, (POINTER(_Session),)),
    "system_start": _Function(None, (c_char_p,)),
    "system_stop": _Function(None, (c_char_p,)),
    "scope_begin": _Function(c_uint64, (c_char_p, c_char_p, c_uint32, c_uint32), brief=True),
    "scope_end": _Function(None, (c_uint64,), brief=True),
    "counter_find": _Function(c_uint32, (c_char_p,), brief=True),
    "counter_add": _Function(None, (c_uint32, c_int64), brief=True),
    "window_open": _Function(c_bool, (c_uint64, c_uint64, c_uint64)),
    "window_close": _Function(None),
    "window_is_open": _Function(c_bool),
    "upload_logs": _Function(_ERROR, (POINTER(_Upload), POINTER(_Uploaded))),
    "upload_trace": _Function(_ERROR, (c_char_p, c_char_p, c_char_p, c_uint64, _TEXT)),
    "sessions": _Function(_ERROR, (c_char_p, _TEXT), _READ),
    "report": _Function(_ERROR, (c_char_p, c_char_p, c_uint32, _TEXT), _READ),
}


@functools.cache
def function(name: str) -> Any:
    """wt_gpufl_NAME"""
    row = _FUNCTIONS[name]
    library = (ctypes.PyDLL if row.brief else ctypes.CDLL)(str(_places.library(row.library)))
    found = library[f"wt_gpufl_{name}"]
    found.restype, found.argtypes = row.result, row.arguments
    return found


def encode(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def call(name: str, *arguments: object) -> None:
    """Calls a function that can fail, and raises its error."""
    if error := function(name)(*arguments):
        exception = errors._from_code(error.contents.code, error.contents.message.decode(errors="replace"))
        ctypes.CDLL(str(_places.library(_FUNCTIONS[name].library))).wt_error_free(error)
        raise exception


def call_for_bytes(name: str, *arguments: object) -> bytes:
    """Likewise, where its last argument receives a text."""
    text = c_void_p()
    call(name, *arguments, byref(text))
    return _take(text)


def _take(text: c_void_p) -> bytes:
    try:
        return ctypes.string_at(text)
    finally:
        ctypes.CDLL(None).free(text)


def upload_logs(fields: dict[str, bytes | int]) -> dict[str, Any]:
    """The fields of its result."""
    done = _Uploaded(size=ctypes.sizeof(_Uploaded))
    call("upload_logs", byref(_Upload(size=ctypes.sizeof(_Upload), **fields)), byref(done))
    lists = {name: _take(c_void_p(getattr(done, name))).decode(errors="replace").split("\n")[:-1] for name in _LISTS}
    return {name: getattr(done, name) for name in ("success", *_COUNTS)} | lists


def init(arguments: dict[str, str]) -> None:
    words = [encode(f"{name}={value}") for name, value in arguments.items()]
    call("init", (c_char_p * (len(words) + 1))(*words, None))


def is_running() -> bool:
    return bool(function("is_running")(None))


class Session(NamedTuple):
    id: str
    base: str  # log_path, absolute and without ".log"
    samples_in_scopes: bool
    uploads: bool


def last_session() -> Session:
    """The one that is running, or else the last. Its texts are empty if there was none."""
    session = _Session(size=ctypes.sizeof(_Session))
    function("is_running")(byref(session))
    return Session(session.id.decode(), os.fsdecode(session.base), session.samples_in_scopes, session.uploads)
