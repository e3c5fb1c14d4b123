/* When windows open, for a job whose rows and clock the test makes up. Its writer commits twice a second, each time
 * with a new dictionary. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "fixture.h"
#include "writer/triggers.h"

static struct {
    struct wt_board board;
    struct wt_builder builder;
    struct wt_triggers *triggers;
    uint64_t now_ns, commit_ns, fired, lost;
    char reason[WT_REASON_BYTES];
} job;

static int end_job(void **state WT_UNUSED) {
    wt_triggers_destroy(job.triggers);
    wt_builder_deinit(&job.builder);
    memset(&job, 0, sizeof job);
    return 0;
}

static void start_job(struct wt_window_policy policy) {
    end_job(NULL);
    if (!policy.max_windows) policy.max_windows = 100;
    job.now_ns = job.commit_ns = T0;
    job.triggers = wt_triggers_create(&policy, &job.board, T0);
    assert_non_null(job.triggers);
}

#define START(...) start_job((struct wt_window_policy){__VA_ARGS__})

/* Returns how many windows have been asked for. */
static uint64_t commit(void) {
    const char *reason = wt_triggers_observe(job.triggers, &job.builder, job.lost, job.commit_ns = job.now_ns);
    if (reason) snprintf(job.reason, sizeof job.reason, "%s", reason);
    wt_builder_deinit(&job.builder);
    job.builder = (struct wt_builder){0};
    return job.fired += reason != NULL;
}

static void pass(uint64_t ns) {
    const uint64_t end_ns = job.now_ns + ns;
    while ((job.now_ns = wt_min(end_ns, job.commit_ns + 500 * WT_MS)) < end_ns) commit();
}

static uint64_t scope_at(const char *path) {
    uint64_t node = 0;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        const uint64_t name = wt_dictionary_add_text(&job.builder.dictionary, path, length);
        node = wt_dictionary_add(&job.builder.dictionary, WT_KIND_SCOPE, &(struct wt_scope){node, name, 0});
    }
    return node;
}

static void launch(const char *path, int count) {
    for (; count; count--)
        ADD(&job, OPERATION, wt_operation, job.now_ns, .category = WT_CATEGORY_LAUNCH, .thread = 1,
            .scope = scope_at(path), .kernels = 1);
}

static void pop(const char *path, uint64_t start_ns) {
    ADD(&job, RANGE, wt_range, start_ns, job.now_ns - start_ns, scope_at(path), 1, WT_RANGE_PUSH_POP, 0);
}

static void steps(int count, const char *path, uint64_t ns, int launches) {
    for (; count; count--) {
        const uint64_t start_ns = job.now_ns;
        launch(path, launches);
        pass(ns);
        pop(path, start_ns);
    }
}

static void replays(int count, uint64_t graph, uint64_t ns) {
    for (; count; count--, pass(ns))
        ADD(&job, OPERATION, wt_operation, job.now_ns, .category = WT_CATEGORY_GRAPH_LAUNCH, .graph = graph,
            .kernels = 5);
}

static void report_counter(int count, const char *name, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    for (; count; count--, pass(100 * WT_MS))
        ADD(&job, COUNTER, wt_counter, job.now_ns, wt_dictionary_add_string(&job.builder.dictionary, name), bits, 1);
}

static void a_slow_step_fires_and_is_explained(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int i = 0; i < 30; i++) {
        char path[32];
        snprintf(path, sizeof path, "main/step %d", i * 7);
        steps(1, path, (i % 5 ? 50 : 70) * WT_MS, 20);
    }
    assert_int_equal(commit(), 0);
    steps(1, "main/step 999", 150 * WT_MS, 21);
    assert_int_equal(commit(), 1);
    assert_string_equal(job.reason, "step > 1.5x: main/step 999 took 150 ms, 3x the median of 50.0 ms");
    assert_int_equal(job.board.rule_windows, 1);
}

