#include "analysis/report.h"

#include <string.h>

#include "analysis/pass.h"
#include "analysis/step_scope.h"
#include "tape/summary.h"

/* They finish in this order: stacks and origins need the kernels, launches add to those of the calls, and marked steps
 * sort all steps. Findings, which read what the others found, or else windows follow them or have a scan of their own.
 */
static const struct wt_part *const all_parts[] = {
    &wt_part_busy,        &wt_part_kernels,        &wt_part_stacks,   &wt_part_graphs,    &wt_part_scopes,
    &wt_part_transfers,   &wt_part_calls,          &wt_part_marks,    &wt_part_memory,    &wt_part_telemetry,
    &wt_part_launches,    &wt_part_other_calls,    &wt_part_rates,    &wt_part_steps,     &wt_part_marked_steps,
    &wt_part_attribution, &wt_part_kernel_origins, &wt_part_counters, &wt_part_incidents, &wt_part_clocks,
    &wt_part_monitored,
};

enum { MAX_PARTS = WT_COUNT(all_parts) + 1 };

struct reading {
    struct wt_pass *pass;
    const struct wt_report_progress *progress;
    const struct wt_part *parts[MAX_PARTS];
    void *states[MAX_PARTS];
    size_t count;
};

/* The summaries last until the next call. */
static bool summarize(struct wt_pass *pass, struct wt_batch *batch) {
    if (!WT_RESERVE(&pass->summaries, batch->count)) return false;
    const size_t width = wt_schema_of(batch->kind)->width;
    for (size_t i = 0; i < batch->count; i++)
        pass->summaries.items[i] =
            wt_summary_of(pass->dictionary, batch->kind, (const uint64_t *)batch->rows + i * width);
    batch->kind = WT_KIND_SUMMARY;
    batch->rows = pass->summaries.items;
    return true;
}

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    struct reading *reading = context;
    struct wt_pass *pass = reading->pass;
    const bool watched = wt_source_is_watched(&pass->sources[batch->stream]);
    if (batch->kind == WT_KIND_SUMMARY && !watched) return NULL;
    struct wt_batch chosen = *batch;
    if (watched && !pass->unsummarized && (WT_SUMMARIZED_KINDS & WT_KIND_BIT(batch->kind)) && !summarize(pass, &chosen))
        return wt_error_no_memory();
    if (!wt_selection_apply(pass, &chosen)) return wt_error_no_memory();
    pass->report->watch.aged |= batch->kind == WT_KIND_SUMMARY && chosen.count;
    for (size_t i = 0; i < reading->count; i++) {
        const struct wt_part *part = reading->parts[i];
        if ((part->kinds & WT_KIND_BIT(chosen.kind)) &&
            !part->take(pass, reading->states[i], part->unfiltered ? batch : &chosen))
            return wt_error_no_memory();
    }
    if (reading->progress) reading->progress->show(reading->progress->context, batch->progress);
    return pass->failed ? wt_error_no_memory() : NULL;
}

static struct wt_error *run_parts(struct reading *reading) {
    struct wt_pass *pass = reading->pass;
    struct wt_scan scan = {.from_ns = pass->from_ns,
                           .to_ns = pass->work_to_ns,
                           .streams = pass->chosen_streams,
                           .visit = visit,
                           .context = reading,
                           .detail = pass->in_detail};
    for (size_t i = 0; i < reading->count; i++) {
        const struct wt_part *part = reading->parts[i];
        reading->states[i] = calloc(1, part->state_bytes);
        if (!reading->states[i] || (part->begin && !part->begin(pass, reading->states[i]))) return wt_error_no_memory();
        scan.kinds |= part->kinds;
        if (part->unfiltered) scan.kinds_from_the_start |= part->kinds;
    }
    if (scan.kinds & WT_KIND_BIT(WT_KIND_SUMMARY)) scan.kinds |= WT_SUMMARIZED_KINDS;
    scan.kinds &= wt_selection_kinds(pass);
    struct wt_error *error = wt_tape_scan(pass->tape, &scan);
    for (size_t i = 0; !error && i < reading->count; i++)
        if (!reading->parts[i]->finish(pass, reading->states[i])) error = wt_error_no_memory();
    return error;
}

static struct wt_error *read_rows(struct wt_pass *pass, const struct wt_part *const *parts, size_t count,
                                  const struct wt_report_progress *progress) {
    struct reading reading = {.pass = pass, .progress = progress};
    for (size_t i = 0; i < count; i++)
        if (parts[i]->kinds != WT_KIND_BIT(WT_KIND_SUMMARY) || pass->report->watch.present)
            reading.parts[reading.count++] = parts[i];
    struct wt_error *error = run_parts(&reading);
    for (size_t i = 0; i < reading.count; i++) {
        if (reading.states[i] && reading.parts[i]->deinit) reading.parts[i]->deinit(reading.states[i]);
        free(reading.states[i]);
    }
    return error;
}

