#include "writer/ingest.h"

#include <stdlib.h>
#include <string.h>

#include "ring/parcel.h"

/* Lets go of all that holds a dictionary's numbers, or may have been left half made. */
static void forget(struct wt_ingest *ingest) {
    wt_scopes_forget(&ingest->scopes);
    wt_calls_forget(&ingest->calls);
    wt_graphs_deinit(&ingest->graphs);
    wt_graph_forms_deinit(&ingest->graph_forms);
    wt_holdings_forget(&ingest->operations.holdings);
    ingest->operations.communicators.count = 0;
}

static void carry_over(void *holder, const struct wt_dictionary *old) {
    struct wt_ingest *ingest = holder;
    if (old->failed) forget(ingest);
    wt_scopes_carry_over(&ingest->scopes, old);
    wt_launches_carry_over(&ingest->launches, &ingest->journal->builder.dictionary, old);
    wt_calls_carry_over(&ingest->calls, old);
    wt_graphs_carry_over(&ingest->graphs, old);
    wt_graph_forms_forget_stated(&ingest->graph_forms);
    wt_operations_carry_over(&ingest->operations, old);
}

void wt_ingest_init(struct wt_ingest *ingest, struct wt_journal *journal, uint64_t pid) {
    memset(ingest, 0, sizeof *ingest);
    ingest->journal = ingest->scopes.journal = journal;
    ingest->graphs.dictionary = ingest->calls.stacks.dictionary = ingest->calls.origins.dictionary =
        &journal->builder.dictionary;
    journal->carry_over = carry_over;
    journal->holder = ingest;
    ingest->calls.scopes = &ingest->scopes;
    ingest->calls.launches = &ingest->launches;
    ingest->graph_forms.builder = &journal->builder;
    ingest->graph_forms.graphs = &ingest->graphs;
    ingest->operations.calls = &ingest->calls;
    ingest->operations.definitions.builder = &journal->builder;
    ingest->scopes.pid = ingest->calls.stacks.symbols.pid = pid;
}

void wt_ingest_deinit(struct wt_ingest *ingest) {
    wt_scopes_deinit(&ingest->scopes);
    wt_launches_deinit(&ingest->launches);
    wt_calls_deinit(&ingest->calls);
    wt_graphs_deinit(&ingest->graphs);
    wt_graph_forms_deinit(&ingest->graph_forms);
    wt_operations_deinit(&ingest->operations);
    wt_renumbering_deinit(&ingest->renumbering);
}

static void note_once(struct wt_ingest *ingest, bool *noted, const char *topic, const char *message) {
    if (!*noted) wt_journal_note(ingest->journal, topic, "%s", message);
    *noted = true;
}

/* A watched job says what a graph holds at its first launch, which may come before the first window or after it. */
static void warn_of_earlier_loops(struct wt_ingest *ingest) {
    if (ingest->has_loops && ingest->has_traced)
        note_once(ingest, &ingest->loops_noted, WT_LOOPS_TOPIC,
                  "a graph has branches or loops; if it was made before the first window, CUPTI reports only one turn "
                  "of a loop for each launch");
}

static void take_fact(struct wt_ingest *ingest, enum wt_kind kind, const void *row) {
    const struct wt_dictionary *dictionary = &ingest->journal->builder.dictionary;
    const struct wt_tracing *tracing = row;
    const struct wt_device *device = row;
    if (kind == WT_KIND_END) {
        ingest->end = *(const struct wt_end *)row;
        return;
    }
    if (kind == WT_KIND_NOTE)
        ingest->loops_noted |=
            !strcmp(wt_dictionary_string(dictionary, ((const struct wt_note *)row)->topic), WT_LOOPS_TOPIC);
    if (kind == WT_KIND_TRACING) {
        const char *reason = wt_dictionary_string(dictionary, tracing->reason);
        /* Without its reason, which memory was lacking for, it is safer to store too much. */
        const bool logs = !*reason || !strcmp(reason, WT_TRACING_WATCH) || !strcmp(reason, WT_TRACING_API) ||
                          !strcmp(reason, WT_TRACING_STOP) || !strcmp(reason, WT_TRACING_CUPTI);
        ingest->scopes.paused_since_ns = tracing->on || logs ? 0 : tracing->time_ns;
        ingest->has_traced |= tracing->on;
        warn_of_earlier_loops(ingest);
    } else if (wt_journal_is_starved(ingest->journal)) {
        return;
    }
    if (kind == WT_KIND_DEVICE && device->device < WT_MAX_DEVICES)
        ingest->device_uuids[device->device] =
            wt_dictionary_import(&ingest->journal->fact_dictionary, dictionary, WT_KIND_STRING, device->uuid);
    wt_journal_add_fact(ingest->journal, kind, row, dictionary);
}

