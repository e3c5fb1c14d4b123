/* Each figure of the report, on a tape small enough to work out by hand. */
#include "fixture.h"

static void only_launches_that_ran_count(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    const uint64_t launch = string(f, "cuLaunchKernel"), sync = string(f, "cuStreamSynchronize");
    ADD(f, THREAD, wt_thread, 123, string(f, "loader"));
    ADD(f, CALL, wt_call, T0, 1, launch, .category = WT_CATEGORY_LAUNCH);
    ADD(f, CALL, wt_call, T0, 1, launch, WT_CATEGORY_LAUNCH, .captured = 1);
    ADD(f, CALL, wt_call, T0, 1, launch, WT_CATEGORY_LAUNCH, .result = 701);
    ADD(f, CALL, wt_call, T0, 1, string(f, "cuGraphLaunch"), .category = WT_CATEGORY_GRAPH_LAUNCH);
    ADD(f, CALL, wt_call, T0, 2, string(f, "cudaLaunchKernel"), .category = WT_CATEGORY_OTHER);
    ADD(f, CALL, wt_call, T0, 30, string(f, "cuMemFree"), .category = WT_CATEGORY_FREE);
    ADD(f, CALL, wt_call, T0, 500, sync, .category = WT_CATEGORY_SYNC);
    ADD(f, CALL, wt_call, T0 + 600, WT_ABSENT, sync, WT_CATEGORY_SYNC, 123, .result = WT_ABSENT);
    end_stream(f, T0 + 1000, WT_ENDING_VANISHED);
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->totals.launches, 2);
    assert_int_equal(report->host_ns[WT_CATEGORY_SYNC], 500);
    assert_int_equal(report->host_ns[WT_CATEGORY_FREE], 30);
    assert_int_equal(report->functions.items[0].calls, 2);
    assert_int_equal(report->functions.items[0].failed, 0);
    assert_false(report->complete);
    const char *page = page_of(f, (struct wt_page_options){100, 10, false});
    assert_contains(page, "thread 123 (loader) was in cuStreamSynchronize when process 10 ended");
    assert_contains(page, "1 launch failed");
    assert_contains(json_of(f), "\"time\": {}");
}

static void the_launcher_is_no_process(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 0);
    add_label(f, "command", "python train.py");
    ADD(f, NOTE, wt_note, T0, string(f, "nothing_attached"), string(f, "no process used CUDA"));
    flush(f);
    assert_false(report_of(f, NULL)->complete);
    ADD(f, END, wt_end, T0 + 5, WT_ENDING_EXIT, WT_ABSENT, 9);
    flush(f);
    const struct wt_report *report = report_of(f, NULL);
    assert_true(report->complete);
    assert_int_equal(report->processes.count, 0);
    assert_string_equal(report->runs.items[0].command, "python train.py");
    assert_int_equal(report->runs.items[0].signal, 9);
    assert_string_equal(report->notes.items[0].topic, "nothing_attached");
    begin_stream(f, 1, 10);
    flush(f);
    assert_false(report_of(f, NULL)->complete);
    end_stream(f, T0 + 4, WT_ENDING_EXIT);
    assert_true(report_of(f, NULL)->complete);
}

static void losses_are_summed_over_processes(void **state) {
    struct fixture *f = *state;
    for (uint64_t pid = 1; pid <= 2; pid++) {
        begin_stream(f, 1, pid);
        ADD(f, LOSS, wt_loss, string(f, "ring_full"), 3);
        ADD(f, LOSS, wt_loss, string(f, "ring_full"), 10 * pid);
        ADD(f, LOSS, wt_loss, string(f, "too_deep"), pid - 1);
        ADD(f, NOTE, wt_note, T0 + pid, string(f, "disk"), string(f, "the disk is full"));
        end_stream(f, T0 + 5, WT_ENDING_EXIT);
    }
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->totals.lost, 31);
    assert_int_equal(report->losses.items[0].count, 30);
    assert_int_equal(report->notes.count, 1);
    assert_contains(page_of(f, (struct wt_page_options){100, 10, false}), "raise --ring-size");
}

static void gpus_are_told_apart_by_uuid(void **state) {
    struct fixture *f = *state;
    static const char *const ranks[] = {"2", "1", "0"}, *const uuids[] = {"GPU-a", "GPU-b", "GPU-a"};
    for (uint64_t i = 0; i < 3; i++) {
        begin_stream(f, 1, 10 + i);
        add_label(f, "rank", ranks[i]);
        add_device(f, 0, uuids[i]);
        add_device(f, 5, "GPU-unused");
        add_launch(f, "k", 0, T0 + 100 * i, 10);
        end_stream(f, T0 + 1000, WT_ENDING_EXIT);
    }
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->devices.count, 2);
    assert_string_equal(report->devices.items[0].uuid, "GPU-a");
    assert_int_equal(report->devices.items[0].kernels, 2);
    assert_int_equal(report->devices.items[1].number, 1);
    assert_int_equal(report->processes.items[0].pid, 12);
    assert_int_equal(report->kernels.items[0].shapes.count, 1);
    assert_true(report->kernels.items[0].shapes.items[0].occupancy.waves == 0.5);
}

