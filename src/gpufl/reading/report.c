#include "gpufl/reading/report.h"

#include <string.h>

#include "base/clock.h"
#include "base/sums.h"
#include "gpufl/reading/report_figures.h"
#include "gpufl/reading/report_page.h"
#include "profile/profile.h"
#include "render/short_name.h"
#include "render/words.h"

struct session {
    const struct wt_tape *tape;
    const struct wt_report *report;
    struct wt_gpufl_figures figures;
};

static const char *label_of(const struct session *session, const char *key) {
    return session->figures.stream ? wt_tape_label(session->tape, session->figures.stream, key) : NULL;
}

static uint64_t duration_of(const struct wt_report *report) {
    return report->start_ns <= report->end_ns && report->end_ns != WT_ABSENT ? report->end_ns - report->start_ns
                                                                             : WT_ABSENT;
}

static void heading(struct wt_sheet *sheet, const struct session *session WT_UNUSED) {
    wt_gpufl_page_field(sheet, "Generated:", wt_show_date(wt_wall_ns()).text);
}

static void describe_device(struct wt_sheet *sheet, const struct wt_report_device *device) {
    const struct wt_device *properties = &device->properties;
    struct wt_phrase capability = {""};
    if (properties->compute_major != WT_ABSENT)
        snprintf(capability.text, sizeof capability.text, "%s.%s", wt_show_id(properties->compute_major).text,
                 wt_show_id(properties->compute_minor).text);
    wt_gpufl_page_field(sheet, "GPU Device:", device->name);
    wt_gpufl_page_field(sheet, "  Compute:", capability.text);
    wt_gpufl_page_field(sheet, "  SMs:", wt_show_id(properties->sm_count).text);
    wt_gpufl_page_field(sheet, "  Registers/SM:", wt_show_id(properties->registers_per_sm).text);
    wt_gpufl_page_field(sheet, "  Shared Mem/SM:", wt_gpufl_show_bytes(properties->shared_bytes_per_sm).text);
    wt_gpufl_page_field(sheet, "  L2 Cache:", wt_gpufl_show_bytes(properties->l2_bytes).text);
}

static void summary(struct wt_sheet *sheet, const struct session *session) {
    const struct wt_report *report = session->report;
    wt_gpufl_page_field(sheet, "Application:", label_of(session, "gpufl.app"));
    wt_gpufl_page_field(sheet, "Session ID:", label_of(session, "gpufl.session_id"));
    wt_gpufl_page_field(sheet, "Duration:", wt_gpufl_show_duration(duration_of(report)).text);
    for (size_t i = 0; i < report->devices.count; i++) describe_device(sheet, &report->devices.items[i]);
    wt_gpufl_page_field(sheet, "Recording:", wt_tape_state_of(report));
}

static void capabilities(struct wt_sheet *sheet, const struct session *session) {
    static const struct {
        const char *name, *capture;
        enum wt_kind kind;
    } features[] = {
        {"kernel_events:", "kernels", WT_KIND_KERNEL},
        {"memcpy_activity:", "copies", WT_KIND_COPY},
        {"memory_activity:", "memory", WT_KIND_MEMORY},
    };
    const struct wt_report *report = session->report;
    wt_gpufl_page_field(sheet, "Requested Engine:", label_of(session, "gpufl.engine"));
    const uint64_t *rows = session->figures.rows;
    const bool profiled =
        rows[WT_KIND_PC_SAMPLE] || rows[WT_KIND_INSTRUCTION] || rows[WT_KIND_METRIC] || rows[WT_KIND_PM_SAMPLE];
    wt_gpufl_page_field(sheet, "Engine Shown:",
                        profiled               ? label_of(session, "gpufl.engine")
                        : rows[WT_KIND_KERNEL] ? "Trace"
                                               : "Monitor");
    for (size_t i = 0; i < WT_COUNT(features); i++) {
        const char *lack = wt_report_captured(report, features[i].capture) ? "enabled_no_data" : "skipped";
        wt_gpufl_page_field(sheet, features[i].name, session->figures.rows[features[i].kind] ? "collected" : lack);
    }
    for (size_t i = 0; i < report->losses.count; i++)
        wt_sheet_say(sheet, WT_PLAIN, "Lost:", "%s (%s)",
                     wt_format_counted(report->losses.items[i].count, "record").text, report->losses.items[i].reason);
    if (wt_report_interruptions(report)) wt_sheet_say(sheet, WT_PLAIN, "Note:", "%s", wt_interruptions_of(report).text);
    for (size_t i = 0; i < report->notes.count; i++)
        wt_sheet_say(sheet, WT_PLAIN, "Note:", "%s", report->notes.items[i].message);
    for (size_t i = 0; i < report->problems.count; i++)
        wt_sheet_say(sheet, WT_PLAIN, "Damage:", "%s", report->problems.items[i]);
}

