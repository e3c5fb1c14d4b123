#include "warehouse/rollup.h"

#include "analysis/pass.h"
#include "warehouse/draft.h"

enum { RECORD_BITS = 44 }; /* of a version; the stream's cuts are above them */

static const char *label(const struct wt_draft *draft, const char *key) {
    return wt_tape_label(draft->tape, draft->stream, key);
}

static bool is_monitor(const struct wt_draft *draft) { return wt_compare_texts(label(draft, "mode"), "monitor") == 0; }

static uint64_t untraced_of(const struct wt_report *report) {
    uint64_t untraced_ns = WT_ABSENT;
    for (size_t i = 0; i < report->untraced.count; i++)
        if (report->untraced.items[i].kind != WT_UNTRACED_WATCHED)
            wt_sum(&untraced_ns, report->untraced.items[i].duration_ns);
    return untraced_ns;
}

/* Segments that were not opened look evicted. */
static uint64_t lost_of(const struct wt_draft *draft, const struct wt_report *report) {
    const bool all_seen = draft->stream->watched ? draft->opened.all : draft->opened.oldest;
    uint64_t lost = 0;
    for (size_t i = 0; i < report->losses.count; i++)
        if (all_seen || strcmp(report->losses.items[i].reason, "evicted") != 0)
            wt_sum(&lost, report->losses.items[i].count);
    return lost;
}

static const char *model_of(const struct wt_report *report) {
    const char *model = report->devices.count ? report->devices.items->name : NULL;
    for (size_t i = 1; i < report->devices.count; i++)
        if (wt_compare_texts(model, report->devices.items[i].name) != 0) return NULL;
    return model;
}

static void add_steps(struct wt_draft *draft, const struct wt_report *report) {
    for (size_t i = 0; i < report->steps.count; i++) {
        const struct wt_report_steps *steps = &report->steps.items[i];
        if (!steps->count || steps->mean_ns == WT_ABSENT) continue;
        wt_draft_text(draft, WT_STEPS_NAME, steps->name ? steps->name : steps->scope ? steps->scope : "(graph launch)");
        wt_draft_number(draft, WT_STEPS_COUNT, steps->count);
        wt_draft_number(draft, WT_STEPS_TOTAL_NS, wt_product(steps->count, steps->mean_ns));
        wt_draft_number(draft, WT_STEPS_TYPICAL_NS, steps->typical_ns);
        wt_draft_number(draft, WT_STEPS_MAX_NS, steps->max_ns);
    }
}

static void add_findings(struct wt_draft *draft, const struct wt_report *report) {
    for (size_t i = 0; i < report->findings.list.count; i++) {
        const struct wt_report_finding *finding = &report->findings.list.items[i];
        wt_draft_text(draft, WT_FINDINGS_RULE, finding->rule);
        wt_draft_text(draft, WT_FINDINGS_KERNEL, finding->kernel);
        wt_draft_text(draft, WT_FINDINGS_SCOPE, finding->scope);
        wt_draft_text(draft, WT_FINDINGS_MESSAGE, finding->message);
        wt_draft_number(draft, WT_FINDINGS_AT_STAKE_NS, finding->at_stake_ns);
        wt_draft_number(draft, WT_FINDINGS_ESTIMATE, finding->estimate);
    }
}

/* Gives no report if the stream has nothing of the period. */
static struct wt_error *report_period(const struct wt_draft *draft, struct wt_report **report) {
    uint64_t origin_ns = WT_ABSENT;
    for (size_t i = 0; i < wt_tape_stream_count(draft->tape); i++)
        origin_ns = wt_min(origin_ns, wt_source_describe(draft->tape, i).start_ns);
    if (origin_ns >= draft->period_ns + WT_PERIOD_NS) return NULL;
    struct wt_filter filter = WT_NO_FILTER;
    if (origin_ns < draft->period_ns) filter.from_ns = draft->period_ns - origin_ns;
    filter.to_ns = draft->period_ns + WT_PERIOD_NS - origin_ns;
    struct wt_error *error = wt_report_create(draft->tape, &filter, NULL, report);
    if (!error || error->code != WT_ERROR_NOT_FOUND) return error;
    wt_error_free(error);
    return NULL;
}

static struct wt_error *add_work(struct wt_draft *draft) {
    struct wt_report *report = NULL;
    struct wt_error *error = report_period(draft, &report);
    if (!report) return error;
    draft->gpu = model_of(report);
    wt_draft_text(draft, WT_ROLLUP_GPU, draft->gpu);
    wt_draft_kernels(draft, report);
    add_steps(draft, report);
    add_findings(draft, report);
    for (size_t i = 0; i < report->graphs.count; i++)
        wt_sum(&draft->graph_ns, report->graphs.items[i].durations.total_ns);
    wt_draft_number(draft, WT_ROLLUP_LOST, lost_of(draft, report));
    wt_draft_number(draft, WT_ROLLUP_UNTRACED_NS, untraced_of(report));
    wt_report_destroy(report);
    return error;
}

