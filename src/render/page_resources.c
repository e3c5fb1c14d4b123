/* Everything around the kernels: copies, the host's calls, memory and telemetry. */
#include <stdlib.h>

#include "base/sums.h"
#include "render/page_sections.h"
#include "render/words.h"

static const struct wt_heading transfer_headings[] = {
    {"total", WT_NUMBERS, 0},     {"count", WT_NUMBERS, 2}, {"bytes", WT_NUMBERS, 1},
    {"bandwidth", WT_NUMBERS, 0}, {"kind", WT_WORDS, 0},
};

static void add_transfer(struct wt_sheet *sheet, const struct wt_report_transfer *transfer) {
    wt_sheet_figure(sheet, wt_show_duration(transfer->total_ns));
    wt_sheet_figure(sheet, wt_show_count(transfer->calls));
    wt_sheet_figure(sheet, wt_show_bytes(transfer->bytes));
    if (wt_or_zero(transfer->bytes_per_second))
        wt_sheet_cell(sheet, WT_ACCENT, "%s/s", wt_show_bytes(transfer->bytes_per_second).text);
    else
        wt_sheet_cell(sheet, WT_DIM, "-");
}

/* Device memory at one end goes without saying. */
static bool is_telling(enum wt_memory_kind kind) { return kind != WT_MEMORY_DEVICE && kind != WT_MEMORY_UNKNOWN; }

void wt_section_copies(struct wt_sheet *sheet, const struct wt_report *report) {
    if (!report->copies.count && !report->memsets.calls) return;
    wt_sheet_section(sheet, "Copies", "%s", wt_windows_caveat(report, false));
    for (size_t i = 0; i < report->copies.count; i++) {
        const struct wt_report_copy *copy = &report->copies.items[i];
        const bool from = is_telling(copy->from), to = is_telling(copy->to);
        add_transfer(sheet, &copy->transfer);
        wt_sheet_cell(sheet, WT_PLAIN, "%s%s%s%s%s", wt_direction_words[copy->direction].label, from || to ? ", " : "",
                      from ? wt_memory_words[copy->from].label : "", from && to ? " to " : "",
                      to ? wt_memory_words[copy->to].label : "");
    }
    if (report->memsets.calls) {
        add_transfer(sheet, &report->memsets);
        wt_sheet_cell(sheet, WT_PLAIN, "memset");
    }
    wt_sheet_table(sheet, transfer_headings, WT_COUNT(transfer_headings));
}

