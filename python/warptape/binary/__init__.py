"""CUDA binaries, as `warptape inspect` sees them: images, kernels and their machine code. None of it needs a GPU.

kernel = warptape.inspect("app").kernel("saxpy", arch="sm_90")
loads = [i for i in kernel.sass() if i.opcode == "LDG"]
"""

from ._binary import Binary, Image, Kernel, inspect
from ._facts import Attribute, Compatibility, KernelName, Note, Occupancy, Parameter, Symbol
from ._instructions import Access, Control, Instruction, Operand, OperandKind, SourceLine
from ._listing import Block, Code, Listing, Loop, Mix, RegisterUse

__all__ = [
    "Access",
    "Attribute",
    "Binary",
    "Block",
    "Code",
    "Compatibility",
    "Control",
    "Image",
    "Instruction",
    "Kernel",
    "KernelName",
    "Listing",
    "Loop",
    "Mix",
    "Note",
    "Occupancy",
    "Operand",
    "OperandKind",
    "Parameter",
    "RegisterUse",
    "SourceLine",
    "Symbol",
    "inspect",
]
