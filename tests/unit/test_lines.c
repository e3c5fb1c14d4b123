/* Line tables, the files that a tape stores, and --source. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binary/cubin.h"
#include "binary/source_text.h"
#include "cli/sources.h"
#include "stored_files.h"

void fuzz_lines(struct wt_cursor input);

#define COMPILED_IN "/tmp/lines"

/* "lines.h:2 lines.cu:10 " */
static const char *chain_at(const struct wt_lines *lines, const char *function, uint64_t offset) {
    static char text[256];
    char *end = stpcpy(text, "");
    for (const struct wt_line *line = wt_lines_find(lines, function, offset); line;
         line = wt_lines_caller(lines, line)) {
        assert_memory_equal(wt_lines_path(lines, line), COMPILED_IN "/", sizeof COMPILED_IN);
        end += sprintf(end, "%s:%u ", wt_lines_path(lines, line) + sizeof COMPILED_IN, line->line);
    }
    return text;
}

/* As `nvdisasm -gi` has them, but where a comment says otherwise. */
static void instructions_have_their_lines(void **state WT_UNUSED) {
    static const struct {
        const char *cubin, *function;
        uint64_t offset;
        const char *chain;
    } cases[] = {
        {"lines.cubin", "first", 0, "lines.cu:8 "},
        {"lines.cubin", "first", 0x40, "lines.h:2 lines.h:6 lines.cu:10 "},
        /* The load of p[i + 77]. nvdisasm says nothing new when only a caller changes. */
        {"lines.cubin", "first", 0x50, "lines.h:2 lines.h:7 lines.cu:10 "},
        {"lines.cubin", "first", 0x80, "lines.h:7 lines.cu:10 "},
        {"lines.cubin", "first", 0x1f0, "lines.cu:5 "},
        {"lines.cubin", "$first$_Z5apartf", 0, "lines.cu:5 "},
        /* The division's routine, to which nvdisasm gives the line before it. */
        {"lines.cubin", "first", 0x200, ""},
        {"lines.cubin", "second", 0x10, "lines.cu:15 "},
        {"lines.cubin", "second", 1 << 20, ""},
        {"lines.cubin", "second", UINT64_C(1) << 32, ""},
        {"lines.cubin", "third", 0, ""},
        {"lines-debug.cubin", "first", 0, "lines.cu:8 "},
        {"lines-debug.cubin", "second", 0, "lines.cu:14 "},
        {"lines-debug.cubin", "_Z5apartf", 0, "lines.cu:4 "},
        {"lines-triton.cubin", "square", 0x10, "lines.py:18 "},
        {"lines-triton.cubin", "square", 0x90, "lines.py:13 lines.py:19 "},
        {"before.cubin", "first", 0, ""},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        const struct wt_bytes cubin = read_sample(cases[i].cubin);
        struct wt_lines lines = {0};
        assert_null(wt_lines_parse(&lines, cubin.items, cubin.count));
        assert_string_equal(chain_at(&lines, cases[i].function, cases[i].offset), cases[i].chain);
        wt_lines_deinit(&lines);
    }
}

static struct wt_line_sections sections_of(struct wt_bytes file) {
    struct wt_cubin cubin = {0};
    assert_null(wt_cubin_parse(&cubin, file.items, file.count));
    wt_cubin_deinit(&cubin);
    return cubin.line_sections;
}

static void a_bad_table_is_refused_with_its_cause(void **state WT_UNUSED) {
    static const struct {
        size_t at;
        uint8_t value;
        const char *complaint;
    } lies[] = {{3, 1, "cut short"},
                {4, 5, "of DWARF 5"},
                {9, 1, "cut short"},
                {13, 0, "makes no sense"},
                {14, 0, "cut short"}};
    for (size_t i = 0; i < WT_COUNT(lies); i++) {
        const struct wt_bytes cubin = read_sample("lines.cubin");
        cubin.items[sections_of(cubin).table.at - cubin.items + lies[i].at] = lies[i].value;
        struct wt_lines lines = {0};
        struct wt_error *error = wt_lines_parse(&lines, cubin.items, cubin.count);
        assert_contains(error ? error->message : "", lies[i].complaint);
        assert_int_equal(lines.spans.count, 0);
        wt_error_free(error);
    }
}

