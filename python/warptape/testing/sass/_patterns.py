"""Patterns: tests of one thing, be it an instruction, an operand or a number. They join with `&`, `|` and `~`."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from ...binary import Instruction, Operand
from ...errors import UsageError

if TYPE_CHECKING:
    from ._search import Scope


class Site(NamedTuple):
    """The instruction that a pattern's subject belongs to, and the code around it."""

    scope: Scope
    instruction: Instruction


@dataclass(frozen=True, slots=True)
class State:
    """How far one attempt at a match has come. Positions are indices into the scope."""

    position: int = 0  # of the next instruction to try
    end: int = 0  # of what has been consumed; less than `position` inside a gap
    taken: tuple[int, ...] = ()  # offsets
    shared: int = 0  # how many of those may be taken again
    captures: Mapping[str, Any] = field(default_factory=dict)
    ties: frozenset[tuple[str, Hashable]] = frozenset()  # what each captured name must be from now on

    def tie(self, name: str, value: object, identity: Hashable) -> Iterator[State]:
        if name not in self.captures:
            yield replace(self, captures={**self.captures, name: value}, ties=self.ties | {(name, identity)})
        elif (name, identity) in self.ties:
            yield self

    def afresh(self) -> State:
        """At the start of another scope, with the same captures."""
        return replace(self, position=0, end=0, shared=len(self.taken))

    def after(self, end: int) -> State:
        return replace(self, position=end, end=end)


class Miss(NamedTuple):
    """Why a pattern fails. `likeness` counts what did fit, and is 0 for a thing of another kind."""

    likeness: int
    reasons: tuple[str, ...]


class Described:
    description = ""

    def __repr__(self) -> str:
        return self.description

    def __bool__(self) -> bool:
        raise TypeError(f"{self} is neither true nor false; join with & | ~, and test with find or assert_in")


_Arguments = ParamSpec("_Arguments")
_Made = TypeVar("_Made", bound=Described)


def named(function: Callable[_Arguments, _Made]) -> Callable[_Arguments, _Made]:
    """Decorates a function that builds a matcher, so that failures show its call and not its parts."""

    @functools.wraps(function)
    def build(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Made:
        made = copy.copy(function(*arguments, **keywords))
        texts = [*map(_spell, arguments), *(f"{name}={_spell(value)}" for name, value in keywords.items())]
        made.description = f"{function.__name__}({', '.join(texts)})"
        return made

    return build


def _spell(value: object) -> str:
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_spell, value)))}}}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell, value))})"
    return "..." if value is ... else getattr(value, "__name__", None) or repr(value)


def shown(subject: object) -> str:
    if isinstance(subject, tuple):
        return f"({', '.join(map(shown, subject))})"
    return "none" if subject is None else str(subject)


class Pattern(Described):
    """A test of an operand or a value."""

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        """The state, with new captures, for each way in which the subject fits."""
        raise NotImplementedError

    def admits(self, subject: Any, site: Site) -> bool:
        """False only if it cannot fit, whatever has been captured."""
        return True

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        """Asked only of a subject that does not fit."""
        return Miss(0, (f"wanted {self}, found {shown(subject)}",))

    def __and__(self, other: object) -> Pattern:
        return All(self, pattern(other))

    def __or__(self, other: object) -> Pattern:
        return Either(self, pattern(other))

    def __invert__(self) -> Pattern:
        return Not(self)


class Test(Pattern):
    def __init__(self, description: str, holds: Callable[[Any], object]) -> None:
        self.description, self._holds = description, holds

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        if self._holds(subject):
            yield state

    def admits(self, subject: Any, site: Site) -> bool:
        return bool(self._holds(subject))


ANY: Pattern = Test("ANY", lambda _: True)


