"""Matchers made of others: sequences, repetitions, alternatives, blocks and loops."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from ...binary import Block, Code, Instruction
from ...errors import UsageError
from ._architectures import Architecture
from ._instructions import matcher
from ._patterns import Miss, State, named
from ._search import Matcher, Scope, check_count

_Stage = TypeVar("_Stage", bound=Hashable)


def _matchers(what: str, wanted: Sequence[Matcher | str]) -> tuple[Matcher, ...]:
    if not wanted:
        raise UsageError(f"{what} of nothing proves nothing; give it at least one matcher")
    return tuple(map(matcher, wanted))


def _next_start(part: Matcher, scope: Scope, position: int) -> int:
    starts = part.starts(scope)
    index = bisect.bisect_right(starts, position)
    return starts[index] if index < len(starts) else len(scope.code)


def _place(stage: Hashable, state: State) -> Hashable:
    """All on which the rest of a walk depends."""
    return stage, state.position, state.position == state.end, state.ties


class _Endings:
    """One way to finish from each place, so that the walks from all starts together take linear time."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[State, State]] = {}  # the state there, and the match that it led to

    def learn(self, path: Sequence[tuple[Hashable, State]], match: State) -> None:
        for stage, state in reversed(path):
            # Where more is captured later on, one ending does not stand for the others.
            if state.ties != match.ties or _place(stage, state) in self._known:
                break
            self._known[_place(stage, state)] = state, match

    def finish(self, place: Hashable, state: State) -> State | None:
        if place not in self._known:
            return None
        there, match = self._known[place]
        later = {name: value for name, value in match.captures.items() if value is not there.captures.get(name)}
        return replace(match, taken=state.taken + match.taken[len(there.taken) :], captures={**state.captures, **later})


class _Walk(Matcher, Generic[_Stage]):
    """Goes from stage to stage by matching parts, and backtracks. No place is tried twice, and nothing recurses."""

    first: _Stage
    gaps: bool

    def steps(self, stage: _Stage) -> Iterator[tuple[Matcher, _Stage]]:
        """The parts that may come next, each with the stage after it."""
        raise NotImplementedError

    def complete(self, stage: _Stage) -> bool:
        raise NotImplementedError

    def _moves(self, scope: Scope, stage: _Stage, state: State, start: int) -> Iterator[tuple[_Stage, State]]:
        steps = list(self.steps(stage))
        for part, following in steps:
            for found in part.advance(scope, state):
                yield following, found
        if not self.gaps or not steps or state.end <= start:
            return
        # To find the nearest miss, one attempt at each stage also looks at the instructions that cannot match.
        if scope.nearest and scope.memory.setdefault((self, stage), state.ties) == state.ties:
            position = state.position + 1
        else:
            position = min(_next_start(part, scope, state.position) for part, _ in steps)
        if position < len(scope.code):
            yield stage, replace(state, position=position)

    def _walk(self, scope: Scope, state: State, endings: _Endings | None) -> Iterator[State]:
        hopeless: set[Hashable] = scope.memory.setdefault(self, set())
        seen: set[Hashable] = set()
        found, start = False, state.position
        path = [(self.first, state)]
        untried = [self._moves(scope, self.first, state, start)]
        while path:
            if move := next(untried[-1], None):
                place = _place(*move)
                match = endings.finish(place, move[1]) if endings else None
                if not match and place not in seen and place not in hopeless:
                    seen.add(place)
                    path.append(move)
                    untried.append(self._moves(scope, *move, start))
            else:
                stage, last = path[-1]
                match = last if self.complete(stage) and (last.position == last.end or last is state) else None
            if match:
                found = True
                if endings:
                    endings.learn(path, match)
                yield match
            if not move:
                del path[-1], untried[-1]
        if not found:
            hopeless |= seen

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        return self._walk(scope, state, None)

    def cover(self, scope: Scope, state: State) -> Iterator[State]:
        endings = _Endings()
        for start in self.starts(scope):
            yield from self._walk(scope, replace(state, position=start), endings)

    def starts(self, scope: Scope) -> Sequence[int]:
        if (self, "starts") not in scope.memory:
            firsts = [part.starts(scope) for part, _ in self.steps(self.first)]
            everywhere = self.complete(self.first)
            scope.memory[self, "starts"] = super().starts(scope) if everywhere else sorted(set[int]().union(*firsts))
        positions: Sequence[int] = scope.memory[self, "starts"]
        return positions


