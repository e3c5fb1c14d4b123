"""What an event is expected to be like, and how one differs from that."""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import UsageError

if TYPE_CHECKING:
    from ._events import Event

Expected: TypeAlias = "Pattern | Event | str | re.Pattern[str]"


def _fits(value: Any, wanted: Any) -> bool:
    """A value that was not measured fits only None."""
    if value is None or wanted is None:
        return value is wanted
    if isinstance(wanted, str):
        return isinstance(value, str) and (value == wanted or fnmatch.fnmatchcase(value, wanted))
    if isinstance(wanted, re.Pattern):
        return isinstance(value, str) and bool(wanted.search(value))
    if isinstance(wanted, set | frozenset):
        return any(_fits(value, each) for each in wanted)
    if isinstance(wanted, range):
        return value in wanted
    return bool(wanted(value) if callable(wanted) else value == wanted)


def _spelled(wanted: Any) -> str:
    return f"{wanted.__name__}(...)" if hasattr(wanted, "__name__") else repr(wanted)


class Pattern:
    """From `like`. Override `differences` for a condition of your own."""

    def __init__(self, what: Event | str | re.Pattern[str] | None = None, /, **columns: Any) -> None:
        if not (what is None or isinstance(what, str | re.Pattern) or hasattr(what, "names")):
            raise TypeError(f"expected a name, a regular expression, an event or like(...), not {type(what).__name__}")
        self.what, self.columns = what, columns

    def differences(self, event: Event) -> list[str]:
        """Empty if it matches."""
        found = []
        if isinstance(self.what, str | re.Pattern):
            if not any(_fits(name, self.what) for name in event.names):
                found.append(f"it is {event.label!r}, not {self.what!r}")
        elif self.what is not None and self.what is not event:
            found.append("it is another event")
        for column, wanted in self.columns.items():
            if column not in event.columns:
                found.append(f"it has no {column}")
            elif not _fits(event[column], wanted):
                found.append(f"{column} is {event[column]!r}, not {_spelled(wanted)}")
        return found

    def matches(self, event: Event) -> bool:
        return not self.differences(event)

    def distance(self, event: Event) -> tuple[int, float]:
        """For choosing the nearest miss."""
        what = self.what if isinstance(self.what, str) else ""
        return len(self.differences(event)), -difflib.SequenceMatcher(None, what, event.label[:200]).quick_ratio()

    def check(self, known: Collection[str]) -> None:
        """A misspelled column would match nothing, and so make a test of absence pass."""
        for column in self.columns:
            if column not in known:
                alike = difflib.get_close_matches(column, known, 1)
                remedy = f"did you mean {alike[0]!r}?" if alike else f"they have {', '.join(sorted(known))}"
                raise UsageError(f"these events have no column {column!r}; {remedy}")

    def __repr__(self) -> str:
        parts = [] if self.what is None else [repr(self.what)]
        parts += [f"{column}={_spelled(wanted)}" for column, wanted in self.columns.items()]
        return parts[0] if self.what is not None and not self.columns else f"like({', '.join(parts)})"


def like(what: Event | str | re.Pattern[str] | None = None, /, **columns: Any) -> Pattern:
    """Matches an event by its name or kind, and by its columns.

    A text may have the wildcards * and ?. A regular expression is searched for, a set or a range must hold the value,
    a function must return true for it, and anything else must equal it.
    """
    return Pattern(what, **columns)


def pattern_of(expected: Expected | None, columns: dict[str, Any] | None = None) -> Pattern:
    if not isinstance(expected, Pattern):
        return Pattern(expected, **(columns or {}))
    if columns:
        raise TypeError("give columns either inside like(...) or without it, not both")
    return expected
