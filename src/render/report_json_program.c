#include "render/report_json_parts.h"

static void put_process(struct wt_json *json, const struct wt_report_process *process) {
    wt_json_integer(json, "pid", process->pid);
    wt_json_integer(json, "rank", process->rank);
    wt_put_run_id(json, "run", process->run);
}

static void put_load(struct wt_json *json, const struct wt_report_load *load) {
    wt_json_integer(json, "kernels", load->kernels);
    wt_json_integer(json, "gpu_ns", load->gpu_ns);
    wt_json_integer(json, "backward_kernels", load->backward_kernels);
    wt_json_integer(json, "backward_gpu_ns", load->backward_gpu_ns);
}

static void put_place(struct wt_json *json, const struct wt_report_place *place) {
    wt_json_text(json, "file", place->file);
    wt_json_integer(json, "line", place->line);
    wt_json_text(json, "function", place->function);
}

void wt_put_kernel_origin(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_kernel_origin *origin = item;
    wt_json_text(json, "operator", origin->operator_name);
    wt_json_text(json, "backward", origin->backward);
    wt_json_text(json, "module", origin->module);
    put_place(json, &origin->place);
    wt_json_integer(json, "calls", origin->calls);
    wt_json_integer(json, "total_ns", origin->total_ns);
}

static void put_operator(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_operator *entry = item;
    wt_json_text(json, "name", entry->name);
    put_load(json, &entry->load);
}

static void put_module(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_module *module = item;
    wt_json_text(json, "path", module->path);
    wt_json_text(json, "name", module->name);
    wt_json_text(json, "class", module->class_name);
    wt_json_integer(json, "depth", module->depth);
    put_load(json, &module->load);
    wt_json_integer(json, "self_gpu_ns", module->self_gpu_ns);
}

static void put_line(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_line *line = item;
    put_place(json, &line->place);
    put_load(json, &line->load);
    wt_json_integer(json, "sync_ns", line->sync_ns);
    wt_json_integer(json, "copy_ns", line->copy_ns);
}

static void put_remainder(struct wt_json *json, const char *key, const struct wt_report_load *load) {
    wt_json_open(json, key, '{');
    put_load(json, load);
    wt_json_close(json, '}');
}

void wt_put_steps(struct wt_json *json, const struct wt_report *report, bool watched_only) {
    wt_json_open(json, "steps", '[');
    for (size_t i = 0; i < report->steps.count; i++) {
        const struct wt_report_steps *steps = &report->steps.items[i];
        if (watched_only && !steps->process->watched) continue;
        wt_json_open(json, NULL, '{');
        put_process(json, steps->process);
        wt_json_text(json, "name", steps->name);
        wt_json_text(json, "scope", steps->scope);
        wt_json_integer(json, "graph", steps->graph);
        wt_json_integer(json, "count", steps->count);
        wt_json_integer(json, "mean_ns", steps->mean_ns);
        wt_json_integer(json, "typical_ns", steps->typical_ns);
        wt_json_integer(json, "min_ns", steps->min_ns);
        wt_json_integer(json, "max_ns", steps->max_ns);
        wt_json_integer(json, "slowest_start_ns", steps->slowest_ns);
        wt_json_integer(json, "period_ns", steps->period_ns);
        wt_json_integer(json, "traced_count", steps->traced_count);
        wt_json_integer(json, "kernels", steps->kernels);
        wt_json_integer(json, "gpu_ns", steps->gpu_ns);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_counter(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_counter *counter = item;
    put_process(json, counter->process);
    wt_json_text(json, "name", counter->name);
    wt_json_integer(json, "count", counter->count);
    wt_json_integer(json, "not_finite", counter->not_finite);
    wt_json_exact_real(json, "last", counter->last);
    wt_json_exact_real(json, "min", counter->min);
    wt_json_exact_real(json, "max", counter->max);
}

static void put_framework_memory(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_framework_memory *memory = item;
    put_process(json, memory->process);
    wt_json_text(json, "framework", memory->framework);
    wt_json_integer(json, "device", memory->device);
    wt_json_integer(json, "samples", memory->samples);
    wt_json_integer(json, "peak_allocated_bytes", memory->allocated_bytes);
    wt_json_integer(json, "peak_reserved_bytes", memory->reserved_bytes);
}

void wt_put_program(struct wt_json *json, const struct wt_report *report) {
    const struct wt_report_origins *origins = &report->origins;
    WT_PUT_OBJECTS(json, report, "operators", origins->operators, put_operator);
    WT_PUT_OBJECTS(json, report, "modules", origins->modules, put_module);
    WT_PUT_OBJECTS(json, report, "lines", origins->lines, put_line);
    if (origins->present) {
        wt_json_open(json, "unattributed", '{');
        put_remainder(json, "operator", &origins->without_operator);
        put_remainder(json, "module", &origins->without_module);
        put_remainder(json, "line", &origins->without_line);
        wt_json_close(json, '}');
    }
    wt_put_steps(json, report, false);
    WT_PUT_OBJECTS(json, report, "counters", report->counters, put_counter);
    WT_PUT_OBJECTS(json, report, "framework_memory", report->framework_memory, put_framework_memory);
}
