/* Idle time by cause, and the findings about the host: each planted, and absent from a healthy twin. */
#include "findings_scenes.h"

#define HEALTHY(step)                                                                                                  \
    static void step##_is_healthy(void **state) { expect_rules(play(state, step), ""); }

static const uint64_t *idle_of(const struct wt_report *report) { return report->devices.items->idle.ns; }

static void set_line(struct scene *s, uint64_t line) {
    struct wt_dictionary *dictionary = &s->f->builder.dictionary;
    const struct wt_frame place = {0, string(s->f, "/src/train.py"), line, string(s->f, "main"), WT_ORIGIN_LINE};
    const struct wt_frame operator_link = {wt_dictionary_add(dictionary, WT_KIND_FRAME, &place),
                                           .symbol = string(s->f, "aten::item"), .role = WT_ORIGIN_OPERATOR};
    s->origin = wt_dictionary_add(dictionary, WT_KIND_FRAME, &operator_link);
}

static void slow_loader(struct scene *s, int step WT_UNUSED) {
    occupy_host(s, "enumerate(DataLoader)#_Iter.__next__", 6 * WT_MS);
    launch(s, "work", 2 * WT_MS);
    synchronize(s);
}

static void a_slow_loader_starves_the_gpu(void **state) {
    const struct wt_report *report = play(state, slow_loader);
    const struct wt_report_finding *finding = expect_rules(report, "input_starvation ");
    assert_int_equal(finding->at_stake_ns, (STEPS - 1) * 6 * WT_MS);
    assert_false(finding->estimate);
    assert_string_equal(finding->scope, "step/enumerate(DataLoader)#_Iter.__next__");
    assert_near(idle_of(report)[WT_IDLE_HOST_LATE], finding->at_stake_ns);
    assert_contains(page(state), "1. The GPU is starved of input: it waits for the data loader.\n"
                                 "    at stake    114 ms, or 73.9% of the time\n");
    assert_contains(json_of(*state), "\"at_stake_ns\": 114000000, \"estimate\": false");
}

static void hidden_loader(struct scene *s, int step WT_UNUSED) {
    occupy_host(s, "DataLoader", 6 * WT_MS);
    copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED, WT_MIB);
    launch(s, "work", 7 * WT_MS);
}
HEALTHY(hidden_loader)

static void a_healthy_run_says_so(void **state) {
    play(state, hidden_loader);
    assert_contains(page(state), "Findings\n  Nothing was found.\n");
}

static void unnamed_loader(struct scene *s, int step WT_UNUSED) {
    s->host_ns += 6 * WT_MS;
    copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED, WT_MIB);
    launch(s, "work", 2 * WT_MS);
}

static void waits_before_uploads_are_starvation_too(void **state) {
    assert_contains(expect_rules(play(state, unnamed_loader), "input_starvation ")->message, "upload");
}

static void setting_a_scalar(struct scene *s, int step WT_UNUSED) {
    s->host_ns += 6 * WT_MS;
    copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED, 4);
    launch(s, "work", 2 * WT_MS);
}

static void a_scalar_is_no_input(void **state) { expect_rules(play(state, setting_a_scalar), "slow_host "); }

static void two_chores(struct scene *s, int step WT_UNUSED) {
    occupy_host(s, "metrics", 8 * WT_MS);
    launch(s, "work", 2 * WT_MS);
    occupy_host(s, "logging", 4 * WT_MS);
    launch(s, "work", 2 * WT_MS);
}

static void the_parts_of_a_scope_are_named(void **state) {
    assert_string_equal(expect_rules(play(state, two_chores), "slow_host ")->scope, "step");
    assert_contains(page(state), "74% of it is in \"metrics\", and 26% in \"logging\".");
}

static void without_a_scope_the_awaited_kernel_is_named(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++, s.host_ns += 6 * WT_MS) launch(&s, "work", 2 * WT_MS);
    assert_string_equal(expect_rules(judge(&s), "slow_host ")->kernel, "work");
}

