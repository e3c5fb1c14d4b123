/* The stack that most often launched each kernel.
 *
 * A kernel and its call meet in a fixed table indexed by correlation, where whichever is read first waits for the
 * other. A pair that is read very far apart is missed, which leaves a large sample: enough to name the commonest.
 */
#include "analysis/pass.h"

enum { MEETING_SLOTS = 1 << 18, MAX_FRAMES = 128 };

struct meeting {
    uint64_t correlation;
    uint32_t stream;
    uint32_t stack, symbol; /* 0 until seen */
};

struct stacks {
    struct meeting *meetings; /* NULL if the tape has no stacks */
    struct wt_map counts;     /* symbol << 32 | stack */
};

static bool begin(struct wt_pass *pass, void *state) {
    struct stacks *stacks = state;
    if (!wt_has_frames(pass->dictionary, false)) return true;
    stacks->meetings = calloc(MEETING_SLOTS, sizeof *stacks->meetings);
    return stacks->meetings;
}

static bool meet(struct stacks *stacks, struct meeting arrival) {
    if (arrival.correlation == WT_ABSENT || !(arrival.stack || arrival.symbol)) return true;
    struct meeting *slot = &stacks->meetings[(arrival.correlation + wt_hash_integer(arrival.stream)) % MEETING_SLOTS];
    if (slot->correlation == arrival.correlation && slot->stream == arrival.stream) {
        if (!arrival.stack) arrival.stack = slot->stack;
        if (!arrival.symbol) arrival.symbol = slot->symbol;
    }
    *slot = arrival;
    if (!slot->stack || !slot->symbol) return true;
    const uint64_t key = (uint64_t)slot->symbol << 32 | slot->stack;
    slot->symbol = 0; /* The stack stays, for the other nodes of a graph. */
    return wt_map_put(&stacks->counts, key, wt_or_zero(wt_map_get(&stacks->counts, key)) + 1);
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct stacks *stacks = state;
    const struct wt_call *calls = batch->rows;
    const struct wt_kernel *kernels = batch->rows;
    for (size_t i = 0; stacks->meetings && i < batch->count; i++) {
        struct meeting arrival = {.stream = (uint32_t)batch->stream};
        if (batch->kind == WT_KIND_CALL) {
            arrival.correlation = calls[i].correlation;
            arrival.stack = (uint32_t)calls[i].stack;
        } else {
            arrival.correlation = kernels[i].work.correlation;
            arrival.symbol = (uint32_t)wt_pass_kernel_of(pass, kernels[i].shape);
        }
        if (!meet(stacks, arrival)) return false;
    }
    return true;
}

static bool unwind(struct wt_pass *pass, uint64_t stack, struct wt_report_kernel *kernel) {
    const struct wt_frame *frame = wt_dictionary_frame(pass->dictionary, stack);
    for (; frame && kernel->stack.count < MAX_FRAMES; frame = wt_dictionary_frame(pass->dictionary, frame->caller)) {
        const struct wt_report_frame entry = {frame->symbol ? wt_pass_readable(pass, frame->symbol) : NULL,
                                              wt_optional_text(pass->dictionary, frame->module), frame->offset};
        if (!WT_PUSH(&kernel->stack, entry)) return false;
    }
    return true;
}

static bool finish(struct wt_pass *pass, void *state) {
    const struct stacks *stacks = state;
    struct wt_map best = {0}; /* from the address of a symbol's text, which is how the report knows it, to a key */
    bool done = true;
    uint64_t key, count;
    for (size_t position = 0; done && wt_map_next(&stacks->counts, &position, &key, &count);) {
        const uintptr_t symbol = (uintptr_t)wt_dictionary_string(pass->dictionary, key >> 32);
        if (count > wt_or_zero(wt_map_get(&stacks->counts, wt_map_get(&best, symbol))))
            done = wt_map_put(&best, symbol, key);
    }
    for (size_t i = 0; done && i < pass->report->kernels.count; i++) {
        struct wt_report_kernel *kernel = &pass->report->kernels.items[i];
        done = unwind(pass, (uint32_t)wt_or_zero(wt_map_get(&best, (uintptr_t)kernel->symbol)), kernel);
    }
    wt_map_deinit(&best);
    return done;
}

static void deinit(void *state) {
    struct stacks *stacks = state;
    free(stacks->meetings);
    wt_map_deinit(&stacks->counts);
}

const struct wt_part wt_part_stacks = {
    WT_KIND_BIT(WT_KIND_KERNEL) | WT_KIND_BIT(WT_KIND_CALL), false, sizeof(struct stacks), begin, take, finish, deinit,
};
