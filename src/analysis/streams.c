/* The runs and processes of a tape. */
#include <string.h>

#include "analysis/pass.h"
#include "base/units.h"

uint64_t wt_number_label(const struct wt_tape *tape, const struct wt_stream *stream, const char *key) {
    const char *text = wt_tape_label(tape, stream, key);
    uint64_t value;
    return text && wt_parse_integer(text, &value) && value <= INT64_MAX ? value : WT_ABSENT;
}

struct wt_source wt_source_describe(const struct wt_tape *tape, size_t index) {
    const struct wt_stream *stream = wt_tape_stream(tape, index);
    const char *role = wt_tape_label(tape, stream, "role");
    struct wt_source source = {
        .stream = stream,
        .index = index,
        .launcher = role && strcmp(role, "launcher") == 0,
        .pid = wt_number_label(tape, stream, "pid"),
        .rank = wt_number_label(tape, stream, "rank"),
        .start_ns = wt_number_label(tape, stream, "start_ns"),
    };
    const struct wt_tracing *first = stream->tracing.items;
    source.began_untraced = stream->tracing.count && !first->on &&
                            strcmp(wt_dictionary_string(wt_tape_dictionary(tape), first->reason), WT_TRACING_API) == 0;
    for (int kind = WT_KIND_LABEL; kind < WT_KIND_COUNT; kind++) {
        const struct wt_tally *tally = &stream->tallies[kind];
        if (!tally->last_ns || tally->last_ns > INT64_MAX || wt_schema_of(kind)->timing == WT_UNTIMED) continue;
        source.start_ns = wt_min(source.start_ns, tally->first_ns);
        source.end_ns = wt_max(source.end_ns, tally->last_ns);
    }
    wt_keep_max(&source.end_ns, source.start_ns);
    return source;
}

static int compare_sources(const void *left, const void *right) {
    const struct wt_source *a = *(struct wt_source *const *)left, *b = *(struct wt_source *const *)right;
    int order = wt_ascending(a->run_start_ns, b->run_start_ns);
    if (!order) order = wt_ascending(a->stream->run, b->stream->run);
    if (!order) order = wt_ascending(a->rank, b->rank);
    if (!order) order = wt_ascending(a->start_ns, b->start_ns);
    return order ? order : wt_ascending(a->index, b->index);
}

bool wt_streams_survey(struct wt_pass *pass) {
    const size_t count = wt_tape_stream_count(pass->tape);
    pass->sources = calloc(count, sizeof *pass->sources);
    pass->ordered = calloc(count, sizeof *pass->ordered);
    if (!pass->sources || !pass->ordered) return false;
    pass->source_count = count;
    struct wt_map run_starts = {0};
    bool done = true;
    for (size_t i = 0; i < count; i++) {
        struct wt_source *source = pass->ordered[i] = &pass->sources[i];
        *source = wt_source_describe(pass->tape, i);
        if (source->start_ns < wt_map_get(&run_starts, source->stream->run))
            done &= wt_map_put(&run_starts, source->stream->run, source->start_ns);
    }
    for (size_t i = 0; i < count; i++)
        pass->sources[i].run_start_ns = wt_map_get(&run_starts, pass->sources[i].stream->run);
    wt_map_deinit(&run_starts);
    qsort(pass->ordered, count, sizeof *pass->ordered, compare_sources);
    return done;
}

static bool join_run(struct wt_pass *pass, const struct wt_source *source) {
    struct wt_report *report = pass->report;
    const struct wt_stream *stream = source->stream;
    if ((!report->runs.count || report->runs.items[report->runs.count - 1].id != stream->run) &&
        !WT_PUSH(&report->runs,
                 (struct wt_report_run){stream->run, NULL, source->run_start_ns, WT_ABSENT, WT_ABSENT, WT_ABSENT}))
        return false;
    struct wt_report_run *run = &report->runs.items[report->runs.count - 1];
    const char *command = wt_tape_label(pass->tape, stream, "command");
    if (command && (source->launcher || !run->command)) run->command = command;
    if (source->start_ns != WT_ABSENT) wt_keep_max(&run->end_ns, source->end_ns);
    if (source->launcher && stream->end.ending) {
        const bool signalled = wt_or_zero(stream->end.signal) != 0;
        run->signal = signalled ? stream->end.signal : WT_ABSENT;
        run->exit_status = signalled ? WT_ABSENT : stream->end.exit_status;
    }
    wt_keep_max(&report->end_ns, run->end_ns);
    return true;
}

static bool list_has(const char *list, const char *word) {
    for (size_t length; list && *list; list += length + (list[length] == ','))
        if ((length = strcspn(list, ",")) == strlen(word) && strncmp(list, word, length) == 0) return true;
    return false;
}

static bool was_never_traced(const struct wt_source *source) {
    for (size_t i = 0; i < source->stream->tracing.count; i++)
        if (source->stream->tracing.items[i].on) return false;
    return source->began_untraced;
}

static struct wt_report_process describe_process(const struct wt_tape *tape, const struct wt_source *source) {
    const char *capture = wt_tape_label(tape, source->stream, "capture");
    return (struct wt_report_process){
        .run = source->stream->run,
        .pid = source->pid,
        .rank = source->rank,
        .host = wt_tape_label(tape, source->stream, "host"),
        .command = wt_tape_label(tape, source->stream, "command"),
        .start_ns = source->start_ns,
        .end_ns = source->stream->end.ending ? source->end_ns : WT_ABSENT,
        .ending = source->stream->end.ending,
        .watched = wt_source_is_watched(source),
        .imported = wt_tape_label(tape, source->stream, "imported") != NULL,
        .untimed = source->stream->untimed,
        .late = list_has(capture, "late"),
        .never_traced = was_never_traced(source),
        .with_kernels = list_has(capture, "kernels") && !source->stream->untimed,
        .work_alone = list_has(capture, "kernels") && !list_has(capture, "calls"),
        .launches = WT_ABSENT,
        .cpu_percent = WT_ABSENT,
        .peak_rss_bytes = WT_ABSENT,
        .host_cpu_percent = WT_ABSENT,
        .host_min_available_bytes = WT_ABSENT,
    };
}

bool wt_streams_list(struct wt_pass *pass) {
    struct wt_report *report = pass->report;
    /* All at once, because sources point at their processes. */
    if (!WT_RESERVE(&report->processes, pass->source_count)) return false;
    size_t watched = 0;
    for (size_t i = 0; i < pass->source_count; i++) {
        struct wt_source *source = pass->ordered[i];
        if (!pass->chosen_streams[source->index]) continue;
        if (!join_run(pass, source)) return false;
        report->tape_bytes += source->stream->bytes;
        if (source->launcher) continue;
        source->process = &report->processes.items[report->processes.count++];
        *source->process = describe_process(pass->tape, source);
        watched += source->process->watched;
    }
    report->watch.present = watched > 0;
    report->watch.alone = watched && watched == report->processes.count;
    return true;
}

void wt_stream_work_period(const struct wt_stream *stream, uint64_t *start_ns, uint64_t *end_ns) {
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) {
        if (!wt_kind_is_work(kind) || !stream->tallies[kind].rows) continue;
        *start_ns = wt_min(*start_ns, stream->tallies[kind].first_ns);
        *end_ns = wt_max(*end_ns, stream->tallies[kind].last_ns);
    }
}
