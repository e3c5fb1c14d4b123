"""The algebra of warptape.testing.sass, on code written here. test_matchers_compiled.py has what nvcc makes."""

import math
import re
from pathlib import Path

import pytest

SUM = "LDG.E R0, [R2.64]; LDG.E.64 R4, [R2.64+0x8]; NOP; @P0 FADD.FTZ R6, R0, -R4.reuse; STG.E [R2.64], R6; EXIT"
NESTED = """
    LDG.E R0, [R2.64]; @P0 BRA `(.done)
    .outer:; LDS R1, [R7]
    .inner:; FADD R0, R0, R1; @P1 BRA `(.inner)
    STS [R7], R0; @P2 BRA `(.outer)
    .done:; STG.E [R2.64], R0; EXIT
"""
SWAP = """
    LDG.E R4, desc[UR4][R2.64]
    .again:; FADD R6, R4, 1; MOV R5, R6; ATOMG.E.CAS.STRONG.GPU PT, R5, [R2], R4, R5
    ISETP.NE.AND P0, PT, R5, R4, PT; MOV R4, R5; @P0 BRA `(.again); EXIT
"""


@pytest.fixture
def code(warptape, sass):
    from warptape.binary import Listing

    return lambda text, arch="sm_90": Listing.parse(text.replace(";", "\n"), arch=arch)


def starts(matcher, listing):
    return [match.start for match in matcher.find_all(listing)]


def failure(assertion, *arguments):
    with pytest.raises(AssertionError) as caught:
        assertion(*arguments)
    return str(caught.value)


def test_instructions_by_their_text(sass, code):
    instruction, operand, modifier = sass.instruction, sass.operand, sass.modifier
    for matcher, expected in [
        (instruction(), [0, 1, 2, 3, 4, 5]),
        (instruction("LD"), []),
        (instruction("LDG.64"), [1]),
        (instruction("LDG.6"), []),
        (instruction("LDG.64.E"), []),
        (instruction("LDG.E", exact=True), [0]),
        (instruction("LDG.E.64?", exact=True), [0, 1]),
        (instruction("FADD", "R6", "R0", "-R4"), [3]),
        (instruction("FADD", "R6", "R0", "R4"), []),
        (instruction("FADD", "R6", "R0"), []),
        (instruction("FADD", "R6", ...), [3]),
        (instruction("FADD", "R6", sass.optional("PT"), sass.optional("R0"), sass.ANY), [3]),
        (modifier("E") & ~instruction("LDG"), [4]),
        (modifier("E", at=-1) | "EXIT", [0, 4, 5]),
        (modifier("64", at=1), [1]),
        (operand("R6"), [3, 4]),
        (operand("R6", at=0), [3]),
        (operand({"R0", "R4"}, at=-2), [0, 1, 3]),
        (operand("R0") & operand("R6"), [3]),
        (operand(re.compile(r"-R\d")), [3]),
        (operand(sass.address(offset=lambda offset: offset > 4)), [1]),
        (operand(sass.address(base="R2", offset=0)), [0, 4]),
        (sass.guarded(), [3]),
        (sass.guarded("!P0"), []),
        (instruction("FADD") & ~sass.guarded(), []),
        (sass.text(r"(LD|ST)G\.E "), [0, 4]),
        (sass.text("FADD"), []),
    ]:
        assert starts(matcher, code(SUM)) == expected, matcher


