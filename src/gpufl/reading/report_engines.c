#include "gpufl/reading/report_engines.h"

#include <math.h>

#include "analysis/demangle.h"
#include "analysis/pass.h"
#include "gpufl/reading/report_page.h"
#include "profile/profile.h"
#include "tape/gpufl_metrics.h"

enum { REASONS_OF_A_KERNEL = 2, KIND_SHIFT = 32 };

static struct wt_gpufl_tally *tally_of(struct wt_gpufl_tallies *all, enum wt_gpufl_tally_kind kind, uint64_t name,
                                       uint64_t reason) {
    const uint64_t key = wt_hash_bytes((uint64_t[]){kind, name, reason}, 3 * sizeof(uint64_t));
    const uint64_t place = wt_map_get(&all->places, key), count = all->lists[kind].count;
    if (place < count) return &all->lists[kind].items[place];
    if (!WT_PUSH(&all->lists[kind], (struct wt_gpufl_tally){.name = name, .reason = reason})) return NULL;
    return wt_map_put(&all->places, key, count) ? &all->lists[kind].items[count] : NULL;
}

static bool add(struct wt_gpufl_tally *tally, size_t column, double value) {
    if (!tally || !isfinite(value) || column >= WT_GPUFL_TALLY_COLUMNS) return tally;
    tally->columns[column].count++;
    tally->columns[column].sum += value;
    if (value > tally->columns[column].max) tally->columns[column].max = value;
    return true;
}

static bool take_pc_sample(struct wt_gpufl_tallies *all, const struct wt_pc_sample *row) {
    const double samples = (double)wt_or_zero(row->samples);
    return wt_or_zero(row->measurement) || !wt_or_zero(row->samples) ||
           (add(tally_of(all, WT_GPUFL_BY_REASON, row->reason, 0), 0, samples) &&
            add(tally_of(all, WT_GPUFL_BY_SAMPLED_KERNEL, row->function, 0), 0, samples) &&
            add(tally_of(all, WT_GPUFL_BY_KERNEL_AND_REASON, row->function, row->reason), 0, samples));
}

static bool take_instruction(struct wt_gpufl_tallies *all, const uint64_t *cells, uint64_t function) {
    struct wt_gpufl_tally *tally = tally_of(all, WT_GPUFL_BY_COUNTED_KERNEL, function, 0);
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_sass_metrics); i++)
        if (cells[wt_gpufl_sass_metrics[i].cell] != WT_ABSENT)
            add(tally, i, (double)cells[wt_gpufl_sass_metrics[i].cell]);
    return tally;
}

static bool take_measurement(struct wt_gpufl_tallies *all, size_t stream, const struct wt_measurement *row) {
    const struct wt_shape *launch = wt_dictionary_shape(all->dictionary, row->shape);
    const uint64_t kind = launch ? WT_GPUFL_BY_MEASURED_KERNEL : WT_GPUFL_BY_MEASURED_SCOPE;
    const uint64_t name = launch ? launch->name : row->range;
    return wt_map_put(&all->measurements, wt_pair_key(stream, row->measurement), kind << KIND_SHIFT | name);
}

static bool take_metric(struct wt_gpufl_tallies *all, size_t stream, const struct wt_metric_value *row) {
    const uint64_t owner = wt_map_get(&all->measurements, wt_pair_key(stream, row->measurement));
    if (owner == WT_ABSENT) return true;
    struct wt_gpufl_tally *tally = tally_of(all, owner >> KIND_SHIFT, owner & UINT32_MAX, 0);
    return add(tally, wt_gpufl_counter_place(wt_name_text(all->dictionary, row->name)), wt_gpufl_real(row->value));
}

