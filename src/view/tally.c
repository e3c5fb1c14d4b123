/* The GPU work of a period, summed by name. */
#include "view/internal.h"

enum { LISTED = 40 };

struct sum {
    uint64_t calls, ns;
    uint32_t name;
    uint8_t flavor;
};

struct tally {
    int64_t from_ns, to_ns;
    struct wt_map places; /* by name */
    WT_ARRAY(struct sum) sums;
};

static bool is_wanted(const struct wt_view *view, const struct tally *tally, const struct wt_view_chunk *chunk) {
    return wt_kind_is_work(chunk->kind) && wt_view_chunk_meets(view, chunk, tally->from_ns, tally->to_ns);
}

/* Only the part that lies in the period counts. */
static bool add_piece(struct tally *tally, const struct wt_piece *piece, int64_t shift_ns) {
    int64_t start_ns = piece->start_ns + shift_ns, end_ns = piece->end_ns + shift_ns;
    if (start_ns > tally->to_ns || end_ns < tally->from_ns) return true;
    if (start_ns < tally->from_ns) start_ns = tally->from_ns;
    if (end_ns > tally->to_ns) end_ns = tally->to_ns;
    uint64_t place = wt_map_get(&tally->places, piece->name);
    if (place == WT_ABSENT) {
        place = tally->sums.count;
        if (!WT_PUSH(&tally->sums, (struct sum){0, 0, piece->name, piece->flavor}) ||
            !wt_map_put(&tally->places, piece->name, place))
            return false;
    }
    tally->sums.items[place].calls++;
    wt_sum(&tally->sums.items[place].ns, (uint64_t)(end_ns - start_ns));
    return true;
}

static bool add_chunks(struct wt_view *view, struct tally *tally) {
    for (size_t i = 0; i < view->chunks.count; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[i];
        struct wt_batch batch;
        if (!is_wanted(view, tally, chunk)) continue;
        if (!wt_view_decode(view, chunk, &batch)) return false;
        for (size_t row = 0; row < view->scratch.count; row++)
            if (!add_piece(tally, &view->scratch.items[row], view->processes[chunk->stream].shift_ns)) return false;
    }
    return true;
}

static int compare_sums(const void *left, const void *right) {
    const struct sum *a = left, *b = right;
    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : (a->name > b->name) - (a->name < b->name);
}

static void put_sums(struct wt_view *view, struct wt_json *json, struct tally *tally) {
    WT_SORT(&tally->sums, compare_sums);
    struct sum all = {0};
    wt_json_open(json, "work", '[');
    for (size_t i = 0; i < tally->sums.count; i++) {
        const struct sum *sum = &tally->sums.items[i];
        all.calls += sum->calls;
        wt_sum(&all.ns, sum->ns);
        if (i >= LISTED) continue;
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "brief", wt_view_name(view, sum->name).brief);
        wt_json_text(json, "name", wt_view_name(view, sum->name).whole);
        wt_json_integer(json, "flavor", sum->flavor);
        wt_json_integer(json, "calls", sum->calls);
        wt_json_integer(json, "ns", sum->ns);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
    wt_json_integer(json, "names", tally->sums.count);
    wt_json_integer(json, "calls", all.calls);
    wt_json_integer(json, "ns", all.ns);
}

/* The answer is empty where the period holds more than can be decoded at once. */
struct wt_error *wt_view_put_tally(struct wt_view *view, const struct wt_question *question, FILE *out) {
    struct tally tally = {.from_ns = view->from_ns, .to_ns = view->to_ns};
    struct wt_error *error = wt_question_period(question, &tally.from_ns, &tally.to_ns);
    if (error) return error;
    uint64_t rows = 0;
    for (size_t i = 0; i < view->chunks.count; i++)
        if (is_wanted(view, &tally, &view->chunks.items[i])) rows += view->chunks.items[i].rows;
    const bool affordable = rows <= view->limits.decoded_rows, done = !affordable || add_chunks(view, &tally);
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    if (affordable) put_sums(view, json, &tally);
    wt_json_close(json, '}');
    wt_map_deinit(&tally.places);
    free(tally.sums.items);
    return done ? NULL : wt_error_no_memory();
}
