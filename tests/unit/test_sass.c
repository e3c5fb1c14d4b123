/* Instructions from text, and what is worked out from them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "render/sass.h"

static struct wt_sass_facts facts;
static struct wt_listing listing;

static int forget(void **state WT_UNUSED) {
    wt_mix_deinit(&facts.mix);
    wt_liveness_deinit(&facts.liveness);
    wt_flow_deinit(&facts.flow);
    wt_listing_deinit(&listing);
    return 0;
}

static struct wt_error *keep(void *context WT_UNUSED, struct wt_listing *found) {
    forget(NULL);
    listing = *found;
    *found = (struct wt_listing){0};
    return NULL;
}

static struct wt_error *try_text(const char *text) {
    FILE *in = fmemopen((void *)text, strlen(text), "r");
    struct wt_error *error = wt_sass_read(in, "text", (struct wt_listing_visitor){keep, NULL});
    fclose(in);
    return error;
}

static const struct wt_instruction *analyse(const char *text) {
    assert_null(try_text(text));
    assert_null(wt_flow_init(&facts.flow, &listing));
    assert_null(wt_liveness_init(&facts.liveness, &facts.flow));
    assert_null(wt_mix_init(&facts.mix, &listing));
    return listing.instructions.items;
}

static const struct wt_operand *operand(const char *text) {
    char line[128];
    snprintf(line, sizeof line, "MOV R0, %s ;", text);
    const struct wt_instruction *instruction = analyse(line);
    assert_int_equal(instruction->operand_count, 2);
    return &instruction->operands[1];
}

static void expect_live(size_t index, const char *expected) {
    assert_string_equal(wt_format_registers(&facts.liveness.live[index]).text, expected);
}

/* Each block's successors, as in "2 1|2|". */
static void expect_edges(const char *text, const char *expected) {
    analyse(text);
    char edges[128] = "", *end = edges;
    for (size_t i = 0; i < facts.flow.blocks.count; i++) {
        const struct wt_indices *successors = &facts.flow.blocks.items[i].successors;
        if (i) end += sprintf(end, "|");
        for (size_t j = 0; j < successors->count; j++) end += sprintf(end, j ? " %zu" : "%zu", successors->items[j]);
    }
    assert_string_equal(edges, expected);
}

static void each_operand_has_its_kind(void **state WT_UNUSED) {
    static const char *const examples[WT_OPERAND_KINDS][7] = {
        [WT_OPERAND_REGISTER] = {"R254", "RZ", "-|R2|.reuse", "|R2.H0_H0|", "~R1", "R8.reuse.F32x2.HI_LO"},
        [WT_OPERAND_PREDICATE] = {"P6", "!PT"},
        [WT_OPERAND_UNIFORM_REGISTER] = {"UR79", "-URZ"},
        [WT_OPERAND_UNIFORM_PREDICATE] = {"!UP0", "UPT"},
        [WT_OPERAND_SPECIAL] = {"SR_TID.X", "SR_CgaCtaId", "SRZ", "PR", "UPR"},
        [WT_OPERAND_BARRIER] = {"B15", "SB0", "gsb0"},
        [WT_OPERAND_INTEGER] = {"0x0", "-0x38", "0xffffffffffffffff"},
        [WT_OPERAND_REAL] = {"1", "-0.5", "5.9604644775390625e-08", "+INF", "-QNAN"},
        [WT_OPERAND_CONSTANT] = {"c[0x0][0x28]", "-|c[0x3][R2+0x4]|", "c[0x0] [0x168].H0_H0", "cx[UR4][0x8]",
                                 "c[0x4][`(x)]"},
        [WT_OPERAND_ADDRESS] = {"[0x10]", "[RZ.U32+UR4]", "gdesc[UR4].tnspA", "tmem[UR4+0x20]", "[R1+`(x)]"},
        [WT_OPERAND_SYMBOL] = {"32@lo(table)", "32@hi((kernel + .L_x_1@srel))", "`(x)"},
        [WT_OPERAND_KEYWORD] = {"2D", "ARRAY_2D", "{3,2}"},
        [WT_OPERAND_UNKNOWN] = {"R255", "P7", "|R1", "[R1", "[R1+R2+R3]", "0x"},
    };
    for (enum wt_operand_kind kind = 0; kind < WT_OPERAND_KINDS; kind++)
        for (const char *const *text = examples[kind]; *text; text++) {
            assert_string_equal(wt_operand_kind_names[operand(*text)->kind], wt_operand_kind_names[kind]);
            assert_int_equal(facts.mix.unparsed, kind == WT_OPERAND_UNKNOWN);
        }
}

static void operands_come_apart(void **state WT_UNUSED) {
    const struct wt_operand *found = operand("desc[UR4][R2.64+-0x10]");
    assert_true(found->descriptor.index == 4 && found->base.index == 2 && found->base.count == 2 &&
                found->value == -16);
    found = operand("[R3.X16+UR5+0x8]");
    assert_true(found->stride == 16 && found->uniform.index == 5 && found->value == 8);
    found = operand("-c[0x3][0x24]");
    assert_true(found->negated && found->bank == 3 && found->value == 0x24 && !found->base.count);
    found = operand("-|R7|.reuse.H1_H0");
    assert_true(found->negated && found->absolute && found->reuse && found->base.index == 7);
    assert_string_equal(found->suffix, "H1_H0");
    assert_true(operand("-1.5e+02")->real == -150 && operand("-INF")->real == -INFINITY);
}

