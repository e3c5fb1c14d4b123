#include "render/profile_json.h"

#include "binary/source_text.h"
#include "config/engines.h"
#include "render/report_json_parts.h"

static void put_counts(struct wt_json *json, const struct wt_counts *counts) {
    if (counts->executions == WT_ABSENT) return;
    wt_json_open(json, "counts", '{');
    wt_json_integer(json, "executions", counts->executions);
    wt_json_integer(json, "active_threads", counts->active_threads);
    wt_json_integer(json, "predicated_threads", counts->predicated_threads);
    wt_json_integer(json, "global_sectors", counts->global_sectors);
    wt_json_integer(json, "ideal_global_sectors", counts->ideal_global_sectors);
    wt_json_integer(json, "shared_wavefronts", counts->shared_wavefronts);
    wt_json_integer(json, "ideal_shared_wavefronts", counts->ideal_shared_wavefronts);
    wt_json_integer(json, "local_sectors", counts->local_sectors);
    wt_json_integer(json, "divergent_branches", counts->divergent_branches);
    wt_json_close(json, '}');
}

static void put_reasons(struct wt_json *json, const struct wt_stalls *stalls) {
    if (!stalls->samples) return;
    wt_json_open(json, "stalls", '{');
    for (size_t i = 0; i < stalls->reasons.count; i++)
        wt_json_integer(json, stalls->reasons.items[i].reason, stalls->reasons.items[i].samples);
    wt_json_close(json, '}');
}

/* A part of sampled code that has no samples has 0. */
static void put_part(struct wt_json *json, const struct wt_profile_code *code, const struct wt_stalls *stalls,
                     const struct wt_counts *counts) {
    if (code->stalls.samples) {
        wt_json_integer(json, "samples", stalls->samples);
        wt_json_integer(json, "not_issued", stalls->not_issued);
    }
    put_reasons(json, stalls);
    put_counts(json, counts);
}

void wt_put_profiled_instruction(struct wt_json *json, const struct wt_profile_code *code,
                                 const struct wt_profile_instruction *ran) {
    struct wt_profile_instruction idle = {.counts = WT_NO_COUNTS};
    if (code->counts.executions != WT_ABSENT) idle.counts.executions = 0;
    put_part(json, code, &(ran ? ran : &idle)->stalls, &(ran ? ran : &idle)->counts);
}

static void put_place(struct wt_json *json, const struct wt_report_place *place) {
    wt_json_text(json, "file", place->file);
    wt_json_integer(json, "line", place->line);
}

