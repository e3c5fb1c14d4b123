/* Each window: why it opened, where the GPU's time went in it, and what was unlike the time before. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sums.h"
#include "render/page_sections.h"
#include "render/short_name.h"

enum { TOP_KERNELS = 3, NAME_WIDTH = 56 };

static void say_opening(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_window *window) {
    const bool several = report->processes.count > 1;
    const char *reason = strcmp(window->reason, "ctl") == 0     ? "warptape ctl"
                         : strcmp(window->reason, "delay") == 0 ? "--delay"
                                                                : window->reason;
    char label[32];
    snprintf(label, sizeof label, "Window %" PRIu64, window->number);
    wt_sheet_say(sheet, WT_BOLD, label, "at %s for %s%s%s%s: %s", wt_show_moment(report, window->start_ns).text,
                 wt_show_duration(window->duration_ns).text, window->open ? " until the tape ends" : "",
                 several ? " in " : "", several ? wt_process_title(window->process).text : "", reason);
}

static void say_load(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_window *window) {
    const struct wt_filter *filter = &report->filter;
    const bool partial = wt_filter_picks_work(filter);
    if (window->span_ns == WT_ABSENT)
        wt_sheet_say(sheet, WT_DIM, "", "No GPU work %s.",
                     partial || filter->device != WT_ABSENT ? "matches the filters" : "of it is on the tape");
    else if (partial)
        wt_sheet_say(sheet, WT_PLAIN, "", "The matching work kept the GPU busy for %s.",
                     wt_show_duration(window->busy_ns).text);
    else
        wt_sheet_say(sheet, WT_PLAIN, "", "The GPU was busy for %s of the %s from first work to last, with %s.",
                     wt_format_share(window->busy_ns, window->span_ns).text, wt_show_duration(window->span_ns).text,
                     wt_format_counted(window->kernel_count, "kernel").text);
}

static void say_change(struct wt_sheet *sheet, const struct wt_report_window *window,
                       const struct wt_report_window_kernel *kernel, const char *name) {
    const struct wt_figure before = wt_format_share(kernel->calls_before, window->kernels_before);
    switch (kernel->change) {
    case WT_CHANGE_NEW: wt_sheet_say(sheet, WT_WARNING, "  New", "%s was not launched before this window", name); break;
    case WT_CHANGE_MORE:
        wt_sheet_say(sheet, WT_WARNING, "  More often", "%s is %s of the kernels here, and was %s before", name,
                     wt_format_share(kernel->calls, window->kernel_count).text, before.text);
        break;
    case WT_CHANGE_GONE:
        wt_sheet_say(sheet, WT_WARNING, "  Gone", "%s did not run here, and was %s of the kernels before", name,
                     before.text);
        break;
    case WT_CHANGE_SLOWER:
        wt_sheet_say(sheet, WT_WARNING, "  Slower", "%s takes %s on average, and took %s in window %" PRIu64, name,
                     wt_show_duration(wt_ratio(kernel->total_ns, kernel->calls, 1)).text,
                     wt_show_duration(kernel->earlier_mean_ns).text, kernel->earlier_window);
        break;
    default: break;
    }
}

static void say_top(struct wt_sheet *sheet, const struct wt_report_window *window,
                    const struct wt_report_window_kernel *kernel, const char *name) {
    wt_sheet_say(sheet, WT_PLAIN, kernel == window->kernels.items ? "  Kernel time" : "", "%5s  %s (%s in %s)",
                 wt_format_share(kernel->total_ns, window->kernel_time_ns).text, name,
                 wt_show_duration(kernel->total_ns).text, wt_format_counted(kernel->calls, "call").text);
}

typedef void kernel_line(struct wt_sheet *sheet, const struct wt_report_window *window,
                         const struct wt_report_window_kernel *kernel, const char *name);

static void say_kernel(struct wt_sheet *sheet, const struct wt_report_window *window, size_t index, kernel_line *say) {
    char *name = wt_short_name_of(window->kernels.items[index].name, wt_min(NAME_WIDTH, sheet->width / 2));
    if (name) say(sheet, window, &window->kernels.items[index], name);
    sheet->failed |= !name;
    free(name);
}

static void say_window(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_window *window) {
    say_opening(sheet, report, window);
    say_load(sheet, report, window);
    /* The kernels of a window that was asked for have a section to themselves. */
    const size_t top = report->filter.window == WT_ABSENT ? wt_min(window->kernels.count, TOP_KERNELS) : 0;
    for (size_t i = 0; i < top && window->kernels.items[i].calls; i++) say_kernel(sheet, window, i, say_top);
    size_t said = 0;
    for (size_t i = 0; i < window->kernels.count; i++)
        if (window->kernels.items[i].change && said++ < sheet->top) say_kernel(sheet, window, i, say_change);
    if (window->compared && !said)
        wt_sheet_say(sheet, WT_DIM, "", "No kernel runs notably more or less often than before.");
}

void wt_section_windows(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_watch *watch = &report->watch;
    if (!watch->present) return;
    if (!watch->windows.count && wt_report_captured(report, "hip")) {
        wt_sheet_section(sheet, "Windows", "none: kernel timing is not available on AMD GPUs");
        return;
    }
    if (!watch->windows.count) {
        wt_sheet_section(sheet, "Windows",
                         "none%s, so no kernel was timed; `warptape ctl RUN trace` opens one in a running job",
                         watch->alone ? "" : " in the watched processes");
        return;
    }
    wt_sheet_section(sheet, "Windows", "%s",
                     report->filter.window == WT_ABSENT ? "--window N narrows the report to one" : "");
    const size_t earlier = watch->windows.count - wt_sheet_rows(sheet, watch->windows.count);
    for (size_t i = earlier; i < watch->windows.count; i++) say_window(sheet, report, &watch->windows.items[i]);
    wt_sheet_more(sheet, earlier, "window");
}
