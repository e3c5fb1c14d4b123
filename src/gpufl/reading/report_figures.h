/* The figures that gpufl's report shows and warptape's does not. */
#ifndef WT_GPUFL_READING_REPORT_FIGURES_H
#define WT_GPUFL_READING_REPORT_FIGURES_H

#include "analysis/histogram.h"
#include "analysis/report.h"
#include "gpufl/reading/report_engines.h"

/* The closed ranges of one name, wherever they lie in the tree. */
struct wt_gpufl_scope_times {
    const char *name;
    uint64_t calls, total_ns, max_ns;
};

struct wt_gpufl_gauge {
    uint64_t count, sum, max;
};

struct wt_gpufl_figures {
    const struct wt_stream *stream; /* the session's process; NULL if the tape has none */
    uint64_t rows[WT_KIND_COUNT];
    struct wt_histogram kernel_durations;
    WT_ARRAY(struct wt_gpufl_scope_times) scopes; /* by total time */
    struct wt_gpufl_gauge cpu_permille, ram_used_bytes;
    uint64_t ram_total_bytes;
    struct wt_gpufl_tallies tallies;
    uint64_t energy_mj; /* of all GPUs, from their samples of power */
};

/* Covers the runs that `report` lists. Call wt_gpufl_figures_deinit even if this fails. */
struct wt_error *wt_gpufl_figures_init(struct wt_tape *tape, const struct wt_report *report,
                                       struct wt_gpufl_figures *figures);
void wt_gpufl_figures_deinit(struct wt_gpufl_figures *figures);

#endif
