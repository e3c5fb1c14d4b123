/* One row in full, with the call that launched it or the work that it launched; and the next row of some name. */
#include <inttypes.h>
#include <string.h>

#include "render/words.h"
#include "view/internal.h"

enum { MAX_LINKS = 64, MAX_CHAIN = 64, LINK_BUDGETS = 2 };

struct item {
    bool found;
    struct wt_piece piece;
    enum wt_kind kind;
    size_t stream;
    uint64_t row[WT_MAX_WIDTH];
};

static void hold(const struct wt_view *view, const struct wt_batch *batch, size_t index, struct item *item) {
    const size_t width = wt_schema_of(batch->kind)->width;
    *item = (struct item){true, view->scratch.items[index], batch->kind, batch->stream, {0}};
    memcpy(item->row, (const uint64_t *)batch->rows + index * width, width * sizeof *item->row);
}

static void put_place(struct wt_view *view, struct wt_json *json, const struct wt_piece *piece) {
    const struct wt_view_name name = wt_view_name(view, piece->name);
    const int64_t shift_ns = wt_view_shift(view, piece->track);
    wt_json_integer(json, "track", piece->track);
    wt_json_signed_integer(json, "start", piece->start_ns + shift_ns);
    wt_json_signed_integer(json, "end", piece->end_ns + shift_ns);
    wt_json_integer(json, "flavor", piece->flavor);
    wt_json_text(json, "brief", name.brief);
    wt_json_text(json, "name", name.whole);
}

/* ---- Fields ---- */

static void put_field(struct wt_json *json, const char *name, const char *text, uint64_t number) {
    if (text ? !*text : number == WT_ABSENT) return;
    char digits[24];
    snprintf(digits, sizeof digits, strcmp(name, "address") == 0 ? "%#" PRIx64 : "%" PRIu64, number);
    wt_json_open(json, NULL, '[');
    wt_json_text(json, NULL, name);
    wt_json_text(json, NULL, text ? text : digits);
    wt_json_close(json, ']');
}

static void put_dimensions(struct wt_json *json, const char *name, uint64_t x, uint64_t y, uint64_t z) {
    char text[80];
    snprintf(text, sizeof text, "%" PRIu64 " × %" PRIu64 " × %" PRIu64, x, y, z);
    if (wt_or_zero(x) && y != WT_ABSENT && z != WT_ABSENT) put_field(json, name, text, 0);
}

static void put_shape(struct wt_view *view, struct wt_json *json, const struct item *item, uint64_t id) {
    const struct wt_shape *shape = wt_dictionary_shape(view->dictionary, id);
    if (!shape) return;
    put_dimensions(json, "grid", shape->grid_x, shape->grid_y, shape->grid_z);
    put_dimensions(json, "block", shape->block_x, shape->block_y, shape->block_z);
    put_dimensions(json, "cluster", shape->cluster_x, shape->cluster_y, shape->cluster_z);
    put_field(json, "registers", NULL, shape->registers);
    uint64_t shared = WT_ABSENT;
    wt_sum(&shared, shape->static_shared_bytes);
    wt_sum(&shared, shape->dynamic_shared_bytes);
    put_field(json, "shared_bytes", NULL, shared);
    put_field(json, "local_bytes", NULL, shape->local_bytes);
    if (item->kind != WT_KIND_KERNEL) return;
    const uint32_t gpu = wt_pass_gpu(&view->pass, item->stream, item->row[offsetof(struct wt_work, device) / 8]);
    const struct wt_occupancy occupancy = wt_occupancy_of(shape, &view->pass.report->devices.items[gpu].properties);
    if (!occupancy.known) return;
    char text[80];
    snprintf(text, sizeof text, "%.0f%%, limited by %s", occupancy.share * 100,
             wt_limiter_words[occupancy.limiter].label);
    put_field(json, "theoretical_occupancy", text, 0);
}