def test_operands(sass):
    register, address = sass.register, sass.address
    for pattern, fits, does_not in [
        (register("R", 4), "R4.reuse", "UR4"),
        (register("UR", None), "URZ", "UR0"),
        (register("P", inverted=True), "!PT", "PT"),
        (register(negated=True, absolute=True), "-|R1|", "-R1"),
        (register(reuse=True), "R1.reuse", "R1"),
        (register(suffix="H0_H0"), "R1.H0_H0", "R1.H1_H1"),
        (register() & ~register(index=None), "UR1", "RZ"),
        (sass.immediate(1.5) | 16, "0x10", "0x11"),
        (sass.immediate(-math.inf), "-INF", "+INF"),
        (sass.immediate(math.nan), "+QNAN", "1"),
        (sass.constant(0, 0x210), "c[0x0][0x210]", "c[0x3][0x210]"),
        (sass.constant(base="R2"), "c[0x3][R2+0x4]", "c[0x3][0x4]"),
        (address("R2", -16, descriptor="UR4"), "desc[UR4][R2.64+-0x10]", "[R2.64+-0x10]"),
        (address("R2", uniform="UR4"), "[R2.U32+UR4]", "[R2.64]"),
        (address(stride=4), "[R2.X4]", "[R2]"),
        (address(None, 16), "[0x10]", "[R1+0x10]"),
        (address("RZ"), "[RZ]", "RZ"),
    ]:
        matcher = sass.operand(pattern, at=1)
        assert matcher.match(f"FADD R0, {fits}") and not matcher.match(f"FADD R0, {does_not}"), pattern


def test_spellings_of_other_architectures_and_toolkits(sass, code):
    for matcher, fits, does_not in [
        (sass.convert("f32", "f16", source="R2"), "F2FP.PACK_AB R0, RZ, R2", "F2FP.BF16.PACK_AB R0, RZ, R2"),
        (sass.convert("f32", "s32", rounding="down"), "F2I.FLOOR.NTZ R0, R2", "F2I.NTZ R0, R2"),
        (sass.reduction("add", "u32"), "RED.E.ADD.S32.STRONG.GPU [R2.64], R5", "RED.E.ADD.F32.STRONG.GPU [R2.64], R5"),
        (sass.atomic(compare="R4", value="R5"), "ATOMS.CAS R0, [R2], R4, R5", "ATOMS.CAS R0, [R2], R5, R4"),
        (sass.add("s32", sources=("R2", "R1")), "IMAD.IADD R0, R1, 0x1, R2", "IMAD R0, R1, 0x2, R2"),
        (sass.add("s32", sources=("R2", "R1")), "IADD3 R0, R1, RZ, R2", "IADD3 R0, R1, R3, R2"),
        (sass.add("s32", sources=("R2", ...)), "IADD R0, R1, R2", "IADD R2, R1, R3"),
        (sass.fma(sources=("R1", "R2", "R3")), "FFMA R0, R2, R1, R3", "FFMA R0, R1, R3, R2"),
        (sass.move(source="R1"), "IMAD.MOV.U32 R0, RZ, RZ, R1", "MOV R1, R0"),
        (sass.move(), "MOV R0, c[0x0][0x28]", "IMAD.MOV R0, RZ, RZ, -R1"),
        (sass.maximum("u32"), "IMNMX.U32 R0, R1, R2, !PT", "IMNMX R0, R1, R2, !PT"),
        (sass.arithmetic("f32"), "MUFU.RCP R0, R1", "MUFU.RCP64H R0, R1"),
        (sass.load("constant", result=sass.register("UR")), "LDCU.64 UR4, c[0x0][0x8]", "LDC R4, c[0x0][0x8]"),
        (sass.atomic("add"), "ATOMS.POPC.INC.32 RZ, [R4+URZ]", "ATOMS.INC RZ, [R4], R5"),
        (sass.load("shared"), "@!P0 LDS R0, [RZ]", "@!PT LDS RZ, [RZ]"),
        (sass.add(sources=(-8, ...)), "VIADD R1, R1, 0xfffffff8", "VIADD R1, R1, 0x8"),
        (sass.move(source=sass.immediate(0xFFFFFFFF)), "IMAD.MOV.U32 R0, RZ, RZ, -0x1", "MOV R0, 0x1"),
        (sass.minimum("s32"), "VIMNMX3 R0, R1, R2, R3, PT", "VIMNMX3 R0, R1, R2, R3, !PT"),
        (sass.add("f32", packed=False), "FADD R0, R1, R2", "FADD2 R0, R2.F32x2.HI_LO, R4.F32x2.HI_LO"),
        (sass.load(scope="system"), "LDG.E.STRONG.SYS R0, [R2]", "LDG.E.SYS R0, [R2]"),
    ]:
        assert matcher.match(code(fits)) and not matcher.match(code(does_not)), matcher


