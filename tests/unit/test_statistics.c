/* The streaming algorithms against ones that are too simple to be wrong. */
#include <string.h>

#include "analysis/histogram.h"
#include "analysis/intervals.h"
#include "analysis/reorder.h"
#include "base/sums.h"
#include "fixture.h"

static int compare_values(const void *a, const void *b) {
    return wt_ascending(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_within_one_percent(void **state WT_UNUSED) {
    static uint64_t values[3000];
    for (unsigned bits = 1; bits < 64; bits++) {
        const size_t count = bits % 4 ? 1 + random_below(WT_COUNT(values)) : bits / 4;
        struct wt_histogram histogram = {0};
        assert_int_equal(wt_histogram_percentile(&histogram, 50), WT_ABSENT);
        for (size_t i = 0; i < count; i++) {
            values[i] = random_below(UINT64_C(2) << random_below(bits));
            assert_true(wt_histogram_add(&histogram, values[i]));
        }
        qsort(values, count, sizeof *values, compare_values);
        assert_int_equal(wt_histogram_percentile(&histogram, 0), values[0]);
        assert_int_equal(wt_histogram_percentile(&histogram, 100), values[count - 1]);
        for (unsigned percent = 1; percent < 100; percent++) {
            size_t rank = 1;
            while (rank * 100 < count * percent) rank++;
            const uint64_t exact = values[rank - 1];
            assert_in_range(wt_histogram_percentile(&histogram, percent), exact - exact / 100, exact + exact / 100);
        }
        wt_histogram_deinit(&histogram);
    }
}

static void check_periods(int count, uint64_t longest, uint64_t origin) {
    enum { LENGTH = 64 };
    bool covered[LENGTH] = {0};
    struct wt_periods periods = {0};
    for (int i = 0; i < count; i++) {
        const uint64_t start = random_below(LENGTH), end = wt_min(start + random_below(longest + 1), LENGTH - 1);
        assert_true(wt_periods_add(&periods, origin + start, origin + end));
        assert_true(wt_periods_add(&periods, origin + end, origin + start));
        memset(covered + start, true, end - start);
    }
    wt_periods_merge(&periods);
    size_t runs = 0;
    for (uint64_t start = 0; start < LENGTH; start++) {
        runs += covered[start] && !(start && covered[start - 1]);
        for (uint64_t end = start, expected = 0; end < LENGTH; expected += covered[end++]) {
            assert_int_equal(wt_periods_within(&periods, origin + start, origin + end), expected);
            assert_int_equal(wt_periods_within(&periods, origin + end, origin + start), 0);
        }
    }
    assert_int_equal(periods.count, runs);
    free(periods.items);
}

/* From none to many, empty, reversed, touching and nested, at both ends of time. */
static void periods_cover_what_a_bitmap_does(void **state WT_UNUSED) {
    static const uint64_t origins[] = {0, T0, UINT64_MAX - 63};
    for (int round = 0; round < 300; round++)
        check_periods(round % 25, UINT64_C(1) << random_below(7), origins[round % WT_COUNT(origins)]);
}

static void the_queue_is_stable_and_stays_small(void **state WT_UNUSED) {
    enum { BATCHES = 2000, BATCH = 50 };
    struct wt_reorder queue = {0};
    struct wt_timed last = {0};
    uint64_t added = 0, seen = 0;
    for (uint64_t batch = 1; batch <= BATCHES; batch++) {
        struct wt_timed *room = wt_reorder_extend(&queue, BATCH);
        for (int i = 0; i < BATCH; i++) room[i] = (struct wt_timed){10 * batch + random_below(40), {++added}};
        const struct wt_timed *events;
        const size_t count = wt_reorder_release(&queue, batch < BATCHES ? 10 * (batch + 1) : UINT64_MAX, &events);
        for (size_t i = 0; i < count; last = events[i++], seen++)
            assert_true(events[i].time_ns > last.time_ns ||
                        (events[i].time_ns == last.time_ns && events[i].data[0] > last.data[0]));
    }
    assert_int_equal(seen, added);
    assert_true(queue.held.capacity < 10 * BATCH);
    wt_reorder_deinit(&queue);
}

enum { LENGTH = 40000, GPUS = 2, COMPUTE = 1, COMMUNICATION = 2, COPY = 4 };

static struct wt_report_time time_in(const uint8_t *activities) {
    struct wt_report_time expected = {0};
    size_t first = LENGTH;
    for (size_t i = 0; i < LENGTH; i++) {
        if (!activities[i]) continue;
        first = wt_min(first, i);
        expected.span_ns = i + 1 - first;
        expected.busy_ns++;
        expected.compute_ns += (activities[i] & COMPUTE) != 0;
        expected.communication_ns += (activities[i] & COMMUNICATION) != 0;
        expected.overlap_ns += (activities[i] & COMPUTE) && (activities[i] & COMMUNICATION);
    }
    expected.idle_ns = expected.span_ns - expected.busy_ns;
    assert_true(expected.overlap_ns && expected.idle_ns);
    return expected;
}

static void busy_time_matches_a_bitmap_whatever_the_order(void **state) {
    struct fixture *f = *state;
    static uint8_t activities[GPUS + 1][LENGTH];
    for (uint64_t pid = 1; pid <= 3; pid++) {
        begin_stream(f, 1, pid);
        for (uint64_t i = 0; i < 700; i++) {
            const uint64_t start = 50 * i + random_below(3000), length = 1 + random_below(i % 50 ? 40 : 900);
            const struct wt_work work = {T0 + start, length, .device = random_below(GPUS)};
            const uint8_t activity = 1 << random_below(3);
            if (activity == COPY)
                ADD(f, COPY, wt_copy, .work = work);
            else
                ADD(f, KERNEL, wt_kernel, work, shape(f, activity == COMPUTE ? "gemm" : "_Z13ncclDevKernelPv"), 0);
            for (uint64_t t = start; t < start + length; t++) {
                activities[work.device][t] |= activity;
                activities[GPUS][t] |= activity;
            }
            if (!random_below(20)) flush(f);
        }
        end_stream(f, T0 + LENGTH, WT_ENDING_EXIT);
    }
    const struct wt_report *report = report_of(f, NULL);
    assert_int_equal(report->devices.count, GPUS);
    struct wt_report_time all = time_in(activities[GPUS]);
    all.compute_ns = all.communication_ns = all.overlap_ns = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        const struct wt_report_time own = time_in(activities[gpu]);
        assert_memory_equal(&report->devices.items[gpu].time, &own, sizeof own);
        all.compute_ns += own.compute_ns;
        all.communication_ns += own.communication_ns;
        all.overlap_ns += own.overlap_ns;
    }
    assert_memory_equal(&report->time, &all, sizeof all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_one_percent),
        cmocka_unit_test(periods_cover_what_a_bitmap_does),
        cmocka_unit_test(the_queue_is_stable_and_stays_small),
        TAPE_TEST(busy_time_matches_a_bitmap_whatever_the_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