static uint64_t known_or_not(struct wt_ingest *ingest, uint64_t cause) {
    if (cause != WT_ABSENT) return cause;
    return ingest->scopes.used ? wt_scopes_unknown(&ingest->scopes, 0) : 0;
}

static void take_row(struct wt_ingest *ingest, enum wt_kind kind, void *row) {
    if (wt_schema_of(kind)->role == WT_ROLE_FACT) {
        take_fact(ingest, kind, row);
        return;
    }
    if (wt_kind_is_work(kind)) {
        struct wt_work *work = row;
        uint64_t cause = known_or_not(ingest, wt_launches_claim(&ingest->launches, work->correlation));
        if (work->graph_node) cause = wt_graphs_cause(&ingest->graphs, cause, work->graph_node);
        if (work->graph) wt_graph_forms_state(&ingest->graph_forms, work->graph);
        work->scope = wt_cause_scope(cause);
        ((uint64_t *)row)[wt_origin_column(kind)] = wt_origins_frame(&ingest->calls.origins, wt_cause_origin(cause));
        if (work->device < WT_MAX_DEVICES) ingest->used_devices |= UINT64_C(1) << work->device;
    } else if (kind == WT_KIND_MEMORY) {
        struct wt_memory *memory = row;
        const uint64_t cause = known_or_not(ingest, wt_launches_claim_memory(&ingest->launches, memory->correlation));
        memory->scope = wt_cause_scope(cause);
        memory->origin = wt_origins_frame(&ingest->calls.origins, wt_cause_origin(cause));
    } else if (kind == WT_KIND_MEASUREMENT && ((struct wt_measurement *)row)->thread != WT_ABSENT) {
        struct wt_measurement *measurement = row;
        const size_t depth = wt_scopes_depth(&ingest->scopes, measurement->thread);
        measurement->scope = wt_scopes_current(
            &ingest->scopes, (struct wt_thread_state){(uint32_t)measurement->thread, (uint16_t)depth, 0});
    }
    const uint64_t time_ns = *(const uint64_t *)row;
    if (time_ns && time_ns <= INT64_MAX)
        wt_builder_add(&ingest->journal->builder, kind, row);
    else
        wt_journal_count_loss(ingest->journal, WT_LOSS_NO_TIMESTAMP, 1);
}

/* Each handler gets an event's fixed part, and the bytes after it. */

static void on_parcel(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed WT_UNUSED,
                      struct wt_cursor rest) {
    uint64_t row[WT_MAX_WIDTH];
    wt_renumbering_clear(&ingest->renumbering);
    for (enum wt_kind kind;
         (kind = wt_parcel_unpack(&rest, &ingest->journal->builder.dictionary, &ingest->renumbering, row));)
        take_row(ingest, kind, row);
}

static void on_function(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed, struct wt_cursor rest) {
    const struct wt_function_event *event = fixed;
    const char *name = (const char *)rest.at;
    ingest->calls.functions[event->function % WT_MAX_FUNCTIONS] =
        (struct wt_function){name, strnlen(name, rest.left), event->category, 0};
}

static void on_call(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest) {
    if (type == WT_EVENT_CALL_EXIT)
        wt_calls_exit(&ingest->calls, fixed, rest.left ? wt_cursor_integer(&rest, 8) : 0);
    else
        wt_calls_enter(&ingest->calls, fixed, (const uint64_t *)rest.at, wt_min(rest.left / 8, WT_MAX_FRAMES));
}

static uint64_t take_text_into(struct wt_dictionary *dictionary, struct wt_cursor *cursor) {
    const char *text = (const char *)cursor->at;
    const size_t length = strnlen(text, cursor->left);
    wt_cursor_take(cursor, wt_min(length + 1, cursor->left));
    return wt_dictionary_add_text(dictionary, text, length);
}

static uint64_t take_text(struct wt_ingest *ingest, struct wt_cursor *cursor) {
    return take_text_into(&ingest->journal->builder.dictionary, cursor);
}

