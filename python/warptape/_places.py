"""Finds the native files that came with this package."""

from pathlib import Path

# Not resolved: in a build tree the package's sources are links.
_PACKAGE = Path(__file__).absolute().parent
# The libraries' folder, from the package: in a wheel, in a build tree, and under a prefix.
_LIBRARIES = ("lib", "../..", "../../..")
# The command, from the libraries' folder. src/recorder/spawn.c looks in the same places.
_COMMANDS = ("warptape", "../bin/warptape", "../../bin/warptape")


def _first(root: Path, names: list[str], what: str) -> Path:
    for name in names:
        if (root / name).is_file():
            return (root / name).resolve()
    raise FileNotFoundError(f"{what} is missing from the installation of {_PACKAGE}; install warptape with pip")


def library(name: str) -> Path:
    """A file in the libraries' folder."""
    return _first(_PACKAGE, [f"{folder}/{name}" for folder in _LIBRARIES], name)


def command() -> Path:
    return _first(library("libwarptape.so").parent, list(_COMMANDS), "the warptape command")