static void an_instruction_knows_what_it_reads_and_writes(void **state WT_UNUSED) {
    static const char *const cases[][3] = {
        {"@!P0 IADD3 R2, P1, P2, R4, UR4, RZ", "R4 P0 UR4", "R2 P1-P2"},
        {"IADD3.X R3, RZ, R5, RZ, P1, !PT", "R5 P1", "R3"},
        {"ISETP.GE.U64.AND P0, PT, R2, UR4, P1", "R2-R3 P1 UR4-UR5", "P0"},
        {"IMAD.WIDE R2, R8, 0x10, R4", "R4-R5 R8", "R2-R3"},
        {"LDG.E.128.SYS R4, [R2]", "R2-R3", "R4-R7"},
        {"LDG.E.ENL2.256 R8, R4, desc[UR4][R2.64]", "R2-R3 UR4-UR5", "R4-R11"},
        {"STS.64 [R0.X8], R2", "R0 R2-R3", ""},
        {"LDGSTS.E.128 [R9], desc[UR4][R2.64], P1", "R2-R3 R9 P1 UR4-UR5", ""},
        {"ATOMG.E.CAS.64.STRONG.GPU PT, R2, [R8], R4, R6", "R4-R9", "R2-R3"},
        {"F2F.F32.F64 R0, R2", "R2-R3", "R0"},
        {"F2I.S64.TRUNC R4, R0", "R0", "R4-R5"},
        {"VOTE.ANY R0, PT, P0", "P0", "R0"},
        {"R2P PR, R0, 0x6", "R0", "P1-P2"},
        {"HMMA.16816.F16 R0, R4, R10, R12", "R4-R7 R10-R13", "R0-R1"},
        {"HGMMA.64x128x16.F32 R24, gdesc[UR4], RZ, !UPT", "UR4-UR7", "R24-R87"},
        {"QGMMA.64x64x32.F32.E4M3.E4M3 R24, gdesc[UR4], R24", "R24-R55 UR4-UR7", "R24-R55"},
        {"HGMMA.64x32x16.F16 R24, R4, gdesc[UR4], R24", "R4-R7 R24-R31 UR4-UR7", "R24-R31"},
        {"LDTM.16dp256bit.x2 R8, tmem[UR4]", "UR4", "R8-R15"},
        {"FFMA2 R0, R4.F32, R6.F32x2.HI_LO, R0.F32x2.HI_LO", "R0-R1 R4 R6-R7", "R0-R1"},
        {"TEX.LL R6, R4, R8, R0, UR4, 2D, 0x7", "R0 R8-R9 UR4-UR5", "R4-R6"},
        {"code for sm_86\nSTG.E [R2.64], R5 ; /* 0x0000000502007986 */\n/* 0x000fe2000c101906 */", "R2-R3 R5 UR6-UR7",
         ""},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_register_set read, written;
        wt_instruction_registers(analyse(cases[i][0]), &read, &written);
        assert_string_equal(wt_format_registers(&read).text, cases[i][1]);
        assert_string_equal(wt_format_registers(&written).text, cases[i][2]);
    }
}

static void control_codes_are_read_from_the_high_word(void **state WT_UNUSED) {
    /* Stall 11, yield 1, write barrier 2, read barrier 5, waits for 0 and 4, reuse of slots 1 and 3. */
    const struct wt_instruction *found = analyse("/*0000*/ NOP &wr=0x2 ?trans1; /* 0x0 */\n/* 0x291ab60000000000 */");
    const struct wt_control control = wt_instruction_control(found), expected = {11, 1, 2, 5, 0x11, 0xa};
    assert_true(found->encoded && found->parsed && !found->operand_count);
    assert_memory_equal(&control, &expected, sizeof control);
}

static void branches_make_edges(void **state WT_UNUSED) {
    expect_edges("@P0 BRA `(.a)\nBRA `(.b)\n.a:\nNOP\n.b:\nEXIT\n.c:\nBRA `(.c)\nNOP", "2 1|3|3|");
    expect_edges("BRA.U !UP0, 0x30\nBRA.DIV UR4, 0x30\n@P1 EXIT\nBPT.TRAP 0x1\nEXIT", "3 1|3 2|3||");
    expect_edges("BSSY B0, 0x20\nCALL.REL.NOINC 0x30\nEXIT\nRET.REL.NODEC R2 0x0", "1||");
    expect_edges("@P0 CALL.REL.NOINC 0x20\nBRA 0x0\nEXIT", "2 1|0|");
    expect_edges("BRX R2 -0x10 (*\"BRANCH_TARGETS .b,.a\"*);\n.a:\nNOP\n.b:\nEXIT", "2 1|2|");
    expect_edges("MOV R0, RZ\nBRA 0x10\nNOP", "1|1");
}