static void one_long_wait_is_set_apart(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++) {
        s.host_ns = wt_max(s.host_ns, s.gpu_ns) + (i == 10 ? 100 * WT_MS : 600 * US);
        launch(&s, "work", 20 * WT_MS);
    }
    expect_rules(judge(&s), "");
    assert_contains(page(state), "100 ms of waits for the host that did not recur");
}

static void busy_host(struct scene *s, int step WT_UNUSED) {
    ADD(s->f, RANGE, wt_range, s->host_ns, 6 * WT_MS, scope(s->f, 0, "DataLoader"), .thread = 2);
    occupy_host(s, "metrics", 6 * WT_MS);
    launch(s, "work", 2 * WT_MS);
}

static void another_threads_loader_is_not_blamed(void **state) {
    assert_string_equal(expect_rules(play(state, busy_host), "slow_host ")->scope, "step/metrics");
}

static void short_kernels(struct scene *s, int step WT_UNUSED) {
    const struct wt_range decode = enter(s, "decode");
    for (int i = 0; i < 100; i++, s->host_ns += 6 * US) launch(s, "small", 2 * US);
    leave(s, decode);
}

static void short_kernels_are_launch_bound(void **state) {
    const struct wt_report_finding *finding = expect_rules(play(state, short_kernels), "launch_bound ");
    assert_near(finding->at_stake_ns, STEPS * 100 * 8 * US);
    assert_string_equal(finding->scope, "step/decode");
    assert_contains(page(state), "(an estimate)");
}

static void without_calls_the_gaps_show_a_launch_bound_region(void **state) {
    struct scene s = begin_scene(*state, 10);
    add_label(s.f, "capture", "kernels");
    s.without_calls = true;
    run_steps(&s, short_kernels);
    const struct wt_report *report = judge(&s);
    assert_string_equal(expect_rules(report, "launch_bound ")->kernel, "small");
    assert_int_equal(idle_of(report)[WT_IDLE_UNKNOWN], report->time.idle_ns);
    assert_contains(page(state), "inferred");
}

static void graph_of_short_kernels(struct scene *s, int step WT_UNUSED) {
    call(s, "cuGraphLaunch", WT_CATEGORY_GRAPH_LAUNCH, 250 * US);
    for (int i = 0; i < 100; i++) {
        struct wt_work work = run_work(s, s->host_ns - 240 * US, 2 * US, s->f->correlation);
        work.graph = 1;
        ADD(s->f, KERNEL, wt_kernel, work, .shape = shape(s->f, "small"));
    }
}
HEALTHY(graph_of_short_kernels)

static void long_kernels(struct scene *s, int step WT_UNUSED) {
    for (int i = 0; i < 100; i++, s->host_ns += 6 * US) launch(s, "large", 12 * US);
}
HEALTHY(long_kernels)

static void reading_back(struct scene *s, int step WT_UNUSED) {
    launch(s, "work", WT_MS);
    set_line(s, 42);
    copy(s, WT_DIRECTION_TO_HOST, WT_MEMORY_PAGEABLE, 4);
    synchronize(s);
    s->origin = 0;
    s->host_ns += 300 * US;
}

static void reading_a_value_back_is_a_synchronization(void **state) {
    const struct wt_report *report = play(state, reading_back);
    const struct wt_report_finding *finding = expect_rules(report, "needless_sync ");
    assert_int_equal(finding->place.line, 42);
    assert_string_equal(finding->operator_name, "aten::item");
    assert_near(idle_of(report)[WT_IDLE_HOST_COPY], report->time.idle_ns);
    assert_contains(page(state), "scope step, aten::item, train.py:42");
}

static void sync_then_slow(struct scene *s, int step WT_UNUSED) {
    launch(s, "work", WT_MS);
    synchronize(s);
    s->host_ns += 3 * WT_MS;
}

static void a_synchronization_costs_no_more_than_it_waited(void **state) {
    const struct wt_report *report = play(state, sync_then_slow);
    expect_rules(report, "slow_host needless_sync ");
    assert_near(idle_of(report)[WT_IDLE_HOST_SYNC], (STEPS - 1) * WT_MS);
    assert_near(idle_of(report)[WT_IDLE_HOST_LATE], (STEPS - 1) * 2 * WT_MS);
}

