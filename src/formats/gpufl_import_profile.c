/* Samples and counters from inside kernels. */
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sums.h"
#include "formats/gpufl_importing.h"
#include "tape/gpufl_metrics.h"

uint64_t wt_gpufl_real_of(const struct wt_node *node) {
    const locale_t plain = node && *node->text ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain) return WT_ABSENT;
    char *end;
    const double value = strtod_l(node->text, &end, plain);
    freelocale(plain);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return !*end && isfinite(value) && value >= 0 ? bits : WT_ABSENT;
}

/* A reason's samples that issued nothing have a row of their own, which follows that of them all. */
static void add_stall(struct wt_gpufl_run *run, struct wt_pc_sample row, const char *reason, uint64_t value) {
    char name[128];
    snprintf(name, sizeof name, "%s", reason);
    char *idle = strstr(name, WT_GPUFL_NOT_ISSUED);
    if (idle) *idle = '\0';
    row.reason = wt_import_string(&run->stream, name);
    *(idle ? &row.not_issued : &row.samples) = value;
    const struct wt_bytes *rows = &run->stream.builder.rows[WT_KIND_PC_SAMPLE];
    struct wt_pc_sample *last = rows->count ? (struct wt_pc_sample *)(rows->items + rows->count) - 1 : NULL;
    if (idle && last && last->function == row.function && last->offset == row.offset && last->reason == row.reason)
        wt_sum(&last->not_issued, value);
    else
        wt_gpufl_add(run, WT_KIND_PC_SAMPLE, &row);
}

/* These are sums over an unknown number of launches, so they belong to no measurement. */
static bool add_count(struct wt_gpufl_run *run, const struct wt_pc_sample *at, const char *metric, uint64_t value) {
    struct wt_instruction_counts row;
    memset(&row, 0xff, sizeof row);
    row.time_ns = at->time_ns;
    row.measurement = row.file = 0;
    row.function = at->function;
    row.offset = at->offset;
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_sass_metrics); i++) {
        if (strcmp(wt_gpufl_sass_metrics[i].name, metric) != 0) continue;
        ((uint64_t *)&row)[wt_gpufl_sass_metrics[i].cell] = value;
        wt_gpufl_add(run, WT_KIND_INSTRUCTION, &row);
        return true;
    }
    return false;
}

bool wt_gpufl_read_profile_sample(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { TIME, DEVICE, FUNCTION, OFFSET, METRIC, VALUE, KIND };
    if (cells[VALUE] == WT_ABSENT) return false;
    if (cells[KIND] > WT_GPUFL_SASS_SAMPLE) return true;
    const struct wt_pc_sample at = {.time_ns = cells[TIME],
                                    .device = wt_or_zero(cells[DEVICE]),
                                    .function = wt_gpufl_name_of(run, &run->function_names, cells[FUNCTION]),
                                    .offset = wt_or_zero(cells[OFFSET])};
    const uint64_t string = wt_gpufl_name_of(run, &run->metric_names, cells[METRIC]);
    const char *metric = wt_dictionary_string(&run->stream.builder.dictionary, string);
    const size_t prefix = strlen(WT_GPUFL_STALL_PREFIX);
    if (cells[KIND] == WT_GPUFL_PC_SAMPLE && strncmp(metric, WT_GPUFL_STALL_PREFIX, prefix) == 0)
        add_stall(run, at, metric + prefix, cells[VALUE]);
    else if (cells[KIND] == WT_GPUFL_SASS_SAMPLE && !add_count(run, &at, metric, cells[VALUE]))
        run->unknown_samples++;
    return true;
}

bool wt_gpufl_read_pm_sample(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { TIME, DEVICE, METRIC, VALUE };
    const uint64_t name = wt_gpufl_name_of(run, &run->metric_names, cells[METRIC]);
    if (cells[VALUE] != WT_ABSENT)
        wt_gpufl_add(run, WT_KIND_PM_SAMPLE,
                     &(struct wt_pm_sample){cells[TIME], WT_ABSENT, wt_or_zero(cells[DEVICE]), name, cells[VALUE]});
    return true;
}

/* The log says neither how long the job was held, nor in how many passes. */
static bool add_measurement(struct wt_gpufl_run *run, const struct wt_node *record, struct wt_measurement row) {
    row.measurement = ++run->measurements;
    row.device = wt_or_zero(wt_node_number(record, "device_id"));
    row.correlation = row.thread = row.passes = row.cold = WT_ABSENT;
    for (size_t i = 0; i < WT_GPUFL_COUNTERS; i++) {
        const uint64_t value = wt_gpufl_real_of(wt_node_find(record, wt_gpufl_counters[i].member));
        const uint64_t name = value == WT_ABSENT ? 0 : wt_import_string(&run->stream, wt_gpufl_counters[i].name);
        if (name)
            wt_gpufl_add(run, WT_KIND_METRIC, &(struct wt_metric_value){row.start_ns, row.measurement, name, value});
    }
    wt_gpufl_add(run, WT_KIND_MEASUREMENT, &row);
    return true;
}

bool wt_gpufl_read_range_counters(struct wt_gpufl_run *run, const struct wt_node *record) {
    const char *path = wt_node_text(record, "user_scope");
    const struct wt_measurement row = {.start_ns = wt_node_number(record, "start_ns"),
                                       .duration_ns = wt_gpufl_duration_of(record),
                                       .scope = wt_gpufl_node_of(run, path, strlen(path)),
                                       .range = wt_import_string(&run->stream, wt_node_text(record, "name")),
                                       .method = WT_METHOD_SCOPE};
    return row.duration_ns != WT_ABSENT && add_measurement(run, record, row);
}

/* The record has no time, and takes the session's start. */
bool wt_gpufl_read_kernel_counters(struct wt_gpufl_run *run, const struct wt_node *record) {
    if (!run->start_ns) {
        run->unknown_samples++;
        return true;
    }
    const char *name = wt_node_text(record, "kernel_name");
    struct wt_shape shape;
    memset(&shape, 0xff, sizeof shape);
    shape.name = wt_import_string(&run->stream, *name ? name : wt_node_text(record, "range_name"));
    const struct wt_measurement row = {.start_ns = run->start_ns,
                                       .shape =
                                           wt_dictionary_add(&run->stream.builder.dictionary, WT_KIND_SHAPE, &shape),
                                       .method = WT_METHOD_REPLAY};
    return add_measurement(run, record, row);
}
