#include "gpufl/reading/report_figures.h"

#include <string.h>

#include "analysis/pass.h"

struct gathering {
    const struct wt_dictionary *dictionary;
    struct wt_gpufl_figures *figures;
    struct wt_map scope_places; /* by name */
    WT_ARRAY(struct wt_gpu_sample) gpu_samples;
    WT_ARRAY(struct wt_host_sample) host_samples;
};

static bool add_range(struct gathering *all, const struct wt_range *row) {
    const struct wt_scope *scope = wt_dictionary_scope(all->dictionary, row->scope);
    if (!scope || row->duration_ns == WT_ABSENT) return true;
    uint64_t place = wt_map_get(&all->scope_places, scope->name);
    if (place == WT_ABSENT) {
        place = all->figures->scopes.count;
        const struct wt_gpufl_scope_times times = {.name = wt_name_text(all->dictionary, scope->name)};
        if (!wt_map_put(&all->scope_places, scope->name, place) || !WT_PUSH(&all->figures->scopes, times)) return false;
    }
    struct wt_gpufl_scope_times *times = &all->figures->scopes.items[place];
    times->calls++;
    wt_sum(&times->total_ns, row->duration_ns);
    wt_keep_max(&times->max_ns, row->duration_ns);
    return true;
}

static bool add_row(struct gathering *all, const struct wt_batch *batch, size_t i) {
    if (batch->kind == WT_KIND_RANGE) return add_range(all, (const struct wt_range *)batch->rows + i);
    if (batch->kind == WT_KIND_GPU_SAMPLE)
        return WT_PUSH(&all->gpu_samples, ((const struct wt_gpu_sample *)batch->rows)[i]);
    if (batch->kind == WT_KIND_HOST_SAMPLE)
        return WT_PUSH(&all->host_samples, ((const struct wt_host_sample *)batch->rows)[i]);
    const uint64_t ns = ((const struct wt_kernel *)batch->rows)[i].work.duration_ns;
    return ns == WT_ABSENT || wt_histogram_add(&all->figures->kernel_durations, ns);
}

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (!add_row(context, batch, i)) return wt_error_no_memory();
    return NULL;
}

static void gauge_add(struct wt_gpufl_gauge *gauge, uint64_t value) {
    if (value == WT_ABSENT) return;
    gauge->count++;
    wt_sum(&gauge->sum, value);
    wt_keep_max(&gauge->max, value);
}

static uint64_t difference(uint64_t from, uint64_t to) { return from <= to && to != WT_ABSENT ? to - from : WT_ABSENT; }

static int compare_host_samples(const void *left, const void *right) {
    return wt_ascending(((const struct wt_host_sample *)left)->time_ns,
                        ((const struct wt_host_sample *)right)->time_ns);
}

static void sum_host(struct gathering *all) {
    struct wt_gpufl_figures *figures = all->figures;
    WT_SORT(&all->host_samples, compare_host_samples);
    for (size_t i = 0; i < all->host_samples.count; i++) {
        const struct wt_host_sample *row = &all->host_samples.items[i];
        gauge_add(&figures->ram_used_bytes, difference(row->host_available_bytes, figures->ram_total_bytes));
        if (i)
            gauge_add(&figures->cpu_permille, wt_ratio(difference(row[-1].host_busy_ns, row->host_busy_ns),
                                                       difference(row[-1].host_total_ns, row->host_total_ns), 1000));
    }
}

static int compare_gpu_samples(const void *left, const void *right) {
    const struct wt_gpu_sample *a = left, *b = right;
    return a->device != b->device ? wt_ascending(a->device, b->device) : wt_ascending(a->time_ns, b->time_ns);
}

static void sum_energy(struct gathering *all) {
    WT_SORT(&all->gpu_samples, compare_gpu_samples);
    double millijoules = 0;
    bool any = false;
    for (size_t i = 1; i < all->gpu_samples.count; i++) {
        const struct wt_gpu_sample *row = &all->gpu_samples.items[i], *before = row - 1;
        if (row->device != before->device || row->power_mw == WT_ABSENT || before->power_mw == WT_ABSENT) continue;
        millijoules +=
            ((double)row->power_mw + (double)before->power_mw) / 2 * (double)(row->time_ns - before->time_ns) / 1e9;
        any = true;
    }
    if (any && millijoules < 0x1p63) all->figures->energy_mj = (uint64_t)millijoules;
}

static int compare_scopes(const void *left, const void *right) {
    const struct wt_gpufl_scope_times *a = left, *b = right;
    return a->total_ns != b->total_ns ? wt_descending(a->total_ns, b->total_ns) : strcmp(a->name, b->name);
}

static bool is_reported(const struct wt_tape *tape, const struct wt_report *report, size_t index) {
    const struct wt_source source = wt_source_describe(tape, index);
    for (size_t i = 0; !source.launcher && i < report->runs.count; i++)
        if (report->runs.items[i].id == source.stream->run) return true;
    return false;
}

static void choose_streams(const struct wt_tape *tape, const struct wt_report *report, bool *chosen,
                           struct wt_gpufl_figures *figures) {
    for (size_t i = 0; i < wt_tape_stream_count(tape); i++) {
        chosen[i] = is_reported(tape, report, i);
        if (!chosen[i]) continue;
        figures->stream = wt_tape_stream(tape, i);
        figures->ram_total_bytes = wt_number_label(tape, figures->stream, "gpufl.host_memory_bytes");
        for (int kind = 0; kind < WT_KIND_COUNT; kind++)
            wt_sum(&figures->rows[kind], figures->stream->tallies[kind].rows);
    }
}

struct wt_error *wt_gpufl_figures_init(struct wt_tape *tape, const struct wt_report *report,
                                       struct wt_gpufl_figures *figures) {
    *figures = (struct wt_gpufl_figures){.ram_total_bytes = WT_ABSENT, .energy_mj = WT_ABSENT};
    bool *chosen = calloc(wt_tape_stream_count(tape) + 1, sizeof *chosen);
    if (!chosen) return wt_error_no_memory();
    choose_streams(tape, report, chosen, figures);
    struct gathering all = {.dictionary = report->dictionary, .figures = figures};
    const struct wt_scan scan = {.kinds = WT_KIND_BIT(WT_KIND_KERNEL) | WT_KIND_BIT(WT_KIND_RANGE) |
                                          WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_HOST_SAMPLE),
                                 .streams = chosen,
                                 .visit = visit,
                                 .context = &all};
    struct wt_error *error = wt_tape_scan(tape, &scan);
    if (!error) error = wt_gpufl_tallies_gather(&figures->tallies, tape, report, chosen);
    sum_host(&all);
    sum_energy(&all);
    WT_SORT(&figures->scopes, compare_scopes);
    wt_map_deinit(&all.scope_places);
    free(all.gpu_samples.items);
    free(all.host_samples.items);
    free(chosen);
    return error;
}

void wt_gpufl_figures_deinit(struct wt_gpufl_figures *figures) {
    wt_histogram_deinit(&figures->kernel_durations);
    wt_gpufl_tallies_deinit(&figures->tallies);
    free(figures->scopes.items);
}