static void kernel_summary(struct wt_sheet *sheet, const struct session *session) {
    static const struct {
        const char *label;
        unsigned percent;
    } ranks[] = {{"Median Duration:", 50},
                 {"P90 Duration:", 90},
                 {"P99 Duration:", 99},
                 {"Min Duration:", 0},
                 {"Max Duration:", 100}};
    const struct wt_report *report = session->report;
    const struct wt_histogram *durations = &session->figures.kernel_durations;
    if (session->figures.rows[WT_KIND_GRAPH])
        wt_sheet_say(sheet, WT_PLAIN, NULL, "Without the kernels of %s, recorded whole.",
                     wt_format_counted(session->figures.rows[WT_KIND_GRAPH], "graph run").text);
    if (!report->kernels.count) {
        wt_gpufl_page_none(sheet, "No kernel data");
        return;
    }
    const uint64_t total_ns = report->totals.kernel_time_ns;
    wt_gpufl_page_field(sheet, "Total Kernels:", wt_show_id(report->totals.kernels).text);
    wt_gpufl_page_field(sheet, "Unique Kernels:", wt_show_id(report->kernels.count).text);
    wt_gpufl_page_field(sheet, "Total GPU Time:", wt_gpufl_show_duration(total_ns).text);
    /* The summed time would count overlapping kernels twice, and leave copies out. */
    wt_gpufl_page_field(sheet, "GPU Busy:", wt_format_share(report->time.busy_ns, duration_of(report)).text);
    wt_gpufl_page_field(sheet, "Avg Duration:", wt_gpufl_show_duration(wt_ratio(total_ns, durations->count, 1)).text);
    for (size_t i = 0; i < WT_COUNT(ranks); i++)
        wt_gpufl_page_field(sheet, ranks[i].label,
                            wt_gpufl_show_duration(wt_histogram_percentile(durations, ranks[i].percent)).text);
}

static void time_cells(struct wt_sheet *sheet, uint64_t calls, uint64_t total_ns, uint64_t max_ns) {
    wt_sheet_figure(sheet, wt_show_id(calls));
    wt_sheet_figure(sheet, wt_gpufl_show_duration(total_ns));
    wt_sheet_figure(sheet, wt_gpufl_show_duration(wt_ratio(total_ns, calls, 1)));
    wt_sheet_figure(sheet, wt_gpufl_show_duration(max_ns));
}

static void top_kernels(struct wt_sheet *sheet, const struct session *session) {
    static const struct wt_heading headings[] = {{.title = "#"},     {.title = "Calls"},
                                                 {.title = "Total"}, {.title = "Avg"},
                                                 {.title = "Max"},   {.title = "Kernel", .content = WT_SYMBOLS}};
    const struct wt_report *report = session->report;
    if (!report->kernels.count) wt_gpufl_page_none(sheet, "No kernel data");
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->kernels.count); i++) {
        const struct wt_report_kernel *kernel = &report->kernels.items[i];
        wt_sheet_figure(sheet, wt_show_id(i + 1));
        time_cells(sheet, kernel->durations.calls, kernel->durations.total_ns, kernel->durations.max_ns);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", kernel->name);
    }
    wt_gpufl_page_table(sheet, headings, WT_COUNT(headings));
}

