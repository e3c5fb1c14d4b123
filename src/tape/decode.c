#include "tape/decode.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/cursor.h"

/* Between columns, one cache line. Without it, a power of two of rows puts a row's values all in one cache set. */
enum { COLUMN_GAP = 8 };
enum { BLOCK = 16 };

void wt_decoder_deinit(struct wt_decoder *decoder) {
    ZSTD_freeDCtx(decoder->decompressor);
    free(decoder->unpacked.items);
    free(decoder->columns.items);
    free(decoder->rows.items);
}

static void undo_prediction(enum wt_predictor predictor, const uint64_t *basis, uint64_t *values, size_t count) {
    if (predictor == WT_PREDICT_PREVIOUS) {
        for (size_t i = 1; i < count; i++) values[i] = values[i - 1] + wt_unzigzag(values[i]);
    } else if (predictor == WT_PREDICT_PREVIOUS_SUM) {
        for (size_t i = 1; i < count; i++) values[i] = values[i - 1] + basis[i - 1] + wt_unzigzag(values[i]);
    } else {
        uint64_t by_key[WT_KEY_SLOTS];
        for (size_t i = 0; i < WT_KEY_SLOTS; i++) by_key[i] = values[0];
        for (size_t i = 1; i < count; i++) values[i] = by_key[basis[i] % WT_KEY_SLOTS] += wt_unzigzag(values[i]);
    }
}

/* Blocks of a fixed size are what compilers vectorize at -O2. */
static void add_plane(const uint8_t *restrict bytes, unsigned plane, uint64_t *restrict values, size_t count) {
    for (; count >= BLOCK; count -= BLOCK, bytes += BLOCK, values += BLOCK)
        for (size_t i = 0; i < BLOCK; i++) values[i] |= (uint64_t)bytes[i] << (8 * plane);
    for (size_t i = 0; i < count; i++) values[i] |= (uint64_t)bytes[i] << (8 * plane);
}

/* Decodes the next column into `values`, and enters it in `by_id`. */
static bool decode_column(struct wt_cursor *cursor, size_t count, uint64_t *values, const uint64_t *by_id[256]) {
    const uint64_t id = wt_cursor_integer(cursor, 1), predictor = wt_cursor_integer(cursor, 1);
    const uint64_t *basis = by_id[wt_cursor_integer(cursor, 1)];
    const uint64_t planes = wt_cursor_integer(cursor, 1), first = wt_cursor_integer(cursor, 8);
    const uint8_t *bytes = wt_cursor_take(cursor, planes * (count - 1));
    if (!bytes || planes > 8 || predictor >= WT_PREDICTOR_COUNT || (predictor != WT_PREDICT_PREVIOUS && !basis))
        return false;
    by_id[id] = values;
    /* Most columns hold one value throughout. */
    if (!planes && predictor != WT_PREDICT_PREVIOUS_SUM) {
        for (size_t i = 0; i < count; i++) values[i] = first;
        return true;
    }
    memset(values, 0, count * sizeof *values);
    values[0] = first;
    for (unsigned plane = 0; plane < planes; plane++)
        add_plane(bytes + plane * (count - 1), plane, values + 1, count - 1);
    undo_prediction(predictor, basis, values, count);
    return true;
}

static bool within_time_range(const struct wt_chunk_header *header, const uint64_t *const by_id[256]) {
    const enum wt_timing timing = wt_schema_of(header->kind)->timing;
    if (timing == WT_UNTIMED) return true;
    const uint64_t *starts = by_id[0], *durations = timing == WT_INTERVAL ? by_id[1] : NULL;
    if (!starts || header->last_ns > INT64_MAX) return false;
    bool within = true;
    for (size_t i = 0; i < header->rows; i++) {
        within &= starts[i] >= header->first_ns && starts[i] <= header->last_ns;
        if (durations) within &= durations[i] <= header->last_ns - starts[i] || durations[i] == WT_ABSENT;
    }
    return within;
}

static void transpose(const uint64_t *const by_id[256], size_t width, size_t count, uint64_t *restrict rows) {
    for (size_t first = 0; first < count; first += BLOCK) {
        const size_t block = wt_min(BLOCK, count - first);
        for (size_t id = 0; id < width; id++) {
            uint64_t *out = rows + first * width + id;
            if (by_id[id] && block == BLOCK) {
#pragma GCC unroll 16
                for (size_t i = 0; i < BLOCK; i++) out[i * width] = by_id[id][first + i];
            } else {
                for (size_t i = 0; i < block; i++) out[i * width] = by_id[id] ? by_id[id][first + i] : WT_ABSENT;
            }
        }
    }
}

static struct wt_error *malformed(const char *what) { return wt_error_new(WT_ERROR_FORMAT, "%s", what); }

struct wt_error *wt_decode_chunk(struct wt_decoder *decoder, const struct wt_chunk_header *header, const void *payload,
                                 struct wt_chunk *chunk) {
    if (wt_checksum(payload, header->packed_bytes) != header->checksum) return malformed("its checksum is wrong");
    if (!decoder->decompressor && !(decoder->decompressor = ZSTD_createDCtx())) return wt_error_no_memory();
    if (!WT_RESERVE(&decoder->unpacked, (size_t)header->unpacked_bytes + 1)) return wt_error_no_memory();
    if (ZSTD_decompressDCtx(decoder->decompressor, decoder->unpacked.items, header->unpacked_bytes, payload,
                            header->packed_bytes) != header->unpacked_bytes)
        return malformed("it does not decompress to its stated size");

    struct wt_cursor cursor = wt_cursor_over(decoder->unpacked.items, header->unpacked_bytes);
    const size_t count = header->rows, width = wt_schema_of(header->kind)->width;
    const size_t columns = wt_cursor_integer(&cursor, 1), stride = count + COLUMN_GAP;
    if (!WT_RESERVE(&decoder->columns, columns * stride) || !WT_RESERVE(&decoder->rows, width * count))
        return wt_error_no_memory();
    const uint64_t *by_id[256] = {0};
    for (size_t i = 0; i < columns; i++)
        if (!decode_column(&cursor, count, decoder->columns.items + i * stride, by_id))
            return malformed("one of its columns is malformed");
    if (!within_time_range(header, by_id)) return malformed("its rows lie outside its stated time range");

    transpose(by_id, width, count, decoder->rows.items);
    *chunk = (struct wt_chunk){header->kind, decoder->rows.items, count, header->summary, cursor.at, cursor.left};
    return NULL;
}