/* Innermost first. */
static void put_chain(struct wt_view *view, struct wt_json *json, const struct wt_column *column, uint64_t id) {
    if (!id) return;
    wt_json_open(json, NULL, '[');
    wt_json_text(json, NULL, column->name);
    for (size_t i = 0; id && i < MAX_CHAIN; i++) {
        char label[WT_LINK_LABEL_BYTES];
        id = wt_view_link(view, column->refers_to, id, label);
        wt_json_text(json, NULL, label);
    }
    wt_json_close(json, ']');
}

static const struct wording {
    const char *column;
    const struct wt_word *words; /* NULL for a column that is shown only if it is not 0 */
    size_t count;
} wordings[] = {
    {"direction", wt_direction_words, WT_COUNT(wt_direction_words)},
    {"memory", wt_memory_words, WT_COUNT(wt_memory_words)},
    {"from_memory", wt_memory_words, WT_COUNT(wt_memory_words)},
    {"to_memory", wt_memory_words, WT_COUNT(wt_memory_words)},
    {"category", wt_category_words, WT_COUNT(wt_category_words)},
    {"graph", NULL, 0},
    {"graph_node", NULL, 0},
    {"captured", NULL, 0},
    {"result", NULL, 0},
    {"kernels", NULL, 0},
};

/* The track says these, or they mean nothing to a reader. */
static const char *const unshown[] = {"start_ns", "time_ns", "duration_ns", "device",   "context",    "name",  "style",
                                      "event",    "kind",    "failure",     "contents", "checkpoint", "thread"};

static void put_column(struct wt_view *view, struct wt_json *json, const struct item *item,
                       const struct wt_column *column, uint64_t value) {
    for (size_t i = 0; i < WT_COUNT(unshown); i++)
        if (strcmp(column->name, unshown[i]) == 0) return;
    for (const struct wording *wording = wordings; wording < wordings + WT_COUNT(wordings); wording++) {
        if (strcmp(column->name, wording->column) != 0) continue;
        if (value) put_field(json, column->name, value < wording->count ? wording->words[value].label : NULL, value);
        return;
    }
    if (column->refers_to == WT_KIND_SHAPE)
        put_shape(view, json, item, value);
    else if (column->refers_to == WT_KIND_STRING)
        put_field(json, column->name,
                  value && value != item->piece.name ? wt_view_name(view, (uint32_t)value).whole : "", 0);
    else if (column->refers_to)
        put_chain(view, json, column, value);
    else
        put_field(json, column->name, NULL, value);
}

/* ---- Links ---- */

static bool put_links_in(struct wt_view *view, struct wt_json *json, const struct item *item,
                         const struct wt_view_chunk *chunk, size_t *found) {
    struct wt_batch batch;
    if (!wt_view_decode(view, chunk, &batch)) return false;
    for (size_t i = 0; i < view->scratch.count && *found < MAX_LINKS; i++) {
        const struct wt_piece *piece = &view->scratch.items[i];
        if (piece->link != item->piece.link || piece->track == WT_NO_TRACK) continue;
        wt_json_open(json, NULL, '{');
        put_place(view, json, piece);
        wt_json_close(json, '}');
        ++*found;
    }
    return true;
}

/* Work begins after its call, so the search goes outwards from the item's start, in one direction. */
static bool put_links(struct wt_view *view, struct wt_json *json, const struct item *item) {
    const bool backwards = wt_kind_is_work(item->kind);
    uint64_t rows = 0;
    size_t found = 0;
    int64_t found_ns = 0;
    for (size_t i = 0; i < view->chunks.count && rows < LINK_BUDGETS * view->limits.decoded_rows; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[backwards ? view->chunks.count - 1 - i : i];
        if (chunk->stream != item->stream) continue;
        if (backwards ? chunk->kind != WT_KIND_CALL || chunk->first_ns > item->piece.end_ns
                      : !wt_kind_is_work(chunk->kind) || chunk->last_ns < item->piece.start_ns)
            continue;
        if (found && (backwards || chunk->first_ns > found_ns)) break;
        const bool first = !found;
        if (!put_links_in(view, json, item, chunk, &found)) return false;
        if (first) found_ns = chunk->last_ns;
        rows += chunk->rows;
    }
    return true;
}

