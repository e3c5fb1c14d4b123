"""The text of a failure: what was wanted, the nearest miss, and the listing with marks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from ...binary import Instruction
from ._patterns import Miss, State, shown

_WHOLE_LISTING = 60  # lines; of a longer one, only the surroundings of the marks are shown
_AROUND = 6
_MOST_MARKS = 8
MATCHED, MISSED = "=", ">"


class MatchError(AssertionError):
    """The code is not as a matcher's assertion says."""

    __module__ = "warptape.testing.sass"  # as a test's report names it


@dataclass
class Nearest:
    """The attempt that came furthest, and of those the one whose next instruction was most like the wanted one."""

    wanted: str = ""
    state: State | None = None
    instruction: Instruction | None = None
    miss: Miss = Miss(0, ())  # noqa: RUF009 (it is a tuple)

    def within_reach(self, state: State) -> bool:
        return self.state is None or len(state.taken) >= len(self.state.taken)

    def offer(self, wanted: object, state: State, instruction: Instruction | None, miss: Miss) -> None:
        if self.state is None or (len(state.taken), miss.likeness) > (len(self.state.taken), self.miss.likeness):
            self.wanted, self.state, self.miss = repr(wanted), state, miss
            self.instruction = instruction if miss.likeness else None

    def lines(self, whole: object) -> list[str]:
        taken = self.state.taken if self.state else ()
        lines = [f"The longest attempt matched {offsets(taken)}, marked {MATCHED}."] if taken else []
        if self.state and self.state.captures:
            lines += ["It had " + ", ".join(f"{name} = {shown(each)}" for name, each in self.state.captures.items())]
        part = "" if self.wanted in ("", repr(whole)) else f" for {self.wanted}"
        if self.instruction:
            lines.append(f"The nearest miss{part} is {self.instruction.offset:04x}, marked {MISSED}:")
            lines.append(f"    {self.instruction}")
        elif not self.miss.likeness:
            return [*lines, f"No instruction {'that may follow ' if taken else ''}comes near{part}."]
        return lines + [f"    {reason}" for reason in self.miss.reasons]

    def marks(self) -> dict[int, str]:
        marks = dict.fromkeys(self.state.taken if self.state else (), MATCHED)
        return marks | ({self.instruction.offset: MISSED} if self.instruction else {})


def offsets(all_of_them: Iterable[int]) -> str:
    texts = [f"{offset:04x}" for offset in sorted(all_of_them)]
    more = len(texts) - _MOST_MARKS
    return ", ".join(texts[:_MOST_MARKS]) + (f" and {more} more" if more > 0 else "")


def _without_padding(code: Sequence[Instruction], marks: Mapping[int, str]) -> Sequence[Instruction]:
    length = len(code)
    while length > 1 and code[length - 1].opcode == "NOP" and code[length - 1].offset not in marks:
        length -= 1
    return code[:length]


def _visible(code: Sequence[Instruction], marks: Mapping[int, str]) -> list[int]:
    marked = [index for index, instruction in enumerate(code) if instruction.offset in marks]
    if len(code) <= _WHOLE_LISTING or not marked:
        return list(range(min(len(code), _WHOLE_LISTING)))
    marked.sort(key=lambda index: marks[code[index].offset] != MISSED)
    near = {index + step for index in marked[:_MOST_MARKS] for step in range(-_AROUND, _AROUND + 1)}
    return sorted(near.intersection(range(len(code))))


def listing(code: Sequence[Instruction], marks: Mapping[int, str]) -> list[str]:
    code = _without_padding(code, marks)
    visible = _visible(code, marks)
    width = max((len(code[index].text) for index in visible), default=0)
    lines, expected = [], 0
    for index in [*visible, len(code)]:
        if index > expected:
            lines.append(f"  ....  ({index - expected} more)")
        if index < len(code):
            each = code[index]
            source = " in ".join(f"{PurePath(at.file).name}:{at.line}" for at in (each.source, each.inlined_at) if at)
            lines.append(f"{marks.get(each.offset, ' ')} {each.offset:04x}  {each.text:{width}}  {source}".rstrip())
        expected = index + 1
    return lines
