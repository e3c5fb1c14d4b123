"""Patterns for operands."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from ...binary import Instruction, Operand
from ._instructions import matcher
from ._patterns import ANY, All, Capture, Maybe, Miss, Part, Pattern, Site, State, Test, named, one_of, parts, pattern
from ._report import offsets
from ._search import Matcher, Scope

_CLASSES = {"R": "register", "P": "predicate", "UR": "uniform_register", "UP": "uniform_predicate"}
_MOST_WRITERS = 4  # that a failure spells out


def _operand(kinds: set[str], *others: Pattern) -> Pattern:
    return All(Test(" or ".join(sorted(kinds)), lambda each: isinstance(each, Operand) and each.kind in kinds), *others)


def _offset(wanted: object) -> Pattern:
    return Part("offset", wanted, lambda operand, _: operand.offset or 0)


@named
def register(
    kind: str | None = None,
    index: object = ANY,
    *,
    negated: object = ANY,
    inverted: object = ANY,
    absolute: object = ANY,
    reuse: object = ANY,
    suffix: object = ANY,
) -> Pattern:
    """Of the class "R", "P", "UR" or "UP", or of any. The index of RZ, URZ, PT and UPT is None."""
    kinds = {_CLASSES[str(one_of("class of register", kind, _CLASSES))]} if kind else set(_CLASSES.values())
    flags = parts(index=index, negated=negated, inverted=inverted, absolute=absolute, reuse=reuse, suffix=suffix)
    return _operand(kinds, *flags)


@named
def immediate(value: object = ANY) -> Pattern:
    """An integer or a real. math.inf is INF, and math.nan is any NaN."""
    is_nan = isinstance(value, float) and math.isnan(value)
    wanted = pattern(value) if isinstance(value, int) else Part("value", math.isnan if is_nan else value)
    return _operand({"integer", "real"}, wanted)


@named
def constant(bank: object = ANY, offset: object = ANY, *, base: object = ANY) -> Pattern:
    """c[bank][base + offset]."""
    return _operand({"constant"}, *parts(bank=bank, base=base), _offset(offset))


@named
def address(
    base: object = ANY, offset: object = ANY, *, uniform: object = ANY, descriptor: object = ANY, stride: object = ANY
) -> Pattern:
    """[R2], [R2.64], desc[UR4][R2.64] and the other forms alike. A part that is absent is None, but an offset 0."""
    return _operand(
        {"address"}, *parts(base=base, uniform=uniform, descriptor=descriptor, stride=stride), _offset(offset)
    )


@named
def optional(wanted: object = ANY) -> Pattern:
    """An operand that may be left out."""
    return Maybe(pattern(wanted))


class _ValueCapture(Capture):
    def identity(self, subject: Any, site: Site) -> Hashable:
        if not isinstance(subject, Operand) or not subject.registers:
            return super().identity(subject, site)
        inner = [each for each in (subject.base, subject.uniform) if each] or [subject]
        names = [name for each in inner for name in each.registers]
        origins = (site.scope.flow.origins(site.instruction, name, subject.written) for name in names)
        return subject.bank, subject.offset or 0, subject.stride or 1, *origins

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        return Miss(0, (f"{subject} does not hold the value of {self}",))


@named
def capture(name: str, *, by_value: bool = False) -> Pattern:
    """Anything, the first time; after that the same register, address or number.

    By value, it is any register that holds a copy of the same result, and not one that was overwritten meanwhile.
    """
    return _ValueCapture(name) if by_value else Capture(name)


class _ResultOf(Pattern):
    def __init__(self, wanted: Matcher, always: bool) -> None:
        self._wanted, self._always = wanted, always

    def _bind_writer(self, writer: Instruction, scope: Scope, state: State) -> Iterator[State]:
        whole = Scope(scope.flow.code, scope.flow, memory=scope.lasting, lasting=scope.lasting)
        # It starts without the labels, so that what it finds also serves later attempts.
        tied = {name: state.captures[name] for name, _ in state.ties}
        for each in self._wanted.taking(whole, State(captures=tied, ties=state.ties), writer):
            yield replace(state, captures={**state.captures, **each.captures, **tied}, ties=each.ties)

    def _has_other_source(self, name: str, site: Site, state: State) -> bool:
        def matches(writer: Instruction) -> bool:
            return any(self._bind_writer(writer, site.scope, state))

        flow = site.scope.flow
        history = flow.history(site.instruction, name, until=matches)
        return any(not matches(writer) and not flow.source(writer, written) for writer, written in history)

    def _bind_register(self, name: str, site: Site, state: State) -> Iterator[State]:
        for writer, _ in site.scope.flow.history(site.instruction, name):
            for bound in self._bind_writer(writer, site.scope, state):
                if not (self._always and self._has_other_source(name, site, bound)):
                    yield bound

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        names = _read_by(subject)
        states = [state] if names else []
        for name in names:
            distinct = {bound.ties: bound for each in states for bound in self._bind_register(name, site, each)}
            states = list(distinct.values())
        return iter(states)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        history = (step for name in _read_by(subject) for step in site.scope.flow.history(site.instruction, name))
        writers = {writer.offset: writer for writer, _ in history}
        origin = f", from {offsets(writers)}" if writers else ""
        texts = (f"{offset:04x} is {writers[offset]}" for offset in sorted(writers)[:_MOST_WRITERS])
        return Miss(0, (super().miss(subject, site, state).reasons[0] + origin, *texts))


def _read_by(subject: object) -> tuple[str, ...]:
    """The registers of an operand, or those that hold an address."""
    if not isinstance(subject, Operand) or subject.written:
        return ()
    return subject.base.registers if subject.base else subject.registers


@named
def result_of(wanted: Matcher | str, *, always: bool = False) -> Pattern:
    """An operand whose every register can get its value from a match, directly or through moves.

    With `always`, no other instruction can give it one.
    """
    return _ResultOf(matcher(wanted), always)
