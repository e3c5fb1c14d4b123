/* Gathers the durations of one kernel or graph. A zeroed one is empty; deinit its histogram. */
#ifndef WT_ANALYSIS_DURATIONS_H
#define WT_ANALYSIS_DURATIONS_H

#include "analysis/histogram.h"
#include "analysis/report.h"
#include "base/sums.h"

struct wt_durations {
    uint64_t calls, total_ns;
    struct wt_histogram histogram;
};

/* An absent duration counts as a call and no more. False when out of memory. */
static inline bool wt_durations_add(struct wt_durations *durations, uint64_t ns) {
    durations->calls++;
    wt_sum(&durations->total_ns, ns);
    return ns == WT_ABSENT || wt_histogram_add(&durations->histogram, ns);
}

static inline struct wt_report_durations wt_durations_result(const struct wt_durations *durations) {
    const struct wt_histogram *histogram = &durations->histogram;
    struct wt_report_durations result = {
        .calls = durations->calls,
        .total_ns = histogram->count ? durations->total_ns : WT_ABSENT,
        .min_ns = wt_histogram_percentile(histogram, 0),
        .p50_ns = wt_histogram_percentile(histogram, 50),
        .p99_ns = wt_histogram_percentile(histogram, 99),
        .max_ns = wt_histogram_percentile(histogram, 100),
    };
    wt_histogram_fill_bins(histogram, result.bins, WT_DURATION_BINS);
    return result;
}

#endif
