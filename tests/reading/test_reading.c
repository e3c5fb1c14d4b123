/* read.h, on tapes that no real job would write. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <warptape/read.h>

#include "base/files.h"
#include "fixture.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct wt_reader *open_with(struct fixture *f, struct wt_reader_options options) {
    flush(f);
    options.size = sizeof options;
    struct wt_reader *reader;
    const struct wt_error *error = wt_reader_open(f->directory, &options, &reader);
    if (error) fail_msg("%s", error->message);
    return reader;
}

#define OPEN(f, ...) open_with(f, (struct wt_reader_options){.size = 0, __VA_ARGS__})

static void assert_refused(struct wt_error *error, enum wt_error_code code, const char *part) {
    assert_non_null(error);
    assert_contains(error->message, part);
    assert_int_equal(error->code, code);
    wt_error_free(error);
}

static void print_datum(FILE *out, enum wt_datum_type type, const struct wt_datum *datum) {
    if (!datum->present)
        fputs("-", out);
    else if (type == WT_DATUM_TEXT)
        fwrite(datum->as.text, 1, datum->length, out);
    else if (type == WT_DATUM_REAL)
        fprintf(out, "%g", datum->as.real);
    else
        fprintf(out, "%lld", type == WT_DATUM_BOOLEAN ? datum->as.boolean : (long long)datum->as.integer);
}

/* Rows as "a,b;c,-;". It lasts until the next call. */
static const char *table_of(struct fixture *f, struct wt_reader *reader, const char *table,
                            const char *const *columns) {
    struct wt_rows *rows;
    const struct wt_table_options options = {.size = sizeof options, .columns = columns};
    assert_null(wt_rows_open(reader, table, &options, &rows));
    size_t size;
    free(f->text);
    FILE *out = open_memstream(&f->text, &size);
    for (const struct wt_datum *row; assert_null(wt_rows_next(rows, &row)), row; fputc(';', out)) {
        enum wt_datum_type type;
        for (size_t i = 0; wt_rows_column(rows, i, &type); i++) {
            if (i) fputc(',', out);
            print_datum(out, type, &row[i]);
        }
    }
    fclose(out);
    wt_rows_close(rows);
    return f->text;
}

/* Returns the rows. Unlike an assertion, it may run on any thread. */
static int64_t drain(struct ArrowArrayStream *stream) {
    int64_t count = 0;
    for (struct ArrowArray batch; stream->get_next(stream, &batch) == 0 && batch.release; batch.release(&batch))
        count += batch.length;
    return count;
}

static void add_launches(struct fixture *f, const char *symbol, int count) {
    for (int i = 0; i < count; i++) add_launch(f, symbol, 0, T0 + 100 * (uint64_t)i, 10);
}

static void add_odd_rows_of_every_kind(struct fixture *f) {
    begin_stream(f, 1, 7);
    const uint64_t name = string(f, "name"), frame = wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME,
                                                                       &(struct wt_frame){0, name, 1, name, 0});
    const uint64_t references[WT_DICTIONARY_KINDS] = {0, name, shape(f, "k"), scope(f, 0, "s"), frame};
    const uint64_t values[] = {0, 1, 99, INT64_MAX, UINT64_MAX - 1, WT_ABSENT};
    for (int kind = WT_KIND_LABEL; kind < WT_KIND_COUNT; kind++) {
        const struct wt_schema *schema = wt_schema_of(kind);
        for (size_t i = 0; i < WT_COUNT(values); i++) {
            uint64_t row[WT_MAX_WIDTH];
            for (unsigned column = 0; column < schema->width; column++)
                row[column] = column < schema->timing ? column ? 1 : T0 + i
                              : schema->columns[column].refers_to
                                  ? references[schema->columns[column].refers_to] * (i % 2)
                                  : values[i];
            wt_builder_add(&f->builder, kind, row);
        }
    }
}

