/* The importers' tokens, decimals and sorting, and a trace that is cut anywhere. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sums.h"
#include "fixture.h"
#include "formats/import.h"
#include "formats/import_sort.h"
#include "json/tokens.h"

static const char *write_trace(struct fixture *f, const char *text, size_t size) {
    static char path[PATH_MAX];
    assert_true(wt_path(path, "%s/trace.json", f->directory));
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(text, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

static void test_decimals_are_exact(void **state WT_UNUSED) {
    static const struct {
        const char *text;
        int scale;
        uint64_t value;
    } cases[] = {
        {"1623142623460121.001", 3, 1623142623460121001},
        {"1.5", 3, 1500},
        {"0.0005", 3, 1},
        {"0.00049", 3, 0},
        {"1.25e2", 3, 125000},
        {"125E-5", 3, 1},
        {"1e-9", 3, 0},
        {"42", 0, 42},
        {"9223372036854775806", 0, INT64_MAX - 1},
        {"9223372036854775808", 0, WT_ABSENT},
        {"18446744073709551617", 0, WT_ABSENT},
        {"1e999", 0, WT_ABSENT},
        {"-1", 0, WT_ABSENT},
        {"1,5", 3, WT_ABSENT},
        {"NaN", 3, WT_ABSENT},
        {"", 0, WT_ABSENT},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        assert_int_equal(wt_json_decimal(cases[i].text, strlen(cases[i].text), cases[i].scale), cases[i].value);
}

static void test_a_token_may_straddle_two_blocks(void **state) {
    enum { FIRST_BLOCK_BYTES = 4096 };
    static const char values[] = "\"more than sixteen bytes \\\"\\u00e9\\\\\",12345.678]";
    char text[FIRST_BLOCK_BYTES + sizeof values];
    for (size_t before = 0; before < sizeof values; before++) {
        const int size = snprintf(text, sizeof text, "%-*s%s", (int)(FIRST_BLOCK_BYTES - before), "[", values);
        struct wt_json_tokens tokens;
        assert_true(wt_json_tokens_open(&tokens, write_trace(*state, text, (size_t)size)));
        assert_int_equal(wt_json_tokens_next(&tokens), WT_TOKEN_ARRAY);
        assert_int_equal(wt_json_tokens_next(&tokens), WT_TOKEN_TEXT);
        assert_string_equal(tokens.text, "more than sixteen bytes \"é\\");
        assert_int_equal(wt_json_tokens_next(&tokens), WT_TOKEN_NUMBER);
        assert_true(wt_json_tokens_is(&tokens, "12345.678"));
        assert_int_equal(wt_json_tokens_next(&tokens), WT_TOKEN_CLOSE);
        assert_int_equal(wt_json_tokens_next(&tokens), WT_TOKEN_STOP);
        assert_int_equal(tokens.outcome, WT_JSON_WHOLE);
        wt_json_tokens_close(&tokens);
    }
}

static int compare_numbers(const void *a, const void *b) {
    return wt_ascending(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void test_a_sort_keeps_to_its_memory(void **state) {
    enum { MEMORY_BYTES = 8192, PRIME = 104729 };
    const struct fixture *f = *state;
    static const uint64_t counts[] = {0, 1, 1024, 1025, 2048, 20000};
    for (const uint64_t *count = counts; count < counts + WT_COUNT(counts); count++) {
        struct wt_sort sort = {.folder = f->directory,
                               .record_bytes = sizeof(uint64_t),
                               .compare = compare_numbers,
                               .memory_bytes = MEMORY_BYTES};
        for (uint64_t i = 0; i < *count; i++) wt_sort_add(&sort, &(uint64_t){i * PRIME % *count});
        assert_in_range(sort.records.capacity, 0, 2 * MEMORY_BYTES);
        uint64_t given = 0;
        for (const uint64_t *number; (number = wt_sort_next(&sort));) assert_int_equal(*number, given++);
        assert_int_equal(given, *count);
        wt_sort_deinit(&sort);
        assert_int_equal(sort.failure, 0);
    }
}

static void test_a_sort_that_cannot_spill_says_so(void **state WT_UNUSED) {
    struct wt_sort sort = {
        .folder = "/dev/null", .record_bytes = sizeof(uint64_t), .compare = compare_numbers, .memory_bytes = 64};
    for (uint64_t i = 0; i < 100; i++) wt_sort_add(&sort, &i);
    assert_null(wt_sort_next(&sort));
    assert_int_equal(sort.failure, ENOTDIR);
    wt_sort_deinit(&sort);
}

static void test_a_trace_cut_at_any_byte_gives_its_whole_events(void **state) {
    static const char text[] =
        "{\"traceEvents\":[{\"ph\":\"X\",\"cat\":\"kernel\",\"name\":\"a\",\"ts\":1,\"dur\":25},\n"
        "{\"ph\":\"X\",\"cat\":\"kernel\",\"name\":\"\\u00e9\",\"ts\":30.5,\"dur\":100}],\"x\":true}";
    struct fixture *f = *state;
    uint64_t events = 0;
    for (size_t size = 1; size < sizeof text; size++) {
        const bool whole = !text[size];
        events += text[size - 1] == '}' && !whole;
        struct wt_import_result result;
        struct wt_error *error = wt_import_trace(write_trace(f, text, size), WT_IMPORT_STRICT, &result);
        if (events) {
            assert_null(error);
            assert_null(try_open(f, result.tape));
            assert_int_equal(wt_tape_stream(f->tape, 0)->tallies[WT_KIND_KERNEL].rows, events);
            assert_int_equal(wt_import_warning(f->tape, 0) == NULL, whole);
        } else {
            assert_contains(error->message, "before its first event");
        }
        wt_error_free(error);
        wt_import_remove(&result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decimals_are_exact),
        TAPE_TEST(test_a_token_may_straddle_two_blocks),
        TAPE_TEST(test_a_sort_keeps_to_its_memory),
        cmocka_unit_test(test_a_sort_that_cannot_spill_says_so),
        TAPE_TEST(test_a_trace_cut_at_any_byte_gives_its_whole_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
