/* Goes through a trace's host events in time order, keeping what is open on each thread. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "formats/kineto_trace.h"

enum {
    MAX_DEPTH = 200,       /* what lies deeper counts as part of its parent */
    MAX_PATH_BYTES = 1024, /* of a module */
    REMEMBERED_OPERATORS = 1 << 18,
};

struct open {
    uint64_t end_ns;
    uint64_t node;   /* a scope, or an origin */
    uint64_t module; /* string: the path of the innermost */
    bool in_operator, in_backward;
};

struct nest {
    WT_ARRAY(struct open) open;
};

/* Ranges nest apart from origins, since a step begins and ends inside profiler.step(). */
struct thread {
    struct nest scopes, origins;
    uint64_t call_end_ns; /* of the latest runtime call that has a category */
    bool capturing;
};

struct replay {
    struct wt_kineto_trace *trace;
    struct wt_dictionary *dictionary;
    WT_ARRAY(struct thread) threads;
    size_t forward_thread; /* the latest to begin a step or a forward operator */
    struct forward {
        uint64_t sequence, origin;
    } * forwards;
    struct wt_map rules; /* by a function's name */
};

static const struct open *innermost(const struct nest *nest, uint64_t start_ns, uint64_t duration_ns) {
    static const struct open nothing;
    for (size_t i = nest->open.count; i-- > 0;)
        if (nest->open.items[i].end_ns >= start_ns + (duration_ns > 0)) return &nest->open.items[i];
    return &nothing;
}

/* Closes what has ended, and what the event outlasts by more than the rounding of old traces. Returns its parent. */
static struct open enter(struct nest *nest, const struct wt_kineto_host_event *event) {
    for (; nest->open.count; nest->open.count--) {
        const struct open *top = &nest->open.items[nest->open.count - 1];
        if (top->end_ns >= event->start_ns + (event->duration_ns > 0) &&
            top->end_ns + WT_US >= event->start_ns + event->duration_ns)
            return *top;
    }
    return (struct open){0};
}

static void push(struct replay *replay, struct nest *nest, const struct wt_kineto_host_event *event, struct open open) {
    open.end_ns = event->start_ns + event->duration_ns;
    if (nest->open.count < MAX_DEPTH) wt_kineto_check(replay->trace, WT_PUSH(&nest->open, open));
}

static const struct open *origin_at(const struct thread *thread, const struct wt_kineto_host_event *event) {
    return innermost(&thread->origins, event->start_ns, event->duration_ns);
}

/* The backward pass has threads of its own, and belongs to the scope that waits for it. */
static uint64_t scope_at(const struct replay *replay, const struct thread *thread,
                         const struct wt_kineto_host_event *event) {
    const uint64_t scope = innermost(&thread->scopes, event->start_ns, event->duration_ns)->node;
    if (scope || !origin_at(thread, event)->in_backward) return scope;
    return innermost(&replay->threads.items[replay->forward_thread].scopes, event->start_ns, 1)->node;
}

/* ---- Ranges and marks ---- */

static void take_range(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    enter(&thread->scopes, event);
    const struct wt_scope scope = {scope_at(replay, thread, event), event->name, 0};
    struct wt_range range = {
        event->start_ns, event->duration_ns, wt_dictionary_add(replay->dictionary, WT_KIND_SCOPE, &scope),
        event->thread,   WT_RANGE_PUSH_POP,  0};
    push(replay, &thread->scopes, event, (struct open){.node = range.scope});
    wt_kineto_store(replay->trace, WT_KIND_RANGE, &range);
}

static void take_step(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    take_range(replay, thread, event);
    replay->forward_thread = (size_t)(thread - replay->threads.items);
    if (event->start_ns + event->duration_ns <= replay->trace->step_end_ns) return;
    replay->trace->step_end_ns = event->start_ns + event->duration_ns;
    replay->trace->step_thread = event->thread;
    wt_kineto_mark_step(replay->trace, event->start_ns);
}

static void take_mark(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    struct wt_mark mark = {event->start_ns, event->name, 0, scope_at(replay, thread, event), event->thread};
    wt_kineto_store(replay->trace, WT_KIND_MARK, &mark);
}

/* ---- Origins ---- */

static void push_link(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event,
                      struct open open, struct wt_frame link) {
    if (thread->origins.open.count >= MAX_DEPTH) return;
    link.caller = open.node;
    open.node = wt_dictionary_add(replay->dictionary, WT_KIND_FRAME, &link);
    push(replay, &thread->origins, event, open);
}

static void take_function(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    push_link(replay, thread, event, enter(&thread->origins, event),
              (struct wt_frame){0, event->function.place, event->function.line, event->name, WT_ORIGIN_LINE});
}

