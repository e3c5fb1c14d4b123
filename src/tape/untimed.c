/* What profiling did to a stream's times. */
#include <string.h>

#include "tape/reader_internal.h"

struct wt_error *wt_tape_load_holds(struct wt_tape *tape, struct wt_indexed_chunk *indexed) {
    struct wt_stream *stream = &tape->streams.items[tape->segments.items[indexed->segment].stream];
    struct wt_chunk chunk;
    struct wt_error *error = wt_tape_read_chunk(tape, indexed, &chunk);
    const struct wt_measurement *rows = chunk.rows;
    for (size_t i = 0; !error && i < chunk.count; i++) {
        if (rows[i].start_ns > INT64_MAX || rows[i].duration_ns > INT64_MAX) continue;
        const struct wt_hold hold = {rows[i].start_ns, rows[i].duration_ns, rows[i].method == WT_METHOD_REPLAY};
        if (!WT_PUSH(&stream->holds, hold)) error = wt_error_no_memory();
    }
    return error;
}

static bool tells_time(enum wt_kind kind) {
    const struct wt_schema *schema = wt_schema_of(kind);
    return schema && (schema->role == WT_ROLE_EVENT || schema->role == WT_ROLE_SAMPLE) &&
           (kind < WT_KIND_MEASUREMENT || kind > WT_KIND_FILE_PART);
}

void wt_tape_drop_untimed(struct wt_tape *tape, size_t first_chunk) {
    struct wt_stream *stream = &tape->streams.items[tape->streams.count - 1];
    const char *timing = wt_tape_label(tape, stream, "timing");
    if (!(stream->untimed = timing && strcmp(timing, "no") == 0)) return;
    size_t kept = first_chunk;
    for (size_t i = first_chunk; i < tape->chunks.count; i++)
        if (!tells_time(tape->chunks.items[i].header.kind)) tape->chunks.items[kept++] = tape->chunks.items[i];
    tape->chunks.count = kept;
    for (int kind = 0; kind < WT_KIND_COUNT; kind++)
        if (tells_time(kind)) stream->tallies[kind] = (struct wt_tally){0};
    /* The launches that gave their place to a pass were timed in the first run. */
    for (size_t i = 0; i < stream->losses.count; i++)
        if (strcmp(wt_dictionary_string(&tape->dictionary, stream->losses.items[i].reason), "measured") == 0)
            stream->losses.items[i].count = 0;
    stream->holds.count = 0;
}