def test_a_wide_addition_follows_its_carry(sass, code):
    chain = "IADD3 R4, P0, R4, R8, RZ; IADD3.X R5, P0, R5, R9, RZ, P0, !PT; {}; IADD3.X R6, P1, R6, R10, RZ, P0, !PT;"
    chain += "IADD3.X R7, R7, R11, RZ, P1, !PT; EXIT"
    assert len(sass.add("u128").assert_one(code(chain.format("NOP"))).instructions) == 4
    sass.add({"u32", "u64"}).assert_none(code(chain.format("NOP")))
    sass.add("u128").assert_none(code(chain.format("ISETP.NE.AND P0, PT, R0, RZ, PT")))
    sass.sequence(sass.add("u128"), "EXIT").assert_at(code(chain.replace("{};", "")))


def test_captures_tie_operands_and_backtrack(sass, code):
    x = sass.capture("x")
    matcher = sass.sequence(sass.load(result=x), sass.instruction("FADD", ..., x), gaps=True)
    found = matcher.assert_one(code(SUM))
    assert (found.start, found.end, found["x"].register) == (1, 4, "R4")
    assert [each.opcode for each in found.instructions] == ["LDG", "FADD"]
    assert found.operation.address.offset == 8
    sass.store(value=found["x"]).assert_none(code(SUM))
    sass.add(sources=(found["x"], ...)).assert_one(code(SUM))
    by_text = sass.sequence(sass.text(r"@P0 \S+ (?P<x>R\d+)"), sass.store(value=x))
    assert by_text.assert_in(code(SUM))["x"] == "R6"


def test_values_are_followed_through_moves_and_lost_when_overwritten(sass, code):
    def copies(x):
        return sass.sequence(sass.load(result=x), sass.store(value=x), gaps=True)

    matchers = [copies(sass.capture("x")), copies(sass.capture("x", by_value=True))]
    matchers += [sass.store(value=sass.result_of("LDG", always=always)) for always in (True, False)]
    function = "BRA `(.on); .f:; {}; RET.REL.NODEC R20 0x0; .on:; CALL.REL.NOINC `(.f)".format
    for between, stored, expected in [
        ("NOP", "R0", [1, 1, 1, 1]),
        ("MOV R1, R0; MOV R5, R1; MOV R0, RZ", "R5", [0, 1, 1, 1]),
        ("FADD R0, R0, R0", "R0", [1, 0, 0, 0]),
        ("@P0 FADD R0, R0, R0", "R0", [1, 0, 0, 1]),
        ("@P0 MOV R0, R9", "R0", [1, 0, 0, 1]),
        ("CALL.ABS.NOINC `(f)", "R0", [1, 0, 0, 0]),
        (function("MUFU.RCP R0, R0"), "R0", [1, 0, 0, 0]),
        (function("@P0 MUFU.RCP R0, R0"), "R0", [1, 0, 0, 1]),
        (function("MUFU.RCP R1, R0; @P0 BRA `(.f)"), "R0", [1, 1, 1, 1]),
    ]:
        listing = code(f"LDG.E R0, [R2.64]; {between}; STG.E [R2.64], {stored}")
        assert [matcher.count(listing) for matcher in matchers] == expected, between
    half = code("LDG.E R0, [R2.64]; MOV R1, RZ; STG.E.64 [R2.64], R0")
    matchers[-1].assert_none(half)