/* ---- The row at a place ---- */

static bool holds_track(const struct wt_view_chunk *chunk, uint16_t track) {
    for (size_t i = 0; i < chunk->pieces; i++)
        if (chunk->digest[i].track == track) return true;
    return !chunk->indexed;
}

static bool locate(struct wt_view *view, uint16_t track, int64_t start_ns, int64_t end_ns, struct item *item) {
    for (size_t i = 0; i < view->chunks.count && view->chunks.items[i].first_ns <= start_ns; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[i];
        if (chunk->stream != view->tracks.items[track].stream || chunk->last_ns < start_ns ||
            wt_view_is_series(chunk->kind) || !holds_track(chunk, track))
            continue;
        struct wt_batch batch;
        if (!wt_view_decode(view, chunk, &batch)) return false;
        for (size_t row = 0; row < view->scratch.count; row++) {
            const struct wt_piece *piece = &view->scratch.items[row];
            if (piece->track != track || piece->start_ns != start_ns || piece->end_ns != end_ns) continue;
            hold(view, &batch, row, item);
            return true;
        }
    }
    return true;
}

static bool put_item(struct wt_view *view, struct wt_json *json, const struct item *item) {
    const struct wt_schema *schema = wt_schema_of(item->kind);
    put_place(view, json, &item->piece);
    wt_json_text(json, "kind", schema->name);
    wt_json_open(json, "fields", '[');
    for (unsigned i = 0; i < schema->width; i++) put_column(view, json, item, &schema->columns[i], item->row[i]);
    wt_json_close(json, ']');
    wt_json_open(json, "links", '[');
    const uint64_t category = item->row[offsetof(struct wt_call, category) / sizeof *item->row];
    const bool linked = item->piece.link && (item->kind != WT_KIND_CALL || category <= WT_CATEGORY_MEMSET);
    const bool done = !linked || put_links(view, json, item);
    wt_json_close(json, ']');
    return done;
}

struct wt_error *wt_view_put_item(struct wt_view *view, const struct wt_question *question, FILE *out) {
    int64_t track = WT_NO_TRACK, start_ns = 0, end_ns = 0;
    struct wt_error *error = wt_question_number(question, "track", 0, WT_NO_TRACK, &track);
    if (!error) error = wt_question_number(question, "start", -WT_VIEW_HORIZON_NS, WT_VIEW_HORIZON_NS, &start_ns);
    if (!error) error = wt_question_number(question, "end", -WT_VIEW_HORIZON_NS, WT_VIEW_HORIZON_NS, &end_ns);
    if (error) return error;
    struct item item = {0};
    if ((size_t)track < view->tracks.count) {
        const int64_t shift_ns = wt_view_shift(view, (uint16_t)track);
        if (!locate(view, (uint16_t)track, start_ns - shift_ns, end_ns - shift_ns, &item)) return wt_error_no_memory();
    }
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    if (item.found && !put_item(view, json, &item)) return wt_error_no_memory();
    wt_json_close(json, '}');
    return NULL;
}

/* ---- Search ---- */

struct search {
    bool *matches; /* by name */
    uint64_t bits[WT_NAME_BITS / 64];
    int64_t sign;            /* 1 forwards, -1 backwards; it multiplies the next three and best_ns */
    int64_t after_ns, track; /* matches are ordered by start, then by track */
    struct wt_piece best;
    int64_t best_ns;
};

