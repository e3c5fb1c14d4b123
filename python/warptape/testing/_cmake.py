"""A CMake build's targets, from its file API and compile_commands.json."""

from __future__ import annotations

import difflib
import functools
import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..binary import inspect
from ..errors import FormatError, NoSuchFileError, NotFoundError, SystemCallError, UsageError
from ._compile_flags import compiled_for
from ._locks import locked
from ._machine import capability_of

_QUERIES = ("codemodel-v2", "cache-v2", "toolchains-v1")
_CLIENT = "client-warptape"


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise FormatError(f"{path} is not JSON ({error}); run cmake again") from None


def _found_in(file: Path) -> list[str]:
    try:
        images = inspect(file).images
    except NotFoundError:  # It is all host code.
        return []
    return [image.arch.replace("sm_", "compute_") if image.kind == "ptx" else image.arch for image in images]


@dataclass(frozen=True)
class Compiler:
    id: str | None
    """As CMake names it: NVIDIA, Clang, GNU."""
    path: Path
    version: tuple[int, ...]


class CMakeBuild:
    """A configured build directory. `build["name"]` is a target.

    If CMake has not described the build yet, it is asked to, which configures the project again.
    """

    def __init__(self, directory: str | os.PathLike[str], configuration: str | None = None) -> None:
        self.directory = Path(directory).absolute()
        if not (self.directory / "CMakeCache.txt").is_file():
            raise NoSuchFileError(f"{self.directory} is not a CMake build directory; run `cmake -B {directory}` first")
        self._api = self.directory / ".cmake/api/v1"
        replies = self._replies() or self._ask()
        model, cache, toolchains = (self._reply(replies[query]) for query in _QUERIES)
        self.source_directory = Path(model["paths"]["source"])
        self.variables: dict[str, str] = {entry["name"]: entry["value"] for entry in cache["entries"]}
        self._is_multi_config: bool = self._index()["cmake"]["generator"]["multiConfig"]
        self._compilers = {chain["language"]: chain["compiler"] for chain in toolchains["toolchains"]}
        chosen = self._choose({each["name"]: each for each in model["configurations"]}, configuration)
        self.configuration: str = chosen["name"]
        self._targets = {target["name"]: target for target in chosen["targets"]}

    def _reply(self, reference: dict[str, Any]) -> Any:
        return _read_json(self._api / "reply" / reference["jsonFile"])

    def _index(self) -> Any:
        latest = max(self._api.glob("reply/index-*.json"), default=None)
        return _read_json(latest) if latest else {"objects": []}

    def _replies(self) -> dict[str, Any] | None:
        """Whoever asked for them."""
        replies = {f"{each['kind']}-v{each['version']['major']}": each for each in self._index()["objects"]}
        return replies if all(query in replies for query in _QUERIES) else None

    def _ask(self) -> dict[str, Any]:
        queries = self._api / "query" / _CLIENT
        queries.mkdir(parents=True, exist_ok=True)
        with locked(self._api / "warptape.lock"):
            if replies := self._replies():
                return replies
            for query in _QUERIES:
                (queries / query).touch()
            settings = (self.directory / "CMakeCache.txt").read_text(errors="replace")
            own = re.search(r"^CMAKE_COMMAND:INTERNAL=(.+)$", settings, re.MULTILINE)
            command = [own[1] if own and os.path.exists(own[1]) else "cmake", str(self.directory)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
            if done.returncode:
                raise SystemCallError(f"`{shlex.join(command)}` failed:\n{done.stderr.strip()}")
            if replies := self._replies():
                return replies
        raise NotFoundError(f"CMake did not describe {self.directory}; that takes version 3.20 or later")

    def _choose(self, configurations: dict[str, Any], name: str | None) -> Any:
        if name is None and len(configurations) == 1:
            return next(iter(configurations.values()))
        if name not in configurations:
            known = ", ".join(map(repr, configurations))
            raise UsageError(f"{self.directory} has the configurations {known}; choose one with --warptape-config")
        return configurations[name]

    @property
    def targets(self) -> list[str]:
        return sorted(self._targets)

    def __getitem__(self, name: str) -> Target:
        if name not in self._targets:
            alike = difflib.get_close_matches(name, self._targets, 1)
            remedy = f"did you mean {alike[0]!r}?" if alike else f"its targets are {', '.join(self.targets)}"
            raise NotFoundError(f"{self.directory} has no target {name!r}; {remedy}")
        return Target(self, self._reply(self._targets[name]))

    def compiler(self, language: str = "CUDA") -> Compiler:
        if "path" not in (found := self._compilers.get(language, {})):
            known = ", ".join(name for name, each in self._compilers.items() if "path" in each) or "none"
            raise NotFoundError(f"{self.directory} has no compiler for {language}; its languages are {known}")
        version = tuple(int(number) for number in re.findall(r"\d+", found.get("version", "")))
        return Compiler(found.get("id"), Path(found["path"]), version)

    @functools.cached_property
    def _commands(self) -> list[dict[str, Any]]:
        path = self.directory / "compile_commands.json"
        return list(_read_json(path)) if path.is_file() else []

    def __repr__(self) -> str:
        return f"<warptape.testing.CMakeBuild {self.directory}>"


class Target:
    """It stands for its file wherever a path is wanted."""

    def __init__(self, build: CMakeBuild, description: dict[str, Any]) -> None:
        self._build, self._description = build, description
        self.name: str = description["name"]
        self.type: str = description["type"].lower()
        self.directory: Path = build.directory / description["paths"]["build"]
        self._groups: dict[Path, dict[str, Any]] = {
            build.source_directory / source["path"]: description["compileGroups"][source["compileGroupIndex"]]
            for source in description.get("sources", [])
            if "compileGroupIndex" in source
        }

    @property
    def sources(self) -> list[Path]:
        """Those that are compiled."""
        return list(self._groups)

    @property
    def files(self) -> list[Path]:
        """What it builds. An object library has several."""
        paths = [self._build.directory / artifact["path"] for artifact in self._description.get("artifacts", [])]
        if missing := [path for path in paths if not path.exists()]:
            config = ["--config", self._build.configuration] if self._build._is_multi_config else []
            command = ["cmake", "--build", str(self._build.directory), *config, "--target", self.name]
            raise NoSuchFileError(f"{missing[0]} has not been built; run `{shlex.join(command)}`")
        return paths

    @property
    def file(self) -> Path:
        if len(files := self.files) != 1:
            raise NotFoundError(f"the {self.type} target {self.name} builds {len(files)} files, not one; see `files`")
        return files[0]

    def __fspath__(self) -> str:
        return str(self.file)

    @property
    def compiler(self) -> Compiler:
        """That of its CUDA sources, or without any, of its first source."""
        languages = [group["language"] for group in self._groups.values()]
        return self._build.compiler("CUDA" if "CUDA" in languages or not languages else languages[0])

    def _command(self, source: Path) -> tuple[list[str], Path]:
        """With the directory in which it runs. Several targets may compile one source, each in its own way."""
        folder = f"/{self.name}.dir/"
        if self._build._is_multi_config:
            folder += f"{self._build.configuration}/"
        for entry in self._build._commands:
            if Path(entry["directory"], entry["file"]) == source:
                words = entry.get("arguments") or shlex.split(entry["command"])
                if any(folder in word for word in words):
                    return words, Path(entry["directory"])
        fragments = self._groups[source].get("compileCommandFragments", [])
        return [word for each in fragments for word in shlex.split(each["fragment"])], self.directory

    def _compiled_for(self, prefix: str) -> list[str]:
        names = {name for source in self._groups for name in compiled_for(*self._command(source))}
        in_cuda = any(group["language"] == "CUDA" for group in self._groups.values())
        has_objects = any(source["path"].endswith(".o") for source in self._description.get("sources", []))
        # -arch=native or all, or no flag, leaves it to the compiler; and another target compiled the objects.
        if any("_" not in name for name in names) or (in_cuda and not names) or has_objects:
            names = {name for file in self.files for name in _found_in(file)}
        return sorted((name for name in names if name.startswith(prefix)), key=lambda name: (capability_of(name), name))

    @property
    def architectures(self) -> list[str]:
        """Those that it has machine code for, such as sm_90, from the oldest."""
        return self._compiled_for("sm_")

    @property
    def virtual_architectures(self) -> list[str]:
        """Those that it has PTX for, such as compute_90."""
        return self._compiled_for("compute_")

    def __repr__(self) -> str:
        return f"<warptape.testing.Target {self.name}>"
