"""The architectures that a command of nvcc or Clang compiles for."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

_ROLES = {
    "-arch": "arch",
    "--gpu-architecture": "arch",
    "-code": "code",
    "--gpu-code": "code",
    "-gencode": "pair",
    "--generate-code": "pair",
    "--cuda-gpu-arch": "clang",
    "--offload-arch": "clang",
    "-optf": "file",
    "--options-file": "file",
}
_NAME = re.compile(r"(?:sm|compute|lto)_\d+[af]?|native|all-major|all")


def _flags(words: Iterable[str], directory: Path) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        role = "file" if word.startswith("@") else _ROLES.get(flag)
        if role is None:
            continue
        value = word[1:] if word.startswith("@") else value if equals else next(rest, "")
        if role != "file":
            yield role, value
            continue
        for name in value.split(","):
            if (directory / name).is_file():
                yield from _flags(shlex.split((directory / name).read_text()), directory)


def compiled_for(words: Iterable[str], directory: Path) -> list[str]:
    """Such as sm_90 for machine code and compute_90 for PTX; or native, all or all-major, left to the compiler."""
    flags = list(_flags(words, directory))
    has_code = any(role == "code" for role, _ in flags)
    names: list[str] = []
    for role, value in flags:
        if role == "arch" and has_code:
            continue
        found = _NAME.findall(value.partition("code=")[2].partition("arch=")[0] if role == "pair" else value)
        names += found
        # Alone, -arch=sm_90 stands for PTX too.
        names += [name.replace("sm_", "compute_") for name in found if role == "arch"]
    return list(dict.fromkeys(name.replace("lto_", "sm_") for name in names))
