/* A view's life, and the questions that it answers. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "profile/profile.h"
#include "view/internal.h"

/* Deeper scopes share the last track. */
enum { MAX_DEPTH = 47 };

static void survey_processes(struct wt_view *view) {
    const struct wt_pass *pass = &view->pass;
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_source *source = &pass->sources[i];
        view->processes[i] = (struct wt_view_process){
            source->process ? (uint64_t)(source->process - pass->report->processes.items) : WT_ABSENT,
            .end_ns = wt_view_offset(view, source->end_ns)};
    }
}

static bool survey(struct wt_view *view) {
    const struct wt_pass *pass = &view->pass;
    view->origin_ns = wt_or_zero(pass->report->start_ns);
    view->from_ns = wt_view_offset(view, wt_max(pass->from_ns, view->origin_ns));
    view->to_ns = wt_view_offset(view, wt_min(pass->to_ns, wt_or_zero(pass->report->end_ns)));
    if (view->to_ns <= view->from_ns) view->to_ns = view->from_ns + 1;
    const size_t scopes = wt_dictionary_count(view->dictionary, WT_KIND_SCOPE);
    view->processes = calloc(pass->source_count, sizeof *view->processes);
    view->names = calloc(wt_view_name_count(view), sizeof *view->names);
    view->depths = calloc(scopes + 1, sizeof *view->depths);
    if (!view->processes || !view->names || !view->depths) return false;
    for (size_t id = 1; id <= scopes; id++) {
        const uint64_t parent = wt_dictionary_scope(view->dictionary, id)->parent;
        if (parent && parent < id) view->depths[id] = (uint8_t)wt_min(view->depths[parent] + 1U, MAX_DEPTH);
    }
    view->profiled = wt_tape_is_profiled(view->tape);
    survey_processes(view);
    return wt_view_list_chunks(view) && wt_view_find_sampled_gauges(view);
}

struct wt_error *wt_view_open(struct wt_tape *tape, const struct wt_filter *filter, const char *title,
                              struct wt_view_limits limits, struct wt_view **result) {
    struct wt_view *view = malloc(sizeof *view);
    if (!view) return wt_error_no_memory();
    *view = (struct wt_view){
        .tape = tape, .dictionary = wt_tape_dictionary(tape), .title = title, .filter = *filter, .limits = limits};
    pthread_mutex_init(&view->lock, NULL);
    struct wt_pass *pass = &view->pass;
    struct wt_error *error = wt_pass_begin(tape, filter, pass);
    if (!error && filter->name) error = wt_contents_load(&pass->contents, tape, pass->chosen_streams);
    if (!error) error = wt_selection_choose_kernels(pass);
    if (!error && !survey(view)) error = wt_error_no_memory();
    if (error)
        wt_view_close(view);
    else
        *result = view;
    return error;
}

void wt_view_close(struct wt_view *view) {
    if (!view) return;
    /* With an error, the pass makes no report. */
    wt_error_free(wt_pass_end(&view->pass, wt_error_no_memory(), NULL));
    for (size_t i = 0; i < view->chunks.count; i++) free(view->chunks.items[i].digest);
    for (size_t i = 0; view->names && i < wt_view_name_count(view); i++) {
        free(view->names[i].whole);
        free(view->names[i].brief);
    }
    for (int tree = 0; tree < WT_FLAME_TREES; tree++) {
        wt_map_deinit(&view->flames[tree].places);
        free(view->flames[tree].leaves.items);
    }
    void *const arrays[] = {view->depths,       view->processes, view->chunks.items, view->tracks.items,
                            view->levels.items, view->names,     view->overview,     view->scratch.items};
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
    wt_families_deinit(&view->families);
    wt_map_deinit(&view->track_numbers);
    wt_map_deinit(&view->sampled_levels);
    wt_chunk_loader_deinit(&view->loader);
    wt_reducer_deinit(&view->reducer);
    wt_report_destroy(view->report);
    wt_error_free(view->failure);
    pthread_mutex_destroy(&view->lock);
    free(view);
}

struct wt_error *wt_question_number(const struct wt_question *question, const char *name, int64_t least, int64_t most,
                                    int64_t *value) {
    const char *text = question->parameter(question->context, name);
    if (!text) return NULL;
    char *end;
    const long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        return wt_error_new(WT_ERROR_USAGE, "`%s` needs an integer from %" PRId64 " to %" PRId64, name, least, most);
    *value = number;
    return NULL;
}

struct wt_error *wt_question_period(const struct wt_question *question, int64_t *from_ns, int64_t *to_ns) {
    struct wt_error *error = wt_question_number(question, "from", -WT_VIEW_HORIZON_NS, WT_VIEW_HORIZON_NS, from_ns);
    if (!error) error = wt_question_number(question, "to", -WT_VIEW_HORIZON_NS, WT_VIEW_HORIZON_NS, to_ns);
    return error || *from_ns < *to_ns ? error : wt_error_new(WT_ERROR_USAGE, "`from` must come before `to`");
}

