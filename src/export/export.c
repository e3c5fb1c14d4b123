/* Chooses an exporter, and runs it. */
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "export/job.h"
#include "formats/import.h"

enum { MAX_ENDINGS = 3, STEPS_BETWEEN_CLOCKS = 4096 };

/* To answer, Python must take the GIL, which from a busy thread takes milliseconds. */
#define POLL_PERIOD_NS (WT_SECOND / 10)

enum trait {
    BINARY = 1,
    SEEKS = 2,  /* so it needs a plain file */
    SPLITS = 4, /* into the files of a directory */
    TAKES_TABLE = 8,
    HAS_SUMMARIES = 16,
    IMPORTED = 32,
};

// clang-format off
static const struct exporter {
    const char *name, *endings[MAX_ENDINGS];
    void (*write)(struct wt_export_job *job);
    unsigned traits;
    const char *purpose;
} exporters[] = {
    {"perfetto", {".pftrace", ".perfetto-trace", ".pb"}, wt_export_perfetto, BINARY, "a timeline for Perfetto"},
    {"chrome", {".json"}, wt_export_chrome, SPLITS | IMPORTED, "Kineto's JSON; in a directory, a file for each rank"},
    {"csv", {".csv"}, wt_export_csv, SPLITS | TAKES_TABLE | HAS_SUMMARIES, "one table; in a directory, all"},
    {"sqlite", {".sqlite", ".sqlite3", ".db"}, wt_export_sqlite, BINARY | SEEKS | HAS_SUMMARIES, "all tables"},
    {"folded", {".folded"}, wt_export_folded, 0, "stacks by GPU time, for flame graphs"},
    {"gpufl", {".ndjson", ".log"}, wt_export_gpufl, SPLITS | IMPORTED, "gpufl's records; in a directory, its logs"},
};
// clang-format on

void wt_export_help(FILE *out) {
    for (const struct exporter *exporter = exporters; exporter < exporters + WT_COUNT(exporters); exporter++)
        fprintf(out, "  %-9s %-9s %s\n", exporter->name, exporter->endings[0], exporter->purpose);
}

void wt_export_fail(struct wt_export_job *job, struct wt_error *error) {
    if (job->error)
        wt_error_free(error);
    else
        job->error = error;
}

void wt_export_poll(struct wt_export_job *job) {
    if (!job->error && job->options->stops && job->options->stops(job->options->context))
        job->error = wt_error_new(WT_ERROR_STATE, "the export was interrupted");
    job->polled_ns = wt_monotonic_ns();
}

bool wt_export_going(struct wt_export_job *job) {
    if (++job->steps % STEPS_BETWEEN_CLOCKS == 0 && wt_monotonic_ns() - job->polled_ns > POLL_PERIOD_NS)
        wt_export_poll(job);
    return !job->error;
}

const struct wt_source *wt_export_next_process(struct wt_export_job *job, size_t *position) {
    while (*position < job->pass->source_count && wt_export_going(job)) {
        const struct wt_source *source = job->pass->ordered[(*position)++];
        if (!source->launcher && job->pass->chosen_streams[source->index]) return source;
    }
    return NULL;
}

/* ---- The request ---- */

static bool has_ending(const char *output, const char *ending) {
    size_t length = strlen(output);
    if (length > strlen(".gz") && strcasecmp(output + length - strlen(".gz"), ".gz") == 0) length -= strlen(".gz");
    return ending && length >= strlen(ending) &&
           strncasecmp(output + length - strlen(ending), ending, strlen(ending)) == 0;
}

static const struct exporter *find_exporter(const struct wt_export_options *options) {
    for (const struct exporter *exporter = exporters; exporter < exporters + WT_COUNT(exporters); exporter++)
        for (size_t i = 0; i < MAX_ENDINGS; i++)
            if (options->format ? strcmp(options->format, exporter->name) == 0
                                : has_ending(options->output, exporter->endings[i]))
                return exporter;
    return NULL;
}

static struct wt_error *no_such_format(const struct wt_export_options *options) {
    if (options->format ? strcmp(options->format, "parquet") == 0 : has_ending(options->output, ".parquet"))
        return wt_error_new(WT_ERROR_USAGE,
                            "Parquet is written from Python: warptape.open(RECORDING).export(\"kernel.parquet\")");
    char known[WT_COUNT(exporters) * 16] = "", *end = known;
    for (size_t i = 0; i < WT_COUNT(exporters); i++) end = stpcpy(stpcpy(end, i ? ", " : ""), exporters[i].name);
    if (options->format)
        return wt_error_new(WT_ERROR_USAGE, "there is no format '%s'; the formats are %s", options->format, known);
    return wt_error_new(WT_ERROR_USAGE, "'%s' does not end like any format; add --format with one of %s",
                        options->output, known);
}