static void rare_sync(struct scene *s, int step WT_UNUSED) {
    launch(s, "work", 20 * WT_MS);
    synchronize(s);
    s->host_ns += 300 * US;
}
HEALTHY(rare_sync)

static void sync_then_log(struct scene *s, int step WT_UNUSED) {
    launch(s, "work", 10 * WT_MS);
    synchronize(s);
    occupy_host(s, "logging", 8 * WT_MS);
}

static void the_hosts_work_after_a_synchronization_is_named(void **state) {
    const struct wt_report_finding *finding = expect_rules(play(state, sync_then_log), "needless_sync ");
    assert_contains(finding->evidence[1], "in \"logging\"");
}

static void sync_then_pause(struct scene *s, int step WT_UNUSED) {
    launch(s, "work", 2 * US);
    synchronize(s);
    s->host_ns += 300 * US;
}

static void a_cheap_synchronization_hides_no_slow_host(void **state) {
    expect_rules(play(state, sync_then_pause), "slow_host ");
}

static void pausing(struct scene *s, int step WT_UNUSED) {
    for (int i = 0; i < 10; i++) launch(s, "work", 10 * US);
    occupy_host(s, "chore", 400 * US);
}

static void pauses_among_timely_launches_are_not_launch_bound(void **state) {
    assert_string_equal(expect_rules(play(state, pausing), "slow_host ")->scope, "step/chore");
}

static const struct wt_report *play_briefly(void **state, step_function *step, int steps) {
    struct scene s = begin_scene(*state, 10);
    run_named_steps(&s, step, "step", steps);
    return judge(&s);
}

static void two_steps_show_a_slow_loader(void **state) {
    expect_rules(play_briefly(state, slow_loader, 2), "input_starvation ");
}

static void three_steps_show_a_wait_between_steps(void **state) {
    expect_rules(play_briefly(state, sync_then_log, 3), "needless_sync ");
}

static void pageable_upload(struct scene *s, int step WT_UNUSED) {
    copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PAGEABLE, 20000000);
    launch(s, "work", 2 * WT_MS);
}

static void pageable_copies_are_found(void **state) {
    assert_near(expect_rules(play(state, pageable_upload), "pageable_copies ")->at_stake_ns, STEPS * WT_MS);
}

static void pinned_upload(struct scene *s, int step WT_UNUSED) {
    copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED, 20000000);
    launch(s, "work", 2 * WT_MS);
}
HEALTHY(pinned_upload)

static void piecemeal_upload(struct scene *s, int step WT_UNUSED) {
    for (int i = 0; i < 100; i++) copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PAGEABLE, 64);
    launch(s, "work", WT_MS);
}

static void tiny_copies_are_found(void **state) {
    assert_contains(expect_rules(play(state, piecemeal_upload), "tiny_copies ")->message, "2,000 copies");
}

static void a_few_scalars(struct scene *s, int step WT_UNUSED) {
    for (int i = 0; i < 5; i++) copy(s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED, 64);
    launch(s, "work", WT_MS);
}
HEALTHY(a_few_scalars)

static void scratch_buffers(struct scene *s, int step WT_UNUSED) {
    call(s, "cuMemAlloc", WT_CATEGORY_ALLOCATE, 200 * US);
    launch(s, "work", WT_MS);
    wait_in(s, "cuMemFree", WT_CATEGORY_FREE, 100 * US);
}

static void churn_is_found(void **state) {
    assert_near(expect_rules(play(state, scratch_buffers), "allocation_churn ")->at_stake_ns, (STEPS - 1) * 305 * US);
}

static void pooled_buffers(struct scene *s, int step WT_UNUSED) {
    call(s, "cuMemAllocAsync", WT_CATEGORY_ALLOCATE, 2 * US);
    launch(s, "work", WT_MS);
    call(s, "cuMemFreeAsync", WT_CATEGORY_FREE, 2 * US);
}
HEALTHY(pooled_buffers)

