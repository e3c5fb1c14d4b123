/* Samples and counts, added up by instruction. */
#include <string.h>

#include "profile/study.h"

void wt_counts_add(struct wt_counts *sum, const struct wt_counts *counts) {
    for (size_t i = 0; i < sizeof *sum / sizeof(uint64_t); i++)
        wt_sum((uint64_t *)sum + i, ((const uint64_t *)counts)[i]);
}

static bool comes_before(const struct wt_stall *a, const struct wt_stall *b) {
    return a->samples != b->samples ? a->samples > b->samples : strcmp(a->reason, b->reason) < 0;
}

bool wt_stalls_add(struct wt_stalls *stalls, struct wt_stall stall) {
    size_t i = 0;
    while (i < stalls->reasons.count && stalls->reasons.items[i].reason != stall.reason) i++;
    if (i == stalls->reasons.count && !WT_PUSH(&stalls->reasons, (struct wt_stall){.reason = stall.reason}))
        return false;
    struct wt_stall *reasons = stalls->reasons.items, sum = reasons[i];
    wt_sum(&sum.samples, stall.samples);
    wt_sum(&sum.not_issued, stall.not_issued);
    for (; i && comes_before(&sum, &reasons[i - 1]); i--) reasons[i] = reasons[i - 1];
    reasons[i] = sum;
    wt_sum(&stalls->samples, stall.samples);
    wt_sum(&stalls->not_issued, stall.not_issued);
    return true;
}

bool wt_stalls_add_all(struct wt_stalls *sum, const struct wt_stalls *stalls) {
    for (size_t i = 0; i < stalls->reasons.count; i++)
        if (!wt_stalls_add(sum, stalls->reasons.items[i])) return false;
    return true;
}

static void clear_stalls(struct wt_stalls *stalls) {
    free(stalls->reasons.items);
    *stalls = (struct wt_stalls){0};
}

double wt_stalls_share(const struct wt_stalls *stalls, const char *reason) {
    for (size_t i = 0; i < stalls->reasons.count; i++)
        if (strcmp(stalls->reasons.items[i].reason, reason) == 0)
            return (double)stalls->reasons.items[i].samples / (double)stalls->samples;
    return 0;
}

const struct wt_stall *wt_stalls_worst(const struct wt_stalls *stalls) {
    for (size_t i = 0; i < stalls->reasons.count; i++) {
        const struct wt_stall *stall = &stalls->reasons.items[i];
        if (strcmp(stall->reason, "selected") != 0 && strcmp(stall->reason, "not_selected") != 0) return stall;
    }
    return NULL;
}

struct wt_profile_instruction *wt_code_append(struct wt_profile_code *code, const char *callee, uint64_t offset) {
    const struct wt_profile_instruction instruction = {.callee = callee, .offset = offset, .counts = WT_NO_COUNTS};
    return WT_PUSH(&code->instructions, instruction) ? &code->instructions.items[code->instructions.count - 1] : NULL;
}

static int compare_instructions(const void *left, const void *right) {
    const struct wt_profile_instruction *a = left, *b = right;
    const int order = a->callee == b->callee ? 0 : wt_compare_texts(a->callee, b->callee);
    return order ? order : wt_ascending(a->offset, b->offset);
}

bool wt_code_settle(struct wt_profile_code *code) {
    WT_SORT(&code->instructions, compare_instructions);
    clear_stalls(&code->stalls);
    code->counts = WT_NO_COUNTS;
    struct wt_profile_instruction *all = code->instructions.items;
    size_t kept = 0;
    bool done = true;
    for (size_t i = 0; i < code->instructions.count; i++) {
        done &= wt_stalls_add_all(&code->stalls, &all[i].stalls);
        wt_counts_add(&code->counts, &all[i].counts);
        if (!kept || compare_instructions(&all[kept - 1], &all[i])) {
            all[kept++] = all[i];
            continue;
        }
        done &= wt_stalls_add_all(&all[kept - 1].stalls, &all[i].stalls);
        wt_counts_add(&all[kept - 1].counts, &all[i].counts);
        if (all[i].text) all[kept - 1].text = all[i].text;
        clear_stalls(&all[i].stalls);
    }
    code->instructions.count = kept;
    /* Among counted instructions, one that has no row never ran. */
    for (size_t i = 0; code->counts.executions != WT_ABSENT && i < kept; i++) wt_sum(&all[i].counts.executions, 0);
    return done;
}

