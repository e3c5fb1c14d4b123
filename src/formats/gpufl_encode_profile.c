/* What the profiling engines measured. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sums.h"
#include "config/engines.h"
#include "formats/gpufl_encoding.h"
#include "tape/gpufl_metrics.h"

enum { DECIMAL_SCALE = 10000 }; /* for WT_GPUFL_DECIMALS */

/* The first that fits names a set of engines. Those with a feature stand for one each. */
static const struct engine {
    unsigned engines;
    const char *name, *feature;
} engines[] = {
    {WT_ENGINE_COUNTERS, "nvidia.range_profiler_kernel_replay", "kernel_replay_counters"},
    {WT_ENGINE_PC | WT_ENGINE_SASS, "nvidia.pc_sampling_with_sass", NULL},
    {WT_ENGINE_PC, "nvidia.pc_sampling", "pc_sampling"},
    {WT_ENGINE_SASS, "nvidia.sass_metrics", "sass_metrics"},
    {WT_ENGINE_PM, "nvidia.pm_sampling", "pm_sampling"},
    {WT_ENGINE_SCOPES, "nvidia.range_profiler", "range_counters"},
};

const char *wt_gpufl_engine_of(const struct wt_gpufl_facts *facts) {
    for (size_t i = 0; i < WT_COUNT(engines); i++)
        if ((facts->engines & engines[i].engines) == engines[i].engines) return engines[i].name;
    return "nvidia.trace";
}

void wt_gpufl_write_engines(const struct wt_gpufl_facts *facts, struct wt_bytes *out) {
    wt_line_open(out, "engines", "[");
    for (size_t i = 0; facts->traced && i < WT_COUNT(engines); i++)
        if (engines[i].feature && facts->engines & engines[i].engines) wt_line_text(out, NULL, engines[i].name);
    wt_line_raw(out, "]");
}

static uint64_t function_id(struct wt_gpufl_encoder *encoder, uint64_t string) {
    struct wt_bytes name = {0};
    wt_line_raw(&name, wt_gpufl_demangled(encoder, string));
    wt_bytes_append(&name, "@", 2);
    encoder->failed |= name.failed;
    const uint64_t id = name.failed ? 0 : wt_gpufl_name_id(encoder, WT_GPUFL_FUNCTION_NAMES, (char *)name.items);
    free(name.items);
    return id;
}

struct sample {
    uint64_t time_ns, device, function, offset, kind;
};

/* CUPTI's number for a reason is not kept. Readers take the reason from the metric, and count rows with any above 1. */
static void add_sample(struct wt_gpufl_encoder *encoder, const struct sample *at, const char *metric, uint64_t value) {
    if (!wt_or_zero(value)) return;
    const uint64_t id = wt_gpufl_name_id(encoder, WT_GPUFL_METRIC_NAMES, metric);
    const uint64_t reason = at->kind == WT_GPUFL_PC_SAMPLE ? id + 1 : 0;
    wt_gpufl_add_row(
        encoder, WT_GPUFL_PROFILE_SAMPLES, false,
        (uint64_t[]){at->time_ns, 0, at->device, at->function, at->offset, id, value, reason, at->kind, 0, 0, 0});
    encoder->yielded |= at->kind == WT_GPUFL_PC_SAMPLE ? WT_ENGINE_PC : WT_ENGINE_SASS;
    wt_gpufl_flush_if_full(encoder, WT_GPUFL_SCOPE);
}

/* Those of a replay are taken at another rate, and would not add up with the others. */
static void write_pc_samples(struct wt_gpufl_encoder *encoder) {
    const struct wt_pc_sample *rows;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_PC_SAMPLE, &rows); i < count; i++) {
        const struct wt_pc_sample *row = &rows[i];
        if (wt_or_zero(row->measurement) || !wt_gpufl_is_within(encoder, row->time_ns)) continue;
        const struct sample at = {row->time_ns, row->device, function_id(encoder, row->function), row->offset,
                                  WT_GPUFL_PC_SAMPLE};
        for (int idle = 0; idle <= 1; idle++) {
            char metric[256];
            snprintf(metric, sizeof metric, WT_GPUFL_STALL_PREFIX "%s%s",
                     wt_dictionary_string(encoder->dictionary, row->reason), idle ? WT_GPUFL_NOT_ISSUED : "");
            add_sample(encoder, &at, metric, idle ? row->not_issued : row->samples);
        }
    }
}

