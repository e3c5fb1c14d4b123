#include "render/summary.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report.h"
#include "base/sums.h"
#include "render/short_name.h"
#include "render/text.h"
#include "render/words.h"
#include "tape/layout.h"

enum {
    MAX_ROWS_TO_READ = 400000,          /* about 30 ms */
    MAX_WATCHED_ROWS_TO_READ = 2000000, /* so that one process's full history fits */
    NAME_WIDTH = 56,
};

#define LINE(out, format, ...) fprintf(out, "warptape: " format "\n", __VA_ARGS__)

struct summary {
    const struct wt_report *report;
    const char *path;       /* clean */
    const char *top_kernel; /* clean and short; NULL if there is none */
    uint64_t rows, calls;
    bool outline; /* there are too many rows to read */
    char run[16]; /* its id, if the directory holds other runs too */
};

static void print_ending(FILE *out, const struct wt_report_run *run) {
    fputs("warptape: the command ran", out);
    if (run && run->start_ns != WT_ABSENT)
        fprintf(out, " for %s", wt_format_duration(run->end_ns - run->start_ns).text);
    if (run && run->exit_status != WT_ABSENT) fprintf(out, " and exited with status %" PRIu64, run->exit_status);
    if (run && run->signal != WT_ABSENT) fprintf(out, " and was ended by signal %" PRIu64, run->signal);
    fputc('\n', out);
}

/* Without GPU work, counts of zero would pass for measurements. */
static void print_without_work(FILE *out, const struct summary *summary) {
    const struct wt_report *report = summary->report;
    print_ending(out, report->runs.count ? report->runs.items : NULL);
    LINE(out, "%s", report->processes.count ? "no GPU work was recorded" : "no process was seen to use a GPU");
    LINE(out, "%s", "top kernel: none");
}

static void print_figures(FILE *out, const struct summary *summary) {
    const struct wt_report *report = summary->report;
    const struct wt_report_time *time = &report->time;
    LINE(out, "%s, %s, %s of kernel time", wt_format_counted(report->totals.kernels, "kernel").text,
         wt_format_counted(report->totals.launches, "launch").text,
         wt_format_duration(report->totals.kernel_time_ns).text);
    LINE(out, "%s busy %s of the time (%s busy, %s idle)", report->devices.count > 1 ? "some GPU was" : "the GPU was",
         wt_format_share(time->busy_ns, time->busy_ns + time->idle_ns).text, wt_format_duration(time->busy_ns).text,
         wt_format_duration(time->idle_ns).text);
    if (summary->top_kernel)
        LINE(out, "top kernel: %s (%s of kernel time, %s)", summary->top_kernel,
             wt_format_share(report->kernels.items->durations.total_ns, report->totals.kernel_time_ns).text,
             wt_format_counted(report->kernels.items->durations.calls, "call").text);
    else
        LINE(out, "top kernel: none%s", report->graphs.count ? ", as graphs were recorded whole" : "");
}

static void print_outline(FILE *out, const struct summary *summary) {
    const struct wt_report *report = summary->report;
    LINE(out, "%s, %s, %s of kernel time", wt_format_counted(report->totals.kernels, "kernel").text,
         wt_format_counted(summary->calls, "API call").text, wt_format_duration(report->totals.kernel_time_ns).text);
    LINE(out, "GPU work adds up to %s of the %s from its first start to its last end",
         wt_format_share(report->totals.gpu_ns, report->time.span_ns).text,
         wt_format_duration(report->time.span_ns).text);
    LINE(out, "top kernel: in the report; %s would take too long to rank here",
         wt_format_counted(summary->rows, "record").text);
}

static void print_launches(FILE *out, const struct summary *summary) {
    const struct wt_report_watch *watch = &summary->report->watch;
    if (summary->outline) {
        LINE(out, "launches: in the report; %s would take too long to add up here",
             wt_format_counted(summary->rows, "record").text);
        return;
    }
    const struct wt_phrase rate = wt_mean_rate_of(watch);
    fprintf(out, "warptape: %s%s%s", wt_format_counted(watch->launches, "launch").text, *rate.text ? ", " : "",
            rate.text);
    if (watch->kernels != watch->launches || watch->lower_bound)
        fprintf(out, "; %s%s", watch->lower_bound ? "at least " : "", wt_format_counted(watch->kernels, "kernel").text);
    const struct wt_report_steps *steps = summary->report->steps.items;
    if (summary->report->steps.count == 1)
        fprintf(out, "; %s of typically %s", wt_format_counted(steps->count, "step").text,
                wt_format_duration(steps->typical_ns).text);
    fputc('\n', out);
}

static void print_windows(FILE *out, const struct summary *summary) {
    const struct wt_report_watch *watch = &summary->report->watch;
    if (!watch->windows.count) {
        LINE(out, "%s",
             wt_report_captured(summary->report, "hip") ? "kernel timing is not available on AMD GPUs"
                                                        : "no window was opened, so no kernel was timed");
        return;
    }
    uint64_t total_ns = 0;
    for (size_t i = 0; i < watch->windows.count; i++) wt_sum(&total_ns, watch->windows.items[i].duration_ns);
    fprintf(out, "warptape: %s, open for %s", wt_format_counted(watch->windows.count, "window").text,
            wt_format_duration(total_ns).text);
    if (summary->top_kernel) fprintf(out, "; top kernel: %s", summary->top_kernel);
    fputc('\n', out);
}

