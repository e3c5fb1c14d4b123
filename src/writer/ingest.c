#include "writer/ingest.h"

#include <string.h>

#include "ring/parcel.h"

static void carry_over(void *holder, const struct wt_dictionary *old) {
    struct wt_ingest *ingest = holder;
    wt_scopes_carry_over(&ingest->scopes, old);
    wt_launches_carry_over(&ingest->launches, &ingest->journal->builder.dictionary, old);
    wt_calls_carry_over(&ingest->calls, old);
    wt_graphs_carry_over(&ingest->graphs, old);
}

void wt_ingest_init(struct wt_ingest *ingest, struct wt_journal *journal, uint64_t pid) {
    memset(ingest, 0, sizeof *ingest);
    ingest->journal = ingest->scopes.journal = journal;
    ingest->graphs.dictionary = ingest->calls.stacks.dictionary = &journal->builder.dictionary;
    journal->carry_over = carry_over;
    journal->holder = ingest;
    ingest->calls.scopes = &ingest->scopes;
    ingest->calls.launches = &ingest->launches;
    ingest->calls.stacks.symbols.pid = pid;
}

void wt_ingest_deinit(struct wt_ingest *ingest) {
    wt_scopes_deinit(&ingest->scopes);
    wt_launches_deinit(&ingest->launches);
    wt_calls_deinit(&ingest->calls);
    wt_graphs_deinit(&ingest->graphs);
    wt_renumbering_deinit(&ingest->renumbering);
}

static void take_fact(struct wt_ingest *ingest, enum wt_kind kind, const void *row) {
    const struct wt_dictionary *dictionary = &ingest->journal->builder.dictionary;
    const struct wt_tracing *tracing = row;
    const struct wt_device *device = row;
    if (kind == WT_KIND_END) {
        ingest->end = *(const struct wt_end *)row;
        return;
    }
    if (kind == WT_KIND_TRACING) ingest->scopes.paused_since_ns = tracing->on ? 0 : tracing->time_ns;
    if (kind == WT_KIND_DEVICE && device->device < WT_MAX_DEVICES)
        ingest->device_uuids[device->device] =
            wt_dictionary_import(&ingest->journal->fact_dictionary, dictionary, WT_KIND_STRING, device->uuid);
    wt_journal_add_fact(ingest->journal, kind, row, dictionary);
}

static uint64_t known_or_not(struct wt_ingest *ingest, uint64_t scope) {
    if (scope != WT_ABSENT) return scope;
    return ingest->scopes.used ? wt_scopes_unknown(&ingest->scopes, 0) : 0;
}

static void take_row(struct wt_ingest *ingest, enum wt_kind kind, void *row) {
    if (wt_schema_of(kind)->role == WT_ROLE_FACT) {
        take_fact(ingest, kind, row);
        return;
    }
    if (wt_kind_is_work(kind)) {
        struct wt_work *work = row;
        work->scope = known_or_not(ingest, wt_launches_claim(&ingest->launches, work->correlation));
        if (work->graph_node) work->scope = wt_graphs_scope(&ingest->graphs, work->scope, work->graph_node);
    } else if (kind == WT_KIND_MEMORY) {
        struct wt_memory *memory = row;
        memory->scope = known_or_not(ingest, wt_launches_claim_memory(&ingest->launches, memory->correlation));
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

static void on_device_used(struct wt_ingest *ingest, uint32_t type WT_UNUSED, const void *fixed,
                           struct wt_cursor rest WT_UNUSED) {
    const struct wt_device_used_event *event = fixed;
    if (event->device < WT_MAX_DEVICES) ingest->used_devices |= UINT64_C(1) << event->device;
}

static void on_call(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest) {
    if (type == WT_EVENT_CALL_EXIT)
        wt_calls_exit(&ingest->calls, fixed);
    else
        wt_calls_enter(&ingest->calls, fixed, (const uint64_t *)rest.at, wt_min(rest.left / 8, WT_MAX_FRAMES));
}

static uint64_t take_text(struct wt_ingest *ingest, struct wt_cursor *cursor) {
    const char *text = (const char *)cursor->at;
    const size_t length = strnlen(text, cursor->left);
    wt_cursor_take(cursor, wt_min(length + 1, cursor->left));
    return wt_dictionary_add_text(&ingest->journal->builder.dictionary, text, length);
}

static void on_range(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest) {
    const uint64_t name = take_text(ingest, &rest), domain = take_text(ingest, &rest);
    wt_scopes_apply(&ingest->scopes, type, fixed, name, domain);
}

static void on_node(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest WT_UNUSED) {
    const struct wt_node_event *event = fixed;
    if (type == WT_EVENT_NODE_CREATED)
        wt_graphs_set(&ingest->graphs, event->node, wt_scopes_current(&ingest->scopes, event->state));
    else if (type == WT_EVENT_NODE_CLONED)
        wt_graphs_clone(&ingest->graphs, event->node, event->original);
    else
        wt_graphs_retire(&ingest->graphs, event->node);
}

static const struct {
    void (*handle)(struct wt_ingest *ingest, uint32_t type, const void *fixed, struct wt_cursor rest);
    size_t fixed_bytes;
} handlers[WT_EVENT_TYPE_COUNT] = {
    [WT_EVENT_PARCEL] = {on_parcel, 0},
    [WT_EVENT_FUNCTION] = {on_function, sizeof(struct wt_function_event)},
    [WT_EVENT_DEVICE_USED] = {on_device_used, sizeof(struct wt_device_used_event)},
    [WT_EVENT_CALL_ENTER] = {on_call, sizeof(struct wt_call_enter_event)},
    [WT_EVENT_CALL_EXIT] = {on_call, sizeof(struct wt_call_exit_event)},
    [WT_EVENT_RANGE_PUSH] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_POP] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_START] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_RANGE_END] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_MARK] = {on_range, sizeof(struct wt_range_event)},
    [WT_EVENT_NODE_CREATED] = {on_node, sizeof(struct wt_node_event)},
    [WT_EVENT_NODE_CLONED] = {on_node, sizeof(struct wt_node_event)},
    [WT_EVENT_NODE_DESTROYED] = {on_node, sizeof(struct wt_node_event)},
};

void wt_ingest_record(struct wt_ingest *ingest, const struct wt_queue_record *record) {
    if (record->type >= WT_EVENT_TYPE_COUNT) return;
    struct wt_cursor cursor = wt_cursor_over(record->payload, record->size);
    const void *fixed = wt_cursor_take(&cursor, handlers[record->type].fixed_bytes);
    if (fixed) handlers[record->type].handle(ingest, record->type, fixed, cursor);
}

void wt_ingest_finish(struct wt_ingest *ingest, uint64_t lost_work) {
    wt_calls_finish(&ingest->calls);
    wt_scopes_list_open(&ingest->scopes, WT_KIND_RANGE);
    wt_scopes_deinit(&ingest->scopes);
    const uint64_t awaited = wt_launches_unreported(&ingest->launches, !ingest->end.ending);
    wt_journal_count_loss(ingest->journal, WT_LOSS_UNFINISHED, awaited - wt_min(awaited, lost_work));
    wt_launches_deinit(&ingest->launches);
}