static void put_lines(struct wt_json *json, const struct wt_profile_code *code) {
    wt_json_open(json, "lines", '[');
    for (size_t i = 0; i < code->lines.count; i++) {
        const struct wt_profile_line *line = &code->lines.items[i];
        wt_json_open(json, NULL, '{');
        put_place(json, &line->place);
        wt_json_text(json, "text", line->text);
        put_part(json, code, &line->stalls, &line->counts);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_instructions(struct wt_json *json, const struct wt_profile_code *code) {
    wt_json_open(json, "instructions", '[');
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct wt_profile_instruction *instruction = &code->instructions.items[i];
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "callee", instruction->callee);
        wt_json_integer(json, "offset", instruction->offset);
        wt_json_text(json, "sass", instruction->text);
        if (instruction->line) put_place(json, &instruction->line->place);
        put_part(json, code, &instruction->stalls, &instruction->counts);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_roofline(struct wt_json *json, const struct wt_roofline *line) {
    if (!line->type) return;
    wt_json_open(json, "roofline", '{');
    wt_json_text(json, "type", line->type);
    wt_json_exact_real(json, "operations", line->operations);
    wt_json_exact_real(json, "dram_bytes", line->dram_bytes);
    wt_json_exact_real(json, "intensity", line->intensity);
    wt_json_exact_real(json, "operations_per_s", line->operations_per_s);
    wt_json_exact_real(json, "peak_operations_per_s", line->peak_operations_per_s);
    wt_json_exact_real(json, "peak_bytes_per_s", line->peak_bytes_per_s);
    wt_json_exact_real(json, "roof_operations_per_s", line->roof_operations_per_s);
    wt_json_close(json, '}');
}

static void put_counters(struct wt_json *json, const struct wt_profile_measurement *measurement) {
    for (int vendors = 0; vendors <= 1 && measurement->counters.count; vendors++) {
        wt_json_open(json, vendors ? "metrics" : "counters", '{');
        for (size_t i = 0; i < measurement->counters.count; i++) {
            const struct wt_profile_counter *counter = &measurement->counters.items[i];
            const char *key = vendors ? counter->name : counter->key;
            if (key) wt_json_exact_real(json, key, counter->value);
        }
        wt_json_close(json, '}');
    }
    put_roofline(json, &measurement->roofline);
}

static void put_fault(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_fault *fault = item;
    wt_json_text(json, "rule", fault->rule);
    wt_json_text(json, "message", fault->message);
    wt_json_text(json, "remedy", fault->remedy);
    wt_json_real(json, "share", fault->share);
    put_place(json, &fault->place);
}

static void put_verdict(struct wt_json *json, const struct wt_bottleneck *bottleneck) {
    wt_json_text(json, "bound", wt_bound_keys[bottleneck->bound]);
    wt_json_text(json, "bottleneck", bottleneck->sentence);
}

static void put_triple(struct wt_json *json, const char *key, uint64_t x, uint64_t y, uint64_t z) {
    wt_json_open(json, key, '[');
    wt_json_integer(json, NULL, x);
    wt_json_integer(json, NULL, y);
    wt_json_integer(json, NULL, z);
    wt_json_close(json, ']');
}

static void put_measurement(struct wt_json *json, const struct wt_report *report, const void *item) {
    const struct wt_profile_measurement *measurement = item;
    const struct wt_shape *launch = measurement->launch;
    wt_json_integer(json, "pid", measurement->process->pid);
    wt_json_integer(json, "rank", measurement->process->rank);
    wt_json_integer(json, "device", measurement->device);
    wt_json_integer(json, "start_ns", measurement->start_ns);
    wt_json_integer(json, "held_ns", measurement->held_ns);
    wt_json_text(json, "method", wt_method_keys[measurement->method]);
    wt_json_integer(json, "passes", measurement->passes);
    wt_json_text(json, "cache", measurement->cold ? "cold" : "warm");
    if (measurement->unequal) wt_json_boolean(json, "unequal_passes", true);
    if (measurement->unequal) wt_json_text(json, "no_counters", WT_UNEQUAL_PASSES);
    wt_json_text(json, "reason", measurement->reason);
    wt_json_text(json, "scope", measurement->path);
    const char *names[WT_MAX_SCOPE_PATH] = {measurement->path};
    const size_t depth = wt_scope_path(report->dictionary, measurement->scope, names);
    wt_put_texts(json, "path", names, depth ? depth : measurement->path != NULL);
    if (launch) {
        put_triple(json, "grid", launch->grid_x, launch->grid_y, launch->grid_z);
        put_triple(json, "block", launch->block_x, launch->block_y, launch->block_z);
        wt_json_integer(json, "dynamic_shared_bytes", launch->dynamic_shared_bytes);
        WT_PUT_OBJECTS(json, report, "faults", measurement->faults, put_fault);
    }
    wt_json_integer(json, "calls", measurement->calls);
    wt_json_integer(json, "total_ns", measurement->total_ns);
    put_verdict(json, &measurement->bottleneck);
    put_counters(json, measurement);
    put_counts(json, &measurement->code.counts);
}

void wt_put_profile_kernel(struct wt_json *json, const struct wt_report *report, const struct wt_profile_kernel *kernel,
                           bool with_instructions) {
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    if (kernel->file) wt_json_integer(json, "cubin", kernel->file);
    wt_json_integer(json, "calls", kernel->calls);
    wt_json_integer(json, "total_ns", kernel->total_ns);
    if (kernel->samples || report->profile->samples != WT_ABSENT) wt_json_integer(json, "samples", kernel->samples);
    put_verdict(json, &kernel->bottleneck);
    WT_PUT_OBJECTS(json, report, "faults", *wt_kernel_faults(kernel), put_fault);
    wt_json_text(json, "no_lines", kernel->no_lines);
    wt_json_text(json, "no_counters", kernel->no_counters);
    if (with_instructions) wt_json_text(json, "no_sass", kernel->no_sass);
    if (kernel->measurements.count) put_counters(json, kernel->measurements.items);
    if (kernel->code->stalls.samples) wt_json_boolean(json, "dense", kernel->code->dense);
    put_reasons(json, &kernel->code->stalls);
    put_counts(json, &kernel->code->counts);
    WT_PUT_OBJECTS(json, report, "measurements", kernel->measurements, put_measurement);
    put_lines(json, kernel->code);
    if (with_instructions) put_instructions(json, kernel->code);
}

static void put_kernel(struct wt_json *json, const struct wt_report *report, const void *item) {
    wt_put_profile_kernel(json, report, item, report->profile->detailed);
}

static void put_source(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_profile_source *source = item;
    wt_json_text(json, "file", source->path);
    wt_json_text(json, "origin", wt_source_origin_names[source->text->origin]);
}

void wt_put_profile(struct wt_json *json, const struct wt_report *report) {
    const struct wt_profile *profile = report->profile;
    if (!profile) return;
    char engines[WT_ENGINES_TEXT_BYTES], engine[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(profile->engines, engines);
    wt_json_open(json, "profile", '{');
    wt_json_open(json, "engines", '[');
    for (const char *rest = engines; profile->engines && wt_list_next(&rest, engine, sizeof engine);)
        wt_json_text(json, NULL, engine);
    wt_json_close(json, ']');
    wt_json_text(json, "cache", profile->cache);
    wt_json_text(json, "clocks", profile->clocks);
    wt_json_integer(json, "passes", profile->passes);
    wt_json_integer(json, "held_ns", profile->held_ns);
    wt_json_integer(json, "pc_period", profile->pc_period);
    wt_json_integer(json, "samples", profile->samples);
    wt_json_integer(json, "dropped_samples", profile->uncounted_drops ? WT_ABSENT : profile->dropped_samples);
    wt_json_integer(json, "foreign_samples", profile->foreign_samples);
    wt_json_integer(json, "pm_samples", profile->pm_samples);
    wt_json_integer(json, "measured_ns", profile->measured_ns);
    wt_json_integer(json, "sampled_ns", profile->sampled_ns);
    wt_put_texts(json, "missing", profile->missing.items, profile->missing.count);
    WT_PUT_OBJECTS(json, report, "kernels", profile->kernels, put_kernel);
    WT_PUT_OBJECTS(json, report, "scopes", profile->scopes, put_measurement);
    WT_PUT_OBJECTS(json, report, "sources", profile->sources, put_source);
    wt_json_close(json, '}');
}