static void untraced_time_and_time_between_runs_are_not_idle(void **state) {
    struct fixture *f = *state;
    for (uint32_t run = 1; run <= 2; run++) {
        const uint64_t start_ns = T0 + (run - 1) * HOUR;
        begin_stream(f, run, 10);
        ADD(f, TRACING, wt_tracing, start_ns + 50, 1, string(f, "start"));
        add_launch(f, "k", 0, start_ns + 100, 10);
        ADD(f, TRACING, wt_tracing, start_ns + 115, 0, string(f, "profiler_range"));
        ADD(f, TRACING, wt_tracing, start_ns + 898, 1, string(f, "profiler_range"));
        add_launch(f, "k", 0, start_ns + 900, 10);
        end_stream(f, start_ns + 5000, WT_ENDING_EXIT);
    }
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->time.span_ns, HOUR + 810);
    assert_int_equal(report->time.busy_ns, 40);
    assert_int_equal(report->time.idle_ns, 2 * (5 + 2));
    assert_int_equal(report->untraced.count, 2);
    assert_int_equal(report->untraced.items[0].duration_ns, 783);
}

static void scopes_merge_by_path_and_include_their_children(void **state) {
    struct fixture *f = *state;
    for (uint64_t pid = 1; pid <= 2; pid++) {
        begin_stream(f, 1, pid);
        const uint64_t step = scope(f, 0, "step"), load = scope(f, step, "load"), net = scope(f, step, "net");
        ADD(f, RANGE, wt_range, T0, 50, .scope = step);
        ADD(f, RANGE, wt_range, T0, WT_ABSENT, .scope = load);
        ADD(f, COPY, wt_copy, {T0 + 900, 2, .scope = load}, .bytes = 8);
        add_launch(f, "k", step, T0 + 1000, 1);
        add_launch(f, "k", scope(f, net, "load"), T0 + 1100, 10);
        add_launch(f, "k", 0, T0 + 10, 100);
        end_stream(f, T0 + 2000, WT_ENDING_EXIT);
    }
    assert_int_equal(report_of(f, NULL)->scopes.count, 4);
    assert_int_equal(f->report->totals.unscoped_gpu_ns, 200);
    assert_int_equal(f->report->totals.gpu_ns, 226);
    assert_contains(
        json_of(f),
        "\"path\": [\"step\"], \"depth\": 0, \"calls\": 2, \"cpu_ns\": 100, \"kernels\": 4, \"gpu_ns\": 26, "
        "\"self_gpu_ns\": 2},\n    {\"name\": \"net\"");
    assert_contains(f->text,
                    "[\"step\", \"net\", \"load\"], \"depth\": 2, \"calls\": 0, \"kernels\": 2, \"gpu_ns\": 20");
    assert_contains(f->text, "[\"step\", \"load\"], \"depth\": 1, \"calls\": 2, \"kernels\": 0, \"gpu_ns\": 4");
}

static void a_million_nested_scopes_are_no_trouble(void **state) {
    enum { DEPTH = 1000000 };
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    uint64_t innermost = 0;
    for (int i = 0; i < DEPTH; i++) innermost = scope(f, innermost, "again");
    add_launch(f, "k", innermost, T0, 7);
    end_stream(f, T0 + 10, WT_ENDING_EXIT);
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->scopes.items[0].gpu_ns, 7);
    assert_int_equal(report->scopes.items[DEPTH - 1].depth, DEPTH - 1);
    const char *path[WT_MAX_SCOPE_PATH];
    assert_int_equal(wt_scope_path(report->dictionary, report->scopes.items[DEPTH - 1].id, path), WT_MAX_SCOPE_PATH);
    assert_contains(page_of(f, (struct wt_page_options){80, 10, false}), "and 999,980 more scopes");
}

static void copies_graphs_marks_and_migrations_are_tallied(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    for (uint64_t i = 0; i < 2; i++) {
        ADD(f, COPY, wt_copy, {T0, .duration_ns = 1000}, 5000, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PAGEABLE,
            .to_memory = WT_MEMORY_DEVICE);
        ADD(f, GRAPH, wt_graph, {T0 + 2000 + 100 * i, 30 + i, .graph = 4}, 0);
        ADD(f, MARK, wt_mark, T0, .name = string(f, "epoch"));
        ADD(f, UNIFIED, wt_unified, T0, 10, WT_UNIFIED_TO_HOST, .bytes = 4096);
    }
    end_stream(f, T0 + 5000, WT_ENDING_EXIT);
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->copies.items[0].transfer.bytes_per_second, 5000000000);
    assert_int_equal(report->graphs.items[0].durations.total_ns, 61);
    assert_int_equal(report->time.busy_ns, 1061);
    assert_int_equal(report->totals.kernels, 0);
    assert_int_equal(report->marks.items[0].count, 2);
    assert_int_equal(report->unified[WT_UNIFIED_TO_HOST].bytes, 8192);
}