bool wt_code_take_samples(struct wt_profile_code *code, const struct wt_profile_code *from) {
    size_t kept = 0;
    for (size_t i = 0; i < code->instructions.count; i++) {
        struct wt_profile_instruction *instruction = &code->instructions.items[i];
        clear_stalls(&instruction->stalls);
        if (wt_or_zero(instruction->counts.executions)) code->instructions.items[kept++] = *instruction;
    }
    code->instructions.count = kept;
    for (size_t i = 0; i < from->instructions.count; i++) {
        const struct wt_profile_instruction *sampled = &from->instructions.items[i];
        struct wt_profile_instruction *copy = wt_code_append(code, sampled->callee, sampled->offset);
        if (!copy || !wt_stalls_add_all(&copy->stalls, &sampled->stalls)) return false;
    }
    return true;
}

uint64_t wt_code_cut(struct wt_profile_code *code, uint64_t offset) {
    uint64_t samples = 0;
    size_t kept = 0;
    for (size_t i = 0; i < code->instructions.count; i++) {
        struct wt_profile_instruction *instruction = &code->instructions.items[i];
        if (instruction->callee || instruction->offset < offset) {
            code->instructions.items[kept++] = *instruction;
            continue;
        }
        wt_sum(&samples, instruction->stalls.samples);
        clear_stalls(&instruction->stalls);
    }
    code->instructions.count = kept;
    return samples;
}

void wt_code_forget_lines(struct wt_profile_code *code) {
    for (size_t i = 0; i < code->instructions.count; i++) code->instructions.items[i].line = NULL;
    for (size_t i = 0; i < code->lines.count; i++) clear_stalls(&code->lines.items[i].stalls);
    code->lines.count = 0;
}

void wt_code_deinit(struct wt_profile_code *code) {
    wt_code_forget_lines(code);
    for (size_t i = 0; i < code->instructions.count; i++) clear_stalls(&code->instructions.items[i].stalls);
    clear_stalls(&code->stalls);
    free(code->instructions.items);
    free(code->lines.items);
}

const char *wt_stall_meaning(const char *reason) {
    static const char *const meanings[][2] = {
        {"barrier", "the rest of the block at a barrier"},
        {"branch_resolving", "a branch's target"},
        {"dispatch_stall", "the dispatcher"},
        {"drain", "stores to finish at exit"},
        {"gmma", "a warpgroup's matrix product"},
        {"imc_miss", "a constant that missed its cache"},
        {"lg_throttle", "room in the queue for global and local memory"},
        {"long_scoreboard", "a load from global or local memory"},
        {"math_pipe_throttle", "a busy arithmetic pipe"},
        {"membar", "a memory fence"},
        {"mio_throttle", "room in the queue for shared memory and special functions"},
        {"misc", "other hardware"},
        {"no_instructions", "instructions to be fetched"},
        {"not_selected", "a turn, while other warps issue"},
        {"selected", "nothing: it issued"},
        {"short_scoreboard", "shared memory or a special function"},
        {"sleeping", "a sleep to end"},
        {"tex_throttle", "room in the texture queue"},
        {"wait", "the result of a recent instruction"},
        {"warpgroup_arrive", "the other warps of a warpgroup"},
    };
    for (size_t i = 0; i < WT_COUNT(meanings); i++)
        if (strcmp(meanings[i][0], reason) == 0) return meanings[i][1];
    return NULL;
}
