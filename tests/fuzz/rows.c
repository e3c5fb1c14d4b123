#include "rows.h"

#include <glob.h>
#include <inttypes.h>

#include "tape/decode.h"
#include "tape/encode.h"

enum { ROWS_OF_A_KIND = 80, MAX_SEGMENTS = 16, MAX_REPEATS = 300 };

enum wt_kind fuzz_row(const char *word, char *rest, struct wt_bytes *out) {
    enum wt_kind kind = WT_KIND_COUNT - 1;
    while (kind && strcmp(wt_schema_of(kind)->name, word) != 0) kind--;
    if (kind == WT_KIND_STRING)
        wt_bytes_append(out, rest, strlen(rest));
    else if (kind)
        for (unsigned i = 0; i < wt_schema_of(kind)->width; i++) wt_bytes_integer(out, fuzz_number(&rest), 8);
    return kind;
}

/* ---- From text ---- */

struct writing {
    const char *folder;
    struct wt_segment_header header;
    struct wt_bytes file, text, rows[WT_KIND_COUNT];
    uint64_t stored[WT_KIND_COUNT];
};

static void flush(struct writing *writing) {
    static struct wt_encoder encoder;
    for (enum wt_kind kind = WT_KIND_STRING; kind < WT_KIND_COUNT; kind++) {
        struct wt_bytes *rows = &writing->rows[kind];
        const size_t count = wt_min(rows->count / 8 / wt_schema_of(kind)->width, WT_CHUNK_MAX_ROWS);
        const struct wt_chunk chunk = {
            kind, rows->items, count, writing->stored[kind] + 1, writing->text.items, writing->text.count};
        if (count) wt_encode_chunk(&encoder, &chunk, &writing->file);
        writing->stored[kind] += count;
        rows->count = writing->text.count = 0;
    }
}

static void end_segment(struct writing *writing) {
    const struct wt_segment_header *header = &writing->header;
    flush(writing);
    fuzz_write(fuzz_format("%s/" WT_STREAM_FORMAT "/" WT_SEGMENT_FORMAT, writing->folder, header->run, header->stream,
                           header->sequence),
               writing->file.items, writing->file.count);
    memset(writing->stored, 0, sizeof writing->stored);
    writing->file.count = 0;
}

static void begin_segment(struct writing *writing, char *line) {
    struct wt_segment_header *header = &writing->header;
    header->version = (uint32_t)fuzz_number(&line);
    header->run = (uint32_t)fuzz_number(&line);
    header->stream = fuzz_number(&line);
    header->sequence = fuzz_number(&line);
    header->events_before = fuzz_number(&line);
    wt_segment_header_encode(header, &writing->file);
}

static void repeat(struct wt_bytes *rows, size_t width, char *line) {
    uint64_t row[WT_MAX_WIDTH], steps[WT_MAX_WIDTH];
    uint64_t count = wt_min(fuzz_number(&line), MAX_REPEATS);
    if (!rows->count) return;
    memcpy(row, rows->items + rows->count - width * 8, width * 8);
    for (size_t i = 0; i < width; i++) steps[i] = fuzz_number(&line);
    for (; count--; wt_bytes_append(rows, row, width * 8))
        for (size_t i = 0; i < width; i++) row[i] += steps[i];
}

void fuzz_rows_write(struct wt_cursor text, const char *folder) {
    struct writing writing = {.folder = folder};
    struct wt_bytes row = {0};
    unsigned segments = 0;
    enum wt_kind latest = WT_KIND_SHAPE;
    for (char *line; (line = fuzz_line(&text)); row.count = 0) {
        const char *word = fuzz_word(&line);
        const enum wt_kind kind = segments ? fuzz_row(word, line, &row) : WT_KIND_NONE;
        if (kind == WT_KIND_STRING) {
            wt_bytes_append(&writing.text, row.items, row.count);
            wt_bytes_integer(&writing.rows[kind], row.count, 8);
        } else if (kind) {
            wt_bytes_append(&writing.rows[latest = kind], row.items, row.count);
        } else if (strcmp(word, "more") == 0) {
            repeat(&writing.rows[latest], wt_schema_of(latest)->width, line);
        } else if (strcmp(word, "flush") == 0) {
            flush(&writing);
        } else if (strcmp(word, "segment") == 0 && segments < MAX_SEGMENTS) {
            if (segments++) end_segment(&writing);
            begin_segment(&writing, line);
        }
    }
    if (segments) end_segment(&writing);
    for (size_t kind = 0; kind < WT_KIND_COUNT; kind++) free(writing.rows[kind].items);
    free(writing.file.items);
    free(writing.text.items);
    free(row.items);
}

/* ---- To text ---- */

static void print_chunk(FILE *out, const struct wt_chunk *chunk, size_t *printed) {
    const struct wt_schema *schema = wt_schema_of(chunk->kind);
    const uint64_t *row = chunk->rows;
    const uint8_t *text = chunk->text;
    for (size_t i = 0; i < chunk->count && (schema->role == WT_ROLE_DICTIONARY || ++*printed <= ROWS_OF_A_KIND); i++) {
        fputs(schema->name, out);
        if (chunk->kind == WT_KIND_STRING) {
            fputc(' ', out);
            for (const uint8_t *end = text + row[i]; text < end; text++) fputc(*text == '\n' ? ' ' : *text, out);
        } else {
            for (unsigned n = 0; n < schema->width; n++) fprintf(out, " %" PRId64, (int64_t)row[i * schema->width + n]);
        }
        fputc('\n', out);
    }
}

static void print_segment(FILE *out, const char *path) {
    struct wt_bytes file = {0};
    struct wt_segment_header segment;
    struct wt_decoder decoder = {0};
    size_t printed[WT_KIND_COUNT] = {0};
    FUZZ_CHECK(wt_read_whole(path, &file) && wt_segment_header_decode(file.items, &segment) == WT_SEGMENT_GOOD);
    fprintf(out, "segment %" PRIu32 " %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", segment.version, segment.run,
            segment.stream, segment.sequence, segment.events_before);
    struct wt_chunk_header header;
    for (size_t at = WT_SEGMENT_HEADER_BYTES; at < file.count; at += WT_CHUNK_HEADER_BYTES + header.packed_bytes) {
        struct wt_chunk chunk;
        FUZZ_CHECK(wt_chunk_header_decode(file.items + at, &header));
        fuzz_must(wt_decode_chunk(&decoder, &header, file.items + at + WT_CHUNK_HEADER_BYTES, NULL, &chunk));
        print_chunk(out, &chunk, &printed[chunk.kind]);
    }
    wt_decoder_deinit(&decoder);
    free(file.items);
}

void fuzz_rows_of(const char *recording, struct wt_bytes *out) {
    char pattern[PATH_MAX];
    glob_t found;
    FILE *text = open_memstream((char **)&out->items, &out->count);
    FUZZ_CHECK(text && wt_path(pattern, "%s/*/*1.wts", recording) && glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) print_segment(text, found.gl_pathv[i]);
    globfree(&found);
    FUZZ_CHECK(fclose(text) == 0);
}
