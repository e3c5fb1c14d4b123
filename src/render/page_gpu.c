/* The GPU's time, and the kernels and graphs that filled it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sums.h"
#include "render/page_sections.h"
#include "render/words.h"

enum { MAX_BAR_WIDTH = 40, SHORT_STACK_FRAMES = 6, NOTABLE_GAP_PERCENT = 5 };

/* What busy time is a share of: with it, the time in which the GPU is known to have been idle. */
static uint64_t observed_ns(const struct wt_report_time *time) {
    return time->idle_ns == WT_ABSENT ? time->span_ns : time->busy_ns + time->idle_ns;
}

/* The span of a watched job would be mostly the time between its windows. */
static uint64_t shown_span_ns(const struct wt_report *report, const struct wt_report_time *time) {
    if (!report->watch.present || report->filter.window != WT_ABSENT) return time->span_ns;
    return time->idle_ns == WT_ABSENT ? WT_ABSENT : observed_ns(time);
}

static void add_time_row(struct wt_sheet *sheet, const struct wt_report *report, const char *title,
                         const struct wt_report_time *time) {
    const size_t width = wt_min(MAX_BAR_WIDTH, sheet->width / 4);
    const uint64_t whole_ns = shown_span_ns(report, time) == WT_ABSENT ? WT_ABSENT : observed_ns(time);
    const uint64_t filled = wt_or_zero(wt_ratio(time->busy_ns, whole_ns, (double)width));
    char bar[MAX_BAR_WIDTH * sizeof "█"] = "", *end = bar;
    for (size_t i = 0; i < width && whole_ns != WT_ABSENT; i++) end = stpcpy(end, i < filled ? "█" : "░");
    wt_sheet_cell(sheet, WT_PLAIN, "%s", title);
    wt_sheet_figure(sheet, wt_show_duration(shown_span_ns(report, time)));
    wt_sheet_figure(sheet, wt_show_duration(time->idle_ns));
    wt_sheet_figure(sheet, wt_show_duration(time->busy_ns));
    wt_sheet_cell(sheet, WT_BOLD, "%s", wt_format_share(time->busy_ns, whole_ns).text);
    wt_sheet_cell(sheet, WT_ACCENT, "%s", bar);
}

/* Start-up and compilation often account for most idle time, and hide how busy the steady state is. */
static void say_idle_gaps(struct wt_sheet *sheet, const struct wt_report *report) {
    for (size_t i = 0; i < WT_IDLE_GAPS; i++) {
        const struct wt_report_gap *gap = &report->idle_gaps[i];
        if (gap->duration_ns <= observed_ns(&report->time) / 100 * NOTABLE_GAP_PERCENT) break;
        wt_sheet_item(sheet, "%s%s at %s", i ? "" : "Longest idle: ", wt_show_duration(gap->duration_ns).text,
                      wt_show_offset(report, gap->start_ns).text);
    }
    if (!sheet->list.count) return;
    wt_sheet_say_list(sheet, WT_PLAIN, NULL);
    wt_sheet_say(sheet, WT_DIM, NULL, "Times count from the start of the run, as do --from and --to.");
}

static void say_breakdown(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_time *time = &report->time;
    if (report->totals.lost || report->problems.count)
        wt_sheet_say(sheet, WT_WARNING, NULL, "Records are missing, so the GPU may have been busier than this.");
    say_idle_gaps(sheet, report);
    if (time->communication_ns)
        wt_sheet_say(sheet, WT_PLAIN, NULL, "%s took %s and communication %s, of which %s overlapped compute.",
                     report->devices.count > 1 ? "Summed over the GPUs, compute" : "Compute",
                     wt_show_duration(time->compute_ns).text, wt_show_duration(time->communication_ns).text,
                     wt_format_share(time->overlap_ns, time->communication_ns).text);
    if (observed_ns(time) < time->span_ns && !report->watch.present)
        wt_sheet_say(sheet, WT_DIM, NULL, "%s of the span was %snot traced, and counts as neither busy nor idle.",
                     wt_show_duration(time->span_ns - observed_ns(time)).text,
                     report->held_ns ? "spent measuring or " : "");
}

