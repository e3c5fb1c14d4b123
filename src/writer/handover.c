/* Each saved event is its size and type, 4 bytes each, and then its bytes, padded to 8. */
#include "writer/handover.h"

#include <string.h>

#include "base/cursor.h"

struct saving {
    struct wt_handover *handover;
    const struct wt_dictionary *dictionary;
};

static void save_event(struct wt_handover *handover, enum wt_event_type type, const void *event, size_t size,
                       const char *name, const char *domain, const char *tag) {
    const size_t text_bytes = name ? strlen(name) + strlen(domain) + strlen(tag) + 3 : 0;
    const size_t total = wt_round_up(size + text_bytes, 8);
    if (8 + total > sizeof handover->events - handover->event_bytes) return;
    char *at = memset(handover->events + handover->event_bytes, 0, 8 + total);
    memcpy(at, (uint32_t[]){(uint32_t)total, type}, 8);
    memcpy(at + 8, event, size);
    if (name) stpcpy(stpcpy(stpcpy(at + 8 + size, name) + 1, domain) + 1, tag);
    handover->event_bytes += 8 + total;
}

static void save_range(void *context, const struct wt_range *row, uint64_t id, size_t depth) {
    const struct saving *saving = context;
    const struct wt_scope *node = wt_dictionary_scope(saving->dictionary, row->scope);
    const struct wt_range_event event = {{(uint32_t)row->thread, (uint16_t)depth, 0}, row->start_ns, id};
    if (node && row->start_ns)
        save_event(saving->handover, id ? WT_EVENT_RANGE_START : WT_EVENT_RANGE_PUSH, &event, sizeof event,
                   wt_dictionary_string(saving->dictionary, node->name),
                   wt_dictionary_string(saving->dictionary, node->domain),
                   wt_dictionary_string(saving->dictionary, row->tag));
}

static void save_call(struct wt_ingest *ingest, const struct wt_call *call, struct wt_handover *handover) {
    uint16_t function = 0;
    while (function < WT_MAX_FUNCTIONS - 1 && ingest->calls.functions[function].string != call->function) function++;
    const struct wt_thread_state state = {(uint32_t)call->thread,
                                          (uint16_t)wt_scopes_depth(&ingest->scopes, call->thread), function};
    const struct wt_call_enter_event event = {state, call->start_ns, call->correlation, 0};
    save_event(handover, WT_EVENT_CALL_ENTER, &event, sizeof event, NULL, NULL, NULL);
}

void wt_handover_save(struct wt_ingest *ingest, struct wt_handover *handover) {
    handover->paused_since_ns = ingest->scopes.paused_since_ns;
    handover->had_scopes = ingest->scopes.used;
    handover->launches = ingest->operations.launches;
    handover->awaited = wt_launches_unreported(&ingest->launches, true);
    handover->last_correlation = ingest->launches.last_added;
    handover->event_bytes = 0;
    wt_scopes_visit(&ingest->scopes, save_range, &(struct saving){handover, &ingest->journal->builder.dictionary});
    for (size_t i = 0; i < ingest->calls.open.count; i++) save_call(ingest, &ingest->calls.open.items[i], handover);
}

void wt_handover_restore(struct wt_ingest *ingest, const struct wt_handover *handover) {
    struct wt_cursor cursor = wt_cursor_over(handover->events, wt_min(handover->event_bytes, sizeof handover->events));
    while (cursor.left && !cursor.failed) {
        struct wt_queue_record record = {.size = wt_cursor_integer(&cursor, 4)};
        record.type = (uint32_t)wt_cursor_integer(&cursor, 4);
        if (record.size % 8) break;
        if ((record.payload = wt_cursor_take(&cursor, record.size))) wt_ingest_record(ingest, &record);
    }
    ingest->scopes.paused_since_ns = handover->paused_since_ns;
    ingest->scopes.used |= handover->had_scopes != 0;
    ingest->scopes.started_late = ingest->operations.holdings.incomplete = true;
    ingest->operations.launches = handover->launches;
    wt_launches_inherit(&ingest->launches, handover->awaited, handover->last_correlation);
}
