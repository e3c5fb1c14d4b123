#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/report_options.h"
#include "render/page.h"
#include "render/report_json.h"
#include "render/text.h"
#include "writer/writer.h"

enum { PIPED_WIDTH = 100 };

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
    struct wt_error *error = wt_report_create(tape, filter, isatty(STDERR_FILENO) ? &progress : NULL, report);
    if (meter.shown) fprintf(stderr, "\r%*s\r", (int)sizeof "warptape: reading, 100%", "");
    return error;
}

static size_t page_width(void) {
    const char *variable = getenv("COLUMNS");
    uint64_t columns;
    if (variable && wt_parse_integer(variable, &columns) && columns) return columns;
    struct winsize window;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : PIPED_WIDTH;
}

static bool wants_color(enum wt_color_choice choice) {
    if (choice != WT_COLOR_AUTO) return choice == WT_COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static struct wt_error *print(const struct wt_report *report, const struct wt_report_options *options) {
    for (size_t i = 0; i < report->problems.count; i++) {
        char *problem = wt_text_clean(report->problems.items[i]);
        if (!problem) return wt_error_no_memory();
        fprintf(stderr, "warptape: %s\n", problem);
        free(problem);
    }
    if (options->json) {
        wt_render_json(stdout, report);
        return NULL;
    }
    const struct wt_page_options page = {page_width(), options->all ? SIZE_MAX : options->top,
                                         wants_color(options->color)};
    return wt_render_page(stdout, report, &page);
}

static struct wt_error *report_on(const struct wt_report_options *options) {
    struct wt_tape *tape = NULL;
    struct wt_report *report = NULL;
    /* A job that was killed together with its writer has left its last records in its ring. */
    const char *ring_dir = getenv("WARPTAPE_RING_DIR");
    wt_writer_recover(&(struct wt_recovery){ring_dir ? ring_dir : "", options->path, NULL, WT_SECOND});
    struct wt_error *error = wt_tape_open(options->path, &tape);
    if (!error) error = analyse(tape, &options->filter, &report);
    if (!error) error = print(report, options);
    if (!error && (error = wt_output_finish(stdout)) && errno == EPIPE) {
        /* A reader such as head has all that it wants. */
        wt_error_free(error);
        error = NULL;
    }
    wt_report_destroy(report);
    wt_tape_close(tape);
    return error;
}

/* Messages quote names from the tape. */
static int fail(struct wt_error *error) {
    char *message = wt_text_clean(error->message);
    struct wt_error *clean = message ? wt_error_new(error->code, "%s", message) : wt_error_no_memory();
    free(message);
    wt_error_free(error);
    return wt_command_fail(clean);
}

int wt_command_report(int argc, char **argv) {
    struct wt_report_options options;
    struct wt_error *error = wt_report_options_parse(argc, argv, &options);
    if (error) return fail(error);
    if (options.help) {
        wt_report_options_help(stdout);
        return 0;
    }
    signal(SIGPIPE, SIG_IGN);
    error = report_on(&options);
    return error ? fail(error) : 0;
}