static void awaiting_a_peer(struct scene *s, int step WT_UNUSED) {
    call(s, "cuStreamWaitEvent", WT_CATEGORY_STREAM_WAIT, US);
    if (s->gpu_ns) s->gpu_ns += WT_MS;
    launch(s, "work", WT_MS);
}

static void waiting_on_another_stream_is_not_the_hosts_fault(void **state) {
    const struct wt_report *report = play(state, awaiting_a_peer);
    expect_rules(report, "");
    assert_int_equal(idle_of(report)[WT_IDLE_OTHER_STREAM], report->time.idle_ns);
    assert_contains(page(state), "100%  19.0 ms  waiting on another stream");
}

static void without_calls_the_cause_is_unknown(void **state) {
    struct scene s = begin_scene(*state, 10);
    s.without_calls = true;
    run_steps(&s, slow_loader);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "");
    assert_int_equal(idle_of(report)[WT_IDLE_UNKNOWN], report->time.idle_ns);
    assert_contains(page(state), "114 ms of idle time that no recorded call explains");
}

static void untraced_loader(struct scene *s, int step WT_UNUSED) {
    ADD(s->f, TRACING, wt_tracing, s->host_ns, 0, string(s->f, "api"));
    occupy_host(s, "DataLoader", 6 * WT_MS);
    ADD(s->f, TRACING, wt_tracing, s->host_ns, 1, string(s->f, "api"));
    launch(s, "work", 2 * WT_MS);
    synchronize(s);
}
HEALTHY(untraced_loader)

static void gaps_that_may_be_lost_work_are_not_blamed(void **state) {
    struct scene s = begin_scene(*state, 10);
    run_steps(&s, slow_loader);
    ADD(s.f, LOSS, wt_loss, string(s.f, "ring_full"), 500);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "");
    assert_int_equal(idle_of(report)[WT_IDLE_UNKNOWN], report->time.idle_ns);
    assert_contains(page(state), "1 process that lost too many records to be judged");
}

static void work_that_a_kill_cut_off_leaves_no_holes(void **state) {
    struct scene s = begin_scene(*state, 10);
    run_steps(&s, slow_loader);
    ADD(s.f, LOSS, wt_loss, string(s.f, "unfinished"), 500);
    expect_rules(judge(&s), "input_starvation ");
}

static void warm_up_is_set_apart(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < 50; i++) copy(&s, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PAGEABLE, 20000000);
    for (const char *name = "abcd"; *name; name++) {
        s.host_ns += 100 * WT_MS;
        launch(&s, name, WT_MS);
    }
    const uint64_t warm_ns = s.gpu_ns - WT_MS;
    for (int i = 0; i < 100; i++) launch(&s, "d", WT_MS);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "");
    const struct wt_report_warm_up *warm_up = &report->processes.items->warm_up;
    assert_int_equal(warm_up->start_ns + warm_up->duration_ns, warm_ns);
    assert_near(idle_of(report)[WT_IDLE_WARM_UP], 400 * WT_MS);
    assert_contains(page(state), "Set apart     451 ms of warm-up");
}

static void a_scope_can_name_the_warm_up(void **state) {
    struct scene s = begin_scene(*state, 10);
    const struct wt_range range = enter(&s, "Warmup");
    run_steps(&s, slow_loader);
    leave(&s, range);
    run_steps(&s, rare_sync);
    expect_rules(judge(&s), "");
}

static void a_later_phase_does_not_turn_the_first_into_warm_up(void **state) {
    struct scene s = begin_scene(*state, 10);
    run_steps(&s, slow_loader);
    s.host_ns += WT_SECOND;
    launch(&s, "evaluate", WT_MS);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "input_starvation ");
    assert_near(idle_of(report)[WT_IDLE_WARM_UP], WT_SECOND);
}

static void all_faults(struct scene *s, int step) {
    occupy_host(s, "DataLoader", 3 * WT_MS);
    pageable_upload(s, step);
    sync_then_slow(s, step);
    short_kernels(s, step);
    short_kernels(s, step);
    for (int i = 0; i < 4; i++) scratch_buffers(s, step);
    piecemeal_upload(s, step);
    synchronize(s);
}