static bool take(struct wt_gpufl_tallies *all, const struct wt_batch *batch, size_t i) {
    const void *row = (const uint64_t *)batch->rows + i * wt_schema_of(batch->kind)->width;
    const struct wt_pm_sample *sample = row;
    switch (batch->kind) {
    case WT_KIND_PC_SAMPLE: return take_pc_sample(all, row);
    case WT_KIND_INSTRUCTION: return take_instruction(all, row, ((const struct wt_instruction_counts *)row)->function);
    case WT_KIND_MEASUREMENT: return take_measurement(all, batch->stream, row);
    case WT_KIND_METRIC: return take_metric(all, batch->stream, row);
    default: return add(tally_of(all, WT_GPUFL_BY_PM_METRIC, sample->name, 0), 0, wt_gpufl_real(sample->value));
    }
}

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (!take(context, batch, i)) return wt_error_no_memory();
    return NULL;
}

static int compare_tallies(const void *left, const void *right) {
    const struct wt_gpufl_tally *a = left, *b = right;
    if (a->columns->sum != b->columns->sum) return a->columns->sum > b->columns->sum ? -1 : 1;
    return a->name != b->name ? wt_ascending(a->name, b->name) : wt_ascending(a->reason, b->reason);
}

struct wt_error *wt_gpufl_tallies_gather(struct wt_gpufl_tallies *tallies, struct wt_tape *tape,
                                         const struct wt_report *report, const bool *streams) {
    tallies->dictionary = report->dictionary;
    struct wt_scan scan = {
        .kinds = WT_KIND_BIT(WT_KIND_MEASUREMENT), .streams = streams, .visit = visit, .context = tallies};
    struct wt_error *error = wt_tape_scan(tape, &scan);
    scan.kinds = WT_KIND_BIT(WT_KIND_METRIC) | WT_KIND_BIT(WT_KIND_PC_SAMPLE) | WT_KIND_BIT(WT_KIND_INSTRUCTION) |
                 WT_KIND_BIT(WT_KIND_PM_SAMPLE);
    if (!error) error = wt_tape_scan(tape, &scan);
    for (int kind = 0; kind < WT_GPUFL_TALLY_KINDS; kind++) WT_SORT(&tallies->lists[kind], compare_tallies);
    return error;
}

void wt_gpufl_tallies_deinit(struct wt_gpufl_tallies *tallies) {
    for (int kind = 0; kind < WT_GPUFL_TALLY_KINDS; kind++) free(tallies->lists[kind].items);
    wt_map_deinit(&tallies->places);
    wt_map_deinit(&tallies->measurements);
}

static uint64_t whole(double value) { return value >= 0 && value < 0x1p63 ? (uint64_t)(value + 0.5) : WT_ABSENT; }

static double sum_of(const struct wt_gpufl_tally *tally, size_t column) {
    return tally->columns[column].count ? tally->columns[column].sum : NAN;
}

static double mean_of(const struct wt_gpufl_tally *tally, size_t column) {
    return tally->columns[column].count ? tally->columns[column].sum / (double)tally->columns[column].count : NAN;
}

static struct wt_figure share(double part, double all) {
    return wt_gpufl_show_scaled(all > 0 ? whole(1000 * part / all) : WT_ABSENT, 10, 1, "%");
}

static void kernel_cell(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all, uint64_t symbol) {
    char *name = wt_demangle(wt_name_text(all->dictionary, symbol));
    sheet->failed |= !name;
    wt_sheet_cell(sheet, WT_PLAIN, "%s", name ? name : "");
    free(name);
}

/* Prints the cells of a list's first rows. */
static void finish(struct wt_sheet *sheet, const char *title, const struct wt_heading *headings, size_t columns,
                   size_t count) {
    if (!count) return;
    fprintf(sheet->out, "  %s:\n", title);
    wt_gpufl_page_table(sheet, headings, columns);
    wt_gpufl_page_own_up(sheet, count);
}

/* NULL past the last that is shown. */
static const struct wt_gpufl_tally *shown_row(const struct wt_sheet *sheet, const struct wt_gpufl_tallies *all,
                                              enum wt_gpufl_tally_kind kind, size_t row) {
    return row < wt_sheet_rows(sheet, all->lists[kind].count) ? &all->lists[kind].items[row] : NULL;
}

