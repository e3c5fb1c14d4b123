"""What each architecture is called, and what it can do."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from ...binary import Image, Kernel, Listing
from ...errors import UsageError


class _Facts(NamedTuple):
    family: str
    first_toolkit: tuple[int, int]
    lowest_ptx: tuple[int, int]


_FACTS = {
    70: _Facts("Volta", (9, 0), (6, 0)),
    72: _Facts("Volta", (9, 1), (6, 1)),
    75: _Facts("Turing", (10, 0), (6, 3)),
    80: _Facts("Ampere", (11, 0), (7, 0)),
    86: _Facts("Ampere", (11, 1), (7, 1)),
    87: _Facts("Ampere", (11, 4), (7, 4)),
    88: _Facts("Ampere", (13, 0), (9, 0)),
    89: _Facts("Ada", (11, 8), (7, 8)),
    90: _Facts("Hopper", (11, 8), (7, 8)),
    100: _Facts("Blackwell", (12, 8), (8, 6)),
    101: _Facts("Blackwell", (12, 8), (8, 6)),
    103: _Facts("Blackwell", (12, 9), (8, 8)),
    110: _Facts("Blackwell", (13, 0), (9, 0)),
    120: _Facts("Blackwell", (12, 8), (8, 7)),
    121: _Facts("Blackwell", (12, 9), (8, 8)),
}
_DROPPED_BY = {70: (13, 0), 72: (13, 0), 101: (13, 0)}

# The first compute capability that has each.
FEATURES = {"f16 min/max": 80, "bf16 arithmetic": 80, "128-bit atomics": 90, "256-bit accesses": 100}
_TOOLKIT_FOR_256_BITS = (13, 0)


def _version(toolkit: str | None) -> tuple[int, int]:
    found = re.match(r"(\d+)(?:\.(\d+))?", toolkit or "")
    if not found:
        raise UsageError(f"{toolkit!r} is no toolkit version; give one such as '13.0'")
    return int(found[1]), int(found[2] or 0)


@functools.total_ordering
class Architecture:
    """From 86, "8.6", "sm_90a", "compute_86", "AMPERE86", or a kernel, image or listing. Compares as its number."""

    def __init__(self, which: Architecture | Kernel | Image | Listing | str | int) -> None:
        name = which.arch if isinstance(which, Kernel | Image | Listing) else str(which)
        found = re.fullmatch(r"(?:sm_|compute_|([a-z]+))?(\d+\.?\d)([af]?)", (name or "").lower())
        self.cc = int(found[2].replace(".", "")) if found else 0
        if not found or self.cc not in _FACTS:
            raise UsageError(f"{name or which!r} is no known architecture; choose from {', '.join(map(str, _FACTS))}")
        self.suffix = found[3]
        self.family, self.first_toolkit, self.lowest_ptx = _FACTS[self.cc]
        if found[1] not in (None, self.family.lower()):
            raise UsageError(f"{name!r} names the wrong family; {self} is {self.family}")

    @property
    def virtual(self) -> str:
        return f"compute_{self.cc}{self.suffix}"

    def has(self, feature: str) -> bool:
        if feature not in FEATURES:
            raise UsageError(f"{feature!r} is no known feature; choose from {', '.join(map(repr, FEATURES))}")
        return self.cc >= FEATURES[feature]

    def supported_by(self, toolkit: str) -> bool:
        version = _version(toolkit)
        return version >= self.first_toolkit and (self.cc not in _DROPPED_BY or version < _DROPPED_BY[self.cc])

    def widest_access(self, toolkit: str | None) -> int:
        """The bits of the widest load or store that this version of the toolkit makes."""
        return 256 if self.has("256-bit accesses") and _version(toolkit) >= _TOOLKIT_FOR_256_BITS else 128

    def __int__(self) -> int:
        return self.cc

    def __eq__(self, other: object) -> bool:
        return self.cc == int(other) if isinstance(other, Architecture | int) else NotImplemented

    def __lt__(self, other: Architecture | int) -> bool:
        return self.cc < int(other) if isinstance(other, Architecture | int) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.cc)

    def __str__(self) -> str:
        return f"sm_{self.cc}{self.suffix}"

    def __repr__(self) -> str:
        return f"Architecture({str(self)!r})"