static void take_module(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    struct open open = enter(&thread->origins, event);
    char path[MAX_PATH_BYTES];
    snprintf(path, sizeof path, "%s%s%s", wt_dictionary_string(replay->dictionary, open.module), open.module ? "." : "",
             wt_dictionary_string(replay->dictionary, event->name));
    open.module = wt_dictionary_add_string(replay->dictionary, path);
    push_link(replay, thread, event, open,
              (struct wt_frame){0, event->function.place, 0, open.module, WT_ORIGIN_MODULE});
}

static void take_operator(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    struct open open = enter(&thread->origins, event);
    if (!open.in_operator) {
        if (event->operation.stack) open.node = event->operation.stack;
        open.in_operator = true;
    }
    /* Of the operators with one number, the last makes the node. */
    if (event->operation.sequence != WT_ABSENT && !open.in_backward) {
        uint64_t origin = open.node;
        for (const struct wt_frame *link;
             (link = wt_dictionary_frame(replay->dictionary, origin)) && link->role == WT_ORIGIN_OPERATOR;)
            origin = link->caller;
        replay->forwards[event->operation.sequence % REMEMBERED_OPERATORS] =
            (struct forward){event->operation.sequence, origin};
        replay->forward_thread = (size_t)(thread - replay->threads.items);
    }
    push_link(replay, thread, event, open, (struct wt_frame){.symbol = event->name, .role = WT_ORIGIN_OPERATOR});
}

static void take_backward(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    const struct wt_frame *outer = wt_dictionary_frame(replay->dictionary, enter(&thread->origins, event).node);
    /* The engine's event for a node encloses the node's own. */
    if (outer && outer->role == WT_ORIGIN_BACKWARD && outer->symbol == event->name) return;
    const struct forward *forward = &replay->forwards[event->operation.sequence % REMEMBERED_OPERATORS];
    const struct open open = {.node = forward->sequence == event->operation.sequence ? forward->origin : 0,
                              .in_operator = true,
                              .in_backward = true};
    push_link(replay, thread, event, open, (struct wt_frame){.symbol = event->name, .role = WT_ORIGIN_BACKWARD});
}

/* ---- Calls and memory ---- */

enum capture { AS_BEFORE, BEGINS, ENDS };

/* For CUDA's runtime and driver, and for HIP. The first match holds. */
static const struct rule {
    const char *pattern;
    enum wt_category category;
    enum capture capture;
} rules[] = {
    {"*StreamBeginCapture*", WT_CATEGORY_OTHER, BEGINS},
    {"*StreamEndCapture*", WT_CATEGORY_OTHER, ENDS},
    {"*GraphLaunch*", WT_CATEGORY_GRAPH_LAUNCH, AS_BEFORE},
    {"*Graph*", WT_CATEGORY_OTHER, AS_BEFORE},
    {"*Launch*Kernel*", WT_CATEGORY_LAUNCH, AS_BEFORE},
    {"*Memcpy*", WT_CATEGORY_COPY, AS_BEFORE},
    {"*Memset*", WT_CATEGORY_MEMSET, AS_BEFORE},
    {"*Synchronize*", WT_CATEGORY_SYNC, AS_BEFORE},
    {"*StreamWaitEvent*", WT_CATEGORY_STREAM_WAIT, AS_BEFORE},
    {"*Malloc*", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*MemAlloc*", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*HostAlloc*", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*HostRegister*", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*MemCreate", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*MemMap", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*MemSetAccess", WT_CATEGORY_ALLOCATE, AS_BEFORE},
    {"*Free*", WT_CATEGORY_FREE, AS_BEFORE},
    {"*HostUnregister*", WT_CATEGORY_FREE, AS_BEFORE},
    {"*MemUnmap", WT_CATEGORY_FREE, AS_BEFORE},
    {"*MemRelease", WT_CATEGORY_FREE, AS_BEFORE},
    {"*", WT_CATEGORY_OTHER, AS_BEFORE},
};

static const struct rule *rule_of(struct replay *replay, uint64_t function) {
    uint64_t index = wt_map_get(&replay->rules, function);
    if (index < WT_COUNT(rules)) return &rules[index];
    const char *name = wt_dictionary_string(replay->dictionary, function);
    for (index = 0; index + 1 < WT_COUNT(rules) && fnmatch(rules[index].pattern, name, 0) != 0;) index++;
    wt_kineto_check(replay->trace, wt_map_put(&replay->rules, function, index));
    return &rules[index];
}