/* A row does not say which GPU it is of. */
static void write_instructions(struct wt_gpufl_encoder *encoder) {
    const uint64_t device = encoder->portion->facts.gpu_count == 1 ? 0 : WT_ABSENT;
    const struct wt_instruction_counts *rows;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_INSTRUCTION, &rows); i < count; i++) {
        const struct wt_instruction_counts *row = &rows[i];
        if (!wt_gpufl_is_within(encoder, row->time_ns)) continue;
        const struct sample at = {row->time_ns, device, function_id(encoder, row->function), row->offset,
                                  WT_GPUFL_SASS_SAMPLE};
        for (size_t k = 0; k < WT_COUNT(wt_gpufl_sass_metrics); k++)
            add_sample(encoder, &at, wt_gpufl_sass_metrics[k].name,
                       ((const uint64_t *)row)[wt_gpufl_sass_metrics[k].cell]);
    }
}

/* Absent unless it is a number that a log can hold. */
static uint64_t scaled(double value, double scale) {
    return value >= 0 && value * scale < 0x1p63 ? (uint64_t)(value * scale + 0.5) : WT_ABSENT;
}

static void write_pm_samples(struct wt_gpufl_encoder *encoder) {
    const struct wt_pm_sample *rows;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_PM_SAMPLE, &rows); i < count; i++) {
        const struct wt_pm_sample *row = &rows[i];
        const uint64_t value = scaled(wt_gpufl_real(row->value), DECIMAL_SCALE);
        if (value == WT_ABSENT || !wt_gpufl_is_within(encoder, row->start_ns)) continue;
        encoder->pm_index += row->start_ns != encoder->pm_start_ns;
        encoder->pm_start_ns = row->start_ns;
        const uint64_t id =
            wt_gpufl_name_id(encoder, WT_GPUFL_METRIC_NAMES, wt_dictionary_string(encoder->dictionary, row->name));
        wt_gpufl_add_row(encoder, WT_GPUFL_PM_SAMPLES, false,
                         (uint64_t[]){encoder->pm_index, row->start_ns, row->device, id, value, 0});
        encoder->yielded |= WT_ENGINE_PM;
        wt_gpufl_flush_if_full(encoder, WT_GPUFL_SCOPE);
    }
}

/* A measurement's own row may come in a later portion. */
static void keep_metrics(struct wt_gpufl_encoder *encoder) {
    const struct wt_metric_value *rows;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_METRIC, &rows); i < count; i++) {
        const size_t place = wt_gpufl_counter_place(wt_dictionary_string(encoder->dictionary, rows[i].name));
        const uint64_t key = rows[i].measurement * (WT_GPUFL_COUNTERS + 1);
        encoder->failed |=
            !wt_map_put(&encoder->counters, key + place, place < WT_GPUFL_COUNTERS ? rows[i].value : true);
    }
}

static void write_counter(struct wt_bytes *out, const char *member, double value, bool fractional) {
    const uint64_t number = scaled(value, fractional ? DECIMAL_SCALE : 1);
    if (number == WT_ABSENT)
        wt_line_open(out, member, "-1");
    else if (fractional)
        wt_line_fixed(out, member, number, WT_GPUFL_DECIMALS);
    else
        wt_line_number(out, member, number);
}

/* False if it has no metric, of gpufl's or any other. */
static bool recall_metrics(struct wt_gpufl_encoder *encoder, uint64_t measurement,
                           double values[WT_GPUFL_COUNTERS + 1]) {
    bool any = false;
    for (size_t i = 0; i <= WT_GPUFL_COUNTERS; i++) {
        const uint64_t bits = wt_map_get(&encoder->counters, measurement * (WT_GPUFL_COUNTERS + 1) + i);
        values[i] = bits == WT_ABSENT ? NAN : wt_gpufl_real(bits);
        any |= bits != WT_ABSENT;
    }
    return any;
}

static void write_range(struct wt_gpufl_encoder *encoder, const struct wt_measurement *row) {
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "perf_metric_event", WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "name", wt_dictionary_string(encoder->dictionary, row->range));
    wt_line_number(out, "start_ns", row->start_ns);
    wt_line_number(out, "end_ns", row->start_ns + row->duration_ns);
    wt_line_open(out, "user_scope", "\"");
    wt_line_raw(out, wt_gpufl_scope_path(encoder, wt_or_zero(row->scope)));
    wt_line_raw(out, "\"");
    wt_line_number(out, "scope_depth", wt_gpufl_scope_depth(encoder, wt_or_zero(row->scope)));
}

