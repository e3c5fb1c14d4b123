#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report_options.h"
#include "cli/view.h"
#include "profile/profile.h"
#include "render/page.h"
#include "render/report_json.h"

#define PROGRESS_DELAY_NS (400 * WT_MS)
#define PROGRESS_PERIOD_NS (100 * WT_MS)

struct meter {
    uint64_t due_ns;
    bool shown;
};

static void show_progress(void *context, double share) {
    struct meter *meter = context;
    const uint64_t now_ns = wt_monotonic_ns();
    if (now_ns < meter->due_ns) return;
    *meter = (struct meter){now_ns + PROGRESS_PERIOD_NS, true};
    fprintf(stderr, "\rwarptape: reading, %3.0f%%", share * 100);
}

static struct wt_error *analyse(struct wt_tape *tape, const struct wt_filter *filter, struct wt_report **report) {
    struct meter meter = {.due_ns = wt_monotonic_ns() + PROGRESS_DELAY_NS};
    const struct wt_report_progress progress = {show_progress, &meter};
    struct wt_error *error = wt_profiled_report_create(tape, filter, isatty(STDERR_FILENO) ? &progress : NULL, report);
    if (meter.shown) fprintf(stderr, "\r%*s\r", (int)sizeof "warptape: reading, 100%", "");
    return error;
}

static struct wt_error *detail(struct wt_report *report, const struct wt_report_options *options) {
    if (!report->profile)
        return wt_error_new(WT_ERROR_NOT_FOUND,
                            "--kernel needs a profile, and this recording has times alone; make one with "
                            "`warptape profile`, or use --name");
    if (!report->profile->kernels.count)
        return wt_error_new(
            WT_ERROR_NOT_FOUND,
            "no kernel that matches '%s' was measured or sampled; name it in `warptape profile --kernel`",
            options->kernel);
    return wt_profile_detail(report->profile, options->all ? SIZE_MAX : options->top);
}

static struct wt_error *print(const struct wt_report *report, const struct wt_report_options *options) {
    for (size_t i = 0; i < report->problems.count; i++) {
        struct wt_error *error = wt_terminal_warn(report->problems.items[i]);
        if (error) return error;
    }
    if (options->json) {
        wt_render_json(stdout, report);
        return NULL;
    }
    const struct wt_page_options page = wt_terminal_page(options->all ? SIZE_MAX : options->top, options->color);
    return wt_render_page(stdout, report, &page);
}

static struct wt_error *report_on(const struct wt_report_options *options) {
    struct wt_input input;
    struct wt_report *report = NULL;
    struct wt_error *error = wt_input_open(&input, options->path);
    if (!error)
        error = options->html ? wt_report_html(input.tape, options) : analyse(input.tape, &options->filter, &report);
    if (!error && report && options->kernel) error = detail(report, options);
    if (!error && report) error = print(report, options);
    if (!error) error = wt_terminal_finish();
    wt_report_destroy(report);
    wt_input_close(&input);
    return error;
}

int wt_command_report(int argc, char **argv) {
    struct wt_report_options options;
    struct wt_error *error = wt_report_options_parse(argc, argv, &options);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        wt_report_options_help(stdout);
        return 0;
    }
    signal(SIGPIPE, SIG_IGN);
    error = report_on(&options);
    return error ? wt_terminal_fail(error) : 0;
}