static void take_call(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    const struct rule *rule = rule_of(replay, event->name);
    const uint64_t end_ns = event->start_ns + event->duration_ns;
    /* A driver call inside a runtime call is the same launch, copy or wait. */
    const bool repeats = event->type == WT_KINETO_DRIVER_CALL && end_ns <= thread->call_end_ns;
    const enum wt_category category = repeats ? WT_CATEGORY_OTHER : rule->category;
    if (category && event->type == WT_KINETO_RUNTIME_CALL) thread->call_end_ns = end_ns;
    if (rule->capture) thread->capturing = rule->capture == BEGINS;
    struct wt_kineto_correlated row;
    memset(&row, 0, sizeof row);
    row.correlation = event->call.correlation;
    row.position = event->position;
    row.turn = WT_KINETO_CALL;
    row.kind = WT_KIND_CALL;
    row.bytes = event->call.bytes;
    row.shape = event->call.shape;
    row.call = (struct wt_call){
        event->start_ns,
        event->duration_ns,
        event->name,
        category,
        event->thread,
        event->call.correlation,
        scope_at(replay, thread, event),
        .result = WT_ABSENT,
        .captured = (thread->capturing || event->call.captured) && category >= WT_CATEGORY_LAUNCH &&
                    category <= WT_CATEGORY_MEMSET,
        .stream = WT_ABSENT,
        .origin = origin_at(thread, event)->node,
    };
    wt_sort_add(&replay->trace->by_correlation, &row);
}

static void count_memory(struct replay *replay, const struct wt_kineto_host_event *event, const char *what,
                         uint64_t bytes) {
    if (bytes == WT_ABSENT || event->memory.device == WT_ABSENT) return;
    char name[64];
    snprintf(name, sizeof name, "torch.%s_bytes:%" PRIu64, what, event->memory.device);
    struct wt_counter counter = {event->start_ns, wt_dictionary_add_string(replay->dictionary, name), 0, event->thread};
    memcpy(&counter.value, &(double){(double)bytes}, sizeof counter.value);
    wt_kineto_store(replay->trace, WT_KIND_COUNTER, &counter);
}

static void take_memory(struct replay *replay, struct thread *thread, const struct wt_kineto_host_event *event) {
    struct wt_memory row = {
        event->start_ns,
        event->memory.freed,
        event->memory.bytes,
        event->memory.address,
        event->memory.device == WT_ABSENT ? WT_MEMORY_PAGEABLE : WT_MEMORY_DEVICE,
        event->memory.device,
        .stream = WT_ABSENT,
        .correlation = WT_ABSENT,
        .scope = scope_at(replay, thread, event),
        .origin = origin_at(thread, event)->node,
    };
    wt_kineto_store(replay->trace, WT_KIND_MEMORY, &row);
    count_memory(replay, event, "allocated", event->memory.allocated_bytes);
    count_memory(replay, event, "reserved", event->memory.reserved_bytes);
}

/* In `threads`. Beyond them if memory ran out. */
static uint64_t place_of(struct replay *replay, uint64_t thread) {
    const uint64_t place = wt_min(wt_map_get(&replay->trace->threads, thread), replay->threads.count);
    if (place == replay->threads.count)
        wt_kineto_check(replay->trace,
                        wt_map_put(&replay->trace->threads, thread, place) && WT_COVER(&replay->threads, place));
    return place;
}

void wt_kineto_replay(struct wt_kineto_trace *trace) {
    static void (*const takers[])(struct replay *, struct thread *, const struct wt_kineto_host_event *) = {
        [WT_KINETO_STEP] = take_step,         [WT_KINETO_RANGE] = take_range,
        [WT_KINETO_MODULE] = take_module,     [WT_KINETO_FUNCTION] = take_function,
        [WT_KINETO_BACKWARD] = take_backward, [WT_KINETO_OPERATOR] = take_operator,
        [WT_KINETO_RUNTIME_CALL] = take_call, [WT_KINETO_DRIVER_CALL] = take_call,
        [WT_KINETO_MEMORY] = take_memory,     [WT_KINETO_MARK] = take_mark,
    };
    struct replay replay = {trace, &trace->stream.builder.dictionary,
                            .forwards = calloc(REMEMBERED_OPERATORS, sizeof *replay.forwards)};
    wt_kineto_check(trace, replay.forwards);
    for (const struct wt_kineto_host_event *event; !trace->error && (event = wt_sort_next(&trace->by_time));) {
        const uint64_t place = place_of(&replay, event->thread);
        if (place < replay.threads.count) takers[event->type](&replay, &replay.threads.items[place], event);
    }
    for (size_t i = 0; i < replay.threads.count; i++) {
        free(replay.threads.items[i].scopes.open.items);
        free(replay.threads.items[i].origins.open.items);
    }
    free(replay.threads.items);
    free(replay.forwards);
    wt_map_deinit(&replay.rules);
    wt_sort_deinit(&trace->by_time);
}
