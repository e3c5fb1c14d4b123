#include "tape/builder.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_ROWS = WT_BUILDER_CHUNK_ROWS, CHUNK_TEXT_BYTES = 1 << 20 };

void wt_builder_deinit(struct wt_builder *builder) {
    wt_dictionary_deinit(&builder->dictionary);
    wt_builder_release(builder);
}

void wt_builder_add(struct wt_builder *builder, enum wt_kind kind, const void *row) {
    const struct wt_schema *schema = wt_schema_of(kind);
    builder->events += schema->role == WT_ROLE_EVENT;
    wt_bytes_append(&builder->rows[kind], row, schema->width * sizeof(uint64_t));
}

static void encode_definitions(struct wt_builder *builder, enum wt_kind kind, struct wt_bytes *out) {
    const struct wt_intern *table = &builder->dictionary.tables[kind];
    struct wt_bytes rows = {0}, text = {0};
    for (size_t first = builder->stored[kind] + 1, count = 0; first + count <= wt_intern_count(table);) {
        size_t size;
        const void *value = wt_intern_get(table, first + count++, &size);
        if (kind == WT_KIND_STRING) wt_bytes_append(&rows, &(struct wt_string){size}, sizeof(struct wt_string));
        wt_bytes_append(kind == WT_KIND_STRING ? &text : &rows, value, size);
        if (count < CHUNK_ROWS && text.count < CHUNK_TEXT_BYTES && first + count <= wt_intern_count(table)) continue;
        if ((out->failed |= rows.failed || text.failed)) break;
        const struct wt_chunk chunk = {kind, rows.items, count, first, text.items, text.count};
        wt_encode_chunk(&builder->encoder, &chunk, out);
        first += count;
        count = rows.count = text.count = 0;
    }
    free(rows.items);
    free(text.items);
}

static void encode_rows(struct wt_builder *builder, enum wt_kind kind, struct wt_bytes *out) {
    const struct wt_bytes *rows = &builder->rows[kind];
    const size_t row_bytes = wt_schema_of(kind)->width * sizeof(uint64_t), count = rows->count / row_bytes;
    out->failed |= rows->failed;
    for (size_t done = 0; done < count; done += CHUNK_ROWS) {
        const struct wt_chunk chunk = {
            .kind = kind, .rows = rows->items + done * row_bytes, .count = wt_min(count - done, CHUNK_ROWS)};
        wt_encode_chunk(&builder->encoder, &chunk, out);
    }
}

void wt_builder_encode(struct wt_builder *builder, struct wt_bytes *out) {
    for (int kind = WT_KIND_STRING; kind < WT_DICTIONARY_KINDS; kind++) encode_definitions(builder, kind, out);
    for (int kind = WT_DICTIONARY_KINDS; kind < WT_KIND_COUNT; kind++)
        if (kind != WT_KIND_END) encode_rows(builder, kind, out);
    /* Last, so that a tape cut short never looks closed. */
    encode_rows(builder, WT_KIND_END, out);
}

void wt_builder_import(struct wt_builder *builder, const struct wt_builder *from, enum wt_kind kind) {
    const size_t size = wt_schema_of(kind)->width * sizeof(uint64_t);
    for (size_t at = 0; at < from->rows[kind].count; at += size) {
        uint64_t row[WT_MAX_WIDTH];
        wt_dictionary_import_row(&builder->dictionary, &from->dictionary, kind,
                                 memcpy(row, from->rows[kind].items + at, size));
        wt_builder_add(builder, kind, row);
    }
}

void wt_builder_stored(struct wt_builder *builder) {
    for (int kind = 0; kind < WT_DICTIONARY_KINDS; kind++)
        builder->stored[kind] = wt_dictionary_count(&builder->dictionary, kind);
}

void wt_builder_clear(struct wt_builder *builder) {
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) wt_bytes_clear(&builder->rows[kind]);
    builder->events = 0;
}

void wt_builder_release(struct wt_builder *builder) {
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) free(builder->rows[kind].items);
    memset(builder->rows, 0, sizeof builder->rows);
    builder->events = 0;
    wt_encoder_deinit(&builder->encoder);
    builder->encoder = (struct wt_encoder){0};
}

void wt_builder_restart(struct wt_builder *builder, bool next_segment, struct wt_dictionary *old) {
    *old = builder->dictionary;
    builder->dictionary = (struct wt_dictionary){0};
    if (next_segment) memset(builder->stored, 0, sizeof builder->stored);
    /* In order, and a stored entry refers only to stored ones, so each keeps its number. */
    for (int kind = WT_KIND_STRING; kind < WT_DICTIONARY_KINDS; kind++)
        for (size_t id = 1; id <= builder->stored[kind]; id++)
            wt_dictionary_import(&builder->dictionary, old, kind, id);
}
