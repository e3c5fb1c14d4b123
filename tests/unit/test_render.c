/* The page, the JSON and the summary, also for tapes full of nonsense. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "render/json.h"
#include "render/report_json.h"
#include "render/text.h"

static void json_is_escaped_and_omits_what_is_absent(void **state WT_UNUSED) {
    char text[256] = "";
    struct wt_json json = {.out = fmemopen(text, sizeof text, "w")};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "absent", WT_ABSENT);
    wt_json_text(&json, "text", "\"\\\n\x1b\xffé");
    wt_json_text(&json, "missing", NULL);
    wt_json_open(&json, "reals", '[');
    wt_json_real(&json, NULL, 0.015625);
    wt_json_real(&json, NULL, 2.9999999);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
    fclose(json.out);
    assert_string_equal(text, "{\n  \"text\": \"\\\"\\\\\\u000a\\u001b\\ufffdé\",\n"
                              "  \"reals\": [\n    0.015625,\n    3.0\n  ]\n}\n");
}

/* Returns the number of lines. */
static size_t check_lines(const char *text, size_t width, const char *prefix) {
    size_t count = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1, count++) {
        char *line = strndup(text, (size_t)(end - text)), *clean = wt_text_clean(line);
        assert_string_equal(line, clean);
        assert_int_equal(strncmp(line, prefix, strlen(prefix)), 0);
        if (wt_text_width(line) > width) fail_msg("wider than %zu: %s", width, line);
        free(line);
        free(clean);
    }
    assert_string_equal(text, "");
    return count;
}

static uint64_t nonsense(void) {
    static const uint64_t values[] = {0, 1, 2, 3, 5, 32, 2048, 65536, INT64_MAX, WT_ABSENT - 1, WT_ABSENT, WT_ABSENT};
    return values[random_below(WT_COUNT(values))];
}

static void add_nonsense(struct fixture *f, enum wt_kind kind) {
    const struct wt_schema *schema = wt_schema_of(kind);
    uint64_t row[WT_MAX_WIDTH] = {0};
    for (unsigned i = 0; i < schema->width; i++) row[i] = schema->columns[i].refers_to ? random_below(16) : nonsense();
    if (schema->timing != WT_UNTIMED) row[0] = random_below(8) ? T0 + random_below(1000) : random_below(2);
    if (kind == WT_KIND_SUMMARY) row[2] = random_below(3) ? WT_KIND_OPERATION : random_below(WT_KIND_COUNT);
    if (kind == WT_KIND_MARK && random_below(2)) row[2] = string(f, WT_STEP_DOMAIN);
    if (kind == WT_KIND_FRAME) row[4] = random_below(WT_ORIGIN_BACKWARD + 2);
    if (schema->timing == WT_INTERVAL && row[1] != WT_ABSENT) row[1] = wt_min(row[1], INT64_MAX - row[0]);
    if (schema->role == WT_ROLE_DICTIONARY)
        wt_dictionary_add(&f->builder.dictionary, kind, row);
    else
        wt_builder_add(&f->builder, kind, row);
}

static void add_nonsense_stream(struct fixture *f, uint32_t run, uint64_t pid) {
    char long_name[600] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    (run % 4 < 2 ? begin_stream : begin_watched_stream)(f, run, pid);
    string(f, "\x1b]0;title\a\r\n%s%n");
    string(f, "漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字 \xff\xc2");
    string(f, WT_STEP_DOMAIN);
    string(f, "torch.reserved_bytes:1");
    add_label(f, "command", long_name);
    add_label(f, "capture", "all_calls,,\x1b[31m");
    for (int kind = WT_KIND_SHAPE; kind < WT_KIND_COUNT; kind++)
        for (uint64_t rows = random_below(12); rows > 0; rows--) add_nonsense(f, kind);
    flush(f);
}

static void nonsense_renders_harmlessly_at_every_width(void **state) {
    static const size_t widths[] = {40, 60, 80, 100, 200};
    struct fixture *f = *state;
    for (uint32_t run = 1; run <= 30; run++) {
        for (uint64_t pid = run % 2; pid <= run % 3 + 1; pid++) add_nonsense_stream(f, run, pid);
        char id[16];
        snprintf(id, sizeof id, "%08x", run);
        struct wt_filter filter = WT_NO_FILTER;
        filter.run = run % 10 ? id : NULL;
        assert_int_equal(report_of(f, &filter)->problems.count, 0);
        for (size_t i = 0; i < WT_COUNT(widths); i++)
            check_lines(page_of(f, (struct wt_page_options){widths[i], i % 2 ? SIZE_MAX : 3, false}), widths[i], "");
        check_lines(json_of(f), SIZE_MAX, "");
        assert_lacks(f->text, "18446744073709551615");
        assert_int_equal(check_lines(summary_of(f, run), SIZE_MAX, "warptape: "), 5);
    }
}

