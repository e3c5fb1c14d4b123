/* The pieces of a period, no finer than its cells. Each chunk gives its digest if that is fine enough, and otherwise
 * its rows while the budget lasts. Until the index has reached it, what is left is its header. */
#include <math.h>

#include "view/internal.h"

enum {
    MAX_CELLS = 1 << 13,
    CELLS_IN_ALL = 1 << 17, /* over all tracks of a picture */
    FEWEST_CELLS = 16,
    PATIENT_FACTOR = 6,
    BLUR = 2, /* cells that a digest's own may span unnoticed */
};

struct drawing {
    struct wt_view *view;
    const struct wt_frame_request *request;
    uint32_t cells;
    double cell_ns;
    uint64_t decoded_kinds;
};

static bool has_process(const struct drawing *drawing, size_t stream) {
    const int64_t place = (int64_t)drawing->view->processes[stream].place;
    return place >= drawing->request->first_process && place <= drawing->request->last_process;
}

static bool is_in_view(const struct drawing *drawing, const struct wt_view_chunk *chunk) {
    return wt_view_chunk_meets(drawing->view, chunk, drawing->request->from_ns, drawing->request->to_ns);
}

static bool wants_rows(const struct drawing *drawing, const struct wt_view_chunk *chunk) {
    return (!chunk->indexed || chunk->grain_ns > drawing->cell_ns) && is_in_view(drawing, chunk);
}

/* The cheapest kinds first. A kind is decoded throughout or not at all, so that its tracks have no seam. */
static enum wt_sharpness plan(struct drawing *drawing) {
    const struct wt_view *view = drawing->view;
    uint64_t rows[WT_KIND_COUNT] = {0}, blurred = 0, unindexed = 0;
    for (size_t i = 0; i < view->chunks.count; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[i];
        if (!has_process(drawing, chunk->stream) || !wants_rows(drawing, chunk)) continue;
        rows[chunk->kind] += chunk->rows;
        if (!chunk->indexed) unindexed |= WT_KIND_BIT(chunk->kind);
        if (chunk->grain_ns > BLUR * drawing->cell_ns) blurred |= WT_KIND_BIT(chunk->kind);
    }
    for (uint64_t left = drawing->request->decoded_rows;;) {
        int cheapest = 0;
        for (int kind = 1; kind < WT_KIND_COUNT; kind++)
            if (rows[kind] && (!cheapest || rows[kind] < rows[cheapest])) cheapest = kind;
        if (!cheapest || rows[cheapest] > left) break;
        left -= rows[cheapest];
        rows[cheapest] = 0;
        drawing->decoded_kinds |= WT_KIND_BIT(cheapest);
    }
    if (unindexed & ~drawing->decoded_kinds) return WT_PICTURE_COARSE;
    return blurred & ~drawing->decoded_kinds ? WT_PICTURE_BLURRED : WT_PICTURE_SHARP;
}

static bool add_pieces(const struct drawing *drawing, const struct wt_piece *pieces, size_t count, int64_t shift_ns) {
    struct wt_reducer *reducer = &drawing->view->reducer;
    for (size_t i = 0; i < count; i++) {
        struct wt_piece piece = pieces[i];
        if (piece.track == WT_NO_TRACK) continue;
        piece.start_ns += shift_ns;
        piece.end_ns += shift_ns;
        if (!wt_reducer_is_open(reducer, piece.track) &&
            !wt_reducer_open(reducer, piece.track, drawing->request->from_ns, drawing->request->to_ns, drawing->cells))
            return false;
        if (!wt_reducer_add(reducer, &piece)) return false;
    }
    return true;
}

static bool add_header(const struct drawing *drawing, const struct wt_view_chunk *chunk, int64_t shift_ns) {
    const bool calls = chunk->kind == WT_KIND_CALL || chunk->kind == WT_KIND_OPERATION;
    if (!calls && !wt_kind_is_work(chunk->kind) && chunk->kind != WT_KIND_RANGE) return true;
    const uint64_t type = calls                          ? WT_TRACK_COARSE_CALLS
                          : chunk->kind == WT_KIND_RANGE ? WT_TRACK_COARSE_SCOPES
                                                         : WT_TRACK_COARSE_WORK;
    const struct wt_piece piece = {chunk->first_ns, chunk->last_ns, chunk->rows,
                                   wt_view_track(drawing->view, (struct wt_track){type, chunk->stream, 0, 0}),
                                   .busy_ns = wt_min(chunk->busy_ns, INT64_MAX)};
    return add_pieces(drawing, &piece, 1, shift_ns);
}