static void print_command(FILE *out, const struct summary *summary, const char *command) {
    fprintf(out, "; for more: warptape %s ", command);
    wt_print_quoted(out, summary->path);
    if (*summary->run) fprintf(out, " --run %s", summary->run);
}

static void print_incidents(FILE *out, const struct summary *summary) {
    const struct wt_report_watch *watch = &summary->report->watch;
    size_t kinds = 0;
    fputs("warptape: ", out);
    for (int cause = 0; cause < WT_CAUSE_END; cause++)
        if (wt_cause_is_trouble(cause) && watch->incident_counts[cause])
            fprintf(out, "%s%s", kinds++ ? ", " : "",
                    wt_format_counted(watch->incident_counts[cause], wt_cause_words[cause].label).text);
    if (watch->xids.count)
        fprintf(out, "%s%s%s", kinds++ ? ", " : "", watch->xids_cut ? "over " : "",
                wt_format_counted(watch->xids.count, "Xid event").text);
    if (kinds)
        print_command(out, summary, "last");
    else
        fputs("no stall, device fault or failed allocation was seen", out);
    fputc('\n', out);
}

static void print_verdict(FILE *out, const struct summary *summary) {
    const struct wt_report *report = summary->report;
    size_t unclosed = 0;
    for (size_t i = 0; i < report->processes.count; i++)
        unclosed += report->processes.items[i].ending != WT_ENDING_EXIT;
    if (unclosed)
        fprintf(out, "warptape: incomplete (%s did not close the tape)", wt_format_counted(unclosed, "process").text);
    else
        fprintf(out, "warptape: %s", wt_tape_state_of(report));
    fprintf(out, ", %s", wt_losses_of(report).text);
    const size_t interruptions = wt_report_interruptions(report);
    if (interruptions) fprintf(out, ", %s", wt_format_counted(interruptions, "untraced period").text);
    if (report->notes.count) fprintf(out, ", %s", wt_format_counted(report->notes.count, "note").text);
    print_command(out, summary, "report");
    fputc('\n', out);
}

static struct wt_error *print_summary(FILE *out, const char *path, struct summary summary) {
    const struct wt_report *report = summary.report;
    char *clean_path = wt_text_clean(path);
    char *short_name = report->kernels.count ? wt_short_name_of(report->kernels.items->name, NAME_WIDTH) : NULL;
    const bool ready = clean_path && (short_name || !report->kernels.count);
    if (ready) {
        summary.path = clean_path;
        summary.top_kernel = short_name;
        LINE(out, "%s %s in %s (%s)", report->watch.alone ? "watched" : "recorded",
             report->processes.count ? wt_format_counted(report->processes.count, "process").text : "no process",
             clean_path, wt_format_bytes(report->tape_bytes).text);
        if (report->watch.alone) {
            print_launches(out, &summary);
            print_windows(out, &summary);
            print_incidents(out, &summary);
        } else if (report->time.span_ns == WT_ABSENT) {
            print_without_work(out, &summary);
        } else {
            (summary.outline ? print_outline : print_figures)(out, &summary);
        }
        print_verdict(out, &summary);
    }
    free(clean_path);
    free(short_name);
    return ready ? wt_output_finish(out) : wt_error_no_memory();
}

/* A stream's directory is named by its run's id, a dash, and its own. */
static bool holds_other_runs(const char *path, const char *id) {
    DIR *directory = opendir(path);
    if (!directory) return false;
    const size_t length = strlen(id);
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));)
        found =
            strcspn(entry->d_name, "-") == length && entry->d_name[length] && strncmp(entry->d_name, id, length) != 0;
    closedir(directory);
    return found;
}

struct wt_error *wt_render_summary(FILE *out, const char *path, uint32_t run) {
    struct wt_tape *tape = NULL;
    struct wt_error *error = wt_tape_open_run(path, run, &tape);
    if (error) return error;
    struct summary summary = {0};
    snprintf(summary.run, sizeof summary.run, WT_RUN_FORMAT, run);
    if (!holds_other_runs(path, summary.run)) *summary.run = '\0';
    bool watched = false;
    for (size_t i = 0; i < wt_tape_stream_count(tape); i++) {
        const struct wt_tally *tallies = wt_tape_stream(tape, i)->tallies;
        watched |= wt_tape_stream(tape, i)->watched;
        summary.calls += tallies[WT_KIND_CALL].rows;
        for (int kind = WT_KIND_KERNEL; kind < WT_KIND_COUNT; kind++) summary.rows += tallies[kind].rows;
    }
    struct wt_report *report = NULL;
    summary.outline = summary.rows > (watched ? MAX_WATCHED_ROWS_TO_READ : MAX_ROWS_TO_READ);
    error = summary.outline ? wt_report_create_outline(tape, &report)
                            : wt_report_create(tape, &WT_NO_FILTER, NULL, &report);
    summary.report = report;
    if (!error) error = print_summary(out, path, summary);
    wt_report_destroy(report);
    wt_tape_close(tape);
    return error;
}
