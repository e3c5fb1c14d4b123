#include "python/origins/frames.h"

#include <warptape/record.h>

#include "python/origins/cache.h"
#include "python/origins/chain.h"
#include "python/origins/libtorch.h"
#include "python/origins/modules.h"
#include "python/origins/operators.h"
#include "python/origins/ranges.h"

/* The engine's record around a node, which also holds its hooks and the summing of its results. */
#define EVALUATION "autograd::engine::evaluate_function: "
/* Dynamo's record around a frame that it has rewritten. */
#define COMPILED "Torch-Compiled Region"
/* That of AccumulateGrad, which no forward call makes. */
#define NO_SEQUENCE UINT64_MAX

/* Only here, outside all operators, does the thread hold no lock of theirs that the GIL's owner could be waiting for.
 */
static void name_modules(struct wt_origin_thread *thread) {
    const void *module_call = wt_modules_call;
    if (!module_call || !wt_threads_enter_python(thread)) return;
    const void *module = wt_frames_find_local(module_call, 0);
    if (module && (thread->wants_names || !wt_modules_find(module))) {
        thread->wants_names = false;
        wt_modules_name();
    }
    wt_threads_leave_python(thread);
}

static struct wt_open_operator *begin(struct wt_origin_thread *thread, const void *record) {
    if (!wt_chain_innermost(thread)) {
        if (WT_RARELY(!thread->torch_id)) thread->torch_id = wt_libtorch.thread();
        wt_ranges_tidy(thread);
        name_modules(thread);
    }
    struct wt_open_operator *open = wt_chain_push(thread, record, wt_libtorch.name(record));
    if (open) open->first_node = wt_libtorch.next_sequence();
    return open;
}

/* False on a thread of the engine, which has no Python below its nodes. */
static bool set_boundary(struct wt_origin_thread *thread, struct wt_open_operator *open) {
    if (!wt_threads_enter_python(thread)) return true;
    open->boundary = wt_frames_top();
    wt_threads_leave_python(thread);
    return open->boundary;
}

/* Hooks on a tensor run before the node has said which it is. */
static void begin_evaluation(struct wt_origin_thread *thread, struct wt_open_operator *open) {
    open->evaluates = true;
    if (!wt_is_tracing()) return;
    set_boundary(thread, open);
    open->backward = wt_chain_extend(0, WT_ORIGIN_BACKWARD, open->name + strlen(EVALUATION));
}

void wt_operators_begin(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    struct wt_open_operator *open = thread ? begin(thread, record) : NULL;
    if (!open) return;
    if (memcmp(open->name, EVALUATION, strlen(EVALUATION)) == 0) begin_evaluation(thread, open);
    if (memcmp(open->name, COMPILED, strlen(COMPILED)) == 0 && open != thread->operators && !open[-1].is_step) {
        const void *outer = thread->operator_nest.records[open - thread->operators - 1];
        open[-1].is_step = wt_ranges_begin_compiled_step(thread, outer);
    }
}

/* The thread that waits for a backward pass is not told to us. It is taken to be the one that made the first node. */
static void borrow_scopes(struct wt_origin_thread *thread, uint64_t forward_thread) {
    static _Atomic uint32_t last_lender; /* for the other GPUs of DataParallel, whose forward threads have ended */
    const int pass = wt_libtorch.backward_pass() + 1;
    if (pass == thread->borrowed_for || forward_thread == thread->torch_id || !wt_threads_may_emit) return;
    const uint32_t lender = wt_threads_find(forward_thread);
    if (lender) last_lender = lender;
    thread->borrowed_for = pass;
    wt_scope_borrow(lender ? lender : last_lender);
}

void wt_operators_begin_node(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    struct wt_open_operator *open = thread ? begin(thread, record) : NULL;
    if (!open) return;
    uint64_t forward_thread = 0, sequence = 0;
    const bool is_known = wt_libtorch_node(record, &forward_thread, &sequence);
    if (!set_boundary(thread, open) && is_known) borrow_scopes(thread, forward_thread);
    if (!wt_is_tracing()) return;
    /* AccumulateGrad runs straight after the node that completed its gradient. */
    if (sequence != NO_SEQUENCE) thread->last_forward = is_known ? wt_cache_get_node(forward_thread, sequence) : 0;
    open->backward = wt_chain_extend(thread->last_forward, WT_ORIGIN_BACKWARD, open->name);
    if (open != thread->operators && open[-1].evaluates) open[-1].backward = open->backward;
}

/* Nodes that the operator has made, and that no operator inside it has claimed, get its place. */
static void remember_nodes(struct wt_origin_thread *thread, const struct wt_open_operator *open, uint64_t end) {
    bool has_place = false;
    uint32_t place = 0;
    for (uint64_t sequence = open->first_node; sequence < end; sequence++) {
        if (wt_cache_has_node(thread->torch_id, sequence)) continue;
        if (!has_place) place = wt_chain_place(thread, open);
        has_place = true;
        wt_cache_put_node(thread->torch_id, sequence, place);
    }
}

void wt_operators_end(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    const int place = thread ? wt_nest_end(thread, &thread->operator_nest, record) : -1;
    if (place < 0) return;
    if (thread->operators[place].is_step) wt_ranges_end(record);
    const uint64_t end = wt_libtorch.next_sequence();
    if (end != thread->operators[place].first_node && wt_is_tracing())
        remember_nodes(thread, &thread->operators[place], end);
}
