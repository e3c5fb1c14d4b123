#include "analysis/step_scope.h"

#include <string.h>

#include "analysis/census.h"
#include "analysis/families.h"
#include "analysis/match.h"
#include "base/clock.h"
#include "tape/summary.h"

enum { MIN_REPEATS = 3, MANY_REPEATS = 10, HINT_WEIGHT = 4 };

double wt_step_likeness(const struct wt_dictionary *dictionary, const struct wt_repetition *repetition) {
    if (repetition->count < MIN_REPEATS) return 0;
    const char *name = wt_name_text(dictionary, wt_dictionary_scope(dictionary, repetition->scope)->name);
    const bool named = wt_name_suggests_step(name);
    if (!named && !repetition->launching) return 0;
    const bool epoch = (!named && strcasestr(name, "epoch")) ||
                       (repetition->count < MANY_REPEATS && repetition->total_ns / repetition->count >= WT_SECOND);
    return (double)repetition->total_ns * (named ? HINT_WEIGHT : 1) * (repetition->launching ? HINT_WEIGHT : 1) *
           (epoch ? 1 : HINT_WEIGHT);
}

struct survey {
    const struct wt_pass *pass;
    struct wt_families families;
    struct wt_repetition *repetitions; /* by family, summed over the processes */
    uint64_t processes;                /* with ranges */
    uint32_t favourite;                /* once it has launched, no other can win */
};

static bool is_chosen(const struct wt_pass *pass, uint64_t start_ns, uint64_t duration_ns) {
    return start_ns < pass->work_to_ns && start_ns + wt_or_zero(duration_ns) >= pass->from_ns;
}

static void add_repeats(struct survey *survey, uint64_t scope, uint64_t count, uint64_t total_ns) {
    struct wt_repetition *repetition = &survey->repetitions[survey->families.of_scope[scope]];
    wt_sum(&repetition->count, count);
    wt_sum(&repetition->total_ns, total_ns);
}

static void mark_launching(struct survey *survey, uint64_t scope) {
    for (uint32_t family = survey->families.of_scope[scope]; family && !survey->repetitions[family].launching;
         family = survey->families.list.items[family].parent)
        survey->repetitions[family].launching = true;
}

static void see(struct survey *survey, enum wt_kind kind, const void *row) {
    if (kind == WT_KIND_RANGE) {
        const struct wt_range *range = row;
        if (range->duration_ns != WT_ABSENT && is_chosen(survey->pass, range->start_ns, range->duration_ns))
            add_repeats(survey, range->scope, 1, range->duration_ns);
    } else if (wt_kind_is_work(kind)) {
        mark_launching(survey, ((const struct wt_work *)row)->scope);
    } else {
        const struct wt_summary summary = kind == WT_KIND_SUMMARY ? *(const struct wt_summary *)row
                                                                  : wt_summary_of(survey->pass->dictionary, kind, row);
        if (wt_summary_launches(&summary)) mark_launching(survey, summary.scope);
        if (summary.kind == WT_KIND_RANGE && is_chosen(survey->pass, summary.start_ns, summary.duration_ns))
            add_repeats(survey, summary.scope, summary.timed_calls, summary.total_ns);
    }
}

static struct wt_error *read_rows(struct survey *survey, uint64_t kinds) {
    const struct wt_pass *pass = survey->pass;
    const struct wt_scan scan = {
        .kinds = kinds, .from_ns = pass->from_ns, .to_ns = pass->work_to_ns, .streams = pass->chosen_streams};
    struct wt_scan_place place = {0};
    while (!survey->favourite || !survey->repetitions[survey->favourite].launching) {
        struct wt_batch batch;
        struct wt_error *error = wt_tape_next(pass->tape, &scan, &place, &batch);
        if (error || !batch.count) return error;
        const size_t width = wt_schema_of(batch.kind)->width;
        for (size_t i = 0; i < batch.count; i++) see(survey, batch.kind, (const uint64_t *)batch.rows + i * width);
    }
    return NULL;
}

/* 0 if there is none. */
static uint32_t likeliest(const struct survey *survey, bool if_all_launch) {
    uint32_t best = 0;
    double most = 0;
    for (uint32_t family = 1; family < survey->families.list.count; family++) {
        const struct wt_repetition *all = &survey->repetitions[family];
        const struct wt_repetition each = {survey->families.list.items[family].first_scope,
                                           all->count / survey->processes, all->total_ns / survey->processes,
                                           all->launching || if_all_launch};
        const double likeness = wt_step_likeness(survey->pass->dictionary, &each);
        if (likeness <= most || wt_scope_is_of_a_library(survey->pass->dictionary, each.scope)) continue;
        most = likeness;
        best = family;
    }
    return best;
}

/* Whether the family's numbers tell its instances apart, as a step's do and those of a model's layers do not. */
static bool counts_on(const struct survey *survey, uint32_t family) {
    uint64_t scopes = 0;
    for (size_t id = 1; id <= wt_dictionary_count(survey->pass->dictionary, WT_KIND_SCOPE); id++)
        scopes += survey->families.of_scope[id] == family;
    return survey->repetitions[family].count <= scopes * survey->processes;
}

struct wt_error *wt_step_scope_choose(struct wt_pass *pass) {
    struct survey survey = {.pass = pass};
    for (size_t i = 0; i < pass->source_count; i++)
        survey.processes += pass->chosen_streams[i] && pass->sources[i].stream->tallies[WT_KIND_RANGE].rows;
    if (!survey.processes) return NULL;
    if (wt_families_find(&survey.families, pass->dictionary))
        survey.repetitions = calloc(survey.families.list.count, sizeof *survey.repetitions);
    if (!survey.repetitions) {
        wt_families_deinit(&survey.families);
        return wt_error_no_memory();
    }
    struct wt_error *error = read_rows(&survey, WT_KIND_BIT(WT_KIND_RANGE) | WT_KIND_BIT(WT_KIND_SUMMARY));
    if (!error && (survey.favourite = likeliest(&survey, true)))
        error = read_rows(&survey,
                          WT_KIND_BIT(WT_KIND_KERNEL) | WT_KIND_BIT(WT_KIND_GRAPH) | WT_KIND_BIT(WT_KIND_OPERATION));
    const uint32_t step = likeliest(&survey, false);
    pass->step_scope = survey.families.list.items[step].first_scope;
    pass->step_numbers_recur = survey.families.list.items[step].several && !counts_on(&survey, step);
    wt_families_deinit(&survey.families);
    free(survey.repetitions);
    return error;
}
