/* gpufl's text report, for its C++ and Python interfaces alike. */
#ifndef WT_GPUFL_READING_REPORT_H
#define WT_GPUFL_READING_REPORT_H

#include <stdio.h>

#include "analysis/report.h"

/* Reports one session. Of the filter, only `run` may be set. */
struct wt_error *wt_gpufl_report_write(struct wt_tape *tape, const struct wt_filter *filter, size_t top_n, FILE *out);

#endif
