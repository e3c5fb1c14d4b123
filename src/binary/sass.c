#include <stdlib.h>

#include "binary/sass_internal.h"

enum { SLAB_BYTES = 32768, ALIGNMENT = 8 };

const char *const wt_operand_kind_names[] = {
    "register", "predicate", "uniform_register", "uniform_predicate", "special", "barrier",
    "integer",  "real",      "constant",         "address",           "target",  "symbol",
    "keyword",  "unknown",
};
const char *const wt_space_names[] = {"generic", "global", "shared", "local", "constant"};
const char *const wt_access_names[] = {NULL, "load", "store", "atomic", "reduction"};

void *wt_listing_allocate(struct wt_listing *listing, size_t size) {
    size = wt_round_up(size, ALIGNMENT);
    if (!listing->slabs.count || listing->slab_used + size > SLAB_BYTES) {
        uint8_t *slab = calloc(1, wt_max(size, SLAB_BYTES));
        if (!slab || !WT_PUSH(&listing->slabs, slab)) {
            free(slab);
            return NULL;
        }
        listing->slab_used = 0;
    }
    listing->slab_used += size;
    return listing->slabs.items[listing->slabs.count - 1] + listing->slab_used - size;
}

char *wt_listing_keep(struct wt_listing *listing, const char *text, size_t length) {
    char *kept = wt_listing_allocate(listing, length + 1);
    return kept ? memcpy(kept, text, length) : NULL;
}

void wt_listing_deinit(struct wt_listing *listing) {
    for (size_t i = 0; i < listing->slabs.count; i++) free(listing->slabs.items[i]);
    free(listing->slabs.items);
    free(listing->instructions.items);
    *listing = (struct wt_listing){0};
}

static int compare_offset(const void *offset, const void *instruction) {
    const int64_t a = *(const int64_t *)offset, b = ((const struct wt_instruction *)instruction)->offset;
    return (a > b) - (a < b);
}

size_t wt_listing_find(const struct wt_listing *listing, int64_t offset) {
    const struct wt_instruction *all = listing->instructions.items;
    const struct wt_instruction *found =
        bsearch(&offset, all, listing->instructions.count, sizeof *all, compare_offset);
    return found ? (size_t)(found - all) : SIZE_MAX;
}

size_t wt_listing_length(const struct wt_listing *listing) {
    const struct wt_instruction *all = listing->instructions.items;
    size_t end = listing->instructions.count;
    while (end > 1 && wt_instruction_is(&all[end - 1], "NOP")) end--;
    const struct wt_instruction *last = &all[end - 1];
    const bool spins = wt_instruction_is(last, "BRA") && !last->guard && wt_instruction_target(last) == last->offset;
    return spins && end > 1 ? end - 1 : listing->instructions.count;
}

int64_t wt_instruction_target(const struct wt_instruction *instruction) {
    if (!instruction->operand_count || !wt_instruction_is(instruction, WT_OPCODES_WITH_TARGET)) return -1;
    const struct wt_operand *last = &instruction->operands[instruction->operand_count - 1];
    /* After a register, as in a call through a pointer, the label is only what that is added to. */
    const bool indirect =
        wt_instruction_is(instruction, "CALL") && last > instruction->operands && !wt_operand_is_predicate(&last[-1]);
    return last->kind == WT_OPERAND_TARGET && !indirect ? last->value : -1;
}

bool wt_instruction_calls_unknown(const struct wt_instruction *instruction) {
    return wt_instruction_is(instruction, "CALL") && wt_instruction_target(instruction) < 0;
}

struct wt_control wt_instruction_control(const struct wt_instruction *instruction) {
    const uint64_t high = instruction->words[1];
    return (struct wt_control){
        .stall = high >> 41 & 0xf,
        .yield = high >> 45 & 1,
        .write_barrier = high >> 46 & 7,
        .read_barrier = high >> 49 & 7,
        .wait_mask = high >> 52 & 0x3f,
        .reuse_mask = high >> 58 & 0xf,
    };
}

static bool has_part(const char *whole, const char *part, char separator) {
    const size_t length = strlen(part);
    for (const char *at = whole; length && (at = strstr(at, part)); at++)
        if ((at == whole || at[-1] == separator) && (!at[length] || at[length] == separator)) return true;
    return false;
}

bool wt_is_among(const char *word, const char *list) { return has_part(list, word, ' '); }

bool wt_instruction_has(const struct wt_instruction *instruction, const char *modifier) {
    return has_part(instruction->modifiers, modifier, '.');
}

bool wt_instruction_is(const struct wt_instruction *instruction, const char *opcodes) {
    return wt_is_among(instruction->opcode, opcodes);
}
