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

enum { MOST_KERNELS = 3 * WT_BUILDER_CHUNK_ROWS, MOST_DEPTH = 3, NAME_BYTES = 24 };

/* A kernel with its names spelled out. Its correlation id is its place in the list. */
struct plain_kernel {
    struct wt_work work;
    uint64_t pid;
    char name[NAME_BYTES], scopes[MOST_DEPTH][NAME_BYTES]; /* the innermost first */
    unsigned depth, times_read;
};

static struct plain_kernel plain_kernels[MOST_KERNELS];

/* Any bytes. Short names recur, within a segment and between segments. */
static void random_name(char *name) {
    const size_t length = 1 + random_below(random_below(2) ? 1 : NAME_BYTES - 1);
    for (size_t i = 0; i < length; i++) name[i] = (char)(1 + random_below(255));
}

static void add_random_kernel(struct fixture *f, uint64_t pid, uint64_t place) {
    struct plain_kernel *plain = &plain_kernels[place];
    *plain = (struct plain_kernel){.pid = pid, .depth = (unsigned)random_below(MOST_DEPTH + 1)};
    plain->work = (struct wt_work){T0 + random_below(HOUR),   random_below(UINT64_C(1) << random_below(40)),
                                   .device = random_below(8), .context = extreme_value(),
                                   .stream = extreme_value(), .correlation = place,
                                   .graph = extreme_value(),  .graph_node = extreme_value()};
    struct wt_work work = plain->work;
    for (unsigned level = plain->depth; level--;) {
        random_name(plain->scopes[level]);
        work.scope = scope(f, work.scope, plain->scopes[level]);
    }
    random_name(plain->name);
    ADD(f, KERNEL, wt_kernel, work, shape(f, plain->name), 0);
}

static struct wt_error *check_kernels(void *tape, const struct wt_batch *batch) {
    const struct wt_dictionary *names = wt_tape_dictionary(tape);
    const uint64_t pid = strtoull(wt_tape_label(tape, wt_tape_stream(tape, batch->stream), "pid"), NULL, 10);
    const struct wt_kernel *rows = batch->rows;
    for (size_t i = 0; i < batch->count; i++) {
        struct wt_work work = rows[i].work;
        assert_true(work.correlation < MOST_KERNELS);
        struct plain_kernel *plain = &plain_kernels[work.correlation];
        plain->times_read++;
        assert_int_equal(pid, plain->pid);
        assert_string_equal(wt_dictionary_string(names, wt_dictionary_shape(names, rows[i].shape)->name), plain->name);
        for (unsigned level = 0; level < plain->depth; level++) {
            const struct wt_scope *node = wt_dictionary_scope(names, work.scope);
            assert_string_equal(wt_dictionary_string(names, node->name), plain->scopes[level]);
            work.scope = node->parent;
        }
        assert_memory_equal(&work, &plain->work, sizeof work);
    }
    return NULL;
}

/* A period's scan may give more than was asked for, but nothing twice. */
static void check_period(struct fixture *f, size_t count, uint64_t from_ns, uint64_t to_ns) {
    const struct wt_scan scan = {WT_KIND_BIT(WT_KIND_KERNEL), from_ns, to_ns, .visit = check_kernels,
                                 .context = f->tape};
    assert_null(wt_tape_scan(f->tape, &scan));
    for (struct plain_kernel *plain = plain_kernels; plain < plain_kernels + count; plain++) {
        const bool wanted = plain->work.start_ns < to_ns && plain->work.start_ns + plain->work.duration_ns >= from_ns;
        assert_in_range(plain->times_read, wanted, 1);
        plain->times_read = 0;
    }
}

static void files_give_back_a_plain_list_however_it_is_cut(void **state) {
    static const size_t sizes[] = {1, 2, 300, 3000, WT_BUILDER_CHUNK_ROWS, WT_BUILDER_CHUNK_ROWS + 1};
    struct fixture *f = *state;
    size_t count = 0;
    for (uint64_t pid = 1; pid <= WT_COUNT(sizes); pid++) {
        const size_t size = sizes[pid - 1];
        begin_stream(f, 1, pid);
        for (size_t i = 0; i < size; i++) {
            add_random_kernel(f, pid, count++);
            if (size >= WT_BUILDER_CHUNK_ROWS) continue;
            if (!random_below(8)) flush(f);
            if (!random_below(100)) next_segment(f);
        }
        end_stream(f, T0 + 2 * HOUR, WT_ENDING_EXIT);
    }
    assert_null(try_open(f, f->directory));
    check_period(f, count, 0, UINT64_MAX);
    for (int i = 0; i < 8; i++) {
        const uint64_t from_ns = T0 + random_below(HOUR);
        check_period(f, count, from_ns, from_ns + 1 + random_below(HOUR / 20));
    }
    assert_int_equal(wt_tape_problem_count(f->tape), 0);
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
        TAPE_TEST(files_give_back_a_plain_list_however_it_is_cut),
        TAPE_TEST(no_row_comes_before_the_watermark),
        TAPE_TEST(unknown_kinds_and_columns_are_skipped_and_missing_ones_absent),
        TAPE_TEST(a_row_outside_its_chunks_period_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