def test_a_result_may_be_of_any_part_of_a_sequence_and_takes_linear_time(sass, code):
    listing, tries = code("LDG.E R0, [R2.64]; FADD R1, R0, R0; STG.E [R2.64], R1;" * 200), []
    counted = sass.where(lambda each: tries.append(each) is None)
    steps = sass.sequence(counted & "LDG", (counted & "FADD").label("sum"), counted & "STG", gaps=True)
    found = sass.store(value=sass.result_of(steps.label("all"))).find_all(listing)
    assert [match["sum"].instruction for match in found] == list(listing[1::3])
    assert all(len(match["all"].instructions) == 3 for match in found)
    assert len(tries) < 10 * len(listing)
    either_sum = code("LDG.E R0, [R2.64]; FADD R1, R0, R0; FADD R4, R0, R0; STG.E [R2.64], R4")
    sass.store(value=sass.result_of(steps)).assert_one(either_sum)


def test_spills_are_those_that_the_compiler_marked(warptape, sass, code):
    assert starts(sass.spill(), code('STL [R1], R2 (*"SpillRefill"*); LDL R0, [R4]')) == [0]
    sass.spill().assert_none(code(SUM))
    with pytest.raises(warptape.errors.UsageError, match="unknown"):
        sass.spill().assert_none(code("STL [R1], R2"))


def test_each_part_of_a_compare_and_swap_loop_is_needed(sass, code):
    matcher = sass.cas_loop(sass.add("f32"))
    assert matcher.assert_one(code(SWAP))["operation"].instruction.text == "FADD R6, R4, 1"
    for old, new in [
        ("[R2.64]", "[R8.64]"),
        ("[R2.64]", "[R2.64+0x4]"),
        ("MOV R5, R6", "MOV R5, R7"),
        ("MOV R5, R6", "MOV R5, R6; MOV R2, R9"),
        ("[R2], R4", "[R2], R9"),
        ("GPU", "SM"),
        ("@P0 BRA `(.again)", "NOP"),
    ]:
        matcher.assert_none(code(SWAP.replace(old, new)))


def test_sequences(sass, code):
    sequence, repeat, contains = sass.sequence, sass.repeat, sass.contains
    for matcher, expected in [
        (sequence("LDG", "NOP"), [(1, 3)]),
        (sequence("NOP", "LDG"), []),
        (sequence("NOP", "LDG", ordered=False), [(1, 3)]),
        (sequence("LDG", "LDG.E", "NOP", ordered=False), [(0, 3)]),
        (sequence("LDG.E", sass.load(bits=32), ordered=False), [(0, 2)]),
        (sequence("LDG", "STG"), []),
        (sequence("LDG", "STG", gaps=True), [(0, 5)]),
        (sequence("STG", "LDG", gaps=True), []),
        (sequence("STG", "LDG", gaps=True, ordered=False), [(0, 5)]),
        (sequence("LDG", sass.operand("R6"), gaps=True), [(0, 4), (1, 5)]),
        (sequence("NOP", sequence("STG", "EXIT", gaps=True)), []),
        (repeat("LDG"), [(0, 2)]),
        (repeat("LDG", 3), []),
        (repeat("LDG", at_most=1), [(0, 1), (1, 2)]),
        (repeat(sass.modifier("E"), gaps=True), [(0, 5)]),
        (sequence(repeat("LDG"), "LDG.64"), [(0, 2)]),
        (sequence("NOP", repeat("MOV", at_least=0), "FADD"), [(2, 4)]),
        (sequence("NOP", repeat(repeat("MOV", at_least=0), 2), "FADD"), [(2, 4)]),
        (sequence("EXIT", repeat("NOP", at_least=0)), [(5, 6)]),
        (sequence("LDG", "NOP") | "EXIT", [(1, 3), (5, 6)]),
        (contains("FADD"), [(0, 4)]),
        (contains("LDG", 2), [(0, 6)]),
        (contains("LDG", 1), []),
        (sequence("NOP", contains("LDG", 0)), [(2, 6)]),
        (sequence("NOP", contains("STG", 0), gaps=True), []),
    ]:
        assert [(match.start, match.end) for match in matcher.find_all(code(SUM))] == expected, matcher
    found = sass.either(wide=sass.load(bits=64), narrow=sass.load()).find_all(code(SUM))
    assert [("wide" in match, "narrow" in match) for match in found] == [(False, True), (True, False)]


