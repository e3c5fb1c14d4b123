"""Where the value in a register comes from."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from ...binary import Block, Instruction, Listing, Operand
from ._operations import Operation, operation_of

_REGISTER_BYTES = 4
_ENTRY = -1  # in place of a writer's offset: the value that the register had when its function began


def _carries(instruction: Instruction) -> set[str]:
    return {name for name in instruction.writes if "P" in name}


def _names(operands: Sequence[Operand]) -> list[str]:
    return [operand.text.replace(".reuse", "") for operand in operands]


class Flow:
    """Of a listing. Any other instructions are taken to run one after the other."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self.code = code
        self.listing = code if isinstance(code, Listing) else None
        self._indices = {instruction.offset: index for index, instruction in enumerate(code)}
        blocks = self.listing.blocks if self.listing else ()
        self._blocks = {instruction.offset: block for block in blocks for instruction in block}
        self._operations: dict[int, Operation | None] = {}
        self._reaching: dict[tuple[int, str], frozenset[int]] = {}
        self._origins: dict[tuple[int, str, bool], frozenset[Hashable]] = {}
        self._returns: dict[float | None, list[Instruction]] = {}  # by the offset of their function
        for block in blocks:
            if block[-1].opcode == "RET":
                self._returns.setdefault(block.function.offset, []).append(block[-1])

    def index(self, offset: int) -> int:
        return self._indices[offset]

    def at(self, offset: int) -> Instruction:
        return self.code[self._indices[offset]]

    def block_of(self, instruction: Instruction) -> Block | None:
        return self._blocks.get(instruction.offset)

    def _before(self, instruction: Instruction) -> list[Instruction]:
        block, index = self.block_of(instruction), self._indices[instruction.offset]
        if block and block[0] is instruction:
            return [predecessor[-1] for predecessor in block.predecessors]
        return [self.code[index - 1]] if index else []

    def _along(self, instruction: Instruction, step: int) -> Iterator[Instruction]:
        """Those after it in its block, or with a step of -1 those before it."""
        index = self._indices[instruction.offset] + step
        while 0 <= index < len(self.code) and self.block_of(self.code[index]) is self.block_of(instruction):
            yield self.code[index]
            index += step

    def _left_by(self, instruction: Instruction, register: str) -> frozenset[int]:
        """The writers that it leaves in the register, itself or by a call; and _ENTRY if the old value may last."""
        left = frozenset([instruction.offset if register in instruction.writes else _ENTRY])
        if instruction.opcode == "CALL" and len(instruction.operands) == 1 and _ENTRY in left:
            returns = self._returns.get(instruction.operands[0].value, ())
            left = frozenset[int]().union(*(self._reach(each, register) for each in returns)) or left
        return left | {_ENTRY} if instruction.predicate else left

    def _skip_back(self, instruction: Instruction, register: str) -> Instruction:
        """The first of its block that finds the same in that register."""
        block, index = self.block_of(instruction), self._indices[instruction.offset]
        first = self._indices[block.offset] if block else 0
        for stops in (self._changes.get(register, []), self._changes.get("CALL", [])):
            if count := bisect.bisect_left(stops, index):
                first = max(first, stops[count - 1] + 1)
        return self.code[first]

    @functools.cached_property
    def _changes(self) -> dict[str, list[int]]:
        """The indices of each register's writers, and under "CALL" those of the calls."""
        changes: dict[str, list[int]] = {}
        for index, each in enumerate(self.code):
            for name in each.writes | ({each.opcode} & {"CALL"}):
                changes.setdefault(name, []).append(index)
        return changes

    def _reach(self, reader: Instruction, register: str) -> frozenset[int]:
        """The offsets of the writers whose result it may find there."""
        if (reader.offset, register) in self._reaching:
            return self._reaching[reader.offset, register]
        self._reaching[reader.offset, register] = frozenset()  # for a function that calls itself
        found, seen, pending = set[int](), set[int](), [reader]
        while pending:
            after = pending.pop()
            if after is not reader and (known := self._reaching.get((after.offset, register))):
                found |= known
                continue
            block = self.block_of(after)
            if after is (block.function[0] if block else self.code[0]):
                found.add(_ENTRY)
            for instruction in self._before(after):
                if instruction.offset not in seen:
                    seen.add(instruction.offset)
                    left = self._left_by(instruction, register)
                    found |= left - {_ENTRY}
                    pending += [self._skip_back(instruction, register)] if _ENTRY in left else []
        self._reaching[reader.offset, register] = frozenset(found)
        return frozenset(found)

    def writers(self, reader: Instruction, register: str) -> list[Instruction]:
        """The instructions whose result it may find there. One with a guard does not hide those before it."""
        return [self.at(offset) for offset in sorted(self._reach(reader, register) - {_ENTRY})]

    def source(self, writer: Instruction, register: str) -> str | None:
        """The register of which it made this one a copy, unless that was never written."""
        source = self._copied(writer, register)
        return source if isinstance(source, str) and self.writers(writer, source) else None

    def _copied(self, writer: Instruction, register: str) -> str | tuple[int | None, int] | None:
        """The register, or the bank and offset of the constant, of which it made this one a copy."""
        operation = self.operation(writer)
        if not operation or not operation.result or register not in operation.result.registers:
            return None
        source = operation.sources[0] if operation.name == "move" and operation.sources else operation.address
        part = operation.result.registers.index(register)
        if source and source.kind == "constant" and not source.registers:
            return source.bank, (source.offset or 0) + part * _REGISTER_BYTES
        return source.registers[part] if source and source.register and part < len(source.registers) else None

    def history(
        self, reader: Instruction, register: str, until: Callable[[Instruction], bool] = lambda _: False
    ) -> list[tuple[Instruction, str]]:
        """Its writers and, where those are moves that `until` does not stop at, theirs; each with what it wrote."""
        found, seen, pending = [], set(), [(reader, register)]
        for each, name in pending:
            for writer in self.writers(each, name):
                if (writer.offset, name) not in seen:
                    seen.add((writer.offset, name))
                    found.append((writer, name))
                    if (source := self.source(writer, name)) and not until(writer):
                        pending.append((writer, source))
        return found

    def origins(self, instruction: Instruction, register: str, written: bool) -> frozenset[Hashable]:
        """Equal for registers that hold copies of one value."""
        key = instruction.offset, register, written
        if key not in self._origins:
            self._origins[key] = self._find_origins(instruction, register, written)
        return self._origins[key]

    def _find_origins(self, instruction: Instruction, register: str, written: bool) -> frozenset[Hashable]:
        steps = [(instruction, register)] if written else self.history(instruction, register)
        origins: set[Hashable] = set()
        for writer, name in steps:
            source = self._copied(writer, name)
            if not isinstance(source, str):
                origins.add(source or (writer.offset, name))
            elif written:
                origins |= self.origins(writer, source, written=False)
            elif not self.writers(writer, source):
                origins.add(source)
        return frozenset(origins or [register])

    def operation(self, instruction: Instruction) -> Operation | None:
        if instruction.offset not in self._operations:
            operation = operation_of(instruction)
            if operation and operation.name == "add" and operation.type in ("i32", "i64"):
                operation = self._whole_addition(instruction, operation)
            self._operations[instruction.offset] = operation
        return self._operations[instruction.offset]

    def head(self, instruction: Instruction) -> Instruction:
        """The one that stands for the wide addition of which this is a part, or else itself."""
        operation = self.operation(instruction)
        if operation and operation.name == "carry":
            for other in itertools.chain(self._along(instruction, -1), self._along(instruction, 1)):
                if (whole := self.operation(other)) and any(link is instruction for link in whole.chain):
                    return other
        return instruction

    def _whole_addition(self, first: Instruction, operation: Operation) -> Operation:
        """An addition whose carry goes on is as wide as its chain."""
        twin = self._twin(first, operation)
        if twin and not _carries(first):
            return replace(operation, name="carry")
        chain = [first]
        while link := self._carried_to(chain[-1]):
            chain.append(link)
        bits = sum(64 if "64" in link.modifiers else 32 for link in chain)
        if twin:
            chain.append(twin)
            operation = replace(operation, result=twin.operands[0])
        return replace(operation, type=f"i{bits}", chain=tuple(chain))

    def _carried_to(self, instruction: Instruction) -> Instruction | None:
        carries = _carries(instruction)
        for later in self._along(instruction, 1):
            if not carries:
                break
            if carries & later.reads and (operation := operation_of(later)) and operation.name == "carry":
                return later
            carries -= later.writes
        return None

    def _twin(self, instruction: Instruction, operation: Operation) -> Instruction | None:
        """sm_120 makes the low half of a 128-bit sum twice: once for the sum, and once for nothing but its carry."""
        if operation.type != "i64":
            return None
        for step in (1, -1):
            for other in self._along(instruction, step):
                same = operation_of(other) if other.mnemonic == instruction.mnemonic else None
                if same and _names(same.sources) == _names(operation.sources):
                    only_carry = [each.writes == _carries(each) for each in (instruction, other)]
                    if only_carry[0] != only_carry[1]:
                        return other
                if other.writes & instruction.reads:
                    break
        return None


@functools.lru_cache(maxsize=2)
def flow_of(listing: Listing) -> Flow:
    """A test asks several things about one kernel, and a failure searches it twice."""
    return Flow(listing)
