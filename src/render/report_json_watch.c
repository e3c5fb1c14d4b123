#include "base/sums.h"
#include "render/report_json_parts.h"
#include "render/words.h"

static void put_identity(struct wt_json *json, const struct wt_report_process *process) {
    wt_json_integer(json, "pid", process->pid);
    wt_json_integer(json, "rank", process->rank);
}

static void put_rate(struct wt_json *json, const struct wt_report_watch *watch) {
    const struct wt_report_rate *rate = &watch->rate;
    wt_json_open(json, "rate", '{');
    wt_json_integer(json, "logged_ns", rate->logged_ns);
    if (rate->logged_ns != WT_ABSENT)
        wt_json_real(json, "mean_per_second", (double)wt_ratio(watch->launches, rate->logged_ns, 1e12) / 1e3);
    wt_json_integer(json, "peak_per_second", rate->peak_launches);
    wt_json_integer(json, "peak_start_ns", rate->peak_ns);
    wt_json_open(json, "timeline", '[');
    for (size_t i = 0; i < rate->bucket_count; i++) {
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "start_ns", rate->start_ns + i * rate->bucket_ns);
        wt_json_integer(json, "duration_ns", rate->bucket_ns);
        wt_json_integer(json, "launches", rate->buckets[i]);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}

static void put_launched(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_launched *kernel = item;
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    wt_json_integer(json, "calls", kernel->count);
    wt_json_integer(json, "in_graphs", kernel->in_graphs);
}

static void put_replayed(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_replayed *graph = item;
    wt_json_integer(json, "pid", graph->pid);
    wt_json_integer(json, "id", graph->id);
    wt_json_integer(json, "launches", graph->launches);
    wt_json_integer(json, "kernels", graph->kernels);
    wt_json_boolean(json, "lower_bound", graph->lower_bound);
}

