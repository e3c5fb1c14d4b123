/* The pieces of a period, no finer than its cells. Each chunk gives its digest if that is fine enough, and otherwise
 * its rows while the budget lasts. Until the index has reached it, what is left is its header. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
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

/* They stay on their own clock until they are few. */
static bool add_pieces(const struct drawing *drawing, const struct wt_piece *pieces, size_t count, int64_t shift_ns) {
    const struct wt_frame_request *request = drawing->request;
    return wt_reducer_add(&drawing->view->reducer, pieces, count, request->from_ns - shift_ns,
                          request->to_ns - shift_ns, (uint32_t)request->cells);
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
        if ((track->type == WT_TRACK_MEMORY || has_process(drawing, track->stream)) &&
            !add_pieces(drawing, piece, 1, wt_view_shift(view, piece->track)))
            return false;
    }
    return true;
}

static void shift_pieces(struct wt_view *view) {
    for (size_t i = 0; i < view->reducer.pieces.count; i++) {
        struct wt_piece *piece = &view->reducer.pieces.items[i];
        const int64_t shift_ns = wt_view_shift(view, piece->track);
        piece->start_ns += shift_ns;
        piece->end_ns += shift_ns;
    }
}

bool wt_view_draw(struct wt_view *view, const struct wt_frame_request *request, enum wt_sharpness *sharpness) {
    struct drawing drawing = {view, request, 0, 0};
    if (request->cells) drawing.cell_ns = (double)(request->to_ns - request->from_ns) / (double)request->cells;
    *sharpness = plan(&drawing);
    wt_reducer_restart(&view->reducer);
    for (size_t i = 0; i < view->chunks.count; i++)
        if (!add_chunk(&drawing, &view->chunks.items[i], *sharpness == WT_PICTURE_COARSE)) return false;
    if (!add_levels(&drawing)) return false;
    shift_pieces(view);
    return !view->failed;
}

/* ---- As JSON ---- */

/* Those of one track. */
static int compare_pieces(const void *left, const void *right) {
    const struct wt_piece *a = left, *b = right;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

/* Most tracks are in order already. */
static void sort_track(struct wt_piece *pieces, size_t count) {
    size_t ordered = 1;
    while (ordered < count && compare_pieces(&pieces[ordered - 1], &pieces[ordered]) <= 0) ordered++;
    if (ordered < count) qsort(pieces, count, sizeof *pieces, compare_pieces);
}

/* Copies the reducer's pieces to the scratch, track after track. `ends`, zeroed, gets where each track's end. */
static bool group_by_track(struct wt_view *view, size_t *ends) {
    const struct wt_pieces *pieces = &view->reducer.pieces;
    if (!WT_RESERVE(&view->scratch, pieces->count)) return false;
    for (size_t i = 0; i < pieces->count; i++) ends[pieces->items[i].track + 1]++;
    for (size_t track = 1; track < view->tracks.count; track++) ends[track] += ends[track - 1];
    for (size_t i = 0; i < pieces->count; i++) view->scratch.items[ends[pieces->items[i].track]++] = pieces->items[i];
    view->scratch.count = pieces->count;
    return true;
}

/* Numbers are nearly all of a picture's bytes, and with printf most of its time. They are spelled backwards, each in
 * front of `text`, and these give the new front. */
enum { NUMBER_BYTES = 24, PIECE_NUMBERS = 6 };

static char *prepend_integer(char *text, int64_t value) {
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do *--text = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) *--text = '-';
    *--text = ',';
    return text;
}

/* The command never leaves the C locale. */
static char *prepend_value(char *text, double value) {
    if (fabs(value) < 1e15 && value == (double)(int64_t)value) return prepend_integer(text, (int64_t)value);
    if (fabs(value) < 1e12 && value == round(value * 1000) / 1000) {
        text = prepend_integer(text, -3);
        *text = 'e'; /* in place of the comma */
        return prepend_integer(text, llround(value * 1000));
    }
    char digits[NUMBER_BYTES];
    const size_t length = (size_t)snprintf(digits, sizeof digits, ",%.15g", value);
    return memcpy(text - length, digits, length);
}

/* Its start, counted from that of the piece before; its length; its count; and then either its least, greatest and last
 * value, or its name, its flavor, and one row's link or several's busy time. web/pieces.js reads them. */
static void put_piece(FILE *out, const struct wt_piece *piece, const struct wt_piece *before) {
    char room[PIECE_NUMBERS * NUMBER_BYTES], *const end = room + sizeof room, *text = end;
    if (piece->flavor == WT_FLAVOR_VALUE) {
        text = prepend_value(text, piece->last);
        text = prepend_value(text, piece->high);
        text = prepend_value(text, piece->low);
    } else {
        text = prepend_integer(text, piece->count == 1 ? piece->link : (int64_t)wt_min(piece->busy_ns, INT64_MAX));
        text = prepend_integer(text, piece->flavor);
        text = prepend_integer(text, piece->name);
    }
    text = prepend_integer(text, piece->count);
    text = prepend_integer(text, piece->end_ns - piece->start_ns);
    text = prepend_integer(text, piece->start_ns - (before ? before->start_ns : 0));
    if (!before) text++; /* past the comma */
    fwrite_unlocked(text, 1, (size_t)(end - text), out);
}

static void put_tracks(struct wt_view *view, struct wt_json *json, const size_t *ends, bool *named) {
    wt_json_open(json, "tracks", '[');
    for (size_t track = 0, first = 0; track < view->tracks.count; first = ends[track++]) {
        if (first == ends[track]) continue;
        struct wt_piece *pieces = view->scratch.items + first;
        const size_t count = ends[track] - first;
        sort_track(pieces, count);
        wt_json_open(json, NULL, '{');
        wt_view_put_track(view, json, (uint16_t)track);
        wt_json_open(json, "pieces", '[');
        for (size_t i = 0; i < count; i++) {
            put_piece(json->out, &pieces[i], i ? &pieces[i - 1] : NULL);
            if (pieces[i].flavor != WT_FLAVOR_VALUE) named[pieces[i].name] = true;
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
    size_t *ends = calloc(view->tracks.count + 1, sizeof *ends);
    if (!named || !ends || !group_by_track(view, ends)) {
        free(named);
        free(ends);
        return wt_error_no_memory();
    }
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    wt_json_signed_integer(json, "from", request->from_ns);
    wt_json_signed_integer(json, "to", request->to_ns);
    wt_json_signed_integer(json, "cells", request->cells);
    wt_json_text(json, "sharpness", words[sharpness]);
    put_tracks(view, json, ends, named);
    put_names(view, json, named);
    wt_json_close(json, '}');
    free(named);
    free(ends);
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
    view->pictured_ns = wt_monotonic_ns();
    if (patient) request.decoded_rows *= PATIENT_FACTOR;
    request.cells = affordable_cells(&(struct drawing){.view = view, .request = &request});
    enum wt_sharpness sharpness;
    return wt_view_draw(view, &request, &sharpness) ? wt_view_put_drawn(view, &request, sharpness, out)
                                                    : wt_error_no_memory();
}
