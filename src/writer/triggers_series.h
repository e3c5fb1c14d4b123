/* Holds measurements against a rule, and against the running median of those like them. */
#ifndef WT_WRITER_TRIGGERS_SERIES_H
#define WT_WRITER_TRIGGERS_SERIES_H

#include "config/rules.h"

enum { WT_MAX_SERIES = 256, WT_BASELINE_SAMPLES = 64 };

struct wt_observation {
    enum wt_metric metric;
    uint64_t subject; /* tells one kind of step, one counter or one GPU from another */
    uint64_t work;    /* of a step: its launches, copies and memsets */
    uint64_t start_ns, end_ns;
    double value;
};

struct wt_judged_series {
    const struct wt_rule *rule;
    uint64_t subject, work, used_ns;
    uint64_t breach_ns; /* since when every measurement has met the rule; 0 if the last did not */
    double excess;      /* their distances from the median, summed */
    uint64_t learned, next_lesson_ns;
    double median;
};

/* A zeroed one is empty. When it is full, the series that was used longest ago makes room. */
struct wt_series_table {
    struct wt_judged_series series[WT_MAX_SERIES];
    double samples[WT_MAX_SERIES][WT_BASELINE_SAMPLES]; /* apart, so that a search stays in the cache */
    size_t count;
};

/* True if the rule is met, and has been for as long as it asks. A relative rule then gives the median it went by. */
bool wt_series_judge(struct wt_series_table *table, const struct wt_rule *rule,
                     const struct wt_observation *measurement, double *median);
/* After a gap in the measurements, no rule has held throughout. */
void wt_series_interrupt(struct wt_series_table *table);

#endif
