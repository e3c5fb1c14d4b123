/* A watched stream gives each event once, however much of it has aged, and stays within its limits. */
#include <inttypes.h>

#include "watched.h"

#define HISTORY (64 * WT_KIB)

static struct watched the_stream, *const w = &the_stream;

static void every_event_counts_once_while_history_stays_bounded(void **state) {
    struct fixture *f = *state;
    start(w, f, 1, HISTORY, WT_GIB);
    for (int i = 0; i < 50; i++) {
        launch_many(w);
        commit(w, false);
        assert_whole(f, w->events);
        assert_true(files(f, RAW).bytes <= HISTORY + HISTORY / 8);
    }
    const struct found once = scan(f, false), detail = scan(f, true);
    const struct wt_stream *stream = wt_tape_stream(f->tape, 0);
    assert_true(stream->watched);
    assert_int_equal(stream->summarized_events, once.summarized);
    assert_int_equal(stream->tallies[WT_KIND_OPERATION].rows, once.rows[WT_KIND_OPERATION]);
    assert_int_equal(detail.summarized, 0);
    assert_in_range(detail.events, once.rows[WT_KIND_OPERATION] + 1, w->events / 3);
    assert_true(files(f, RAW).bytes > HISTORY / 2);
    stop(w);
    assert_whole(f, w->events);
}

struct summaries {
    struct wt_summary rows[16];
    size_t count;
};

static struct wt_error *collect(void *context, const struct wt_batch *batch) {
    struct summaries *all = context;
    assert_true(all->count + batch->count <= WT_COUNT(all->rows));
    memcpy(all->rows + all->count, batch->rows, batch->count * sizeof *all->rows);
    all->count += batch->count;
    return NULL;
}

static void assert_has(struct fixture *f, const struct summaries *all, const char *named, struct wt_summary expected) {
    for (size_t i = 0; i < all->count; i++) {
        struct wt_summary row = all->rows[i];
        if (strcmp(wt_dictionary_string(wt_tape_dictionary(f->tape), row.name), named) != 0) continue;
        row.name = row.function = row.scope = 0;
        if (memcmp(&row, &expected, sizeof row) == 0) return;
    }
    fail_msg("no such summary of '%s' with %" PRIu64 " calls", named, expected.calls);
}

