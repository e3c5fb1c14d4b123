/* The rules that open trace windows, as docs/control.md describes them. Needs only libc, and no locale. */
#ifndef WT_CONFIG_RULES_H
#define WT_CONFIG_RULES_H

#include "base/error.h"

enum { WT_MAX_RULES = 16, WT_RULE_TEXT_BYTES = 128 };

enum wt_metric { WT_METRIC_STEP, WT_METRIC_LAUNCH_RATE, WT_METRIC_UTILIZATION, WT_METRIC_COUNTER, WT_METRIC_COUNT };

enum wt_relation { WT_ABOVE, WT_AT_LEAST, WT_BELOW, WT_AT_MOST, WT_NOT_FINITE };

struct wt_rule {
    char text[WT_RULE_TEXT_BYTES]; /* as it was written */
    char name[WT_RULE_TEXT_BYTES]; /* of the scope or counter; empty without one */
    enum wt_metric metric;
    enum wt_relation comparison;
    bool relative;    /* `threshold` is a factor of the median */
    double threshold; /* otherwise in nanoseconds, launches a second, percent, or the counter's own unit */
    uint64_t hold_ns;
};

struct wt_rules {
    struct wt_rule items[WT_MAX_RULES];
    size_t count;
};

/* Rules are separated by ';'. `origin` is "--rule", "WARPTAPE_RULE" or "file:line: rule". An error shows the rule, with
 * a caret under the mistake. */
struct wt_error *wt_rules_parse(const char *text, const char *origin, struct wt_rules *rules);
struct wt_error *wt_rules_check(const char *text, const char *origin);

#endif