static void only_like_steps_are_compared(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int i = 0; i < 12; i++) {
        steps(20, "step", 10 * WT_MS, 20);
        steps(1, "step", 700 * WT_MS, 60);
        steps(1, "eval", 900 * WT_MS, 20);
    }
    assert_int_equal(commit(), 0);
    steps(1, "step", 2 * WT_SECOND, 60);
    assert_int_equal(commit(), 1);
    assert_contains(job.reason, "the median of 700 ms");
}

static void a_librarys_range_is_no_step(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int i = 0; i <= 30; i++) {
        const uint64_t start_ns = job.now_ns;
        pass((i < 30 ? 50 : 400) * WT_MS);
        struct wt_dictionary *dictionary = &job.builder.dictionary;
        const struct wt_scope call = {0, wt_dictionary_add_string(dictionary, "ncclAllReduce"),
                                      wt_dictionary_add_string(dictionary, "NCCL")};
        ADD(&job, RANGE, wt_range, start_ns, job.now_ns - start_ns, wt_dictionary_add(dictionary, WT_KIND_SCOPE, &call),
            1, WT_RANGE_PUSH_POP, 0);
    }
    assert_int_equal(commit(), 0);
}

static void nested_step(uint64_t load_ms, uint64_t forward_ms, int launches) {
    const uint64_t start_ns = job.now_ns;
    steps(1, "epoch/train/load", load_ms * WT_MS, 0);
    steps(1, "epoch/train/forward", forward_ms * WT_MS, launches);
    pop("epoch/train", start_ns);
}

static void a_step_is_the_outermost_repeating_range(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int epoch = 0; epoch < 4; epoch++) {
        const uint64_t start_ns = job.now_ns;
        for (int i = 0; i < 120; i++) nested_step(i == 50 ? 30 : 5, 100, 10);
        nested_step(5, 300, 30);
        pop("epoch", start_ns);
    }
    assert_int_equal(commit(), 0);
    nested_step(100, 100, 10);
    assert_int_equal(commit(), 1);
    assert_contains(job.reason, ": epoch/train took 200 ms");
}

static void a_name_chooses_the_range(void **state WT_UNUSED) {
    static const struct {
        const char *rule;
        uint64_t fired;
    } cases[] = {{"step(train/forward) > 200ms", 1}, {"step(forward_2) > 200ms", 1},    {"step(*ward*) > 200ms", 1},
                 {"step(forward_1) > 200ms", 0},     {"step(rain/forward) > 200ms", 0}, {"step(train) > 200ms", 0},
                 {"step(forward) > 400ms", 0}};
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_window_policy policy = {0};
        snprintf(policy.rules, sizeof policy.rules, "%s", cases[i].rule);
        start_job(policy);
        steps(1, "main/train/forward_2", 300 * WT_MS, 1);
        assert_int_equal(commit(), cases[i].fired);
    }
}

static void graph_launches_are_steps_without_ranges(void **state WT_UNUSED) {
    START(.rules = "step > 2x");
    replays(30, 1, 10 * WT_MS);
    replays(30, 2, 40 * WT_MS);
    replays(30, 1, 10 * WT_MS);
    assert_int_equal(commit(), 0);
    replays(2, 1, 40 * WT_MS);
    assert_int_equal(commit(), 1);
    assert_contains(job.reason, "graph 1 took 40.0 ms, 4x");

    START(.rules = "step > 2x");
    for (int i = 0; i < 30; i++) {
        const uint64_t start_ns = job.now_ns;
        replays(1, 1, 10 * WT_MS);
        pop("request", start_ns);
        pass(i == 20 ? WT_SECOND : 0);
    }
    assert_int_equal(commit(), 0);
}

