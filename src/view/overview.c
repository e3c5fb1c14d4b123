/* The report and the post-mortem, as the commands make them, with lists of bounded length. */
#include <inttypes.h>
#include <string.h>

#include "analysis/histogram.h"
#include "base/clock.h"
#include "profile/profile.h"
#include "render/postmortem.h"
#include "render/report_json.h"
#include "render/short_name.h"
#include "render/text.h"
#include "view/internal.h"

enum { MAX_KERNELS = 2000, MAX_UNTRACED = 2000, MAX_SHAPES = 8, MAX_ROWS = 500, MAX_WINDOW_KERNELS = 10 };
enum { PAGE_COLUMNS = 120, PAGE_ROWS = 10, LAUNCHES = 8, DETAILED_PROCESSES = 16 };

/* Enough to send a picture and paint it. */
#define PICTURE_NS (100 * WT_MS)

/* ---- Other JSON inside ours ---- */

static bool has_suffix(const char *key, size_t length, const char *suffix) {
    return length >= strlen(suffix) && memcmp(key + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* `key` has its quotes. */
static bool is_moment(const char *key, size_t length) {
    static const char *const endings[] = {"start_ns\"", "end_ns\"", "ended_ns\"", "since_ns\"", "\"time_ns\""};
    for (size_t i = 0; i < WT_COUNT(endings); i++)
        if (has_suffix(key, length, endings[i])) return true;
    return false;
}

/* Copies what a wt_json wrote, with each moment as an offset. */
static void put_rebased(const struct wt_view *view, FILE *out, const char *text) {
    for (const char *quote; (quote = strchr(text, '"'));) {
        const char *end = quote + 1;
        while (*end != '"') end += *end == '\\' ? 2 : 1;
        end++;
        fwrite(text, 1, (size_t)(end - text), out);
        text = end;
        if (end[0] != ':' || end[2] < '0' || end[2] > '9' || !is_moment(quote, (size_t)(end - quote))) continue;
        char *after;
        fprintf(out, ": %" PRId64, wt_view_offset(view, strtoull(end + 2, &after, 10)));
        text = after;
    }
    fputs(text, out);
}

struct draft {
    FILE *out;
    char *text;
    size_t size;
};

static bool begin_draft(struct draft *draft) {
    *draft = (struct draft){0};
    return (draft->out = open_memstream(&draft->text, &draft->size));
}

static struct wt_error *put_draft(const struct wt_view *view, struct wt_json *json, const char *key, bool is_json,
                                  struct draft *draft, struct wt_error *error) {
    if ((error = wt_text_close(draft->out, &draft->text, error))) return error;
    if (is_json) {
        fprintf(json->out, "%s\"%s\": ", json->after_value ? "," : "", key);
        put_rebased(view, json->out, draft->text);
        json->after_value = true;
    } else {
        wt_json_text(json, key, draft->text);
    }
    free(draft->text);
    return NULL;
}

/* ---- The report ---- */

#define CUT(list, most) ((list).count = wt_min((list).count, most))

/* Interruptions take their places first: a watched job has thousands of other periods. */
static bool shorten_untraced(const struct wt_report *report, struct wt_report *cut) {
    if (!(cut->untraced.items = calloc(MAX_UNTRACED, sizeof *cut->untraced.items))) return false;
    size_t others = MAX_UNTRACED - wt_min(wt_report_interruptions(report), MAX_UNTRACED);
    cut->untraced.count = 0;
    for (size_t i = 0; i < report->untraced.count && cut->untraced.count < MAX_UNTRACED; i++) {
        const bool interrupts = wt_untraced_interrupts(&report->untraced.items[i]);
        if (!interrupts && !others) continue;
        others -= !interrupts;
        cut->untraced.items[cut->untraced.count++] = report->untraced.items[i];
    }
    return true;
}

/* The copy shares all but its kernels, windows and untraced periods with the report. */
static bool shorten(const struct wt_report *report, struct wt_report *cut) {
    *cut = *report;
    CUT(cut->kernels, MAX_KERNELS);
    CUT(cut->watch.windows, MAX_ROWS);
    cut->kernels.items = calloc(cut->kernels.count + 1, sizeof *cut->kernels.items);
    cut->watch.windows.items = calloc(cut->watch.windows.count + 1, sizeof *cut->watch.windows.items);
    if (!shorten_untraced(report, cut) || !cut->kernels.items || !cut->watch.windows.items) return false;
    for (size_t i = 0; i < cut->kernels.count; i++) {
        cut->kernels.items[i] = report->kernels.items[i];
        CUT(cut->kernels.items[i].shapes, MAX_SHAPES);
    }
    for (size_t i = 0, skipped = report->watch.windows.count - cut->watch.windows.count; i < cut->watch.windows.count;
         i++) {
        cut->watch.windows.items[i] = report->watch.windows.items[skipped + i];
        CUT(cut->watch.windows.items[i].kernels, MAX_WINDOW_KERNELS);
    }
    CUT(cut->watch.launched, MAX_KERNELS);
    size_t *const counts[] = {&cut->graphs.count,   &cut->functions.count,      &cut->unfinished.count,
                              &cut->marks.count,    &cut->notes.count,          &cut->steps.count,
                              &cut->counters.count, &cut->watch.replayed.count, &cut->watch.other_calls.count};
    for (size_t i = 0; i < WT_COUNT(counts); i++) *counts[i] = wt_min(*counts[i], MAX_ROWS);
    /* The flame graph stands for these. */
    cut->scopes.count = cut->origins.modules.count = cut->origins.lines.count = cut->origins.operators.count = 0;
    return true;
}

/* Of at most MAX_KERNELS names, with those that shorten alike told apart. */
static bool put_briefs(struct wt_json *json, const char *key, const char *const *names, size_t count) {
    char *clean[MAX_KERNELS], *briefs[MAX_KERNELS];
    bool done = true;
    for (size_t i = 0; i < count; i++) {
        clean[i] = wt_text_clean(names[i]);
        briefs[i] = wt_view_brief_name(names[i]);
        done = done && clean[i] && briefs[i];
    }
    done = done && wt_short_names_tell_apart((const char *const *)clean, briefs, count, WT_BRIEF_COLUMNS);
    wt_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        if (done) wt_json_text(json, NULL, briefs[i]);
        free(clean[i]);
        free(briefs[i]);
    }
    wt_json_close(json, ']');
    return done;
}

static void put_histogram(struct wt_json *json, const struct wt_report_durations *durations) {
    const struct wt_histogram_axis axis = wt_histogram_axis(durations->min_ns, durations->max_ns);
    wt_json_open(json, NULL, '{');
    wt_json_exact_real(json, "axis_least", axis.least);
    wt_json_exact_real(json, "axis_range", axis.range);
    wt_json_open(json, "bins", '[');
    for (size_t bin = 0; bin < WT_DURATION_BINS; bin++) wt_json_integer(json, NULL, durations->bins[bin]);
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}

/* In the order of the report's own lists. */
static bool put_kernel_extras(struct wt_json *json, const struct wt_report *cut) {
    const char *names[MAX_KERNELS];
    wt_json_open(json, "histograms", '[');
    for (size_t i = 0; i < cut->kernels.count; i++) put_histogram(json, &cut->kernels.items[i].durations);
    wt_json_close(json, ']');
    for (size_t i = 0; i < cut->kernels.count; i++) names[i] = cut->kernels.items[i].name;
    if (!put_briefs(json, "kernels", names, cut->kernels.count)) return false;
    for (size_t i = 0; i < cut->watch.launched.count; i++) names[i] = cut->watch.launched.items[i].name;
    return put_briefs(json, "launched", names, cut->watch.launched.count);
}

/* Has `cut` point at `shorter`. */
static bool shorten_profile(struct wt_json *json, struct wt_report *cut, struct wt_profile *shorter) {
    if (!cut->profile) return true;
    wt_json_integer(json, "profiled_kernels", cut->profile->kernels.count);
    *shorter = *cut->profile;
    cut->profile = shorter;
    CUT(shorter->kernels, MAX_ROWS);
    CUT(shorter->scopes, MAX_ROWS);
    const char *names[MAX_ROWS];
    for (size_t i = 0; i < shorter->kernels.count; i++) names[i] = shorter->kernels.items[i].name;
    return put_briefs(json, "profiled", names, shorter->kernels.count);
}

static struct wt_error *put_report(const struct wt_view *view, struct wt_json *json, const struct wt_report *report) {
    struct wt_report cut;
    struct wt_profile profile;
    struct draft draft;
    const bool begun = shorten(report, &cut) && put_kernel_extras(json, &cut) &&
                       shorten_profile(json, &cut, &profile) && begin_draft(&draft);
    if (begun) wt_render_json(draft.out, &cut);
    struct wt_error *error = begun ? put_draft(view, json, "report", true, &draft, NULL) : wt_error_no_memory();
    free(cut.kernels.items);
    free(cut.untraced.items);
    free(cut.watch.windows.items);
    if (error) return error;
    wt_json_integer(json, "kernel_names", report->kernels.count);
    wt_json_integer(json, "launched_names", report->watch.launched.count);
    if (!begin_draft(&draft)) return wt_error_no_memory();
    error = wt_render_page(draft.out, report, &(struct wt_page_options){PAGE_COLUMNS, PAGE_ROWS, false});
    return put_draft(view, json, "report_page", false, &draft, error);
}

/* ---- The post-mortem ---- */

static struct wt_error *put_verdict(const struct wt_view *view, struct wt_json *json,
                                    const struct wt_postmortem *postmortem) {
    struct draft draft;
    if (!begin_draft(&draft)) return wt_error_no_memory();
    struct wt_postmortem cut = *postmortem;
    CUT(cut.processes, 1);
    struct wt_error *error = put_draft(view, json, "last", true, &draft, wt_render_postmortem_json(draft.out, &cut));
    if (error) return error;
    if (!begin_draft(&draft)) return wt_error_no_memory();
    error = wt_render_postmortem(draft.out, postmortem, &(struct wt_page_options){PAGE_COLUMNS, 0, false});
    return put_draft(view, json, "last_page", false, &draft, error);
}

static struct wt_error *put_postmortem(const struct wt_view *view, struct wt_json *json) {
    const struct wt_filter *filter = &view->filter;
    const struct wt_postmortem_query query = {
        .run = filter->run && strcmp(filter->run, "last") != 0 ? filter->run : NULL,
        .pid = filter->pid,
        .rank = filter->rank,
        .launches = LAUNCHES,
        .detailed = DETAILED_PROCESSES,
        .now_ns = wt_wall_ns(),
    };
    struct wt_postmortem *postmortem = NULL;
    struct wt_error *error = wt_postmortem_create(view->tape, &query, &postmortem);
    if (error && error->code != WT_ERROR_NO_MEMORY) {
        wt_json_text(json, "last_page", error->message);
        wt_error_free(error);
        return NULL;
    }
    if (!error) error = put_verdict(view, json, postmortem);
    wt_postmortem_destroy(postmortem);
    return error;
}

/* ---- Both ---- */

/* The report crawls while someone moves through the timeline, to leave the browser a core. A lower priority does not do
 * that, where the kernel shares time between sessions first. */
static void give_way(const struct wt_view *view) {
    const uint64_t asked_ns = view->pictured_ns;
    if (asked_ns && wt_monotonic_ns() < asked_ns + PICTURE_NS) wt_sleep_ns(PICTURE_NS / 2);
}

static void note_progress(void *context, double share) {
    struct wt_view *view = context;
    give_way(view);
    if (pthread_mutex_trylock(&view->lock) != 0) return;
    view->reported_share = share;
    pthread_mutex_unlock(&view->lock);
}

/* The report lists its processes as the view's own pass does, since both have one filter. */
static void align_clocks(struct wt_view *view, const struct wt_report *report) {
    for (size_t i = 0; i < view->pass.source_count; i++) {
        struct wt_view_process *process = &view->processes[i];
        if (process->place >= report->processes.count) continue;
        const struct wt_report_clock *clock = &report->processes.items[process->place].clock;
        if (clock->aligned && clock->offset_ns > -WT_VIEW_HORIZON_NS && clock->offset_ns < WT_VIEW_HORIZON_NS)
            process->shift_ns = clock->offset_ns;
    }
}

static struct wt_error *write_overview(const struct wt_view *view, const struct wt_report *report, char **text) {
    struct draft draft;
    if (!begin_draft(&draft)) return wt_error_no_memory();
    struct wt_json *json = &(struct wt_json){.out = draft.out};
    wt_json_open(json, NULL, '{');
    struct wt_error *error = put_report(view, json, report);
    if (!error) error = put_postmortem(view, json);
    wt_json_close(json, '}');
    error = wt_text_close(draft.out, &draft.text, error);
    *text = draft.text;
    return error;
}

struct wt_error *wt_view_build_report(struct wt_view *view) {
    struct wt_report *report = NULL;
    char *text = NULL;
    struct wt_error *error = wt_profiled_report_create(view->tape, &view->filter,
                                                       &(struct wt_report_progress){note_progress, view}, &report);
    if (!error) error = write_overview(view, report, &text);
    pthread_mutex_lock(&view->lock);
    if (!error) align_clocks(view, report);
    view->overview = text;
    const bool kept = !error && report->profile;
    if (kept) view->report = report;
    if (!view->failure) view->failure = wt_error_copy(error);
    pthread_mutex_unlock(&view->lock);
    if (!kept) wt_report_destroy(report);
    return error;
}

struct wt_error *wt_view_put_overview(struct wt_view *view, const struct wt_question *question WT_UNUSED, FILE *out) {
    fputs(view->overview ? view->overview : "{}\n", out);
    return NULL;
}