class All(Pattern):
    """The first part says what kind of thing is wanted: what is unlike it is no near miss."""

    def __init__(self, *parts: Pattern) -> None:
        self._parts = parts
        self.description = " & ".join(map(repr, parts))

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        states = [state]
        for part in self._parts:
            states = [bound for each in states for bound in part.bind(subject, site, each)]
            if not states:
                break
        return iter(states)

    def admits(self, subject: Any, site: Site) -> bool:
        return all(part.admits(subject, site) for part in self._parts)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        likeness, reasons = 0, list[str]()
        for part in self._parts:
            if bound := next(part.bind(subject, site, state), None):
                state, likeness = bound, likeness + _size(part)
                continue
            miss = part.miss(subject, site, state)
            likeness += miss.likeness
            reasons += miss.reasons
            if not likeness:
                return super().miss(subject, site, state) if isinstance(subject, Operand) else miss
        return Miss(likeness, tuple(reasons))


# A global load of another width is nearer than a constant load of the right one.
_WEIGHTS = {"space": 4}


def _size(part: Pattern) -> int:
    """So that a part that fits counts for more than any near miss of it."""
    if isinstance(part, All | Either):
        return (sum if isinstance(part, All) else max)(map(_size, part._parts))
    return _size(part._wanted) * _WEIGHTS.get(part._name, 1) if isinstance(part, Part) else 1


class Either(Pattern):
    def __init__(self, *parts: Pattern) -> None:
        self._parts = parts
        self.description = f"({' | '.join(map(repr, parts))})"

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        for part in self._parts:
            yield from part.bind(subject, site, state)

    def admits(self, subject: Any, site: Site) -> bool:
        return any(part.admits(subject, site) for part in self._parts)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        nearest = max((part.miss(subject, site, state) for part in self._parts), key=lambda miss: miss.likeness)
        return nearest if nearest.likeness else super().miss(subject, site, state)


class Not(Pattern):
    def __init__(self, unwanted: Pattern) -> None:
        self._unwanted = unwanted
        self.description = f"~({unwanted})" if " & " in unwanted.description else f"~{unwanted}"

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        if not any(self._unwanted.bind(subject, site, state)):
            yield state

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        return Miss(1, (f"{shown(subject)} fits {self._unwanted}, and should not",))


class Part(Pattern):
    """A pattern for one part of the subject: by default, its attribute of that name."""

    def __init__(self, name: str, wanted: object, get: Callable[[Any, Site], object] | None = None) -> None:
        self._name, self._wanted = name, pattern(wanted)
        self._get = get or (lambda subject, _: getattr(subject, name))
        self.description = f"{name}={self._wanted}" if name else self._wanted.description

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        return self._wanted.bind(self._get(subject, site), site, state)

    def admits(self, subject: Any, site: Site) -> bool:
        return self._wanted.admits(self._get(subject, site), site)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        likeness, reasons = self._wanted.miss(self._get(subject, site), site, state)
        return Miss(likeness, tuple(f"{self._name}: {reason}" if self._name else reason for reason in reasons))


def parts(**wanted: object) -> list[Pattern]:
    return [Part(name, value) for name, value in wanted.items() if value is not ANY]


class Regex(Pattern):
    """Its named groups are captures."""

    def __init__(self, expression: re.Pattern[str], whole: bool = True) -> None:
        self._find = expression.fullmatch if whole else expression.match
        self.description = repr(expression)

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        found = None if subject is None else self._find(_plain(subject))
        states = [state] if found else []
        for name, text in found.groupdict().items() if found else ():
            states = [tied for each in states for tied in each.tie(name, text, text)] if text else states
        return iter(states)


def _identity(subject: Hashable) -> Hashable:
    """A register is the same whatever its sign or selector, and an address whatever its descriptor."""
    if not isinstance(subject, Operand):
        return subject
    if subject.kind in ("address", "constant"):
        return subject.bank, subject.offset or 0, subject.stride, _identity(subject.base), _identity(subject.uniform)
    return subject.register or (subject.text if subject.value is None else subject.value)


