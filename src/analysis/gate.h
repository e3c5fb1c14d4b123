/* Holds a run to a baseline and to budgets. */
#ifndef WT_ANALYSIS_GATE_H
#define WT_ANALYSIS_GATE_H

#include "analysis/comparison.h"
#include "base/units.h"

enum wt_subject { WT_OF_RUN, WT_OF_KERNEL, WT_OF_SCOPE };

struct wt_budget {
    enum wt_subject subject;
    const char *pattern; /* as --name or --scope takes it */
    enum wt_measure measure;
    uint64_t limit;
    bool per_step;
};

enum wt_standard { WT_AGAINST_TAPE /* it must be whole */, WT_AGAINST_BASELINE, WT_AGAINST_BUDGET };

struct wt_check {
    enum wt_standard standard;
    enum wt_subject subject;
    const char *name; /* of the kernel, the scope or the tape */
    enum wt_measure measure;
    bool passed, per_step;
    bool measured;
    double value, reference; /* the baseline's, or the limit */
    const char *remark;      /* on the figures; may be NULL */
    char *trouble;           /* why it could not hold; else NULL */
    bool skipped;            /* it could not be made, which is no failure */
    /* Of a binary or a counter, in place of the measure. Its `trouble` is the outcome, also if it passed. */
    struct {
        const char *key, *label;
        struct wt_figure arch; /* may be empty */
    } build;
};

/* A zeroed one is empty. It points into what it was given. */
struct wt_gate {
    WT_ARRAY(struct wt_check) checks;
    size_t failures, skipped;
};

/* These are false when out of memory. */

/* `trouble` is copied, and may be NULL. */
bool wt_gate_add(struct wt_gate *gate, struct wt_check check, const char *trouble);
/* What was lost or cut off could hide anything. */
bool wt_gate_hold_tape(struct wt_gate *gate, const char *name, const struct wt_digest *digest);
/* What wavers is held only if `time_tolerance` is not negative. */
bool wt_gate_hold_to_baseline(struct wt_gate *gate, const struct wt_comparison *comparison, double time_tolerance);
struct wt_error *wt_gate_hold_to_budgets(struct wt_gate *gate, struct wt_tape *tape,
                                         const struct wt_digest_query *query, const struct wt_budget *budgets,
                                         size_t count);
void wt_gate_deinit(struct wt_gate *gate);

#endif
