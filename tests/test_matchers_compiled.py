"""The matchers of operations against what nvcc makes of matchers/operations.cu.

Each must be in the kernels of its row, and in no other kernel of its group. WARPTAPE_TEST_ARCHES="75 80 86 89 90 100
120" tries more architectures than the usual three.
"""

import fnmatch
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "matchers/operations.cu"
ARCHES = [int(cc) for cc in os.environ.get("WARPTAPE_TEST_ARCHES", "75 90 120").split()]


@pytest.fixture(scope="module", params=[pytest.param(cc, marks=pytest.mark.xdist_group(f"sm_{cc}")) for cc in ARCHES])
def kernels(request, warptape, tmp_path_factory):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or pytest.skip("needs nvcc")
    cubin = tmp_path_factory.mktemp("matchers") / "operations.cubin"
    subprocess.run([nvcc, "-cubin", f"-arch=sm_{request.param}", SOURCE, "-o", cubin], check=True)
    return {listing.name: listing for listing in warptape.inspect(cubin).sass()}


@pytest.fixture
def cc(kernels):
    return kernels["copy_32"].cc


def check(kernels, group, rows):
    def chosen(globs):
        return {name for name in kernels for glob in globs.split() if fnmatch.fnmatch(name, glob)}

    found = {repr(matcher): {name for name in chosen(group) if matcher.find(kernels[name])} for matcher, _ in rows}
    assert found == {repr(matcher): chosen(names) for matcher, names in rows}


def test_loads_and_stores(sass, kernels, cc):
    widest = sass.Architecture(cc).widest_access("13.0")
    tile = sass.address(offset=4)
    rows = [
        (sass.load(bits=8, type="u8"), "copy_u8"),
        (sass.load(type="s8"), ""),
        (sass.load(bits=16, type="s16"), "copy_s16"),
        (sass.load(bits=64), "copy_64"),
        (sass.load(bits=128), "copy_128" if widest == 256 else "copy_128 copy_256"),
        (sass.load(bits=256), "copy_256" if widest == 256 else ""),
        (sass.store(bits=256), "copy_256" if widest == 256 else ""),
        (sass.store(bits=8), "copy_u8"),
        (sass.store(bits=64), "copy_64 copy_constant"),
        (sass.load(read_only=True), "copy_read_only"),
        (sass.load(consistency="strong", scope="system"), "copy_volatile"),
        (sass.load("generic"), "copy_generic"),
        (sass.store("generic"), "copy_generic"),
        (sass.load("shared", address=tile), "copy_shared"),
        (sass.store("shared", value=sass.result_of(sass.load())), "copy_shared"),
        (sass.load("local") | sass.store("local"), "copy_local"),
        (sass.load("constant", 64, address=sass.constant(bank=3, base=sass.register("R"))), "copy_constant"),
    ]
    check(kernels, "copy_*", rows)


def test_atomics_and_reductions(sass, kernels):
    rows = [
        (sass.reduction(), "reduce_*"),
        (sass.atomic(), "atomic_*"),
        (sass.reduction("add", "s32", scope="device", consistency="strong"), "reduce_s32 reduce_u32"),
        (sass.reduction("add", "u64"), "reduce_u64"),
        (sass.reduction("add", "f32"), "reduce_f32"),
        (sass.reduction("add", "f64"), "reduce_f64"),
        (sass.reduction("max", "s32"), "reduce_max_s32"),
        (sass.reduction("max", "u32"), "reduce_max_u32"),
        (sass.reduction("min", "s64"), "reduce_min_s64"),
        (sass.reduction("or"), "reduce_or"),
        (sass.reduction(scope="block"), "reduce_block"),
        (sass.reduction(scope="system"), "reduce_system"),
        (sass.atomic("add", "s32", space="global"), "atomic_s32"),
        (sass.atomic("add", "f32"), "atomic_f32"),
        (sass.atomic("add", "f16"), "atomic_f16x2"),
        (sass.atomic("exchange", "f64"), "atomic_exchange"),
        (sass.atomic("cas", space="global", value=sass.result_of(sass.move(source=7))), "atomic_cas"),
        (sass.atomic("max", "s32", space="generic"), "atomic_generic"),
        (sass.atomic("add", space="shared", scope="block"), "atomic_shared"),
    ]
    check(kernels, "reduce_* atomic_*", rows)