static void add_process(struct wt_draft *draft, const char *run) {
    char job[WT_RUN_NAME_BYTES];
    wt_stored_run_name(label(draft, "job") ? label(draft, "job") : "", draft->stream->run, draft->stream->id, job);
    wt_draft_text(draft, WT_ROLLUP_JOB, is_monitor(draft) ? NULL : run ? run : job);
    wt_draft_text(draft, WT_ROLLUP_HOST, label(draft, "host"));
    wt_draft_text(draft, WT_ROLLUP_MODE, is_monitor(draft) ? "monitor" : draft->stream->watched ? "watch" : "record");
    wt_draft_text(draft, WT_ROLLUP_COMMAND, label(draft, "command"));
    wt_draft_number(draft, WT_ROLLUP_RANK, wt_number_label(draft->tape, draft->stream, "rank"));
    wt_draft_number(draft, WT_ROLLUP_WORLD_SIZE, wt_number_label(draft->tape, draft->stream, "world_size"));
    wt_draft_number(draft, WT_ROLLUP_PID, wt_number_label(draft->tape, draft->stream, "pid"));
}

static struct wt_error *fill(struct wt_draft *draft, const char *run) {
    draft->stream = wt_tape_stream(draft->tape, 0);
    add_process(draft, run);
    struct wt_error *error = is_monitor(draft) ? NULL : add_work(draft);
    return error ? error : wt_draft_gpus(draft);
}

static void add_totals(struct wt_draft *draft, const struct wt_survey *survey, struct wt_rollup *rollup) {
    /* Seconds, and not samples: a watched stream's summaries keep only one sample a second. A hold comes after the
     * samples that it spoils, and must not lower the version. */
    const uint64_t records = draft->runs + draft->timed + (wt_or_zero(draft->sampled_ns) + draft->held_ns) / WT_SECOND;
    rollup->version = survey->cuts << RECORD_BITS | wt_min(records + draft->holds, (UINT64_C(1) << RECORD_BITS) - 1);
    rollup->empty = !records && !draft->samples && !draft->values[WT_STEPS_NAME].count &&
                    !draft->values[WT_FINDINGS_RULE].count && draft->graph_ns == WT_ABSENT;
    wt_draft_number(draft, WT_ROLLUP_TIME, draft->period_ns / WT_SECOND);
    wt_draft_text(draft, WT_ROLLUP_STREAM, survey->stream.name);
    wt_draft_number(draft, WT_ROLLUP_VERSION, rollup->version);
    wt_draft_number(draft, WT_ROLLUP_KERNEL_RUNS, draft->runs);
    wt_draft_number(draft, WT_ROLLUP_KERNELS_TIMED, draft->timed);
    wt_draft_number(draft, WT_ROLLUP_KERNEL_NS, draft->kernel_ns);
    wt_draft_number(draft, WT_ROLLUP_GRAPH_NS, draft->graph_ns);
    wt_draft_number(draft, WT_ROLLUP_SAMPLED_NS, draft->sampled_ns);
}

/* What is left out is empty or absent, here as in ClickHouse. */
static void write_line(const struct wt_draft *draft, struct wt_bytes *line) {
    wt_bytes_clear(line);
    wt_line_open(line, NULL, "{");
    for (int field = WT_NO_FIELD + 1; field < WT_FIELDS; field++) {
        const struct wt_bytes *values = &draft->values[field];
        line->failed |= values->failed;
        if (!values->count) continue;
        wt_line_open(line, wt_fields[field].key, wt_fields[field].list ? "[" : "");
        wt_bytes_append(line, values->items, values->count);
        if (wt_fields[field].list) wt_line_raw(line, "]");
    }
    wt_line_end(line);
}

struct wt_error *wt_rollup_make(const struct wt_survey *survey, const char *run, uint64_t period_ns,
                                struct wt_rollup *rollup) {
    struct wt_draft draft = {
        .period_ns = period_ns, .kernel_ns = WT_ABSENT, .graph_ns = WT_ABSENT, .sampled_ns = WT_ABSENT};
    struct wt_error *error = wt_survey_open_period(survey, period_ns, &draft.tape, &draft.opened);
    if (draft.tape) error = fill(&draft, run);
    add_totals(&draft, survey, rollup);
    write_line(&draft, &rollup->line);
    for (int field = 0; field < WT_FIELDS; field++) free(draft.values[field].items);
    wt_tape_close(draft.tape);
    return error || !rollup->line.failed ? error : wt_error_no_memory();
}