void wt_section_unified(struct wt_sheet *sheet, const struct wt_report *report) {
    for (int event = 0; event < WT_UNIFIED_EVENT_COUNT; event++) {
        if (!report->unified[event].calls) continue;
        add_transfer(sheet, &report->unified[event]);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", wt_unified_words[event].label);
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Unified memory", "%s", "");
    wt_sheet_table(sheet, transfer_headings, WT_COUNT(transfer_headings));
}

static const struct wt_heading call_headings[] = {
    {"total", WT_NUMBERS, 0},   {"calls", WT_NUMBERS, 0}, {"failed", WT_NUMBERS, 1},
    {"longest", WT_NUMBERS, 2}, {"inside", WT_WORDS, 0},
};

static void add_calls(struct wt_sheet *sheet, const struct wt_report_function *function, const char *indent) {
    wt_sheet_figure(sheet, wt_show_duration(function->total_ns));
    wt_sheet_figure(sheet, wt_show_count(function->calls));
    wt_sheet_figure(sheet, wt_show_count(function->failed ? function->failed : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_duration(function->max_ns));
    wt_sheet_cell(sheet, WT_PLAIN, "%s%s", indent, function->name);
}

static struct wt_report_function sum_category(const struct wt_report *report, enum wt_category category) {
    struct wt_report_function sum = {wt_category_words[category].label, category, 0, 0, WT_ABSENT, WT_ABSENT};
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct wt_report_function *function = &report->functions.items[i];
        if (function->category != category) continue;
        wt_sum(&sum.calls, function->calls);
        wt_sum(&sum.failed, function->failed);
        wt_sum(&sum.total_ns, function->total_ns);
        wt_keep_max(&sum.max_ns, function->max_ns);
    }
    return sum;
}

static int compare_totals(const void *left, const void *right) {
    const struct wt_report_function *a = left, *b = right;
    const int order = wt_descending(a->total_ns, b->total_ns);
    return order ? order : wt_ascending(a->category, b->category);
}

/* Without the GPU's own times, where the host was held up is most of what there is to go by. */
static bool is_itemized(const struct wt_report *report, enum wt_category category) {
    const bool may_block =
        category == WT_CATEGORY_COPY || category == WT_CATEGORY_ALLOCATE || category == WT_CATEGORY_FREE;
    return category == WT_CATEGORY_SYNC || (may_block && report->watch.present);
}

/* Each kind of call, the costliest first, with the functions that wait for the GPU under theirs. */
static void list_categories(struct wt_sheet *sheet, const struct wt_report *report) {
    struct wt_report_function sums[WT_CATEGORY_COUNT];
    size_t count = 0, hidden = 0;
    for (int category = WT_CATEGORY_OTHER + 1; category < WT_CATEGORY_COUNT; category++) {
        sums[count] = sum_category(report, (enum wt_category)category);
        count += sums[count].calls != 0;
    }
    qsort(sums, count, sizeof *sums, compare_totals);
    for (size_t i = 0; i < count; i++) {
        add_calls(sheet, &sums[i], "");
        if (!is_itemized(report, sums[i].category)) continue;
        size_t functions = 0;
        for (size_t function = 0; function < report->functions.count; function++)
            if (report->functions.items[function].category == sums[i].category && functions++ < sheet->top)
                add_calls(sheet, &report->functions.items[function], "  ");
        hidden += functions - wt_sheet_rows(sheet, functions);
    }
    wt_sheet_table(sheet, call_headings, WT_COUNT(call_headings));
    wt_sheet_more(sheet, hidden, "function");
}

void wt_section_host(struct wt_sheet *sheet, const struct wt_report *report) {
    if (!report->functions.count) return;
    if (wt_or_zero(report->host_ns[WT_CATEGORY_SYNC]))
        wt_sheet_section(sheet, "Host", "blocked in synchronization for %s, summed over threads",
                         wt_show_duration(report->host_ns[WT_CATEGORY_SYNC]).text);
    else
        wt_sheet_section(sheet, "Host", "time inside driver calls, summed over threads");
    list_categories(sheet, report);
    uint64_t failed = 0;
    for (size_t i = 0; i < report->functions.count; i++)
        if (report->functions.items[i].category == WT_CATEGORY_LAUNCH ||
            report->functions.items[i].category == WT_CATEGORY_GRAPH_LAUNCH)
            failed += report->functions.items[i].failed;
    if (failed) wt_sheet_say(sheet, WT_WARNING, NULL, "%s failed.", wt_format_counted(failed, "launch").text);
}

void wt_section_calls(struct wt_sheet *sheet, const struct wt_report *report) {
    if (!report->functions.count || !(wt_report_captured(report, "all_calls") || sheet->top == SIZE_MAX)) return;
    wt_sheet_section(sheet, "API calls", "a runtime call's time includes the driver calls inside it");
    const size_t rows = wt_sheet_rows(sheet, report->functions.count);
    for (size_t i = 0; i < rows; i++) add_calls(sheet, &report->functions.items[i], "");
    wt_sheet_table(sheet, call_headings, WT_COUNT(call_headings));
    wt_sheet_more(sheet, report->functions.count - rows, "function");
}

static void list_driver_memory(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"peak", WT_NUMBERS, 0},  {"allocated", WT_NUMBERS, 3}, {"allocations", WT_NUMBERS, 1},
        {"frees", WT_NUMBERS, 2}, {"memory", WT_WORDS, 0},
    };
    const size_t rows = wt_sheet_rows(sheet, report->memory.count);
    bool any_bound = false;
    for (size_t i = 0; i < rows; i++) {
        const struct wt_report_memory *memory = &report->memory.items[i];
        any_bound |= memory->lower_bound;
        wt_sheet_cell(sheet, WT_ACCENT, "%s%s", memory->lower_bound ? "≥ " : "",
                      wt_show_bytes(memory->peak_bytes).text);
        wt_sheet_figure(sheet, wt_show_bytes(memory->allocated_bytes));
        wt_sheet_figure(sheet, wt_show_count(memory->allocations));
        wt_sheet_figure(sheet, wt_show_count(memory->frees));
        wt_sheet_cell(sheet, WT_PLAIN, "%s",
                      memory->kind == WT_MEMORY_DEVICE ? wt_device_title(memory->device).text
                                                       : wt_memory_words[memory->kind].label);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, report->memory.count - rows, "row");
    if (any_bound)
        wt_sheet_say(sheet, WT_DIM, NULL, "≥ is a lower bound: %s.",
                     wt_report_captured(report, "late") ? "the recording began after CUDA did"
                                                        : "some allocations are not on the tape");
}

static void list_framework_memory(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        WT_PROCESS_HEADINGS,        {"allocated", WT_NUMBERS, 0},      {"reserved", WT_NUMBERS, 0},
        {"samples", WT_NUMBERS, 3}, {"sampled peaks of", WT_WORDS, 0},
    };
    const size_t rows = wt_sheet_rows(sheet, report->framework_memory.count);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_report_framework_memory *memory = &report->framework_memory.items[i];
        wt_add_process_cells(sheet, report, memory->process);
        wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_show_bytes(memory->allocated_bytes).text);
        wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_show_bytes(memory->reserved_bytes).text);
        wt_sheet_figure(sheet, wt_show_count(memory->samples));
        wt_sheet_cell(sheet, WT_PLAIN, "%s on %s", memory->framework, wt_device_title(memory->device).text);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, report->framework_memory.count - rows, "row");
}

