/* Each kernel of the tape lasts a different power of two, so the kernel time says exactly which were chosen. */
#include "fixture.h"

static void write_tape(struct fixture *f) {
    begin_stream(f, 1, 10);
    add_label(f, "rank", "0");
    add_device(f, 0, "GPU-a");
    const uint64_t step = scope(f, 0, "step"), forward = scope(f, step, "forward");
    add_launch(f, "_Z4gemmPf", step, T0 + 1000, 1);
    add_launch(f, "_Z4gemmPf", forward, T0 + 2000, 2);
    add_launch(f, "relu", scope(f, forward, "layer[0]"), T0 + 3000, 4);
    add_launch(f, "relu", scope(f, scope(f, 0, "eval"), "forward"), T0 + 4000, 8);
    ADD(f, COPY, wt_copy, {T0 + 4500, .duration_ns = 100}, .bytes = 8);
    end_stream(f, T0 + 5000, WT_ENDING_EXIT);
    begin_stream(f, 1, 11);
    add_label(f, "rank", "1");
    add_device(f, 0, "GPU-b");
    add_launch(f, "relu", scope(f, 0, "io/read"), T0 + 1000, 16);
    end_stream(f, T0 + 5000, WT_ENDING_VANISHED);
    begin_stream(f, 2, 12);
    add_device(f, 0, "GPU-a");
    add_launch(f, "relu", 0, T0 + HOUR + 1000, 32);
    end_stream(f, T0 + HOUR + 5000, WT_ENDING_EXIT);
}

static struct wt_filter filter;

#define ONLY(field, value) (filter = WT_NO_FILTER, filter.field = (value), &filter)
#define AND(field, value) (filter.field = (value), &filter)

static uint64_t chosen(struct fixture *f, const struct wt_filter *by) {
    return report_of(f, by)->totals.kernel_time_ns;
}

static void time_selects_by_start(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(chosen(f, ONLY(from_ns, 2000)), 2 + 4 + 8 + 32);
    assert_int_equal(chosen(f, AND(to_ns, 4000)), 2 + 4);
    assert_int_equal(f->report->totals.launches, 2);
    assert_int_equal(chosen(f, AND(from_ns, 2001)), 4);
    assert_int_equal(chosen(f, ONLY(to_ns, 1001)), 1 + 16);
    assert_int_equal(chosen(f, AND(run, "last")), 32);
    assert_int_equal(chosen(f, ONLY(to_ns, 0)), 0);
}

static void a_scope_selects_all_inside_it(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(chosen(f, ONLY(scope, "step")), 1 + 2 + 4);
    assert_int_equal(f->report->time.idle_ns, WT_ABSENT);
    assert_int_equal(chosen(f, ONLY(scope, "forward")), 2 + 4 + 8);
    assert_int_equal(f->report->scopes.count, 3);
    assert_contains(page_of(f, (struct wt_page_options){100, 10, false}), "eval/forward");
    assert_int_equal(chosen(f, ONLY(scope, "step/forward")), 2 + 4);
    assert_int_equal(chosen(f, ONLY(scope, "step/*/layer*")), 4);
    assert_int_equal(chosen(f, ONLY(scope, "layer[0]")), 4);
    assert_int_equal(chosen(f, ONLY(scope, "e*")), 8);
    assert_int_equal(chosen(f, ONLY(scope, "io/read")), 16);
}

static void a_name_selects_kernels_alone(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(chosen(f, ONLY(name, "gemm(float*)")), 1 + 2);
    assert_int_equal(f->report->copies.count, 0);
    assert_int_equal(f->report->totals.launches, WT_ABSENT);
    assert_int_equal(chosen(f, ONLY(name, "_Z4")), 1 + 2);
    assert_int_equal(chosen(f, ONLY(name, "r*u")), 4 + 8 + 16 + 32);
    assert_int_equal(chosen(f, AND(scope, "step")), 4);
}

static void processes_runs_and_devices_select_their_own(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(chosen(f, ONLY(pid, 10)), 1 + 2 + 4 + 8);
    assert_true(f->report->complete);
    assert_int_equal(chosen(f, ONLY(rank, 1)), 16);
    assert_false(f->report->complete);
    assert_int_equal(f->report->devices.items[0].number, 1);
    assert_int_equal(chosen(f, ONLY(device, 0)), 1 + 2 + 4 + 8 + 32);
    assert_int_equal(f->report->devices.count, 1);
    assert_int_equal(chosen(f, ONLY(run, "00000001")), 1 + 2 + 4 + 8 + 16);
    assert_int_equal(chosen(f, AND(device, 1)), 16);
}

static void a_filter_that_matches_nothing_lists_what_exists(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_contains(try_report(f, ONLY(scope, "stpe")), "no scope matches 'stpe'; the recording has 'step', 'forward'");
    assert_int_equal(f->error->code, WT_ERROR_NOT_FOUND);
    assert_contains(try_report(f, ONLY(name, "conv")), "'gemm(float*)', 'relu'");
    assert_contains(try_report(f, ONLY(pid, 99)), "has 10, 11, 12");
    assert_contains(try_report(f, ONLY(rank, 2)), "has 0, 1");
    assert_contains(try_report(f, ONLY(device, 2)), "0 (Test GPU), 1 (Test GPU)");
    assert_contains(try_report(f, ONLY(run, "beef")), "00000001, 00000002");
    assert_contains(try_report(f, ONLY(from_ns, 2 * HOUR)), "lasts 1 h 0 min");
    filter = WT_NO_FILTER;
    filter.name = "gemm";
    report_of(f, AND(rank, 1));
    assert_contains(page_of(f, (struct wt_page_options){100, 10, false}), "No GPU work matches the filters");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(time_selects_by_start),
        TAPE_TEST(a_scope_selects_all_inside_it),
        TAPE_TEST(a_name_selects_kernels_alone),
        TAPE_TEST(processes_runs_and_devices_select_their_own),
        TAPE_TEST(a_filter_that_matches_nothing_lists_what_exists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
