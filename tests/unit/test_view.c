/* The view's level of detail and its answers, under limits so small that a short tape meets them. */
#include <stdlib.h>

#include "findings_scenes.h"
#include "view/internal.h"

enum { LOOPS = 40, LAUNCHES = 100, KERNEL_NS = 20000, RARE_NS = 77000, RARE_LOOP = 31, DECODED_ROWS = 1000 };
enum { KERNELS = LOOPS * LAUNCHES + 1, ALL_NS = LOOPS * LAUNCHES * KERNEL_NS + RARE_NS };

static struct wt_view *view_of(struct fixture *f) {
    assert_null(try_open(f, f->directory));
    struct wt_view *view = NULL;
    const struct wt_filter filter = WT_NO_FILTER;
    assert_null(wt_view_open(f->tape, &filter, "title", (struct wt_view_limits){2000, DECODED_ROWS, 1000}, &view));
    return view;
}

/* Each loop is a chunk of its own. */
static struct wt_view *open_view(struct fixture *f, const char *rare_name) {
    struct scene s = begin_scene(f, 10);
    for (int loop = 0; loop < LOOPS; loop++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", loop);
        const struct wt_range range = enter(&s, name);
        for (int i = 0; i < LAUNCHES; i++) launch(&s, "usual", KERNEL_NS);
        if (loop == RARE_LOOP) launch(&s, rare_name, RARE_NS);
        synchronize(&s);
        leave(&s, range);
        flush(f);
    }
    end_scene(&s);
    return view_of(f);
}

struct drawn {
    enum wt_sharpness sharpness;
    uint64_t pieces, rows, busy_ns;
    struct wt_piece longest;
};

/* Of the GPU's work. */
static struct drawn draw(struct wt_view *view, int64_t from_ns, int64_t to_ns, int64_t cells) {
    struct drawn drawn = {0};
    assert_true(
        wt_view_draw(view, &(struct wt_frame_request){from_ns, to_ns, cells, 0, 0, DECODED_ROWS}, &drawn.sharpness));
    for (size_t i = 0; i < view->reducer.pieces.count; i++) {
        const struct wt_piece *piece = &view->reducer.pieces.items[i];
        const uint64_t type = view->tracks.items[piece->track].type;
        if (type != WT_TRACK_STREAM && type != WT_TRACK_COARSE_WORK) continue;
        drawn.pieces++;
        drawn.rows += piece->count;
        drawn.busy_ns += piece->busy_ns;
        if (piece->longest_ns > drawn.longest.longest_ns) drawn.longest = *piece;
    }
    return drawn;
}

static const char *find_parameter(void *context, const char *name) {
    for (const char **pair = context; *pair; pair += 2)
        if (strcmp(pair[0], name) == 0) return pair[1];
    return NULL;
}

static FILE *begin_text(struct fixture *f, size_t *size) {
    free(f->text);
    FILE *out = open_memstream(&f->text, size);
    assert_non_null(out);
    return out;
}

/* Without its white space. */
static const char *answer(struct fixture *f, struct wt_view *view, const char *name, const char **pairs) {
    size_t size;
    FILE *out = begin_text(f, &size);
    assert_null(wt_view_answer(view, &(struct wt_question){name, find_parameter, (void *)pairs}, out));
    fclose(out);
    char *end = f->text;
    for (size_t i = 0; i < size; i++)
        if (f->text[i] > ' ') *end++ = f->text[i];
    *end = 0;
    return f->text;
}

#define ASK(name, ...) answer(*state, view, name, (const char *[]){__VA_ARGS__, NULL})

struct digits {
    char text[24];
};

static struct digits digits(int64_t value) {
    struct digits made;
    snprintf(made.text, sizeof made.text, "%lld", (long long)value);
    return made;
}

static int64_t number_after(const char *text, const char *key) {
    assert_contains(text, key);
    return strtoll(strstr(text, key) + strlen(key), NULL, 10);
}

static void headers_give_the_first_picture_and_rows_a_close_one(void **state) {
    struct wt_view *view = open_view(*state, "rare");
    const struct drawn whole = draw(view, view->from_ns, view->to_ns, 500);
    assert_int_equal(whole.sharpness, WT_PICTURE_COARSE);
    assert_int_equal(whole.rows, KERNELS);
    assert_int_equal(whole.busy_ns, ALL_NS);
    const struct drawn close = draw(view, 10 * WT_MS, 11 * WT_MS, 500);
    assert_int_equal(close.sharpness, WT_PICTURE_SHARP);
    assert_in_range(close.rows, 45, 50);
    assert_int_equal(close.pieces, close.rows);
    wt_view_close(view);
}

static void merging_bounds_the_pieces_and_loses_no_work(void **state) {
    struct wt_view *view = open_view(*state, "rare");
    assert_null(wt_view_build_index(view));
    for (int64_t cells = 1; cells <= 8192; cells *= 2) {
        const struct drawn whole = draw(view, view->from_ns, view->to_ns, cells);
        assert_in_range(whole.pieces, 1, 2 * cells);
        assert_int_equal(whole.rows, KERNELS);
        assert_int_equal(whole.busy_ns, ALL_NS);
        assert_string_equal(wt_view_name(view, whole.longest.name).whole, "rare");
    }
    assert_int_equal(draw(view, view->from_ns, view->to_ns, 100).sharpness, WT_PICTURE_SHARP);
    assert_int_equal(draw(view, view->from_ns, view->to_ns, 8192).sharpness, WT_PICTURE_BLURRED);
    wt_view_close(view);
}

