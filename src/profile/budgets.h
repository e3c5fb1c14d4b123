/* Holds profiled kernels' counters to limits. */
#ifndef WT_PROFILE_BUDGETS_H
#define WT_PROFILE_BUDGETS_H

#include "analysis/gate.h"

struct wt_counter_budget {
    const char *pattern; /* as --name takes it */
    char counter[160];   /* by our name or the vendor's */
    bool at_least;
    double limit;
};

/* Adds a check for each budget, of the worst measured launch of any kernel that matches. It fails if there is none. */
struct wt_error *wt_gate_hold_to_counters(struct wt_gate *gate, struct wt_tape *tape, const struct wt_filter *filter,
                                          const struct wt_counter_budget *budgets, size_t count);

#endif
