#include "analysis/comparison.h"

#include <math.h>
#include <string.h>

/* A short kernel's time differs by this much between processes, for no fault of its own. */
#define KERNEL_FLOOR_NS 500.0
/* Of all kernel time. */
#define LEAST_SHARE 0.001
/* Where there are too few samples to rule chance out, a change of this size still counts. */
#define UNSAMPLED_TOLERANCE 0.25

/* How many standard errors chance gives about once in a thousand: Student's t, for two runs of so many samples. */
static double reach_of(unsigned samples) { return samples == 2 ? 22.3 : samples == 3 ? 7.2 : 3.2 + 8.0 / samples; }

/* A few outliers in either run spoil its mean, and must not hide a shift in all the rest. But what recurs every tenth
 * step is an outlier among small batches and the rule among large ones, so only batches of like size have medians that
 * compare. */
static bool judge_by_medians(struct wt_shift *change, unsigned samples, double tolerance, double floor) {
    struct wt_amount *a = &change->before, *b = &change->after;
    if (samples < WT_ENOUGH_SAMPLES || fmax(a->sample_size, b->sample_size) > 2 * fmin(a->sample_size, b->sample_size))
        return false;
    const double noise = reach_of(samples) * hypot(a->robust_error, b->robust_error);
    const double shift = b->median - a->median, difference = wt_shift_difference(change);
    if (fabs(shift) <= fmax(noise, fmax(floor, tolerance * a->median))) return false;
    change->noise = noise;
    /* The means stay if they tell the same. */
    if (shift * difference > 0 && fabs(difference) > fmax(noise, fmax(floor, tolerance * a->mean))) return true;
    a->mean = a->median;
    b->mean = b->median;
    change->by_medians = true;
    return true;
}

static bool exceeds_noise(struct wt_shift *change, double tolerance, double floor) {
    const struct wt_amount *a = &change->before, *b = &change->after;
    const unsigned samples = (unsigned)wt_min(a->samples, b->samples);
    const double difference = fabs(wt_shift_difference(change));
    if (samples > 1) change->noise = reach_of(samples) * hypot(a->error, b->error);
    if (samples > 1 && difference > change->noise) return true;
    if (samples < WT_ENOUGH_SAMPLES && difference > UNSAMPLED_TOLERANCE * a->mean) {
        change->noise = -1;
        return true;
    }
    return judge_by_medians(change, samples, tolerance, floor);
}

void wt_shift_judge(struct wt_shift *change, double tolerance, double floor) {
    change->noise = -1;
    change->verdict = WT_TREND_UNMEASURED;
    if (!change->before.known || !change->after.known) return;
    const bool real = exceeds_noise(change, tolerance, floor);
    const double difference = wt_shift_difference(change), least = fmax(floor, tolerance * change->before.mean);
    change->verdict = fabs(difference) <= least ? WT_TREND_SAME
                      : !real                   ? WT_TREND_UNCLEAR
                      : difference > 0          ? WT_TREND_MORE
                                                : WT_TREND_LESS;
}

static double kernel_floor(const struct wt_shift *change) {
    return KERNEL_FLOOR_NS * fmin(change->before.calls, change->after.calls);
}

static int compare_changes(const void *left, const void *right) {
    const struct wt_shift *a = left, *b = right;
    const double first = fabs(wt_shift_difference(a)), second = fabs(wt_shift_difference(b));
    if (wt_trend_is_real(a->verdict) != wt_trend_is_real(b->verdict)) return wt_trend_is_real(a->verdict) ? -1 : 1;
    return first != second ? (first < second) - (first > second) : strcmp(a->name, b->name);
}

static struct wt_shift alone(const struct wt_digest_entry *entry, enum wt_trend verdict) {
    struct wt_shift change = {entry->name, entry->symbol, entry->wavers, {.known = true}, {.known = true},
                              -1,          verdict,       false};
    *(verdict == WT_TREND_NEW ? &change.after : &change.before) = entry->time;
    return change;
}

static struct wt_shift paired(const struct wt_comparison *comparison, const struct wt_digest_entry *before,
                              const struct wt_digest_entry *after) {
    struct wt_shift change = alone(after, WT_TREND_NEW);
    change.before = before->time;
    const double least_ns = LEAST_SHARE * comparison->before->totals[WT_MEASURE_KERNEL_TIME].mean;
    wt_shift_judge(&change, comparison->tolerance, fmax(least_ns, kernel_floor(&change)));
    return change;
}