def test_floating_point(sass, kernels, cc):
    native = cc >= 80
    rows = [
        (sass.add("f32"), "add_f32"),
        (sass.add("f64"), "add_f64"),
        (sass.multiply("f32"), "multiply_f32"),
        (sass.fma("f64"), "fma_f64"),
        (sass.add("f16", packed=False), "add_f16"),
        (sass.add("f16", packed=True), "add_f16x2"),
        (sass.multiply("f16", packed=False), "multiply_f16"),
        (sass.multiply("f16", packed=True), "multiply_f16x2"),
        (sass.fma("f16", packed=False), "fma_f16"),
        (sass.fma("f16", packed=True), "fma_f16x2"),
        (sass.maximum("f16", packed=False), "max_f16" if native else ""),
        (sass.minimum("f16", packed=True), "min_f16x2" if native else ""),
        (sass.maximum("f32"), "max_f32" if native else "max_f32 max_f16"),
        (sass.arithmetic("f32"), "add_f32 multiply_f32 max_f32" + ("" if native else " max_f16 min_f16x2")),
    ]
    check(kernels, "add_f* multiply_* fma_* max_* min_* move_32", rows)
    sass.arithmetic("f16").assert_none(kernels["add_bf16x2"])
    sass.add("bf16").assert_count(kernels["add_bf16x2"], int(native))


def test_integers(sass, kernels):
    loaded = sass.result_of(sass.load())
    rows = [
        (sass.add("s32", sources=(loaded, loaded)), "add_32 subtract_32"),
        (sass.add("s32", sources=(sass.register(negated=True), loaded)), "subtract_32"),
        (sass.add("s32", sources=(5, loaded)), "add_immediate"),
        (sass.add("s32", sources=(loaded, loaded, loaded)), "add_three"),
        (sass.add("s64"), "add_64 add_two_64"),
        (sass.contains(sass.add("s64"), times=2), "add_two_64"),
        (sass.store(value=sass.result_of(sass.add("s128"))), "add_128"),
        (sass.lea(index=loaded, base=loaded, shift=3), "shift_add"),
        (sass.store(value=sass.result_of(sass.move(source=42))), "move_32"),
    ]
    check(kernels, "add_[0-9]* add_t* add_immediate subtract_32 shift_add move_32", rows)
    assert len(sass.add("integer").assert_one(kernels["add_128"]).instructions) >= 3


def test_conversions(sass, kernels):
    rows = [(sass.convert(*name.split("_to_")), name) for name in kernels if "_to_" in name]
    rows.append((sass.convert("float", "integer", rounding="zero"), "f*_to_[su]*"))
    rows.append((sass.convert(rounding="nearest"), "*_to_f*"))
    check(kernels, "*_to_* add_f16", rows)


def test_compare_and_swap_loops(sass, kernels):
    rows = [
        (sass.cas_loop(), "loop_*"),
        (sass.cas_loop(scope="system"), ""),
        (sass.cas_loop(sass.add("f32"), bits=32), "loop_f32 loop_uniform"),
        (sass.cas_loop(sass.repeat(sass.add("f32"), 2, gaps=True)), "loop_complex"),
        (sass.cas_loop(sass.add("f64")), "loop_f64"),
        (sass.cas_loop(sass.add("s128"), bits=128), "loop_128"),
        (sass.loop(sass.atomic("cas"), sass.add("f32")), "loop_f32 loop_uniform loop_complex loop_lock"),
        (sass.block(sass.load(), then=sass.atomic("cas")), "loop_*"),
    ]
    check(kernels, "loop_* atomic_cas", rows)
    found = sass.cas_loop(sass.add("f64")).assert_one(kernels["loop_f64"])
    opcodes = [each.instruction.opcode for each in (found["load"], found["operation"], found)]
    assert opcodes == ["LDG", "DADD", "ATOMG"]