class Capture(Pattern):
    def __init__(self, name: str) -> None:
        self._name = name

    def identity(self, subject: Any, site: Site) -> Hashable:
        return _identity(subject)

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        if subject is not None:
            yield from state.tie(self._name, subject, self.identity(subject, site))

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        known = f", which is {shown(state.captures[self._name])}" if self._name in state.captures else ""
        return Miss(0, (f"wanted {self}{known}, found {shown(subject)}",))


class Maybe(Pattern):
    """In a row it may be left out; elsewhere it may be absent."""

    def __init__(self, wanted: Pattern) -> None:
        self._wanted = wanted

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        return iter([state]) if subject is None else self._wanted.bind(subject, site, state)


class Row(Pattern):
    """A pattern for each item of a tuple, where `...` stands for any number of them."""

    def __init__(self, items: Iterable[object]) -> None:
        self._items = [None if item is ... else pattern(item) for item in items]
        self.description = f"({', '.join('...' if item is None else repr(item) for item in self._items)})"

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        return self._bind(self._items, subject, site, state)

    def _bind(self, items: list[Pattern | None], row: Sequence[object], site: Site, state: State) -> Iterator[State]:
        if not items:
            yield from () if row else (state,)
        elif items[0] is None:
            for skipped in range(len(row) + 1):
                yield from self._bind(items[1:], row[skipped:], site, state)
        else:
            for bound in items[0].bind(row[0], site, state) if row else ():
                yield from self._bind(items[1:], row[1:], site, bound)
            if isinstance(items[0], Maybe):
                yield from self._bind(items[1:], row, site, state)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        if len(self._items) != len(subject) or None in self._items:
            return super().miss(subject, site, state)
        each = (Part(f"[{i}]", item, _item(i)) for i, item in enumerate(self._items))
        return All(ANY, *each).miss(subject, site, state)


def _item(index: int) -> Callable[[Any, Site], object]:
    return lambda row, _: row[index]


def _plain(subject: object) -> str:
    return str(subject).replace(".reuse", "")


def _equals(wanted: object, subject: object) -> bool:
    if not isinstance(subject, Operand):
        return subject == wanted
    if isinstance(wanted, str):
        return wanted in (subject.text, _plain(subject)) or (wanted == subject.register and subject.suffix == "64")
    if subject.kind == "integer" and isinstance(wanted, int) and isinstance(subject.value, int):
        # IADD3 prints as -0x8 what VIADD prints as 0xfffffff8.
        low, high = sorted([wanted, subject.value])
        return low == high or (-(2**31) <= low < 0 and high == low + 2**32)
    return wanted is not None and subject.value == wanted


def pattern(wanted: object) -> Pattern:
    """What a plain value means where a pattern may stand."""
    if isinstance(wanted, Pattern):
        return wanted
    if isinstance(wanted, re.Pattern):
        return Regex(wanted)
    if isinstance(wanted, set | frozenset):
        if not wanted:
            raise UsageError("an empty set matches nothing; give at least one alternative")
        return Either(*map(pattern, sorted(wanted, key=repr)))
    if isinstance(wanted, Operand):
        return Test(wanted.text, lambda subject: _identity(subject) == _identity(wanted))
    if wanted is None or isinstance(wanted, str | int | float):
        return Test(shown(wanted), functools.partial(_equals, wanted))
    if callable(wanted):
        return Test(_spell(wanted), lambda subject: subject is not None and wanted(subject))
    raise TypeError(f"{wanted!r} is no pattern; give a text, a number, a set of them, a function or an operand pattern")


def one_of(what: str, wanted: object, known: Iterable[object]) -> object:
    """Refuses a misspelt word, which would match nothing, and so prove any absence."""
    known = list(known)
    for value in wanted if isinstance(wanted, set | frozenset) else [wanted]:
        if isinstance(value, str | int | None) and value not in known:
            raise UsageError(f"{value!r} is no {what}; choose from {', '.join(map(str, known))}, or give ANY")
    return wanted
