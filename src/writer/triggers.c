#include "writer/triggers.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "writer/triggers_steps.h"

/* After a window or a pause, the job is still flushing and catching up. */
#define SETTLE_NS WT_SECOND
#define RATE_PERIOD_NS WT_SECOND
/* A longer gap between launches that we did not sit through is a step of the clock, or a suspended host. */
#define MAX_RATE_GAP_NS (60 * WT_SECOND)
enum { SUBJECT_BYTES = 80 };

#define FOR_ROWS(type, row, builder, kind)                                                                             \
    for (const struct type *(row) = (const void *)(builder)->rows[kind].items,                                         \
                           *row##_end = (row) ? (row) + (builder)->rows[kind].count / sizeof *(row) : NULL;            \
         (row) != row##_end; (row)++)

struct wt_triggers {
    struct wt_window_policy policy;
    struct wt_board *board;
    struct wt_rules rules;
    struct wt_series_table series;
    struct wt_steps steps;
    uint64_t metrics; /* a bit for each that a rule is about */

    uint64_t next_scheduled_ns;
    uint64_t warm_ns, settled_ns; /* what starts before either is ignored; warm_ns is absent until the first launch */
    uint64_t cooled_ns;
    uint64_t windows;  /* the board's count, as last seen */
    bool rule_is_open; /* the window that a rule asked for has not been seen to close */
    uint64_t rate_start_ns, rate_launches;
    uint64_t lost, lost_ns; /* records so far, and when that was last seen to grow */

    bool may_fire;
    char reason[WT_REASON_BYTES];
};

static struct wt_figure format_value(enum wt_metric metric, double value) {
    if (metric == WT_METRIC_STEP) return wt_format_duration((uint64_t)value);
    if (metric == WT_METRIC_LAUNCH_RATE) return wt_format_count((uint64_t)value);
    struct wt_figure figure = {"nan"};
    if (!isnan(value))
        snprintf(figure.text, sizeof figure.text, "%g%s", value, metric == WT_METRIC_UTILIZATION ? "%" : "");
    return figure;
}

static void explain(struct wt_triggers *triggers, const struct wt_rule *rule, const char *subject, double value,
                    double median) {
    char comparison[80] = "";
    if (rule->relative)
        snprintf(comparison, sizeof comparison, ", %.3gx the median of %s", value / median,
                 format_value(rule->metric, median).text);
    snprintf(triggers->reason, sizeof triggers->reason, "%s: %.*s %s %s%s", rule->text, SUBJECT_BYTES, subject,
             rule->metric == WT_METRIC_STEP ? "took" : "was", format_value(rule->metric, value).text, comparison);
    triggers->may_fire = false;
}

/* The first of the rules that fires, or NULL. All of them learn. */
static const struct wt_rule *judge(struct wt_triggers *triggers, uint64_t rules,
                                   const struct wt_observation *measurement, double *median) {
    if (measurement->start_ns < wt_max(triggers->warm_ns, triggers->settled_ns)) return NULL;
    /* Across lost records, launches would seem fewer and steps longer than they were. */
    const bool needs_all = measurement->metric == WT_METRIC_STEP || measurement->metric == WT_METRIC_LAUNCH_RATE;
    if (needs_all && measurement->start_ns < triggers->lost_ns) return NULL;
    const struct wt_rule *fired = NULL;
    for (size_t i = 0; i < triggers->rules.count; i++) {
        const struct wt_rule *rule = &triggers->rules.items[i];
        double own_median;
        if (!(rules >> i & 1) || rule->metric != measurement->metric) continue;
        if (!wt_series_judge(&triggers->series, rule, measurement, &own_median) || fired) continue;
        fired = rule;
        *median = own_median;
    }
    return triggers->may_fire ? fired : NULL;
}

static void measure(struct wt_triggers *triggers, uint64_t rules, const char *subject,
                    const struct wt_observation *measurement) {
    double median = 0;
    const struct wt_rule *rule = judge(triggers, rules, measurement, &median);
    if (rule) explain(triggers, rule, subject, measurement->value, median);
}

static void measure_step(void *context, const struct wt_step *step) {
    struct wt_triggers *triggers = context;
    double median = 0;
    const struct wt_rule *rule = judge(triggers, step->rules, &step->measurement, &median);
    if (!rule) return;
    char buffer[SUBJECT_BYTES];
    snprintf(buffer, sizeof buffer, "a round of graph %" PRIu64, step->graph);
    explain(triggers, rule,
            step->graph ? buffer : wt_steps_path(triggers->steps.dictionary, step->scope, buffer, sizeof buffer),
            step->measurement.value, median);
}

static void measure_rate_until(struct wt_triggers *triggers, uint64_t time_ns) {
    if (time_ns > triggers->rate_start_ns + MAX_RATE_GAP_NS || time_ns + MAX_RATE_GAP_NS < triggers->rate_start_ns) {
        triggers->rate_start_ns = time_ns;
        triggers->rate_launches = 0;
    }
    for (; triggers->rate_start_ns + RATE_PERIOD_NS <= time_ns; triggers->rate_start_ns += RATE_PERIOD_NS) {
        measure(triggers, UINT64_MAX, "the number of launches in a second",
                &(struct wt_observation){.metric = WT_METRIC_LAUNCH_RATE,
                                         .start_ns = triggers->rate_start_ns,
                                         .end_ns = triggers->rate_start_ns + RATE_PERIOD_NS,
                                         .value = (double)triggers->rate_launches});
        triggers->rate_launches = 0;
    }
}

static void count_launches(struct wt_triggers *triggers, const struct wt_builder *builder, uint64_t now_ns) {
    uint64_t latest_ns = 0;
    FOR_ROWS(wt_operation, row, builder, WT_KIND_OPERATION) {
        latest_ns = wt_max(latest_ns, row->start_ns);
        const bool is_launch = row->category == WT_CATEGORY_LAUNCH || row->category == WT_CATEGORY_GRAPH_LAUNCH;
        if (!is_launch || row->captured || row->result) continue;
        if (triggers->warm_ns == WT_ABSENT)
            triggers->warm_ns = (triggers->rate_start_ns = row->start_ns) + triggers->policy.warm_up_ns;
        measure_rate_until(triggers, row->start_ns);
        triggers->rate_launches++;
    }
    /* By the rows' own times while there are any, so that a writer that lags does not take the job for slow. */
    if (triggers->warm_ns != WT_ABSENT)
        measure_rate_until(triggers, latest_ns ? latest_ns : now_ns - RATE_PERIOD_NS / 2);
}

static void measure_utilization(struct wt_triggers *triggers, const struct wt_builder *builder) {
    FOR_ROWS(wt_gpu_sample, row, builder, WT_KIND_GPU_SAMPLE) {
        if (row->utilization_percent == WT_ABSENT) continue;
        char subject[SUBJECT_BYTES];
        snprintf(subject, sizeof subject, "the utilization of GPU %" PRIu64, row->device);
        measure(triggers, UINT64_MAX, subject,
                &(struct wt_observation){WT_METRIC_UTILIZATION, row->device, 0, row->time_ns, row->time_ns,
                                         (double)row->utilization_percent});
    }
}

static void measure_counters(struct wt_triggers *triggers, const struct wt_builder *builder) {
    FOR_ROWS(wt_counter, row, builder, WT_KIND_COUNTER) {
        const char *name = wt_dictionary_string(&builder->dictionary, row->name);
        uint64_t rules = 0;
        for (size_t i = 0; i < triggers->rules.count; i++) {
            const char *pattern = triggers->rules.items[i].name;
            rules |= (uint64_t)(strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0) << i;
        }
        struct wt_observation measurement = {
            WT_METRIC_COUNTER, wt_hash_bytes(name, strlen(name)), 0, row->time_ns, row->time_ns, 0};
        memcpy(&measurement.value, &row->value, sizeof measurement.value);
        measure(triggers, rules, name, &measurement);
    }
}

static void disturb(struct wt_triggers *triggers, uint64_t time_ns) {
    if (time_ns + SETTLE_NS <= triggers->settled_ns) return;
    triggers->settled_ns = time_ns + SETTLE_NS;
    wt_series_interrupt(&triggers->series);
}

/* Returns whether a window or a pause is on now. */
static bool follow_windows(struct wt_triggers *triggers, const struct wt_builder *builder, uint64_t now_ns) {
    /* An order counts from when it is given: loading CUPTI for the first window slows the job for seconds. */
    const bool ordered = atomic_load(&triggers->board->order.posted) != atomic_load(&triggers->board->order.done),
               tracing = ordered || atomic_load(&triggers->board->tracing),
               busy = tracing || atomic_load(&triggers->board->paused);
    const uint64_t windows = atomic_load(&triggers->board->windows);
    if (busy || windows != triggers->windows) disturb(triggers, now_ns);
    /* Also a pause that came and went between two calls, and the moment at which a window closed. */
    FOR_ROWS(wt_tracing, row, builder, WT_KIND_TRACING) {
        if (row->time_ns > triggers->warm_ns) disturb(triggers, row->time_ns);
    }
    /* CUPTI stays attached from the first window on, so what was learned before it no longer holds. */
    if (windows && !triggers->windows) triggers->series.count = 0;
    if (triggers->rule_is_open) triggers->cooled_ns = now_ns + triggers->policy.cooldown_ns;
    if (!tracing && (windows != triggers->windows || now_ns >= triggers->settled_ns)) triggers->rule_is_open = false;
    if (!tracing) triggers->windows = windows;
    return busy;
}

static bool apply_rules(struct wt_triggers *triggers, const struct wt_builder *builder, uint64_t now_ns) {
    if (atomic_load(&triggers->board->rule_windows) >= triggers->policy.max_windows) return false;
    triggers->may_fire = now_ns >= triggers->cooled_ns;
    count_launches(triggers, builder, now_ns);
    if (triggers->metrics >> WT_METRIC_STEP & 1) wt_steps_find(&triggers->steps, builder);
    if (triggers->metrics >> WT_METRIC_COUNTER & 1) measure_counters(triggers, builder);
    if (triggers->metrics >> WT_METRIC_UTILIZATION & 1) measure_utilization(triggers, builder);
    if (!*triggers->reason) return false;
    atomic_fetch_add(&triggers->board->rule_windows, 1);
    triggers->rule_is_open = true;
    disturb(triggers, now_ns);
    return true;
}

/* Turns that were missed are not made up for. */
static bool is_scheduled(struct wt_triggers *triggers, uint64_t now_ns) {
    const uint64_t every_ns = triggers->policy.every_ns;
    if (!every_ns) return false;
    triggers->next_scheduled_ns = wt_min(triggers->next_scheduled_ns, now_ns + every_ns); /* the clock may step back */
    if (now_ns < triggers->next_scheduled_ns) return false;
    triggers->next_scheduled_ns += ((now_ns - triggers->next_scheduled_ns) / every_ns + 1) * every_ns;
    return true;
}

const char *wt_triggers_observe(struct wt_triggers *triggers, const struct wt_builder *builder, uint64_t lost,
                                uint64_t now_ns) {
    if (lost != triggers->lost) triggers->lost_ns = now_ns;
    triggers->lost = lost;
    *triggers->reason = '\0';
    const bool busy = follow_windows(triggers, builder, now_ns), scheduled = is_scheduled(triggers, now_ns);
    if (triggers->rules.count && apply_rules(triggers, builder, now_ns)) return triggers->reason;
    if (busy || !scheduled) return NULL;
    snprintf(triggers->reason, sizeof triggers->reason, "schedule: every %s",
             wt_format_duration(triggers->policy.every_ns).text);
    return triggers->reason;
}

struct wt_triggers *wt_triggers_create(const struct wt_window_policy *policy, struct wt_board *board,
                                       uint64_t start_ns) {
    struct wt_triggers *triggers = policy->every_ns || *policy->rules ? wt_allocate(1, sizeof *triggers) : NULL;
    if (!triggers) return NULL;
    triggers->policy = *policy;
    triggers->policy.rules[WT_RULES_BYTES - 1] = '\0';
    /* The job has checked them. */
    struct wt_error *error = wt_rules_parse(triggers->policy.rules, "", &triggers->rules);
    if (error) triggers->rules.count = 0;
    wt_error_free(error);
    for (size_t i = 0; i < triggers->rules.count; i++) triggers->metrics |= 1U << triggers->rules.items[i].metric;
    triggers->board = board;
    triggers->steps.rules = &triggers->rules;
    triggers->steps.visit = measure_step;
    triggers->steps.context = triggers;
    triggers->next_scheduled_ns = start_ns + policy->every_ns;
    triggers->warm_ns = WT_ABSENT;
    triggers->windows = atomic_load(&board->windows);
    /* A writer that takes over does not know when the last rule fired. */
    if (atomic_load(&board->rule_windows)) triggers->cooled_ns = start_ns + policy->cooldown_ns;
    return triggers;
}

void wt_triggers_destroy(struct wt_triggers *triggers) {
    if (triggers) wt_steps_deinit(&triggers->steps);
    free(triggers);
}