/* A window is described whole, and against all that came before it, whatever period is chosen. */
static struct wt_error *read_windows(struct wt_pass *pass, const struct wt_report_progress *progress) {
    const struct wt_pass chosen = *pass;
    const bool aged = pass->report->watch.aged;
    uint64_t reach_ns = 0;
    for (size_t i = 0; i < pass->windows.count; i++)
        if (wt_selection_has_window(pass, &pass->windows.items[i]))
            reach_ns = wt_max(reach_ns, pass->windows.items[i].reach_ns);
    pass->from_ns = 0;
    pass->to_ns = pass->work_to_ns = reach_ns;
    pass->in_detail = false;
    struct wt_error *error = read_rows(pass, (const struct wt_part *[]){&wt_part_windows}, 1, progress);
    pass->from_ns = chosen.from_ns;
    pass->to_ns = chosen.to_ns;
    pass->report->watch.aged = aged;
    return error;
}

/* Only single marks can tell which work was a step's, and those of a window outlast their summaries. */
static struct wt_error *read_steps_in_windows(struct wt_pass *pass) {
    bool *streams = calloc(pass->source_count, sizeof *streams), *const chosen = pass->chosen_streams, any = false;
    if (!streams) return wt_error_no_memory();
    for (size_t i = 0; i < pass->source_count; i++)
        any |= streams[i] =
            wt_source_is_watched(&pass->sources[i]) && wt_source_may_mark_steps(pass, &pass->sources[i]);
    const bool in_detail = pass->in_detail;
    pass->chosen_streams = streams;
    pass->in_detail = pass->unsummarized = true;
    struct wt_error *error = any ? read_rows(pass, (const struct wt_part *[]){&wt_part_marked_steps}, 1, NULL) : NULL;
    pass->chosen_streams = chosen;
    pass->in_detail = in_detail;
    pass->unsummarized = false;
    free(streams);
    return error;
}

/* Findings need single ranges and marks too, to say what the host was doing. */
static struct wt_error *read_findings_in_windows(struct wt_pass *pass) {
    const bool in_detail = pass->in_detail;
    pass->in_detail = pass->unsummarized = true;
    struct wt_error *error = read_rows(pass, (const struct wt_part *[]){&wt_part_busy, &wt_part_findings}, 2, NULL);
    pass->in_detail = in_detail;
    pass->unsummarized = false;
    return error;
}

static bool findings_go_by_scopes(const struct wt_pass *pass) {
    bool any = false;
    for (size_t i = 0; i < pass->source_count; i++)
        any |= pass->sources[i].stream->tallies[WT_KIND_KERNEL].rows &&
               !(pass->step_domain && pass->sources[i].stream->tallies[WT_KIND_MARK].rows);
    return any && !wt_filter_picks_work(&pass->report->filter);
}

static struct wt_error *read_all(struct wt_pass *pass, const struct wt_report_progress *progress) {
    const bool windows = pass->report->watch.windows.count, narrowed = pass->from_ns || pass->to_ns != UINT64_MAX;
    pass->step_domain = wt_find_string(pass->dictionary, WT_STEP_DOMAIN);
    struct wt_error *error = wt_contents_load(&pass->contents, pass->tape, pass->chosen_streams);
    if (!error) error = wt_selection_choose_kernels(pass);
    if (!error && findings_go_by_scopes(pass)) error = wt_step_scope_choose(pass);
    const struct wt_part *parts[MAX_PARTS];
    size_t count = WT_COUNT(all_parts);
    memcpy(parts, all_parts, sizeof all_parts);
    if (!windows) parts[count++] = &wt_part_findings;
    if (windows && !narrowed) parts[count++] = &wt_part_windows;
    if (!error) error = read_rows(pass, parts, count, progress);
    if (!error && windows) error = read_findings_in_windows(pass);
    if (!error) error = read_steps_in_windows(pass);
    if (!error && windows && narrowed) error = read_windows(pass, progress);
    return error ? error : wt_selection_finish(pass);
}

static void read_tallies(struct wt_pass *pass) {
    struct wt_report *report = pass->report;
    uint64_t start_ns = WT_ABSENT, end_ns = 0;
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_stream *stream = pass->sources[i].stream;
        wt_sum(&report->totals.kernels, stream->tallies[WT_KIND_KERNEL].rows);
        wt_sum(&report->totals.kernel_time_ns, stream->tallies[WT_KIND_KERNEL].duration_ns);
        for (int kind = 0; kind < WT_KIND_COUNT; kind++)
            if (wt_kind_is_work(kind)) wt_sum(&report->totals.gpu_ns, stream->tallies[kind].duration_ns);
        wt_stream_work_period(stream, &start_ns, &end_ns);
    }
    if (start_ns <= end_ns) report->time.span_ns = end_ns - start_ns;
}

