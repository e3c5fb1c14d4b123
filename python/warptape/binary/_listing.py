"""A kernel's code: its instructions, blocks and loops."""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from .. import _reading
from ..errors import UsageError
from ._instructions import Access, Instruction

# enum wt_inspection_format
_PAGE, _JSON, _DOT, _MERMAID = range(4)
_BARRIERS = 6


def encoded(text: str | os.PathLike[str] | None) -> bytes | None:
    return None if text is None else os.fsencode(text)


def cc_of(arch: str) -> int:
    return int(re.sub(r"\D", "", arch))


@dataclass(frozen=True, slots=True)
class Mix:
    """Counts of code, not of what a run executes."""

    instructions: int
    unparsed: int
    categories: Mapping[str, int]
    opcodes: Mapping[str, int]
    accesses: Mapping[Access, int]
    read_only_loads: int
    spill_stores: int | None = None  # None if the compiler's marks are not known
    spill_loads: int | None = None


@dataclass(frozen=True, slots=True)
class RegisterUse:
    span: int  # the highest index, plus 1
    used: int  # how many are ever live
    peak: int  # the most at once
    peak_offset: int | None = None


class Code(Sequence[Instruction]):
    """Instructions by rising offset. A slice of them is a tuple."""

    instructions: tuple[Instruction, ...]

    @overload
    def __getitem__(self, index: int) -> Instruction: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Instruction, ...]: ...
    def __getitem__(self, index: int | slice) -> Instruction | tuple[Instruction, ...]:
        return self.instructions[index]

    def __len__(self) -> int:
        return len(self.instructions)

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    def __str__(self) -> str:
        return "\n".join(f"{instruction.offset:04x}  {instruction}" for instruction in self)

    def rows(self) -> list[dict[str, str | int | None]]:
        """For a data frame. Each barrier has a column, which says "wait", "write" or "read"."""
        return [_row(instruction) for instruction in self]

    def _repr_html_(self) -> str:
        rows = self.rows()
        head = "".join(f"<th>{title}</th>" for title in rows[0])
        cells = [[f"{row['offset']:04x}", *list(row.values())[1:]] for row in rows]
        cell = '<td style="text-align: left; font-family: monospace">{}</td>'
        body = ("".join(cell.format("" if text is None else html.escape(str(text))) for text in row) for row in cells)
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in (head, *body)) + "</table>"


def _row(instruction: Instruction) -> dict[str, str | int | None]:
    control = instruction.control
    row: dict[str, str | int | None] = {"offset": instruction.offset, "text": instruction.text}
    row["stall"], row["yield"] = (control.stall, control.yield_bit) if control else (None, None)
    uses = {"wait": control.waits, "write": [control.write_barrier], "read": [control.read_barrier]} if control else {}
    for barrier in range(_BARRIERS):
        row[f"barrier_{barrier}"] = " ".join(use for use, barriers in uses.items() if barrier in barriers) or None
    row["source"] = str(instruction.source) if instruction.source else None
    return row


class Block(Code):
    """A basic block. A call does not end one."""

    def __init__(self, listing: Listing, number: int, data: dict[str, Any]) -> None:
        self.listing = listing
        self.number = number  # its place in the listing's blocks
        self.offset: int = data["offset"]
        self.guessed: bool = data.get("guessed", False)  # its successors, after an indirect branch
        self.instructions = listing[data["first"] : data["first"] + data["count"]]
        self.predecessors: tuple[Block, ...] = ()
        self._data = data

    @cached_property
    def successors(self) -> tuple[Block, ...]:
        """A branch's target comes before the next block."""
        return tuple(self.listing.blocks[index] for index in self._data["successors"])

    @property
    def function(self) -> Block:
        """The first block of the kernel, or of the called function that this one is in."""
        return self.listing.blocks[int(self._data["function"])]

    @property
    def loop(self) -> Loop | None:
        """The innermost one."""
        return self.listing.loops[self._data["loop"]] if "loop" in self._data else None

    def __repr__(self) -> str:
        return f"<Block at {self.offset:04x}, {len(self)} instructions>"