static void mutated_tables_do_no_harm(void **state WT_UNUSED) {
    static const char *const samples[] = {"lines.cubin", "lines-debug.cubin", "lines-triton.cubin"};
    for (size_t i = 0; i < WT_COUNT(samples); i++) {
        const struct wt_bytes cubin = read_sample(samples[i]);
        const struct wt_line_sections sections = sections_of(cubin);
        for (int round = 0; round < 600; round++) {
            uint8_t *input = malloc(cubin.count);
            assert_non_null(input);
            memcpy(input, cubin.items, cubin.count);
            const struct wt_cursor part = round % 5 ? sections.table : sections.relocations[i != 1];
            for (int change = 0; change <= round % 4; change++)
                input[part.at - cubin.items + random_below(part.left)] = random_below(256);
            fuzz_lines(wt_cursor_over(input, cubin.count));
            free(input);
        }
    }
}

static const char *load(struct fixture *f, const struct wt_stored *stored, uint64_t id, struct wt_bytes *contents) {
    wt_error_free(f->error);
    f->error = wt_stored_load(stored, wt_stored_cubin(stored, id), contents);
    return f->error ? f->error->message : "";
}

static void files_come_back_whole_or_not_at_all(void **state) {
    struct fixture *f = *state;
    static uint8_t bytes[2 * WT_FILE_PART_BYTES + 5];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = random_below(256);
    const struct wt_bytes file = {.items = bytes, .count = sizeof bytes};
    const uint64_t id = wt_file_id(bytes, sizeof bytes);
    begin_stream(f, 1, 100);
    add_part(f, file, id, NULL, (size_t)2 * WT_FILE_PART_BYTES);
    ADD(f, FILE_PART, wt_file_part, T0, id, WT_FILE_CUBIN, 0, sizeof bytes, 0, string(f, "AAAA"));
    add_part(f, file, 1, NULL, 0);
    add_part(f, (struct wt_bytes){.items = bytes, .count = 9}, 2, NULL, 0);
    ADD(f, FILE_PART, wt_file_part, T0, 3, WT_FILE_CUBIN, 0, UINT64_C(1) << 60, 0, 0);
    add_file(f, (struct wt_bytes){.items = (uint8_t *)"old", .count = 3}, "/a.cu");
    flush(f);
    begin_stream(f, 1, 101);
    add_file(f, file, NULL);
    add_file(f, (struct wt_bytes){.items = (uint8_t *)"one\r\n\nthree", .count = 11}, "/a.cu");
    flush(f);
    assert_null(try_open(f, f->directory));

    struct wt_stored stored;
    struct wt_bytes contents = {0};
    assert_null(wt_stored_init(&stored, f->tape));
    assert_int_equal(stored.files.count, 6);
    assert_string_equal(load(f, &stored, id, &contents), "");
    assert_int_equal(contents.count, sizeof bytes);
    assert_memory_equal(contents.items, bytes, sizeof bytes);
    assert_contains(load(f, &stored, 1, &contents), "00000001 is incomplete");
    assert_contains(load(f, &stored, 2, &contents), "is damaged");
    assert_contains(load(f, &stored, 3, &contents), "is incomplete");
    assert_null(wt_stored_source(&stored, "/a.cu", 0));

    struct wt_source_text source = {0};
    assert_null(wt_source_text_load(&source, &stored, &(struct wt_line_file){"/a.cu", 11, 0}));
    assert_int_equal(source.origin, WT_SOURCE_STORED);
    assert_string_equal(wt_source_text_line(&source, 1), "one");
    assert_string_equal(wt_source_text_line(&source, 3), "three");
    assert_null(wt_source_text_line(&source, 4));
    wt_source_text_deinit(&source);
    free(contents.items);
    wt_stored_deinit(&stored);
}

