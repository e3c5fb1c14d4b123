/* Folded stacks: a line of frames from the outside in, with semicolons between them, and then nanoseconds. */
#include <inttypes.h>

#include "analysis/origins.h"
#include "base/sums.h"
#include "export/job.h"

enum { CALL_SLOTS = 1 << 17, MAX_FRAMES = 256, MAX_PATHS = 1 << 17 };

/* With more than this, the lines so far are written. Flame graphs add up lines that repeat. */
#define MAX_LINE_BYTES (32 * WT_MIB)

/* All that decides a line. */
struct path {
    uint64_t scope, frame, kind, name[3];
};

struct call {
    uint64_t correlation, stack;
};

struct line {
    uint64_t id, total_ns;
};

struct folded {
    struct wt_export_job *job;
    struct wt_outlet outlet;
    struct call *calls; /* by the correlation's lowest bits; NULL if the tape has no native stacks */
    struct wt_intern paths, texts;
    WT_ARRAY(uint32_t) line_of_path;
    WT_ARRAY(struct line) lines; /* as `texts`, but from 0 */
    struct wt_bytes draft;
};

static void put_escaped(struct wt_bytes *out, const char *text) {
    char *clean = wt_text_clean(text ? text : WT_UNKNOWN_NAME);
    out->failed |= !clean;
    for (const char *at = clean; at && *at; at++) {
        /* Some readers take a line that starts with # for a comment. */
        if (*at == ';' || (*at == '#' && !out->count))
            wt_line_raw(out, *at == ';' ? "\\x3b" : "\\x23");
        else
            wt_bytes_append(out, at, 1);
    }
    free(clean);
}

static void put_scopes(struct folded *folded, uint64_t id) {
    const char *names[WT_MAX_SCOPE_PATH];
    for (size_t i = 0, count = wt_scope_path(folded->job->pass->dictionary, id, names); i < count; i++) {
        put_escaped(&folded->draft, names[i]);
        wt_line_raw(&folded->draft, ";");
    }
}

static void put_frame(struct folded *folded, const struct wt_frame *frame) {
    struct wt_bytes *out = &folded->draft;
    const char *place = wt_dictionary_string(folded->job->pass->dictionary, frame->module);
    const bool native = !wt_or_zero(frame->role), line = frame->role == WT_ORIGIN_LINE;
    const char *name = wt_export_text(folded->job, native ? WT_FORM_DEMANGLED : WT_FORM_STRING, frame->symbol);
    char offset[32] = "";
    if (wt_or_zero(frame->offset) && (line || native))
        snprintf(offset, sizeof offset, line ? ":%" PRIu64 : "+0x%" PRIx64, frame->offset);
    if (name || !*place) put_escaped(out, name);
    if (*place && (!name || !native)) {
        if (name) wt_line_raw(out, " (");
        put_escaped(out, native ? basename(place) : place);
        wt_line_raw(out, offset);
        if (name) wt_line_raw(out, ")");
    }
    wt_line_raw(out, ";");
}

static void put_frames(struct folded *folded, uint64_t id) {
    const struct wt_frame *frames[MAX_FRAMES], *frame;
    size_t count = 0;
    for (; count < MAX_FRAMES && (frame = wt_dictionary_frame(folded->job->pass->dictionary, id)); id = frame->caller)
        frames[count++] = frame;
    while (count--) put_frame(folded, frames[count]);
}

/* A last word that is a number would be read as a second weight, of a differential flame graph. */
static void put_leaf(struct wt_bytes *out, const char *name) {
    const char *space = strrchr(name, ' ');
    if (!space || space[1 + strspn(space + 1, "0123456789.")]) {
        put_escaped(out, name);
        return;
    }
    char *start = strndup(name, (size_t)(space - name));
    out->failed |= !start;
    put_escaped(out, start);
    wt_line_raw(out, "\\x20");
    wt_line_raw(out, space + 1);
    free(start);
}

/* 0 when out of memory. */
static uint32_t make_line(struct folded *folded, const struct path *path, const void *row) {
    struct wt_bytes *draft = &folded->draft;
    struct wt_phrase buffer;
    wt_bytes_clear(draft);
    put_scopes(folded, path->scope);
    put_frames(folded, path->frame);
    put_leaf(draft, wt_export_work_name(folded->job, path->kind, row, &buffer));
    const uint32_t id = draft->failed ? 0 : wt_intern_add(&folded->texts, draft->items, draft->count);
    return id <= folded->lines.count || WT_PUSH(&folded->lines, (struct line){id, 0}) ? id : 0;
}

