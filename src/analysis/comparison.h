/* What changed from one run to another, and whether that is more than noise. docs/diff.md gives the method. */
#ifndef WT_ANALYSIS_COMPARISON_H
#define WT_ANALYSIS_COMPARISON_H

#include "analysis/digest.h"

#define WT_DEFAULT_TOLERANCE 0.05

enum wt_trend {
    WT_TREND_UNMEASURED, /* on one side or both */
    WT_TREND_SAME,
    WT_TREND_UNCLEAR, /* beyond the tolerance, but within the noise */
    WT_TREND_MORE,
    WT_TREND_LESS,
    WT_TREND_NEW,
    WT_TREND_GONE,
    WT_TREND_COUNT
};

struct wt_shift {
    const char *name, *symbol;
    bool wavers;
    struct wt_amount before, after;
    double noise; /* a difference that chance may give; negative if that is not known */
    enum wt_trend verdict;
    bool by_medians; /* outliers spoiled the means, so the medians have taken their place */
};

struct wt_shifts {
    struct wt_shift *items; /* real ones first, and then by the size of the difference */
    size_t count, capacity;
};

struct wt_comparison {
    struct wt_digest *before, *after;
    double tolerance;
    bool steps_differ; /* only one has steps, or they are of different sorts, so whole runs are compared */
    bool gpus_differ;
    struct wt_shift totals[WT_MEASURE_COUNT];
    struct wt_shifts kernels, scopes;
};

/* `names` say in an error which tape it is about. Deinit it also if this fails. */
struct wt_error *wt_comparison_init(struct wt_comparison *comparison, struct wt_tape *const tapes[2],
                                    const char *const names[2], const struct wt_digest_query *query, double tolerance);
/* Accepts a zeroed one. */
void wt_comparison_deinit(struct wt_comparison *comparison);

/* With another tolerance than the comparison's. `floor` is a difference too small to count. */
void wt_shift_judge(struct wt_shift *change, double tolerance, double floor);

static inline double wt_shift_difference(const struct wt_shift *change) {
    return change->after.mean - change->before.mean;
}

static inline bool wt_trend_is_real(enum wt_trend verdict) { return verdict >= WT_TREND_MORE; }

/* The model of the first GPU that did work, or NULL. */
const char *wt_digest_gpu(const struct wt_digest *digest);

#endif