static void describe_occupancy(struct wt_sheet *sheet, const struct wt_occupancy *occupancy) {
    static const struct wt_word limiters[WT_LIMITER_COUNT] = {
        [WT_LIMITER_WARPS] = {"warps", "  Warp Occupancy:"},
        [WT_LIMITER_REGISTERS] = {"registers", "  Reg Occupancy:"},
        [WT_LIMITER_SHARED_MEMORY] = {"shared_mem", "  SMem Occupancy:"},
        [WT_LIMITER_BLOCKS] = {"blocks", "  Block Occupancy:"},
    };
    if (!occupancy->known) return;
    wt_gpufl_page_field(sheet, "  Occupancy:", wt_gpufl_show_percent(occupancy->share).text);
    for (int i = 0; i < WT_LIMITER_COUNT; i++)
        wt_gpufl_page_field(sheet, limiters[i].label, wt_gpufl_show_percent(occupancy->shares[i]).text);
    wt_gpufl_page_field(sheet, "  Limiting Resource:", limiters[occupancy->limiter].key);
    wt_gpufl_page_field(sheet,
                        "  Waves:", wt_gpufl_show_scaled(wt_ratio(1, 1, occupancy->waves * 100), 100, 2, "").text);
}

static void describe_shape(struct wt_sheet *sheet, const struct wt_report_shape *shape) {
    const struct wt_shape *launch = shape->launch;
    wt_gpufl_page_field(sheet,
                        "  Grid:", wt_gpufl_show_dimensions(launch->grid_x, launch->grid_y, launch->grid_z).text);
    wt_gpufl_page_field(sheet,
                        "  Block:", wt_gpufl_show_dimensions(launch->block_x, launch->block_y, launch->block_z).text);
    describe_occupancy(sheet, &shape->occupancy);
    wt_gpufl_page_field(sheet, "  Registers/Thread:", wt_show_id(launch->registers).text);
    wt_gpufl_page_field(sheet, "  Static Shared:", wt_gpufl_show_bytes(launch->static_shared_bytes).text);
    wt_gpufl_page_field(sheet, "  Dynamic Shared:", wt_gpufl_show_bytes(launch->dynamic_shared_bytes).text);
    if (launch->local_bytes)
        wt_gpufl_page_field(sheet, "  Local Mem/Thread:", wt_gpufl_show_bytes(launch->local_bytes).text);
}

static void kernel_details(struct wt_sheet *sheet, const struct session *session) {
    const struct wt_report *report = session->report;
    if (!report->kernels.count) wt_gpufl_page_none(sheet, "No kernel data");
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->kernels.count); i++) {
        const struct wt_report_kernel *kernel = &report->kernels.items[i];
        char *name = wt_short_name_of(kernel->name, WT_GPUFL_TABLE_WIDTH - 8);
        sheet->failed |= !name;
        if (name) fprintf(sheet->out, "%s  %zu. %s\n", i ? "\n" : "", i + 1, name);
        free(name);
        if (kernel->shapes.count > 1)
            wt_sheet_say(sheet, WT_PLAIN, NULL, "  The costliest of %zu launch shapes:", kernel->shapes.count);
        if (kernel->shapes.count) describe_shape(sheet, &kernel->shapes.items[0]);
    }
}

static void transfers(struct wt_sheet *sheet, const struct session *session) {
    static const char *const directions[] = {
        [WT_DIRECTION_UNKNOWN] = "Other",  [WT_DIRECTION_TO_DEVICE] = "HtoD", [WT_DIRECTION_TO_HOST] = "DtoH",
        [WT_DIRECTION_ON_DEVICE] = "DtoD", [WT_DIRECTION_ON_HOST] = "HtoH",   [WT_DIRECTION_PEER] = "PtoP"};
    static const struct wt_heading headings[] = {
        {.title = "Count"}, {.title = "Bytes"}, {.title = "Throughput"}, {.title = "Direction", .content = WT_WORDS}};
    const struct wt_report *report = session->report;
    if (!report->copies.count) wt_gpufl_page_none(sheet, "No memory transfer data");
    for (size_t direction = 0; direction < WT_COUNT(directions); direction++) {
        uint64_t calls = 0, bytes = WT_ABSENT, total_ns = WT_ABSENT;
        for (size_t i = 0; i < report->copies.count; i++) {
            const struct wt_report_copy *copy = &report->copies.items[i];
            if (copy->direction != direction) continue;
            wt_sum(&calls, copy->transfer.calls);
            wt_sum(&bytes, copy->transfer.bytes);
            wt_sum(&total_ns, copy->transfer.total_ns);
        }
        if (!calls) continue;
        wt_sheet_figure(sheet, wt_show_id(calls));
        wt_sheet_figure(sheet, wt_gpufl_show_bytes(bytes));
        wt_sheet_figure(sheet, wt_gpufl_show_scaled(wt_ratio(bytes, total_ns, 100), 100, 2, " GB/s"));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", directions[direction]);
    }
    wt_gpufl_page_table(sheet, headings, WT_COUNT(headings));
}

