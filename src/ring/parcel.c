/* An item is its kind and its size, 4 bytes each, and then a row or a string. */
#include "ring/parcel.h"

#include <stdlib.h>
#include <string.h>

#include "ring/events.h"

enum { FULL_BYTES = 128 << 10, MAX_STRING_BYTES = 128 << 10 };

void wt_parcel_deinit(struct wt_parcel *parcel) {
    free(parcel->items.items);
    wt_dictionary_deinit(&parcel->dictionary);
}

void wt_parcel_clear(struct wt_parcel *parcel) {
    wt_bytes_clear(&parcel->items);
    wt_dictionary_deinit(&parcel->dictionary);
    parcel->rows = 0;
}

static void append(struct wt_parcel *parcel, enum wt_kind kind, const void *data, size_t size) {
    wt_bytes_integer(&parcel->items, (uint64_t)size << 32 | kind, 8);
    wt_bytes_append(&parcel->items, data, size);
}

uint64_t wt_parcel_string(struct wt_parcel *parcel, const char *text) {
    const size_t length = strnlen(text, MAX_STRING_BYTES);
    const size_t known = wt_dictionary_count(&parcel->dictionary, WT_KIND_STRING);
    const uint64_t id = wt_dictionary_add_text(&parcel->dictionary, text, length);
    if (id > known) append(parcel, WT_KIND_STRING, text, length);
    return id;
}

uint64_t wt_parcel_shape(struct wt_parcel *parcel, const struct wt_shape *shape) {
    const size_t known = wt_dictionary_count(&parcel->dictionary, WT_KIND_SHAPE);
    const uint64_t id = wt_dictionary_add(&parcel->dictionary, WT_KIND_SHAPE, shape);
    if (id > known) append(parcel, WT_KIND_SHAPE, shape, sizeof *shape);
    return id;
}

void wt_parcel_add(struct wt_parcel *parcel, enum wt_kind kind, const void *row) {
    append(parcel, kind, row, wt_schema_of(kind)->width * sizeof(uint64_t));
    parcel->rows++;
}

bool wt_parcel_is_full(const struct wt_parcel *parcel) { return parcel->items.count >= FULL_BYTES; }

bool wt_parcel_send(const struct wt_parcel *parcel, const struct wt_queue *queue, enum wt_priority priority) {
    if (!parcel->rows) return true;
    if (wt_parcel_is_spoilt(parcel)) return false;
    void *room = wt_queue_claim(queue, parcel->items.count, priority);
    if (!room) return false;
    memcpy(room, parcel->items.items, parcel->items.count);
    wt_queue_commit(queue, room, WT_EVENT_PARCEL);
    return true;
}

enum wt_kind wt_parcel_unpack(struct wt_cursor *cursor, struct wt_dictionary *dictionary,
                              struct wt_renumbering *renumbering, uint64_t row[WT_MAX_WIDTH]) {
    for (;;) {
        const uint64_t kind = wt_cursor_integer(cursor, 4), size = wt_cursor_integer(cursor, 4);
        const uint8_t *data = wt_cursor_take(cursor, size);
        const struct wt_schema *schema = wt_schema_of(kind);
        if (!data || !schema) return WT_KIND_NONE;
        if (kind != WT_KIND_STRING) {
            if (size != schema->width * sizeof *row) return WT_KIND_NONE;
            memcpy(row, data, size);
            wt_renumbering_apply(renumbering, kind, row, 1);
            if (schema->role != WT_ROLE_DICTIONARY) return kind;
        }
        const uint64_t id = kind == WT_KIND_STRING ? wt_dictionary_add_text(dictionary, (const char *)data, size)
                                                   : wt_dictionary_add(dictionary, kind, row);
        wt_renumbering_set(renumbering, kind, wt_max(renumbering->ids[kind].count, 1), id);
    }
}
