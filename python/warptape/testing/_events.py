"""Things that a program did, lists of them, and assertions on those."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, overload

from .._status import printable
from ..errors import UsageError
from ._patterns import Expected, Pattern, pattern_of

# pytest leaves this module's frames out of a failure's traceback.
__tracebackhide__ = True

_SHOWN = ("direction", "memory", "bytes", "grid", "block", "stream", "result", "captured", "scope")
_LISTED = 30


class Event:
    """One row, with its columns as attributes. `call` caused it, and `work` is what it caused."""

    def __init__(self, kind: str, columns: dict[str, Any]) -> None:
        self.kind = kind
        self.columns: Mapping[str, Any] = columns | {"kind": kind}
        self._call: Event | None = None
        self._work = self._inner = _NONE

    def __getitem__(self, column: str) -> Any:
        return self.columns[column]

    def __getattr__(self, column: str) -> Any:
        if column.startswith("_") or column not in self.__dict__.get("columns", ()):
            known = self.__dict__.get("columns", {})
            alike = difflib.get_close_matches(column, known, 1)
            remedy = f"did you mean {alike[0]!r}?" if alike else f"it has {', '.join(known)}"
            raise AttributeError(f"this {self.__dict__.get('kind')} has no {column!r}; {remedy}")
        return self.columns[column]

    @property
    def names(self) -> list[str]:
        """All that it answers to, the most telling first."""
        columns = ("short_name", "function", "name", "symbol", "exact_function", "type", "kind")
        return [name for column in columns if (name := self.columns.get(column))]

    @property
    def label(self) -> str:
        return self.names[0]

    @property
    def call(self) -> Event:
        """The program's call with the same correlation id."""
        if self._call is None:
            raise AssertionError(f"the recording has no call that caused {self!r}")
        return self._call

    @property
    def work(self) -> Events:
        """Of a call, the kernels, copies, memsets, allocations and frees that it caused. Of a node, its runs."""
        return self._work

    @property
    def driver_calls(self) -> Events:
        """Those that a call of the runtime made."""
        return self._inner

    def __repr__(self) -> str:
        facts = [f"{column}={self.columns[column]}" for column in _SHOWN if self.columns.get(column)]
        label = [] if self.label == self.kind else [self.label]
        return f"<{printable(' '.join([self.kind, *label, *facts]), 200)}>"


