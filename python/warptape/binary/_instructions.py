"""Instructions and their parts. docs/sass.md defines each field, as a key of `warptape inspect --sass --json`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

OperandKind = Literal[
    "register", "predicate", "uniform_register", "uniform_predicate", "special", "barrier", "integer", "real",
    "constant", "address", "target", "symbol", "keyword", "unknown",
]  # fmt: skip

_PREFIXES = {"register": "R", "predicate": "P", "uniform_register": "UR", "uniform_predicate": "UP"}


@lru_cache(maxsize=4096)
def _expand(ranges: str) -> frozenset[str]:
    found = re.findall(r"([A-Z]+)(\d+)(?:-[A-Z]+(\d+))?", ranges)
    return frozenset(f"{prefix}{i}" for prefix, first, last in found for i in range(int(first), int(last or first) + 1))


@dataclass(frozen=True, slots=True)
class Operand:
    """One operand, or a register inside an address. A field that its kind lacks is None."""

    kind: OperandKind
    text: str
    index: int | None = None  # of a register or a barrier; None for RZ, URZ, PT and UPT
    count: int = 0  # registers in a row, as a wide operand names only its first
    value: int | float | None = None  # of an immediate, or the offset of a target
    name: str | None = None  # a symbol, a label, or what stands before brackets: "desc", "c", "tmem"
    suffix: str | None = None  # "H0_H0"
    negated: bool = False
    inverted: bool = False  # ! or ~
    absolute: bool = False
    reuse: bool = False
    written: bool = False
    # Of an address or a constant.
    bank: int | None = None
    descriptor: Operand | None = None
    base: Operand | None = None
    uniform: Operand | None = None
    stride: int | None = None
    offset: int | None = None

    @property
    def register(self) -> str | None:
        """ "R4" for `-|R4|.reuse`, and "RZ" or "PT" for those. None if it is no register."""
        prefix = _PREFIXES.get(self.kind)
        if prefix is None:
            return None
        return f"{prefix}{self.index}" if self.index is not None else prefix + ("T" if "P" in prefix else "Z")

    @property
    def registers(self) -> tuple[str, ...]:
        """All that it covers, such as ("R4", "R5"), or all that an address reads. Never RZ or PT."""
        if self.kind in _PREFIXES and self.index is not None:
            return tuple(f"{_PREFIXES[self.kind]}{self.index + i}" for i in range(self.count))
        return tuple(name for part in (self.descriptor, self.base, self.uniform) if part for name in part.registers)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Operand {self.kind} {self.text}>"

    @classmethod
    def _from_json(cls, data: dict[str, Any]) -> Operand:
        parts: dict[str, Any] = {key: cls._from_json(part) for key, part in data.items() if isinstance(part, dict)}
        if data["kind"] == "real":  # JSON has no infinity and no NaN.
            parts["value"] = float(data["value"] if "value" in data else re.sub("[QS]", "", data["text"]))
        return cls(**data | parts)


@dataclass(frozen=True, slots=True)
class Control:
    """What the scheduler is told about an instruction."""

    stall: int
    yield_bit: int
    waits: tuple[int, ...]  # the barriers, 0 to 5, that it waits for
    reuse: tuple[int, ...]  # operand slots, 0 to 3
    write_barrier: int | None = None
    read_barrier: int | None = None


@dataclass(frozen=True, slots=True)
class Access:
    kind: Literal["load", "store", "atomic", "reduction"]
    space: Literal["generic", "global", "shared", "local", "constant"]
    bits: int


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, repr=False)
class Instruction:
    offset: int
    text: str
    predicate: Operand | None  # its guard; `inverted` for @!P0
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    category: str | None
    access: Access | None
    spill: bool
    unparsed: bool
    encoding: int | None  # all 128 bits
    control: Control | None
    source: SourceLine | None
    inlined_at: SourceLine | None
    _ranges: tuple[str, str, str] = field(compare=False)

    @property
    def mnemonic(self) -> str:
        """The opcode with its modifiers: "LDG.E.128"."""
        return ".".join((self.opcode, *self.modifiers))

    @cached_property
    def reads(self) -> frozenset[str]:
        """Registers, such as {"R4", "R5", "P0"}."""
        return _expand(self._ranges[0])

    @cached_property
    def writes(self) -> frozenset[str]:
        return _expand(self._ranges[1])

    @cached_property
    def live(self) -> frozenset[str]:
        """The registers that it reads or writes, or that a later instruction needs."""
        return _expand(self._ranges[2])

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self.offset:04x} {self.text}>"

    @classmethod
    def _from_json(cls, data: dict[str, Any]) -> Instruction:
        control = data.get("control")
        return cls(
            offset=data["offset"],
            text=data["text"],
            predicate=Operand._from_json(data["predicate"]) if "predicate" in data else None,
            opcode=data["opcode"],
            modifiers=tuple(data["modifiers"]),
            operands=tuple(map(Operand._from_json, data["operands"])),
            category=data.get("category"),
            access=Access(**data["access"]) if "access" in data else None,
            spill=data.get("spill", False),
            unparsed=data.get("unparsed", False),
            encoding=int(data["encoding"], 16) if "encoding" in data else None,
            control=control and Control(**control | {key: tuple(control[key]) for key in ("waits", "reuse")}),
            source=SourceLine(**data["source"]) if "source" in data else None,
            inlined_at=SourceLine(**data["inlined_at"]) if "inlined_at" in data else None,
            _ranges=(data["reads"], data["writes"], data["live"]),
        )