static void every_format_is_written_whatever_the_rows_hold(void **state) {
    struct fixture *f = *state;
    add_odd_rows_of_every_kind(f);
    struct wt_reader *reader = OPEN(f);
    for (const char *const *name = LIST("t.pftrace", "t.json", "t.csv", "t.db", "t.folded", "t.ndjson"); *name;
         name++) {
        char path[PATH_MAX], start[8];
        assert_true(wt_path(path, "%s/%s", f->directory, *name));
        const struct wt_export_options options = {.size = sizeof options, .output = path};
        const struct wt_error *error = wt_reader_export(reader, &options, NULL);
        if (error) fail_msg("%s: %s", *name, error->message);
        assert_int_equal(wt_read_file(path, start, sizeof start), sizeof start - 1);
    }
    wt_reader_close(reader);
}

static void every_kind_is_a_table_whatever_its_rows_hold(void **state) {
    struct fixture *f = *state;
    add_odd_rows_of_every_kind(f);
    struct wt_reader *reader = OPEN(f);
    const char *table;
    for (int i = 0; (table = wt_reader_table(reader, (size_t)i)); i++) {
        if (i + 1 < WT_KIND_COUNT) assert_string_equal(table, wt_schema_of(i + 1)->name);
        int64_t count = 0;
        for (const char *text = table_of(f, reader, table, NULL); *text; text++) count += *text == ';';
        assert_true(count > 0);
        for (uint64_t flags = 0; flags <= WT_TABLE_CATEGORICAL; flags++) {
            const struct wt_table_options options = {.size = sizeof options, .flags = flags, .batch_rows = 4};
            struct ArrowArrayStream stream;
            struct ArrowSchema schema;
            assert_null(wt_reader_arrow(reader, table, &options, &stream));
            assert_int_equal(stream.get_schema(&stream, &schema), 0);
            for (int64_t a = 0; a < schema.n_children; a++)
                for (int64_t b = 0; b < a; b++)
                    assert_string_not_equal(schema.children[a]->name, schema.children[b]->name);
            assert_int_equal(drain(&stream), count);
            schema.release(&schema);
            stream.release(&stream);
        }
    }
    assert_string_equal(table_of(f, reader, "copy", LIST("direction")), "unknown;to_device;unknown;unknown;unknown;-;");
    assert_contains(table_of(f, reader, "gpu_sample", LIST("throttle")), "none;power_cap;power_cap,thermal;");
    wt_reader_close(reader);
}

static void a_kernel_has_its_names_shape_and_origin(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    add_device(f, 0, "GPU-a");
    const struct wt_frame links[] = {
        {0, string(f, "train.py"), 12, string(f, "main"), WT_ORIGIN_LINE},
        {1, string(f, "Linear"), 0, string(f, "blocks.0"), WT_ORIGIN_MODULE},
        {2, 0, 0, string(f, "MmBackward0"), WT_ORIGIN_BACKWARD},
        {3, 0, 0, string(f, "aten::mm"), WT_ORIGIN_OPERATOR},
    };
    for (size_t i = 0; i < WT_COUNT(links); i++) wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME, &links[i]);
    ADD(f, KERNEL, wt_kernel, {T0, 5, .scope = scope(f, scope(f, 0, "a\xff"), "b")}, shape(f, "_Z3addIfEvPT_"), 4);
    ADD(f, KERNEL, wt_kernel, {T0 + 9, WT_ABSENT, .device = WT_ABSENT}, 0, 0);
    struct wt_reader *reader = OPEN(f);
    assert_string_equal(table_of(f, reader, "kernel", LIST("name", "short_name", "symbol", "scope", "duration_ns")),
                        "void add<float>(float*),add<float>,_Z3addIfEvPT_,a\xef\xbf\xbd/b,5;-,-,-,-,-;");
    assert_string_equal(
        table_of(f, reader, "kernel", LIST("grid_x", "theoretical_occupancy", "limiter", "device", "pid")),
        "264,0.5,registers,0,7;-,-,-,-,7;");
    const char *const *origin =
        LIST("operator", "backward", "module", "module_class", "source_file", "source_line", "source_function");
    assert_string_equal(table_of(f, reader, "kernel", origin),
                        "aten::mm,MmBackward0,blocks.0,Linear,train.py,12,main;-,-,-,-,-,-,-;");
    wt_reader_close(reader);
    reader = OPEN(f, .filters = LIST("operator=aten::mm"));
    assert_string_equal(table_of(f, reader, "kernel", LIST("duration_ns")), "5;");
    wt_reader_close(reader);
}