static void search_finds_one_row_among_many_and_it_knows_its_launch(void **state) {
    struct wt_view *view = open_view(*state, "_Z4rarePf");
    assert_null(wt_view_build_index(view));
    const char *found = ASK("match", "text", "RARE(float");
    const int64_t start_ns = number_after(found, "\"start\":");
    const struct digits track = digits(number_after(found, "\"track\":")), start = digits(start_ns);
    assert_int_equal(number_after(found, "\"end\":"), start_ns + RARE_NS);
    assert_string_equal(ASK("match", "text", "rare", "start", start.text, "track", track.text), "{}");
    const char *before = ASK("match", "text", "usual", "start", start.text, "track", track.text, "backwards", "1");
    assert_int_equal(number_after(before, "\"end\":"), start_ns - QUEUED_NS);
    const struct digits end = digits(start_ns + RARE_NS);
    const char *item = ASK("item", "track", track.text, "start", start.text, "end", end.text);
    assert_contains(item, "[\"scope\",\"step31\"]");
    const char *links = strstr(item, "\"links\"");
    assert_contains(links, "\"cuLaunchKernel\"");
    /* The host ran ahead by the difference between a kernel and its launch, each time. */
    assert_int_equal(start_ns - number_after(links, "\"end\":"),
                     LAUNCHES * (KERNEL_NS + QUEUED_NS - CALL_NS) + LATENCY_NS);
    wt_view_close(view);
}

static void a_tally_counts_only_what_lies_in_its_period(void **state) {
    struct wt_view *view = open_view(*state, "rare");
    const int64_t start_ns = number_after(ASK("match", "text", "rare"), "\"start\":");
    const struct digits from = digits(start_ns - QUEUED_NS - 300), to = digits(start_ns + 500);
    const char *tally = ASK("tally", "from", from.text, "to", to.text);
    assert_contains(tally, "\"rare\",\"flavor\":0,\"calls\":1,\"ns\":500},{\"brief\":\"usual\"");
    assert_contains(tally, "\"names\":2,\"calls\":2,\"ns\":800}");
    assert_string_equal(ASK("tally", "from", "0"), "{}");
    wt_view_close(view);
}

static void numbered_scopes_are_one_frame(void **state) {
    struct wt_view *view = open_view(*state, "rare");
    assert_null(wt_view_build_index(view));
    const char *flames = ASK("flames", NULL);
    assert_int_equal(number_after(flames, "{\"parent\":0,\"name\":\"step*\",\"ns\":"), ALL_NS);
    assert_int_equal(number_after(flames, "{\"parent\":1,\"name\":\"rare\",\"ns\":"), RARE_NS);
    wt_view_close(view);
}

static void thousands_of_windows_hide_no_pause(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    for (uint64_t i = 1; i <= 6000; i++)
        ADD(f, TRACING, wt_tracing, T0 + i * WT_MS, i % 2, string(f, i == 6000 ? WT_TRACING_PAUSED : WT_TRACING_API));
    end_stream(f, T0 + 7 * WT_SECOND, WT_ENDING_EXIT);
    struct wt_view *view = view_of(f);
    assert_null(wt_view_build_report(view));
    assert_contains(ASK("overview", NULL), "\"reason\":\"paused\"");
    wt_view_close(view);
}

static void *build_index(void *view) { return wt_view_build_index(view); }
static void *build_report(void *view) { return wt_view_build_report(view); }

static void it_answers_while_it_reads(void **state) {
    struct wt_view *view = open_view(*state, "rare");
    void *(*const builds[])(void *) = {build_index, build_report};
    pthread_t threads[WT_COUNT(builds)];
    for (size_t i = 0; i < WT_COUNT(builds); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, builds[i], view), 0);
    for (int round = 0; round < 5; round++) {
        assert_contains(ASK("match", "text", "rare"), "\"rare\"");
        assert_contains(ASK("picture", "from", "10000000", "to", "11000000"), "\"sharp\"");
        assert_lacks(ASK("state", NULL), "failure");
        ASK("flames", NULL);
    }
    for (size_t i = 0; i < WT_COUNT(builds); i++) {
        void *error;
        assert_int_equal(pthread_join(threads[i], &error), 0);
        assert_null(error);
    }
    assert_int_equal(number_after(ASK("overview", NULL), "\"kernel_time_ns\":"), ALL_NS);
    wt_view_close(view);
}

static void the_file_is_bounded_and_no_name_ends_an_element(void **state) {
    struct fixture *f = *state;
    struct wt_view *view = open_view(f, "</script><!--\xff");
    assert_null(wt_view_build_report(view));
    assert_null(wt_view_build_index(view));
    size_t size;
    FILE *out = begin_text(f, &size);
    assert_null(wt_view_write_html(view, out));
    fclose(out);
    assert_in_range(view->reducer.pieces.count, 250, view->limits.file_pieces);
    assert_contains(f->text, "\\u003c/script>\\u003c!--");
    assert_lacks(f->text, "<!--");
    assert_lacks(f->text, "\xff");
    wt_view_close(view);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(headers_give_the_first_picture_and_rows_a_close_one),
        TAPE_TEST(merging_bounds_the_pieces_and_loses_no_work),
        TAPE_TEST(search_finds_one_row_among_many_and_it_knows_its_launch),
        TAPE_TEST(a_tally_counts_only_what_lies_in_its_period),
        TAPE_TEST(numbered_scopes_are_one_frame),
        TAPE_TEST(thousands_of_windows_hide_no_pause),
        TAPE_TEST(it_answers_while_it_reads),
        TAPE_TEST(the_file_is_bounded_and_no_name_ends_an_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