static void write_file(const char *path, struct wt_bytes bytes) {
    FILE *out = fopen(path, "we");
    assert_non_null(out);
    fwrite(bytes.items, 1, bytes.count, out);
    assert_int_equal(fclose(out), 0);
}

static void remember(void *told, const char *message) { snprintf(told, WT_MESSAGE_BYTES, "%s", message); }

/* Of a run in which that function was sampled. Gives the paths that are then stored, and what the user was told. */
static const char *store_sources(struct fixture *f, uint32_t run, const char *function) {
    static char told[2 * WT_MESSAGE_BYTES];
    struct wt_bytes cubin = read_sample("lines.cubin");
    memcpy(memmem(sections_of(cubin).table.at, 100, COMPILED_IN, sizeof COMPILED_IN), "source_dir", sizeof COMPILED_IN);
    begin_stream(f, run, 100);
    ADD(f, PC_SAMPLE, wt_pc_sample, T0, 0, 0, add_file(f, cubin, NULL), string(f, function), 0, string(f, "wait"), 1,
        1);
    flush(f);
    struct wt_destination destination = {.run = run, .stream = 7, .max_bytes = WT_GIB};
    memcpy(destination.output, f->directory, sizeof destination.output);
    struct wt_journal journal;
    wt_journal_init(&journal, &destination, &(struct wt_stream_progress){0});
    journal.tell_user = remember;
    journal.context = strcpy(told, "");
    wt_sources_store_for_run(&journal);
    wt_journal_deinit(&journal);

    struct wt_tape *tape;
    struct wt_stored stored;
    assert_null(wt_tape_open_run(f->directory, run, &tape));
    assert_null(wt_stored_init(&stored, tape));
    snprintf(told + strlen(told), WT_MESSAGE_BYTES, "%s%s",
             wt_stored_source(&stored, "source_dir/lines.cu", 0) ? "[cu]" : "",
             wt_stored_source(&stored, "source_dir/lines.h", 0) ? "[h]" : "");
    wt_stored_deinit(&stored);
    wt_tape_close(tape);
    return told;
}

static void only_the_text_that_was_compiled_and_sampled_is_stored(void **state) {
    struct fixture *f = *state;
    assert_int_equal(chdir(f->directory), 0);
    assert_true(wt_make_directories("source_dir"));
    write_file("source_dir/lines.cu", read_sample("lines.cu"));
    write_file("source_dir/lines.h", read_sample("lines.h"));
    assert_string_equal(store_sources(f, 1, "second"), "[cu]");
    assert_string_equal(store_sources(f, 2, "first"), "[cu][h]");

    write_file("source_dir/lines.h", read_sample("lines.cu"));
    assert_contains(store_sources(f, 3, "first"),
                    "lines.h has changed since it was compiled; build the program again[cu]");

    struct wt_bytes binary = read_sample("lines.cu");
    binary.items[9] = 0;
    write_file("source_dir/lines.cu", binary);
    assert_int_equal(unlink("source_dir/lines.h"), 0);
    assert_int_equal(mkfifo("source_dir/lines.h", 0600), 0);
    const char *told = store_sources(f, 4, "first");
    assert_contains(told, "2 source files were not stored");
    assert_lacks(told, "[");

    struct wt_bytes text = {0};
    write_file("plain", read_sample("lines.h"));
    assert_int_equal(wt_source_read_local(&(struct wt_line_file){.path = "plain"}, &text), WT_SOURCE_LOCAL);
    wt_source_forbid_local();
    assert_int_equal(wt_source_read_local(&(struct wt_line_file){.path = "plain"}, &text), WT_SOURCE_MISSING);
    free(text.items);
    assert_int_equal(chdir("/"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_their_lines),
        cmocka_unit_test(a_bad_table_is_refused_with_its_cause),
        cmocka_unit_test(mutated_tables_do_no_harm),
        TAPE_TEST(files_come_back_whole_or_not_at_all),
        TAPE_TEST(only_the_text_that_was_compiled_and_sampled_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
