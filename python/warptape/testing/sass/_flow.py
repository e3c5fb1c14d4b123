"""Where the value in a register comes from."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...binary import Block, Instruction, Listing, Operand
from ._operations import Operation, operation_of

_REGISTER_BYTES = 4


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
        self.memory: dict[Hashable, Any] = {}  # for patterns, each under keys of its own
        self._operations: dict[int, Operation | None] = {}
        self._writers: dict[tuple[int, str], list[Instruction]] = {}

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

    def writers(self, reader: Instruction, register: str) -> list[Instruction]:
        """The instructions whose result it may find there. One with a guard does not hide those before it."""
        if (reader.offset, register) not in self._writers:
            found, seen, pending = [], set(), self._before(reader)
            while pending:
                instruction = pending.pop()
                if instruction.offset in seen:
                    continue
                seen.add(instruction.offset)
                if register in instruction.writes:
                    found.append(instruction)
                if register not in instruction.writes or instruction.predicate:
                    pending += self._before(instruction)
            self._writers[reader.offset, register] = sorted(found, key=lambda writer: writer.offset)
        return self._writers[reader.offset, register]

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

    def history(self, reader: Instruction, register: str) -> list[tuple[Instruction, str]]:
        """Its writers and, where those are moves, theirs; each with the register that it wrote."""
        found = [(writer, register) for writer in self.writers(reader, register)]
        for writer, written in found:
            if isinstance(source := self._copied(writer, written), str):
                found += [(each, source) for each in self.writers(writer, source) if (each, source) not in found]
        return found

    def origins(self, instruction: Instruction, register: str, written: bool) -> frozenset[Hashable]:
        """Equal for registers that hold copies of one value."""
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