static void marked_steps(int count, const char *name, uint64_t ms, int launches) {
    struct wt_dictionary *dictionary = &job.builder.dictionary;
    for (; count; count--) {
        launch("", launches);
        pass(ms * WT_MS);
        ADD(&job, MARK, wt_mark, job.now_ns, .name = wt_dictionary_add_string(dictionary, "tick"));
        ADD(&job, MARK, wt_mark, job.now_ns, wt_dictionary_add_string(dictionary, name),
            .domain = wt_dictionary_add_string(dictionary, WT_STEP_DOMAIN));
    }
}

static void step_marks_take_the_place_of_ranges_and_graphs(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int i = 0; i < 30; i++) {
        steps(1, "load", (i == 20 ? 40 : 10) * WT_MS, 1);
        replays(1, 1, 0);
        marked_steps(1, "critic", i == 20 ? 70 : 100, 20);
        marked_steps(1, "generator", 300, 26);
    }
    marked_steps(1, "generator", 900, 80);
    assert_int_equal(commit(), 0);
    marked_steps(1, "generator", 600, 26);
    assert_int_equal(commit(), 1);
    assert_string_equal(job.reason, "step > 1.5x: generator took 600 ms, 2x the median of 300 ms");
}

static void a_name_chooses_the_mark_or_the_span(void **state WT_UNUSED) {
    START(.rules = "step(Adam) > 200ms");
    marked_steps(1, "Adam", 300, 1);
    marked_steps(1, "SGD", 300, 1);
    assert_int_equal(commit(), 0);
    marked_steps(1, "Adam", 300, 1);
    assert_int_equal(commit(), 1);

    START(.rules = "step(request) > 200ms");
    launch("", 1);
    const uint64_t start_ns = job.now_ns;
    pass(300 * WT_MS);
    ADD(&job, RANGE, wt_range, start_ns, 300 * WT_MS, scope_at("request"), 1, WT_RANGE_SPAN, 0);
    assert_int_equal(commit(), 1);
}

static void jitter_does_not_fire_but_adds_up(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    for (int i = 0; i < 50; i++) {
        steps(20, "step", 100 * WT_US, 1);
        steps(1, "step", 1500 * WT_US, 1);
    }
    assert_int_equal(commit(), 0);
    steps(20, "step", 300 * WT_US, 1);
    assert_int_equal(commit(), 1);
}

static void a_hold_needs_an_unbroken_run(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x for 5s");
    steps(20, "step", 10 * WT_MS, 1);
    for (int i = 0; i < 3; i++) {
        steps(200, "step", 20 * WT_MS, 1);
        steps(1, "step", 10 * WT_MS, 1);
    }
    assert_int_equal(commit(), 0);
    steps(251, "step", 20 * WT_MS, 1);
    assert_int_equal(commit(), 1);
}

static void warm_up_counts_from_the_first_launch(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x", .warm_up_ns = 30 * WT_SECOND);
    pass(60 * WT_SECOND);
    steps(20, "step", 500 * WT_MS, 1);
    steps(20, "step", WT_SECOND, 1);
    steps(3, "step", 10 * WT_MS, 1);
    steps(1, "step", 50 * WT_MS, 1);
    steps(10, "step", 10 * WT_MS, 1);
    assert_int_equal(commit(), 0);
    steps(1, "step", 50 * WT_MS, 1);
    assert_int_equal(commit(), 1);
}

static void window(int count, uint64_t step_ns) {
    job.board.tracing = true;
    job.board.windows++;
    steps(count, "step", step_ns, 1);
    job.board.tracing = false;
    ADD(&job, TRACING, wt_tracing, job.now_ns, 0, 0);
}