static void add_memory(struct fixture *f, uint64_t time_ns, uint64_t address, uint64_t bytes) {
    ADD(f, MEMORY, wt_memory, time_ns, bytes == WT_ABSENT, bytes, address, .memory = WT_MEMORY_DEVICE);
    flush(f);
}

static void peak_memory_follows_time_and_the_lives_of_processes(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    add_memory(f, T0 + 30, 0xb, 500);
    add_memory(f, T0 + 10, 0xa, 1000);
    add_memory(f, T0 + 20, 0xa, WT_ABSENT);
    end_stream(f, T0 + 100, WT_ENDING_VANISHED);
    begin_stream(f, 1, 11);
    add_memory(f, T0 + 15, 0xa, 1);
    add_memory(f, T0 + 200, 0xc, 900);
    ADD(f, MEMORY, wt_memory, T0, 0, 64, 0xd, .memory = WT_MEMORY_PINNED);
    flush(f);
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->memory.items[0].peak_bytes, 1001);
    assert_false(report->memory.items[0].lower_bound);
    assert_int_equal(report->memory.items[1].peak_bytes, 64);

    struct wt_filter filter = WT_NO_FILTER;
    filter.from_ns = 40;
    filter.to_ns = 50;
    assert_int_equal(report_of(f, &filter)->memory.items[0].peak_bytes, 501);
    assert_int_equal(f->report->memory.items[0].allocations, 0);
    add_memory(f, T0 + 300, 0xe, WT_ABSENT);
    assert_true(report_of(f, NULL)->memory.items[0].lower_bound);
}

static void a_kernel_gets_its_commonest_stack(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    const struct wt_frame outer = {0, string(f, "/bin/app"), 16, string(f, "main"), 0};
    const uint64_t caller = wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME, &outer);
    for (uint64_t i = 0; i < 5; i++) {
        const struct wt_frame inner = {caller, outer.module, 32, string(f, i % 2 ? "_Z4rarev" : "_Z5oftenv"), 0};
        ADD(f, KERNEL, wt_kernel, {T0 + 10 * i + 5, 1, .correlation = i}, shape(f, "k"), 0);
        if (i % 2) flush(f);
        ADD(f, CALL, wt_call, T0 + 10 * i, 1, .category = WT_CATEGORY_LAUNCH, .correlation = i,
            .stack = wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME, &inner));
    }
    end_stream(f, T0 + 100, WT_ENDING_EXIT);
    const struct wt_report_kernel *kernel = report_of(f, NULL)->kernels.items;
    assert_int_equal(kernel->stack.count, 2);
    assert_string_equal(kernel->stack.items[0].function, "often()");
    assert_string_equal(kernel->stack.items[1].function, "main");
}

static void telemetry_leaves_out_what_was_not_measured(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    add_device(f, 0, "GPU-a");
    for (uint64_t i = 0; i < 4; i++) {
        ADD(f, GPU_SAMPLE, wt_gpu_sample, T0 + i, 0, i ? 30 * i : WT_ABSENT, .power_mw = WT_ABSENT,
            .throttle = i ? 0 : WT_THROTTLE_THERMAL, WT_NO_GPU_ACTIVITY);
        ADD(f, HOST_SAMPLE, wt_host_sample, T0 + 100 * i * WT_MS, 150 * i * WT_MS, 1000 - i, i, 4 * i, WT_ABSENT);
    }
    end_stream(f, T0 + 500 * WT_MS, WT_ENDING_EXIT);
    report_of(f, NULL);
    assert_contains(json_of(f), "\"utilization_percent\": {\"min\": 30, \"mean\": 60, \"max\": 90}");
    assert_contains(f->text, "\"cpu_percent\": 150, \"peak_rss_bytes\": 1000, \"host_cpu_percent\": 25}");
    assert_lacks(f->text, "power_mw");
    assert_contains(page_of(f, (struct wt_page_options){100, 10, false}), "by heat in 25.0%");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(only_launches_that_ran_count),
        TAPE_TEST(the_launcher_is_no_process),
        TAPE_TEST(losses_are_summed_over_processes),
        TAPE_TEST(gpus_are_told_apart_by_uuid),
        TAPE_TEST(untraced_time_and_time_between_runs_are_not_idle),
        TAPE_TEST(scopes_merge_by_path_and_include_their_children),
        TAPE_TEST(a_million_nested_scopes_are_no_trouble),
        TAPE_TEST(copies_graphs_marks_and_migrations_are_tallied),
        TAPE_TEST(peak_memory_follows_time_and_the_lives_of_processes),
        TAPE_TEST(a_kernel_gets_its_commonest_stack),
        TAPE_TEST(telemetry_leaves_out_what_was_not_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
