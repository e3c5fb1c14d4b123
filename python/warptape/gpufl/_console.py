"""Plain text for the analyzer, spelled as gpufl's report spells it. A figure that is absent is "-"."""

import importlib
from collections.abc import Sequence
from typing import Any

WIDTH = 110


class PlainConsole:
    """Stands in for rich's console where that is not installed."""

    def print(self, *objects: object, sep: str = " ", end: str = "\n", **styles: object) -> None:
        print(*objects, sep=sep, end=end)


def create() -> Any:
    try:
        return importlib.import_module("rich.console").Console()
    except ImportError:
        return PlainConsole()


def clean(text: object, width: int = WIDTH) -> str:
    """Names are the program's own bytes, and can hold a terminal's escapes."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text)[: width + 1])
    return shown if len(shown) <= width else shown[: width - 3] + "..."


def number(value: float | None, unit: str = "", divisor: float = 1, decimals: int = 0) -> str:
    return "-" if value is None else f"{value / divisor:.{decimals}f}{unit}"


def duration(ns: float | None) -> str:
    divisor, unit = next(each for each in ((1e9, " s"), (1e6, " ms"), (0, " us")) if (ns or 0) >= each[0])
    return number(ns, unit, divisor or 1e3, 2)


def percent(share: float | None) -> str:
    return number(share, "%", 0.01, 1)


def fields(pairs: Sequence[tuple[str, object]], indent: int = 2) -> list[str]:
    """Without those that are absent."""
    return [f"{'':{indent}}{label + ':':<22}{clean(value)}" for label, value in pairs if value not in (None, "", "-")]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Numbers, and last a name."""
    lines = [headings, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings) - 1)]
    return ["  " + "  ".join([*map(str.rjust, line, widths), line[-1]]) for line in lines]
