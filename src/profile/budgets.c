#include "profile/budgets.h"

#include <math.h>
#include <stdio.h>

#include "analysis/match.h"
#include "profile/profile.h"

static bool hold(struct wt_gate *gate, const struct wt_profile *profile, const struct wt_counter_budget *budget) {
    struct wt_check check = {.standard = WT_AGAINST_BUDGET,
                             .subject = WT_OF_KERNEL,
                             .name = budget->pattern,
                             .value = NAN,
                             .reference = budget->limit,
                             .build = {.key = budget->counter, .label = budget->counter}};
    if (!profile) return wt_gate_add(gate, check, "the recording has no counters; make it with `warptape profile`");
    bool launched = false;
    for (size_t i = 0; i < profile->kernels.count; i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        for (size_t j = 0;
             j < kernel->measurements.count && wt_match_kernel(budget->pattern, kernel->name, kernel->symbol); j++) {
            if (kernel->measurements.items[j].unequal) return wt_gate_add(gate, check, WT_UNEQUAL_PASSES);
            launched |= kernel->measurements.items[j].counters.count;
            check.value = (budget->at_least ? fmin : fmax)(
                check.value, wt_profile_value(&kernel->measurements.items[j], budget->counter));
        }
    }
    if (isnan(check.value))
        return wt_gate_add(gate, check,
                           launched ? "it has no such counter; `warptape report --json` lists those that it has"
                                    : "no such kernel was measured; name it with --kernel when profiling");
    check.measured = true;
    check.passed = budget->at_least ? check.value >= check.reference : check.value <= check.reference;
    char outcome[128];
    snprintf(outcome, sizeof outcome, "%.12g against a budget of at %s %.12g", check.value,
             budget->at_least ? "least" : "most", check.reference);
    return wt_gate_add(gate, check, outcome);
}

struct wt_error *wt_gate_hold_to_counters(struct wt_gate *gate, struct wt_tape *tape, const struct wt_filter *filter,
                                          const struct wt_counter_budget *budgets, size_t count) {
    struct wt_report *report = NULL;
    struct wt_error *error = count ? wt_profiled_report_create(tape, filter, NULL, &report) : NULL;
    for (size_t i = 0; !error && i < count; i++)
        if (!hold(gate, report->profile, &budgets[i])) error = wt_error_no_memory();
    wt_report_destroy(report);
    return error;
}