struct gauge_format {
    const char *label;
    double divisor;
    int decimals;
    const char *unit;
};

static void describe_gauge(struct wt_sheet *sheet, const struct gauge_format *format, uint64_t mean, uint64_t max) {
    if (mean == WT_ABSENT) return;
    struct wt_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "avg %s, peak %s",
             wt_gpufl_show_scaled(mean, format->divisor, format->decimals, format->unit).text,
             wt_gpufl_show_scaled(max, format->divisor, format->decimals, format->unit).text);
    wt_gpufl_page_field(sheet, format->label, phrase.text);
}

static void describe_gpu_samples(struct wt_sheet *sheet, const struct wt_report_device *device) {
    static const struct gauge_format formats[WT_GAUGE_COUNT] = {
        [WT_GAUGE_UTILIZATION] = {"  Utilization:", 1, 0, "%"},
        [WT_GAUGE_MEMORY_USED] = {"  VRAM Usage:", WT_MIB, 0, " MiB"},
        [WT_GAUGE_POWER] = {"  Power:", 1000, 1, " W"},
        [WT_GAUGE_TEMPERATURE] = {"  Temperature:", 1, 0, " C"},
        [WT_GAUGE_SM_CLOCK] = {"  SM Clock:", 1, 0, " MHz"},
        [WT_GAUGE_MEMORY_CLOCK] = {"  Memory Clock:", 1, 0, " MHz"},
    };
    const struct wt_report_telemetry *telemetry = &device->telemetry;
    if (!telemetry->samples) return;
    wt_sheet_say(sheet, WT_PLAIN, NULL, "GPU %s, %s:", wt_show_id(device->number).text,
                 wt_format_counted(telemetry->samples, "sample").text);
    for (int i = 0; i < WT_GAUGE_COUNT; i++)
        if (formats[i].label) describe_gauge(sheet, &formats[i], telemetry->gauges[i].mean, telemetry->gauges[i].max);
}

static void system_metrics(struct wt_sheet *sheet, const struct session *session) {
    static const struct gauge_format cpu_format = {"  CPU Utilization:", 10, 1, "%"};
    static const struct gauge_format ram_format = {"  RAM Usage:", WT_MIB, 0, " MiB"};
    const struct wt_gpufl_figures *figures = &session->figures;
    const struct wt_gpufl_gauge *cpu = &figures->cpu_permille, *ram = &figures->ram_used_bytes;
    if (!figures->rows[WT_KIND_GPU_SAMPLE]) wt_gpufl_page_none(sheet, "No GPU samples");
    for (size_t i = 0; i < session->report->devices.count; i++)
        describe_gpu_samples(sheet, &session->report->devices.items[i]);
    wt_gpufl_page_field(sheet, "GPU Energy:", wt_gpufl_show_scaled(figures->energy_mj, 1000, 1, " J (estimate)").text);
    if (!cpu->count && !ram->count) {
        wt_gpufl_page_none(sheet, "No host samples");
        return;
    }
    wt_sheet_say(sheet, WT_PLAIN, NULL,
                 "Host, %s:", wt_format_counted(figures->rows[WT_KIND_HOST_SAMPLE], "sample").text);
    describe_gauge(sheet, &cpu_format, wt_ratio(cpu->sum, cpu->count, 1), cpu->max);
    describe_gauge(sheet, &ram_format, wt_ratio(ram->sum, ram->count, 1), ram->max);
    wt_gpufl_page_field(sheet, "  RAM Total:", wt_gpufl_show_scaled(figures->ram_total_bytes, WT_MIB, 0, " MiB").text);
}

static void outermost_scopes(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {.title = "Kernels"}, {.title = "GPU Time"}, {.title = "Scope", .content = WT_WORDS}};
    size_t count = 0;
    for (size_t i = 0; i < report->scopes.count; i++) {
        const struct wt_report_scope *scope = &report->scopes.items[i];
        if (scope->depth || !wt_or_zero(scope->gpu_ns) || count++ >= sheet->top) continue;
        wt_sheet_figure(sheet, wt_show_id(scope->kernels));
        wt_sheet_figure(sheet, wt_gpufl_show_duration(scope->gpu_ns));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", scope->name);
    }
    if (!count) return;
    if (wt_or_zero(report->totals.unscoped_gpu_ns)) {
        wt_sheet_figure(sheet, wt_show_id(report->totals.unscoped_kernels));
        wt_sheet_figure(sheet, wt_gpufl_show_duration(report->totals.unscoped_gpu_ns));
        wt_sheet_cell(sheet, WT_PLAIN, "global");
    }
    fputs("\n  GPU Time by Outermost Scope:\n", sheet->out);
    wt_gpufl_page_table(sheet, headings, WT_COUNT(headings));
    wt_gpufl_page_own_up(sheet, count);
}