static int compare_lines(const void *left, const void *right, void *texts) {
    return strcmp(wt_intern_get(texts, ((const struct line *)left)->id, NULL),
                  wt_intern_get(texts, ((const struct line *)right)->id, NULL));
}

static void write_lines(struct folded *folded) {
    if (folded->lines.count)
        qsort_r(folded->lines.items, folded->lines.count, sizeof(struct line), compare_lines, &folded->texts);
    for (size_t i = 0; i < folded->lines.count; i++) {
        char weight[32];
        snprintf(weight, sizeof weight, " %" PRIu64 "\n", folded->lines.items[i].total_ns);
        wt_line_raw(&folded->outlet.bytes, wt_intern_get(&folded->texts, folded->lines.items[i].id, NULL));
        wt_line_raw(&folded->outlet.bytes, weight);
        wt_outlet_drain(folded->job, &folded->outlet);
    }
    wt_intern_clear(&folded->paths);
    wt_intern_clear(&folded->texts);
    folded->lines.count = folded->line_of_path.count = 0;
}

static struct path path_of(const struct folded *folded, enum wt_kind kind, const void *row) {
    const struct wt_work *work = row;
    struct path path = {work->scope, ((const uint64_t *)row)[wt_origin_column(kind)], kind, {0}};
    const struct call *call = folded->calls ? &folded->calls[work->correlation % CALL_SLOTS] : NULL;
    if (!path.frame && call && call->correlation == work->correlation) path.frame = call->stack;
    if (kind == WT_KIND_KERNEL) *path.name = ((const struct wt_kernel *)row)->shape;
    if (kind == WT_KIND_COPY) memcpy(path.name, &((const struct wt_copy *)row)->direction, sizeof path.name);
    if (kind == WT_KIND_MEMSET) *path.name = ((const struct wt_memset *)row)->memory;
    if (kind == WT_KIND_GRAPH) *path.name = work->graph;
    return path;
}

static void take_work(struct folded *folded, enum wt_kind kind, const struct wt_work *work) {
    if (!wt_or_zero(work->duration_ns)) return;
    const struct path path = path_of(folded, kind, work);
    const uint32_t number = wt_intern_add(&folded->paths, &path, sizeof path);
    if (!wt_export_need(folded->job, number)) return;
    if (number > folded->line_of_path.count) {
        const uint32_t id = make_line(folded, &path, work);
        if (!wt_export_need(folded->job, id && WT_PUSH(&folded->line_of_path, id))) return;
    }
    wt_sum(&folded->lines.items[folded->line_of_path.items[number - 1] - 1].total_ns, work->duration_ns);
    if (number >= MAX_PATHS || folded->texts.values.count > MAX_LINE_BYTES) write_lines(folded);
}

static void take(void *context, enum wt_kind kind, const void *row) {
    struct folded *folded = context;
    const struct wt_call *call = row;
    if (folded->job->error) return;
    if (kind != WT_KIND_CALL)
        take_work(folded, kind, row);
    else if (call->stack && call->correlation != WT_ABSENT)
        folded->calls[call->correlation % CALL_SLOTS] = (struct call){call->correlation, call->stack};
}

void wt_export_folded(struct wt_export_job *job) {
    struct folded folded = {.job = job};
    const bool stacks = wt_has_frames(job->pass->dictionary, false);
    if (stacks) folded.calls = malloc(CALL_SLOTS * sizeof *folded.calls);
    if (stacks && !wt_export_need(job, folded.calls)) return;
    const struct wt_walk walk = {WT_WORK_KINDS | (stacks ? WT_KIND_BIT(WT_KIND_CALL) : 0), .ordered = stacks,
                                 .all_calls = true, .visit = take, .context = &folded};
    wt_outlet_open(job, &folded.outlet, NULL);
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));) {
        if (folded.calls) memset(folded.calls, 0, CALL_SLOTS * sizeof *folded.calls);
        wt_export_walk(job, source, &walk);
    }
    write_lines(&folded);
    wt_outlet_close(job, &folded.outlet);
    wt_intern_deinit(&folded.paths);
    wt_intern_deinit(&folded.texts);
    free(folded.calls);
    free(folded.line_of_path.items);
    free(folded.lines.items);
    free(folded.draft.items);
}