static void ranks_that_each_see_one_gpu_have_the_reports_numbers(void **state) {
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < 2; rank++) {
        begin_stream(f, 1, 10 + rank);
        add_label(f, "rank", rank ? "1" : "0");
        add_device(f, 0, rank ? "GPU-b" : "GPU-a");
        add_launch(f, "k", 0, T0 + rank, 10);
        add_launch(f, "k", 0, T0 + 5, 20);
        next_segment(f);
        add_device(f, 0, rank ? "GPU-b" : "GPU-a");
        flush(f);
    }
    struct wt_reader *reader = OPEN(f);
    assert_string_equal(table_of(f, reader, "process", LIST("process_index", "pid", "rank", "ending")),
                        "0,10,0,-;1,11,1,-;");
    assert_string_equal(table_of(f, reader, "kernel", LIST("process_index", "device")), "0,0;0,0;1,1;1,1;");
    assert_string_equal(table_of(f, reader, "busy", LIST("device", "duration_ns")), "0,25;1,24;");
    wt_reader_close(reader);
    reader = OPEN(f, .filters = LIST("device=1"));
    assert_string_equal(table_of(f, reader, "kernel", LIST("pid")), "11;11;");
    assert_string_equal(table_of(f, reader, "device", LIST("device", "ordinal", "uuid")), "1,0,GPU-b;");
    wt_reader_close(reader);
}

static void absolute_bounds_cut_a_slice(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    for (uint64_t i = 1; i <= 4; i++) {
        add_launch(f, "k", 0, T0 + 100 * i, i);
        ADD(f, MEMORY, wt_memory, T0 + 100 * i, .bytes = 8, .address = 8 * i, .memory = WT_MEMORY_DEVICE);
    }
    const struct {
        struct wt_reader_options options;
        const char *kernels, *levels;
    } cases[] = {
        {{.start_ns = T0 + 200, .end_ns = T0 + 400}, "2;3;", "8;16;24;"},
        {{.start_ns = T0 + 200, .end_ns = WT_ABSENT, .filters = LIST("to=300ns")}, "2;", "8;16;"},
        {{.start_ns = T0 + 210, .end_ns = T0 + 220}, "", "16;"},
        {{.start_ns = 1, .end_ns = T0 + 101}, "1;", "8;"},
        {{.end_ns = T0 - 1}, "", ""},
        {{.start_ns = T0 + HOUR}, "", ""},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_reader *reader = open_with(f, cases[i].options);
        assert_string_equal(table_of(f, reader, "kernel", LIST("duration_ns")), cases[i].kernels);
        assert_string_equal(table_of(f, reader, "memory_level", LIST("bytes")), cases[i].levels);
        char *json;
        assert_null(wt_reader_report(
            reader, &(struct wt_text_options){sizeof(struct wt_text_options), .flags = WT_TEXT_JSON}, &json));
        assert_int_equal(strstr(json, "\"symbol\": \"k\"") != NULL, *cases[i].kernels != '\0');
        free(json);
        wt_reader_close(reader);
    }
}