static void windows_and_pauses_teach_nothing(void **state WT_UNUSED) {
    START(.rules = "step > 1.5x");
    steps(100, "step", 10 * WT_MS, 1);
    window(500, 100 * WT_MS);
    steps(1, "step", 300 * WT_MS, 1);
    /* The first window's lasting cost. */
    steps(200, "step", 20 * WT_MS, 1);
    window(500, 100 * WT_MS);
    steps(100, "step", 20 * WT_MS, 1);
    commit();
    ADD(&job, TRACING, wt_tracing, job.now_ns, 0, 0);
    steps(1, "step", 200 * WT_MS, 1);
    steps(100, "step", 20 * WT_MS, 1);
    assert_int_equal(commit(), 0);
    steps(1, "step", 40 * WT_MS, 1);
    assert_int_equal(commit(), 1);
    assert_contains(job.reason, "the median of 20.0 ms");
}

static void cooldown_and_cap_hold_rules_back(void **state WT_UNUSED) {
    START(.rules = "step > 50ms", .cooldown_ns = 60 * WT_SECOND, .max_windows = 2);
    steps(2, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 1);
    window(300, 100 * WT_MS);
    steps(590, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 1);
    steps(20, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 2);
    steps(2000, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 2);
}

static void a_window_that_is_slow_to_open_keeps_its_cooldown(void **state WT_UNUSED) {
    START(.rules = "step > 50ms", .cooldown_ns = 10 * WT_SECOND);
    steps(2, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 1);
    job.board.order.posted++;
    steps(30, "step", 100 * WT_MS, 1);
    job.board.order.done++;
    window(300, 100 * WT_MS);
    steps(90, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 1);
    steps(20, "step", 100 * WT_MS, 1);
    assert_int_equal(commit(), 2);
}

static void lost_records_are_no_slowdown(void **state WT_UNUSED) {
    START(.rules = "launch_rate < 0.5x; step > 2x; counter(loss) is nan");
    replays(1500, 1, 10 * WT_MS);
    job.lost = 300;
    job.commit_ns = job.now_ns += 3 * WT_SECOND;
    replays(300, 1, 10 * WT_MS);
    assert_int_equal(commit(), 0);
    job.lost++;
    report_counter(1, "loss", NAN);
    assert_int_equal(commit(), 1);
}

static void the_schedule_has_no_cap_and_skips_busy_turns(void **state WT_UNUSED) {
    assert_null(wt_triggers_create(&(struct wt_window_policy){0}, &job.board, T0));
    START(.every_ns = 10 * WT_SECOND, .cooldown_ns = HOUR, .max_windows = 1);
    pass(35 * WT_SECOND);
    assert_int_equal(commit(), 3);
    assert_string_equal(job.reason, "schedule: every 10.0 s");
    job.board.paused = true;
    pass(30 * WT_SECOND);
    job.board.paused = false;
    pass(4 * WT_SECOND);
    assert_int_equal(commit(), 3);
    pass(2 * WT_SECOND);
    assert_int_equal(commit(), 4);
    assert_int_equal(job.board.rule_windows, 0);
}

static void the_launch_rate_is_the_jobs_own(void **state WT_UNUSED) {
    START(.rules = "launch_rate < 0.5x");
    steps(1500, "", 10 * WT_MS, 10);
    /* The writer sleeps for five seconds, and catches up in pieces. */
    const uint64_t woken_ns = job.now_ns + 5 * WT_SECOND;
    for (; job.now_ns < woken_ns; job.now_ns += 100 * WT_MS) {
        launch("", 100);
        assert_null(wt_triggers_observe(job.triggers, &job.builder, 0, woken_ns));
        wt_builder_clear(&job.builder);
    }
    job.commit_ns = job.now_ns;
    steps(130, "", 10 * WT_MS, 3);
    assert_int_equal(commit(), 1);
    assert_contains(job.reason, "was 300, 0.3x the median of 1,000");

    START(.rules = "launch_rate < 1 for 3s");
    launch("", 1);
    pass(3 * WT_SECOND);
    assert_int_equal(commit(), 0);
    pass(2 * WT_SECOND);
    assert_int_equal(commit(), 1);
}

