#include "python/origins/frames.h"

#include <warptape/record.h>

#include "base/map.h"
#include "python/origins/allocator.h"
#include "python/origins/libtorch.h"
#include "python/origins/ranges.h"

/* As in "Optimizer.step#AdamW.step". */
#define STEP "Optimizer.step#"

static const void *wrapper_code;
static unsigned wrapper_self;

void wt_ranges_init(const void *step_code, unsigned optimizer_index) {
    wrapper_code = step_code;
    wrapper_self = optimizer_index;
}

/* One optimizer, the leader, ends the program's steps. That is the first, until one round has shown which comes last.
 * Another takes over if it comes twice without the leader, which is found as in Brent's search for a cycle. */
static bool ends_step(struct wt_step_choice *choice, const void *optimizer) {
    const void *previous = choice->latest;
    choice->latest = optimizer;
    if (choice->leader && optimizer != choice->leader && optimizer != choice->rival) {
        choice->waited++;
        if (!(choice->waited & (choice->waited - 1))) choice->rival = optimizer;
        return false;
    }
    const bool hands_over = choice->rounds == 1 && optimizer == choice->leader && previous != optimizer;
    *choice = (struct wt_step_choice){hands_over ? previous : optimizer, NULL, optimizer, choice->rounds + 1, 0};
    return !hands_over;
}

static void end_step(struct wt_origin_thread *thread, const struct wt_open_range *range) {
    if (!ends_step(&thread->steps, range->optimizer) || !wt_threads_may_emit) return;
    wt_allocator_end_step();
    wt_step_end(range->optimizer_name);
}

void wt_ranges_tidy(struct wt_origin_thread *thread) {
    while (wt_nest_pop(&thread->range_nest)) {
        const struct wt_open_range *range = &thread->ranges[thread->range_nest.depth];
        if (range->scope) wt_scope_end(range->scope);
        if (range->optimizer) end_step(thread, range);
    }
}

static void identify_optimizer(struct wt_origin_thread *thread, struct wt_open_range *range, const char *name) {
    for (const struct wt_open_range *outer = thread->ranges; outer < range; outer++)
        if (outer->optimizer) return;
    snprintf(range->optimizer_name, sizeof range->optimizer_name, "%.*s", (int)strcspn(name, "."), name);
    if (wrapper_code && wt_threads_enter_python(thread)) {
        range->optimizer = wt_frames_find_local(wrapper_code, wrapper_self);
        wt_threads_leave_python(thread);
    }
    if (!range->optimizer) range->optimizer = (const void *)(wt_hash_bytes(name, strlen(name)) | 1);
}

void wt_ranges_begin(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    if (!thread) return;
    wt_ranges_tidy(thread);
    const int place = wt_nest_push(&thread->range_nest, record);
    if (place < 0) return;
    struct wt_open_range *range = &thread->ranges[place];
    const char *name = wt_libtorch.name(record);
    range->scope = wt_threads_may_emit ? wt_scope_begin(name, NULL) : 0;
    range->optimizer = NULL;
    if (strncmp(name, STEP, strlen(STEP)) == 0) identify_optimizer(thread, range, name + strlen(STEP));
}

void wt_ranges_end(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    if (thread && wt_nest_end(thread, &thread->range_nest, record) >= 0) wt_ranges_tidy(thread);
}
