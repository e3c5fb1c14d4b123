"""Recording a program for a test, and opening the result."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import sleep as _pause
from typing import Any

from .. import _options, _places, tape
from .._status import Status
from ..errors import Error, UsageError
from ._cache import Cache, CacheEntry
from ._fingerprint import fingerprint, reads_other_files
from ._scopes import Scope
from ._timeline import Timeline

__tracebackhide__ = True

_Path = str | os.PathLike[str]
# Notes on these topics mean that rows are missing, though none was counted as lost.
_GAPS = ("cupti", "cupti_shut_down", "other_profiler", "no_gpu", "graph", "graph_loops", "profile")
# A test must not depend on which kernels seem to matter.
_EVERY_LAUNCH = {"kernel": "*", "count": 2**62, "max_kernels": 2**62}
_BUSY, _FIRST_PAUSE_S = "counters are in use", 1
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(API)?KEY($|_)|(^|_)AUTH$", re.IGNORECASE)
_SHORTEST_SECRET = 6
_LINES_SHOWN = 30


def _flaws(timeline: Timeline) -> list[str]:
    """Why an assertion that something did not happen could pass wrongly."""
    status = Status.of(timeline.tape._reader)
    flaws = status._replace(lost=status.lost - timeline.untraced_launches).flaws
    notes = timeline.rows("note")
    flaws += [note["message"] for note in notes if note["topic"] in _GAPS]
    traced = any(row["on"] for row in timeline.tracing) or any(e.kind == "kernel" for e in timeline.events)
    if not flaws and not traced:
        flaws += ["the GPU was never traced", *(note["message"] for note in notes)]
    return list(dict.fromkeys(flaws))


def _open_one_run(path: _Path) -> tape.Tape:
    """An earlier run would supply what the latest lacks."""
    opened = tape.open(path)
    if (count := len({row["run"] for row in opened["process"]})) > 1:
        raise UsageError(f'{opened.path} holds {count} runs; give one, as in Run(warptape.open(path, run="last"))')
    return opened


class Run(Scope):
    """A recording, as the scope around everything. `source` is a path or an open tape.

    It asserts that nothing is missing from the recording, unless `partial` is true.
    """

    returncode: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    cached: CacheEntry | None = None

    def __init__(self, source: _Path | tape.Tape, *, partial: bool = False) -> None:
        self.tape = source if isinstance(source, tape.Tape) else _open_one_run(source)
        timeline = Timeline(self.tape, partial)
        self.flaws = _flaws(timeline)
        if self.flaws:
            timeline.admit("; ".join(self.flaws))
        super().__init__(timeline, None, timeline.events, timeline.ranges)


@dataclass
class _Job:
    """It leaves `tape`, `stdout` and `stderr` in its folder."""

    command: list[str]
    flags: list[str]
    cwd: Path
    environment: dict[str, str]
    timeout: float | None
    folder: Path
    check: bool
    partial: bool
    retries: int
    returncode: int = 0

    def record(self) -> Run:
        self._execute()
        for attempt in range(self.retries):
            if not self._found_counters_busy():
                break
            _pause(_FIRST_PAUSE_S * 2**attempt)
            shutil.rmtree(self.folder / "tape")
            self._execute()
        if self.returncode and self.check:
            raise self.failure(f"ended with status {self.returncode}")
        return self.open()

    def _found_counters_busy(self) -> bool:
        with contextlib.suppress(Error), tape.open(self.folder / "tape") as opened:
            return any(_BUSY in note["message"] for note in opened["note"])
        return False

    def open(self) -> Run:
        result = Run(self.folder / "tape", partial=self.partial)
        result.returncode, result.stdout, result.stderr = self.returncode, self.output("stdout"), self.output("stderr")
        return result

    def _execute(self) -> None:
        launcher = [str(_places.command()), "record", "--quiet", "-o", str(self.folder / "tape"), *self.flags, "--"]
        with (self.folder / "stdout").open("wb") as out, (self.folder / "stderr").open("wb") as err:
            process = subprocess.Popen(
                launcher + self.command,
                cwd=self.cwd,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        try:
            self.returncode = process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end within {self.timeout:g} s") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def output(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode(errors="replace")

    def failure(self, what: str) -> AssertionError:
        lines = [f"{shlex.join(self.command)} {what}; see `warptape last {self.folder / 'tape'}`"]
        for name in ("stdout", "stderr"):
            if text := self.output(name).splitlines()[-_LINES_SHOWN:]:
                lines += [f"The end of its {name}:", *(f"  {line[:1000]}" for line in text)]
        return AssertionError("\n".join(lines))

    def shows_a_secret(self) -> bool:
        text = "\0".join([*self.command, self.output("stdout"), self.output("stderr")])
        secrets = (value for name, value in self.environment.items() if _SECRET.search(name))
        return any(len(value) >= _SHORTEST_SECRET and value in text for value in secrets)


def _flags(options: dict[str, Any]) -> list[str]:
    flags = [f"--{name}" for name in ("torch", "python") if options.pop(name, False)]
    given = {name: value for name, value in options.items() if value is not None}
    if "metrics" in given:
        given.setdefault("engines", "counters")
    try:
        settings = _options.settings_of(
            {"all_calls": True} | (_EVERY_LAUNCH if "engines" in given else {}) | options | given
        )
    except TypeError as error:
        raise TypeError(str(error).replace("record()", "run()")) from None
    parts = (os.fsdecode(setting).partition("=") for setting in settings)
    return flags + [f"--{name.replace('_', '-')}={value}" for name, _, value in parts]


def _several(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike) else list(values or ())


def run(
    *command: _Path | int | float,
    env: Mapping[str, object] | None = None,
    cwd: _Path = ".",
    timeout: float | None = 600,
    check: bool = True,
    partial: bool = False,
    cache: Cache | None = None,
    inputs: Iterable[_Path] | None = None,
    ignore_env: Iterable[str] = (),
    directory: _Path | None = None,
    retries: int = 0,
    **options: Any,
) -> Run:
    """Records a command, with all its calls. `options` are those of `warptape record`, as in `graphs="launches"`.

    `env` changes this process's variables; None removes one. With `check`, it asserts that the command succeeds.
    `inputs` are the files and folders that the program reads, for the cache, which keeps no script without them.
    The recording goes into a new folder in `directory`, or into one that lasts as long as the result.

    With `metrics` or `engines`, every launch is measured, unless `kernel`, `skip` or `count` say otherwise. While
    another process has the counters, the command is run again up to `retries` times, after pauses that double.
    """
    if len(command) == 1 and isinstance(command[0], list | tuple):
        command = tuple(command[0])
    if not command:
        raise UsageError("run() needs a command")
    words = [str(word) if isinstance(word, int | float) else os.fsdecode(word) for word in command]
    changed = {**os.environ, **(env or {})}
    environment = {name: str(value) for name, value in changed.items() if value is not None}
    flags, cwd = _flags(options), Path(cwd).absolute()
    if isinstance(retries, bool) or not isinstance(retries, int) or retries < 0:
        raise UsageError(f"retries must be a whole number from 0, not {retries!r}")
    if not cwd.is_dir():
        raise UsageError(f"cwd: {cwd} is not a directory")
    if reads_other_files(words, cwd, environment) and inputs is None:
        cache = None
    settings = filter(None, [options.get("config"), options.get("cupti")])
    keyed = {"inputs": [*_several(inputs), *settings], "ignore_env": _several(ignore_env), "extra": flags}
    if directory is not None:
        os.makedirs(directory, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="warptape-", dir=directory)).absolute()
    job = _Job(words, flags, cwd, environment, timeout, folder, check, partial, retries)
    result = job.record() if cache is None else _fetch(job, cache, keyed, declared=inputs is not None)
    if directory is None:
        weakref.finalize(result._timeline, shutil.rmtree, folder, ignore_errors=True)
    return result


def _started_others(result: Run) -> bool:
    """Whether the GPU was used by another command than the one that was given, as under a wrapper."""
    return len({row["command"] for row in result._timeline.rows("process")}) > 1


def _fetch(job: _Job, cache: Cache, keyed: dict[str, Any], *, declared: bool) -> Run:
    fresh: list[Run] = []

    def key() -> str:
        return fingerprint(job.command, cwd=job.cwd, environment=job.environment, **keyed)

    def produce() -> bool:
        fresh.append(result := job.record())
        if job.returncode or result.flaws or job.shows_a_secret() or (_started_others(result) and not declared):
            return False
        # A file that changed meanwhile may have been read in either state, or is the program's output.
        return key() == first_key

    entry = cache.fetch(first_key := key(), job.folder, produce)
    result = fresh[0] if fresh else job.open()
    result.cached = entry
    return result