static void each_gpu_has_its_own_utilization(void **state WT_UNUSED) {
    START(.rules = "utilization < 30% for 2s");
    launch("", 1);
    for (int second = 0; second < 13; second++, pass(WT_SECOND)) {
        assert_int_equal(job.fired, 0);
        ADD(&job, GPU_SAMPLE, wt_gpu_sample, job.now_ns, 0, .utilization_percent = second % 2 ? 90 : 10);
        ADD(&job, GPU_SAMPLE, wt_gpu_sample, job.now_ns, 1, .utilization_percent = second < 10 ? WT_ABSENT : 12);
    }
    assert_string_equal(job.reason, "utilization < 30% for 2s: the utilization of GPU 1 was 12%");
}

static void counters_fire_by_value_factor_and_nan(void **state WT_UNUSED) {
    START(.rules = "counter(loss) > 10; counter(queue*) > 2x; counter(loss) is nan");
    launch("", 1);
    report_counter(20, "queue a", 4);
    report_counter(20, "queue b", 400);
    report_counter(20, "queue c", 0);
    report_counter(1, "queue c", 1);
    report_counter(20, "queue a", NAN);
    report_counter(1, "loss", 10);
    assert_int_equal(commit(), 0);
    static const struct {
        const char *name, *reason;
        double value;
    } cases[] = {{"loss", "counter(loss) > 10: loss was 10.5", 10.5},
                 {"queue a", "counter(queue*) > 2x: queue a was 9, 2.25x the median of 4", 9},
                 {"loss", "counter(loss) is nan: loss was nan", -NAN},
                 {"loss", "counter(loss) is nan: loss was -inf", -INFINITY}};
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        report_counter(1, cases[i].name, cases[i].value);
        pass(2 * WT_SECOND);
        assert_string_equal(job.reason, cases[i].reason);
    }
}

static void a_flood_of_names_does_not_hide_the_steps(void **state WT_UNUSED) {
    START(.rules = "step > 2x; step(req*) > 2x");
    for (int i = 0; i < 10000; i++) {
        char name[] = "req-....";
        for (int place = 0; place < 4; place++) name[4 + place] = (char)('a' + (i >> 4 * place & 15));
        steps(1, name, 10 * WT_US, 1);
        if (i % 100 == 0) steps(1, "step", 10 * WT_MS, 1);
    }
    assert_int_equal(commit(), 0);
    steps(1, "step", 30 * WT_MS, 1);
    assert_int_equal(commit(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_step_fires_and_is_explained),
        cmocka_unit_test(only_like_steps_are_compared),
        cmocka_unit_test(a_librarys_range_is_no_step),
        cmocka_unit_test(a_step_is_the_outermost_repeating_range),
        cmocka_unit_test(a_name_chooses_the_range),
        cmocka_unit_test(graph_launches_are_steps_without_ranges),
        cmocka_unit_test(step_marks_take_the_place_of_ranges_and_graphs),
        cmocka_unit_test(a_name_chooses_the_mark_or_the_span),
        cmocka_unit_test(jitter_does_not_fire_but_adds_up),
        cmocka_unit_test(a_hold_needs_an_unbroken_run),
        cmocka_unit_test(warm_up_counts_from_the_first_launch),
        cmocka_unit_test(windows_and_pauses_teach_nothing),
        cmocka_unit_test(cooldown_and_cap_hold_rules_back),
        cmocka_unit_test(a_window_that_is_slow_to_open_keeps_its_cooldown),
        cmocka_unit_test(lost_records_are_no_slowdown),
        cmocka_unit_test(the_schedule_has_no_cap_and_skips_busy_turns),
        cmocka_unit_test(the_launch_rate_is_the_jobs_own),
        cmocka_unit_test(each_gpu_has_its_own_utilization),
        cmocka_unit_test(counters_fire_by_value_factor_and_nan),
        cmocka_unit_test(a_flood_of_names_does_not_hide_the_steps),
    };
    return cmocka_run_group_tests(tests, NULL, end_job);
}
