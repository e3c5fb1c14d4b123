"""Matchers for machine code. docs/testing-sass.md describes them. None of it needs a GPU, or pytest.

kernel = warptape.inspect("app").kernel("saxpy", arch="sm_90")
sass.load().assert_all(kernel, sass.load(bits=128))
"""

from ._architectures import Architecture
from ._instructions import (
    InstructionMatcher,
    branch,
    guarded,
    in_loop,
    instruction,
    modifier,
    operand,
    spill,
    text,
    where,
)
from ._operands import address, capture, constant, immediate, optional, register, result_of
from ._operations import Operation
from ._patterns import ANY, Pattern, named
from ._report import MatchError
from ._search import Match, Matcher
from ._sequences import block, by_arch, contains, either, loop, repeat, sequence, span
from ._vocabulary import (
    add,
    arithmetic,
    atomic,
    cas_loop,
    convert,
    fma,
    lea,
    load,
    maximum,
    minimum,
    move,
    multiply,
    reduction,
    store,
)

__all__ = [
    "ANY",
    "Architecture",
    "InstructionMatcher",
    "Match",
    "MatchError",
    "Matcher",
    "Operation",
    "Pattern",
    "add",
    "address",
    "arithmetic",
    "atomic",
    "block",
    "branch",
    "by_arch",
    "capture",
    "cas_loop",
    "constant",
    "contains",
    "convert",
    "either",
    "fma",
    "guarded",
    "immediate",
    "in_loop",
    "instruction",
    "lea",
    "load",
    "loop",
    "maximum",
    "minimum",
    "modifier",
    "move",
    "multiply",
    "named",
    "operand",
    "optional",
    "reduction",
    "register",
    "repeat",
    "result_of",
    "sequence",
    "span",
    "spill",
    "store",
    "text",
    "where",
]