static void put_holds(const struct wt_view *view, struct wt_json *json, const struct wt_stream *stream) {
    if (!stream->holds.count) return;
    wt_json_open(json, "holds", '[');
    for (size_t i = 0; i < stream->holds.count; i++) {
        const struct wt_hold *hold = &stream->holds.items[i];
        wt_json_open(json, NULL, '[');
        wt_json_signed_integer(json, NULL, wt_view_offset(view, hold->start_ns));
        wt_json_signed_integer(json, NULL, wt_view_offset(view, hold->start_ns + hold->duration_ns));
        wt_json_boolean(json, NULL, hold->still);
        wt_json_close(json, ']');
    }
    wt_json_close(json, ']');
}

static void put_processes(const struct wt_view *view, struct wt_json *json) {
    wt_json_open(json, "processes", '[');
    for (size_t i = 0; i < view->pass.source_count; i++) {
        const struct wt_source *source = view->pass.ordered[i];
        if (!source->process) continue;
        const struct wt_view_process *process = &view->processes[source->index];
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "pid", source->pid);
        wt_json_integer(json, "rank", source->rank);
        wt_json_text(json, "host", source->process->host);
        wt_json_signed_integer(json, "end", process->end_ns + process->shift_ns);
        wt_json_signed_integer(json, "shift", process->shift_ns);
        put_holds(view, json, source->stream);
        if (source->stream->untimed) wt_json_boolean(json, "untimed", true);
        const struct wt_tally *sampled = &source->stream->tallies[WT_KIND_PM_SAMPLE];
        if (sampled->rows) {
            wt_json_signed_integer(json, "sampled_from", wt_view_offset(view, sampled->first_ns) + process->shift_ns);
            wt_json_integer(json, "sampled_for", sampled->last_ns - sampled->first_ns);
        }
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_work_period(const struct wt_view *view, struct wt_json *json) {
    uint64_t start_ns = WT_ABSENT, end_ns = 0;
    for (size_t i = 0; i < view->pass.source_count; i++)
        if (view->pass.sources[i].process) wt_stream_work_period(view->pass.sources[i].stream, &start_ns, &end_ns);
    if (start_ns > end_ns) return;
    wt_json_signed_integer(json, "work_from", wt_view_offset(view, start_ns));
    wt_json_signed_integer(json, "work_to", wt_view_offset(view, end_ns));
}

struct wt_error *wt_view_put_state(struct wt_view *view, const struct wt_question *question WT_UNUSED, FILE *out) {
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "title", view->title);
    wt_json_integer(json, "origin_ms", view->origin_ns / WT_MS);
    wt_json_signed_integer(json, "from", view->from_ns);
    wt_json_signed_integer(json, "to", view->to_ns);
    put_work_period(view, json);
    wt_json_integer(json, "rows", view->rows);
    wt_json_boolean(json, "watched", view->pass.report->watch.present);
    wt_json_boolean(json, "profiled", view->profiled);
    wt_json_boolean(json, "indexed", view->indexed);
    wt_json_boolean(json, "reported", view->overview);
    wt_json_real(json, "indexed_share", view->rows ? (double)view->indexed_rows / (double)view->rows : 1);
    wt_json_real(json, "reported_share", view->reported_share);
    wt_json_boolean(json, "too_many_tracks", view->too_many_tracks);
    if (view->failure) wt_json_text(json, "failure", view->failure->message);
    put_processes(view, json);
    wt_json_open(json, "tracks", '[');
    for (size_t i = 0; i < view->tracks.count; i++) {
        wt_json_open(json, NULL, '{');
        wt_view_put_track(view, json, (uint16_t)i);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
    wt_json_close(json, '}');
    return NULL;
}

static const struct answer {
    const char *name;
    struct wt_error *(*put)(struct wt_view *view, const struct wt_question *question, FILE *out);
} answers[] = {
    {"state", wt_view_put_state},     {"overview", wt_view_put_overview}, {"flames", wt_view_put_flames},
    {"picture", wt_view_put_picture}, {"item", wt_view_put_item},         {"match", wt_view_put_match},
    {"tally", wt_view_put_tally},     {"kernel", wt_view_put_kernel},
};

struct wt_error *wt_view_answer(struct wt_view *view, const struct wt_question *question, FILE *out) {
    for (size_t i = 0; i < WT_COUNT(answers); i++) {
        if (strcmp(answers[i].name, question->name) != 0) continue;
        pthread_mutex_lock(&view->lock);
        struct wt_error *error = answers[i].put(view, question, out);
        if (!error && view->failed) error = wt_error_no_memory();
        pthread_mutex_unlock(&view->lock);
        return error;
    }
    return wt_error_new(WT_ERROR_NOT_FOUND, "there is no such page");
}