static void put_processes(struct wt_json *json, const struct wt_report *report) {
    wt_json_open(json, "processes", '[');
    for (size_t i = 0; i < report->processes.count; i++) {
        const struct wt_report_process *process = &report->processes.items[i];
        if (!process->watched) continue;
        wt_json_open(json, NULL, '{');
        put_identity(json, process);
        wt_json_integer(json, "launches", process->launches);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_scopes(struct wt_json *json, const struct wt_report *report) {
    wt_json_open(json, "scopes", '[');
    for (size_t i = 0; i < report->scopes.count && !ferror(json->out); i++) {
        const struct wt_report_scope *scope = &report->scopes.items[i];
        const char *path[WT_MAX_SCOPE_PATH];
        if (!scope->launches) continue;
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "name", scope->name);
        wt_put_texts(json, "path", path, wt_scope_path(report->dictionary, scope->id, path));
        wt_json_text(json, "domain", scope->domain);
        wt_json_integer(json, "launches", scope->launches);
        wt_json_integer(json, "kernels", scope->launched_kernels);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_other_calls(struct wt_json *json, const struct wt_report_watch *watch) {
    static const char *const keys[WT_OTHER_COUNT] = {
        [WT_OTHER_COPY] = "copies",      [WT_OTHER_MEMSET] = "memsets",         [WT_OTHER_ALLOCATE] = "allocations",
        [WT_OTHER_FREE] = "frees",       [WT_OTHER_COLLECTIVE] = "collectives", [WT_OTHER_FAILURE] = "failures",
        [WT_OTHER_COUNTER] = "counters",
    };
    size_t next = 0;
    for (enum wt_other_kind kind = 0; kind < WT_OTHER_COUNT; kind++) {
        wt_json_open(json, keys[kind], '[');
        for (; next < watch->other_calls.count && watch->other_calls.items[next].kind == kind; next++) {
            const struct wt_report_other_call *call = &watch->other_calls.items[next];
            wt_json_open(json, NULL, '{');
            wt_json_text(json, "name", call->name);
            wt_json_text(json, "error", call->error);
            if (kind == WT_OTHER_COPY) wt_json_text(json, "direction", wt_direction_words[call->direction].key);
            if (kind <= WT_OTHER_COLLECTIVE) wt_json_boolean(json, "captured", call->captured);
            wt_json_integer(json, "calls", call->calls);
            wt_json_integer(json, "bytes", call->bytes);
            wt_json_close(json, '}');
        }
        wt_json_close(json, ']');
    }
}

static void put_window_kernel(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    static const char *const changes[WT_CHANGE_COUNT] = {
        [WT_CHANGE_NEW] = "new", [WT_CHANGE_MORE] = "more", [WT_CHANGE_GONE] = "gone", [WT_CHANGE_SLOWER] = "slower"};
    const struct wt_report_window_kernel *kernel = item;
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    wt_json_integer(json, "calls", kernel->calls);
    wt_json_integer(json, "total_ns", kernel->total_ns);
    wt_json_integer(json, "calls_before", kernel->calls_before);
    wt_json_integer(json, "earlier_window", kernel->earlier_window);
    wt_json_integer(json, "earlier_mean_ns", kernel->earlier_mean_ns);
    wt_json_text(json, "change", changes[kernel->change]);
}

static void put_window(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_report_window *window = item;
    wt_json_integer(json, "number", window->number);
    put_identity(json, window->process);
    wt_json_text(json, "reason", window->reason);
    wt_json_integer(json, "start_ns", window->start_ns);
    wt_json_integer(json, "duration_ns", window->duration_ns);
    wt_json_boolean(json, "open", window->open);
    wt_json_integer(json, "span_ns", window->span_ns);
    wt_json_integer(json, "busy_ns", window->busy_ns);
    wt_json_integer(json, "kernel_count", window->kernel_count);
    wt_json_integer(json, "kernel_time_ns", window->kernel_time_ns);
    wt_json_integer(json, "kernel_count_before", window->kernels_before);
    wt_json_boolean(json, "compared", window->compared);
    WT_PUT_OBJECTS(json, report, "kernels", window->kernels, put_window_kernel);
}

static void put_incident(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_incident *incident = item;
    wt_json_text(json, "cause", wt_cause_words[incident->cause].key);
    put_identity(json, incident->process);
    wt_json_integer(json, "time_ns", incident->time_ns);
    wt_json_integer(json, "since_ns", incident->since_ns);
    wt_json_integer(json, "ended_ns", incident->ended_ns);
    wt_json_integer(json, "stream", incident->stream);
    wt_json_text(json, "function", incident->function);
    wt_json_text(json, "error", incident->error);
    wt_json_integer(json, "bytes", incident->bytes);
}

static void put_xid(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_xid *xid = item;
    wt_json_integer(json, "time_ns", xid->time_ns);
    wt_json_integer(json, "device", xid->device);
    wt_json_integer(json, "xid", xid->xid);
}

static void put_launches(struct wt_json *json, const struct wt_report *report) {
    const struct wt_report_watch *watch = &report->watch;
    wt_json_integer(json, "launches", watch->launches);
    wt_json_integer(json, "graph_launches", watch->graph_launches);
    wt_json_integer(json, "kernel_count", watch->kernels);
    wt_json_boolean(json, "lower_bound", watch->lower_bound);
    put_rate(json, watch);
    WT_PUT_OBJECTS(json, report, "kernels", watch->launched, put_launched);
    WT_PUT_OBJECTS(json, report, "graphs", watch->replayed, put_replayed);
    put_scopes(json, report);
    if (report->filter.name) return;
    put_other_calls(json, watch);
    wt_put_steps(json, report, true);
}

void wt_put_watch(struct wt_json *json, const struct wt_report *report) {
    const struct wt_report_watch *watch = &report->watch;
    if (!watch->present && !watch->xids.count) return;
    wt_json_open(json, "watch", '{');
    wt_json_boolean(json, "aged", watch->aged);
    put_processes(json, report);
    if (watch->launches != WT_ABSENT) put_launches(json, report);
    WT_PUT_OBJECTS(json, report, "windows", watch->windows, put_window);
    WT_PUT_OBJECTS(json, report, "incidents", watch->incidents, put_incident);
    if (watch->earlier_incidents) wt_json_integer(json, "earlier_incidents", watch->earlier_incidents);
    WT_PUT_OBJECTS(json, report, "xids", watch->xids, put_xid);
    if (watch->xids_cut) wt_json_boolean(json, "xids_cut", true);
    wt_json_close(json, '}');
}
