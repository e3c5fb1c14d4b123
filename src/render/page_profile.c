/* What the profiling engines found, kernel by kernel. */
#include <math.h>
#include <string.h>

#include "base/sums.h"
#include "config/engines.h"
#include "render/profile_page.h"
#include "render/short_name.h"

struct wt_figure wt_show_percent(double percent) {
    struct wt_figure figure = {"-"};
    if (!isnan(percent)) snprintf(figure.text, sizeof figure.text, "%.0f%%", percent);
    return figure;
}

struct wt_figure wt_show_real(double value) {
    return isnan(value) ? (struct wt_figure){"-"} : wt_format_real(value, 3);
}

struct wt_figure wt_show_scaled(double value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    struct wt_figure figure = {"-"};
    size_t power = 0;
    for (; value >= 999.5 && power + 1 < WT_COUNT(prefixes); power++) value /= 1000;
    if (!isnan(value))
        snprintf(figure.text, sizeof figure.text, "%.16s %s%.8s", wt_format_real(value, 3).text, prefixes[power], unit);
    return figure;
}

void wt_say_kernel_name(struct wt_sheet *sheet, const char *before, const char *name, const char *after) {
    const size_t taken = wt_min(WT_SHEET_INDENT + strlen(before) + strlen(after), sheet->width / 2);
    char *fitted = wt_short_name_of(name, sheet->width - taken);
    if (fitted) wt_sheet_say(sheet, WT_BOLD, NULL, "%s%s%s", before, fitted, after);
    sheet->failed |= !fitted;
    free(fitted);
}

/* ---- How it was measured ---- */

static void say_coverage(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_profile *profile = report->profile;
    const uint64_t whole_ns = report->totals.kernel_time_ns;
    if (whole_ns && profile->measured_ns != WT_ABSENT)
        wt_sheet_item(sheet, "%s of kernel time was measured", wt_format_share(profile->measured_ns, whole_ns).text);
    if (whole_ns && profile->sampled_ns != WT_ABSENT)
        wt_sheet_item(sheet, "%s%s was sampled", wt_format_share(profile->sampled_ns, whole_ns).text,
                      profile->measured_ns == WT_ABSENT ? " of kernel time" : "");
    wt_sheet_say_list(sheet, WT_PLAIN, "Covered");
    if (wt_or_zero(profile->samples))
        wt_sheet_item(sheet, "%s, one every %s of each SM", wt_format_counted(profile->samples, "PC sample").text,
                      wt_format_counted(wt_or_zero(profile->pc_period), "cycle").text);
    if (wt_or_zero(profile->dropped_samples) || profile->uncounted_drops)
        wt_sheet_item(sheet, "%s dropped",
                      profile->uncounted_drops ? "more" : wt_show_count(profile->dropped_samples).text);
    if (wt_or_zero(profile->pm_samples))
        wt_sheet_item(sheet, "%s, which `warptape view` shows",
                      wt_format_counted(profile->pm_samples, "PM sample").text);
    wt_sheet_say_list(sheet, WT_PLAIN, "Samples");
}

static const char *excuse_of(const struct wt_profile *profile, size_t index, bool lines) {
    const struct wt_profile_kernel *kernel = &profile->kernels.items[index];
    return lines ? kernel->no_lines : profile->engines & WT_ENGINE_COUNTERS ? kernel->no_counters : NULL;
}

/* Kernels with the same excuse share a line. */
static void say_excuses(struct wt_sheet *sheet, const struct wt_profile *profile, bool lines) {
    enum { MAX_EXCUSES = 4 };
    struct {
        const char *text;
        size_t first, count;
    } excuses[MAX_EXCUSES] = {0};
    for (size_t i = 0; i < profile->kernels.count; i++) {
        const char *text = excuse_of(profile, i, lines);
        size_t place = 0;
        while (text && place < MAX_EXCUSES && excuses[place].text && strcmp(excuses[place].text, text) != 0) place++;
        if (!text || place == MAX_EXCUSES || excuses[place].count++) continue;
        excuses[place].text = text;
        excuses[place].first = i;
    }
    for (size_t i = 0; i < MAX_EXCUSES && excuses[i].text; i++)
        wt_sheet_say(sheet, WT_WARNING, lines ? "No lines" : "No counters", "kernel %zu%s%s: %s", excuses[i].first + 1,
                     excuses[i].count > 1 ? " and " : "",
                     excuses[i].count > 1 ? wt_format_counted(excuses[i].count - 1, "other").text : "",
                     excuses[i].text);
}

