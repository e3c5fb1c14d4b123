/* A profiled kernel's instructions, and the source around its lines. */
#include <string.h>

#include "binary/source_text.h"
#include "render/profile_json.h"
#include "view/internal.h"

enum { CONTEXT_LINES = 4, EMBEDDED_KERNELS = 10 };

/* The lines from `first` on that are in its file. Returns the one after them. */
static size_t put_file(struct wt_json *json, const struct wt_profile_code *code, size_t first) {
    const struct wt_profile_line *lines = code->lines.items;
    const struct wt_source_text *source = lines[first].source;
    const uint64_t context = source->starts.count ? CONTEXT_LINES : 0;
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "file", lines[first].place.file);
    wt_json_text(json, "origin", wt_source_origin_names[source->origin]);
    wt_json_open(json, "lines", '[');
    size_t i = first;
    for (uint64_t next = 1; i < code->lines.count && lines[i].source == source; i++) {
        const uint64_t own = lines[i].place.line, last = wt_max(own, wt_min(own + context, source->starts.count));
        for (next = wt_max(next, own - wt_min(own, context)); next <= last; next++) {
            wt_json_open(json, NULL, '[');
            wt_json_integer(json, NULL, next);
            wt_json_text(json, NULL, wt_source_text_line(source, next));
            wt_json_close(json, ']');
        }
    }
    wt_json_close(json, ']');
    wt_json_close(json, '}');
    return i;
}

static struct wt_error *put_kernel(struct wt_view *view, struct wt_json *json, size_t place) {
    struct wt_profile *profile = view->report->profile;
    struct wt_profile_kernel *kernel = &profile->kernels.items[place];
    struct wt_error *no_sass = wt_profile_disassemble(profile, kernel);
    if (no_sass && no_sass->code == WT_ERROR_NO_MEMORY) return no_sass;
    wt_json_open(json, NULL, '{');
    wt_put_profile_kernel(json, view->report, kernel, true);
    if (no_sass) wt_json_text(json, "no_sass", no_sass->message);
    wt_error_free(no_sass);
    wt_json_open(json, "files", '[');
    for (size_t i = 0; i < kernel->code->lines.count;) i = put_file(json, kernel->code, i);
    wt_json_close(json, ']');
    wt_json_open(json, "meanings", '{');
    for (size_t i = 0; i < kernel->code->stalls.reasons.count; i++) {
        const char *reason = kernel->code->stalls.reasons.items[i].reason;
        wt_json_text(json, reason, wt_stall_meaning(reason));
    }
    wt_json_close(json, '}');
    wt_json_close(json, '}');
    return NULL;
}

static size_t count_kernels(const struct wt_view *view) {
    return view->report ? view->report->profile->kernels.count : 0;
}

struct wt_error *wt_view_put_kernel(struct wt_view *view, const struct wt_question *question, FILE *out) {
    if (!count_kernels(view)) return wt_error_new(WT_ERROR_NOT_FOUND, "there is no profiled kernel");
    int64_t place = 0;
    struct wt_error *error = wt_question_number(question, "place", 0, (int64_t)count_kernels(view) - 1, &place);
    return error ? error : put_kernel(view, &(struct wt_json){.out = out}, (size_t)place);
}

struct wt_error *wt_view_put_costliest_kernels(struct wt_view *view, const struct wt_question *question WT_UNUSED,
                                               FILE *out) {
    struct wt_json *json = &(struct wt_json){.out = out};
    struct wt_error *error = NULL;
    wt_json_open(json, NULL, '[');
    for (size_t i = 0; !error && i < wt_min(count_kernels(view), EMBEDDED_KERNELS); i++)
        error = put_kernel(view, json, i);
    wt_json_close(json, ']');
    return error;
}
