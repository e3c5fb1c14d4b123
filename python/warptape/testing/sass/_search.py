"""The matcher, and the ways to look for one in some code."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...binary import Block, Instruction, Kernel, Listing, Loop
from ...errors import NotFoundError, UsageError
from ._flow import Flow, flow_of
from ._operations import Operation
from ._patterns import Described, Miss, State
from ._report import MATCHED, MISSED, MatchError, Nearest, listing, offsets

Code = Kernel | Instruction | Sequence[Instruction] | str


def _instructions(code: Code) -> Sequence[Instruction]:
    if isinstance(code, Kernel):
        return code.sass()
    if isinstance(code, str):
        return Listing.parse(code)
    return [code] if isinstance(code, Instruction) else code


@dataclass
class Scope:
    """The instructions that one search looks at."""

    code: Sequence[Instruction]
    flow: Flow
    nearest: Nearest | None = None  # only in the second search, which explains a failure
    used: set[int] = field(default_factory=set)  # offsets that earlier matches took
    memory: dict[Hashable, Any] = field(default_factory=dict)  # for matchers, each under keys of its own
    lasting: dict[Hashable, Any] = field(default_factory=dict)  # the same, but shared by all scopes of one search

    @classmethod
    def of(cls, code: Code) -> Scope:
        found = _instructions(code)
        if not isinstance(found, Sequence) or not all(isinstance(each, Instruction) for each in found):
            raise TypeError(f"cannot search {code!r:.80}; give one kernel, listing, block or loop, or instructions")
        if len({each.offset for each in found}) < len(found):
            raise UsageError("two of those instructions have the same offset; search one kernel at a time")
        whole = found.listing if isinstance(found, Block | Loop) else found
        return cls(found, flow_of(whole) if isinstance(whole, Listing) else Flow(whole))

    def inside(self, code: Sequence[Instruction]) -> Scope:
        return Scope(code, self.flow, self.nearest, lasting=self.lasting)

    def at(self, position: int) -> Instruction | None:
        return self.code[position] if position < len(self.code) else None

    def block_of(self, instruction: Instruction) -> Block | None:
        if self.flow.listing is None:
            raise UsageError("loose instructions have no blocks or loops; search a kernel, listing, block or loop")
        return self.flow.block_of(instruction)

    def missed(self, matcher: Matcher, state: State, miss: Miss) -> None:
        if self.nearest:
            self.nearest.offer(matcher, state, self.at(state.position), miss)

    def __str__(self) -> str:
        whole = self.flow.listing
        name = "the code" if whole is None else (whole.name or "the code") + (f" for {whole.arch}" * bool(whole.arch))
        if isinstance(self.code, Block | Loop):
            return f"the {type(self.code).__name__.lower()} at {self.code[0].offset:04x} of {name}"
        return name


class Match:
    """What a matcher found. `match["x"]` is a capture, or the match that has that label."""

    def __init__(self, scope: Scope, start: int, state: State) -> None:
        self.start, self.end = start, max(start, state.end)  # indices into the code that was searched
        self.instructions = tuple(map(scope.flow.at, sorted(set(state.taken))))
        self.captures: Mapping[str, Any] = state.captures
        self._flow, self._first = scope.flow, scope.at(start)

    @property
    def instruction(self) -> Instruction:
        """The first."""
        if not self.instructions:
            raise NotFoundError("this match has no instruction, as its matcher asks for none")
        return self.instructions[0]

    @property
    def operation(self) -> Operation | None:
        """What the first instruction does, with its operands by their roles."""
        return self._flow.operation(self.instruction)

    @property
    def block(self) -> Block | None:
        """The one where it starts. None if the code was no part of a listing."""
        return self._flow.block_of(self._first) if self._first else None

    def __getitem__(self, name: str) -> Any:
        if name not in self.captures:
            raise NotFoundError(f"the match has no capture {name!r}; it has {', '.join(self.captures) or 'none'}")
        return self.captures[name]

    def __contains__(self, name: str) -> bool:
        return name in self.captures

    def __repr__(self) -> str:
        return f"<Match {'; '.join(f'{each.offset:04x} {each}' for each in self.instructions) or 'of nothing'}>"


class Matcher(Described):
    """Matches some instructions. It keeps nothing, so one serves any number of kernels and architectures."""

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        """The state after each way to match at its position, the preferred one first."""
        raise NotImplementedError

    def starts(self, scope: Scope) -> Sequence[int]:
        """The rising positions at which it may match, so that a gap can skip the others."""
        return range(len(scope.code))

    def search(self, scope: Scope, state: State) -> Iterator[tuple[int, State]]:
        """Each way to match at its position or later, with where that starts."""
        for start in range(state.position, max(len(scope.code), state.position + 1)):
            for found in self.advance(scope, replace(state, position=start)):
                yield start, found

    def search_apart(self, scope: Scope, state: State) -> Iterator[tuple[int, State]]:
        """The matches that share no instruction. Each has captures of its own, beside those of the state."""
        scope = replace(scope, used=set(), memory={})
        for start in range(state.position, len(scope.code)):
            attempt = replace(state, position=start, taken=(), shared=0)
            if found := next((each for each in self.advance(scope, attempt) if each.end > start), None):
                scope.used.update(found.taken)
                yield start, found

    def cover(self, scope: Scope, state: State) -> Iterator[State]:
        """Enough matches to take every instruction that any match takes."""
        return (found for _, found in self.search(scope, state))

    def taking(self, scope: Scope, state: State, instruction: Instruction) -> Iterable[State]:
        """Matches that take this instruction: one for each set of captures. The scope is all of its flow's code."""
        key = self, "taking", state.ties
        if key not in scope.memory:
            scope.memory[key] = {}
            for found in self.cover(scope, state):
                for offset in found.taken:
                    scope.memory[key].setdefault(offset, {}).setdefault(found.ties, found)
        by_ties: dict[Hashable, State] = scope.memory[key].get(instruction.offset, {})
        return by_ties.values()

    def label(self, name: str) -> Matcher:
        """The same, but its own match becomes the capture `name`."""
        return _Labelled(self, name)

    def __or__(self, other: Matcher | str) -> Matcher:
        from ._sequences import either

        return either(self, other)

    def match(self, code: Code) -> Match | None:
        """At the first instruction."""
        scope = Scope.of(code)
        return next((Match(scope, 0, found) for found in self.advance(scope, State())), None)

    def find(self, code: Code) -> Match | None:
        """The first match."""
        scope = Scope.of(code)
        return next((Match(scope, *found) for found in self.search(scope, State())), None)

    def find_all(self, code: Code) -> list[Match]:
        """Matches may interleave, but share no instruction."""
        scope = Scope.of(code)
        return [Match(scope, *found) for found in self.search_apart(scope, State())]

    def count(self, code: Code) -> int:
        return len(self.find_all(code))

    def assert_at(self, code: Code) -> Match:
        __tracebackhide__ = True
        if found := self.match(code):
            return found
        scope = _explaining(code)
        next(self.advance(scope, State()), None)
        raise self._failure(scope, f"{scope} does not start with {self}")

    def assert_in(self, code: Code) -> Match:
        __tracebackhide__ = True
        if found := self.find(code):
            return found
        scope = _explaining(code)
        next(self.search(scope, State()), None)
        raise self._failure(scope, f"{scope} has no {self}")

    def assert_count(self, code: Code, count: int) -> list[Match]:
        __tracebackhide__ = True
        check_count(count)
        found = self.find_all(code)
        if not found and not _instructions(code):
            raise UsageError(f"there is no code in {code!r}, so it proves nothing about {self}; give a kernel")
        if len(found) == count:
            return found
        scope = _explaining(code) if len(found) < count else Scope.of(code)
        if scope.nearest:
            list(self.search_apart(scope, State()))
        raise self._failure(scope, f"{scope} has {len(found)} of {self}, not {count}", found)

    def assert_one(self, code: Code) -> Match:
        __tracebackhide__ = True
        return self.assert_count(code, 1)[0]

    def assert_none(self, code: Code) -> None:
        __tracebackhide__ = True
        self.assert_count(code, 0)

    def assert_all(self, code: Code, also: Matcher | str) -> list[Match]:
        """There is a match, and `also` matches wherever one starts."""
        __tracebackhide__ = True
        from ._instructions import matcher

        also = matcher(also)
        found, scope = self.find_all(code) or [self.assert_in(code)], Scope.of(code)
        attempts = [State(position=each.start, end=each.start) for each in found]
        wrong = [attempt for attempt in attempts if not any(also.advance(scope, attempt))]
        if not wrong:
            return found
        scope = _explaining(code)
        next(also.advance(scope, wrong[0]), None)
        starts = [scope.code[attempt.position].offset for attempt in wrong]
        headline = f"in {scope}, {len(wrong)} of {len(found)} {self} are not {also}: {offsets(starts)}"
        raise also._failure(scope, headline, marks=dict.fromkeys(starts, MISSED))

    def _failure(
        self, scope: Scope, headline: str, found: Sequence[Match] = (), marks: Mapping[int, str] | None = None
    ) -> MatchError:
        lines, marks = [headline], dict(marks or {})
        if found:
            starts = (scope.code[each.start].offset for each in found)
            lines.append(f"Found at {offsets(starts)}, marked {MATCHED}.")
            marks |= {instruction.offset: MATCHED for each in found for instruction in each.instructions}
        if scope.nearest:
            lines += scope.nearest.lines(self)
            marks |= scope.nearest.marks()
        return MatchError("\n".join([*lines, "", *listing(scope.code, marks)]))


def _explaining(code: Code) -> Scope:
    return replace(Scope.of(code), nearest=Nearest())


def check_count(count: int) -> None:
    if not isinstance(count, int):
        raise TypeError(f"{count!r} is no count; give a whole number")
    if count < 0:
        raise UsageError(f"{count} is no count; give 0 or more")


class _Labelled(Matcher):
    def __init__(self, matcher: Matcher, name: str) -> None:
        self._matcher, self._name = matcher, name
        self.description = f"{matcher}.label({name!r})"

    def starts(self, scope: Scope) -> Sequence[int]:
        return self._matcher.starts(scope)

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        for found in self._matcher.advance(scope, state):
            yield self._label(scope, state.position, found, found.taken[len(state.taken) :])

    def taking(self, scope: Scope, state: State, instruction: Instruction) -> Iterator[State]:
        for found in self._matcher.taking(scope, state, instruction):
            yield self._label(scope, scope.flow.index(min(found.taken)), found, found.taken)

    def _label(self, scope: Scope, start: int, found: State, taken: tuple[int, ...]) -> State:
        own = Match(scope, start, replace(found, taken=taken))
        return replace(found, captures={**found.captures, self._name: own})