struct wt_error *wt_pass_begin(struct wt_tape *tape, const struct wt_filter *filter, struct wt_pass *pass) {
    *pass = (struct wt_pass){.tape = tape, .dictionary = wt_tape_dictionary(tape)};
    struct wt_report *report = pass->report = malloc(sizeof *report);
    if (!report) return wt_error_no_memory();
    *report = (struct wt_report){
        .dictionary = pass->dictionary,
        .filter = *filter,
        .start_ns = WT_ABSENT,
        .end_ns = WT_ABSENT,
        .totals = {.launches = WT_ABSENT, .unscoped_kernels = WT_ABSENT, .unscoped_gpu_ns = WT_ABSENT},
        .time = WT_NO_TIME,
        .watch = {.launches = WT_ABSENT,
                  .graph_launches = WT_ABSENT,
                  .kernels = WT_ABSENT,
                  .rate = {.logged_ns = WT_ABSENT, .peak_launches = WT_ABSENT, .peak_ns = WT_ABSENT}},
    };
    for (int category = 0; category < WT_CATEGORY_COUNT; category++) report->host_ns[category] = WT_ABSENT;
    pass->readable = calloc(wt_dictionary_count(pass->dictionary, WT_KIND_STRING) + 1, sizeof *pass->readable);
    if (!pass->readable || !wt_streams_survey(pass) || !wt_devices_survey(pass)) return wt_error_no_memory();
    struct wt_error *error = wt_selection_begin(pass);
    return error || (wt_streams_list(pass) && wt_windows_list(pass) && wt_holds_survey(pass)) ? error
                                                                                              : wt_error_no_memory();
}

struct wt_error *wt_pass_end(struct wt_pass *pass, struct wt_error *error, struct wt_report **report) {
    if (!error && (!wt_coverage_finish(pass) || pass->failed)) error = wt_error_no_memory();
    if (error) {
        wt_report_destroy(pass->report);
    } else {
        wt_devices_finish(pass);
        *report = pass->report;
    }
    for (size_t i = 0; i < pass->source_count; i++) {
        free(pass->sources[i].gpus.items);
        free(pass->sources[i].still.items);
    }
    free(pass->held.items);
    free(pass->sources);
    free(pass->ordered);
    wt_intern_deinit(&pass->gpu_identities);
    wt_map_deinit(&pass->gpu_numbers);
    free(pass->readable);
    free(pass->chosen_streams);
    free(pass->chosen_scopes);
    free(pass->chosen_shapes);
    free(pass->chosen_names);
    free(pass->chosen_origins);
    free(pass->chosen_rows.items);
    free(pass->summaries.items);
    free(pass->clocks.items);
    free(pass->windows.items);
    wt_contents_deinit(&pass->contents);
    return error;
}

struct wt_error *wt_report_create(struct wt_tape *tape, const struct wt_filter *filter,
                                  const struct wt_report_progress *progress, struct wt_report **report) {
    struct wt_pass pass;
    struct wt_error *error = wt_pass_begin(tape, filter, &pass);
    if (!error) error = read_all(&pass, progress);
    return wt_pass_end(&pass, error, report);
}

struct wt_error *wt_report_create_outline(struct wt_tape *tape, struct wt_report **report) {
    struct wt_pass pass;
    struct wt_error *error = wt_pass_begin(tape, &WT_NO_FILTER, &pass);
    if (!error) read_tallies(&pass);
    if (!error) error = read_rows(&pass, (const struct wt_part *[]){&wt_part_incidents}, 1, NULL);
    return wt_pass_end(&pass, error, report);
}

static void watch_deinit(struct wt_report_watch *watch) {
    for (size_t i = 0; i < watch->windows.count; i++) free(watch->windows.items[i].kernels.items);
    void *const arrays[] = {watch->launched.items, watch->replayed.items,  watch->other_calls.items,
                            watch->windows.items,  watch->incidents.items, watch->xids.items};
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
}

static void origins_deinit(struct wt_report_origins *origins) {
    free(origins->operators.items);
    free(origins->lines.items);
    free(origins->modules.items);
    free(origins->folded_modules.items);
}

void wt_report_destroy(struct wt_report *report) {
    if (!report) return;
    if (report->profile) report->destroy_profile(report->profile);
    watch_deinit(&report->watch);
    wt_monitored_deinit(&report->monitored);
    origins_deinit(&report->origins);
    free(report->findings.list.items);
    for (size_t i = 0; i < report->kernels.count; i++) {
        free(report->kernels.items[i].shapes.items);
        free(report->kernels.items[i].stack.items);
        free(report->kernels.items[i].origins.items);
    }
    for (size_t i = 0; i < report->owned_texts.count; i++) free(report->owned_texts.items[i]);
    void *const arrays[] = {
        report->runs.items,        report->processes.items, report->captured.items,   report->losses.items,
        report->notes.items,       report->untraced.items,  report->problems.items,   report->devices.items,
        report->kernels.items,     report->graphs.items,    report->scopes.items,     report->copies.items,
        report->memory.items,      report->functions.items, report->unfinished.items, report->marks.items,
        report->owned_texts.items, report->steps.items,     report->counters.items,   report->framework_memory.items,
    };
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
    free(report);
}
