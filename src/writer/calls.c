#include "writer/calls.h"

#include <stdlib.h>

static struct wt_builder *builder_of(const struct wt_calls *calls) { return &calls->scopes->journal->builder; }

void wt_calls_deinit(struct wt_calls *calls) {
    wt_stacks_deinit(&calls->stacks);
    wt_origins_deinit(&calls->origins);
    free(calls->open.items);
}

uint64_t wt_calls_function(struct wt_calls *calls, uint32_t number) {
    struct wt_function *function = &calls->functions[number % WT_MAX_FUNCTIONS];
    if (!function->string)
        function->string = wt_dictionary_add_text(&builder_of(calls)->dictionary, function->name, function->length);
    return function->string;
}

static struct wt_call begin(struct wt_calls *calls, const struct wt_call_enter_event *event) {
    const struct wt_function *function = &calls->functions[event->state.detail % WT_MAX_FUNCTIONS];
    return (struct wt_call){
        .start_ns = event->start_ns,
        .duration_ns = WT_ABSENT,
        .function = wt_calls_function(calls, event->state.detail),
        .category = function->category,
        .thread = event->state.thread,
        .correlation = event->correlation,
        .scope = wt_scopes_current(calls->scopes, event->state),
        .result = WT_ABSENT,
        .stream = WT_ABSENT,
        .origin = wt_origins_frame(&calls->origins, event->origin),
    };
}

static bool causes_records(uint64_t category) {
    return category != WT_CATEGORY_OTHER && category != WT_CATEGORY_SYNC && category != WT_CATEGORY_STREAM_WAIT;
}

void wt_calls_enter(struct wt_calls *calls, const struct wt_call_enter_event *event, const uint64_t *addresses,
                    size_t count) {
    struct wt_call call = begin(calls, event);
    call.stack = wt_stacks_add(&calls->stacks, addresses, count);
    if (causes_records(call.category))
        wt_launches_add(calls->launches, call.correlation, call.category, wt_cause(call.scope, event->origin));
    calls->forgotten += !WT_PUSH(&calls->open, call);
}

static struct wt_call take_open(struct wt_calls *calls, const struct wt_call_enter_event *event) {
    const uint64_t function = wt_calls_function(calls, event->state.detail);
    for (size_t i = calls->open.count; i-- > 0;) {
        const struct wt_call call = calls->open.items[i];
        if (call.start_ns != event->start_ns || call.thread != event->state.thread) continue;
        /* There may have been no memory for its name. */
        if (call.function && call.function != function) continue;
        calls->open.items[i] = calls->open.items[--calls->open.count];
        return call;
    }
    calls->forgotten -= calls->forgotten > 0;
    return begin(calls, event);
}

void wt_calls_exit(struct wt_calls *calls, const struct wt_call_exit_event *event, uint64_t cuda_event) {
    struct wt_call call = take_open(calls, &event->enter);
    call.result = event->result;
    call.captured = event->captured;
    call.stream = event->stream;
    call.cuda_event = cuda_event;
    if (causes_records(call.category) && (call.result || call.captured))
        wt_launches_cancel(calls->launches, call.correlation);
    /* The clock was stepped back during the call. */
    if (event->end_ns < call.start_ns) {
        wt_journal_count_loss(calls->scopes->journal, WT_LOSS_NO_TIMESTAMP, 1);
        return;
    }
    call.duration_ns = event->end_ns - call.start_ns;
    wt_builder_add(builder_of(calls), WT_KIND_CALL, &call);
}

void wt_calls_finish(struct wt_calls *calls) {
    while (calls->open.count) wt_builder_add(builder_of(calls), WT_KIND_CALL, &calls->open.items[--calls->open.count]);
    wt_journal_count_loss(calls->scopes->journal, WT_LOSS_WRITER_OUT_OF_MEMORY, calls->forgotten);
}

void wt_calls_forget(struct wt_calls *calls) {
    calls->forgotten += calls->open.count;
    calls->open.count = 0;
    wt_stacks_forget(&calls->stacks);
}

void wt_calls_carry_over(struct wt_calls *calls, const struct wt_dictionary *old) {
    for (size_t i = 0; i < WT_MAX_FUNCTIONS; i++)
        if (calls->functions[i].string) calls->functions[i].string = 0; /* most pages are never touched */
    for (size_t i = 0; i < calls->open.count; i++)
        wt_dictionary_import_row(&builder_of(calls)->dictionary, old, WT_KIND_CALL, &calls->open.items[i]);
    wt_stacks_carry_over(&calls->stacks);
    wt_origins_carry_over(&calls->origins);
}
