/* What an export lacks, in sentences. */
#include <inttypes.h>
#include <stdarg.h>

#include "export/job.h"

enum { MAX_NAMED_PROCESSES = 8 };

void wt_export_warn(struct wt_export_job *job, const char *format, ...) {
    char *message;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (!wt_export_need(job, length >= 0)) return;
    char *clean = wt_text_clean(message);
    wt_export_need(job, clean && wt_intern_add(&job->warnings, clean, strlen(clean)));
    free(clean);
    free(message);
}

static void warn_of_ends(struct wt_export_job *job, const struct wt_report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->processes.count; i++) {
        const struct wt_report_process *process = &report->processes.items[i];
        if (process->ending == WT_ENDING_EXIT || count++ >= MAX_NAMED_PROCESSES) continue;
        char who[48] = "a process";
        if (process->pid != WT_ABSENT) snprintf(who, sizeof who, "process %" PRIu64, process->pid);
        wt_export_warn(job, "%s %s, so its last events may be missing", who,
                       process->ending ? "ended without closing its tape" : "has no end: it runs on, or was cut off");
    }
    if (count > MAX_NAMED_PROCESSES) wt_export_warn(job, "in all, %zu processes did not close their tapes", count);
}

void wt_export_warn_of_gaps(struct wt_export_job *job) {
    /* The warnings open some formats, so damage must be known before the rows are read. */
    const struct wt_scan all = {UINT64_MAX, job->pass->from_ns, job->pass->work_to_ns,
                                .streams = job->pass->chosen_streams};
    wt_export_fail(job, wt_tape_verify(job->reader->tape, &all));
    struct wt_pass pass;
    struct wt_report *report = NULL;
    struct wt_error *error = wt_pass_begin(job->reader->tape, job->filter, &pass);
    wt_export_fail(job, wt_pass_end(&pass, error, &report));
    if (!report) return;
    for (size_t i = 0; i < report->losses.count; i++)
        wt_export_warn(job, "the recording lost %s: %s",
                       wt_format_counted(report->losses.items[i].count, "record").text, report->losses.items[i].reason);
    if (wt_report_interruptions(report)) wt_export_warn(job, "%s", wt_interruptions_of(report).text);
    warn_of_ends(job, report);
    for (size_t i = 0; i < report->problems.count; i++) wt_export_warn(job, "%s", report->problems.items[i]);
    for (size_t i = 0; i < report->notes.count; i++) wt_export_warn(job, "%s", report->notes.items[i].message);
    wt_report_destroy(report);
}

void wt_export_warn_of_watching(struct wt_export_job *job) {
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));) {
        if (!wt_source_is_watched(source)) continue;
        if (job->filter->window == WT_ABSENT)
            wt_export_warn(job, "a watched job's GPU work is timed only in its trace windows");
        if (!job->pass->in_detail && source->stream->summarized_events &&
            source->stream->unbroken_ns > job->pass->from_ns)
            wt_export_warn(job, "older events have aged into the table `summary`, which only csv and sqlite hold");
    }
}

char *wt_export_warning_lines(struct wt_export_job *job) {
    struct wt_bytes lines = {0};
    const char *warning;
    for (size_t i = 1; (warning = wt_intern_get(&job->warnings, i, NULL)); i++) {
        wt_line_raw(&lines, warning);
        wt_line_raw(&lines, "\n");
    }
    if (lines.count) wt_bytes_append(&lines, "", 1);
    if (wt_export_need(job, !lines.failed)) return (char *)lines.items;
    free(lines.items);
    return NULL;
}