static void five_lead_and_the_json_has_the_others_apart(void **state) {
    const struct wt_report_findings *findings = &play(state, all_faults)->findings;
    assert_true(findings->list.count > WT_LEADING_FINDINGS);
    for (size_t i = 1; i < findings->list.count; i++)
        assert_true(findings->list.items[i - 1].at_stake_ns >= findings->list.items[i].at_stake_ns);
    assert_contains(page(state), "\n  5. ");
    assert_lacks(page(state), "\n  6. ");
    assert_contains(page(state), "more finding");
    const char *others = strstr(json_of(*state), "\"more_findings\"");
    assert_contains(others, findings->list.items[WT_LEADING_FINDINGS].message);
    assert_lacks(others, findings->list.items[WT_LEADING_FINDINGS - 1].message);
}

static void a_filter_that_hides_work_gives_no_findings(void **state) {
    play(state, slow_loader);
    struct wt_filter filter = WT_NO_FILTER;
    filter.name = "work";
    expect_rules(report_of(*state, &filter), "");
    assert_lacks(page(state), "Findings");
    assert_lacks(json_of(*state), "idle_causes");
}

static void calls_are_joined_across_chunks(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int round = 0; round < 12; round++) {
        run_steps(&s, short_kernels);
        if (round % 5 == 0) flush(s.f);
    }
    const struct wt_report *report = judge(&s);
    expect_rules(report, "launch_bound ");
    assert_int_equal(idle_of(report)[WT_IDLE_HOST_LATE], report->time.idle_ns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(a_slow_loader_starves_the_gpu),
        TAPE_TEST(hidden_loader_is_healthy),
        TAPE_TEST(a_healthy_run_says_so),
        TAPE_TEST(waits_before_uploads_are_starvation_too),
        TAPE_TEST(a_scalar_is_no_input),
        TAPE_TEST(the_parts_of_a_scope_are_named),
        TAPE_TEST(without_a_scope_the_awaited_kernel_is_named),
        TAPE_TEST(one_long_wait_is_set_apart),
        TAPE_TEST(another_threads_loader_is_not_blamed),
        TAPE_TEST(short_kernels_are_launch_bound),
        TAPE_TEST(without_calls_the_gaps_show_a_launch_bound_region),
        TAPE_TEST(graph_of_short_kernels_is_healthy),
        TAPE_TEST(long_kernels_is_healthy),
        TAPE_TEST(reading_a_value_back_is_a_synchronization),
        TAPE_TEST(a_synchronization_costs_no_more_than_it_waited),
        TAPE_TEST(rare_sync_is_healthy),
        TAPE_TEST(the_hosts_work_after_a_synchronization_is_named),
        TAPE_TEST(a_cheap_synchronization_hides_no_slow_host),
        TAPE_TEST(pauses_among_timely_launches_are_not_launch_bound),
        TAPE_TEST(two_steps_show_a_slow_loader),
        TAPE_TEST(three_steps_show_a_wait_between_steps),
        TAPE_TEST(pageable_copies_are_found),
        TAPE_TEST(pinned_upload_is_healthy),
        TAPE_TEST(tiny_copies_are_found),
        TAPE_TEST(a_few_scalars_is_healthy),
        TAPE_TEST(churn_is_found),
        TAPE_TEST(pooled_buffers_is_healthy),
        TAPE_TEST(waiting_on_another_stream_is_not_the_hosts_fault),
        TAPE_TEST(without_calls_the_cause_is_unknown),
        TAPE_TEST(untraced_loader_is_healthy),
        TAPE_TEST(gaps_that_may_be_lost_work_are_not_blamed),
        TAPE_TEST(work_that_a_kill_cut_off_leaves_no_holes),
        TAPE_TEST(warm_up_is_set_apart),
        TAPE_TEST(a_scope_can_name_the_warm_up),
        TAPE_TEST(a_later_phase_does_not_turn_the_first_into_warm_up),
        TAPE_TEST(five_lead_and_the_json_has_the_others_apart),
        TAPE_TEST(a_filter_that_hides_work_gives_no_findings),
        TAPE_TEST(calls_are_joined_across_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