static bool add_chunk(const struct drawing *drawing, const struct wt_view_chunk *chunk, bool coarse) {
    struct wt_view *view = drawing->view;
    const int64_t shift_ns = view->processes[chunk->stream].shift_ns;
    /* A series needs its values on either side, however far away. */
    const bool series = wt_view_is_series(chunk->kind);
    if (!has_process(drawing, chunk->stream) || !(series || is_in_view(drawing, chunk))) return true;
    if (coarse && !series) return add_header(drawing, chunk, shift_ns);
    if (!(drawing->decoded_kinds & WT_KIND_BIT(chunk->kind)) || !wants_rows(drawing, chunk))
        return add_pieces(drawing, chunk->digest, chunk->pieces, shift_ns);
    struct wt_batch batch;
    return wt_view_decode(view, chunk, &batch) &&
           add_pieces(drawing, view->scratch.items, view->scratch.count, shift_ns);
}

static bool add_levels(const struct drawing *drawing) {
    const struct wt_view *view = drawing->view;
    for (size_t i = 0; i < view->levels.count; i++) {
        const struct wt_piece *piece = &view->levels.items[i];
        const struct wt_track *track = &view->tracks.items[piece->track];
        const bool shared = track->type == WT_TRACK_MEMORY;
        if ((shared || has_process(drawing, track->stream)) &&
            !add_pieces(drawing, piece, 1, shared ? 0 : view->processes[track->stream].shift_ns))
            return false;
    }
    return true;
}

bool wt_view_draw(struct wt_view *view, const struct wt_frame_request *request, enum wt_sharpness *sharpness) {
    struct drawing drawing = {view, request, (uint32_t)request->cells, 0, 0};
    if (request->cells) drawing.cell_ns = (double)(request->to_ns - request->from_ns) / (double)request->cells;
    *sharpness = plan(&drawing);
    wt_reducer_restart(&view->reducer);
    for (size_t i = 0; i < view->chunks.count; i++)
        if (!add_chunk(&drawing, &view->chunks.items[i], *sharpness == WT_PICTURE_COARSE)) return false;
    return add_levels(&drawing) && !view->failed;
}

/* ---- As JSON ---- */

static int compare_pieces(const void *left, const void *right) {
    const struct wt_piece *a = left, *b = right;
    if (a->track != b->track) return a->track < b->track ? -1 : 1;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

/* With printf, numbers took a third of a picture's time. */
static void put_integer(FILE *out, int64_t value, bool after_comma) {
    char text[24], *const end = text + sizeof text, *start = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0) *--start = '-';
    if (after_comma) *--start = ',';
    fwrite_unlocked(start, 1, (size_t)(end - start), out);
}

static void put_value(FILE *out, double value) {
    if (fabs(value) < 1e15 && value == floor(value))
        put_integer(out, (int64_t)value, true);
    else
        fprintf(out, ",%.15g", value); /* The command never leaves the C locale. */
}

/* Flat, and each start counts from that of the piece before, if there is one: these are nearly all of a picture's
 * bytes. web/source.js reads them. */
static void put_piece(FILE *out, const struct wt_piece *piece, const struct wt_piece *before) {
    put_integer(out, piece->start_ns - (before ? before->start_ns : 0), before);
    put_integer(out, piece->end_ns - piece->start_ns, true);
    put_integer(out, piece->count, true);
    if (piece->flavor == WT_FLAVOR_VALUE) {
        put_value(out, piece->low);
        put_value(out, piece->high);
        put_value(out, piece->last);
    } else {
        put_integer(out, piece->name, true);
        put_integer(out, piece->flavor, true);
        put_integer(out, piece->count == 1 ? piece->link : (int64_t)wt_min(piece->busy_ns, INT64_MAX), true);
    }
}