def test_long_code_takes_neither_deep_recursion_nor_every_combination(sass, code):
    listing, tries = code("FADD R0, R0, R1;" * 1200), []
    assert sass.repeat("FADD").assert_at(listing).end == 1200
    counted = sass.where(lambda each: tries.append(each) is None)
    assert not sass.sequence(counted, counted, counted, "EXIT", gaps=True).find(listing)
    assert not sass.block(counted, counted, counted, "EXIT").find(listing)
    assert len(tries) < 10 * len(listing)


def test_blocks_and_loops(sass, code):
    listing, block, loop = code(NESTED), sass.block, sass.loop
    first, outer, inner, _, last = listing.blocks
    assert block("BRA", "LDG").assert_one(listing).block is first
    assert [match.block for match in block(after=first).find_all(listing)] == [outer, last]
    assert block("STG", after=first).assert_one(listing).block is last
    assert block(sass.contains("BRA", 0), sass.contains("EXIT", 0)).assert_one(listing).block is outer
    assert block("LDG", then=block("LDS", then="FADD")).assert_one(listing).instructions[-1] is inner[0]
    assert block("STS", then="LDS").count(listing) == 1
    for absent in (block("LDS", "FADD"), block("FADD", after=first), block("LDG", then="FADD"), loop("LDG")):
        absent.assert_none(listing)
    assert [match.block for match in loop("FADD").find_all(listing)] == [outer, inner]
    assert loop("FADD", sass.contains(sass.load(sass.ANY), 0)).assert_one(listing).block is inner
    assert starts(sass.load(sass.ANY) & sass.in_loop(), listing) == [2]
    assert starts(sass.branch(inner, guard="P1"), listing) == [4]
    sass.branch(guard=None).assert_none(listing)
    sass.add(sources=(sass.result_of(sass.load()), sass.result_of(sass.load("shared")))).assert_one(inner)
    assert "the loop at 0030" in failure(sass.load().assert_in, inner.loop)
    rotated = "BRA `(.outer); .inner:; FADD R0, R0, R1; @P1 BRA `(.inner); .outer:; LDS R1, [R7]; @P2 BRA `(.inner)"
    loop("LDS", "FADD").assert_one(code(rotated))


def test_matchers_of_ones_own(sass, code):
    @sass.where
    def reads_r0(instruction):
        return "R0" in instruction.reads

    @sass.span
    def widening(rest):
        return 2 if [each.access and each.access.bits for each in rest[:2]] == [32, 64] else None

    @sass.named
    def both(gaps):
        return sass.sequence(widening, reads_r0, gaps=gaps)

    assert both(True).assert_one(code(SUM)).end == 4
    message = failure(both(False).assert_in, code(SUM))
    assert "has no both(False)" in message and "where(reads_r0)" in message


def test_architectures(warptape, sass, code):
    arch = sass.Architecture
    assert arch("AMPERE86") == arch("8.6") == arch("compute_86") == 86 and 80 < arch(86) < arch("sm_90a")
    assert (str(arch("sm_90a")), arch(90).virtual, arch(code("NOP")).family) == ("sm_90a", "compute_90", "Hopper")
    assert [arch(cc).supported_by("12.8") for cc in (70, 100, 103)] == [True, True, False]
    assert not arch(70).supported_by("13.0") and not arch(75).has("f16 min/max")
    assert [arch(cc).widest_access(kit) for cc, kit in [(90, "13.0"), (100, "12.8"), (100, "13.0")]] == [128, 128, 256]
    matcher = sass.by_arch({80: "FADD", "sm_100": "DADD"})
    assert [matcher.count(code(SUM, name)) for name in ("sm_80", "sm_90a", "sm_120")] == [1, 1, 0]
    for listing, words in [(code(SUM, "sm_75"), "no matcher for sm_75"), ("NOP", "unknown")]:
        with pytest.raises(warptape.errors.UsageError, match=words):
            matcher.assert_none(listing)


