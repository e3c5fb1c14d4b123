"""Hardware counters of launches, placed in the tree of scopes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn, overload

from .._profile import Measurement
from .._status import counted, printable
from .._tables import rows_of
from ..errors import UsageError

if TYPE_CHECKING:
    from ..tape import Tape
    from ._events import Event

__tracebackhide__ = True

# A sum of rates, shares or peaks would mean nothing.
_NOT_ADDITIVE = re.compile(r"(_percent|_hz|^ipc)$|_per_|peak|\.(?!sum$)")
_LISTED = 30


class Placed(NamedTuple):
    measurement: Measurement
    process: int
    correlation: int | None
    end_ns: int
    rerun: bool  # It comes from another run of the program than the ranges do.

    def overlaps(self, process: int, start_ns: int, end_ns: int) -> bool:
        return self.process == process and self.measurement.json["start_ns"] <= end_ns and start_ns <= self.end_ns


def placed_measurements(tape: Tape) -> list[Placed]:
    """In order of time."""
    if "profile" not in tape.report:
        raise AssertionError(f"the recording {tape.path} has no counters; record it with `metrics` or `engines`")
    rows = {(row["pid"], row["start_ns"]): row for row in rows_of(tape._reader, "measurement")}
    labels = rows_of(tape._reader, "label")
    reruns = {row["process_index"] for row in labels if (row["key"], row["value"]) == ("timing", "no")}
    placed = []
    for each in [*(each for kernel in tape.profile for each in kernel.measurements), *tape.profile.scopes]:
        row = rows[each.json.get("pid"), each.json["start_ns"]]
        if row["method"] != "none":
            process, end_ns = row["process_index"], row["start_ns"] + row["duration_ns"]
            placed.append(Placed(each, process, row["correlation"], end_ns, process in reruns))
    return sorted(placed, key=lambda each: each.end_ns)


def _is_untraced_launch(event: Event) -> bool:
    """As is one that gives the counters a pass."""
    return event.kind == "call" and event.category == "launch" and not (event.work or event.captured or event.result)


class Measurements(Sequence[Measurement]):
    """`events` are of the same ranges."""

    def __init__(self, placed: list[Placed], events: list[Event], title: str) -> None:
        self._placed, self._title = placed, title
        self._work = [event for event in events if event.kind in ("kernel", "graph") or _is_untraced_launch(event)]

    def __len__(self) -> int:
        return len(self._placed)

    def __iter__(self) -> Iterator[Measurement]:
        return (each.measurement for each in self._placed)

    @overload
    def __getitem__(self, index: int) -> Measurement: ...
    @overload
    def __getitem__(self, index: slice) -> list[Measurement]: ...
    def __getitem__(self, index: int | slice) -> Measurement | list[Measurement]:
        return list(self)[index]

    def where(self, kernel: str) -> Measurements:
        """Those of the kernels with this name, or else with this in their name."""
        kernels = [each.kernel for each in self if each.kernel]
        names = {each.symbol: (each.short_name, each.name, each.symbol) for each in kernels}
        names |= {event.symbol: tuple(event.names) for event in self._work if event.kind == "kernel"}
        symbols = {symbol for symbol, known in names.items() if kernel in known}
        symbols = symbols or {symbol for symbol, known in names.items() if any(kernel in name for name in known)}
        placed = [each for each in self._placed if (own := each.measurement.kernel) and own.symbol in symbols]
        if not placed:
            self._fail(f"no launch of {kernel!r} was measured {self._title}")
        work = [event for event in self._work if event.kind != "kernel" or event.symbol in symbols]
        return Measurements(placed, work, f"of {kernel!r} {self._title}")

    def one(self) -> Measurement:
        """Asserts that there is exactly one."""
        if len(self) != 1:
            self._fail(f"expected one measurement {self._title}, found {len(self)}")
        return self[0]

    def total(self, metric: str) -> float:
        """The sum of a count over these launches. It asserts that there are some, and that none was left unmeasured."""
        if _NOT_ADDITIVE.search(metric):
            raise UsageError(f"{metric!r} cannot be added up; divide two totals, or look at each measurement")
        measured = {(each.process, each.correlation) for each in self._placed}
        if any(each.rerun for each in self._placed):
            self._fail(f"a total {self._title} needs counters and launches from one run; leave out rerun")
        if left := [event for event in self._work if (event.process_index, event.correlation) not in measured]:
            self._fail(f"the total {self._title} would lack {len(left)} of its launches, such as {left[0]!r}")
        if not self:
            self._fail(f"no launch was measured {self._title}")
        return math.fsum(each[metric] for each in self)

    def tree(self, *metrics: str) -> str:
        """The scopes with their launches, and for each these metrics, or else its bottleneck."""
        lines: list[str] = []
        shown: list[str] = []
        for each in self:
            path = each.json["path"]
            shared = next((i for i, name in enumerate(path) if shown[i : i + 1] != [name]), len(path))
            lines += ["  " * depth + printable(path[depth], 100) for depth in range(shared, len(path))]
            figures = ", ".join(f"{name}={each[name]:,.10g}" if name in each else f"{name}=-" for name in metrics)
            said = figures or each.bottleneck
            lines.append("  " * len(path) + printable(each.short_name, 100) + f": {said}" * bool(said))
            shown = path
        return "\n".join(lines)

    def _fail(self, problem: str) -> NoReturn:
        raise AssertionError(f"{problem}\n{self!r}")

    def __repr__(self) -> str:
        lines = self.tree().splitlines()
        lines[_LISTED:] = ["..."] * (len(lines) > _LISTED)
        return "\n  ".join([f"{counted(len(self), 'measurement')} {self._title}", *lines])
