#include "writer/triggers_series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* A full baseline takes a sample this seldom, so that it spans seconds even where steps take microseconds. */
#define LESSON_PERIOD_NS (250 * WT_MS)
/* What steps in a row must lose between them. Less is the jitter of any host. */
#define LEAST_EXCESS_NS (2 * WT_MS)
enum { LEAST_SAMPLES = 10, WORK_SLACK = 2, WORK_SLACK_DIVISOR = 10 };

static bool is_like(const struct wt_judged_series *series, const struct wt_rule *rule,
                    const struct wt_observation *measurement) {
    if (series->rule != rule || series->subject != measurement->subject) return false;
    const uint64_t difference = wt_max(series->work, measurement->work) - wt_min(series->work, measurement->work);
    return !rule->relative || difference <= wt_max(WORK_SLACK, series->work / WORK_SLACK_DIVISOR);
}

static struct wt_judged_series *find_series(struct wt_series_table *table, const struct wt_rule *rule,
                                            const struct wt_observation *measurement) {
    struct wt_judged_series *found = NULL, *oldest = table->series;
    for (struct wt_judged_series *series = table->series; series < table->series + table->count; series++) {
        if (is_like(series, rule, measurement) && (!found || series->learned > found->learned)) found = series;
        if (series->used_ns < oldest->used_ns) oldest = series;
    }
    if (!found) {
        found = table->count < WT_MAX_SERIES ? &table->series[table->count++] : oldest;
        *found = (struct wt_judged_series){.rule = rule, .subject = measurement->subject, .work = measurement->work};
    }
    found->used_ns = measurement->end_ns;
    return found;
}

static int compare_values(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void learn(struct wt_judged_series *series, double *samples, const struct wt_observation *measurement) {
    /* By its start: picking the step that spans a moment would favor long ones. */
    if (series->learned >= WT_BASELINE_SAMPLES && measurement->start_ns < series->next_lesson_ns) return;
    series->next_lesson_ns = measurement->start_ns + LESSON_PERIOD_NS;
    samples[series->learned++ % WT_BASELINE_SAMPLES] = measurement->value;
    double sorted[WT_BASELINE_SAMPLES];
    const size_t count = wt_min(series->learned, WT_BASELINE_SAMPLES);
    memcpy(sorted, samples, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_values);
    series->median = sorted[(count - 1) / 2] / 2 + sorted[count / 2] / 2;
}

static bool meets(const struct wt_rule *rule, const struct wt_judged_series *series, double value) {
    if (rule->relative && (series->learned < LEAST_SAMPLES || series->median <= 0)) return false;
    const double limit = rule->relative ? rule->threshold * series->median : rule->threshold;
    switch (rule->comparison) {
    case WT_ABOVE: return value > limit;
    case WT_AT_LEAST: return value >= limit;
    case WT_BELOW: return value < limit;
    case WT_AT_MOST: return value <= limit;
    default: return !isfinite(value);
    }
}

bool wt_series_judge(struct wt_series_table *table, const struct wt_rule *rule,
                     const struct wt_observation *measurement, double *median) {
    struct wt_judged_series *series = find_series(table, rule, measurement);
    *median = series->median;
    bool held = false;
    if (meets(rule, series, measurement->value)) {
        if (!series->breach_ns) series->breach_ns = measurement->start_ns, series->excess = 0;
        series->excess += fabs(measurement->value - series->median);
        const bool jitter = rule->relative && rule->metric == WT_METRIC_STEP && series->excess < LEAST_EXCESS_NS;
        held = !jitter && measurement->end_ns >= series->breach_ns + rule->hold_ns;
        /* The median must not follow a change that the rule is still timing. */
        if (!held) return false;
    } else {
        series->breach_ns = 0;
    }
    if (rule->relative && isfinite(measurement->value))
        learn(series, table->samples[series - table->series], measurement);
    return held;
}

void wt_series_interrupt(struct wt_series_table *table) {
    for (size_t i = 0; i < table->count; i++) table->series[i].breach_ns = 0;
}
