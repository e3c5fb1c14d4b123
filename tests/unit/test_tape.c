/* What is written is read: every kind, any value, and whatever a later release adds. */
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "fixture.h"
#include "tape/decode.h"

static uint64_t extreme_value(void) {
    static const uint64_t values[] = {
        0, 1, 255, 256, UINT32_MAX, INT64_MAX, (uint64_t)INT64_MAX + 1, WT_ABSENT - 1, WT_ABSENT};
    return random_below(2) ? values[random_below(WT_COUNT(values))] : random_below(UINT64_MAX);
}

/* Some columns are constant, as most are in real tapes. */
static void fill_rows(const struct wt_schema *schema, uint64_t *rows, size_t count) {
    for (unsigned column = 0; column < schema->width; column++) {
        const bool constant = !random_below(3);
        for (size_t i = 0; i < count; i++) {
            uint64_t *row = rows + i * schema->width;
            row[column] = constant && i ? rows[column] : extreme_value();
            if (column == 0 && schema->timing != WT_UNTIMED) row[0] %= INT64_MAX;
            if (column == 1 && schema->timing == WT_INTERVAL && row[1] != WT_ABSENT) row[1] %= INT64_MAX - row[0];
        }
    }
}

static void every_kind_survives_with_extreme_values(void **state WT_UNUSED) {
    static const size_t counts[] = {1, 2, 255, 256, 5000};
    static uint64_t rows[5000 * WT_MAX_WIDTH];
    struct wt_encoder encoder = {0};
    struct wt_decoder decoder = {0};
    struct wt_bytes bytes = {0};
    for (int kind = WT_KIND_STRING; kind < WT_KIND_COUNT; kind++) {
        for (size_t i = 0; i < WT_COUNT(counts); i++) {
            fill_rows(wt_schema_of(kind), rows, counts[i]);
            wt_bytes_clear(&bytes);
            wt_encode_chunk(&encoder, &(struct wt_chunk){.kind = kind, .rows = rows, .count = counts[i]}, &bytes);
            struct wt_chunk_header header;
            struct wt_chunk chunk;
            assert_true(wt_chunk_header_decode(bytes.items, &header));
            assert_null(wt_decode_chunk(&decoder, &header, bytes.items + WT_CHUNK_HEADER_BYTES, NULL, &chunk));
            assert_int_equal(chunk.count, counts[i]);
            assert_memory_equal(chunk.rows, rows, counts[i] * wt_schema_of(kind)->width * sizeof *rows);
        }
    }
    wt_encoder_deinit(&encoder);
    wt_decoder_deinit(&decoder);
    free(bytes.items);
}

static void segments_with_different_numbers_share_one_dictionary(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    add_launch(f, "a", scope(f, 0, "x"), T0, 1);
    add_launch(f, "b", scope(f, 0, "y"), T0 + 1, 10);
    next_segment(f);
    add_label(f, "pid", "10");
    add_launch(f, "b", scope(f, 0, "y"), T0 + 11, 100);
    end_stream(f, T0 + 200, WT_ENDING_EXIT);
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(wt_tape_stream(f->tape, 0)->labels.count, 4);
    assert_int_equal(report->kernels.count, 2);
    assert_string_equal(report->kernels.items[0].name, "b");
    assert_int_equal(report->kernels.items[0].durations.total_ns, 110);
    assert_string_equal(report->scopes.items[0].name, "y");
    assert_int_equal(report->scopes.items[0].gpu_ns, 110);
}

static struct wt_error *check_watermark(void *context, const struct wt_batch *batch) {
    uint64_t *watermark_ns = context;
    const struct wt_kernel *rows = batch->rows;
    for (size_t i = 0; i < batch->count; i++) assert_true(rows[i].work.start_ns >= *watermark_ns);
    *watermark_ns = batch->watermark_ns;
    return NULL;
}

static void no_row_comes_before_the_watermark(void **state) {
    struct fixture *f = *state;
    for (uint64_t pid = 1; pid <= 3; pid++) {
        begin_stream(f, 1, pid);
        for (int chunk = 0; chunk < 20; chunk++, flush(f))
            for (int i = 0; i < 5; i++) add_launch(f, "k", 0, T0 + random_below(10000), 5);
    }
    assert_null(try_open(f, f->directory));
    uint64_t watermark_ns = 0;
    assert_null(wt_tape_scan(
        f->tape, &(struct wt_scan){WT_KIND_BIT(WT_KIND_KERNEL), .visit = check_watermark, .context = &watermark_ns}));
    assert_int_equal(watermark_ns, UINT64_MAX);
}

/* One row, spelled out from the format's description. Each column is an id and a value. */
static void append_chunk(struct fixture *f, uint16_t kind, const uint64_t (*columns)[2], size_t count) {
    struct wt_bytes payload = {0}, bytes = {0};
    wt_bytes_integer(&payload, count, 1);
    for (size_t i = 0; i < count; i++) {
        wt_bytes_integer(&payload, columns[i][0], 4);
        wt_bytes_integer(&payload, columns[i][1], 8);
    }
    uint8_t packed[512];
    const size_t size = ZSTD_compress(packed, sizeof packed, payload.items, payload.count, 1);
    const struct wt_chunk_header header = {kind, WT_ROLE_EVENT, 1, (uint32_t)size,           (uint32_t)payload.count,
                                           T0,   T0 + 7,        7, wt_checksum(packed, size)};
    wt_chunk_header_encode(&header, &bytes);
    wt_bytes_append(&bytes, packed, size);
    append_bytes(f, bytes.items, bytes.count);
    f->header.events_before++;
    free(payload.items);
    free(bytes.items);
}

static void unknown_kinds_and_columns_are_skipped_and_missing_ones_absent(void **state) {
    struct fixture *f = *state;
    static const uint64_t columns[][2] = {{200, 42}, {0, T0}, {1, 7}};
    begin_stream(f, 1, 10);
    append_chunk(f, 999, columns, WT_COUNT(columns));
    append_chunk(f, WT_KIND_KERNEL, columns, WT_COUNT(columns));
    next_segment(f);
    end_stream(f, T0 + 10, WT_ENDING_EXIT);
    const struct wt_report *report = report_of(f, NULL);
    assert_true(report->complete);
    assert_int_equal(report->totals.lost, 0);
    assert_int_equal(report->totals.kernel_time_ns, 7);
    assert_string_equal(report->kernels.items[0].name, "(unknown)");
    assert_int_equal(report->devices.items[0].number, WT_ABSENT);
}

static void a_row_outside_its_chunks_period_is_damage(void **state) {
    struct fixture *f = *state;
    static const uint64_t columns[][2] = {{0, T0 - 1}, {1, 7}};
    begin_stream(f, 1, 10);
    append_chunk(f, WT_KIND_KERNEL, columns, WT_COUNT(columns));
    end_stream(f, T0 + 10, WT_ENDING_EXIT);
    assert_int_equal(report_of(f, NULL)->totals.lost, 1);
    assert_contains(f->report->problems.items[0], "time range");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_survives_with_extreme_values),
        TAPE_TEST(segments_with_different_numbers_share_one_dictionary),
        TAPE_TEST(no_row_comes_before_the_watermark),
        TAPE_TEST(unknown_kinds_and_columns_are_skipped_and_missing_ones_absent),
        TAPE_TEST(a_row_outside_its_chunks_period_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