class Loop(Code):
    """Its blocks and instructions include those of the loops inside it."""

    def __init__(self, listing: Listing, data: dict[str, Any], parent: Loop | None) -> None:
        self.listing = listing
        self.header: Block = listing.blocks[data["header"]]
        self.parent = parent
        self.depth: int = data["depth"]
        self.blocks: tuple[Block, ...] = ()
        self.instructions = ()

    def __repr__(self) -> str:
        return f"<Loop at {self.header.offset:04x}, {len(self)} instructions>"


class Listing(Code):
    """From Kernel.sass(), or from text."""

    def __init__(self, inspection: _reading.Inspection, index: int, data: dict[str, Any]) -> None:
        self._inspection, self._index = inspection, index
        self.name: str = data["name"]
        self.symbol: str = data["symbol"]
        self.arch: str | None = data.get("arch")
        self.instructions = tuple(map(Instruction._from_json, data["instructions"]))
        self.blocks = tuple(Block(self, number, block) for number, block in enumerate(data["blocks"]))
        for block in self.blocks:
            for successor in block.successors:
                successor.predecessors += (block,)
        self.loops = self._gather_loops(data["loops"], data["blocks"])
        self.liveness = {prefix: RegisterUse(**use) for prefix, use in data["liveness"].items()}
        accesses = {Access(row["kind"], row["space"], row["bits"]): row["count"] for row in data["mix"]["accesses"]}
        self.mix = Mix(**data["mix"] | {"accesses": accesses})

    def _gather_loops(self, rows: list[dict[str, Any]], blocks: list[dict[str, Any]]) -> tuple[Loop, ...]:
        loops: list[Loop] = []
        for row in rows:
            loops.append(Loop(self, row, loops[row["parent"]] if "parent" in row else None))
        for block, row in zip(self.blocks, blocks, strict=True):
            loop = loops[row["loop"]] if "loop" in row else None
            while loop is not None:
                loop.blocks += (block,)
                loop.instructions += block.instructions
                loop = loop.parent
        return tuple(loops)

    @classmethod
    def parse(cls, text: str, *, name: str | None = None, arch: str | None = None) -> Listing:
        """Reads one function from what cuobjdump or nvdisasm printed, or from bare instructions, one a line.

        `name` and `arch` choose among several. Where the text gives no architecture, `arch` supplies it.
        """
        inspection = _reading.inspect(b"the text", text.encode(), encoded(name), encoded(arch), None)
        found = json.loads(_reading.inspection_summary(inspection, False, 0, 0, None))["kernels"]
        exact = [i for i, kernel in enumerate(found) if name in (kernel["name"], kernel["symbol"])]
        if len(exact or found) > 1:
            names = ", ".join(f"{kernel['name']} for {kernel.get('arch', 'any GPU')}" for kernel in found[:8])
            raise UsageError(f"the text has {len(found)} functions ({names}); choose one with `name` and `arch`")
        return cls._load(inspection, exact or [0])[0]

    @classmethod
    def _load(cls, inspection: _reading.Inspection, indices: Sequence[int]) -> list[Listing]:
        kernels = json.loads(_reading.inspection_sass(inspection, _JSON, tuple(indices)))["kernels"]
        return [cls(inspection, index, data) for index, data in zip(indices, kernels, strict=True)]

    @property
    def cc(self) -> int | None:
        """90 for sm_90 and sm_90a."""
        return cc_of(self.arch) if self.arch else None

    def dot(self) -> str:
        """The control-flow graph, for Graphviz."""
        return _reading.inspection_sass(self._inspection, _DOT, (self._index,))

    def mermaid(self) -> str:
        return _reading.inspection_sass(self._inspection, _MERMAID, (self._index,))

    def __str__(self) -> str:
        """What `warptape inspect --sass` prints."""
        return _reading.inspection_sass(self._inspection, _PAGE, (self._index,))

    def __repr__(self) -> str:
        return f"<Listing of {self.name or 'code'} for {self.arch or 'any GPU'}, {len(self)} instructions>"
