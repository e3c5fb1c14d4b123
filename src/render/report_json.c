#include "render/report_json.h"

#include <inttypes.h>

#include "render/profile_json.h"
#include "render/report_json_parts.h"
#include "render/words.h"
#include "tape/layout.h"

enum { SCHEMA = 1 };

/* Keys are spelled out, not made from the names of fields, so that renaming a field cannot change one. */

void wt_put_objects(struct wt_json *json, const struct wt_report *report, const char *key, const void *items,
                    size_t count, size_t item_bytes, wt_put_members *put) {
    wt_json_open(json, key, '[');
    for (size_t i = 0; i < count && !ferror(json->out); i++) {
        wt_json_open(json, NULL, '{');
        put(json, report, (const char *)items + i * item_bytes);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

void wt_put_texts(struct wt_json *json, const char *key, const char *const *texts, size_t count) {
    wt_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) wt_json_text(json, NULL, texts[i]);
    wt_json_close(json, ']');
}

/* Outside its windows, nothing measures a watched process's GPU work. NULL asks about all processes. */
static bool was_traced(const struct wt_report *report, const struct wt_report_process *process) {
    if (process && process->untimed) return false;
    if (report->monitored.alone) return false;
    if (process ? process->never_traced && !process->kernels : wt_report_never_traced(report) && !report->totals.gpu_ns)
        return false;
    if (process ? !process->watched || process->kernels : !report->watch.alone || report->totals.gpu_ns) return true;
    for (size_t i = 0; i < report->watch.windows.count; i++)
        if (!process || report->watch.windows.items[i].process == process) return true;
    return false;
}

void wt_put_run_id(struct wt_json *json, const char *key, uint32_t run) {
    char id[16];
    snprintf(id, sizeof id, WT_RUN_FORMAT, run);
    wt_json_text(json, key, id);
}

static void put_run(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_run *run = item;
    wt_put_run_id(json, "id", run->id);
    wt_json_text(json, "command", run->command);
    wt_json_integer(json, "start_ns", run->start_ns);
    wt_json_integer(json, "end_ns", run->end_ns);
    wt_json_integer(json, "exit_status", run->exit_status);
    wt_json_integer(json, "signal", run->signal);
}

static void put_process(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_report_process *process = item;
    wt_json_integer(json, "pid", process->pid);
    wt_json_integer(json, "rank", process->rank);
    wt_json_text(json, "host", process->host);
    wt_json_text(json, "command", process->command);
    wt_put_run_id(json, "run", process->run);
    wt_json_boolean(json, "complete", process->complete);
    wt_json_boolean(json, "damaged", process->damaged);
    if (process->untimed) wt_json_boolean(json, "untimed", true);
    if (process->ending) wt_json_text(json, "ending", process->ending == WT_ENDING_EXIT ? "exit" : "vanished");
    wt_json_integer(json, "start_ns", process->start_ns);
    wt_json_integer(json, "end_ns", process->end_ns);
    if (was_traced(report, process)) {
        wt_json_integer(json, "kernels", process->kernels);
        wt_json_integer(json, "kernel_time_ns", process->kernel_time_ns);
    }
    wt_json_integer(json, "cpu_percent", process->cpu_percent);
    wt_json_integer(json, "peak_rss_bytes", process->peak_rss_bytes);
    wt_json_integer(json, "host_cpu_percent", process->host_cpu_percent);
    wt_json_integer(json, "host_min_available_bytes", process->host_min_available_bytes);
    wt_put_warm_up_and_clock(json, process);
}

static void put_loss(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_loss *loss = item;
    wt_json_text(json, "reason", loss->reason);
    wt_json_integer(json, "count", loss->count);
}

static void put_note(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_note *note = item;
    wt_json_text(json, "topic", note->topic);
    wt_json_text(json, "message", note->message);
    wt_json_integer(json, "count", note->count);
}

static void put_untraced(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_untraced *period = item;
    wt_json_integer(json, "pid", period->pid);
    wt_json_integer(json, "rank", period->rank);
    wt_json_integer(json, "start_ns", period->start_ns);
    wt_json_integer(json, "duration_ns", period->duration_ns);
    wt_json_text(json, "reason", period->reason);
    if (wt_untraced_interrupts(period)) wt_json_boolean(json, "interruption", true);
}

static void put_time(struct wt_json *json, const struct wt_report_time *time) {
    wt_json_open(json, "time", '{');
    wt_json_integer(json, "span_ns", time->span_ns);
    wt_json_integer(json, "busy_ns", time->busy_ns);
    wt_json_integer(json, "idle_ns", time->idle_ns);
    wt_json_integer(json, "compute_ns", time->compute_ns);
    wt_json_integer(json, "communication_ns", time->communication_ns);
    wt_json_integer(json, "overlap_ns", time->overlap_ns);
    wt_json_close(json, '}');
}

static void put_idle_gaps(struct wt_json *json, const struct wt_report_gap *gaps) {
    wt_json_open(json, "idle_gaps", '[');
    for (size_t i = 0; i < WT_IDLE_GAPS && gaps[i].duration_ns; i++) {
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "start_ns", gaps[i].start_ns);
        wt_json_integer(json, "duration_ns", gaps[i].duration_ns);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_telemetry(struct wt_json *json, const struct wt_report_telemetry *telemetry) {
    wt_json_open(json, "telemetry", '{');
    wt_json_integer(json, "samples", telemetry->samples);
    for (int i = 0; i < WT_GAUGE_COUNT; i++) {
        if (telemetry->gauges[i].mean == WT_ABSENT) continue;
        wt_json_open(json, wt_gauge_words[i].key, '{');
        wt_json_integer(json, "min", telemetry->gauges[i].min);
        wt_json_integer(json, "mean", telemetry->gauges[i].mean);
        wt_json_integer(json, "max", telemetry->gauges[i].max);
        wt_json_close(json, '}');
    }
    wt_json_integer(json, "throttled_samples", telemetry->throttled_samples);
    if (telemetry->throttled_samples != WT_ABSENT) {
        wt_json_open(json, "throttled_by", '{');
        for (int i = 0; i < WT_THROTTLE_CAUSES; i++)
            wt_json_integer(json, wt_throttle_words[i].key, telemetry->throttled_by[i]);
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
}

static void put_device(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_report_device *device = item;
    const struct wt_architecture architecture = wt_architecture_of(&device->properties);
    wt_json_integer(json, "device", device->number);
    wt_json_text(json, "name", device->name);
    wt_json_text(json, "uuid", device->uuid);
    wt_json_text(json, "host", device->host);
    wt_json_text(json, "arch", *architecture.text ? architecture.text : NULL);
    wt_json_integer(json, "sm_count", device->properties.sm_count);
    wt_json_integer(json, "memory_bytes", device->properties.memory_bytes);
    if (was_traced(report, NULL)) {
        wt_json_integer(json, "kernels", device->kernels);
        wt_json_integer(json, "kernel_time_ns", device->kernel_time_ns);
    }
    put_time(json, &device->time);
    wt_put_idle_causes(json, &device->idle);
    if (device->telemetry.samples) put_telemetry(json, &device->telemetry);
}

static void put_durations(struct wt_json *json, const struct wt_report_durations *durations) {
    wt_json_integer(json, "calls", durations->calls);
    wt_json_integer(json, "total_ns", durations->total_ns);
    wt_json_integer(json, "min_ns", durations->min_ns);
    wt_json_integer(json, "p50_ns", durations->p50_ns);
    wt_json_integer(json, "p99_ns", durations->p99_ns);
    wt_json_integer(json, "max_ns", durations->max_ns);
}

static void put_shape(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_shape *shape = item;
    const struct wt_shape *launch = shape->launch;
    wt_json_integer(json, "calls", shape->calls);
    wt_json_integer(json, "total_ns", shape->total_ns);
    wt_json_integer(json, "variant", shape->variant);
    if (shape->trial) wt_json_boolean(json, "autotuning_trial", true);
    wt_json_dimensions(json, "grid", launch->grid_x, launch->grid_y, launch->grid_z);
    wt_json_dimensions(json, "block", launch->block_x, launch->block_y, launch->block_z);
    wt_json_dimensions(json, "cluster", launch->cluster_x, launch->cluster_y, launch->cluster_z);
    wt_json_integer(json, "registers", launch->registers);
    wt_json_integer(json, "static_shared_bytes", launch->static_shared_bytes);
    wt_json_integer(json, "dynamic_shared_bytes", launch->dynamic_shared_bytes);
    wt_json_integer(json, "local_bytes", launch->local_bytes);
    wt_json_integer(json, "carveout_bytes", launch->carveout_bytes);
    if (!shape->occupancy.known) return;
    wt_json_real(json, "theoretical_occupancy", shape->occupancy.share);
    wt_json_text(json, "limiter", wt_limiter_words[shape->occupancy.limiter].key);
    wt_json_integer(json, "blocks_per_sm", shape->occupancy.blocks_per_sm);
    wt_json_real(json, "waves", shape->occupancy.waves);
    wt_json_open(json, "occupancy_by", '{');
    for (int i = 0; i < WT_LIMITER_COUNT; i++) wt_json_real(json, wt_limiter_words[i].key, shape->occupancy.shares[i]);
    wt_json_close(json, '}');
}

static void put_frame(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_frame *frame = item;
    wt_json_text(json, "function", frame->function);
    wt_json_text(json, "module", frame->module);
    wt_json_integer(json, "offset", frame->offset);
}

static void put_kernel(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_report_kernel *kernel = item;
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    put_durations(json, &kernel->durations);
    if (kernel->variants > 1) wt_json_integer(json, "variants", kernel->variants);
    WT_PUT_OBJECTS(json, report, "shapes", kernel->shapes, put_shape);
    if (kernel->stack.count) WT_PUT_OBJECTS(json, report, "launch_stack", kernel->stack, put_frame);
    if (kernel->origins.count) WT_PUT_OBJECTS(json, report, "origins", kernel->origins, wt_put_kernel_origin);
}

static void put_graph(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_graph *graph = item;
    wt_json_integer(json, "pid", graph->pid);
    wt_json_integer(json, "id", graph->id);
    put_durations(json, &graph->durations);
}

static void put_scope(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_report_scope *scope = item;
    const char *path[WT_MAX_SCOPE_PATH];
    wt_json_text(json, "name", scope->name);
    wt_put_texts(json, "path", path, wt_scope_path(report->dictionary, scope->id, path));
    wt_json_text(json, "domain", scope->domain);
    wt_json_integer(json, "depth", scope->depth);
    wt_json_integer(json, "calls", scope->calls);
    wt_json_integer(json, "cpu_ns", scope->cpu_ns);
    if (!was_traced(report, NULL)) return;
    wt_json_integer(json, "kernels", scope->kernels);
    wt_json_integer(json, "gpu_ns", scope->gpu_ns);
    wt_json_integer(json, "self_gpu_ns", scope->self_gpu_ns);
}

static void put_transfer(struct wt_json *json, const char *count_key, const struct wt_report_transfer *transfer) {
    wt_json_integer(json, count_key, transfer->calls);
    wt_json_integer(json, "bytes", transfer->bytes);
    wt_json_integer(json, "total_ns", transfer->total_ns);
    wt_json_integer(json, "bytes_per_second", transfer->bytes_per_second);
}

static void put_copy(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_copy *copy = item;
    wt_json_text(json, "direction", wt_direction_words[copy->direction].key);
    wt_json_text(json, "from_memory", wt_memory_words[copy->from].key);
    wt_json_text(json, "to_memory", wt_memory_words[copy->to].key);
    put_transfer(json, "calls", &copy->transfer);
}

static void put_transfers(struct wt_json *json, const struct wt_report *report) {
    WT_PUT_OBJECTS(json, report, "copies", report->copies, put_copy);
    wt_json_open(json, "memsets", '{');
    if (was_traced(report, NULL)) put_transfer(json, "calls", &report->memsets);
    wt_json_close(json, '}');
    wt_json_open(json, "unified_memory", '[');
    for (int event = 0; event < WT_UNIFIED_EVENT_COUNT; event++) {
        if (!report->unified[event].calls) continue;
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "event", wt_unified_words[event].key);
        put_transfer(json, "count", &report->unified[event]);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_memory(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_memory *memory = item;
    wt_json_text(json, "kind", wt_memory_words[memory->kind].key);
    wt_json_integer(json, "device", memory->device);
    wt_json_integer(json, "peak_bytes", memory->peak_bytes);
    wt_json_boolean(json, "lower_bound", memory->lower_bound);
    wt_json_integer(json, "allocations", memory->allocations);
    wt_json_integer(json, "allocated_bytes", memory->allocated_bytes);
    wt_json_integer(json, "frees", memory->frees);
}

static void put_function(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_function *function = item;
    wt_json_text(json, "name", function->name);
    wt_json_text(json, "category", wt_category_words[function->category].key);
    wt_json_integer(json, "calls", function->calls);
    wt_json_integer(json, "failed", function->failed);
    wt_json_integer(json, "total_ns", function->total_ns);
    wt_json_integer(json, "max_ns", function->max_ns);
}

static void put_unfinished(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_unfinished *call = item;
    wt_json_text(json, "name", call->function);
    wt_json_integer(json, "pid", call->pid);
    wt_json_integer(json, "thread", call->thread);
    wt_json_text(json, "thread_name", call->thread_name);
    wt_json_integer(json, "start_ns", call->start_ns);
}

static void put_mark(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_mark *mark = item;
    wt_json_text(json, "name", mark->name);
    wt_json_text(json, "domain", mark->domain);
    wt_json_integer(json, "count", mark->count);
}

static void put_host_time(struct wt_json *json, const struct wt_report *report) {
    wt_json_open(json, "host_time", '{');
    /* Not the other calls: those of the runtime contain these, and would count twice. */
    for (int category = WT_CATEGORY_OTHER + 1; category < WT_CATEGORY_COUNT; category++) {
        char key[32];
        snprintf(key, sizeof key, "%s_ns", wt_category_words[category].key);
        wt_json_integer(json, key, report->host_ns[category]);
    }
    wt_json_close(json, '}');
}

static void put_totals(struct wt_json *json, const struct wt_report *report) {
    wt_json_open(json, "totals", '{');
    if (was_traced(report, NULL)) {
        wt_json_integer(json, "kernels", report->totals.kernels);
        wt_json_integer(json, "kernel_time_ns", report->totals.kernel_time_ns);
    }
    wt_json_integer(json, "launches", report->totals.launches);
    wt_json_integer(json, "lost", report->totals.lost);
    if (was_traced(report, NULL)) {
        wt_json_integer(json, "gpu_ns", report->totals.gpu_ns);
        wt_json_integer(json, "unscoped_kernels", report->totals.unscoped_kernels);
        wt_json_integer(json, "unscoped_gpu_ns", report->totals.unscoped_gpu_ns);
    }
    wt_json_close(json, '}');
}

static void put_filter(struct wt_json *json, const struct wt_filter *filter) {
    wt_json_open(json, "filter", '{');
    wt_json_integer(json, "from_ns", filter->from_ns);
    wt_json_integer(json, "to_ns", filter->to_ns);
    wt_json_text(json, "run", filter->run);
    wt_json_integer(json, "pid", filter->pid);
    wt_json_integer(json, "rank", filter->rank);
    wt_json_integer(json, "device", filter->device);
    wt_json_text(json, "scope", filter->scope);
    wt_json_text(json, "name", filter->name);
    wt_json_integer(json, "window", filter->window);
    wt_json_text(json, "module", filter->module);
    wt_json_text(json, "operator", filter->operator_name);
    wt_json_text(json, "line", filter->line);
    wt_json_close(json, '}');
}

void wt_render_json(FILE *out, const struct wt_report *report) {
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    wt_json_integer(json, "schema", SCHEMA);
    wt_json_boolean(json, "complete", report->complete);
    wt_json_integer(json, "start_ns", report->start_ns);
    wt_json_integer(json, "end_ns", report->end_ns);
    wt_json_integer(json, "tape_bytes", report->tape_bytes);
    put_filter(json, &report->filter);
    put_totals(json, report);
    put_time(json, &report->time);
    put_idle_gaps(json, report->idle_gaps);
    wt_put_findings(json, report);
    WT_PUT_OBJECTS(json, report, "runs", report->runs, put_run);
    WT_PUT_OBJECTS(json, report, "processes", report->processes, put_process);
    WT_PUT_OBJECTS(json, report, "devices", report->devices, put_device);
    wt_put_texts(json, "captured", report->captured.items, report->captured.count);
    WT_PUT_OBJECTS(json, report, "losses", report->losses, put_loss);
    WT_PUT_OBJECTS(json, report, "notes", report->notes, put_note);
    WT_PUT_OBJECTS(json, report, "untraced", report->untraced, put_untraced);
    if (wt_report_interruptions(report)) wt_json_text(json, "interrupted", wt_interruptions_of(report).text);
    wt_put_texts(json, "problems", report->problems.items, report->problems.count);
    WT_PUT_OBJECTS(json, report, "kernels", report->kernels, put_kernel);
    WT_PUT_OBJECTS(json, report, "graphs", report->graphs, put_graph);
    WT_PUT_OBJECTS(json, report, "scopes", report->scopes, put_scope);
    put_transfers(json, report);
    WT_PUT_OBJECTS(json, report, "memory", report->memory, put_memory);
    put_host_time(json, report);
    WT_PUT_OBJECTS(json, report, "calls", report->functions, put_function);
    WT_PUT_OBJECTS(json, report, "unfinished_calls", report->unfinished, put_unfinished);
    WT_PUT_OBJECTS(json, report, "marks", report->marks, put_mark);
    wt_put_program(json, report);
    wt_put_watch(json, report);
    wt_put_profile(json, report);
    wt_put_monitored(json, report);
    wt_json_close(json, '}');
}