void wt_section_profile(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_profile *profile = report->profile;
    if (!profile) return;
    char engines[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(profile->engines, engines);
    wt_sheet_section(sheet, "Profile", "%s", "");
    if (profile->engines) wt_sheet_item(sheet, "%s", engines);
    if (profile->cache) wt_sheet_item(sheet, "%s L2", profile->cache);
    if (profile->clocks) wt_sheet_item(sheet, "clocks %s", profile->clocks);
    if (profile->passes > 1)
        wt_sheet_item(sheet, "times from the first of %s", wt_format_counted(profile->passes, "run").text);
    wt_sheet_say_list(sheet, WT_PLAIN, "Engines");
    say_coverage(sheet, report);
    if (profile->held_ns)
        wt_sheet_say(sheet, WT_PLAIN, "Held",
                     "Measuring held the job up for %s, which idle time, steps, calls and scopes leave out. Kernel "
                     "times are good; for the host's, profile with --rerun.",
                     wt_show_duration(profile->held_ns).text);
    for (size_t i = 0; i < profile->missing.count; i++)
        wt_sheet_say(sheet, WT_WARNING, "Missing", "%s", profile->missing.items[i]);
    if (profile->detailed) return;
    say_excuses(sheet, profile, false);
    say_excuses(sheet, profile, true);
}

/* ---- Kernels ---- */

void wt_section_bottlenecks(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_profile *profile = report->profile;
    if (!profile || !profile->kernels.count) return;
    wt_sheet_section(sheet, "Bottlenecks", "by kernel time; report --kernel NAME shows source and SASS");
    const size_t rows = wt_sheet_rows(sheet, profile->kernels.count);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        char number[24], time[96] = "";
        snprintf(number, sizeof number, "%zu. ", i + 1);
        if (kernel->total_ns != WT_ABSENT)
            snprintf(time, sizeof time, "  %s, %s", wt_show_duration(kernel->total_ns).text,
                     wt_format_share(kernel->total_ns, report->totals.kernel_time_ns).text);
        wt_say_kernel_name(sheet, number, kernel->name, time);
        wt_sheet_say_under(sheet, strlen(number),
                           kernel->bottleneck.sentence ? kernel->bottleneck.sentence
                                                       : "Too little was measured to tell.");
    }
    wt_sheet_more(sheet, profile->kernels.count - rows, "kernel");
}

#define COUNTER_HEADINGS                                                                                               \
    {"time", WT_NUMBERS, 0}, {"SM", WT_NUMBERS, 0}, {"memory", WT_NUMBERS, 0}, {"DRAM", WT_NUMBERS, 1},                \
        {"tensor", WT_NUMBERS, 2}, {"occup.", WT_NUMBERS, 2}, {"IPC", WT_NUMBERS, 3}, {"L1 hit", WT_NUMBERS, 5},       \
        {"L2 hit", WT_NUMBERS, 4}, {"warp eff.", WT_NUMBERS, 6}, {                                                     \
        "sect/req", WT_NUMBERS, 6                                                                                      \
    }

static void add_counter_cells(struct wt_sheet *sheet, const struct wt_profile_measurement *measurement) {
    static const char *const keys[] = {"sm_throughput_percent",   "memory_throughput_percent",
                                       "dram_throughput_percent", "tensor_active_percent",
                                       "occupancy_percent",       "ipc",
                                       "l1_hit_percent",          "l2_hit_percent",
                                       "warp_efficiency_percent", "load_sectors_per_request"};
    const double ns = wt_profile_value(measurement, "duration_ns");
    wt_sheet_figure(sheet, wt_show_duration(ns >= 0 && ns < 0x1p63 ? (uint64_t)ns : WT_ABSENT));
    for (size_t i = 0; i < WT_COUNT(keys); i++)
        wt_sheet_figure(sheet, (strstr(keys[i], "_percent") ? wt_show_percent
                                                            : wt_show_real)(wt_profile_value(measurement, keys[i])));
}

/* Of a kernel that was chosen and yielded no counters, it is an empty one. */
static const struct wt_profile_measurement *main_measurement(const struct wt_profile *profile, size_t index) {
    static const struct wt_profile_measurement none;
    return profile->kernels.items[index].measurements.count ? profile->kernels.items[index].measurements.items : &none;
}