static bool join(const struct wt_comparison *comparison, const struct wt_digest_entries *before,
                 const struct wt_digest_entries *after, struct wt_shifts *changes) {
    for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
        const int order = i == before->count  ? 1
                          : j == after->count ? -1
                                              : strcmp(before->items[i].name, after->items[j].name);
        const struct wt_shift change = order < 0   ? alone(&before->items[i], WT_TREND_GONE)
                                       : order > 0 ? alone(&after->items[j], WT_TREND_NEW)
                                                   : paired(comparison, &before->items[i], &after->items[j]);
        if (!WT_PUSH(changes, change)) return false;
        i += order <= 0;
        j += order >= 0;
    }
    WT_SORT(changes, compare_changes);
    return true;
}

const char *wt_digest_gpu(const struct wt_digest *digest) {
    for (size_t i = 0; i < digest->report->devices.count; i++)
        if (digest->report->devices.items[i].used) return digest->report->devices.items[i].name;
    return NULL;
}

static struct wt_error *digest(struct wt_tape *tape, const char *name, const struct wt_digest_query *query,
                               struct wt_digest **result) {
    wt_digest_destroy(*result);
    struct wt_error *cause = wt_digest_create(tape, query, result);
    if (!cause && !(*result)->kernels.count)
        cause =
            wt_error_new(WT_ERROR_NOT_FOUND,
                         "no kernel was traced%s, so there is nothing to compare; `warptape report` says what it holds",
                         (*result)->basis     ? " inside its steps"
                         : (*result)->partial ? " in a window"
                                              : "");
    if (!cause || cause->code == WT_ERROR_NO_MEMORY) return cause;
    struct wt_error *error = wt_error_new(cause->code, "%s: %s", name, cause->message);
    wt_error_free(cause);
    return error;
}

static struct wt_error *digest_both(struct wt_comparison *comparison, struct wt_tape *const tapes[2],
                                    const char *const names[2], const struct wt_digest_query *query) {
    struct wt_error *error = digest(tapes[0], names[0], query, &comparison->before);
    return error ? error : digest(tapes[1], names[1], query, &comparison->after);
}

struct wt_error *wt_comparison_init(struct wt_comparison *comparison, struct wt_tape *const tapes[2],
                                    const char *const names[2], const struct wt_digest_query *query, double tolerance) {
    *comparison = (struct wt_comparison){.tolerance = tolerance};
    struct wt_error *error = digest_both(comparison, tapes, names, query);
    if (error) return error;
    comparison->steps_differ = comparison->before->basis != comparison->after->basis ||
                               wt_compare_texts(comparison->before->step_scope, comparison->after->step_scope) != 0;
    if (comparison->steps_differ &&
        (error = digest_both(comparison, tapes, names, &(struct wt_digest_query){query->filter, true, NULL})))
        return error;
    const struct wt_digest *before = comparison->before, *after = comparison->after;
    comparison->gpus_differ =
        wt_digest_gpu(before) && wt_digest_gpu(after) && strcmp(wt_digest_gpu(before), wt_digest_gpu(after)) != 0;
    for (int measure = 0; measure < WT_MEASURE_COUNT; measure++) {
        const struct wt_measure_facts *facts = &wt_measures[measure];
        struct wt_shift *change = &comparison->totals[measure];
        *change = (struct wt_shift){.name = facts->label,
                                    .symbol = facts->key,
                                    .wavers = facts->wavers,
                                    .before = before->totals[measure],
                                    .after = after->totals[measure]};
        wt_shift_judge(change, tolerance, measure == WT_MEASURE_KERNEL_TIME ? kernel_floor(change) : 0);
    }
    const bool joined = join(comparison, &before->kernels, &after->kernels, &comparison->kernels) &&
                        join(comparison, &before->scopes, &after->scopes, &comparison->scopes);
    return joined ? NULL : wt_error_no_memory();
}

void wt_comparison_deinit(struct wt_comparison *comparison) {
    wt_digest_destroy(comparison->before);
    wt_digest_destroy(comparison->after);
    free(comparison->kernels.items);
    free(comparison->scopes.items);
}
