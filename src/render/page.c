#include "render/page.h"

#include "render/page_sections.h"

enum { MIN_WIDTH = 40, MAX_WIDTH = 1000 };

/* What is missing comes before any figure, because it changes how they are read. */
static wt_section *const sections[] = {
    wt_section_recording, wt_section_gaps,      wt_section_time,      wt_section_kernels,
    wt_section_shapes,    wt_section_stacks,    wt_section_graphs,    wt_section_scopes,
    wt_section_copies,    wt_section_unified,   wt_section_host,      wt_section_calls,
    wt_section_memory,    wt_section_telemetry, wt_section_processes, wt_section_marks,
};

struct wt_figure wt_device_title(uint64_t number) {
    struct wt_figure title;
    snprintf(title.text, sizeof title.text, "GPU %s", number == WT_ABSENT ? "?" : wt_show_id(number).text);
    return title;
}

struct wt_figure wt_show_offset(const struct wt_report *report, uint64_t time_ns) {
    return wt_show_duration(time_ns - wt_min(time_ns, report->start_ns));
}

struct wt_error *wt_render_page(FILE *out, const struct wt_report *report, const struct wt_page_options *options) {
    struct wt_sheet sheet = {
        .out = out,
        .width = wt_min(wt_max(options->width, MIN_WIDTH), MAX_WIDTH),
        .top = options->top,
        .color = options->color,
    };
    for (size_t i = 0; i < WT_COUNT(sections) && !sheet.failed && !ferror(out); i++) sections[i](&sheet, report);
    wt_sheet_deinit(&sheet);
    return sheet.failed ? wt_error_no_memory() : NULL;
}
