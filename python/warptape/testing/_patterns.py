"""What an event is expected to be like, and how one differs from that."""

from __future__ import annotations

import difflib
import fnmatch
import numbers
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import UsageError

if TYPE_CHECKING:
    from ._events import Event

Expected: TypeAlias = "Pattern | Event | str | re.Pattern[str]"

_MEMORIES = ("unknown", "pageable", "pinned", "device", "managed")
# The columns that hold one of a few words. `type` is a call's or a node's.
_WORDS = {
    "kind": ("kernel", "copy", "memset", "graph", "allocation", "free", "call", "mark", "node"),
    "direction": ("unknown", "to_device", "to_host", "on_device", "on_host", "peer"),
    "memory": _MEMORIES,
    "from_memory": _MEMORIES,
    "to_memory": _MEMORIES,
    "category": ("other", "launch", "graph_launch", "copy", "memset", "sync", "stream_wait", "allocate", "free"),
    "limiter": ("warps", "registers", "shared_memory", "blocks"),
    "type": (
        *("device", "stream", "event", "stream_wait"),
        *("kernel", "copy", "memset", "host", "child", "empty", "event_wait", "event_record"),
        *("semaphore_signal", "semaphore_wait", "allocate", "free", "memory_operations", "conditional", "unknown"),
    ),
}


def _can_fit(value: Any, wanted: Any) -> bool:
    if isinstance(value, str):
        return isinstance(wanted, str | re.Pattern)
    if isinstance(value, tuple):
        return isinstance(wanted, tuple) and len(wanted) == len(value)
    # `to_device=True` would ask for the GPU numbered 1.
    return isinstance(value, bool) if isinstance(wanted, bool) else isinstance(wanted, numbers.Number | range)


def _fits(value: Any, wanted: Any) -> bool:
    """A value that was not measured fits only None."""
    if value is None or wanted is None:
        return value is wanted
    if isinstance(wanted, set | frozenset):
        return any(_fits(value, each) for each in wanted)
    if callable(wanted):
        return bool(wanted(value))
    if not _can_fit(value, wanted):
        raise TypeError(f"{wanted!r} can never fit a value such as {value!r}; give one of that form, or a set of them")
    if isinstance(wanted, str):
        return fnmatch.fnmatchcase(value, wanted.replace("[", "[[]"))
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(value))
    return bool(value in wanted if isinstance(wanted, range) else value == wanted)


def _remedy(mistaken: str, known: Collection[str]) -> str:
    alike = difflib.get_close_matches(mistaken, known, 1)
    return f"did you mean {alike[0]!r}?" if alike else f"there are {', '.join(sorted(known))}"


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
        """A misspelled column or word would match nothing, and so make a test of absence pass."""
        for column, wanted in self.columns.items():
            if column not in known:
                raise UsageError(f"these events have no column {column!r}; {_remedy(column, known)}")
            words = _WORDS.get(column, ())
            for each in wanted if isinstance(wanted, set | frozenset) else [wanted]:
                if words and isinstance(each, str) and not any(_fits(word, each) for word in words):
                    raise UsageError(f"no {column} is called {each!r}; {_remedy(each, words)}")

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