static bool has_usual_counters(const struct wt_profile_measurement *measurement) {
    for (size_t i = 0; i < measurement->counters.count; i++)
        if (measurement->counters.items[i].key) return true;
    return false;
}

void wt_section_kernel_counters(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {{"#", WT_NUMBERS, 0}, COUNTER_HEADINGS, {"kernel", WT_SYMBOLS, 1}};
    const struct wt_profile *profile = report->profile;
    for (size_t i = 0; profile && i < wt_sheet_rows(sheet, profile->kernels.count); i++) {
        if (!has_usual_counters(main_measurement(profile, i))) continue;
        wt_sheet_cell(sheet, WT_DIM, "%zu", i + 1);
        add_counter_cells(sheet, main_measurement(profile, i));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", profile->kernels.items[i].name);
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Kernel counters",
                     "of one launch with the costliest grid; throughputs are shares of the peak");
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

/* Beside the usual counters, those are the ones that have no key. A short list was asked for as a whole. */
static void add_named_metrics(struct wt_sheet *sheet, const struct wt_profile_measurement *measurement,
                              const char *owner) {
    enum { SHORT_LIST = 6 };
    for (size_t i = 0; i < measurement->counters.count; i++) {
        const struct wt_profile_counter *counter = &measurement->counters.items[i];
        if (!counter->name || (counter->key && (measurement->counters.count > SHORT_LIST || !measurement->launch)))
            continue;
        wt_sheet_figure(sheet, wt_format_real(counter->value, 6));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", owner);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", counter->name);
    }
}

void wt_section_named_metrics(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"value", WT_NUMBERS, 0}, {"of", WT_WORDS, 0}, {"metric", WT_WORDS, 0}};
    const struct wt_profile *profile = report->profile;
    for (size_t i = 0; profile && i < wt_sheet_rows(sheet, profile->kernels.count); i++) {
        char owner[32];
        snprintf(owner, sizeof owner, "kernel %zu", i + 1);
        add_named_metrics(sheet, main_measurement(profile, i), owner);
    }
    for (size_t i = 0; profile && i < wt_sheet_rows(sheet, profile->scopes.count); i++)
        add_named_metrics(sheet, &profile->scopes.items[i], profile->scopes.items[i].path);
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Metrics", "those that were asked for by name");
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

/* ---- Scopes ---- */

struct scoped {
    const struct wt_profile_measurement *measurement;
    size_t kernel; /* its number; 0 for the scope itself */
};

static int compare_scoped(const void *left, const void *right) {
    const struct scoped *a = left, *b = right;
    int order = strcmp(a->measurement->path, b->measurement->path);
    if (!order) order = wt_ascending(a->kernel, b->kernel);
    return order ? order : wt_ascending(a->measurement->start_ns, b->measurement->start_ns);
}

void wt_section_scope_counters(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {{"kernel", WT_NUMBERS, 0}, COUNTER_HEADINGS, {"scope", WT_WORDS, 0}};
    const struct wt_profile *profile = report->profile;
    if (!profile) return;
    WT_ARRAY(struct scoped) all = {0};
    for (size_t i = 0; i < wt_sheet_rows(sheet, profile->scopes.count); i++)
        sheet->failed |= !WT_PUSH(&all, (struct scoped){&profile->scopes.items[i], 0});
    for (size_t i = 0; i < wt_sheet_rows(sheet, profile->kernels.count); i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        for (size_t j = 0; j < kernel->measurements.count && (!j || sheet->top == SIZE_MAX); j++)
            if (kernel->measurements.items[j].path && has_usual_counters(&kernel->measurements.items[j]))
                sheet->failed |= !WT_PUSH(&all, (struct scoped){&kernel->measurements.items[j], i + 1});
    }
    WT_SORT(&all, compare_scoped);
    for (size_t i = 0; i < all.count; i++) {
        wt_sheet_cell(sheet, WT_DIM, "%s", all.items[i].kernel ? wt_show_id(all.items[i].kernel).text : "all");
        add_counter_cells(sheet, all.items[i].measurement);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", all.items[i].measurement->path);
    }
    free(all.items);
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Counters by scope", "of whole scopes, and of launches where they were measured");
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, profile->scopes.count - wt_sheet_rows(sheet, profile->scopes.count), "measured scope");
}