class _Series(_Walk[tuple[Matcher, ...]]):
    """A stage is the parts that are left."""

    def __init__(self, parts: tuple[Matcher, ...], ordered: bool, gaps: bool) -> None:
        self.first, self.gaps, self._ordered = parts, gaps, ordered

    def steps(self, stage: tuple[Matcher, ...]) -> Iterator[tuple[Matcher, tuple[Matcher, ...]]]:
        for index, part in enumerate(stage[:1] if self._ordered else stage):
            if part not in stage[:index]:
                yield part, stage[:index] + stage[index + 1 :]

    def complete(self, stage: tuple[Matcher, ...]) -> bool:
        return not stage


class _Repeat(_Walk[int]):
    """A stage is the number of matches so far, as far as it matters."""

    def __init__(self, part: Matcher, least: int, most: int | None, gaps: bool) -> None:
        self.first, self.gaps, self._part, self._least, self._most = 0, gaps, part, least, most

    def steps(self, stage: int) -> Iterator[tuple[Matcher, int]]:
        if self._most is None:
            yield self._part, min(stage + 1, self._least)
        elif stage < self._most:
            yield self._part, stage + 1

    def complete(self, stage: int) -> bool:
        return stage >= self._least


@named
def sequence(*parts: Matcher | str, ordered: bool = True, gaps: bool = False) -> Matcher:
    """Each part once. With `gaps`, other instructions may stand between them."""
    return _Series(_matchers("a sequence", parts), ordered, gaps)


@named
def repeat(
    part: Matcher | str, times: int | None = None, *, at_least: int = 1, at_most: int | None = None, gaps: bool = False
) -> Matcher:
    """So many times, or else as often as it can while what follows still matches."""
    least, most = (at_least, at_most) if times is None else (times, times)
    check_count(least)
    if (most is not None and most < least) or (times is not None and (at_least, at_most) != (1, None)):
        raise UsageError("those bounds contradict each other; give `times`, or `at_least` and an `at_most` above it")
    return _Repeat(matcher(part), least, most, gaps)


class _Choice(Matcher):
    def __init__(self, choose: Callable[[Scope], Sequence[Matcher]]) -> None:
        self._choose = choose

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        for part in self._choose(scope):
            yield from part.advance(scope, state)

    def taking(self, scope: Scope, state: State, instruction: Instruction) -> Iterator[State]:
        for part in self._choose(scope):
            yield from part.taking(scope, state, instruction)


@named
def either(*parts: Matcher | str, **labelled: Matcher | str) -> Matcher:
    """The first that fits. A keyword labels its alternative, so `"wide" in match` tells which it was."""
    choices = _matchers("a choice", [*parts, *(matcher(part).label(name) for name, part in labelled.items())])
    return _Choice(lambda _: choices)


@named
def by_arch(choices: Mapping[int | str, Matcher | str]) -> Matcher:
    """Each matcher holds from its architecture up to the next one's."""
    table = dict(zip(map(Architecture, choices), _matchers("a table", list(choices.values())), strict=True))

    def choose(scope: Scope) -> list[Matcher]:
        cc = scope.flow.listing.cc if scope.flow.listing else None
        if cc is None:
            raise UsageError(f"the architecture of {scope} is unknown; give a kernel, or Listing.parse(text, arch=...)")
        if cc < min(table):
            raise UsageError(f"by_arch has no matcher for sm_{cc}; its first is for {min(table)}")
        return [table[max(arch for arch in table if arch <= cc)]]

    return _Choice(choose)