static void show_means(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all, enum wt_gpufl_tally_kind kind) {
    const bool kernels = kind == WT_GPUFL_BY_MEASURED_KERNEL;
    struct wt_heading headings[WT_GPUFL_TALLY_COLUMNS + 1];
    for (size_t i = 0; i < WT_GPUFL_TALLY_COLUMNS; i++)
        headings[i] = (struct wt_heading){.title = wt_gpufl_counters[i].heading};
    headings[WT_GPUFL_TALLY_COLUMNS] =
        (struct wt_heading){.title = kernels ? "Kernel" : "Scope", .content = kernels ? WT_SYMBOLS : WT_WORDS};
    const struct wt_gpufl_tally *tally;
    for (size_t row = 0; (tally = shown_row(sheet, all, kind, row)); row++) {
        for (size_t i = 0; i < WT_GPUFL_TALLY_COLUMNS; i++)
            wt_sheet_figure(sheet, wt_gpufl_counters[i].percent ? share(mean_of(tally, i), 100)
                                                                : wt_gpufl_show_bytes(whole(mean_of(tally, i))));
        if (kernels)
            kernel_cell(sheet, all, tally->name);
        else
            wt_sheet_cell(sheet, WT_PLAIN, "%s", wt_name_text(all->dictionary, tally->name));
    }
    finish(sheet, kernels ? "Means by Kernel" : "Means by Scope", headings, WT_COUNT(headings), all->lists[kind].count);
}

void wt_gpufl_show_counters(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all) {
    if (!all->lists[WT_GPUFL_BY_MEASURED_SCOPE].count && !all->lists[WT_GPUFL_BY_MEASURED_KERNEL].count)
        wt_gpufl_page_none(sheet, "No counters");
    show_means(sheet, all, WT_GPUFL_BY_MEASURED_SCOPE);
    show_means(sheet, all, WT_GPUFL_BY_MEASURED_KERNEL);
}

void wt_gpufl_show_pm_samples(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all) {
    static const struct wt_heading headings[] = {
        {.title = "Samples"}, {.title = "Mean"}, {.title = "Peak"}, {.title = "Metric", .content = WT_WORDS}};
    const size_t count = all->lists[WT_GPUFL_BY_PM_METRIC].count;
    if (!count) wt_gpufl_page_none(sheet, "No PM samples");
    const struct wt_gpufl_tally *tally;
    for (size_t row = 0; (tally = shown_row(sheet, all, WT_GPUFL_BY_PM_METRIC, row)); row++) {
        wt_sheet_figure(sheet, wt_show_id(tally->columns->count));
        wt_sheet_figure(sheet, wt_gpufl_show_scaled(whole(100 * mean_of(tally, 0)), 100, 2, ""));
        wt_sheet_figure(sheet, wt_gpufl_show_scaled(
                                   tally->columns->count ? whole(100 * tally->columns->max) : WT_ABSENT, 100, 2, ""));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", wt_name_text(all->dictionary, tally->name));
    }
    finish(sheet, "PM Samples by Metric", headings, WT_COUNT(headings), count);
}

static void reason_cells(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all,
                         const struct wt_gpufl_tally *kernel) {
    size_t shown = 0;
    for (size_t i = 0; i < all->lists[WT_GPUFL_BY_KERNEL_AND_REASON].count && shown < REASONS_OF_A_KERNEL; i++) {
        const struct wt_gpufl_tally *tally = &all->lists[WT_GPUFL_BY_KERNEL_AND_REASON].items[i];
        if (tally->name != kernel->name) continue;
        wt_sheet_cell(sheet, WT_PLAIN, "%s %s", wt_name_text(all->dictionary, tally->reason),
                      share(tally->columns->sum, kernel->columns->sum).text);
        shown++;
    }
    for (; shown < REASONS_OF_A_KERNEL; shown++) wt_sheet_cell(sheet, WT_PLAIN, "-");
}

