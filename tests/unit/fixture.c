#include "fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "render/report_json.h"
#include "render/summary.h"
#include "writer/aging.h"

int fixture_setup(void **state) {
    struct fixture *f = *state = calloc(1, sizeof *f);
    const char *parent = getenv("TMPDIR");
    return !f || !wt_path(f->directory, "%s/warptape-test-XXXXXX", parent ? parent : "/tmp") || !mkdtemp(f->directory);
}

static void forget_tape(struct fixture *f) {
    wt_report_destroy(f->report);
    wt_tape_close(f->tape);
    wt_error_free(f->error);
    f->report = NULL;
    f->tape = NULL;
    f->error = NULL;
}

static int remove_entry(const char *path, const struct stat *status WT_UNUSED, int type WT_UNUSED,
                        struct FTW *place WT_UNUSED) {
    return remove(path);
}

int fixture_teardown(void **state) {
    struct fixture *f = *state;
    const int failed = nftw(f->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    forget_tape(f);
    wt_builder_deinit(&f->builder);
    free(f->text);
    free(f);
    return failed;
}

void append_bytes(struct fixture *f, const void *bytes, size_t size) {
    FILE *file = fopen(f->segment, "ab");
    assert_non_null(file);
    if (size) assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void flush(struct fixture *f) {
    struct wt_bytes bytes = {0};
    wt_builder_encode(&f->builder, &bytes);
    assert_false(bytes.failed);
    append_bytes(f, bytes.items, bytes.count);
    free(bytes.items);
    f->header.events_before += f->builder.events;
    wt_builder_stored(&f->builder);
    wt_builder_clear(&f->builder);
}

static void open_segment(struct fixture *f) {
    struct wt_dictionary old;
    wt_builder_restart(&f->builder, true, &old);
    wt_dictionary_deinit(&old);
    char directory[PATH_MAX];
    assert_true(wt_path(directory, "%s/" WT_STREAM_FORMAT, f->directory, f->header.run, f->header.stream));
    assert_true(wt_make_directories(directory));
    assert_true(wt_path(f->segment, "%s/" WT_SEGMENT_FORMAT, directory, ++f->header.sequence));
    struct wt_bytes bytes = {0};
    wt_segment_header_encode(&f->header, &bytes);
    append_bytes(f, bytes.items, bytes.count);
    free(bytes.items);
}

void next_segment(struct fixture *f) {
    flush(f);
    open_segment(f);
}

void age(struct fixture *f, bool keep_raw) {
    next_segment(f);
    struct wt_destination destination = {"", f->header.run, f->header.stream, WT_GIB, .history_bytes = WT_GIB};
    memcpy(destination.output, f->directory, PATH_MAX);
    struct wt_aging aging;
    wt_aging_init(&aging, &destination, &f->aged);
    wt_aging_advance(&aging, f->header.sequence);
    wt_aging_deinit(&aging);
    assert_int_equal(aging.progress.summarized, f->header.sequence - 1);
    for (uint64_t sequence = f->aged.summarized + 1; !keep_raw && sequence < f->header.sequence; sequence++) {
        char path[PATH_MAX];
        assert_true(wt_path(path, "%s/" WT_SEGMENT_FORMAT, aging.series.store.directory, sequence));
        remove(path);
    }
    f->aged = aging.progress;
}

static void begin_any_stream(struct fixture *f, uint32_t version, uint32_t run, uint64_t pid) {
    f->aged = (struct wt_aging_progress){0};
    f->header = (struct wt_segment_header){version, run, f->header.stream + 1, 0, 0};
    open_segment(f);
    char text[24];
    add_label(f, "role", pid ? "process" : "launcher");
    add_label(f, "host", "node1");
    snprintf(text, sizeof text, "%" PRIu64, pid);
    add_label(f, "pid", text);
    snprintf(text, sizeof text, "%" PRIu64, T0 + (run - 1) * HOUR);
    add_label(f, "start_ns", text);
}

void begin_stream(struct fixture *f, uint32_t run, uint64_t pid) { begin_any_stream(f, WT_RECORDED_VERSION, run, pid); }

void begin_watched_stream(struct fixture *f, uint32_t run, uint64_t pid) {
    begin_any_stream(f, WT_WATCHED_VERSION, run, pid);
}

void end_stream(struct fixture *f, uint64_t time_ns, enum wt_ending ending) {
    ADD(f, END, wt_end, time_ns, ending, WT_ABSENT, WT_ABSENT);
    flush(f);
}

uint64_t string(struct fixture *f, const char *text) { return wt_dictionary_add_string(&f->builder.dictionary, text); }

uint64_t scope(struct fixture *f, uint64_t parent, const char *name) {
    return wt_dictionary_add(&f->builder.dictionary, WT_KIND_SCOPE, &(struct wt_scope){parent, string(f, name), 0});
}

uint64_t shape(struct fixture *f, const char *symbol) {
    const struct wt_shape row = {string(f, symbol), 264, 1, 1, 256, 1, 1, .registers = 64, .carveout_bytes = WT_ABSENT};
    return wt_dictionary_add(&f->builder.dictionary, WT_KIND_SHAPE, &row);
}

void add_label(struct fixture *f, const char *key, const char *value) {
    ADD(f, LABEL, wt_label, string(f, key), string(f, value));
}

void add_device(struct fixture *f, uint64_t ordinal, const char *uuid) {
    ADD(f, DEVICE, wt_device, ordinal, string(f, "Test GPU"), string(f, uuid), 9, 0, 80 * WT_GIB, 50 * WT_MIB, 132, 32,
        2048, 32, 65536, 228 * WT_KIB, WT_KIB, 1980000, 2619000, 5120);
}

void add_launch(struct fixture *f, const char *symbol, uint64_t in_scope, uint64_t start_ns, uint64_t duration_ns) {
    ADD(f, CALL, wt_call, start_ns, 1, string(f, "cuLaunchKernel"), WT_CATEGORY_LAUNCH, 1, ++f->correlation,
        .scope = in_scope);
    ADD(f, KERNEL, wt_kernel, {start_ns, duration_ns, .correlation = f->correlation, .scope = in_scope},
        .shape = shape(f, symbol));
}

const char *try_open(struct fixture *f, const char *path) {
    forget_tape(f);
    f->error = wt_tape_open(path, &f->tape);
    return f->error ? f->error->message : NULL;
}

const char *try_report(struct fixture *f, const struct wt_filter *filter) {
    if (!try_open(f, f->directory))
        f->error = wt_report_create(f->tape, filter ? filter : &WT_NO_FILTER, NULL, &f->report);
    return f->error ? f->error->message : NULL;
}

const struct wt_report *report_of(struct fixture *f, const struct wt_filter *filter) {
    const char *message = try_report(f, filter);
    if (message) fail_msg("%s", message);
    return f->report;
}

static FILE *begin_text(struct fixture *f) {
    static size_t size;
    free(f->text);
    FILE *out = open_memstream(&f->text, &size);
    assert_non_null(out);
    return out;
}

static const char *end_text(struct fixture *f, FILE *out) {
    assert_int_equal(fclose(out), 0);
    return f->text;
}

const char *json_of(struct fixture *f) {
    FILE *out = begin_text(f);
    wt_render_json(out, f->report);
    return end_text(f, out);
}

const char *page_of(struct fixture *f, struct wt_page_options options) {
    FILE *out = begin_text(f);
    assert_null(wt_render_page(out, f->report, &options));
    return end_text(f, out);
}

const char *summary_of(struct fixture *f, uint32_t run) {
    FILE *out = begin_text(f);
    assert_null(wt_render_summary(out, f->directory, run));
    return end_text(f, out);
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line) {
    if (text && (strstr(text, part) != NULL) == wanted) return;
    fprintf(stderr, "'%s' should%s be in:\n%s\n", part, wanted ? "" : " not", text ? text : "(nothing)");
    _fail(file, line);
}

uint64_t random_below(uint64_t limit) {
    static uint64_t counter;
    return wt_hash_integer(wt_hash_integer(++counter)) % limit;
}
