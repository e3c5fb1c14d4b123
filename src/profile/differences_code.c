/* What changed in the machine code of paired kernels. */
#include <stdio.h>
#include <string.h>

#include "base/sums.h"
#include "profile/differences.h"
#include "profile/listed.h"

/* Keeps the first reason, and passes on only a lack of memory. */
static struct wt_error *excuse(struct wt_profile_differences *differences, struct wt_error *error) {
    if (!error || error->code == WT_ERROR_NO_MEMORY) return error;
    if (differences->no_sass)
        wt_error_free(error);
    else
        differences->no_sass = error;
    return NULL;
}

static struct wt_error *list_kernels(struct wt_profile_differences *differences, int side, const char *path) {
    struct wt_inventory *inventory = &differences->inventories[side];
    struct wt_error *error = wt_binary_open(path, &differences->binaries[side]);
    if (!error)
        error = wt_inventory_init(inventory, differences->binaries[side], &(struct wt_inventory_query){.hashes = true});
    differences->changes.inventories[side] = inventory;
    return error ? error : excuse(differences, inventory->problem_count ? wt_inventory_check(inventory) : NULL);
}

static bool pair_listed(struct wt_profile_differences *differences, const struct wt_kernel_difference *pair) {
    struct wt_kernel_change change = {0};
    for (int side = 0; side < 2; side++) {
        const struct wt_inventory *inventory = &differences->inventories[side];
        for (size_t i = 0; i < inventory->kernels.count; i++)
            if (wt_kernel_is_listed_as(pair->kernels[side], inventory->kernels.items[i]))
                change.builds[side].kernel = inventory->kernels.items[i];
    }
    return !change.builds[0].kernel || !change.builds[1].kernel || WT_PUSH(&differences->changes.kernels, change);
}

static const struct wt_kernel_change *change_of(const struct wt_changes *changes,
                                                const struct wt_kernel_difference *pair) {
    for (size_t i = 0; i < changes->kernels.count; i++) {
        const struct wt_kernel_change *change = &changes->kernels.items[i];
        if (wt_kernel_is_listed_as(pair->kernels[0], change->builds[0].kernel) &&
            wt_kernel_is_listed_as(pair->kernels[1], change->builds[1].kernel))
            return change;
    }
    return NULL;
}

/* "@!P0 LDG.E.64 R2, [R4.64]" has "LDG.E.64". NULL when out of memory. */
static struct wt_opcode_difference *opcode_of(struct wt_kernel_difference *pair, const char *text) {
    if (*text == '@') text += strcspn(text, " ");
    text += strspn(text, " ");
    struct wt_opcode_difference found = {0};
    snprintf(found.name, sizeof found.name, "%.*s", (int)strcspn(text, " "), text);
    for (size_t i = 0; i < pair->opcodes.count; i++)
        if (strcmp(pair->opcodes.items[i].name, found.name) == 0) return &pair->opcodes.items[i];
    return WT_PUSH(&pair->opcodes, found) ? &pair->opcodes.items[pair->opcodes.count - 1] : NULL;
}

/* The text is in the kernel's `code`, and the counts that are compared may be another launch's. */
static bool count_opcodes(struct wt_kernel_difference *pair, int side) {
    const struct wt_profile_code *listed = pair->kernels[side]->code;
    const struct wt_profile_code *counted = pair->measurements[side] ? &pair->measurements[side]->code : listed;
    for (size_t i = 0; i < listed->instructions.count; i++) {
        const struct wt_profile_instruction *instruction = &listed->instructions.items[i];
        if (!instruction->text) continue;
        struct wt_opcode_difference *opcode = opcode_of(pair, instruction->text);
        if (!opcode) return false;
        const struct wt_profile_instruction *ran = wt_code_instruction_at(counted, instruction->offset);
        opcode->instructions[side]++;
        if (ran) wt_sum(&opcode->executions[side], ran->counts.executions);
    }
    return true;
}

static uint64_t gap_of(const uint64_t values[2]) {
    return values[0] == WT_ABSENT || values[1] == WT_ABSENT
               ? 0
               : wt_max(values[0], values[1]) - wt_min(values[0], values[1]);
}

static int by_gap(const void *left, const void *right) {
    const struct wt_opcode_difference *a = left, *b = right;
    int order = wt_descending(gap_of(a->executions), gap_of(b->executions));
    if (!order) order = wt_descending(gap_of(a->instructions), gap_of(b->instructions));
    return order ? order : strcmp(a->name, b->name);
}

static struct wt_error *compare_opcodes(struct wt_profile_differences *differences, struct wt_kernel_difference *pair) {
    for (int side = 0; side < 2; side++) {
        struct wt_error *error = wt_profile_disassemble(differences->reports[side]->profile, pair->kernels[side]);
        if (error) return excuse(differences, error);
    }
    if (!count_opcodes(pair, 0) || !count_opcodes(pair, 1)) return wt_error_no_memory();
    size_t kept = 0;
    for (size_t i = 0; i < pair->opcodes.count; i++) {
        struct wt_opcode_difference opcode = pair->opcodes.items[i];
        for (int side = 0; side < 2; side++)
            if (!pair->measurements[side] || pair->measurements[side]->code.counts.executions == WT_ABSENT)
                opcode.executions[side] = WT_ABSENT;
        if (gap_of(opcode.instructions) || gap_of(opcode.executions)) pair->opcodes.items[kept++] = opcode;
    }
    pair->opcodes.count = kept;
    WT_SORT(&pair->opcodes, by_gap);
    return NULL;
}

struct wt_error *wt_profile_differences_read_code(struct wt_profile_differences *differences,
                                                  const char *const paths[2]) {
    struct wt_error *error = list_kernels(differences, 0, paths[0]);
    if (!error) error = list_kernels(differences, 1, paths[1]);
    for (size_t i = 0; !error && i < differences->kernels.count; i++)
        if (!pair_listed(differences, &differences->kernels.items[i])) error = wt_error_no_memory();
    if (!error) error = wt_changes_judge(&differences->changes, 0);
    if (error) return excuse(differences, error);
    for (size_t i = 0; !error && i < differences->kernels.count; i++) {
        struct wt_kernel_difference *pair = &differences->kernels.items[i];
        if (!(pair->code = change_of(&differences->changes, pair)) || pair->code->outcome == WT_KERNEL_SAME) continue;
        pair->differs = true;
        error = compare_opcodes(differences, pair);
    }
    return error;
}
