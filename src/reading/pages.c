/* The report and the post-mortem, as texts in memory. */
#include <inttypes.h>

#include "profile/profile.h"
#include "reading/reader.h"
#include "render/postmortem.h"
#include "render/report_json.h"
#include "render/text.h"
#include "tape/layout.h"

enum { DEFAULT_WIDTH = 100, DEFAULT_TOP = 10, LAUNCHES = 8, DETAILED_PROCESSES = 16 };

typedef struct wt_error *printer(FILE *out, struct wt_reader *reader, const struct wt_page_options *page,
                                 uint64_t flags);

static struct wt_error *print_report(FILE *out, struct wt_reader *reader, const struct wt_page_options *page,
                                     uint64_t flags) {
    struct wt_report *report = NULL;
    struct wt_error *error = wt_profiled_report_create(reader->tape, &reader->filter, NULL, &report);
    if (error) return error;
    if (flags & WT_TEXT_INSTRUCTIONS && report->profile) error = wt_profile_detail(report->profile, page->top);
    if (!error && flags & WT_TEXT_JSON)
        wt_render_json(out, report);
    else if (!error)
        error = wt_render_page(out, report, page);
    wt_report_destroy(report);
    return error;
}

static struct wt_error *print_postmortem(FILE *out, struct wt_reader *reader, const struct wt_page_options *page,
                                         uint64_t flags) {
    const struct wt_filter *filter = &reader->filter;
    const char *refused = wt_filter_other_than(filter, "run process rank");
    if (refused)
        return wt_error_new(WT_ERROR_USAGE,
                            "the filter `%s` cannot apply to a post-mortem; open the recording without it", refused);
    const struct wt_report *chosen = reader->pass.report;
    char run[16] = "";
    if (filter->run && chosen->runs.count) snprintf(run, sizeof run, WT_RUN_FORMAT, chosen->runs.items->id);
    const struct wt_postmortem_query query = {
        .run = *run ? run : NULL,
        .pid = filter->pid,
        .rank = filter->rank,
        .launches = LAUNCHES,
        .detailed = page->top == SIZE_MAX ? SIZE_MAX : DETAILED_PROCESSES,
        .now_ns = reader->opened_ns,
    };
    struct wt_postmortem *postmortem = NULL;
    struct wt_error *error = wt_postmortem_create(reader->tape, &query, &postmortem);
    if (!error)
        error = flags & WT_TEXT_JSON ? wt_render_postmortem_json(out, postmortem)
                                     : wt_render_postmortem(out, postmortem, page);
    wt_postmortem_destroy(postmortem);
    return error;
}

static struct wt_error *make_text(struct wt_reader *reader, const struct wt_text_options *given, printer *print,
                                  char **result) {
    if (result) *result = NULL;
    if (!reader || !result) return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", reader ? "text" : "reader");
    struct wt_text_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_text_options");
    if (!error)
        error = wt_check_flags(options.flags, WT_TEXT_JSON | WT_TEXT_ALL | WT_TEXT_COLOR | WT_TEXT_INSTRUCTIONS,
                               "wt_text_options");
    if (error) return error;
    const struct wt_page_options page = {
        .width = options.width ? options.width : DEFAULT_WIDTH,
        .top = options.flags & WT_TEXT_ALL ? SIZE_MAX
               : options.top               ? options.top
                                           : DEFAULT_TOP,
        .color = options.flags & WT_TEXT_COLOR,
    };
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) return wt_error_no_memory();
    pthread_mutex_lock(&reader->lock);
    error = print(out, reader, &page, options.flags);
    pthread_mutex_unlock(&reader->lock);
    if (!(error = wt_text_close(out, &text, error))) *result = text;
    return error;
}

struct wt_error *wt_reader_report(struct wt_reader *reader, const struct wt_text_options *options, char **text) {
    return make_text(reader, options, print_report, text);
}

struct wt_error *wt_reader_postmortem(struct wt_reader *reader, const struct wt_text_options *options, char **text) {
    return make_text(reader, options, print_postmortem, text);
}