static void scopes(struct wt_sheet *sheet, const struct session *session) {
    static const struct wt_heading headings[] = {{.title = "Calls"},
                                                 {.title = "Total"},
                                                 {.title = "Avg"},
                                                 {.title = "Max"},
                                                 {.title = "Scope", .content = WT_WORDS}};
    const struct wt_gpufl_figures *figures = &session->figures;
    if (figures->scopes.count)
        fputs("  Scope Timing:\n", sheet->out);
    else
        wt_gpufl_page_none(sheet, "No scope has ended");
    for (size_t i = 0; i < wt_sheet_rows(sheet, figures->scopes.count); i++) {
        const struct wt_gpufl_scope_times *times = &figures->scopes.items[i];
        time_cells(sheet, times->calls, times->total_ns, times->max_ns);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", times->name);
    }
    wt_gpufl_page_table(sheet, headings, WT_COUNT(headings));
    wt_gpufl_page_own_up(sheet, figures->scopes.count);
    outermost_scopes(sheet, session->report);
}

static void counters(struct wt_sheet *sheet, const struct session *session) {
    wt_gpufl_show_counters(sheet, &session->figures.tallies);
}

static void pm_samples(struct wt_sheet *sheet, const struct session *session) {
    wt_gpufl_show_pm_samples(sheet, &session->figures.tallies);
}

static void samples(struct wt_sheet *sheet, const struct session *session) {
    wt_gpufl_show_samples(sheet, &session->figures.tallies, session->report);
}

static const struct section {
    const char *title;
    const char *after_top; /* if the title goes on with the number of rows: what follows that */
    void (*write)(struct wt_sheet *sheet, const struct session *session);
} sections[] = {
    {.title = "GPU Flight Session Report", .write = heading},
    {.title = "Session Summary", .write = summary},
    {.title = "Capture Capabilities", .write = capabilities},
    {.title = "Kernel Execution Summary", .write = kernel_summary},
    {.title = "Top ", .after_top = " Kernels by Total GPU Time", .write = top_kernels},
    {.title = "Kernel Details (Top ", .after_top = ")", .write = kernel_details},
    {.title = "Memory Transfer Summary", .write = transfers},
    {.title = "System Metrics", .write = system_metrics},
    {.title = "Scope Summary", .write = scopes},
    {.title = "Range Profiler Counters", .write = counters},
    {.title = "PM Sampling Summary", .write = pm_samples},
    {.title = "Profile / SASS Analysis", .write = samples},
};

static struct wt_error *write_sections(const struct session *session, size_t top_n, FILE *out) {
    struct wt_sheet sheet = {.out = out, .width = WT_GPUFL_RULE_WIDTH, .top = top_n};
    for (size_t i = 0; i < WT_COUNT(sections); i++) {
        const struct section *section = &sections[i];
        if (i) fputc('\n', out);
        if (section->after_top)
            wt_gpufl_page_title(&sheet, "%s%zu%s", section->title, top_n, section->after_top);
        else
            wt_gpufl_page_title(&sheet, "%s", section->title);
        section->write(&sheet, session);
    }
    wt_sheet_deinit(&sheet);
    return sheet.failed ? wt_error_no_memory() : wt_output_finish(out);
}

struct wt_error *wt_gpufl_report_write(struct wt_tape *tape, const struct wt_filter *filter, size_t top_n, FILE *out) {
    struct wt_report *report;
    struct wt_error *error = wt_profiled_report_create(tape, filter, NULL, &report);
    if (error) return error;
    struct session session = {.tape = tape, .report = report};
    error = wt_gpufl_figures_init(tape, report, &session.figures);
    if (!error) error = write_sections(&session, top_n, out);
    wt_gpufl_figures_deinit(&session.figures);
    wt_report_destroy(report);
    return error;
}
