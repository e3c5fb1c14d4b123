/* Backward data flow over the blocks.
 *
 * A call needs what its callee reads, and whatever is needed after it and may pass through the callee unwritten. Both
 * are themselves answers to the same problem, with nothing or everything needed at the callee's returns. So three
 * problems are solved together, and one caller's values do not leak into another.
 */
#include "binary/liveness.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_POINTER = 1, PREDICATES = 7 };
enum problem { NOTHING_NEEDED, ALL_NEEDED, ACTUAL, PROBLEMS };

/* By the calling convention: what a callee may overwrite, and what can hold its arguments and its way back. */
static const struct wt_register scratch[] = {{WT_OPERAND_REGISTER, 0, 1}, {WT_OPERAND_REGISTER, 3, 13}};
static const struct wt_register passed = {WT_OPERAND_REGISTER, 4, 18};

const char *const wt_register_prefixes[] = {"R", "P", "UR", "UP"};

/* ---- Sets ---- */

static void add(struct wt_register_set *set, struct wt_register first) {
    for (unsigned i = first.index; i < first.index + first.count && i < WT_ZERO_REGISTER; i++)
        set->bits[first.kind][i / 64] |= UINT64_C(1) << i % 64;
}

/* Whether that added any. */
static bool unite(struct wt_register_set *set, const struct wt_register_set *other) {
    uint64_t added = 0;
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++)
        for (unsigned i = 0; i < WT_REGISTER_WORDS; i++) {
            added |= other->bits[kind][i] & ~set->bits[kind][i];
            set->bits[kind][i] |= other->bits[kind][i];
        }
    return added;
}

static void keep_those(struct wt_register_set *set, const struct wt_register_set *other, bool inside) {
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++)
        for (unsigned i = 0; i < WT_REGISTER_WORDS; i++)
            set->bits[kind][i] &= inside ? other->bits[kind][i] : ~other->bits[kind][i];
}

unsigned wt_register_set_count(const struct wt_register_set *set, unsigned kind) {
    int count = 0;
    for (unsigned i = 0; i < WT_REGISTER_WORDS; i++) count += __builtin_popcountll(set->bits[kind][i]);
    return (unsigned)count;
}

/* ---- One instruction ---- */

/* PR and UPR stand for the predicates in a mask, which is the last operand. */
static void add_predicates(struct wt_register_set *set, const struct wt_instruction *instruction, const char *name) {
    const struct wt_operand *mask = &instruction->operands[instruction->operand_count - 1];
    const uint64_t all = (1U << PREDICATES) - 1;
    const uint64_t chosen = mask->kind == WT_OPERAND_INTEGER ? (uint64_t)mask->value & all : all;
    if (strcmp(name, "PR") == 0) set->bits[WT_OPERAND_PREDICATE][0] |= chosen;
    if (strcmp(name, "UPR") == 0) set->bits[WT_OPERAND_UNIFORM_PREDICATE][0] |= chosen;
}

void wt_instruction_registers(const struct wt_instruction *instruction, struct wt_register_set *read,
                              struct wt_register_set *written) {
    *read = *written = (struct wt_register_set){0};
    if (instruction->guard) add(read, instruction->guard->base);
    add(read, instruction->unprinted);
    if (wt_instruction_calls_unknown(instruction))
        for (size_t i = 0; i < WT_COUNT(scratch); i++) add(written, scratch[i]);
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const struct wt_operand *operand = &instruction->operands[i];
        struct wt_register_set *set = operand->written ? written : read;
        add(set, operand->base);
        add(read, operand->uniform);
        add(read, operand->descriptor);
        if (operand->kind == WT_OPERAND_SPECIAL) add_predicates(set, instruction, operand->text);
    }
}

/* ---- The solution ---- */

struct state {
    struct wt_register_set needed[PROBLEMS]; /* at the block's start */
    struct wt_register_set returned;         /* of a function's entry: what its callers need afterwards */
};

struct solver {
    const struct wt_flow *flow;
    struct wt_liveness *liveness;
    struct state *states; /* by block */
    bool changed;
};

