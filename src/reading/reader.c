#include "reading/reader.h"

#include <string.h>
#include <unistd.h>

#include "analysis/filter_flags.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/files.h"
#include "writer/writer.h"

static const struct wt_argument flags[] = {WT_FILTER_ARGUMENTS(0)};

static const char *name_of(const struct wt_argument *flag) { return flag->name + strlen("--"); }

struct wt_error *wt_check_flags(uint64_t given, uint64_t known, const char *what) {
    if (!(given & ~known)) return NULL;
    return wt_error_new(WT_ERROR_VERSION, "struct %s has a flag that warptape %s lacks; upgrade warptape", what,
                        wt_version());
}

static bool has_word(const char *list, const char *word) {
    for (size_t length; *list; list += length + (list[length] == ' '))
        if ((length = strcspn(list, " ")) == strlen(word) && strncmp(list, word, length) == 0) return true;
    return false;
}

const char *wt_filter_other_than(const struct wt_filter *filter, const char *allowed) {
    const struct wt_filter none = WT_NO_FILTER;
    for (const struct wt_argument *flag = flags; flag < flags + WT_COUNT(flags); flag++) {
        const size_t size = flag->value == &wt_value_text ? sizeof(const char *) : sizeof(uint64_t);
        if (memcmp((const char *)filter + flag->offset, (const char *)&none + flag->offset, size) != 0 &&
            !has_word(allowed, name_of(flag)))
            return name_of(flag);
    }
    return NULL;
}

static struct wt_error *add_filter(struct wt_reader *reader, const char *given) {
    char *name = strdup(given);
    if (!name || !WT_PUSH(&reader->filter_texts, name)) {
        free(name);
        return wt_error_no_memory();
    }
    char *value = strchr(name, '='), known[256] = "";
    if (value) *value++ = '\0';
    for (size_t i = 0; i < WT_COUNT(flags); i++) {
        if (strcmp(name, name_of(&flags[i])) == 0) return wt_argument_set(&flags[i], name, value, &reader->filter);
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", name_of(&flags[i]));
    }
    return wt_error_new(WT_ERROR_USAGE, "unknown filter '%s'; the filters are %s", name, known);
}

static struct wt_error *parse_filters(struct wt_reader *reader, const struct wt_reader_options *options) {
    reader->filter = WT_NO_FILTER;
    for (const char *const *given = options->filters; given && *given; given++) {
        struct wt_error *error = add_filter(reader, *given);
        if (error) return error;
    }
    if (reader->filter.from_ns != WT_ABSENT && reader->filter.from_ns >= reader->filter.to_ns)
        return wt_error_new(WT_ERROR_USAGE, "`from` must come before `to`");
    if (options->end_ns && options->start_ns > options->end_ns)
        return wt_error_new(WT_ERROR_USAGE, "start_ns must not come after end_ns");
    return NULL;
}

/* Who was recorded and how well. It reads no row. */
static struct wt_error *survey(struct wt_tape *tape, const struct wt_filter *filter, struct wt_report **report) {
    struct wt_pass pass;
    return wt_pass_end(&pass, wt_pass_begin(tape, filter, &pass), report);
}

static struct wt_error *apply_bounds(struct wt_reader *reader, uint64_t start_ns, uint64_t end_ns) {
    if (end_ns == WT_ABSENT) end_ns = 0; /* as in a struct wt_recording that still runs */
    if (!start_ns && !end_ns) return NULL;
    struct wt_filter *filter = &reader->filter;
    struct wt_report *report = NULL;
    struct wt_error *error = survey(reader->tape, filter, &report);
    if (error) return error;
    const uint64_t origin_ns = wt_or_zero(report->start_ns), last_ns = wt_max(wt_or_zero(report->end_ns), origin_ns);
    wt_report_destroy(report);
    if (start_ns > origin_ns) wt_keep_max(&filter->from_ns, start_ns - origin_ns);
    if (end_ns) filter->to_ns = wt_min(filter->to_ns, end_ns - wt_min(end_ns, origin_ns));
    /* A slice in which nothing happened is empty, and no mistake. */
    if (start_ns > last_ns) filter->from_ns = filter->to_ns = last_ns - origin_ns;
    return NULL;
}

static struct wt_error *make_choices(struct wt_reader *reader) {
    struct wt_pass *pass = &reader->pass;
    struct wt_error *error = wt_pass_begin(reader->tape, &reader->filter, pass);
    if (!error && reader->filter.name) error = wt_contents_load(&pass->contents, pass->tape, pass->chosen_streams);
    if (!error) error = wt_selection_choose_kernels(pass);
    if (!error && pass->failed) error = wt_error_no_memory();
    if (error || !(error = wt_selection_finish(pass))) return error;
    /* Rows can still show a GPU that no fact describes. */
    wt_error_free(error);
    struct wt_report *report = NULL;
    error = wt_report_create(reader->tape, &reader->filter, NULL, &report);
    wt_report_destroy(report);
    return error;
}