static void like_events_of_a_second_add_up(void **state) {
    struct fixture *f = *state;
    const uint64_t none = WT_ABSENT;
    begin_watched_stream(f, 1, 10);
    for (uint64_t i = 0; i < 3; i++) {
        ADD(f, OPERATION, wt_operation, T0 + i, 10 + i, string(f, "cuLaunchKernel"), WT_CATEGORY_LAUNCH,
            .shape = shape(f, i ? "b" : "a"), .kernels = 1, .bytes = none);
        ADD(f, OPERATION, wt_operation, T0 + i * 600 * WT_MS, 5, string(f, "cuMemcpy"), WT_CATEGORY_COPY, .bytes = 100);
        ADD(f, RANGE, wt_range, T0 + 9 - i, i ? 100 * i : none, .scope = scope(f, 0, "step"));
        next_segment(f);
    }
    age(f, false);
    struct summaries all = {0};
    assert_null(try_open(f, f->directory));
    assert_null(
        wt_tape_scan(f->tape, &(struct wt_scan){WT_KIND_BIT(WT_KIND_SUMMARY), .visit = collect, .context = &all}));
    assert_int_equal(all.count, 6);
#define SUMMARY(start, duration, of, in, ...)                                                                          \
    (struct wt_summary){start, duration, WT_KIND_##of, .category = WT_CATEGORY_##in, .calls = __VA_ARGS__}
    assert_has(f, &all, "a", SUMMARY(T0, 2, OPERATION, LAUNCH, 1, 1, none, 0, none, none, none));
    assert_has(f, &all, "b", SUMMARY(T0, 2, OPERATION, LAUNCH, 2, 2, none, 0, none, none, none));
    assert_has(f, &all, "", SUMMARY(T0, 2, OPERATION, LAUNCH, 0, 0, none, 3, 33, 10, 12));
    assert_has(f, &all, "", SUMMARY(T0, 600 * WT_MS, OPERATION, COPY, 2, 0, 200, 2, 10, 5, 5));
    assert_has(f, &all, "", SUMMARY(T0 + 1200 * WT_MS, 0, OPERATION, COPY, 1, 0, 100, 1, 5, 5, 5));
    assert_has(f, &all, "", SUMMARY(T0 + 7, 2, RANGE, OTHER, 3, 0, none, 2, 300, 100, 200));
}

static void summaries_carry_facts_graphs_and_thinned_samples(void **state) {
    struct fixture *f = *state;
    begin_watched_stream(f, 1, 10);
    for (uint64_t second = 0; second < 3; second++, next_segment(f)) {
        add_device(f, 0, "GPU-0");
        ADD(f, TRACING, wt_tracing, T0, 0, string(f, WT_TRACING_WATCH));
        ADD(f, XID, wt_xid, T0 + second, 0, 31);
        ADD(f, GRAPH_KERNEL, wt_graph_kernel, T0, 5, string(f, "a"), 1, 0);
        flush(f);
        ADD(f, GRAPH_KERNEL, wt_graph_kernel, T0, 5, string(f, "b"), 2, 0);
        for (uint64_t i = 0; i < 10; i++) {
            ADD(f, GPU_SAMPLE, wt_gpu_sample, T0 + second * WT_SECOND + i, .device = i % 2);
            ADD(f, HOST_SAMPLE, wt_host_sample, .time_ns = T0 + second * WT_SECOND + i);
        }
    }
    age(f, true);
    const struct found once = find(f);
    assert_int_equal(once.rows[WT_KIND_GRAPH_KERNEL], 2);
    assert_int_equal(once.rows[WT_KIND_GPU_SAMPLE], 6);
    assert_int_equal(once.rows[WT_KIND_HOST_SAMPLE], 3);
    assert_int_equal(once.rows[WT_KIND_XID], 3);
    assert_int_equal(scan(f, true).rows[WT_KIND_GPU_SAMPLE], 30);

    char path[PATH_MAX];
    assert_true(wt_path(path, "%s/" WT_STREAM_FORMAT "/9000000001.wts", f->directory, f->header.run, f->header.stream));
    assert_null(try_open(f, path));
    const struct wt_stream *alone = wt_tape_stream(f->tape, 0);
    assert_string_equal(wt_tape_label(f->tape, alone, "pid"), "10");
    assert_int_equal(alone->tallies[WT_KIND_DEVICE].rows, 1);
    assert_int_equal(alone->tallies[WT_KIND_TRACING].rows, 1);
}

static void open_window(int segments) {
    for (const uint64_t first = open_sequence(w); segments--; run(w, 1)) {
        wt_aging_keep(&w->aging, first, open_sequence(w));
        LOG(w, KERNEL, wt_kernel, .work = {.start_ns = w->now_ns});
        w->events++;
    }
}

static void a_kept_segment_outlives_the_history_and_the_writer(void **state) {
    struct fixture *f = *state;
    start(w, f, 1, HISTORY, WT_GIB);
    open_window(2);
    run(w, 5);
    open_window(1);
    stop(w);
    resume(w);
    run(w, 40);
    stop(w);
    assert_whole(f, w->events);
    assert_int_equal(scan(f, false).rows[WT_KIND_KERNEL], 3);
    assert_int_equal(files(f, "*/*.keep").count, 3);
    assert_int_equal(files(f, "*/0000000?.wts").count, 3);
}

static void raw_rows_are_unbroken_from_the_newest_hole_on(void **state) {
    struct fixture *f = *state;
    begin_watched_stream(f, 1, 10);
    for (uint64_t i = 0; i < 4; i++) {
        ADD(f, INCIDENT, wt_incident, .time_ns = T0 + i * WT_SECOND);
        ADD(f, RANGE, wt_range, T0, .duration_ns = i * WT_SECOND + 1);
        age(f, i != 1);
        assert_int_equal(find(f).rows[WT_KIND_INCIDENT], i + 1);
        if (i != 1) assert_int_equal(wt_tape_stream(f->tape, 0)->unbroken_ns, i ? T0 + 2 * WT_SECOND : 0);
    }
    char path[PATH_MAX];
    assert_true(wt_path(path, "%s/" WT_STREAM_FORMAT "/9000000001.wts", f->directory, f->header.run, f->header.stream));
    assert_int_equal(remove(path), 0);
    const struct found found = find(f);
    assert_int_equal(found.evicted, 1);
    assert_int_equal(found.rows[WT_KIND_INCIDENT], 4);
}

static void a_small_budget_holds_and_windows_leave_room_for_summaries(void **state) {
    enum { STREAMS = 3, BUDGET = 256 << 10 };
    static struct watched others[STREAMS - 1];
    struct fixture *f = *state;
    start(w, f, STREAMS, 8 * WT_MIB, BUDGET);
    for (uint64_t i = 0; i < STREAMS - 1; i++) start(&others[i], f, i + 1, 8 * WT_MIB, BUDGET);
    for (int round = 0; round < 100; round++) {
        open_window(1);
        for (int i = 0; i < STREAMS - 1; i++) run(&others[i], 1);
        assert_true(files(f, "*/*").bytes <= BUDGET);
    }
    uint64_t events = w->events;
    stop(w);
    for (int i = 0; i < STREAMS - 1; i++) {
        events += others[i].events;
        stop(&others[i]);
    }
    const struct found found = find(f);
    assert_int_equal(wt_tape_stream_count(f->tape), STREAMS);
    assert_int_equal(wt_tape_problem_count(f->tape), 0);
    assert_true(found.evicted && found.summarized > events / 4);
    assert_int_equal(found.events + found.evicted, events);
    assert_in_range(found.rows[WT_KIND_KERNEL], 8, 50);
    assert_int_equal(files(f, "*/*.keep").count, found.rows[WT_KIND_KERNEL]);
}

static void max_age_takes_summaries_and_kept_segments_too(void **state) {
    struct fixture *f = *state;
    start(w, f, 1, HISTORY, WT_GIB);
    open_window(1);
    run(w, 20);
    stop(w);
    w->destination.max_age_ns = 1;
    wt_retention_enforce(&(struct wt_retention){0}, &w->destination);
    assert_int_equal(files(f, "*/*").count, 1);
    const struct found found = find(f);
    assert_int_equal(found.events, 1000);
    assert_int_equal(found.evicted, w->events - 1000);
}

static size_t held_bytes(void) {
    return wt_dictionary_bytes(&w->journal.builder.dictionary) + wt_dictionary_bytes(&w->aging.series.names) +
           wt_dictionary_bytes(&w->aging.series.builder.dictionary);
}

static void names_that_never_repeat_are_not_held(void **state) {
    struct fixture *f = *state;
    start(w, f, 1, WT_MIB, WT_GIB);
    for (; w->events < 100000; w->events++, w->now_ns += 10 * WT_US) {
        char text[32];
        snprintf(text, sizeof text, "request %" PRIu64, w->events);
        const struct wt_scope node = {.name = name(w, text)};
        LOG(w, RANGE, wt_range, w->now_ns, 5,
            .scope = wt_dictionary_add(&w->journal.builder.dictionary, WT_KIND_SCOPE, &node));
        if (wt_journal_is_loaded(&w->journal)) commit(w, false);
        assert_true(held_bytes() < 2 * WT_MIB);
    }
    commit(w, false);
    stop(w);
    assert_whole(f, w->events);
}

static void log_range(uint64_t start_ns, uint64_t node) {
    LOG(w, RANGE, wt_range, start_ns, w->now_ns - start_ns, node, 1, WT_RANGE_PUSH_POP, 0);
    w->events++;
}

/* 20 scopes, each with 10 of 100 kernels, in steps of 600 launches and 20 ms. */
static void train_one_step(void) {
    char text[96];
    for (int part = 0; part < 20; part++) {
        snprintf(text, sizeof text, "layer %d", part);
        const struct wt_scope row = {.name = name(w, text)};
        const uint64_t node = wt_dictionary_add(&w->journal.builder.dictionary, WT_KIND_SCOPE, &row),
                       start_ns = w->now_ns;
        for (int i = 0; i < 30; i++) {
            snprintf(text, sizeof text, "_ZN2at6native18elementwise_kernel%d", (part * 5 + i * i % 31 % 10) % 100);
            const uint64_t duration_ns = 3000 + random_below(1500) + (random_below(50) ? 0 : random_below(20000));
            launch(w, text, node, duration_ns);
            w->now_ns += duration_ns + 15000 + random_below(20000);
        }
        log_range(start_ns, node);
    }
    const uint64_t wait_ns = WT_MS + random_below(2 * WT_MS);
    LOG(w, OPERATION, wt_operation, w->now_ns, wait_ns, name(w, "cuStreamSynchronize"), WT_CATEGORY_SYNC, 1,
        .stream = 7, .sequence = WT_ABSENT, .bytes = WT_ABSENT);
    w->events++;
    w->now_ns += wait_ns;
}

static void sample(void) {
    LOG(w, GPU_SAMPLE, wt_gpu_sample, w->now_ns, 0, 90 + random_below(10), 40 + random_below(10), 60 * WT_GIB,
        500000 + random_below(100000), 700000, 70 + random_below(3), 1980, 2619, 0, WT_NO_GPU_ACTIVITY);
    LOG(w, HOST_SAMPLE, wt_host_sample, w->now_ns, w->now_ns - T0, 8 * WT_GIB + 4096 * random_below(100),
        (w->now_ns - T0) * 3, (w->now_ns - T0) * 16, 100 * WT_GIB + 4096 * random_below(10000));
}

static void a_month_of_training_fits_the_default_budget(void **state) {
    enum { SECONDS = 64, MONTH = 2600000 };
    struct fixture *f = *state;
    start(w, f, 1, 8 * WT_MIB, 2 * WT_GIB);
    for (uint64_t next_sample_ns = T0; w->now_ns < T0 + SECONDS * WT_SECOND;) {
        train_one_step();
        for (; next_sample_ns < w->now_ns; next_sample_ns += WT_SECOND) sample();
        if (wt_journal_is_loaded(&w->journal)) commit(w, false);
    }
    commit(w, true);
    stop(w);
    assert_whole(f, w->events);
    const uint64_t bytes_per_second = files(f, SUMMARIES).bytes / SECONDS;
    print_message("%" PRIu64 " events a second age into %" PRIu64 " bytes; raw, each takes %.1f\n", w->events / SECONDS,
                  bytes_per_second, (double)files(f, RAW).bytes / (double)scan(f, true).events);
    assert_true(bytes_per_second * MONTH < 2 * WT_GIB - 128 * WT_MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(every_event_counts_once_while_history_stays_bounded),
        TAPE_TEST(like_events_of_a_second_add_up),
        TAPE_TEST(summaries_carry_facts_graphs_and_thinned_samples),
        TAPE_TEST(a_kept_segment_outlives_the_history_and_the_writer),
        TAPE_TEST(raw_rows_are_unbroken_from_the_newest_hole_on),
        TAPE_TEST(a_small_budget_holds_and_windows_leave_room_for_summaries),
        TAPE_TEST(max_age_takes_summaries_and_kept_segments_too),
        TAPE_TEST(names_that_never_repeat_are_not_held),
        TAPE_TEST(a_month_of_training_fits_the_default_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