static void write_kernels(struct fixture *f, uint64_t count) {
    begin_stream(f, 1, 10);
    add_device(f, 0, "GPU-a");
    for (uint64_t i = 0; i < count; i++) add_launch(f, i % 4 ? "_Z4gemmPf" : "relu", 0, T0 + 2000 * i, 1000);
    end_stream(f, T0 + 2000 * count, WT_ENDING_EXIT);
}

static void the_page_shows_the_top_and_owns_up_to_the_rest(void **state) {
    struct fixture *f = *state;
    write_kernels(f, 4);
    report_of(f, NULL);
    assert_contains(page_of(f, (struct wt_page_options){80, 1, false}),
                    "1  75.0%  3.00 µs      3  1.00 µs  1.00 µs  gemm\n");
    assert_contains(f->text, "and 1 more kernel with 25.0% of the time");
    assert_contains(f->text, "50%  registers   0.50");
    assert_lacks(f->text, "relu");
    assert_lacks(f->text, " \n");
    assert_contains(page_of(f, (struct wt_page_options){80, SIZE_MAX, true}), "relu");
    assert_contains(f->text, "\033[1mKernels\033[0m");
}

static void names_that_shorten_alike_show_where_they_differ(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    add_launch(f, "library_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_cga1x1x1_kernel0_0", 0, T0, 1);
    add_launch(f, "library_generated_fort_native_sdpa_sm90_flash_bprop_wgmma_f16_knob_26_cga1x1x1_kernel0_0", 0, T0, 1);
    end_stream(f, T0 + 1, WT_ENDING_EXIT);
    report_of(f, NULL);
    assert_contains(page_of(f, (struct wt_page_options){80, 10, false}), "…fprop_wgmma");
    assert_contains(f->text, "…bprop_wgmma");
}

static void the_summary_is_of_one_run(void **state) {
    struct fixture *f = *state;
    write_kernels(f, 4);
    begin_stream(f, 2, 0);
    end_stream(f, T0 + HOUR, WT_ENDING_EXIT);
    assert_contains(summary_of(f, 1), "warptape: 4 kernels, 4 launches, 4.00 µs of kernel time\n"
                                      "warptape: the GPU was busy 57.1% of the time (4.00 µs busy, 3.00 µs idle)\n"
                                      "warptape: top kernel: gemm (75.0% of kernel time, 3 calls)\n"
                                      "warptape: complete, nothing lost; for more: warptape report ");
    assert_contains(summary_of(f, 2), "recorded no process");
    assert_int_equal(check_lines(f->text, SIZE_MAX, "warptape: "), 5);
}

static void a_large_run_is_summarized_from_its_headers(void **state) {
    struct fixture *f = *state;
    write_kernels(f, 250000);
    assert_contains(summary_of(f, 1), "250,000 kernels, 250,000 API calls, 250 ms of kernel time");
    assert_contains(f->text, "50.0% of the 500 ms");
    assert_int_equal(check_lines(f->text, SIZE_MAX, "warptape: "), 5);
}

static void a_full_disk_is_an_error(void **state) {
    struct fixture *f = *state;
    write_kernels(f, 4);
    FILE *out = fopen("/dev/full", "w");
    wt_render_json(out, report_of(f, NULL));
    f->error = wt_output_finish(out);
    fclose(out);
    assert_contains(f->error ? f->error->message : NULL, "No space left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_escaped_and_omits_what_is_absent),
        TAPE_TEST(nonsense_renders_harmlessly_at_every_width),
        TAPE_TEST(the_page_shows_the_top_and_owns_up_to_the_rest),
        TAPE_TEST(names_that_shorten_alike_show_where_they_differ),
        TAPE_TEST(the_summary_is_of_one_run),
        TAPE_TEST(a_large_run_is_summarized_from_its_headers),
        TAPE_TEST(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
