"""What an instruction does, whichever way its architecture spells that. The spellings are the tables here."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...binary import Access, Instruction, Operand


@dataclass(frozen=True, slots=True)
class Operation:
    """A field that does not apply is None. In a type, "i" is an integer of either sign and "b" is any bits."""

    name: str
    type: str | None = None
    result: Operand | None = None
    sources: tuple[Operand, ...] = ()
    packed: bool | None = None  # two floats at once, not one
    # Of a conversion.
    source_type: str | None = None
    rounding: str | None = None
    # Of an access to memory.
    space: str | None = None
    bits: int | None = None
    address: Operand | None = None
    value: Operand | None = None  # what is stored or added
    compare: Operand | None = None
    function: str | None = None
    consistency: str | None = None
    scope: str | None = None
    read_only: bool | None = None
    # Of a wide addition, all its instructions.
    chain: tuple[Instruction, ...] = ()


class _Form(NamedTuple):
    mnemonics: str  # opcodes, each with the modifiers that it must have
    inputs: str  # "x" is a source, "*" all of them; any other word must stand there
    name: str
    type: str  # unless a modifier says otherwise


# The first row that fits counts.
_FORMS = (
    _Form("MOV UMOV MOV32I", "*", "move", "b32"),
    _Form("IMAD.MOV IMAD.U32", "RZ RZ x", "move", "b32"),
    _Form("HFMA2", "-RZ RZ x x", "move", "b32"),  # a constant, in two halves
    _Form("HADD2.F32", "*", "convert", "f32"),
    _Form("F2F F2FP F2I F2IP I2F I2FP UF2F UF2FP UF2I UI2F UI2FP", "*", "convert", "f32"),
    _Form("IADD.X IADD3.X UIADD3.X IMAD.X UIMAD.X LEA.X ULEA.X", "*", "carry", "i32"),
    _Form("IADD IADD3 UIADD3 VIADD UVIADD IADD32I", "*", "add", "i32"),
    _Form("IMAD.IADD", "x 0x1 x", "add", "i32"),
    _Form("LEA.HI ULEA.HI", "*", "other", "i32"),
    _Form("LEA ULEA", "*", "lea", "i32"),
    _Form("IMNMX UIMNMX VIMNMX VIMNMX3 UVIMNMX", "*", "min/max", "s32"),
    _Form("HFMA2", "x 1 1 x", "add", "f16"),
    _Form("HFMA2", "x x -RZ", "multiply", "f16"),
    _Form("HFMA2", "x x x -RZ", "multiply", "f16"),
    _Form("HADD2 HADD2_32I", "*", "add", "f16"),
    _Form("HMUL2 HMUL2_32I", "*", "multiply", "f16"),
    _Form("HFMA2 HFMA2_32I", "*", "fma", "f16"),
    _Form("HMNMX2 VHMNMX", "*", "min/max", "f16"),
    _Form("HSET2 HSETP2 MUFU.F16 MUFU.F16_V2", "*", "other", "f16"),
    _Form("DADD", "*", "add", "f64"),
    _Form("DMUL", "*", "multiply", "f64"),
    _Form("DFMA", "*", "fma", "f64"),
    _Form("DSETP MUFU.RCP64H MUFU.RSQ64H", "*", "other", "f64"),
    _Form("FADD FADD2 FADD32I UFADD", "*", "add", "f32"),
    _Form("FMUL FMUL2 FMUL32I UFMUL", "*", "multiply", "f32"),
    _Form("FFMA FFMA2 FFMA32I UFFMA", "*", "fma", "f32"),
    _Form("FMNMX FMNMX3 UFMNMX", "*", "min/max", "f32"),
    _Form("FSET FSETP UFSET UFSETP FCHK FRND UFRND FSWZADD FHADD FHFMA MUFU", "*", "other", "f32"),
)
ARITHMETIC = ("add", "carry", "multiply", "fma", "min", "max", "lea", "other")

FUNCTIONS = {name.upper(): name for name in ("add", "min", "max", "inc", "dec", "and", "or", "xor", "cas")}
FUNCTIONS |= {"EXCH": "exchange", "CAST": "cas", "POPC": "add"}  # ATOMS.POPC.INC adds 1 for each thread
SCOPES = {"CTA": "block", "SM": "block", "GPU": "device", "SYS": "system"}  # CTA before sm_80
CONSISTENCIES = {"STRONG": "strong", "MMIO": "mmio"}
ROUNDINGS = {"TRUNC": "zero", "RZ": "zero", "FLOOR": "down", "RM": "down", "CEIL": "up", "RP": "up"}
# The letter of an atomic's type where no modifier gives one.
_UNMARKED = {"cas": "b", "exchange": "b", "min": "u", "max": "u", "inc": "u", "dec": "u"}
# Of a conversion, by its opcode: the types of its source and its result where no modifier gives them.
_CONVERSIONS = {"F2I": ("f32", "s32"), "I2F": ("s32", "f32"), "F2F": ("f32", "f16"), "HAD": ("f16", "f32")}

_TYPE = re.compile(r"([SUF](?:8|16|32|64)|BF16|TF32|E\dM\d)(?:x\d|_V2)?")
_ONE_LANE = ("H0_H0", "H1_H1")
_PAIRS = ("FADD2", "FMUL2", "FFMA2")
_PREDICATES = ("predicate", "uniform_predicate")


def _index(forms: Sequence[_Form]) -> dict[str, list[tuple[set[str], _Form]]]:
    by_opcode: dict[str, list[tuple[set[str], _Form]]] = {}
    for form in forms:
        for opcode, *modifiers in (mnemonic.split(".") for mnemonic in form.mnemonics.split()):
            by_opcode.setdefault(opcode, []).append((set(modifiers), form))
    return by_opcode


_BY_OPCODE = _index(_FORMS)


def _word(instruction: Instruction, words: Mapping[str, str]) -> str | None:
    return next((words[modifier] for modifier in instruction.modifiers if modifier in words), None)


def _types(instruction: Instruction) -> list[str]:
    return [found[1].lower() for found in map(_TYPE.fullmatch, instruction.modifiers) if found]


def _data(instruction: Instruction, written: bool) -> list[Operand]:
    return [each for each in instruction.operands if each.written == written and each.kind not in _PREDICATES]


def _nonzero(operands: Sequence[Operand]) -> tuple[Operand, ...]:
    return tuple(operand for operand in operands if operand.register not in ("RZ", "URZ"))


def _sources(form: _Form, inputs: list[Operand]) -> tuple[Operand, ...] | None:
    if form.inputs == "*":
        return tuple(inputs)
    words = form.inputs.split()
    pairs = list(zip(words, inputs, strict=False))
    if len(words) != len(inputs) or any(word not in ("x", each.text.split(".H")[0]) for word, each in pairs):
        return None
    return tuple(each for word, each in pairs if word == "x")


def _access(instruction: Instruction, access: Access, result: Operand | None) -> Operation:
    inputs = _data(instruction, written=False)
    places = [each for each in inputs if each.kind in ("address", "constant")]
    values = tuple(each for each in inputs if each not in places)
    function = _word(instruction, FUNCTIONS)
    named = next(iter(_types(instruction)), None)
    if function and (named is None or named[0] in "su") and function not in ("min", "max"):
        named = None  # The sign makes no difference, and only some toolkits print it.
    consistency = _word(instruction, CONSISTENCIES) or ("strong" if function else "weak")
    return Operation(
        access.kind,
        named or f"{_UNMARKED.get(function, 'i') if function else 'b'}{access.bits}",
        result,
        values,
        space=access.space,
        bits=access.bits,
        address=places[-1] if places else None,
        value=values[-1 if function else 0] if values else None,
        compare=values[0] if function == "cas" and values else None,
        function=function,
        consistency=consistency,
        # Before sm_80 every weak access says SYS, which then means nothing.
        scope=None if consistency == "weak" else _word(instruction, SCOPES) or ("block" if function else None),
        read_only="CONSTANT" in instruction.modifiers,
    )


def _conversion(instruction: Instruction, operation: Operation) -> Operation:
    source, result = _CONVERSIONS[instruction.opcode.removeprefix("U")[:3]]
    types = _types(instruction)
    if _is_integer(source) != _is_integer(result):
        source = next((each for each in types if _is_integer(each) == _is_integer(source)), source)
        result = next((each for each in types if _is_integer(each) == _is_integer(result)), result)
    else:
        result, source = *types[:2], *(result, source)[len(types) :]
    rounding = _word(instruction, ROUNDINGS) or "nearest"
    return replace(operation, type=result, source_type=source, sources=_nonzero(operation.sources), rounding=rounding)


def _computation(instruction: Instruction, operation: Operation) -> Operation | None:
    name, type_, sources = operation.name, str(operation.type), operation.sources
    if name == "move" and any(each.register and (each.negated or each.inverted) for each in sources):
        return None
    if name == "move" and len(sources) == 2 and all(each.value is not None for each in sources):
        sources = (_joined(*sources),)
    if type_[0] in "bi":
        type_ = type_[0] + ("64" if "64" in instruction.modifiers else "32")
    elif not instruction.opcode.startswith("FH"):  # Those name the type of a source, and compute in f32.
        type_ = next(iter(_types(instruction)), type_)
    if name == "min/max":
        name = {"PT": "min", "!PT": "max"}.get(_selector(instruction).replace("U", ""), "other")
    if name == "add" and instruction.opcode.endswith("3") and len(_nonzero(sources)) < len(sources):
        sources = (*_nonzero(sources), *(each for each in sources if not _nonzero([each])))[:2]
    lanes = [each.suffix for each in _nonzero(sources) if each.register]
    one_lane = bool(lanes) and all(lane in _ONE_LANE for lane in lanes)
    packed = not one_lane if type_ in ("f16", "bf16") else instruction.opcode in _PAIRS
    return replace(operation, name=name, type=type_, sources=sources, packed=packed)


def _joined(high: Operand, low: Operand) -> Operand:
    """The 32-bit constant that two 16-bit floats spell."""
    try:
        value = int.from_bytes(struct.pack(">ee", high.value, low.value), "big")
    except OverflowError:
        return Operand("unknown", f"{high}, {low}")
    return Operand("integer", hex(value), value=value)


def _selector(instruction: Instruction) -> str:
    """The first predicate that it reads."""
    return next((each.text for each in instruction.operands if each.kind in _PREDICATES and not each.written), "")


def operation_of(instruction: Instruction) -> Operation | None:
    """Of this instruction alone. Flow.operation also knows the additions that take several."""
    result = next(iter(_data(instruction, written=True)), None)
    if instruction.access:
        return _access(instruction, instruction.access, result)
    for modifiers, form in _BY_OPCODE.get(instruction.opcode, ()):
        sources = _sources(form, _data(instruction, written=False))
        if sources is not None and modifiers.issubset(instruction.modifiers):
            operation = Operation(form.name, form.type, result, sources)
            return (_conversion if form.name == "convert" else _computation)(instruction, operation)
    return None


TYPES = (
    *(f"{letter}{bits}" for letter in "sui" for bits in (8, 16, 32, 64, 128)),
    *("f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "integer", "float"),
)


def _is_integer(type_: str) -> bool:
    return type_[0] in "sui"


def type_fits(wanted: str, found: str | None) -> bool:
    if found is None or wanted == found:
        return found is not None
    untyped = found[0] == "b" and found != "bf16"
    if wanted in ("integer", "float"):
        return untyped or _is_integer(found) == (wanted == "integer")
    same_width = wanted.lstrip("suifbt") == found[1:]
    either_sign = _is_integer(wanted) and _is_integer(found) and "i" in (wanted[0], found[0])
    return same_width and (untyped or either_sign)