static void write_launch(struct wt_gpufl_encoder *encoder, const struct wt_shape *launch, const double *values) {
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "kernel_perf_metric_event", WT_GPUFL_OF_PROCESS);
    wt_line_number(out, "range_index", encoder->measured_launches++);
    wt_line_text(out, "range_name", wt_gpufl_demangled(encoder, launch->name));
    wt_line_text(out, "kernel_name", wt_gpufl_demangled(encoder, launch->name));
    const double conflicts = values[WT_GPUFL_CONFLICTS], wavefronts = values[WT_GPUFL_WAVEFRONTS];
    write_counter(out, "shared_bank_conflict_overhead_pct", wavefronts > 0 ? 100 * conflicts / wavefronts : NAN, true);
    write_counter(out, "shared_bank_conflict_nway",
                  wavefronts > conflicts ? wavefronts / (wavefronts - conflicts) : NAN, true);
}

static void write_measurements(struct wt_gpufl_encoder *encoder) {
    const struct wt_measurement *rows;
    const size_t count = WT_ROWS(&encoder->portion->rows, WT_KIND_MEASUREMENT, &rows);
    for (size_t i = 0; i < count; i++) {
        const struct wt_measurement *row = &rows[i];
        const struct wt_shape *launch = wt_dictionary_shape(encoder->dictionary, row->shape);
        double values[WT_GPUFL_COUNTERS + 1];
        if (!wt_gpufl_is_within(encoder, row->start_ns) || !recall_metrics(encoder, row->measurement, values)) continue;
        if (launch)
            write_launch(encoder, launch, values);
        else
            write_range(encoder, row);
        wt_line_number(&encoder->lines, "device_id", row->device);
        for (size_t k = 0; k < (launch ? WT_GPUFL_COUNTERS : WT_GPUFL_RANGE_COUNTERS); k++)
            write_counter(&encoder->lines, wt_gpufl_counters[k].member, values[k], wt_gpufl_counters[k].percent);
        wt_line_end(&encoder->lines);
        wt_gpufl_flush(encoder, launch ? WT_GPUFL_DEVICE : WT_GPUFL_SCOPE);
        encoder->yielded |= launch ? WT_ENGINE_COUNTERS : WT_ENGINE_SCOPES;
    }
}

static void write_capabilities(struct wt_gpufl_encoder *encoder) {
    const struct wt_gpufl_facts *facts = &encoder->portion->facts;
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "capture_capabilities", WT_GPUFL_VERSIONED);
    wt_line_number(out, "ts_ns", encoder->portion->until_ns);
    wt_line_text(out, "requested_engine", wt_gpufl_engine_of(facts));
    wt_line_text(out, "selected_engine", encoder->yielded ? wt_gpufl_engine_of(facts) : "nvidia.trace");
    wt_line_open(out, "capabilities", "[");
    for (const struct engine *engine = engines; engine < engines + WT_COUNT(engines); engine++) {
        const bool requested = facts->engines & engine->engines;
        if (!engine->feature) continue;
        wt_line_open(out, NULL, "{");
        wt_line_text(out, "feature", engine->feature);
        wt_line_open(out, "requested", requested ? "true" : "false");
        wt_line_text(out, "status",
                     encoder->yielded & engine->engines ? "collected"
                     : requested                        ? "enabled_no_data"
                                                        : "not_requested");
        wt_line_raw(out, "}");
    }
    wt_line_raw(out, "]");
    wt_line_end(out);
    wt_gpufl_flush(encoder, WT_GPUFL_CHANNELS);
}

void wt_gpufl_encode_profile(struct wt_gpufl_encoder *encoder) {
    write_pc_samples(encoder);
    write_instructions(encoder);
    wt_gpufl_flush(encoder, WT_GPUFL_SCOPE);
    write_pm_samples(encoder);
    wt_gpufl_flush(encoder, WT_GPUFL_SCOPE);
    keep_metrics(encoder);
    write_measurements(encoder);
    if (encoder->portion->last && encoder->portion->facts.engines) write_capabilities(encoder);
}