static void aged_events_are_summaries_and_rows_while_they_are_kept(void **state) {
    struct fixture *f = *state;
    begin_watched_stream(f, 1, 7);
    for (uint64_t i = 0; i < 3; i++) {
        ADD(f, OPERATION, wt_operation, T0 + i * WT_SECOND, i + 1, string(f, "cuLaunchKernel"), WT_CATEGORY_LAUNCH,
            .shape = shape(f, i ? "_Z1kv" : "first"), .kernels = 1);
        ADD(f, XID, wt_xid, T0 + i * WT_SECOND, 0, 10 + i);
        if (i < 2) age(f, i == 1);
    }
    struct wt_reader *reader = OPEN(f);
    assert_string_equal(table_of(f, reader, "operation", LIST("duration_ns")), "2;3;");
    assert_string_equal(table_of(f, reader, "xid", LIST("xid")), "10;11;12;");
    assert_string_equal(table_of(f, reader, "summarized", LIST("sequence")), "1;2;");
    assert_contains(table_of(f, reader, "summary", LIST("kind", "name", "calls")), "operation,first,1;");
    wt_reader_close(reader);
    reader = OPEN(f, .filters = LIST("name=k()"));
    assert_string_equal(table_of(f, reader, "summary", LIST("name", "calls")), "k(),1;");
    wt_reader_close(reader);
}

static void long_names_make_short_batches(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    char name[4001] = "";
    add_launches(f, memset(name, 'k', sizeof name - 1), 6000);
    struct wt_reader *reader = OPEN(f);
    for (uint64_t flags = 0; flags <= WT_TABLE_CATEGORICAL; flags++) {
        const struct wt_table_options options = {.size = sizeof options, .columns = LIST("name"), .flags = flags};
        struct ArrowArrayStream stream;
        struct ArrowArray batch;
        assert_null(wt_reader_arrow(reader, "kernel", &options, &stream));
        assert_int_equal(stream.get_next(&stream, &batch), 0);
        assert_int_equal(batch.length, flags ? 6000 : 16 * WT_MIB / 4000 + 1);
        assert_int_equal(batch.length + drain(&stream), 6000);
        /* A consumer may keep one column of a batch. */
        struct ArrowArray column = *batch.children[0];
        batch.children[0]->release = NULL;
        batch.release(&batch);
        stream.release(&stream);
        assert_memory_equal((flags ? column.dictionary : &column)->buffers[2], name, 4000);
        column.release(&column);
    }
    wt_reader_close(reader);
}

static void a_path_of_huge_names_is_cut_so_that_arrows_offsets_hold(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    char *name = memset(test_calloc(WT_MIB, 1), 's', WT_MIB - 1);
    uint64_t inner = scope(f, 0, name);
    const uint64_t text = string(f, name);
    for (int i = 0; i < 20; i++)
        inner = wt_dictionary_add(&f->builder.dictionary, WT_KIND_SCOPE, &(struct wt_scope){inner, text, 0});
    test_free(name);
    add_launch(f, "k", scope(f, inner, "last"), T0, 1);
    struct wt_reader *reader = OPEN(f);
    const char *path = table_of(f, reader, "kernel", LIST("scope"));
    assert_in_range(strlen(path), 4 * WT_MIB, 5 * WT_MIB);
    assert_string_equal(strrchr(path, '/'), "/last;");
    wt_reader_close(reader);
}

static void *drain_on_thread(void *stream) { return (void *)(intptr_t)drain(stream); }

static void streams_outlive_their_reader_and_run_on_any_thread(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    for (int chunk = 0; chunk < 20; chunk++) {
        add_launches(f, "k", 100);
        flush(f);
    }
    struct wt_reader *reader = OPEN(f);
    const struct wt_table_options options = {.size = sizeof options, .batch_rows = 30};
    struct ArrowArrayStream streams[2];
    assert_null(wt_reader_arrow(reader, "kernel", &options, &streams[0]));
    assert_null(wt_reader_arrow(reader, "call", &options, &streams[1]));
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, drain_on_thread, &streams[i % 2]), 0);
    char *page;
    assert_null(wt_reader_report(reader, NULL, &page));
    assert_contains(page, "2,000 kernels");
    free(page);
    wt_reader_close(reader);
    intptr_t total = 0;
    for (int i = 0; i < 4; i++) {
        void *count;
        pthread_join(threads[i], &count);
        total += (intptr_t)count;
    }
    assert_int_equal(total, 4000);
    for (int i = 0; i < 2; i++) streams[i].release(&streams[i]);
}