def test_a_failure_shows_the_nearest_miss_in_the_listing(sass, code):
    x = sass.capture("x")
    matcher = sass.sequence(sass.load(bits=64, result=x), sass.store(value=x), gaps=True)
    assert failure(matcher.assert_in, code(SUM)).splitlines() == [
        f"the code for sm_90 has no {matcher}",
        "The longest attempt matched 0010, marked =.",
        "It had x = R4",
        "The nearest miss for store(value=capture('x')) is 0040, marked >:",
        "    STG.E [R2.64], R6",
        "    value: wanted capture('x'), which is R4, found R6",
        "",
        "  0000  LDG.E R0, [R2.64]",
        "= 0010  LDG.E.64 R4, [R2.64+0x8]",
        "  0020  NOP",
        "  0030  @P0 FADD.FTZ R6, R0, -R4.reuse",
        "> 0040  STG.E [R2.64], R6",
        "  0050  EXIT",
    ]


def test_each_assertion_explains_itself(sass, code):
    load, listing = sass.load, code(SUM)
    for message, words in [
        (failure(load().assert_none, listing), ["has 2 of load(), not 0", "= 0000", "= 0010"]),
        (failure(load(bits=64).assert_count, listing, 2), ["= 0010", "> 0000", "bits: wanted 64, found 32"]),
        (failure(load().assert_all, listing, load(bits=32)), ["1 of 2", "> 0010", "wanted 32, found 64"]),
        (failure(load("local").assert_all, listing, load()), ["has no load('local')"]),
        (failure(sass.store().assert_at, listing), ["does not start with store()"]),
        (failure(sass.atomic().assert_one, listing), ["No instruction comes near"]),
        (failure(sass.contains(load(), 1).assert_in, listing), ["found 2 of load(), not 1"]),
        (failure(sass.instruction("FADD", "R6", "R1", sass.ANY).assert_in, listing), ["[1]: wanted R1, found R0"]),
        (failure(sass.store(value=sass.result_of(load())).assert_in, listing), ["found R6, from 0030"]),
        (failure(load().assert_all, listing, ~sass.modifier("64")), ["fits modifier('64'), and should not"]),
        (failure(load().assert_all, listing, "LDG.64"), ["1 of 2"]),
        (failure(load(bits=128).assert_in, code("LDS.128 R4, [R0];" + SUM)), ["> 0010"]),
        (failure(sass.loop("LDG").assert_in, listing), ["it has no loop"]),
        (failure(sass.reduction().assert_in, code(SWAP)), ["wanted reduction, found atomic"]),
        (failure(sass.maximum("f16").assert_in, code("FMNMX R0, R0, R3, !PT", "sm_75")), ["sm_75 has no f16 min/max"]),
    ]:
        assert all(word in message for word in words), message
    long = failure(load(bits=128).assert_in, code("MOV R0, R1;" * 200 + SUM))
    assert "(194 more)" in long and "> 0c80" in long and len(long.splitlines()) < 25


def test_a_failure_has_source_lines(warptape, sass):
    kernel = warptape.inspect(Path(__file__).parent / "sass/nvdisasm.txt").kernels[0]
    assert re.search(r"\n= \w{4}  .*EXIT +kernels.cu:\d+", failure(sass.instruction("EXIT").assert_none, kernel))


