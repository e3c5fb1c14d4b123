#include "python/origins/frames.h"

#include <warptape/record.h>

#include "python/origins/cache.h"
#include "python/origins/chain.h"
#include "python/origins/lines.h"
#include "python/origins/modules.h"

struct wt_open_operator *wt_chain_innermost(struct wt_origin_thread *thread) {
    while (wt_nest_pop(&thread->operator_nest)) {
    }
    return thread->operator_nest.depth ? &thread->operators[thread->operator_nest.depth - 1] : NULL;
}

struct wt_open_operator *wt_chain_push(struct wt_origin_thread *thread, const void *record, const char *name) {
    const struct wt_open_operator *outer = wt_chain_innermost(thread);
    const int place = wt_nest_push(&thread->operator_nest, record);
    if (place < 0) return NULL;
    struct wt_open_operator *open = &thread->operators[place];
    open->backward = outer ? outer->backward : 0;
    open->boundary = outer ? outer->boundary : NULL;
    open->evaluates = open->is_step = false;
    /* Copied, because another thread may free the record. */
    const size_t length = strnlen(name, sizeof open->name - 1);
    memcpy(open->name, name, length);
    open->name[length] = '\0';
    return open;
}

uint32_t wt_chain_extend(uint32_t outer, unsigned role, const char *name) {
    const uint64_t key = wt_cache_key(wt_hash_bytes(name, strlen(name)), (uint64_t)role << 32 | outer);
    uint32_t origin;
    return wt_cache_get(key, &origin) ? origin : wt_cache_put(key, wt_origin_add(outer, role, name, NULL, 0));
}

static uint32_t place_of(struct wt_origin_thread *thread, uint32_t outer, const void *boundary) {
    const void *const top = wt_frames_top(), *const module_call = wt_modules_call;
    if (!top || top == boundary) return outer;
    const void *frame = top, *outermost = NULL;
    const struct wt_module_name *module = NULL; /* the innermost with a name, which a compiled graph's own lacks */
    uint64_t lines_key = wt_cache_key(wt_frames.generation + 1, outer);
    for (unsigned i = 0; frame && frame != boundary && i < WT_MAX_FRAMES; i++, frame = wt_frames_caller(frame)) {
        const void *code = wt_frames_code(frame);
        lines_key = wt_hash_integer(lines_key + wt_hash_integer((uintptr_t)code) + wt_frames_instruction(frame));
        if (code != module_call || !code) continue;
        outermost = wt_frames_local(frame, 0);
        if (!module) module = wt_modules_find(outermost);
    }
    if (outermost && !wt_modules_find(outermost)) thread->wants_names = true;
    const uint64_t key = module ? wt_cache_key(lines_key, (uintptr_t)module) : lines_key;
    uint32_t origin;
    if (wt_cache_get(key, &origin)) return origin;
    if (!wt_cache_get(lines_key, &origin)) origin = wt_cache_put(lines_key, wt_lines_add(outer, top, boundary));
    return module ? wt_cache_put(key, wt_origin_add(origin, WT_ORIGIN_MODULE, module->path, module->type, 0)) : origin;
}

uint32_t wt_chain_place(struct wt_origin_thread *thread, const struct wt_open_operator *inside) {
    const uint32_t outer = inside ? inside->backward : 0;
    if (!wt_threads_enter_python(thread)) return outer;
    const uint32_t origin = place_of(thread, outer, outer ? inside->boundary : NULL);
    wt_threads_leave_python(thread);
    return origin;
}

uint32_t wt_chain_current(void) {
    struct wt_origin_thread *thread = wt_threads_own();
    if (!thread) return 0;
    if (WT_RARELY(!wt_threads_may_emit)) wt_threads_may_emit = true;
    const struct wt_open_operator *inside = wt_chain_innermost(thread);
    const uint32_t place = wt_chain_place(thread, inside);
    return inside ? wt_chain_extend(place, WT_ORIGIN_OPERATOR, inside->name) : place;
}