static void damage_is_known_as_soon_as_the_table_is_open(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    for (uint64_t i = 0; i < 5; i++) {
        ADD(f, KERNEL, wt_kernel, {T0 + i, .duration_ns = i}, shape(f, "k"), 0);
        if (i == 1) flush(f);
    }
    struct wt_reader *reader = OPEN(f);
    const int fd = open(f->segment, O_RDWR);
    assert_true(wt_write_at(fd, "oops", 4, (uint64_t)lseek(fd, 0, SEEK_END) - 4));
    close(fd);
    struct wt_rows *rows;
    assert_null(wt_rows_open(reader, "kernel", NULL, &rows));
    wt_rows_close(rows);
    struct wt_reader_status status = {.size = sizeof status};
    assert_null(wt_reader_check(reader, &status));
    assert_true(status.lost == 3 && status.problems == 1 && !status.complete && status.origin_ns == T0);
    assert_contains(wt_reader_problem(reader, 0), "skipped 3 kernel records");
    assert_null(wt_reader_problem(reader, 1));
    assert_string_equal(table_of(f, reader, "kernel", LIST("duration_ns")), "0;1;");
    assert_string_equal(table_of(f, reader, "loss", LIST("reason", "count")), "damaged,3;");
    assert_string_equal(table_of(f, reader, "process", LIST("damaged", "lost")), "1,3;");
    wt_reader_close(reader);
}

static void mistakes_are_named(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    add_launches(f, "k", 1);
    struct wt_reader *reader = OPEN(f, .filters = LIST("name=k")), *none;
    const struct {
        const char *filter, *message;
        enum wt_error_code code;
    } filters[] = {
        {"top=3", "unknown filter 'top'", WT_ERROR_USAGE},
        {"from=soon", "from needs a duration", WT_ERROR_USAGE},
        {"scope", "scope needs some text", WT_ERROR_USAGE},
        {"name=gemm", "no kernel matches 'gemm'", WT_ERROR_NOT_FOUND},
        {"device=5", "no device matches '5'", WT_ERROR_NOT_FOUND},
    };
    for (size_t i = 0; i < WT_COUNT(filters); i++) {
        const struct wt_reader_options options = {.size = sizeof options, .filters = LIST(filters[i].filter)};
        assert_refused(wt_reader_open(f->directory, &options, &none), filters[i].code, filters[i].message);
        assert_null(none);
    }
    struct {
        struct wt_reader_options options;
        uint64_t later;
    } newer = {{.size = sizeof newer}, 1};
    assert_refused(wt_reader_open(f->directory, &newer.options, &none), WT_ERROR_VERSION, "wt_reader_options");
    assert_refused(wt_reader_open(f->directory, &(struct wt_reader_options){0}, &none), WT_ERROR_USAGE, "sizeof");
    assert_refused(wt_reader_open(NULL, NULL, &none), WT_ERROR_USAGE, "path");

    struct wt_rows *rows;
    char *text;
    const struct wt_table_options column = {.size = sizeof column, .columns = LIST("start_ns", "colour")};
    assert_refused(wt_rows_open(reader, "kernels", NULL, &rows), WT_ERROR_NOT_FOUND, "kernel, copy");
    assert_refused(wt_rows_open(reader, "kernel", &column, &rows), WT_ERROR_NOT_FOUND, "no column 'colour'");
    assert_refused(wt_rows_open(reader, "copy", NULL, &rows), WT_ERROR_USAGE, "`name` cannot apply");
    assert_refused(wt_reader_postmortem(reader, NULL, &text), WT_ERROR_USAGE, "`name` cannot apply");
    assert_refused(
        wt_reader_report(reader, &(struct wt_text_options){sizeof(struct wt_text_options), .flags = 64}, &text),
        WT_ERROR_VERSION, "flag");
    wt_reader_close(reader);
}

static bool stops_at_once(void *context) { return ++*(int *)context; }