void wt_section_time(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"", WT_WORDS, 0},       {"span", WT_NUMBERS, 2},  {"idle", WT_NUMBERS, 1},
        {"busy", WT_NUMBERS, 0}, {"share", WT_NUMBERS, 0}, {"█ busy", WT_WORDS, 0},
    };
    /* The section on windows says what there is to say: a filter leaves no idle time to tell them from the rest. */
    if (report->watch.alone && (report->time.span_ns == WT_ABSENT || shown_span_ns(report, &report->time) == WT_ABSENT))
        return;
    if (report->monitored.alone) return;
    if (report->time.span_ns == WT_ABSENT) {
        const struct wt_filter *filter = &report->filter;
        const bool filtered = wt_filter_picks_work(filter) || (filter->from_ns & filter->to_ns & filter->pid &
                                                               filter->rank & filter->device) != WT_ABSENT;
        wt_sheet_section(sheet, "GPU time", "%s", "");
        const char *unfiltered = report->problems.count ? "could be read" : "was recorded";
        if (wt_report_never_traced(report))
            wt_sheet_say(sheet, WT_PLAIN, NULL, "The program opened no trace window, so GPU work is not known.");
        else
            wt_sheet_say(sheet, WT_PLAIN, NULL, "No GPU work %s.", filtered ? "matches the filters" : unfiltered);
        return;
    }
    wt_sheet_section(sheet, "GPU time", "%s%s",
                     report->time.idle_ns == WT_ABSENT ? "of the matching work alone; other work may fill the rest"
                                                       : "from its first work to its last",
                     wt_windows_caveat(report, true));
    const size_t rows = wt_sheet_rows(sheet, report->devices.count);
    for (size_t i = 0; i < rows; i++)
        if (report->devices.items[i].time.span_ns != WT_ABSENT)
            add_time_row(sheet, report, wt_device_title(report->devices.items[i].number).text,
                         &report->devices.items[i].time);
    if (report->devices.count > 1) add_time_row(sheet, report, "any GPU", &report->time);
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    say_breakdown(sheet, report);
}

static void add_durations(struct wt_sheet *sheet, const struct wt_report_durations *durations, uint64_t whole_ns) {
    wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_format_share(durations->total_ns, whole_ns).text);
    wt_sheet_figure(sheet, wt_show_duration(durations->total_ns));
    wt_sheet_figure(sheet, wt_show_count(durations->calls));
    wt_sheet_figure(sheet, wt_show_duration(durations->p50_ns));
    wt_sheet_figure(sheet, wt_show_duration(durations->p99_ns));
}

void wt_section_kernels(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"#", WT_NUMBERS, 0},   {"share", WT_NUMBERS, 0}, {"total", WT_NUMBERS, 0},  {"calls", WT_NUMBERS, 1},
        {"p50", WT_NUMBERS, 2}, {"p99", WT_NUMBERS, 3},   {"kernel", WT_SYMBOLS, 0},
    };
    if (!report->kernels.count) return;
    const bool launched = wt_or_zero(report->totals.launches) && !report->watch.present;
    wt_sheet_section(sheet, "Kernels", "%s in %s%s%s%s", wt_show_duration(report->totals.kernel_time_ns).text,
                     wt_format_counted(report->totals.kernels, "kernel").text, launched ? " from " : "",
                     launched ? wt_format_counted(report->totals.launches, "launch").text : "",
                     wt_windows_caveat(report, true));
    const size_t rows = wt_sheet_rows(sheet, report->kernels.count);
    for (size_t i = 0; i < rows; i++) {
        wt_sheet_cell(sheet, WT_DIM, "%zu", i + 1);
        add_durations(sheet, &report->kernels.items[i].durations, report->totals.kernel_time_ns);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", report->kernels.items[i].name);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    uint64_t rest_ns = 0;
    for (size_t i = rows; i < report->kernels.count; i++) wt_sum(&rest_ns, report->kernels.items[i].durations.total_ns);
    if (rows < report->kernels.count)
        wt_sheet_say(sheet, WT_DIM, NULL, "and %s with %s of the time (--all)",
                     wt_format_counted(report->kernels.count - rows, "more kernel").text,
                     wt_format_share(rest_ns, report->totals.kernel_time_ns).text);
}

static void add_dimensions(struct wt_sheet *sheet, uint64_t x, uint64_t y, uint64_t z) {
    if (!x || x == WT_ABSENT || (y == 1 && z == 1))
        wt_sheet_figure(sheet, wt_show_id(x ? x : WT_ABSENT));
    else if (z == 1)
        wt_sheet_cell(sheet, WT_PLAIN, "%s×%s", wt_show_id(x).text, wt_show_id(y).text);
    else
        wt_sheet_cell(sheet, WT_PLAIN, "%s×%s×%s", wt_show_id(x).text, wt_show_id(y).text, wt_show_id(z).text);
}

static void add_occupancy(struct wt_sheet *sheet, const struct wt_occupancy *occupancy) {
    if (!occupancy->known) {
        for (int cell = 0; cell < 3; cell++) wt_sheet_cell(sheet, WT_DIM, "-");
        return;
    }
    wt_sheet_cell(sheet, WT_ACCENT, "%.0f%%", occupancy->share * 100);
    wt_sheet_cell(sheet, occupancy->share < 1 ? WT_PLAIN : WT_DIM, "%s",
                  occupancy->share < 1 ? wt_limiter_words[occupancy->limiter].label : "-");
    if (occupancy->waves < 0.01)
        wt_sheet_cell(sheet, WT_PLAIN, "<0.01");
    else
        wt_sheet_cell(sheet, WT_PLAIN, "%.*f", (occupancy->waves < 10) + (occupancy->waves < 100), occupancy->waves);
}

