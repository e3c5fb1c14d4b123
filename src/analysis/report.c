#include "analysis/report.h"

#include "analysis/pass.h"

/* They finish in this order; stacks need the kernels. */
static const struct wt_part *const parts[] = {
    &wt_part_busy,      &wt_part_kernels, &wt_part_stacks, &wt_part_graphs, &wt_part_scopes,
    &wt_part_transfers, &wt_part_calls,   &wt_part_marks,  &wt_part_memory, &wt_part_telemetry,
};

struct reading {
    struct wt_pass *pass;
    const struct wt_report_progress *progress;
    void *states[WT_COUNT(parts)];
};

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    struct reading *reading = context;
    struct wt_batch chosen = *batch;
    if (!wt_selection_apply(reading->pass, &chosen)) return wt_error_no_memory();
    for (size_t i = 0; i < WT_COUNT(parts); i++)
        if ((parts[i]->kinds & WT_KIND_BIT(batch->kind)) &&
            !parts[i]->take(reading->pass, reading->states[i], parts[i]->unfiltered ? batch : &chosen))
            return wt_error_no_memory();
    if (reading->progress) reading->progress->show(reading->progress->context, batch->progress);
    return reading->pass->failed ? wt_error_no_memory() : NULL;
}

static struct wt_error *run_parts(struct reading *reading) {
    struct wt_pass *pass = reading->pass;
    struct wt_scan scan = {.from_ns = pass->from_ns,
                           .to_ns = pass->to_ns,
                           .streams = pass->chosen_streams,
                           .visit = visit,
                           .context = reading};
    for (size_t i = 0; i < WT_COUNT(parts); i++) {
        reading->states[i] = calloc(1, parts[i]->state_bytes);
        if (!reading->states[i] || (parts[i]->begin && !parts[i]->begin(pass, reading->states[i])))
            return wt_error_no_memory();
        scan.kinds |= parts[i]->kinds & wt_selection_kinds(pass);
        if (parts[i]->unfiltered) scan.kinds_from_the_start |= parts[i]->kinds;
    }
    struct wt_error *error = wt_tape_scan(pass->tape, &scan);
    for (size_t i = 0; !error && i < WT_COUNT(parts); i++)
        if (!parts[i]->finish(pass, reading->states[i])) error = wt_error_no_memory();
    return error ? error : wt_selection_finish(pass);
}

static struct wt_error *read_rows(struct wt_pass *pass, const struct wt_report_progress *progress) {
    struct reading reading = {.pass = pass, .progress = progress};
    struct wt_error *error = run_parts(&reading);
    for (size_t i = 0; i < WT_COUNT(parts); i++) {
        if (reading.states[i] && parts[i]->deinit) parts[i]->deinit(reading.states[i]);
        free(reading.states[i]);
    }
    return error;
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

static struct wt_error *begin_pass(struct wt_tape *tape, const struct wt_filter *filter, struct wt_pass *pass) {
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
    };
    for (int category = 0; category < WT_CATEGORY_COUNT; category++) report->host_ns[category] = WT_ABSENT;
    pass->readable = calloc(wt_dictionary_count(pass->dictionary, WT_KIND_STRING) + 1, sizeof *pass->readable);
    if (!pass->readable || !wt_streams_survey(pass) || !wt_devices_survey(pass)) return wt_error_no_memory();
    struct wt_error *error = wt_selection_begin(pass);
    return error || wt_streams_list(pass) ? error : wt_error_no_memory();
}

/* Takes over `error`, the outcome so far. */
static struct wt_error *end_pass(struct wt_pass *pass, struct wt_error *error, struct wt_report **report) {
    if (!error && (!wt_coverage_finish(pass) || pass->failed)) error = wt_error_no_memory();
    if (error) {
        wt_report_destroy(pass->report);
    } else {
        wt_devices_finish(pass);
        *report = pass->report;
    }
    for (size_t i = 0; i < pass->source_count; i++) free(pass->sources[i].gpus.items);
    free(pass->sources);
    free(pass->ordered);
    wt_intern_deinit(&pass->gpu_identities);
    wt_map_deinit(&pass->gpu_numbers);
    free(pass->readable);
    free(pass->chosen_streams);
    free(pass->chosen_scopes);
    free(pass->chosen_shapes);
    free(pass->chosen_rows.items);
    return error;
}

struct wt_error *wt_report_create(struct wt_tape *tape, const struct wt_filter *filter,
                                  const struct wt_report_progress *progress, struct wt_report **report) {
    struct wt_pass pass;
    struct wt_error *error = begin_pass(tape, filter, &pass);
    if (!error) error = read_rows(&pass, progress);
    return end_pass(&pass, error, report);
}

struct wt_error *wt_report_create_outline(struct wt_tape *tape, struct wt_report **report) {
    struct wt_pass pass;
    struct wt_error *error = begin_pass(tape, &WT_NO_FILTER, &pass);
    if (!error) read_tallies(&pass);
    return end_pass(&pass, error, report);
}

void wt_report_destroy(struct wt_report *report) {
    if (!report) return;
    for (size_t i = 0; i < report->kernels.count; i++) {
        free(report->kernels.items[i].shapes.items);
        free(report->kernels.items[i].stack.items);
    }
    for (size_t i = 0; i < report->owned_texts.count; i++) free(report->owned_texts.items[i]);
    void *const arrays[] = {
        report->runs.items,        report->processes.items, report->captured.items,   report->losses.items,
        report->notes.items,       report->untraced.items,  report->problems.items,   report->devices.items,
        report->kernels.items,     report->graphs.items,    report->scopes.items,     report->copies.items,
        report->memory.items,      report->functions.items, report->unfinished.items, report->marks.items,
        report->owned_texts.items,
    };
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
    free(report);
}
