"""How whole a recording is, as far as that can be said without reading its rows."""

from __future__ import annotations

from typing import NamedTuple

from . import _reading
from ._report import Report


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
    for unit, scale in (("h", 3600e9), ("min", 60e9), ("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if ns >= 0.9995 * scale:
            return f"{ns / scale:.3g} {unit}" if ns < 999 * scale else f"{ns / scale:,.0f} {unit}"
    return f"{ns:.0f} ns"


def interruptions(report: Report) -> list[str]:
    """A sentence on the pauses and other unplanned untraced periods, if there are any."""
    return [report["interrupted"]] if "interrupted" in report else []


def size(count: float) -> str:
    units = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))
    value, unit = next(((count / scale, unit) for unit, scale in units if count >= scale), (count, "B"))
    return f"{value:.3g} {unit}" if value < 999 else f"{value:,.0f} {unit}"


def printable(text: str, width: int) -> str:
    """A program's own text, with control characters spelled out and a long middle left out."""
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