void wt_section_memory(struct wt_sheet *sheet, const struct wt_report *report) {
    if (!report->memory.count && !report->framework_memory.count) return;
    wt_sheet_section(sheet, "Memory", "%s%s",
                     report->memory.count && !wt_report_captured(report, "allocator")
                         ? "taken from the driver, so a framework's cache counts as in use"
                         : "as the framework counts it",
                     wt_filter_caveat(report, true));
    list_driver_memory(sheet, report);
    if (report->memory.count && report->framework_memory.count) fputc('\n', sheet->out);
    list_framework_memory(sheet, report);
}

static struct wt_figure show_percent(uint64_t value) { return wt_show_with_unit(value, "%"); }
static struct wt_figure show_celsius(uint64_t value) { return wt_show_with_unit(value, " °C"); }
static struct wt_figure show_megahertz(uint64_t value) { return wt_show_with_unit(value, " MHz"); }

static void add_gauges(struct wt_sheet *sheet, const struct wt_report_device *device, bool peak) {
    static const struct {
        enum wt_gauge gauge;
        struct wt_figure (*show)(uint64_t value);
    } columns[] = {
        {WT_GAUGE_UTILIZATION, show_percent}, {WT_GAUGE_MEMORY_USED, wt_show_bytes},
        {WT_GAUGE_POWER, wt_show_watts},      {WT_GAUGE_POWER_LIMIT, wt_show_watts},
        {WT_GAUGE_TEMPERATURE, show_celsius}, {WT_GAUGE_SM_CLOCK, show_megahertz},
    };
    for (size_t i = 0; i < WT_COUNT(columns); i++) {
        const struct wt_report_gauge *gauge = &device->telemetry.gauges[columns[i].gauge];
        wt_sheet_figure(sheet, columns[i].show(peak ? gauge->max : gauge->mean));
    }
    wt_sheet_cell(sheet, WT_PLAIN, "%s %s", wt_device_title(device->number).text, peak ? "peak" : "mean");
}

static void say_activity(struct wt_sheet *sheet, const struct wt_report_device *device) {
    for (int i = WT_GAUGE_SM_ACTIVITY; device->telemetry.samples && i < WT_GAUGE_COUNT; i++) {
        const uint64_t mean = device->telemetry.gauges[i].mean;
        if (mean != WT_ABSENT)
            wt_sheet_item(sheet, "%s %s", wt_gauge_words[i].label,
                          (i < WT_GAUGE_PCIE_TX ? show_percent : wt_show_traffic)(mean).text);
    }
    wt_sheet_say_list(sheet, WT_PLAIN, wt_device_title(device->number).text);
}

static void say_throttling(struct wt_sheet *sheet, const struct wt_report_device *device) {
    const struct wt_report_telemetry *telemetry = &device->telemetry;
    if (!wt_or_zero(telemetry->throttled_samples)) return;
    wt_sheet_item(sheet, "%s was throttled in %s of samples", wt_device_title(device->number).text,
                  wt_format_share(telemetry->throttled_samples, telemetry->samples).text);
    for (int cause = 0; cause < WT_THROTTLE_CAUSES; cause++)
        if (telemetry->throttled_by[cause])
            wt_sheet_item(sheet, "by %s in %s", wt_throttle_words[cause].label,
                          wt_format_share(telemetry->throttled_by[cause], telemetry->samples).text);
    wt_sheet_say_list(sheet, WT_WARNING, NULL);
}

/* Several processes have a table of their own. */
static void add_host_items(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_process *process = report->processes.items;
    if (report->processes.count != 1) return;
    if (process->cpu_percent != WT_ABSENT)
        wt_sheet_item(sheet, "%s of one CPU", show_percent(process->cpu_percent).text);
    if (process->peak_rss_bytes != WT_ABSENT)
        wt_sheet_item(sheet, "peak RSS %s", wt_show_bytes(process->peak_rss_bytes).text);
    if (process->host_cpu_percent != WT_ABSENT)
        wt_sheet_item(sheet, "on a host that was %s busy", show_percent(process->host_cpu_percent).text);
}

void wt_section_telemetry(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"utilization", WT_NUMBERS, 0}, {"memory", WT_NUMBERS, 1},   {"power", WT_NUMBERS, 2}, {"limit", WT_NUMBERS, 5},
        {"temp.", WT_NUMBERS, 4},       {"SM clock", WT_NUMBERS, 3}, {"of", WT_WORDS, 0},
    };
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->devices.count); i++) {
        if (!report->devices.items[i].telemetry.samples) continue;
        add_gauges(sheet, &report->devices.items[i], false);
        add_gauges(sheet, &report->devices.items[i], true);
    }
    add_host_items(sheet, report);
    if (!sheet->cells.count && !sheet->list.count) return;
    wt_sheet_section(sheet, "Telemetry", "%s%s",
                     sheet->cells.count ? "of the whole GPU, whoever used it" : "of the host",
                     wt_filter_caveat(report, true));
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_say_list(sheet, WT_PLAIN, "Process");
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->devices.count); i++)
        say_activity(sheet, &report->devices.items[i]);
    for (size_t i = 0; i < report->devices.count; i++) say_throttling(sheet, &report->devices.items[i]);
}
