/* Reads the file of budgets that `check` takes. docs/diff.md describes it. */
#ifndef WT_CLI_BUDGETS_H
#define WT_CLI_BUDGETS_H

#include "profile/budgets.h"

/* A zeroed one is empty. */
struct wt_budgets {
    WT_ARRAY(struct wt_budget) list;
    WT_ARRAY(struct wt_counter_budget) counters;
    WT_ARRAY(char *) patterns;
    enum wt_subject subject; /* of the section being read */
};

/* Deinit it also if this fails. */
struct wt_error *wt_budgets_read(struct wt_budgets *budgets, const char *path);
void wt_budgets_deinit(struct wt_budgets *budgets);

#endif
