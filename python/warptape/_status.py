"""How whole a recording is, as far as that can be said without reading its rows."""

from __future__ import annotations

from typing import NamedTuple

from . import _reading


class Status(NamedTuple):
    origin_ns: int
    start_ns: int
    end_ns: int
    processes: int
    lost: int
    problems: list[str]
    complete: bool

    @classmethod
    def of(cls, reader: _reading.Reader) -> Status:
        return cls(*_reading.status(reader))

    @property
    def flaws(self) -> list[str]:
        state = ["damaged"] if self.problems else [] if self.complete else ["incomplete"]
        return state + ([f"{counted(self.lost, 'record')} lost"] if self.lost else [])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(ns: float) -> str:
    for unit, size in (("h", 3600e9), ("min", 60e9), ("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if ns >= 0.9995 * size:
            return f"{ns / size:.3g} {unit}" if ns < 999 * size else f"{ns / size:,.0f} {unit}"
    return f"{ns:.0f} ns"


def printable(text: str, width: int) -> str:
    """A program's own text, with control characters spelled out and a long middle left out."""
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