class Events(Sequence[Event]):
    """In the order in which the program issued them. Each assertion returns what it matched."""

    def __init__(self, events: Iterable[Event], title: str, columns: frozenset[str]) -> None:
        self._events, self._title, self._columns = list(events), title, columns

    def _some(self, events: Iterable[Event], title: str | None = None) -> Events:
        return Events(events, title or self._title, self._columns)

    def __len__(self) -> int:
        return len(self._events)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> Events: ...
    def __getitem__(self, index: int | slice) -> Event | Events:
        return self._some(self._events[index]) if isinstance(index, slice) else self._events[index]

    def _pattern(self, expected: Expected | None, columns: dict[str, Any] | None = None) -> Pattern:
        pattern = pattern_of(expected, columns)
        pattern.check(self._columns)
        return pattern

    def _places(self, pattern: Pattern) -> list[int]:
        return [place for place, event in enumerate(self) if pattern.matches(event)]

    def where(self, expected: Expected | None = None, /, **columns: Any) -> Events:
        """Those that match; the arguments are those of `like`."""
        pattern = self._pattern(expected, columns)
        return self._some(filter(pattern.matches, self), f"{self._title} that match {pattern}")

    def without(self, expected: Expected | None = None, /, **columns: Any) -> Events:
        pattern = self._pattern(expected, columns)
        return self._some((event for event in self if not pattern.matches(event)), f"{self._title} but {pattern}")

    def by_start(self) -> Events:
        """In the order in which they started, which for work is on the GPU."""
        return self._some(sorted(self, key=lambda event: event["start_ns"]))

    def values(self, column: str) -> list[Any]:
        self._pattern(None, {column: None})
        return [event.columns.get(column) for event in self]

    def one(self, expected: Expected | None = None, /, **columns: Any) -> Event:
        """Asserts that exactly one matches."""
        return self.assert_count(1, expected, **columns)[0]

    def assert_none(self, expected: Expected | None = None, /, **columns: Any) -> None:
        self.assert_count(0, expected, **columns)

    def assert_count(self, count: int, expected: Expected | None = None, /, **columns: Any) -> Events:
        pattern = self._pattern(expected, columns)
        if len(places := self._places(pattern)) == count:
            return self._some(self[place] for place in places)
        matching = "" if expected is None and not columns else f" matching {pattern}"
        marks = dict.fromkeys(places, "matches" if matching else "")
        if len(places) < count:
            marks = self._nearest(pattern, (place for place in range(len(self)) if place not in marks)) | marks
        self._fail(f"expected {count}{matching}, found {len(places)}", marks)

    def assert_in_order(self, *expected: Expected) -> Events:
        """These occur in this order, with anything between them."""
        places: list[int] = []
        for pattern in self._patterns(expected):
            rest = range(places[-1] + 1 if places else 0, len(self))
            if (place := next((place for place in rest if pattern.matches(self[place])), None)) is not None:
                places.append(place)
                continue
            marks = {
                place: f"matches {pattern}, but too early" for place in self._places(pattern) if place not in places
            }
            marks = (marks or self._nearest(pattern, rest)) | dict.fromkeys(places, "matched")
            self._fail(f"expected {pattern}{f' after number {places[-1]}' if places else ''}", marks)
        return self._some(self[place] for place in places)

    def assert_adjacent(self, *expected: Expected) -> Events:
        """These occur somewhere in this order, with nothing between them."""
        patterns = self._patterns(expected)
        start = max(range(len(self)), key=lambda start: self._agreement(patterns, start), default=0)
        return self._assert_from(patterns, start)

    def assert_exactly(self, *expected: Expected) -> Events:
        """There are these, in this order, and no others."""
        self._assert_from([self._pattern(each) for each in expected], 0)
        if len(self) > len(expected):
            extra = dict.fromkeys(range(len(expected), len(self)), "not expected")
            self._fail(f"expected {len(expected)}, found {len(self)}", extra)
        return self

    def _patterns(self, expected: Sequence[Expected]) -> list[Pattern]:
        if not expected:
            raise UsageError("name at least one event to expect")
        return [self._pattern(each) for each in expected]

    def _agreement(self, patterns: list[Pattern], start: int) -> int:
        count = 0
        while count < min(len(patterns), len(self) - start) and patterns[count].matches(self[start + count]):
            count += 1
        return count

    def _assert_from(self, patterns: list[Pattern], start: int) -> Events:
        end = start + self._agreement(patterns, start)
        if end - start == len(patterns):
            return self[start:end]
        pattern = patterns[end - start]
        marks = {end: "; ".join(pattern.differences(self[end]))} if end < len(self) else {}
        if not marks or end == start:
            marks = self._nearest(pattern, range(end, len(self))) | marks
        self._fail(f"expected {pattern} as number {end}", marks | dict.fromkeys(range(start, end), "matched"))

    def _nearest(self, pattern: Pattern, places: Iterable[int]) -> dict[int, str]:
        place = min(places, key=lambda place: pattern.distance(self[place]), default=None)
        if place is None:
            return {}
        differences = pattern.differences(self[place])
        return {place: f"nearest miss: {'; '.join(differences)}" if differences else "matches, but is elsewhere"}

    def _fail(self, problem: str, marks: dict[int, str]) -> NoReturn:
        raise AssertionError(f"{problem}, among the {self._listing(marks)}")

    def _listing(self, marks: dict[int, str]) -> str:
        """Of a long list: the first marks, and what is around the very first."""
        first = max(0, min(next(iter(marks), 0) - _LISTED // 2, len(self) - _LISTED))
        shown = {*list(marks)[:_LISTED], *range(first, min(len(self), first + _LISTED))}
        lines, following = [f"{len(self):,} {self._title}{':' if self else ''}"], 0
        for place in [*sorted(shown), len(self)]:
            lines += [f"      ... {place - following:,} more"] * (place > following)
            if place < len(self):
                lines.append(f"{place:5} {self[place]!r}" + (f"   <-- {marks[place]}" if marks.get(place) else ""))
            following = place + 1
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self._listing({})


_NONE = Events([], "events", frozenset())
