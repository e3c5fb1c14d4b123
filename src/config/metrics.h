/* The hardware counters that `profile` collects unless told otherwise: our name for each, and NVIDIA's.
 *
 * Ours are JSON keys, and never change. A GPU that lacks one leaves it out.
 */
#ifndef WT_CONFIG_METRICS_H
#define WT_CONFIG_METRICS_H

#include "base/common.h"

enum wt_metric_set {
    WT_METRICS_KERNEL = 1,
    WT_METRICS_SCOPE = 2, /* few enough for one pass */
    WT_METRICS_PM = 4,
};

struct wt_known_metric {
    const char *key, *name;
    unsigned sets; /* bits of enum wt_metric_set */
};

/* Ends with a row that has no key. */
extern const struct wt_known_metric wt_known_metrics[];

/* By either of its names. NULL if it is not one of these. */
const struct wt_known_metric *wt_known_metric_find(const char *name);

#endif