static void on_origin(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed, struct wt_cursor rest) {
    struct wt_origins *origins = &ingest->calls.origins;
    const uint64_t name = take_text_into(&origins->texts, &rest), place = take_text_into(&origins->texts, &rest);
    wt_origins_define(origins, fixed, name, place);
}

/* A mark with a number, or one whose text is "name=number". */
static bool take_counter(struct wt_ingest *ingest, const struct wt_range_event *event, struct wt_cursor rest) {
    const char *text = (const char *)rest.at;
    size_t length = strnlen(text, rest.left);
    uint64_t bits = event->range;
    if (bits == WT_ABSENT) {
        const char *equals = length < rest.left ? strrchr(text, '=') : NULL;
        char *end;
        const double number = equals ? strtod(equals + 1, &end) : 0;
        if (!equals || equals == text || end == equals + 1 || *end) return false;
        memcpy(&bits, &number, sizeof bits);
        length = (size_t)(equals - text);
        while (length > 1 && text[length - 1] == ' ') length--;
    }
    struct wt_builder *builder = &ingest->journal->builder;
    const struct wt_counter row = {event->time_ns, wt_dictionary_add_text(&builder->dictionary, text, length), bits,
                                   event->state.thread};
    if (!ingest->scopes.paused_since_ns) wt_builder_add(builder, WT_KIND_COUNTER, &row);
    return true;
}

static void on_range(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest) {
    const bool watched = ingest->journal->store.destination.history_bytes;
    if ((type == WT_EVENT_COUNTER || (type == WT_EVENT_MARK && watched)) && take_counter(ingest, fixed, rest)) return;
    const uint64_t name = take_text(ingest, &rest), domain = take_text(ingest, &rest), tag = take_text(ingest, &rest);
    wt_scopes_apply(&ingest->scopes, type, fixed, (struct wt_range_texts){name, domain, tag});
}

static void on_node(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest WT_UNUSED) {
    const struct wt_node_event *event = fixed;
    if (type == WT_EVENT_NODE_CREATED)
        wt_graphs_set(&ingest->graphs, event->node,
                      wt_cause(wt_scopes_current(&ingest->scopes, event->state), event->origin));
    else if (type == WT_EVENT_NODE_CLONED)
        wt_graphs_clone(&ingest->graphs, event->node, event->original);
    else
        wt_graphs_retire(&ingest->graphs, event->node);
}

static void on_graph_change(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed,
                            struct wt_cursor rest) {
    wt_graph_forms_change(&ingest->graph_forms, fixed, rest);
}

static void on_operation(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed, struct wt_cursor rest) {
    wt_operations_add(&ingest->operations, fixed, rest.left ? take_text(ingest, &rest) : 0);
}

static void on_collective(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed,
                          struct wt_cursor rest WT_UNUSED) {
    wt_operations_add_collective(&ingest->operations, fixed);
}

static void define(struct wt_ingest *ingest, uint64_t hash, const void *value, size_t size) {
    if (wt_definitions_add(&ingest->operations.definitions, hash, value, size)) return;
    note_once(ingest, &ingest->definitions_noted, "names",
              "the job has too many distinct kernels and graphs; new ones are logged without names");
}

static void on_kernel_name(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed,
                           struct wt_cursor rest) {
    define(ingest, ((const struct wt_kernel_name_event *)fixed)->name, rest.at,
           strnlen((const char *)rest.at, rest.left));
}

static void on_contents(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed, struct wt_cursor rest) {
    const struct wt_graph_contents_event *event = fixed;
    ingest->has_loops |= event->conditional;
    warn_of_earlier_loops(ingest);
    define(ingest, event->contents, event, sizeof *event + rest.left);
}

static void on_contexts_ended(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed,
                              struct wt_cursor rest WT_UNUSED) {
    wt_holdings_end_contexts(&ingest->operations.holdings, ((const struct wt_contexts_ended_event *)fixed)->contexts);
}