static void show_stalls(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all) {
    static const struct wt_heading by_reason[] = {
        {.title = "Samples"}, {.title = "Share"}, {.title = "Reason", .content = WT_WORDS}};
    static const struct wt_heading by_kernel[] = {{.title = "Samples"},
                                                  {.title = "Share"},
                                                  {.title = "Main Reason", .content = WT_WORDS},
                                                  {.title = "Next", .content = WT_WORDS},
                                                  {.title = "Kernel", .content = WT_SYMBOLS}};
    double total = 0;
    for (size_t i = 0; i < all->lists[WT_GPUFL_BY_REASON].count; i++)
        total += all->lists[WT_GPUFL_BY_REASON].items[i].columns->sum;
    const struct wt_gpufl_tally *tally;
    for (size_t row = 0; (tally = shown_row(sheet, all, WT_GPUFL_BY_REASON, row)); row++) {
        wt_sheet_figure(sheet, wt_show_id(whole(tally->columns->sum)));
        wt_sheet_figure(sheet, share(tally->columns->sum, total));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", wt_name_text(all->dictionary, tally->name));
    }
    finish(sheet, "Stalls by Reason", by_reason, WT_COUNT(by_reason), all->lists[WT_GPUFL_BY_REASON].count);
    for (size_t row = 0; (tally = shown_row(sheet, all, WT_GPUFL_BY_SAMPLED_KERNEL, row)); row++) {
        wt_sheet_figure(sheet, wt_show_id(whole(tally->columns->sum)));
        wt_sheet_figure(sheet, share(tally->columns->sum, total));
        reason_cells(sheet, all, tally);
        kernel_cell(sheet, all, tally->name);
    }
    finish(sheet, "Stalls by Kernel", by_kernel, WT_COUNT(by_kernel), all->lists[WT_GPUFL_BY_SAMPLED_KERNEL].count);
}

static void show_counts(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all) {
    static const struct wt_heading headings[] = {{.title = "Warp Instr."},
                                                 {.title = "Thread Instr."},
                                                 {.title = "Sectors"},
                                                 {.title = "Ideal"},
                                                 {.title = "Warp Eff."},
                                                 {.title = "Memory Eff."},
                                                 {.title = "Function", .content = WT_SYMBOLS}};
    const struct wt_gpufl_tally *tally;
    for (size_t row = 0; (tally = shown_row(sheet, all, WT_GPUFL_BY_COUNTED_KERNEL, row)); row++) {
        for (size_t i = 0; i < WT_COUNT(wt_gpufl_sass_metrics); i++)
            wt_sheet_figure(sheet, wt_show_id(whole(sum_of(tally, i))));
        wt_sheet_figure(sheet, share(sum_of(tally, WT_GPUFL_THREADS), 32 * sum_of(tally, WT_GPUFL_EXECUTIONS)));
        wt_sheet_figure(sheet, share(sum_of(tally, WT_GPUFL_IDEAL_SECTORS), sum_of(tally, WT_GPUFL_SECTORS)));
        kernel_cell(sheet, all, tally->name);
    }
    finish(sheet, "SASS Metrics by Function", headings, WT_COUNT(headings),
           all->lists[WT_GPUFL_BY_COUNTED_KERNEL].count);
}

static void show_hints(struct wt_sheet *sheet, const struct wt_profile *profile) {
    size_t shown = 0;
    for (size_t i = 0; i < profile->kernels.count && shown < sheet->top; i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        const struct wt_faults *faults = wt_kernel_faults(kernel);
        if (!faults->count) continue;
        if (!shown++) fputs("  Hints:\n", sheet->out);
        wt_sheet_say(sheet, WT_PLAIN, NULL, "%.200s: %s %s", kernel->name, faults->items->message,
                     faults->items->remedy);
    }
}

void wt_gpufl_show_samples(struct wt_sheet *sheet, const struct wt_gpufl_tallies *all, const struct wt_report *report) {
    if (!all->lists[WT_GPUFL_BY_REASON].count && !all->lists[WT_GPUFL_BY_COUNTED_KERNEL].count)
        wt_gpufl_page_none(sheet, "No profile samples");
    show_stalls(sheet, all);
    show_counts(sheet, all);
    if (report->profile) show_hints(sheet, report->profile);
}