static void put_tracks(struct wt_view *view, struct wt_json *json, bool *named) {
    const struct wt_pieces *pieces = &view->reducer.pieces;
    wt_json_open(json, "tracks", '[');
    for (size_t i = 0; i < pieces->count;) {
        const uint16_t track = pieces->items[i].track;
        wt_json_open(json, NULL, '{');
        wt_view_put_track(view, json, track);
        wt_json_open(json, "pieces", '[');
        for (const size_t first = i; i < pieces->count && pieces->items[i].track == track; i++) {
            put_piece(json->out, &pieces->items[i], i > first ? &pieces->items[i - 1] : NULL);
            if (pieces->items[i].flavor != WT_FLAVOR_VALUE) named[pieces->items[i].name] = true;
        }
        wt_json_close(json, ']');
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

/* Names that never repeat, or are very long, must not make an answer grow without bound. */
static void put_names(struct wt_view *view, struct wt_json *json, const bool *named) {
    enum { WHOLE_NAMES = 2000, BRIEF_NAMES = 30000 };
    wt_json_open(json, "names", '[');
    for (uint32_t i = 0, listed = 0; i < wt_view_name_count(view) && listed < BRIEF_NAMES; i++) {
        if (!named[i]) continue;
        const struct wt_view_name name = wt_view_name(view, i);
        wt_json_open(json, NULL, '[');
        wt_json_integer(json, NULL, i);
        wt_json_text(json, NULL, name.brief);
        if (listed++ < WHOLE_NAMES) wt_json_text(json, NULL, name.whole);
        wt_json_close(json, ']');
    }
    wt_json_close(json, ']');
}

struct wt_error *wt_view_put_drawn(struct wt_view *view, const struct wt_frame_request *request,
                                   enum wt_sharpness sharpness, FILE *out) {
    static const char *const words[] = {"sharp", "blurred", "coarse"};
    bool *named = calloc(wt_view_name_count(view), sizeof *named);
    if (!named) return wt_error_no_memory();
    WT_SORT(&view->reducer.pieces, compare_pieces);
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    wt_json_signed_integer(json, "from", request->from_ns);
    wt_json_signed_integer(json, "to", request->to_ns);
    wt_json_signed_integer(json, "cells", request->cells);
    wt_json_text(json, "sharpness", words[sharpness]);
    put_tracks(view, json, named);
    put_names(view, json, named);
    wt_json_close(json, '}');
    free(named);
    return NULL;
}

static int64_t affordable_cells(const struct drawing *drawing) {
    const struct wt_view *view = drawing->view;
    size_t tracks = 1;
    for (size_t i = 0; i < view->tracks.count; i++) tracks += has_process(drawing, view->tracks.items[i].stream);
    return (int64_t)wt_min((uint64_t)drawing->request->cells, wt_max(CELLS_IN_ALL / tracks, FEWEST_CELLS));
}

struct wt_error *wt_view_put_picture(struct wt_view *view, const struct wt_question *question, FILE *out) {
    struct wt_frame_request request = {view->from_ns, view->to_ns, 1000, 0, INT32_MAX, view->limits.decoded_rows};
    int64_t patient = 0;
    struct wt_error *error = wt_question_period(question, &request.from_ns, &request.to_ns);
    if (!error) error = wt_question_number(question, "cells", 1, MAX_CELLS, &request.cells);
    if (!error) error = wt_question_number(question, "first", 0, INT32_MAX, &request.first_process);
    if (!error) error = wt_question_number(question, "last", 0, INT32_MAX, &request.last_process);
    if (!error) error = wt_question_number(question, "patient", 0, 1, &patient);
    if (error) return error;
    if (patient) request.decoded_rows *= PATIENT_FACTOR;
    request.cells = affordable_cells(&(struct drawing){.view = view, .request = &request});
    enum wt_sharpness sharpness;
    return wt_view_draw(view, &request, &sharpness) ? wt_view_put_drawn(view, &request, sharpness, out)
                                                    : wt_error_no_memory();
}
