"""One digest of all that is known to decide what a run does."""

from __future__ import annotations

import fnmatch
import functools
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .. import __version__, _places
from ..errors import NoSuchFileError
from ._machine import machine

# They differ from one test, terminal or login to the next.
_VOLATILE = (
    *("PYTEST_*", "_", "PWD", "OLDPWD", "SHLVL", "SSH_*", "TMUX*", "STY", "WINDOW*", "TERM_SESSION_ID", "VSCODE_*"),
    *("XDG_SESSION_*", "DBUS_*", "COLUMNS", "LINES", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"),
)
_INTERPRETER = re.compile(r"(python|pypy|perl|ruby|julia|node|java|lua|luajit|dotnet|octave|R)([\d.-].*)?")
_LIBRARY = re.compile(rb"^\s*(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)
# Two writes within one tick of the file system's clock leave the same times.
_SETTLED_NS = 2_000_000_000


def digest_of_file(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@functools.lru_cache(maxsize=4096)
def _remembered(path: Path, state: tuple[int, ...]) -> str:
    return digest_of_file(path)


def _contents(path: Path, above: frozenset[Path] = frozenset()) -> object:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode) and path.resolve() not in above:
        entries = sorted(entry for entry in path.iterdir() if entry.name != "__pycache__" and entry.exists())
        return {entry.name: _contents(entry, above | {path.resolve()}) for entry in entries}
    if not stat.S_ISREG(status.st_mode):
        return None
    if time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
        return digest_of_file(path)
    return _remembered(path, (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _find_program(name: str, cwd: Path, environment: Mapping[str, str]) -> Path:
    folders = os.pathsep.join(str(cwd / folder) for folder in os.get_exec_path(environment))
    if (found := shutil.which(str(cwd / name) if "/" in name else name, path=folders)) is None:
        raise NoSuchFileError(f"cannot run {name}: there is no such executable file")
    return Path(found)


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _named(arguments: Iterable[str], cwd: Path) -> list[Path]:
    """Whatever each might name, by itself or as --flag=PATH."""
    return [cwd / part for word in arguments for part in (word, word.partition("=")[2]) if part]


def _readable(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]


def reads_other_files(command: Sequence[str], cwd: Path, environment: Mapping[str, str]) -> bool:
    """Whether what it does is likely to lie in files that it does not name: it is interpreted, or is given a folder."""
    program = _find_program(command[0], cwd, environment).resolve()
    interpreted = not _is_elf(program) or _INTERPRETER.fullmatch(program.name)
    return bool(interpreted) or any(map(os.path.isdir, _named(command[1:], cwd)))


def _libraries(program: Path, cwd: Path, environment: Mapping[str, str]) -> list[Path]:
    """As the dynamic loader would find them."""
    if not _is_elf(program):
        return []
    ldd = _find_program("ldd", cwd, {"PATH": os.pathsep.join([*os.get_exec_path(), os.defpath])})
    done = subprocess.run([ldd, program.resolve()], cwd=cwd, env=environment, capture_output=True)
    return [cwd / os.fsdecode(path) for path in _LIBRARY.findall(done.stdout)]


def fingerprint(
    command: Sequence[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] = ".",
    environment: Mapping[str, str] | None = None,
    inputs: Iterable[str | os.PathLike[str]] = (),
    ignore_env: Iterable[str] = (),
    extra: object = None,
) -> str:
    """A key for `Cache`. `environment` is the whole of it, and `extra` anything that JSON can hold."""
    words, folder = [os.fsdecode(word) for word in command], Path(cwd).absolute()
    environment = os.environ if environment is None else environment
    program = _find_program(words[0], folder, environment)
    files = [folder / path for path in inputs]
    if missing := [path for path in files if not path.exists()]:
        raise NoSuchFileError(f"the input {missing[0]} does not exist")
    files += [program, *_readable(_named(words[1:], folder))]
    files += [library for path in files for library in _libraries(path, folder, environment)]
    files += [_places.command(), _places.library("libwarptape.so")]
    ignored = (*_VOLATILE, *ignore_env)
    variables = {
        name: environment[name]
        for name in sorted(environment)
        if not any(fnmatch.fnmatchcase(name, p) for p in ignored)
    }
    files += _readable(folder / value for value in variables.values())
    facts = {
        "version": __version__,
        "command": words,
        "cwd": str(folder),
        "files": [(str(path), _contents(path)) for path in files],
        "environment": variables,
        "machine": repr(machine(environment)),
        "extra": extra,
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
