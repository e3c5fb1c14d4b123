/* The host's side: launches, time inside each function, and calls that never returned. */
#include <string.h>

#include "analysis/pass.h"

/* A real tape has one or two for each thread. */
enum { MAX_UNFINISHED = 4096 };
/* Far more than can start between two kernels of one graph. */
enum { REMEMBERED_LAUNCHES = 1 << 16 };

struct calls {
    struct wt_map places; /* function * WT_CATEGORY_COUNT + category, to an index in the report */
    uint64_t launches;
    struct wt_map recent, earlier; /* launches that are known from their work, by stream and correlation */
    bool uncountable;
};

static struct wt_report_function *function_of(struct wt_pass *pass, struct calls *calls, uint64_t name,
                                              uint64_t number) {
    struct wt_report *report = pass->report;
    const enum wt_category category = number < WT_CATEGORY_COUNT ? number : WT_CATEGORY_OTHER;
    const uint64_t key = name * WT_CATEGORY_COUNT + category, place = wt_map_get(&calls->places, key);
    if (place != WT_ABSENT) return &report->functions.items[place];
    const struct wt_report_function function = {
        wt_name_text(pass->dictionary, name), category, 0, 0, WT_ABSENT, WT_ABSENT,
    };
    if (!wt_map_put(&calls->places, key, report->functions.count) || !WT_PUSH(&report->functions, function))
        return NULL;
    return &report->functions.items[report->functions.count - 1];
}

bool wt_calls_add_unfinished(struct wt_pass *pass, size_t stream, uint64_t thread, uint64_t start_ns,
                             uint64_t function) {
    const struct wt_source *source = &pass->sources[stream];
    if (pass->report->unfinished.count >= MAX_UNFINISHED) return true;
    struct wt_report_unfinished call = {source->pid, thread, start_ns, NULL, wt_name_text(pass->dictionary, function)};
    for (size_t i = 0; i < source->stream->threads.count; i++)
        if (source->stream->threads.items[i].thread == thread)
            call.thread_name = wt_optional_text(pass->dictionary, source->stream->threads.items[i].name);
    return WT_PUSH(&pass->report->unfinished, call);
}

static bool take_summaries(struct wt_pass *pass, struct calls *calls, const struct wt_batch *batch) {
    if (!(wt_selection_kinds(pass) & WT_KIND_BIT(WT_KIND_CALL))) return true;
    for (const struct wt_summary *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->kind != WT_KIND_OPERATION) continue;
        struct wt_report_function *function = function_of(pass, calls, row->function, row->category);
        if (!function) return false;
        wt_sum(&function->calls, row->calls);
        wt_sum(&function->failed, row->error ? row->calls : 0);
        wt_sum(&function->total_ns, row->total_ns);
        wt_keep_max(&function->max_ns, row->max_ns);
    }
    return true;
}

/* Without the calls, a launch shows as the kernels, or the graph, that share a correlation. */
static bool take_work(struct calls *calls, const struct wt_batch *batch) {
    const size_t width = wt_schema_of(batch->kind)->width;
    for (size_t i = 0; i < batch->count; i++) {
        const struct wt_work *work = (const struct wt_work *)((const uint64_t *)batch->rows + i * width);
        const uint64_t key = wt_pair_key(batch->stream, work->correlation);
        calls->uncountable |= !wt_or_zero(work->correlation);
        calls->launches +=
            wt_map_get(&calls->recent, key) == WT_ABSENT && wt_map_get(&calls->earlier, key) == WT_ABSENT;
        if (!wt_map_put(&calls->recent, key, true)) return false;
        if (calls->recent.count < REMEMBERED_LAUNCHES) continue;
        wt_map_deinit(&calls->earlier);
        calls->earlier = calls->recent;
        calls->recent = (struct wt_map){0};
    }
    return true;
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct calls *calls = state;
    if (batch->kind == WT_KIND_SUMMARY) return take_summaries(pass, calls, batch);
    const struct wt_report_process *process = pass->sources[batch->stream].process;
    if (batch->kind != WT_KIND_CALL) return !process || !process->work_alone || take_work(calls, batch);
    /* In a window, each call is an operation too. */
    if (wt_source_is_watched(&pass->sources[batch->stream])) return true;
    struct wt_report_function *function = NULL;
    for (const struct wt_call *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (!function || row->function != row[-1].function || row->category != row[-1].category)
            function = function_of(pass, calls, row->function, row->category);
        if (!function) return false;
        const bool failed = wt_or_zero(row->result) != 0;
        const bool launch = row->category == WT_CATEGORY_LAUNCH || row->category == WT_CATEGORY_GRAPH_LAUNCH;
        calls->launches += launch && !failed && !wt_or_zero(row->captured);
        function->calls++;
        function->failed += failed;
        const uint64_t own_ns = wt_own_time(&pass->sources[batch->stream], row->start_ns, row->duration_ns);
        wt_sum(&function->total_ns, own_ns);
        wt_keep_max(&function->max_ns, own_ns);
        if (row->duration_ns == WT_ABSENT &&
            !wt_calls_add_unfinished(pass, batch->stream, row->thread, row->start_ns, row->function))
            return false;
    }
    return true;
}

static int compare_functions(const void *left, const void *right) {
    const struct wt_report_function *a = left, *b = right;
    int order = wt_descending(a->total_ns, b->total_ns);
    if (!order) order = strcmp(a->name, b->name);
    return order ? order : wt_ascending(a->category, b->category);
}

static bool finish(struct wt_pass *pass, void *state) {
    const struct calls *calls = state;
    struct wt_report *report = pass->report;
    if (!(wt_selection_kinds(pass) & WT_KIND_BIT(WT_KIND_CALL))) return true;
    if (!report->functions.count && wt_report_never_traced(report)) return true;
    /* A watched process's launches have no origins. */
    if (!calls->uncountable && (!report->watch.present || wt_selection_has_launches(pass)))
        report->totals.launches = calls->launches;
    /* Where there are calls, a category without any took no time; without calls, nothing is known. */
    if (report->functions.count && !wt_report_has_work_alone(report))
        memset(report->host_ns, 0, sizeof report->host_ns);
    /* A watched process need not time every kind of call, and a measured launch has no time of its own. */
    for (size_t i = 0; (report->watch.present || report->held_ns) && i < report->functions.count; i++)
        report->host_ns[report->functions.items[i].category] = WT_ABSENT;
    for (size_t i = 0; i < report->functions.count; i++)
        wt_sum(&report->host_ns[report->functions.items[i].category], report->functions.items[i].total_ns);
    WT_SORT(&report->functions, compare_functions);
    return true;
}

static void deinit(void *state) {
    struct calls *calls = state;
    wt_map_deinit(&calls->places);
    wt_map_deinit(&calls->recent);
    wt_map_deinit(&calls->earlier);
}

const struct wt_part wt_part_calls = {
    .kinds = WT_KIND_BIT(WT_KIND_CALL) | WT_KIND_BIT(WT_KIND_SUMMARY) | WT_KIND_BIT(WT_KIND_KERNEL) |
             WT_KIND_BIT(WT_KIND_GRAPH),
    .state_bytes = sizeof(struct calls),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
