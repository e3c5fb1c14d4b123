/* The sections of gpufl's report about what was measured inside kernels. */
#ifndef WT_GPUFL_READING_REPORT_ENGINES_H
#define WT_GPUFL_READING_REPORT_ENGINES_H

#include "analysis/report.h"
#include "base/map.h"
#include "render/sheet.h"

enum wt_gpufl_tally_kind {
    WT_GPUFL_BY_REASON,
    WT_GPUFL_BY_SAMPLED_KERNEL,
    WT_GPUFL_BY_KERNEL_AND_REASON,
    WT_GPUFL_BY_COUNTED_KERNEL,
    WT_GPUFL_BY_PM_METRIC,
    WT_GPUFL_BY_MEASURED_SCOPE,
    WT_GPUFL_BY_MEASURED_KERNEL,
    WT_GPUFL_TALLY_KINDS,
};

enum { WT_GPUFL_TALLY_COLUMNS = 7 };

/* The values that were seen under one or two names. */
struct wt_gpufl_tally {
    uint64_t name, reason; /* strings */
    struct {
        uint64_t count;
        double sum, max;
    } columns[WT_GPUFL_TALLY_COLUMNS];
};

/* A zeroed one is empty. */
struct wt_gpufl_tallies {
    const struct wt_dictionary *dictionary;
    WT_ARRAY(struct wt_gpufl_tally) lists[WT_GPUFL_TALLY_KINDS]; /* by their first column's sum */
    struct wt_map places, measurements;
};

/* `streams` is as in struct wt_scan. */
struct wt_error *wt_gpufl_tallies_gather(struct wt_gpufl_tallies *tallies, struct wt_tape *tape,
                                         const struct wt_report *report, const bool *streams);
void wt_gpufl_tallies_deinit(struct wt_gpufl_tallies *tallies);

void wt_gpufl_show_counters(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all);
void wt_gpufl_show_pm_samples(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all);
void wt_gpufl_show_samples(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all, const struct wt_report *report);

#endif