static struct wt_error *plan(const struct wt_export_options *options, struct wt_place *place) {
    if (!options->output || !*options->output)
        return wt_error_new(WT_ERROR_USAGE, "export needs an output, such as -o run.pftrace");
    const struct exporter *exporter = find_exporter(options);
    if (!exporter) return no_such_format(options);
    const char *name = exporter->name;
    if (options->table && !(exporter->traits & TAKES_TABLE))
        return wt_error_new(WT_ERROR_USAGE, "--table is for csv, and cannot apply to %s", name);
    struct wt_error *error = wt_place_find(place, options->output, options->flags & WT_EXPORT_REPLACE);
    if (error) return error;
    if (place->kind == WT_PLACE_DIRECTORY && !(exporter->traits & SPLITS))
        return wt_error_new(WT_ERROR_USAGE, "%s is a directory, and %s is one file; name a file such as trace%s",
                            options->output, name, exporter->endings[0]);
    if ((exporter->traits & SEEKS) && (place->kind != WT_PLACE_FILE || place->compressed))
        return wt_error_new(WT_ERROR_USAGE, "%s cannot be piped or compressed; name a file such as trace%s", name,
                            exporter->endings[0]);
    if (place->terminal && ((exporter->traits & BINARY) || place->compressed))
        return wt_error_new(WT_ERROR_USAGE, "%s is binary, and the output is a terminal; name a file with -o",
                            place->compressed ? "gzip" : name);
    return NULL;
}

struct wt_error *wt_export_check(const struct wt_export_options *options, const char *input) {
    if (options->output && wt_import_is_input(input, options->output))
        return wt_error_new(WT_ERROR_USAGE, "%s is what is being exported, or a part of a tape; name another output",
                            options->output);
    struct wt_place place = {.kind = WT_PLACE_STREAM};
    struct wt_error *error = plan(options, &place);
    if (!error && place.kind == WT_PLACE_FILE && (find_exporter(options)->traits & IMPORTED) &&
        wt_import_would_join(input, place.path))
        return wt_error_new(WT_ERROR_USAGE, "%s would be read as one more trace of %s; name a file in another folder",
                            options->output, input);
    return error;
}

/* ---- The work ---- */

static void run(struct wt_export_job *job, const struct exporter *exporter) {
    struct wt_tape *tape = job->reader->tape;
    wt_export_warn_of_gaps(job);
    if (!(exporter->traits & HAS_SUMMARIES)) wt_export_warn_of_watching(job);
    if (wt_export_going(job)) wt_export_fail(job, wt_place_stage(&job->place));
    if (wt_export_going(job)) exporter->write(job);
    wt_export_need(job, !job->pass->failed);
    /* Reading can still meet more, such as a segment that a running job has evicted meanwhile. */
    for (size_t i = 0; i < wt_tape_problem_count(tape); i++) wt_export_warn(job, "%s", wt_tape_problem(tape, i));
    wt_export_poll(job);
    wt_place_finish(job);
}

struct wt_error *wt_export(struct wt_tape *tape, const struct wt_filter *filter,
                           const struct wt_export_options *options, char **warnings) {
    struct wt_export_job job = {.options = options, .filter = filter};
    struct wt_error *error = plan(options, &job.place);
    if (!error) error = wt_reader_borrow(tape, filter, &job.reader);
    if (error) return error;
    job.pass = &job.reader->pass;
    job.one_stream = calloc(job.pass->source_count + 1, sizeof *job.one_stream);
    if (wt_export_need(&job, job.one_stream)) run(&job, find_exporter(options));
    if (warnings && !job.error) *warnings = wt_export_warning_lines(&job);
    free(job.one_stream);
    wt_texts_clear(&job.texts);
    wt_intern_deinit(&job.warnings);
    wt_reader_close(job.reader);
    return job.error;
}

struct wt_error *wt_reader_export(struct wt_reader *reader, const struct wt_export_options *given, char **warnings) {
    if (warnings) *warnings = NULL;
    if (!reader || !given) return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", reader ? "options" : "reader");
    struct wt_export_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_export_options");
    if (!error) error = wt_check_flags(options.flags, WT_EXPORT_REPLACE, "wt_export_options");
    if (!error) error = wt_export_check(&options, reader->path);
    if (error) return error;
    pthread_mutex_lock(&reader->lock);
    error = wt_export(reader->tape, &reader->filter, &options, warnings);
    pthread_mutex_unlock(&reader->lock);
    return error;
}