static uint64_t take_python_frames(struct wt_ingest *ingest, struct wt_cursor rest) {
    struct wt_frame frames[WT_MAX_STACK_FRAMES];
    size_t count = 0;
    for (; count < WT_COUNT(frames) && rest.left && *rest.at && memchr(rest.at, '\0', rest.left); count++) {
        const uint64_t line = strtoull((const char *)rest.at, NULL, 10);
        wt_cursor_take(&rest, strlen((const char *)rest.at) + 1);
        frames[count].offset = line ? line : WT_ABSENT;
        frames[count].module = take_text(ingest, &rest);
        frames[count].symbol = take_text(ingest, &rest);
    }
    uint64_t frame = 0;
    while (count--) {
        frames[count].caller = frame;
        frame = wt_dictionary_add(&ingest->journal->builder.dictionary, WT_KIND_FRAME, &frames[count]);
    }
    return frame;
}

static void on_stack(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed, struct wt_cursor rest) {
    const struct wt_stack_event *event = fixed;
    const size_t count = wt_min(event->address_count, WT_MAX_STACK_FRAMES);
    const uint64_t *addresses = (const uint64_t *)wt_cursor_take(&rest, count * sizeof *addresses);
    if (!addresses) return;
    struct wt_builder *builder = &ingest->journal->builder;
    const struct wt_stack row = {
        event->time_ns, event->thread,
        wt_dictionary_add_text(&builder->dictionary, event->name, strnlen(event->name, sizeof event->name)),
        wt_stacks_add_whole(&ingest->calls.stacks, addresses, count), take_python_frames(ingest, rest)};
    wt_builder_add(builder, WT_KIND_STACK, &row);
}

static const struct {
    void (*handle)(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest);
    size_t fixed_bytes;
} handlers[WT_EVENT_TYPE_COUNT] = {
    [WT_EVENT_PARCEL] = {on_parcel, 0},
    [WT_EVENT_FUNCTION] = {on_function, sizeof(struct wt_function_event)},
    [WT_EVENT_CALL_ENTER] = {on_call, sizeof(struct wt_call_enter_event)},
    [WT_EVENT_CALL_EXIT] = {on_call, sizeof(struct wt_call_exit_event)},
    [WT_EVENT_RANGE_PUSH] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_POP] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_START] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_END] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_SPAN_BEGIN] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_SWITCH] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_BORROW] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_COUNTER] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_ORIGIN] = {on_origin, sizeof(struct wt_origin_event)},
    [WT_EVENT_MARK] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_NODE_CREATED] = {on_node, sizeof(struct wt_node_event)},
    [WT_EVENT_NODE_CLONED] = {on_node, sizeof(struct wt_node_event)},
    [WT_EVENT_NODE_DESTROYED] = {on_node, sizeof(struct wt_node_event)},
    [WT_EVENT_OPERATION] = {on_operation, sizeof(struct wt_operation_event)},
    [WT_EVENT_KERNEL_NAME] = {on_kernel_name, sizeof(struct wt_kernel_name_event)},
    [WT_EVENT_GRAPH_CONTENTS] = {on_contents, sizeof(struct wt_graph_contents_event)},
    [WT_EVENT_COLLECTIVE] = {on_collective, sizeof(struct wt_collective_event)},
    [WT_EVENT_STACK] = {on_stack, sizeof(struct wt_stack_event)},
    [WT_EVENT_CONTEXTS_ENDED] = {on_contexts_ended, sizeof(struct wt_contexts_ended_event)},
    [WT_EVENT_GRAPH_CHANGE] = {on_graph_change, sizeof(struct wt_graph_change_event)},
};

void wt_ingest_record(struct wt_ingest *ingest, const struct wt_queue_record *record) {
    if (!record->type || record->type >= WT_EVENT_TYPE_COUNT) return;
    struct wt_cursor cursor = wt_cursor_over(record->payload, record->size);
    const void *fixed = wt_cursor_take(&cursor, handlers[record->type].fixed_bytes);
    if (fixed) handlers[record->type].handle(ingest, record->type, fixed, cursor);
}

void wt_ingest_finish(struct wt_ingest *ingest, uint64_t lost_work) {
    wt_calls_finish(&ingest->calls);
    wt_scopes_list_open(&ingest->scopes, WT_KIND_RANGE);
    wt_scopes_deinit(&ingest->scopes);
    const uint64_t awaited = wt_launches_unreported(&ingest->launches, ingest->end.ending != WT_ENDING_EXIT);
    wt_journal_count_loss(ingest->journal, WT_LOSS_UNFINISHED, awaited - wt_min(awaited, lost_work));
    wt_launches_deinit(&ingest->launches);
}
