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
from typing import Any

from .. import _options, _places, tape
from .._status import Status
from ..errors import UsageError
from ._cache import Cache, CacheEntry
from ._fingerprint import find_program, fingerprint, is_interpreted
from ._scopes import Scope
from ._timeline import Timeline

__tracebackhide__ = True

_Path = str | os.PathLike[str]
# Notes on these topics mean that rows are missing, though none was counted as lost.
_GAPS = ("cupti", "other_profiler", "no_gpu", "graph")
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(API)?KEY($|_)|(^|_)AUTH$", re.IGNORECASE)
_SHORTEST_SECRET = 6
_LINES_SHOWN = 30


def _flaws(timeline: Timeline) -> list[str]:
    """Why an assertion that something did not happen could pass wrongly."""
    flaws = Status.of(timeline.tape._reader).flaws
    notes = timeline.rows("note")
    flaws += [note["message"] for note in notes if note["topic"] in _GAPS]
    traced = any(row["on"] for row in timeline.tracing) or any(e.kind == "kernel" for e in timeline.events)
    if not flaws and not traced:
        flaws += ["the GPU was never traced", *(note["message"] for note in notes)]
    return list(dict.fromkeys(flaws))


class Run(Scope):
    """A recording, as the scope around everything. `source` is a path or an open tape.

    It asserts that nothing is missing from the recording, unless `partial` is true.
    """

    returncode: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    cached: CacheEntry | None = None

    def __init__(self, source: _Path | tape.Tape, *, partial: bool = False) -> None:
        self.tape = source if isinstance(source, tape.Tape) else tape.open(source)
        timeline = Timeline(self.tape, partial)
        self.flaws = _flaws(timeline)
        if self.flaws and not partial:
            raise AssertionError(
                f"the recording {self.tape.path} cannot prove what did not happen: {'; '.join(self.flaws)}\n"
                "To assert on it anyway, pass partial=True."
            )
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
    returncode: int = 0

    def execute(self) -> None:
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
    try:
        settings = _options.settings_of({"all_calls": True} | options)
    except TypeError as error:
        raise TypeError(str(error).replace("record()", "run()")) from None
    for name, _, value in (os.fsdecode(setting).partition("=") for setting in settings):
        flag = f"--{name.replace('_', '-')}"
        flags += [flag] * (value == "true") if _options._OPTIONS[name] == "switch" else [f"{flag}={value}"]
    return flags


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
    **options: Any,
) -> Run:
    """Records a command, with all its calls. `options` are those of `warptape record`, as in `graphs="launches"`.

    `env` changes this process's variables; None removes one. With `check`, it asserts that the command succeeds.
    `inputs` are the files and folders that the program reads, for the cache; a script is cached only if they are given.
    The recording goes into a new folder in `directory`, or into one that lasts as long as the result.
    """
    if len(command) == 1 and isinstance(command[0], list | tuple):
        command = tuple(command[0])
    if not command:
        raise UsageError("run() needs a command")
    words = [str(word) if isinstance(word, int | float) else os.fsdecode(word) for word in command]
    changed = {**os.environ, **(env or {})}
    environment = {name: str(value) for name, value in changed.items() if value is not None}
    flags, cwd = _flags(options), Path(cwd).absolute()
    if not cwd.is_dir():
        raise UsageError(f"cwd: {cwd} is not a directory")
    if is_interpreted(find_program(words[0], cwd, environment)) and inputs is None:
        cache = None
    settings = filter(None, [options.get("config"), options.get("cupti"), environment.get("WARPTAPE_CONFIG")])
    keyed = {"inputs": [*_several(inputs), *settings], "ignore_env": _several(ignore_env), "extra": flags}
    if directory is not None:
        os.makedirs(directory, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="warptape-", dir=directory)).absolute()
    result = _obtain(_Job(words, flags, cwd, environment, timeout, folder), cache, keyed, check, partial)
    if directory is None:
        weakref.finalize(result._timeline, shutil.rmtree, folder, ignore_errors=True)
    return result


def _obtain(job: _Job, cache: Cache | None, keyed: dict[str, Any], check: bool, partial: bool) -> Run:
    fresh: list[Run] = []

    def key() -> str:
        return fingerprint(job.command, cwd=job.cwd, environment=job.environment, **keyed)

    def record() -> Run:
        job.execute()
        if job.returncode and check:
            raise job.failure(f"ended with status {job.returncode}")
        return Run(job.folder / "tape", partial=partial)

    def produce() -> bool:
        fresh.append(record())
        # A file that changed meanwhile may have been read in either state, or is the program's output.
        return not job.returncode and not fresh[0].flaws and not job.shows_a_secret() and key() == first_key

    if cache is None:
        result = record()
    else:
        entry = cache.fetch(first_key := key(), job.folder, produce)
        result = fresh[0] if fresh else Run(job.folder / "tape", partial=partial)
        result.cached = entry
    result.returncode, result.stdout, result.stderr = job.returncode, job.output("stdout"), job.output("stderr")
    return result