static struct wt_register_set needed_after(const struct solver *solver, size_t index, enum problem problem) {
    const struct wt_block *block = &solver->flow->blocks.items[index];
    const struct wt_instruction *last = wt_block_last(solver->flow, index);
    struct wt_register_set needed = {0};
    if (wt_instruction_is(last, "RET") && problem == ALL_NEEDED) memset(&needed, 0xff, sizeof needed);
    if (wt_instruction_is(last, "RET") && problem == ACTUAL) needed = solver->states[block->function].returned;
    /* The stack pointer is never given to another value. */
    if (wt_instruction_is(last, "EXIT BPT")) add(&needed, (struct wt_register){WT_OPERAND_REGISTER, STACK_POINTER, 1});
    for (size_t i = 0; i < block->successors.count; i++)
        unite(&needed, &solver->states[block->successors.items[i]].needed[problem]);
    return needed;
}

static void step_over_call(struct solver *solver, struct state *callee, enum problem problem, bool certain,
                           struct wt_register_set *needed) {
    if (problem == ACTUAL) solver->changed |= unite(&callee->returned, needed);
    if (certain) keep_those(needed, &callee->needed[ALL_NEEDED], true);
    unite(needed, &callee->needed[NOTHING_NEEDED]);
}

/* An unknown callee is taken to read those that its block has prepared since the last call, and not used itself. */
static void add_arguments(const struct wt_flow *flow, size_t block, size_t call, struct wt_register_set *needed) {
    struct wt_register_set untouched = {0}, read, written;
    add(&untouched, passed);
    for (size_t i = call; i-- && !wt_instruction_is(wt_block_instruction(flow, block, i), "CALL");) {
        wt_instruction_registers(wt_block_instruction(flow, block, i), &read, &written);
        keep_those(&written, &untouched, true);
        unite(needed, &written);
        keep_those(&untouched, &read, false);
    }
}

static void solve_block(struct solver *solver, size_t index, enum problem problem) {
    const struct wt_block *block = &solver->flow->blocks.items[index];
    struct wt_register_set needed = needed_after(solver, index, problem), read, written;
    for (size_t i = block->count; i--;) {
        const struct wt_instruction *instruction = wt_block_instruction(solver->flow, index, i);
        const size_t callee = wt_flow_callee(solver->flow, instruction);
        if (callee != WT_NO_INDEX)
            step_over_call(solver, &solver->states[callee], problem, !instruction->guard, &needed);
        wt_instruction_registers(instruction, &read, &written);
        /* A write under a predicate may leave the old value. */
        if (!instruction->guard) keep_those(&needed, &written, false);
        unite(&needed, &read);
        if (wt_instruction_calls_unknown(instruction)) add_arguments(solver->flow, index, i, &needed);
        if (problem != ACTUAL) continue;
        solver->liveness->live[block->first + i] = needed;
        unite(&solver->liveness->live[block->first + i], &written);
    }
    solver->changed |= unite(&solver->states[index].needed[problem], &needed);
}

static void summarize(struct wt_liveness *liveness, const struct wt_listing *listing) {
    struct wt_register_set ever = {0};
    for (size_t i = 0; i < liveness->count; i++) {
        unite(&ever, &liveness->live[i]);
        for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
            const unsigned count = wt_register_set_count(&liveness->live[i], kind);
            if (count <= liveness->use[kind].peak) continue;
            liveness->use[kind].peak = count;
            liveness->use[kind].peak_offset = listing->instructions.items[i].offset;
        }
    }
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
        liveness->use[kind].used = wt_register_set_count(&ever, kind);
        for (unsigned index = 0; index < WT_ZERO_REGISTER; index++)
            if (wt_register_set_has(&ever, kind, index)) liveness->use[kind].span = index + 1;
    }
}

struct wt_error *wt_liveness_init(struct wt_liveness *liveness, const struct wt_flow *flow) {
    const struct wt_block *blocks = flow->blocks.items, *last = &blocks[flow->blocks.count - 1];
    *liveness = (struct wt_liveness){.count = last->first + last->count};
    liveness->live = calloc(liveness->count, sizeof *liveness->live);
    struct solver solver = {flow, liveness, calloc(flow->blocks.count, sizeof *solver.states), true};
    const bool ok = liveness->live && solver.states;
    while (ok && solver.changed) {
        solver.changed = false;
        for (size_t i = flow->blocks.count; i--;)
            for (enum problem problem = blocks[i].function ? NOTHING_NEEDED : ACTUAL; problem < PROBLEMS; problem++)
                solve_block(&solver, i, problem);
    }
    if (ok) summarize(liveness, flow->listing);
    free(solver.states);
    return ok ? NULL : wt_error_no_memory();
}

void wt_liveness_deinit(struct wt_liveness *liveness) {
    free(liveness->live);
    *liveness = (struct wt_liveness){0};
}
