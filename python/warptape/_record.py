"""warptape.record."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, ClassVar

from . import _options
from ._library import recorder
from .errors import Error, StateError, UsageError

if TYPE_CHECKING:
    import datetime
    from collections.abc import Collection
    from typing import Literal

    from ._recording import _Facts
    from .tape import Tape

    AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
    Names = str | Collection[str]
    Option = bool | int | AnyPath | datetime.timedelta | Names | None

DEFAULT_ENGINES = ("pc", "counters", "sass")


class Recording:
    """What record() returns. It starts at `with` or start(), and can be started again once it has stopped."""

    __module__ = "warptape"
    _latest: ClassVar[Recording | None] = None

    def __init__(self, output: bytes | None, settings: tuple[bytes, ...], *, torch: bool, python: bool, trace: bool):
        self._output, self._settings = output, settings
        self._torch, self._python, self._trace = torch, python, trace
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._started: list[_Facts] = []
        self._stopped: list[_Facts] = []
        self._stopping = self._attached = False
        self._tape: Tape | None = None
        self._failure: str | None = None

    @property
    def _running(self) -> bool:
        return bool(self._started) and not self._stopping and self._pid == os.getpid()

    @staticmethod
    def running() -> Recording | None:
        """The one that this process has started and not stopped, for when no variable holds it any more."""
        latest = Recording._latest
        return latest if latest and latest._running else None

    def start(self) -> Recording:
        """Starts recording, or joins the recording of `warptape record` or `watch`."""
        if running := Recording.running():
            raise StateError(
                f"record() is running already, into {running.path}, and recordings do not nest; use scope() for a part "
                "of it, or end it with warptape.Recording.running().stop()"
            )
        self._reset()
        try:
            self._start_recorder()
            if self._torch or self._python:
                from . import origins

                origins.attach(torch=self._torch)
                self._attached = True
        except BaseException:
            self.stop()
            raise
        return self

    def _start_recorder(self) -> None:
        try:
            recorder.start(self._started, self._output, self._settings, self._trace)
        except UsageError as error:
            raise UsageError(_options.reword(str(error))) from None
        Recording._latest = self

    def stop(self) -> Recording:
        """Waits for the GPU's work and closes the tape. It does nothing a second time, or in a forked child."""
        if not self._running:
            return self
        try:
            # No Python function is called on the way to the recorder, so no KeyboardInterrupt can keep it running.
            try:
                self._stopping = True
                if self._attached:
                    from . import origins

                    origins.detach()
            finally:
                recorder.stop(self._stopped)
        except Error as error:
            # The job's work is done, and worth more than its profile.
            self._failure = str(error)
            warnings.warn(f"the recording may be incomplete: {error}", RuntimeWarning, stacklevel=2)
        return self

    def __enter__(self) -> Recording:
        return self.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> None:
        self.stop()

    @property
    def path(self) -> Path:
        """The folder of this process's stream, inside the recording's directory. `warptape report` takes either."""
        if not self._started:
            raise StateError("the recording has not started; use it in a `with` statement, or call start()")
        return Path(self._started[0][0])

    @property
    def tape(self) -> Tape:
        """This recording, and nothing else that its directory holds. It needs the recording to have stopped."""
        if self._tape is None:
            from . import tape

            path = self.path
            if not self._stopping:
                raise StateError(
                    "the recording has not stopped; to read it meanwhile, call warptape.flush() and open its path "
                    "with warptape.open()"
                )
            _, start_ns, end_ns, joined = self._stopped[0] if self._stopped else (path, 0, 0, False)
            self._tape = tape.open(path, start_ns=start_ns, end_ns=end_ns) if joined else tape.open(path)
        return self._tape

    @property
    def missing(self) -> list[str]:
        """What the tape lacks and why, a sentence for each thing: its notes, lost records and pauses."""
        from ._status import interruptions  # A job that only records has no need of the reading library.

        report = self.tape.report
        sentences = [
            *(note["message"] for note in report["notes"]),
            *report.get("profile", {}).get("missing", ()),
            *(f"{loss['count']:,} records were lost: {loss['reason']}" for loss in report["losses"]),
            *interruptions(report),
            *filter(None, [self._failure]),
        ]
        return list(dict.fromkeys(sentences))

    def __repr__(self) -> str:
        state = "stopped" if self._stopping else "running"
        return f"<warptape.Recording, {state}: {self.path}>" if self._started else "<warptape.Recording, not started>"

    def _repr_html_(self) -> str | None:
        return self.tape._repr_html_() if self._stopping else None


def record(
    path: AnyPath | None = None,
    *,
    torch: bool = False,
    python: bool = False,
    trace: bool = True,
    **options: Option,
) -> Recording:
    """A recording of this process, to use in a `with` statement or with start() and stop().

    `path` is its directory: by default WARPTAPE_OUTPUT, or warptape-out. `torch` attributes kernels to operators,
    modules and lines, and `python` to lines alone. With `trace=False` the GPU is traced only inside warptape.trace().
    `options` are the flags of `warptape record`, such as max_size="500M", telemetry="10ms" or stacks=True.
    With `engines` it is a profile: see profile().
    """
    for argument, value in (("torch", torch), ("python", python), ("trace", trace)):
        if not _options.is_flag(value):
            raise TypeError(f"record() argument {argument!r} must be bool, not {type(value).__name__}")
    output = None if path is None else _options.text_of("record", "path", "path", path)
    if output:
        recorder.parse_option("output", output, "path")
    return Recording(output, _options.settings_of(options), torch=bool(torch), python=bool(python), trace=bool(trace))


def profile(
    path: AnyPath | None = None,
    *,
    engines: Names = DEFAULT_ENGINES,
    kernel: Names | None = None,
    metrics: Names | None = None,
    skip: int | None = None,
    count: int | None = None,
    cache: Literal["warm", "cold"] | None = None,
    replay: bool | None = None,
    counter_scope: str | None = None,
    source: bool | None = None,
    torch: bool = False,
    python: bool = False,
    trace: bool = True,
    **options: Option,
) -> Recording:
    """A recording that also measures inside kernels, as `warptape profile` does. The results are its `tape.profile`.

    `engines` are any of "pc", "counters" and "sass", or else "pm" or "scopes" alone. `kernel` holds parts of mangled
    names, or globs; without it, those that matter are chosen. `metrics` are as `warptape metrics` lists them. `count`
    launches of each kernel are measured, after `skip`. The rest is as for record().

    Start it before CUDA, so that a kernel can be replayed. Later, each pass takes one of the program's own launches.
    """
    options |= {"engines": engines, "kernel": kernel, "metrics": metrics, "skip": skip, "count": count, "cache": cache}
    options |= {"replay": replay, "counter_scope": counter_scope, "source": source}
    try:
        return record(path, torch=torch, python=python, trace=trace, **options)
    except TypeError as error:
        raise TypeError(str(error).replace("record()", "profile()")) from None