static struct wt_error *open_tape(struct wt_reader *reader, const char *path, uint64_t open_flags) {
    /* Segments are opened as they are read, and the program may have changed its directory by then. */
    char *absolute = reader->path;
    if (!wt_path_absolute(path, absolute)) return wt_error_system("cannot open %s", path);
    wt_writer_recover(&(struct wt_recovery){wt_variable("WARPTAPE_RING_DIR", ""), absolute, NULL, WT_SECOND});
    const enum wt_import_rigor rigor =
        open_flags & WT_READER_SKIP_BAD_LINES ? WT_IMPORT_SKIP_BAD_LINES : WT_IMPORT_STRICT;
    struct wt_error *error = wt_import_trace(absolute, rigor, &reader->import);
    if (reader->import.temporary) wt_temporaries_add(reader);
    return error ? error : wt_tape_open(reader->import.tape, &reader->tape);
}

static struct wt_reader *create(void) {
    struct wt_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return NULL;
    atomic_init(&reader->users, 1);
    pthread_mutex_init(&reader->lock, NULL);
    reader->opener = getpid();
    reader->opened_ns = wt_wall_ns();
    return reader;
}

struct wt_error *wt_reader_borrow(struct wt_tape *tape, const struct wt_filter *filter, struct wt_reader **result) {
    struct wt_reader *reader = create();
    if (!reader) return wt_error_no_memory();
    reader->tape = tape;
    reader->borrowed = true;
    reader->filter = *filter;
    struct wt_error *error = make_choices(reader);
    if (error)
        wt_reader_close(reader);
    else
        *result = reader;
    return error;
}

struct wt_error *wt_reader_open(const char *path, const struct wt_reader_options *given, struct wt_reader **result) {
    if (!result) return wt_error_new(WT_ERROR_USAGE, "wt_reader_open: `reader` is NULL");
    *result = NULL;
    if (!path || !*path) return wt_error_new(WT_ERROR_USAGE, "the path is empty; name a recording's directory");
    struct wt_reader_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_reader_options");
    if (!error) error = wt_check_flags(options.flags, WT_READER_SKIP_BAD_LINES, "wt_reader_options");
    if (error) return error;
    struct wt_reader *reader = create();
    if (!reader) return wt_error_no_memory();
    error = parse_filters(reader, &options);
    if (!error) error = open_tape(reader, path, options.flags);
    if (!error) error = apply_bounds(reader, options.start_ns, options.end_ns);
    if (!error) error = make_choices(reader);
    if (error)
        wt_reader_close(reader);
    else
        *result = reader;
    return error;
}

void wt_reader_close(struct wt_reader *reader) {
    if (!reader || atomic_fetch_sub(&reader->users, 1) > 1) return;
    /* With an error, the pass frees its report instead of finishing it. */
    wt_error_free(wt_pass_end(&reader->pass, wt_error_no_memory(), NULL));
    if (!reader->borrowed) wt_tape_close(reader->tape);
    if (reader->import.temporary) wt_temporaries_remove(reader);
    for (size_t i = 0; i < reader->filter_texts.count; i++) free(reader->filter_texts.items[i]);
    free(reader->filter_texts.items);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

struct wt_error *wt_reader_check(struct wt_reader *reader, struct wt_reader_status *result) {
    if (!reader || !result) return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", reader ? "status" : "reader");
    struct wt_error *error = wt_sized_check(result, "wt_reader_status");
    if (error) return error;
    struct wt_report *report = NULL;
    pthread_mutex_lock(&reader->lock);
    error = survey(reader->tape, &reader->filter, &report);
    pthread_mutex_unlock(&reader->lock);
    if (error) return error;
    const uint64_t start_ns = wt_max(report->start_ns, reader->pass.from_ns);
    size_t warnings = 0;
    while (wt_import_warning(reader->tape, warnings)) warnings++;
    const struct wt_reader_status status = {
        .origin_ns = report->start_ns,
        .start_ns = start_ns,
        .end_ns = wt_max(wt_min(report->end_ns, reader->pass.to_ns), start_ns),
        .processes = report->processes.count,
        .lost = report->totals.lost,
        .problems = report->problems.count + warnings,
        .complete = report->complete,
    };
    wt_sized_write(result, &status, sizeof status);
    wt_report_destroy(report);
    return NULL;
}

const char *wt_reader_problem(struct wt_reader *reader, size_t index) {
    if (!reader) return NULL;
    pthread_mutex_lock(&reader->lock);
    const size_t count = wt_tape_problem_count(reader->tape);
    const char *problem =
        index < count ? wt_tape_problem(reader->tape, index) : wt_import_warning(reader->tape, index - count);
    pthread_mutex_unlock(&reader->lock);
    return problem;
}
