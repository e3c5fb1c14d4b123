#include "binary/flow.h"

#include <stdlib.h>

#include "base/sums.h"

#define INDIRECT_BRANCHES "BRX BRXU JMX JMXU"

enum mark { STARTS_BLOCK = 1, STARTS_FUNCTION = 2 };

/* The compiler also writes some jumps as a CALL.NOINC with a predicate. It branches around a true call instead. */
static bool is_call(const struct wt_instruction *instruction) {
    if (!wt_instruction_is(instruction, "CALL")) return false;
    return !instruction->guard || !wt_instruction_has(instruction, "NOINC") ||
           wt_instruction_calls_unknown(instruction);
}

static bool ends_block(const struct wt_instruction *instruction) {
    return wt_instruction_is(instruction, "BPT BRA BREAK CALL EXIT JMP KILL RET " INDIRECT_BRANCHES) &&
           !is_call(instruction);
}

static bool may_be_false(const struct wt_operand *predicate) {
    return wt_operand_is_predicate(predicate) && (predicate->inverted || predicate->base.index != WT_ZERO_REGISTER);
}

static bool falls_through(const struct wt_instruction *last) {
    if (!ends_block(last) || wt_instruction_is(last, "BREAK") || (last->guard && may_be_false(last->guard)))
        return true;
    if (wt_instruction_is(last, "BPT")) return !wt_instruction_has(last, "TRAP");
    if (wt_instruction_has(last, "DIV") || wt_instruction_has(last, "CONV")) return true;
    return last->operand_count && may_be_false(&last->operands[0]);
}

/* ---- Blocks ---- */

static void mark_offset(const struct wt_listing *listing, uint8_t *marks, int64_t offset, unsigned mark) {
    const size_t index = wt_listing_find(listing, offset);
    if (index != SIZE_MAX) marks[index] |= mark;
}

static bool cut_blocks(struct wt_flow *flow) {
    const struct wt_listing *listing = flow->listing;
    const size_t length = wt_listing_length(listing);
    uint8_t *marks = calloc(listing->instructions.count + 1, 1);
    if (!marks) return false;
    marks[0] = STARTS_FUNCTION;
    for (size_t i = 0; i < length; i++) {
        const struct wt_instruction *instruction = &listing->instructions.items[i];
        mark_offset(listing, marks, wt_instruction_target(instruction),
                    is_call(instruction) ? STARTS_FUNCTION : STARTS_BLOCK);
        for (size_t j = 0; j < instruction->target_count; j++)
            mark_offset(listing, marks, instruction->targets[j], STARTS_BLOCK);
        if (ends_block(instruction)) marks[i + 1] |= STARTS_BLOCK;
    }
    /* What looks like padding is an endless loop of the kernel's own if anything leads there. */
    const bool reached = length < listing->instructions.count &&
                         (falls_through(&listing->instructions.items[length - 1]) || marks[length] > STARTS_BLOCK);
    bool ok = true;
    size_t function = 0;
    marks[length] |= STARTS_BLOCK;
    for (size_t i = 0; ok && i < length + reached; i++) {
        if (marks[i] & STARTS_FUNCTION) function = flow->blocks.count;
        if (marks[i])
            ok = WT_PUSH(&flow->blocks, (struct wt_block){.first = i, .function = function, .loop = WT_NO_INDEX});
        if (ok) flow->blocks.items[flow->blocks.count - 1].count++;
    }
    free(marks);
    return ok;
}

static int compare_first(const void *index, const void *block) {
    return wt_ascending(*(const size_t *)index, ((const struct wt_block *)block)->first);
}

size_t wt_flow_block_at(const struct wt_flow *flow, int64_t offset) {
    const size_t index = wt_listing_find(flow->listing, offset);
    const struct wt_block *found =
        bsearch(&index, flow->blocks.items, flow->blocks.count, sizeof *found, compare_first);
    return found ? (size_t)(found - flow->blocks.items) : WT_NO_INDEX;
}

size_t wt_flow_callee(const struct wt_flow *flow, const struct wt_instruction *instruction) {
    return is_call(instruction) ? wt_flow_block_at(flow, wt_instruction_target(instruction)) : WT_NO_INDEX;
}

/* ---- Edges ---- */

static bool connect(struct wt_flow *flow, size_t from, size_t to) {
    if (to >= flow->blocks.count) return true;
    struct wt_indices *successors = &flow->blocks.items[from].successors;
    for (size_t i = 0; i < successors->count; i++)
        if (successors->items[i] == to) return true;
    return WT_PUSH(successors, to) && WT_PUSH(&flow->blocks.items[to].predecessors, from);
}

static bool connect_block(struct wt_flow *flow, size_t block) {
    const struct wt_instruction *last = wt_block_last(flow, block);
    flow->blocks.items[block].guessed = wt_instruction_is(last, INDIRECT_BRANCHES) && !last->target_count;
    if (ends_block(last) && !connect(flow, block, wt_flow_block_at(flow, wt_instruction_target(last)))) return false;
    for (size_t i = 0; i < last->target_count; i++)
        if (!connect(flow, block, wt_flow_block_at(flow, last->targets[i]))) return false;
    return !falls_through(last) || connect(flow, block, block + 1);
}

/* A block that nothing else leads to is taken for a target of the last indirect branch before it. */
static bool guess_targets(struct wt_flow *flow) {
    size_t branch = WT_NO_INDEX;
    for (size_t i = 0; i < flow->blocks.count; i++) {
        const struct wt_block *block = &flow->blocks.items[i];
        if (block->function == i) branch = WT_NO_INDEX;
        if (branch != WT_NO_INDEX && !block->predecessors.count && !connect(flow, branch, i)) return false;
        if (block->guessed) branch = i;
    }
    return true;
}

struct wt_error *wt_flow_init(struct wt_flow *flow, const struct wt_listing *listing) {
    *flow = (struct wt_flow){.listing = listing};
    bool ok = cut_blocks(flow);
    for (size_t i = 0; ok && i < flow->blocks.count; i++) ok = connect_block(flow, i);
    return ok && guess_targets(flow) && wt_flow_find_loops(flow) ? NULL : wt_error_no_memory();
}

void wt_flow_deinit(struct wt_flow *flow) {
    for (size_t i = 0; i < flow->blocks.count; i++) {
        free(flow->blocks.items[i].successors.items);
        free(flow->blocks.items[i].predecessors.items);
    }
    free(flow->blocks.items);
    free(flow->loops.items);
    *flow = (struct wt_flow){0};
}