static void an_export_that_is_stopped_leaves_no_file(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 7);
    add_launches(f, "gemm", 3);
    struct wt_reader *reader = OPEN(f);
    char path[PATH_MAX], text[32], *warnings;
    assert_true(wt_path(path, "%s/gpu.folded", f->directory));
    int polls = 0;
    struct wt_export_options options = {sizeof options, path, .stops = stops_at_once, .context = &polls};
    assert_refused(wt_reader_export(reader, &options, &warnings), WT_ERROR_STATE, "interrupted");
    assert_int_equal(polls, 1);
    assert_int_equal(access(path, F_OK), -1);
    options.stops = NULL;
    assert_null(wt_reader_export(reader, &options, &warnings));
    assert_contains(warnings, "has no end");
    free(warnings);
    assert_true(wt_read_file(path, text, sizeof text) > 0);
    assert_string_equal(text, "gemm 30\n");
    assert_refused(wt_reader_export(reader, &options, NULL), WT_ERROR_STATE, "exists");
    options.flags = WT_EXPORT_REPLACE;
    assert_null(wt_reader_export(reader, &options, NULL));
    options.flags = 64;
    assert_refused(wt_reader_export(reader, &options, NULL), WT_ERROR_VERSION, "flag");
    assert_refused(wt_reader_export(reader, NULL, NULL), WT_ERROR_USAGE, "`options` is NULL");
    wt_reader_close(reader);
}

static void write_file(const char *path, const char *text) {
    FILE *out = fopen(path, "we");
    assert_non_null(out);
    fputs(text, out);
    assert_int_equal(fclose(out), 0);
}

static void a_trace_opens_as_a_recording_does(void **state) {
    struct fixture *f = *state;
    char path[PATH_MAX], scratch[PATH_MAX];
    assert_true(wt_path(path, "%s/trace", f->directory) && wt_path(scratch, "%s/scratch", f->directory));
    assert_true(wt_make_directories(scratch));
    assert_int_equal(setenv("TMPDIR", scratch, true), 0);
    struct wt_reader *reader;
    write_file(path, "[{\"ph\": \"X\"},\noops]");
    assert_refused(wt_reader_open(path, NULL, &reader), WT_ERROR_FORMAT, "line 2");
    write_file(path, "[{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"gemm\", \"ts\": 1.001, \"dur\": 2e-3}, {\"ph");
    assert_null(wt_reader_open(path, NULL, &reader));
    unsetenv("TMPDIR");
    assert_string_equal(table_of(f, reader, "kernel", LIST("name", "start_ns", "duration_ns")), "gemm,1001,2;");
    struct wt_reader_status status = {.size = sizeof status};
    assert_null(wt_reader_check(reader, &status));
    assert_true(!status.complete && status.problems == 1);
    assert_contains(wt_reader_problem(reader, 0), "is cut off");
    assert_null(wt_reader_problem(reader, 1));
    assert_int_equal(rmdir(scratch), -1);
    wt_reader_close(reader);
    assert_int_equal(rmdir(scratch), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(every_kind_is_a_table_whatever_its_rows_hold),
        TAPE_TEST(a_kernel_has_its_names_shape_and_origin),
        TAPE_TEST(ranks_that_each_see_one_gpu_have_the_reports_numbers),
        TAPE_TEST(absolute_bounds_cut_a_slice),
        TAPE_TEST(aged_events_are_summaries_and_rows_while_they_are_kept),
        TAPE_TEST(long_names_make_short_batches),
        TAPE_TEST(a_path_of_huge_names_is_cut_so_that_arrows_offsets_hold),
        TAPE_TEST(streams_outlive_their_reader_and_run_on_any_thread),
        TAPE_TEST(damage_is_known_as_soon_as_the_table_is_open),
        TAPE_TEST(mistakes_are_named),
        TAPE_TEST(a_trace_opens_as_a_recording_does),
        TAPE_TEST(every_format_is_written_whatever_the_rows_hold),
        TAPE_TEST(an_export_that_is_stopped_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