static void only_a_cycle_with_one_entry_is_a_loop(void **state WT_UNUSED) {
    analyse("NOP\nNOP\n@P0 BRA 0x10\n@P1 BRA 0x0\n@P2 BRA 0x0\nEXIT");
    const struct wt_loop expected[] = {{0, WT_NO_INDEX, 1, 5}, {1, 0, 2, 2}};
    assert_int_equal(facts.flow.loops.count, 2);
    assert_memory_equal(facts.flow.loops.items, expected, sizeof expected);
    analyse("@P0 BRA 0x20\nNOP\n@P1 BRA 0x10\nEXIT");
    assert_int_equal(facts.flow.loops.count, 0);
}

static void values_live_around_loops_and_through_predicated_writes(void **state WT_UNUSED) {
    analyse("MOV R2, RZ\nMOV R3, RZ\nMOV R4, R2\n@P0 MOV R3, R4\n@P0 BRA 0x20\nSTS [RZ], R3");
    expect_live(0, "R2 P0");
    expect_live(4, "R2-R3 P0");
    expect_live(5, "R3");
    const struct wt_register_use expected = {.span = 5, .used = 3, .peak = 3, .peak_offset = 0x20};
    assert_memory_equal(&facts.liveness.use[WT_OPERAND_REGISTER], &expected, sizeof expected);
}

static void one_call_does_not_keep_the_values_of_another_alive(void **state WT_UNUSED) {
    analyse("CALL.REL 0x50\nMOV R9, R5\nCALL.REL 0x50\nSTS [R9], R5\nEXIT\nMOV R5, R4\nRET.REL R2 0x0");
    expect_live(0, "R1-R4");
    expect_live(2, "R1-R4 R9");
    expect_live(6, "R1-R5 R9");
    analyse("@P0 CALL.REL 0x30\nSTS [RZ], R5\nEXIT\nMOV R5, RZ\nRET.REL R2 0x0");
    expect_live(0, "R1-R3 R5 P0");
}

static void an_unknown_callee_follows_the_convention(void **state WT_UNUSED) {
    analyse("MOV R16, RZ\nMOV R18, R16\nMOV R20, R18\nCALL.ABS.NOINC `(f)\nSTS [R16], R4\nEXIT");
    expect_live(2, "R1 R16 R18 R20");
    expect_live(3, "R0-R1 R3-R16 R20");
    analyse("MOV R4, RZ\nNOP\nCALL.REL.NOINC R8 0x0\nSTS [RZ], R5\nEXIT");
    expect_live(1, "R1 R4 R8-R9");
}

static void spills_are_unknown_without_the_compilers_marks(void **state WT_UNUSED) {
    analyse("STL.64 [R1], R2\nLDS.U8 R0, [R2]");
    assert_int_equal(facts.mix.accesses[WT_ACCESS_STORE][WT_SPACE_LOCAL][3], 1);
    assert_int_equal(facts.mix.accesses[WT_ACCESS_LOAD][WT_SPACE_SHARED][0], 1);
    assert_true(facts.mix.spill_stores == WT_ABSENT);
    analyse("STL [R1], R2 (*\"SpillRefill\"*);\nLDL R0, [R4]");
    assert_true(facts.mix.spill_stores == 1 && facts.mix.spill_loads == 0);
}

static void bad_text_is_refused_with_its_line(void **state WT_UNUSED) {
    static const char *const cases[][2] = {
        {"Dear reader\n", "has no SASS"},
        {"code for sm_61\n/*0008*/ EXIT;", "sm_70 or later"},
        {"EXIT\nand so on", "line 2: this is no instruction"},
        {"/*0010*/ NOP;\n/*0000*/ NOP;", "line 2: the offset"},
        {"/*00?0*/ NOP; /* 0x1 */\n/* 0x2 */", "line 2: the instruction that this word"},
        {"Function : f\n/*0000*/ NOP;", "the code of f is cut short"},
        {".section .text.f,\"ax\"\n.size f,(.L_x_1 - f)\n/*0000*/ NOP;", "the code of f is cut short"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_error *error = try_text(cases[i][0]);
        assert_non_null(error);
        if (!strstr(error->message, cases[i][1])) fail_msg("%s", error->message);
        wt_error_free(error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operand_has_its_kind),
        cmocka_unit_test(operands_come_apart),
        cmocka_unit_test(an_instruction_knows_what_it_reads_and_writes),
        cmocka_unit_test(control_codes_are_read_from_the_high_word),
        cmocka_unit_test(branches_make_edges),
        cmocka_unit_test(only_a_cycle_with_one_entry_is_a_loop),
        cmocka_unit_test(values_live_around_loops_and_through_predicated_writes),
        cmocka_unit_test(an_unknown_callee_follows_the_convention),
        cmocka_unit_test(one_call_does_not_keep_the_values_of_another_alive),
        cmocka_unit_test(spills_are_unknown_without_the_compilers_marks),
        cmocka_unit_test(bad_text_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