static void match_names(struct wt_view *view, const char *text, struct search *search) {
    for (uint32_t name = 1; name < wt_view_name_count(view); name++) {
        /* Most names are plain, and need not be kept. */
        const bool word = name > wt_dictionary_count(view->dictionary, WT_KIND_STRING);
        const char *stored = word ? "" : wt_dictionary_string(view->dictionary, name);
        const bool spelled = word || strncmp(stored, "_Z", 2) == 0;
        if (!strcasestr(spelled ? wt_view_name(view, name).whole : stored, text)) continue;
        search->matches[name] = true;
        search->bits[name % WT_NAME_BITS / 64] |= UINT64_C(1) << name % 64;
    }
}

static bool may_match(const struct search *search, const struct wt_view_chunk *chunk, int64_t shift_ns) {
    uint64_t shared = 0;
    for (size_t i = 0; i < WT_COUNT(search->bits); i++)
        shared |= search->bits[i] & (chunk->indexed ? chunk->names[i] : UINT64_MAX);
    const int64_t near_ns = search->sign * ((search->sign > 0 ? chunk->first_ns : chunk->last_ns) + shift_ns);
    const int64_t far_ns = search->sign * ((search->sign > 0 ? chunk->last_ns : chunk->first_ns) + shift_ns);
    return shared && !wt_view_is_series(chunk->kind) && far_ns >= search->after_ns && near_ns <= search->best_ns;
}

static void search_pieces(const struct wt_view *view, struct search *search, int64_t shift_ns) {
    for (size_t i = 0; i < view->scratch.count; i++) {
        const struct wt_piece *piece = &view->scratch.items[i];
        if (piece->track == WT_NO_TRACK || !search->matches[piece->name]) continue;
        if (piece->end_ns + shift_ns < view->from_ns || piece->start_ns + shift_ns > view->to_ns) continue;
        const int64_t at = search->sign * (piece->start_ns + shift_ns), track = search->sign * piece->track;
        if (at < search->after_ns || (at == search->after_ns && track <= search->track)) continue;
        if (at > search->best_ns || (at == search->best_ns && track >= search->sign * search->best.track)) continue;
        search->best = *piece;
        search->best_ns = at;
    }
}

static bool search_chunks(struct wt_view *view, struct search *search) {
    for (size_t i = 0; i < view->chunks.count; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[search->sign > 0 ? i : view->chunks.count - 1 - i];
        const int64_t shift_ns = view->processes[chunk->stream].shift_ns;
        struct wt_batch batch;
        if (!may_match(search, chunk, shift_ns)) continue;
        if (!wt_view_decode(view, chunk, &batch)) return false;
        search_pieces(view, search, shift_ns);
    }
    return true;
}

struct wt_error *wt_view_put_match(struct wt_view *view, const struct wt_question *question, FILE *out) {
    struct search search = {.after_ns = -WT_VIEW_HORIZON_NS, .track = -1, .best_ns = INT64_MAX};
    int64_t backwards = 0;
    const char *text = question->parameter(question->context, "text");
    if (!text) return wt_error_new(WT_ERROR_USAGE, "`text` is missing");
    struct wt_error *error =
        wt_question_number(question, "start", -WT_VIEW_HORIZON_NS, WT_VIEW_HORIZON_NS, &search.after_ns);
    if (!error) error = wt_question_number(question, "track", -1, WT_NO_TRACK, &search.track);
    if (!error) error = wt_question_number(question, "backwards", 0, 1, &backwards);
    if (error) return error;
    search.sign = backwards ? -1 : 1;
    search.after_ns *= search.sign;
    search.track *= search.sign;
    if (!(search.matches = calloc(wt_view_name_count(view), sizeof *search.matches))) return wt_error_no_memory();
    match_names(view, text, &search);
    const bool done = search_chunks(view, &search);
    free(search.matches);
    if (!done) return wt_error_no_memory();
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    if (search.best_ns != INT64_MAX) put_place(view, json, &search.best);
    wt_json_close(json, '}');
    return NULL;
}