def test_a_mistake_is_an_error_and_never_a_proof_of_absence(warptape, sass, code):
    listing, usage = code(SUM), warptape.errors.UsageError
    for mistake, error, words in [
        (lambda: sass.load("globl"), usage, "choose from global"),
        (lambda: sass.load(bits={4, 128}), usage, "4 is no width in bits"),
        (lambda: sass.load(bits=set()), usage, "empty set"),
        (lambda: sass.load(bits=[64, 128]), TypeError, "no pattern"),
        (lambda: sass.load(read_only="yes"), usage, "choose from"),
        (lambda: sass.add("fp32"), usage, "no type"),
        (lambda: sass.load(read_only=None), usage, "or give ANY"),
        (lambda: sass.load(type="f16"), usage, "choose from s8"),
        (lambda: sass.multiply("s32"), usage, "choose from f16"),
        (lambda: sass.maximum("f64"), usage, "choose from f16"),
        (lambda: sass.store("constant"), usage, "choose from global"),
        (lambda: sass.instruction("LDG128"), usage, "no opcode"),
        (lambda: sass.load().assert_none(listing.loops), usage, "no code"),
        (lambda: sass.add(32), usage, "no type"),
        (lambda: sass.add(sources="R1"), TypeError, "tuple"),
        (lambda: sass.arithmetic("s32"), usage, "choose from"),
        (lambda: sass.register("X"), usage, "class of register"),
        (lambda: sass.instruction("ldg"), usage, "no mnemonic"),
        (lambda: sass.instruction("LDG R0"), usage, "no mnemonic"),
        (lambda: sass.modifier(".E"), usage, "without its dot"),
        (lambda: sass.operand(sass.load()), TypeError, "no pattern"),
        (lambda: sass.sequence(), usage, "at least one"),
        (lambda: sass.sequence(sass.register()), TypeError, "no matcher"),
        (lambda: sass.repeat("LDG", 2, at_most=3), usage, "contradict"),
        (lambda: sass.load() & sass.repeat("LDG"), TypeError, "one instruction"),
        (lambda: sass.load() and sass.store(), TypeError, "neither true nor false"),
        (lambda: sass.register() or sass.immediate(), TypeError, "neither true nor false"),
        (lambda: sass.load().assert_count(listing, -1), usage, "no count"),
        (lambda: sass.load().assert_none(Path("app")), TypeError, "cannot search"),
        (lambda: sass.load().assert_none("build/app.cubin"), warptape.errors.Error, ""),
        (lambda: sass.load().assert_none([listing]), TypeError, "cannot search"),
        (lambda: sass.load().assert_none([*listing, *listing]), usage, "one kernel at a time"),
        (lambda: sass.loop().assert_none(listing[:2]), usage, "no blocks or loops"),
        (lambda: sass.span(lambda rest: 99).find(listing), usage, "99 of 6"),
        (lambda: sass.load().assert_in(listing)["x"], LookupError, "no capture 'x'"),
        (lambda: sass.Architecture(91), usage, "no known architecture"),
        (lambda: sass.Architecture("HOPPER86"), usage, "is Ampere"),
    ]:
        with pytest.raises(error, match=words or None):
            mistake()


def test_the_manual_s_examples_work(sass, code, capsys):
    manual = (Path(__file__).parent.parent / "docs/testing-sass.md").read_text()
    kernel = code("LDG.E R0, [R2.64]; MOV.64 R4, R2; IADD3 R1, R0, 0x1, RZ; STG.E [R4.64], R1; STL [R1], R0")
    names = vars(sass) | {"kernel": kernel}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert capsys.readouterr().out == "LDG.E R0, [R2.64]\n"
    assert (names["same_line"].count(kernel), names["local_access"]().count(kernel)) == (2, 1)
    assert [name for name in sass.__all__ if not re.search(rf"\b{name}\b", manual, re.IGNORECASE)] == []
