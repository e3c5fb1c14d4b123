"""Matchers of one instruction, by its text."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...binary import Block, Instruction, Listing
from ...errors import UsageError
from ._patterns import ANY, All, Either, Miss, Not, Part, Pattern, Regex, Row, Site, State, Test, named
from ._search import Matcher, Scope

_MNEMONIC = re.compile(r"[A-Z][A-Z0-9_]*(\.[A-Z0-9][A-Zxa-z0-9_]*\??)*")


class InstructionMatcher(Matcher):
    """Matches one instruction, with or without a guard. These also join with `&` and `~`."""

    def __init__(self, *patterns: Pattern) -> None:
        self._pattern = patterns[0] if len(patterns) == 1 else All(*patterns)
        self.description = self._pattern.description

    @property
    def pattern(self) -> Pattern:
        whole = All(self._pattern)
        whole.description = self.description
        return whole

    def starts(self, scope: Scope) -> Sequence[int]:
        if self not in scope.memory:
            admitted = (self._pattern.admits(each, Site(scope, each)) for each in scope.code)
            scope.memory[self] = [position for position, fits in enumerate(admitted) if fits]
        positions: list[int] = scope.memory[self]
        return positions

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        current = scope.at(state.position)
        if current is None or current.offset in scope.used or current.offset in state.taken[state.shared :]:
            scope.missed(self, state, Miss(0, ()))
            return
        site, fitted = Site(scope, current), False
        for bound in self._pattern.bind(current, site, state):
            # A wide addition has taken the rest of its chain, which may stand right behind it.
            taken, end, fitted = (*bound.taken, current.offset), state.position + 1, True
            while (following := scope.at(end)) and following.offset in bound.taken[state.shared :]:
                end += 1
            yield replace(bound, taken=taken).after(end)
        if not fitted and scope.nearest and scope.nearest.within_reach(state):
            scope.missed(self, state, self._pattern.miss(current, site, state))

    def taking(self, scope: Scope, state: State, instruction: Instruction) -> Iterator[State]:
        for offset in dict.fromkeys([instruction.offset, scope.flow.head(instruction).offset]):
            found = self.advance(scope, state.after(scope.flow.index(offset)))
            yield from (each for each in found if instruction.offset in each.taken)

    def __and__(self, other: InstructionMatcher | str) -> InstructionMatcher:
        second = matcher(other)
        if not isinstance(second, InstructionMatcher):
            raise TypeError(f"{second} is not of one instruction, so & does not apply; use sequence or block")
        return InstructionMatcher(self.pattern, second.pattern)

    def __or__(self, other: Matcher | str) -> InstructionMatcher:
        second = matcher(other)
        if isinstance(second, InstructionMatcher):
            return InstructionMatcher(Either(self.pattern, second.pattern))
        return super().__or__(second)  # type: ignore[return-value]

    def __invert__(self) -> InstructionMatcher:
        return InstructionMatcher(Not(self.pattern))


def matcher(wanted: object) -> Matcher:
    """Where a matcher may stand, a text is a mnemonic."""
    if isinstance(wanted, str):
        return instruction(wanted)
    if not isinstance(wanted, Matcher):
        raise TypeError(f"{wanted!r} is no matcher; give one such as load(), or a mnemonic such as 'LDG.E'")
    return wanted


@functools.cache
def _is_opcode(word: str) -> bool:
    return Listing.parse(f"{word};")[0].category is not None


def _modifiers(wanted: list[str], exact: bool) -> Pattern:
    between = "" if exact else r"(?:\.\w+)*"
    each = (rf"(?:\.{re.escape(word.rstrip('?'))}\b){'?' * word.endswith('?')}" for word in wanted)
    expression = re.compile(between + between.join(each) + between)
    description = ("only " if exact else "") + ("".join(f".{word}" for word in wanted) or "none")
    fits = Test(description, lambda found: expression.fullmatch(found or ""))
    return Part("modifiers", fits, lambda each, _: each.mnemonic.removeprefix(each.opcode) or None)


@named
def instruction(mnemonic: str | None = None, *operands: object, exact: bool = False) -> InstructionMatcher:
    """An opcode with modifiers in that order, as "LDG.128"; or any instruction. Operands, if given, are all of them.

    With `exact` it may have no other modifier. One that ends in "?" is optional.
    """
    patterns = [ANY]
    if mnemonic is not None:
        if not _MNEMONIC.fullmatch(mnemonic):
            raise UsageError(f"{mnemonic!r} is no mnemonic; write it as 'LDG.E.128', and any operands after it")
        opcode, *modifiers = mnemonic.split(".")
        if not _is_opcode(opcode):
            raise UsageError(f"{opcode!r} is no opcode that warptape knows; if it is spelt right, match it with text()")
        patterns = [Part("opcode", opcode), *([_modifiers(modifiers, exact)] if modifiers or exact else [])]
    return InstructionMatcher(*patterns, *([Part("operands", Row(operands))] if operands else []))


@named
def text(expression: str | re.Pattern[str]) -> InstructionMatcher:
    """A regular expression for the start of the text, guard included and `.reuse` left out. Named groups capture."""
    return InstructionMatcher(Regex(re.compile(expression), whole=False))


@named
def modifier(name: str, at: int | None = None) -> InstructionMatcher:
    """Has that modifier: anywhere, or at a position, which counts from the end if it is negative."""
    if not re.fullmatch(r"[A-Z0-9]\w*", name):
        raise UsageError(f"{name!r} is no modifier; give one, in capitals and without its dot")
    return InstructionMatcher(Part("modifiers", _among(name, at)))


@named
def operand(wanted: object, at: int | None = None) -> InstructionMatcher:
    """Has that operand, as `modifier` has a modifier."""
    return InstructionMatcher(Part("operands", _among(wanted, at)))


def _among(wanted: object, at: int | None) -> Row:
    if at is None:
        return Row([..., wanted, ...])
    return Row([*[ANY] * at, wanted, ...] if at >= 0 else [..., wanted, *[ANY] * (-at - 1)])


@named
def guarded(predicate: object = ANY) -> InstructionMatcher:
    """Runs under a predicate, such as "!P0". `~guarded()` always runs."""
    return InstructionMatcher(Part("predicate", All(Test("a guard", bool), Part("", predicate, lambda each, _: each))))


@named
def branch(target: object = ANY, *, guard: object = ANY) -> InstructionMatcher:
    """BRA to an offset or a block. A guard of None asks for an unconditional one."""
    wanted = target.offset if isinstance(target, Block) else target
    where_to = Part("target", wanted, lambda each, _: each.operands[-1] if each.operands else None)
    return InstructionMatcher(Part("opcode", "BRA"), where_to, Part("predicate", guard))


@named
def in_loop() -> InstructionMatcher:
    def loop_of(each: Instruction, site: Site) -> bool:
        block = site.scope.block_of(each)
        return bool(block and block.loop)

    return InstructionMatcher(Part("in a loop", True, loop_of))


@named
def spill() -> InstructionMatcher:
    """A store or load that the compiler marked as a spill or a refill. Without its marks, that is an error."""

    def is_marked(each: Instruction, site: Site) -> bool:
        listing = site.scope.flow.listing
        known = listing is not None and listing.mix.spill_stores is not None
        if each.access and each.access.space == "local" and not (known or each.spill):
            raise UsageError(
                f"the spills of {site.scope} are unknown; give a kernel from CUDA 13 or later, "
                "or match load('local') | store('local')"
            )
        return each.spill

    return InstructionMatcher(Part("a spill", True, is_marked))


@named
def where(holds: Callable[[Instruction], object]) -> InstructionMatcher:
    """Any test of your own. It also serves as a decorator."""
    return InstructionMatcher(Test(getattr(holds, "__name__", repr(holds)), holds))
