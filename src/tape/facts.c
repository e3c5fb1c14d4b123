#include <string.h>

#include "base/cursor.h"
#include "tape/reader_internal.h"

uint64_t *wt_stream_loss(struct wt_stream *stream, uint64_t reason) {
    size_t i = 0;
    while (i < stream->losses.count && stream->losses.items[i].reason != reason) i++;
    if (i == stream->losses.count && !WT_PUSH(&stream->losses, (struct wt_loss){reason, 0})) return NULL;
    return &stream->losses.items[i].count;
}

static bool load_definitions(struct wt_tape *tape, struct wt_segment *segment, const struct wt_chunk *chunk) {
    if (chunk->first_id == 0 || chunk->first_id > WT_MAX_DICTIONARY_ID) {
        wt_tape_add_problem(tape, "%s is corrupted: a dictionary number is out of range", segment->path);
        segment->damaged = true;
        return true;
    }
    struct wt_cursor text = wt_cursor_over(chunk->text, chunk->text_bytes);
    uint64_t *row = chunk->rows;
    for (size_t i = 0; i < chunk->count; i++, row += wt_schema_of(chunk->kind)->width) {
        uint64_t id = 0;
        if (chunk->kind == WT_KIND_STRING) {
            const char *bytes = (const char *)wt_cursor_take(&text, *row);
            if (bytes) id = wt_dictionary_add_text(&tape->dictionary, bytes, strnlen(bytes, *row));
        } else {
            /* Row by row: a scope's parent may be the row before it. */
            wt_renumbering_apply(&segment->renumbering, chunk->kind, row, 1);
            id = wt_dictionary_add(&tape->dictionary, chunk->kind, row);
        }
        if (!wt_renumbering_set(&segment->renumbering, chunk->kind, chunk->first_id + i, id)) return false;
    }
    return !tape->dictionary.failed;
}

static bool load_fact(struct wt_stream *stream, enum wt_kind kind, const void *row) {
    switch (kind) {
    case WT_KIND_LABEL: return WT_PUSH(&stream->labels, *(const struct wt_label *)row);
    case WT_KIND_DEVICE: return WT_PUSH(&stream->devices, *(const struct wt_device *)row);
    case WT_KIND_NOTE: return WT_PUSH(&stream->notes, *(const struct wt_note *)row);
    case WT_KIND_THREAD: return WT_PUSH(&stream->threads, *(const struct wt_thread *)row);
    case WT_KIND_TRACING: return WT_PUSH(&stream->tracing, *(const struct wt_tracing *)row);
    case WT_KIND_END: stream->end = *(const struct wt_end *)row; return true;
    case WT_KIND_LOSS: {
        const struct wt_loss *loss = row;
        uint64_t *count = wt_stream_loss(stream, loss->reason);
        if (count && loss->count != WT_ABSENT) *count = wt_max(*count, loss->count);
        return count;
    }
    default: return true;
    }
}

static bool load_facts(struct wt_tape *tape, struct wt_segment *segment, const struct wt_chunk *chunk) {
    if (chunk->kind == WT_KIND_OPEN_RANGE) return true;
    const size_t width = wt_schema_of(chunk->kind)->width;
    for (size_t i = 0; i < chunk->count; i++) {
        uint64_t tagged[1 + WT_MAX_WIDTH] = {chunk->kind};
        memcpy(tagged + 1, (const uint64_t *)chunk->rows + i * width, width * sizeof *tagged);
        const size_t seen = wt_intern_count(&tape->seen_facts);
        const uint32_t id = wt_intern_add(&tape->seen_facts, tagged, (1 + width) * sizeof *tagged);
        if (!id || (id > seen && !load_fact(&tape->streams.items[segment->stream], chunk->kind, tagged + 1)))
            return false;
    }
    return true;
}

struct wt_error *wt_tape_load_chunk(struct wt_tape *tape, struct wt_segment *segment, const struct wt_chunk *chunk) {
    const bool defines = wt_schema_of(chunk->kind)->role == WT_ROLE_DICTIONARY;
    return (defines ? load_definitions : load_facts)(tape, segment, chunk) ? NULL : wt_error_no_memory();
}