class _Contains(Matcher):
    def __init__(self, part: Matcher, times: int | None) -> None:
        self._part, self._times = part, times

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        # A gap before it would hide instructions from the count.
        if state.position != state.end:
            return
        if self._times is None:
            yield from (found for _, found in self._part.search(scope, state))
            return
        matches = [found for _, found in self._part.search_apart(replace(scope, nearest=None), state)]
        state = replace(state, taken=state.taken + tuple(offset for each in matches for offset in each.taken))
        if len(matches) == self._times:
            yield state.after(len(scope.code))
        elif scope.nearest:
            scope.nearest.offer(
                self, state, None, Miss(1, (f"found {len(matches)} of {self._part}, not {self._times}",))
            )


@named
def contains(part: Matcher | str, times: int | None = None) -> Matcher:
    """Somewhere in the rest of the code, block or loop; or exactly so many times there."""
    if times is not None:
        check_count(times)
    return _Contains(matcher(part), times)


class _Region(Matcher):
    """At its first instruction, a block or a loop in which each part is found."""

    def __init__(self, parts: Sequence[Matcher | str], find: Callable[[Block], Iterable[Code]]) -> None:
        self._parts, self._find = tuple(map(matcher, parts)), find

    def _holds(self, inner: Scope, parts: tuple[Matcher, ...], state: State) -> Iterator[State]:
        if not parts:
            yield state
            return
        tried = set()
        for _, found in parts[0].search(inner, state.afresh()):
            if found.ties not in tried:
                tried.add(found.ties)
                yield from self._holds(replace(inner, memory={}), parts[1:], found)

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        first = scope.at(state.position)
        block = first and scope.block_of(first)
        if scope.nearest and self._find is _loops_around and scope.flow.listing and not scope.flow.listing.loops:
            scope.nearest.offer(self, state, None, Miss(1, ("it has no loop, or its loops were unrolled",)))
        for region in self._find(block) if block else ():
            if region[0] is first:
                end = bisect.bisect_right(scope.code, region[-1].offset, key=lambda each: each.offset)
                for found in self._holds(scope.inside(region), self._parts, state):
                    yield replace(found, shared=state.shared).after(end)


class _Then(Matcher):
    """A block, and then a match at the start of one of its successors."""

    def __init__(self, first: Matcher, second: Matcher) -> None:
        self._first, self._second = first, second

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        for found in self._first.advance(scope, state):
            block = scope.block_of(scope.code[state.position])
            for successor in block.successors if block else ():
                for _, both in self._second.search(scope.inside(successor), found.afresh()):
                    yield replace(both, shared=state.shared).after(found.end)


@named
def block(*parts: Matcher | str, after: Block | None = None, then: Matcher | str | None = None) -> Matcher:
    """A basic block that has each part somewhere; that is a successor of `after`; with `then` in a successor."""
    if after is not None and not isinstance(after, Block):
        raise TypeError(f"{after!r} is no block; give one such as match.block")
    found = _Region(parts, lambda each: [each] if after is None or each in after.successors else [])
    return found if then is None else _Then(found, matcher(then))


def _loops_around(each: Block) -> Iterator[Code]:
    around = each.loop
    while around is not None:
        yield around
        around = around.parent


@named
def loop(*parts: Matcher | str) -> Matcher:
    """A loop that has each part somewhere, in itself or in a loop inside it."""
    return _Region(parts, _loops_around)


class _Span(Matcher):
    def __init__(self, measure: Callable[[Sequence[Instruction]], int | None]) -> None:
        self._measure = measure

    def advance(self, scope: Scope, state: State) -> Iterator[State]:
        rest = scope.code[state.position :]
        count = self._measure(rest) if rest else None
        if count is not None and not 0 <= count <= len(rest):
            raise UsageError(f"{self} took {count} of {len(rest)} instructions; return how many match, or None")
        taken = tuple(each.offset for each in rest[: count or 0])
        if taken and scope.used.isdisjoint(taken):
            yield replace(state, taken=state.taken + taken).after(state.position + len(taken))
        else:
            scope.missed(self, state, Miss(0, ()))


@named
def span(measure: Callable[[Sequence[Instruction]], int | None]) -> Matcher:
    """A sequence of your own: `measure` gets the instructions from here on, and returns how many match, or None."""
    return _Span(measure)
