"""Trace windows, flushing, and whether the GPU can be traced."""

from __future__ import annotations

import contextlib
import datetime
import os
from types import TracebackType
from typing import ClassVar

from . import _options
from ._library import recorder
from .errors import Error, StateError, UsageError


class Availability:
    """True if GPU work can be traced. Otherwise `reason` says why not, and what to do."""

    __module__ = "warptape"

    def __init__(self, reason: str | None):
        self.reason = reason

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return "<GPU tracing is available>" if self else f"<GPU tracing is not available: {self.reason}>"


def available() -> Availability:
    """Whether GPU work can be traced in this process. It does not start CUDA."""
    try:
        recorder.check_gpu()
    except Error as error:
        return Availability(str(error))
    return Availability(None)


def flush() -> None:
    """Returns once all that has finished can be read from the tape. It does not wait for the GPU."""
    with contextlib.suppress(StateError):
        recorder.flush()


class Window:
    """What trace() returns. True if it switched tracing on. Otherwise `reason` says why not."""

    __module__ = "warptape"
    # A bound may have ended an earlier one, whose stop() must leave this one alone.
    _latest: ClassVar[Window | None] = None

    def __init__(self, reason: str | None):
        self.reason, self._pid = reason, os.getpid()

    def __bool__(self) -> bool:
        return self.reason is None

    def stop(self) -> None:
        """Ends the window, if it is still open."""
        if Window._latest is self and self._pid == os.getpid():
            Window._latest = None
            recorder.trace_end()

    def __enter__(self) -> Window:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> None:
        self.stop()

    def __repr__(self) -> str:
        return "<warptape.Window>" if self else f"<warptape.Window, not opened: {self.reason}>"


def trace(duration: str | datetime.timedelta | None = None, *, launches: int | None = None) -> Window:
    """Traces the GPU from now until a bound is reached, the `with` statement ends, or the result's stop() is called.

    It is for a process under `warptape watch` or record(trace=False). If nothing is recording, tracing is on already or
    there is no GPU, it does nothing and the result is false: so it can stay in the program.
    """
    bounds = _options.number_of("trace", "duration", duration), _options.number_of("trace", "launches", launches)
    for argument, given, bound in zip(("duration", "launches"), (duration, launches), bounds, strict=True):
        if given is not None and not bound:
            raise UsageError(f"{argument}: a window of 0 would hold nothing; leave it out for no bound")
    try:
        recorder.trace_begin(*bounds)
    except Error as error:
        return Window(str(error))
    Window._latest = Window(None)
    return Window._latest
