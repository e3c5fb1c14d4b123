"""Matchers by what an instruction does. Each holds on every architecture that can do it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ._architectures import FEATURES
from ._instructions import InstructionMatcher, in_loop, matcher
from ._operands import capture, result_of
from ._operations import ARITHMETIC, CONSISTENCIES, FUNCTIONS, ROUNDINGS, SCOPES, TYPES, type_fits
from ._patterns import ANY, All, Either, Miss, Part, Pattern, Row, Site, State, Test, named, one_of, parts, pattern
from ._search import Matcher

# The words that each field of an Operation can hold.
_WORDS: dict[str, Sequence[object]] = {
    "space": ("global", "generic", "shared", "local", "constant"),
    "bits": (8, 16, 32, 64, 128, 256),
    "function": tuple(dict.fromkeys(FUNCTIONS.values())),
    "scope": (*dict.fromkeys(SCOPES.values()), None),
    "consistency": ("weak", *CONSISTENCIES.values()),
    "read_only": (True, False),
    "packed": (True, False),
    "rounding": ("nearest", *dict.fromkeys(ROUNDINGS.values())),
}
_FLOATS = ("f16", "bf16", "f32", "f64", "float")
_SUMS = (*_FLOATS, *(f"{letter}{bits}" for letter in "sui" for bits in (32, 64, 128)), "integer")
_EXTREMES = ("f16", "bf16", "f32", "float", "s32", "u32", "i32", "integer")
# Where an operation can hold fewer. Any other is made of instructions that do something else, and would never be found.
_FEWER_WORDS: dict[tuple[str, str], Sequence[object]] = {
    ("load", "type"): ("s8", "u8", "s16", "u16"),
    ("store", "space"): ("global", "generic", "shared", "local"),
    ("atomic", "space"): ("global", "generic", "shared"),
    ("reduction", "function"): tuple(each for each in _WORDS["function"] if each not in ("exchange", "cas")),
    ("add", "type"): _SUMS,
    ("multiply", "type"): _FLOATS,
    ("fma", "type"): _FLOATS,
    ("min", "type"): _EXTREMES,
    ("max", "type"): _EXTREMES,
}
# An operation is a near miss for the others of its family.
_FAMILIES = (("atomic", "reduction"), ARITHMETIC)
# What a matcher with these fields needs of the architecture.
_NEEDS: Sequence[tuple[str, dict[str, object]]] = (
    ("f16 min/max", {"name": "min", "type": "f16"}),
    ("f16 min/max", {"name": "max", "type": "f16"}),
    ("bf16 arithmetic", {"name": "add", "type": "bf16"}),
    ("bf16 arithmetic", {"name": "multiply", "type": "bf16"}),
    ("bf16 arithmetic", {"name": "fma", "type": "bf16"}),
    ("128-bit atomics", {"name": "atomic", "bits": 128}),
    ("256-bit accesses", {"bits": 256}),
)


class _Does(All):
    """The fields of an Operation."""

    def __init__(self, name: str | set[str], fields: dict[str, object]) -> None:
        names = name if isinstance(name, set) else {name}
        family = next((each for each in _FAMILIES if names.issubset(each)), names)
        asked = {"name": name, **fields}
        self._needs = [feature for feature, row in _NEEDS if all(asked.get(key) == row[key] for key in row)]
        related = Test(str(name), lambda operation: operation is not None and operation.name in family)
        named_so = Part("operation", name, lambda operation, _: operation.name)
        super().__init__(related, named_so, *parts(**{key: _field(key, value) for key, value in fields.items()}))

    def bind(self, subject: Any, site: Site, state: State) -> Iterator[State]:
        operation = site.scope.flow.operation(subject)
        for bound in super().bind(operation, site, state):
            rest = (link.offset for link in operation.chain[1:]) if operation else ()
            yield replace(bound, taken=(*bound.taken, *rest))

    def admits(self, subject: Any, site: Site) -> bool:
        return super().admits(site.scope.flow.operation(subject), site)

    def miss(self, subject: Any, site: Site, state: State) -> Miss:
        likeness, reasons = super().miss(site.scope.flow.operation(subject), site, state)
        cc = site.scope.flow.listing.cc if site.scope.flow.listing else None
        lacking = (feature for feature in self._needs if cc and cc < FEATURES[feature])
        notes = (f"sm_{cc} has no {feature}; sm_{FEATURES[feature]} is the first that does" for feature in lacking)
        return Miss(likeness, (*reasons, *notes))


def _type(wanted: object) -> Pattern:
    if isinstance(wanted, set | frozenset) and wanted:
        return Either(*map(_type, sorted(wanted)))
    one_of("type", wanted, TYPES)
    return Test(wanted, functools.partial(type_fits, wanted)) if isinstance(wanted, str) else pattern(wanted)


def _field(name: str, wanted: object) -> object:
    if name in ("type", "source_type"):
        return _type(wanted)
    return one_of(name.replace("bits", "width in bits"), wanted, _WORDS[name]) if name in _WORDS else wanted


def _does(name: str | set[str], **fields: object) -> InstructionMatcher:
    for field, wanted in fields.items():
        if isinstance(name, str) and (name, field) in _FEWER_WORDS:
            one_of(f"{field} for this matcher", wanted, _FEWER_WORDS[name, field])
    return InstructionMatcher(_Does(name, fields))


def _sources(wanted: Sequence[object] | None, swappable: int | None = None) -> Pattern:
    """The first `swappable` of them, or all, may come in any order."""
    if wanted is None:
        return ANY
    if not isinstance(wanted, tuple | list):
        raise TypeError(f"{wanted!r} is no list of sources; give a tuple, with ANY for those that do not matter")
    rest = wanted[swappable:] if swappable else ()
    any_order = Either(*(Row([*order, *rest]) for order in itertools.permutations(wanted[:swappable])))
    any_order.description = repr(Row(wanted))
    return any_order


@named
def load(
    space: object = "global",
    bits: object = ANY,
    *,
    read_only: object = ANY,
    type: object = ANY,
    result: object = ANY,
    address: object = ANY,
    consistency: object = ANY,
    scope: object = ANY,
) -> InstructionMatcher:
    """`read_only` is the path of __ldg. Of 8 and 16 bits, `type` tells a signed load from an unsigned one."""
    how = {"read_only": read_only, "consistency": consistency, "scope": scope}
    return _does("load", space=space, bits=bits, type=type, result=result, address=address, **how)


@named
def store(
    space: object = "global",
    bits: object = ANY,
    *,
    value: object = ANY,
    address: object = ANY,
    consistency: object = ANY,
    scope: object = ANY,
) -> InstructionMatcher:
    return _does("store", space=space, bits=bits, value=value, address=address, consistency=consistency, scope=scope)


@named
def atomic(
    function: object = ANY,
    type: object = ANY,
    *,
    space: object = ANY,
    bits: object = ANY,
    scope: object = ANY,
    consistency: object = ANY,
    result: object = ANY,
    address: object = ANY,
    value: object = ANY,
    compare: object = ANY,
) -> InstructionMatcher:
    """One that returns the old value."""
    how = {"space": space, "bits": bits, "scope": scope, "consistency": consistency}
    operands = {"result": result, "address": address, "compare": compare, "value": value}
    return _does("atomic", function=function, type=type, **how, **operands)


@named
def reduction(
    function: object = ANY,
    type: object = ANY,
    *,
    bits: object = ANY,
    scope: object = ANY,
    consistency: object = ANY,
    address: object = ANY,
    value: object = ANY,
) -> InstructionMatcher:
    """An atomic that returns nothing, so that nothing waits for it."""
    how = {"bits": bits, "scope": scope, "consistency": consistency}
    return _does("reduction", function=function, type=type, **how, address=address, value=value)


class _Computation(Protocol):
    def __call__(
        self, type: object = ANY, *, packed: object = ANY, result: object = ANY, sources: Sequence[object] | None = None
    ) -> InstructionMatcher: ...


def _computation(title: str, name: str, swappable: int | None = None) -> _Computation:
    def build(
        type: object = ANY, *, packed: object = ANY, result: object = ANY, sources: Sequence[object] | None = None
    ) -> InstructionMatcher:
        """Sources that commute may come in any order. `packed` tells two floats at once from one."""
        return _does(name, type=type, packed=packed, result=result, sources=_sources(sources, swappable))

    build.__name__ = build.__qualname__ = title
    return named(build)


add = _computation("add", "add")
multiply = _computation("multiply", "multiply")
fma = _computation("fma", "fma", swappable=2)
minimum = _computation("minimum", "min")
maximum = _computation("maximum", "max")


@named
def arithmetic(type: object) -> InstructionMatcher:
    """Any computation or comparison in that floating-point type, but no move, conversion or matrix product."""
    return _does(set(ARITHMETIC), type=one_of("type of arithmetic", type, _FLOATS))


@named
def lea(*, result: object = ANY, index: object = ANY, base: object = ANY, shift: object = ANY) -> InstructionMatcher:
    """(index << shift) + base."""
    return _does("lea", result=result, sources=Row([index, base, shift]))


@named
def move(*, result: object = ANY, source: object = ANY) -> InstructionMatcher:
    """A copy of a register or a constant, whichever unit makes it."""
    return _does("move", result=result, sources=ANY if source is ANY else Row([source]))


@named
def convert(
    from_type: object = ANY,
    to_type: object = ANY,
    *,
    rounding: object = ANY,
    result: object = ANY,
    source: object = ANY,
) -> InstructionMatcher:
    sources = ANY if source is ANY else Row([..., source, ...])
    return _does("convert", source_type=from_type, type=to_type, rounding=rounding, result=result, sources=sources)


@named
def cas_loop(operation: Matcher | str | None = None, *, bits: object = ANY, scope: object = "device") -> Matcher:
    """The compare-and-swap, in a loop, of a value that was loaded from its address for the result of `operation`.

    It captures "address", and has the labels "load" and "operation".
    """
    place = capture("address", by_value=True)
    loaded = result_of(load({"global", "generic"}, address=place).label("load"))
    changed = ANY if operation is None else result_of(matcher(operation).label("operation"))
    return atomic("cas", bits=bits, scope=scope, address=place, compare=loaded, value=changed) & in_loop()
