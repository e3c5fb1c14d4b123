/* Makes a rollup from a stream's segments. */
#ifndef WT_WAREHOUSE_ROLLUP_H
#define WT_WAREHOUSE_ROLLUP_H

#include "warehouse/survey.h"

/* Start from zero; it may be made again, and free(line.items) releases it. */
struct wt_rollup {
    struct wt_bytes line; /* with its newline */
    uint64_t version;     /* it grows with what the stream holds of the period, and with its cuts */
    bool empty;           /* it is of use only to replace an earlier version */
};

/* The same bytes give the same rollup. It reads only the segments that have rows of the period.
 * `run` is the collector's name for the job, or NULL for the one that it would choose. */
struct wt_error *wt_rollup_make(const struct wt_survey *survey, const char *run, uint64_t period_ns,
                                struct wt_rollup *rollup);

#endif
