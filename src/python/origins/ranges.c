#include "python/origins/frames.h"

#include <warptape/record.h>

#include "base/map.h"
#include "python/origins/allocator.h"
#include "python/origins/libtorch.h"
#include "python/origins/ranges.h"

/* As in "Optimizer.step#AdamW.step". */
#define STEP "Optimizer.step#"

enum { MOST_FRAMES_TO_WRAPPER = 12 };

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

/* Does nothing a second time. */
static void finish(struct wt_origin_thread *thread, struct wt_open_range *range) {
    if (range->scope) wt_scope_end(range->scope);
    if (range->optimizer) end_step(thread, range);
    range->scope = 0;
    range->optimizer = NULL;
}

void wt_ranges_tidy(struct wt_origin_thread *thread) {
    struct wt_nest *nest = &thread->range_nest;
    while (wt_nest_pop(nest)) finish(thread, &thread->ranges[nest->depth]);
    for (unsigned i = nest->depth; i-- > 0;)
        if (!nest->records[i]) finish(thread, &thread->ranges[i]);
}

/* Ranges that overlap may never leave the top free, so a gap is used first. NULL if there is no room. */
static struct wt_open_range *open_range(struct wt_origin_thread *thread, const void *record) {
    struct wt_nest *nest = &thread->range_nest;
    for (unsigned i = 0; i < nest->depth; i++) {
        if (nest->records[i]) continue;
        finish(thread, &thread->ranges[i]);
        nest->records[i] = record;
        return &thread->ranges[i];
    }
    const int place = wt_nest_push(nest, record);
    return place < 0 ? NULL : &thread->ranges[place];
}

static bool is_in_step(const struct wt_origin_thread *thread) {
    for (unsigned i = 0; i < thread->range_nest.depth; i++)
        if (thread->ranges[i].optimizer) return true;
    return false;
}

static void identify_optimizer(struct wt_origin_thread *thread, struct wt_open_range *range, const char *name) {
    if (is_in_step(thread)) return;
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
    struct wt_open_range *range = open_range(thread, record);
    if (!range) return;
    const char *name = wt_libtorch.name(record);
    range->scope = wt_threads_may_emit ? wt_scope_begin(name, NULL) : 0;
    range->optimizer = NULL;
    if (strncmp(name, STEP, strlen(STEP)) == 0) identify_optimizer(thread, range, name + strlen(STEP));
}

/* Dynamo's rewriting of the wrapper keeps its file, its name and its first variable, `args`. */
static PyObject *find_compiled_optimizer(void) {
    const uint64_t *offsets = wt_frames.python.layout.offsets;
    const uint64_t file = offsets[WT_PY_CODE_FILE], name = offsets[WT_PY_CODE_NAME];
    const void *frame = wt_frames_top();
    for (unsigned i = 0; frame && i < MOST_FRAMES_TO_WRAPPER; i++, frame = wt_frames_caller(frame)) {
        PyObject *code = (PyObject *)wt_frames_code(frame);
        if (!code || code == wrapper_code || Py_TYPE(code) != Py_TYPE((PyObject *)wrapper_code) ||
            wt_frames_pointer(code, file) != wt_frames_pointer(wrapper_code, file) ||
            wt_frames_pointer(code, name) != wt_frames_pointer(wrapper_code, name))
            continue;
        PyObject *arguments = wt_frames_local(frame, 0);
        const bool has_self = arguments && PyTuple_CheckExact(arguments) && PyTuple_Size(arguments);
        return has_self ? PyTuple_GetItem(arguments, 0) : NULL;
    }
    return NULL;
}

bool wt_ranges_begin_compiled_step(struct wt_origin_thread *thread, const void *record) {
    if (!wrapper_code || is_in_step(thread) || !wt_threads_enter_python(thread)) return false;
    PyObject *optimizer = find_compiled_optimizer();
    struct wt_open_range *range = optimizer ? open_range(thread, record) : NULL;
    if (range) {
        *range = (struct wt_open_range){.optimizer = optimizer};
        snprintf(range->optimizer_name, sizeof range->optimizer_name, "%s", wt_frames_type_name(Py_TYPE(optimizer)));
    }
    wt_threads_leave_python(thread);
    return range;
}

void wt_ranges_end(const void *record) {
    struct wt_origin_thread *thread = wt_threads_own();
    if (thread && wt_nest_end(thread, &thread->range_nest, record) >= 0) wt_ranges_tidy(thread);
}