static void add_shape(struct wt_sheet *sheet, const struct wt_report_shape *shape) {
    const struct wt_shape *launch = shape->launch;
    uint64_t shared_bytes = WT_ABSENT;
    wt_sum(&shared_bytes, launch->static_shared_bytes);
    wt_sum(&shared_bytes, launch->dynamic_shared_bytes);
    add_dimensions(sheet, launch->grid_x, launch->grid_y, launch->grid_z);
    add_dimensions(sheet, launch->block_x, launch->block_y, launch->block_z);
    add_dimensions(sheet, launch->cluster_x, launch->cluster_y, launch->cluster_z);
    wt_sheet_figure(sheet, wt_show_id(launch->registers));
    wt_sheet_figure(sheet, wt_show_bytes(shared_bytes ? shared_bytes : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_bytes(launch->local_bytes ? launch->local_bytes : WT_ABSENT));
    add_occupancy(sheet, &shape->occupancy);
}

void wt_section_shapes(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"#", WT_NUMBERS, 0},       {"time", WT_NUMBERS, 6},  {"grid", WT_NUMBERS, 0},   {"block", WT_NUMBERS, 0},
        {"cluster", WT_NUMBERS, 5}, {"regs", WT_NUMBERS, 1},  {"shared", WT_NUMBERS, 2}, {"local", WT_NUMBERS, 3},
        {"occ.", WT_NUMBERS, 0},    {"limiter", WT_WORDS, 0}, {"waves", WT_NUMBERS, 0},  {"kernel", WT_SYMBOLS, 1},
    };
    /* A list that was asked for, whole or by name, has room for more than each kernel's costliest shape. */
    const size_t per_kernel = sheet->top == SIZE_MAX || report->filter.name ? sheet->top : 1;
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->kernels.count); i++) {
        const struct wt_report_kernel *kernel = &report->kernels.items[i];
        for (size_t shape = 0; shape < wt_min(kernel->shapes.count, per_kernel); shape++) {
            wt_sheet_cell(sheet, WT_DIM, "%zu", i + 1);
            wt_sheet_figure(sheet, wt_show_duration(per_kernel > 1 ? kernel->shapes.items[shape].total_ns : WT_ABSENT));
            add_shape(sheet, &kernel->shapes.items[shape]);
            wt_sheet_cell(sheet, WT_PLAIN, "%s", kernel->name);
        }
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Launch shapes", "%socc. is theoretical occupancy%s",
                     per_kernel == 1 ? "each kernel's costliest; " : "", wt_windows_caveat(report, true));
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void say_stack(struct wt_sheet *sheet, const struct wt_report_kernel *kernel) {
    const struct wt_report_frame *frames = kernel->stack.items;
    size_t said = 0;
    for (size_t i = 0; i < kernel->stack.count && (said < SHORT_STACK_FRAMES || sheet->top == SIZE_MAX); i++) {
        /* Of a stripped library's frames, one says all that can be said. */
        if (!frames[i].function && i && !frames[i - 1].function && frames[i].module == frames[i - 1].module) continue;
        const char *label = said++ ? "" : "  from";
        if (frames[i].function)
            wt_sheet_say_symbol(sheet, WT_DIM, label, frames[i].function);
        else
            wt_sheet_say(sheet, WT_DIM, label, "%s+0x%" PRIx64,
                         frames[i].module ? basename(frames[i].module) : WT_UNKNOWN_NAME, wt_or_zero(frames[i].offset));
    }
}

void wt_section_stacks(struct wt_sheet *sheet, const struct wt_report *report) {
    bool begun = false;
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->kernels.count); i++) {
        const struct wt_report_kernel *kernel = &report->kernels.items[i];
        if (!kernel->stack.count) continue;
        if (!begun) wt_sheet_section(sheet, "Launch stacks", "each kernel's most frequent, innermost frame first");
        begun = true;
        wt_sheet_say_symbol(sheet, WT_PLAIN, wt_show_id(i + 1).text, kernel->name);
        say_stack(sheet, kernel);
    }
}

void wt_section_graphs(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"share", WT_NUMBERS, 0}, {"total", WT_NUMBERS, 0}, {"launches", WT_NUMBERS, 1},
        {"p50", WT_NUMBERS, 2},   {"p99", WT_NUMBERS, 3},   {"graph", WT_WORDS, 0},
    };
    if (!report->graphs.count) return;
    wt_sheet_section(sheet, "Graphs", "recorded whole; --graphs nodes records their kernels%s",
                     wt_windows_caveat(report, true));
    const size_t rows = wt_sheet_rows(sheet, report->graphs.count);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_report_graph *graph = &report->graphs.items[i];
        add_durations(sheet, &graph->durations, report->totals.gpu_ns);
        wt_sheet_cell(sheet, WT_PLAIN, "%s of process %s",
                      graph->id == WT_ABSENT ? "others" : wt_show_id(graph->id).text, wt_show_id(graph->pid).text);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, report->graphs.count - rows, "graph");
}
