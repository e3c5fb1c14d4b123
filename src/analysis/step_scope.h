/* Which repeating scope is the step of a program that marks none. Reports, findings and comparisons all ask here. */
#ifndef WT_ANALYSIS_STEP_SCOPE_H
#define WT_ANALYSIS_STEP_SCOPE_H

#include "analysis/pass.h"

/* What one process did in a family of scopes. */
struct wt_repetition {
    uint64_t scope; /* any of them */
    uint64_t count, total_ns;
    bool launching;
};

/* The highest is the step, and 0 cannot be. */
double wt_step_likeness(const struct wt_dictionary *dictionary, const struct wt_repetition *repetition);

/* Sets the pass's `step_scope` for its chosen streams and period, by reading their ranges. */
struct wt_error *wt_step_scope_choose(struct wt_pass *pass);

#endif
