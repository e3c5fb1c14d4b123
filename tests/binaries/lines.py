"""Compiles a Triton kernel without a GPU, into the file that the argument names."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def squared(x):
    return x * x


@triton.jit
def square(out, values):
    x = tl.load(values + tl.arange(0, 128))
    tl.store(out + tl.arange(0, 128), squared(x))


source = triton.compiler.ASTSource(square, {"out": "*fp32", "values": "*fp32"})
Path(sys.argv[1]).write_bytes(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"])
