/* Scopes, NVTX ranges and deep windows. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/sums.h"
#include "formats/gpufl_codes.h"
#include "formats/gpufl_encoding.h"

/* One end of a scope. */
struct edge {
    uint64_t time_ns, type;
    uint64_t id, depth, repeat, warmup;
    const struct wt_range *range;
};

struct edges {
    WT_ARRAY(struct edge) list;
    bool tagged;
};

/* A thread's scopes of one depth do not overlap, so counts belong to the one that they fall into. */
static uint64_t place_of(const struct wt_gpufl_encoder *encoder, uint64_t thread, uint64_t scope) {
    return thread << 32 | wt_gpufl_scope_depth(encoder, scope);
}

/* Takes the marks up to the range's end. Ranges are in the order of their ends. */
static uint64_t take_counts(struct wt_gpufl_encoder *encoder, const struct wt_range *range, size_t *next_mark) {
    const uint64_t end_ns =
        !range || range->duration_ns == WT_ABSENT ? WT_ABSENT : range->start_ns + range->duration_ns;
    const struct wt_mark *marks;
    for (const size_t count = WT_ROWS(&encoder->portion->rows, WT_KIND_MARK, &marks);
         *next_mark < count && marks[*next_mark].time_ns <= end_ns; ++*next_mark) {
        const struct wt_mark *mark = &marks[*next_mark];
        const char *arguments = wt_gpufl_mark_arguments(encoder, mark, WT_GPUFL_REPEAT);
        if (!arguments) continue;
        uint64_t counts[2] = {0};
        wt_gpufl_read_numbers(arguments, counts, WT_COUNT(counts));
        encoder->failed |= !wt_map_put(&encoder->repeats, place_of(encoder, mark->thread, mark->scope),
                                       wt_min(counts[0] << 32 | counts[1], WT_ABSENT - 1));
    }
    return range ? wt_or_zero(wt_map_take(&encoder->repeats, place_of(encoder, range->thread, range->scope))) : 0;
}

static void add_edges(struct wt_gpufl_encoder *encoder, struct edges *edges, const struct wt_range *range,
                      uint64_t counts) {
    const uint64_t depth = wt_gpufl_scope_depth(encoder, range->scope) - 1, id = encoder->range_id;
    edges->tagged |= range->tag != 0;
    encoder->failed |= !WT_PUSH(&edges->list, (struct edge){range->start_ns, WT_GPUFL_SCOPE_BEGIN, id, depth,
                                                            counts >> 32, counts & UINT32_MAX, range});
    if (range->duration_ns == WT_ABSENT) return;
    encoder->failed |= !WT_PUSH(
        &edges->list, (struct edge){range->start_ns + range->duration_ns, WT_GPUFL_SCOPE_END, id, depth, 0, 0, range});
}

static int compare_edges(const void *left, const void *right) {
    const struct edge *a = left, *b = right;
    if (a->time_ns != b->time_ns) return wt_ascending(a->time_ns, b->time_ns);
    if (a->type != b->type) return wt_ascending(a->type, b->type);
    return a->type == WT_GPUFL_SCOPE_BEGIN ? wt_ascending(a->depth, b->depth) : wt_ascending(b->depth, a->depth);
}

static uint64_t name_id(struct wt_gpufl_encoder *encoder, uint64_t string) {
    return wt_gpufl_name_id(encoder, WT_GPUFL_SCOPE_NAMES, wt_dictionary_string(encoder->dictionary, string));
}

static void write_edges(struct wt_gpufl_encoder *encoder, struct edges *edges) {
    WT_SORT(&edges->list, compare_edges);
    for (size_t i = 0; i < edges->list.count; i++) {
        const struct edge *edge = &edges->list.items[i];
        const uint64_t name = name_id(encoder, wt_dictionary_scope(encoder->dictionary, edge->range->scope)->name);
        const uint64_t tag = name_id(encoder, edge->range->tag);
        if (encoder->identity.settings.layout == WT_GPUFL_FLAT)
            wt_gpufl_add_row(encoder, WT_GPUFL_SCOPES, edges->tagged,
                             (uint64_t[]){edge->time_ns, edge->id, name, edge->type, edge->depth, tag});
        else
            wt_gpufl_add_row(encoder, WT_GPUFL_SCOPES_3, edges->tagged,
                             (uint64_t[]){edge->time_ns, edge->id, name, edge->type, edge->depth, edge->repeat,
                                          edge->warmup, edge->range->start_ns, tag});
        wt_gpufl_flush_if_full(encoder, WT_GPUFL_SCOPE);
    }
    wt_gpufl_flush(encoder, WT_GPUFL_SCOPE);
}

static void write_marker(struct wt_gpufl_encoder *encoder, const struct wt_range *range, const struct wt_scope *scope) {
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "nvtx_marker_event", WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "name", wt_dictionary_string(encoder->dictionary, scope->name));
    wt_line_text(out, "domain", wt_dictionary_string(encoder->dictionary, scope->domain));
    wt_line_number(out, "start_ns", range->start_ns);
    wt_line_number(out, "end_ns", range->start_ns + range->duration_ns);
    wt_line_number(out, "duration_ns", range->duration_ns);
    wt_line_number(out, "marker_id", encoder->range_id);
    wt_line_end(out);
    wt_gpufl_flush_if_full(encoder, WT_GPUFL_SCOPE);
}

/* What can be in a kernel's path is a scope, whatever its NVTX domain. In a trace, gpufl's scopes are ranges, too. */
static void write_ranges(struct wt_gpufl_encoder *encoder) {
    struct edges edges = {0};
    size_t next_mark = 0;
    const struct wt_range *ranges;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_RANGE, &ranges); i < count; i++) {
        const struct wt_range *range = &ranges[i];
        const struct wt_scope *scope = wt_dictionary_scope(encoder->dictionary, range->scope);
        if (!scope || !wt_gpufl_is_within(encoder, range->start_ns)) continue;
        const bool is_scope = range->style != WT_RANGE_START_END;
        encoder->range_id++;
        if (is_scope) {
            /* Its name is stated before its marker, so that a reader can tell that the two are one. */
            name_id(encoder, scope->name);
            add_edges(encoder, &edges, range, take_counts(encoder, range, &next_mark));
        }
        if (range->duration_ns != WT_ABSENT && (!is_scope || scope->domain || encoder->portion->facts.traced))
            write_marker(encoder, range, scope);
    }
    take_counts(encoder, NULL, &next_mark);
    wt_gpufl_flush(encoder, WT_GPUFL_SCOPE);
    write_edges(encoder, &edges);
    free(edges.list.items);
}

static void close_window(struct wt_gpufl_encoder *encoder, uint64_t end_ns, const char *reason) {
    if (!encoder->window.start_ns) return;
    struct wt_bytes *out = &encoder->lines;
    end_ns = wt_max(end_ns, encoder->window.start_ns);
    wt_gpufl_begin_record(encoder, out, "deep_window_event", WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "name", "deep_window");
    wt_line_text(out, "close_reason", reason);
    wt_gpufl_write_engines(&encoder->portion->facts, out);
    wt_line_number(out, "start_ns", encoder->window.start_ns);
    wt_line_number(out, "end_ns", end_ns);
    wt_line_number(out, "duration_ns", end_ns - encoder->window.start_ns);
    wt_line_number(out, "launches_covered", encoder->portion->facts.traced ? encoder->window.launches : WT_ABSENT);
    wt_line_number(out, "requested_duration_ms", encoder->window.duration_ns / WT_MS);
    wt_line_number(out, "requested_max_launches", encoder->window.most_launches);
    wt_line_end(out);
    encoder->window.start_ns = 0;
}

/* Counts the open window's launches up to a time, and closes it at a bound. */
static void advance_window(struct wt_gpufl_encoder *encoder, uint64_t time_ns, size_t *next_call) {
    const uint64_t start_ns = encoder->window.start_ns;
    if (!start_ns) return;
    const uint64_t deadline_ns = encoder->window.duration_ns ? start_ns + encoder->window.duration_ns : WT_ABSENT;
    const struct wt_call *calls;
    for (const size_t count = WT_ROWS(&encoder->portion->rows, WT_KIND_CALL, &calls);
         *next_call < count && calls[*next_call].start_ns <= wt_min(time_ns, deadline_ns); ++*next_call) {
        const struct wt_call *call = &calls[*next_call];
        const bool launches = call->category == WT_CATEGORY_LAUNCH || call->category == WT_CATEGORY_GRAPH_LAUNCH;
        if (!launches || call->start_ns < start_ns || call->result || call->captured == 1) continue;
        if (++encoder->window.launches != encoder->window.most_launches) continue;
        close_window(encoder, call->start_ns + call->duration_ns, "launch_budget");
        return;
    }
    if (time_ns >= deadline_ns) close_window(encoder, deadline_ns, "deadline");
}

static void write_windows(struct wt_gpufl_encoder *encoder) {
    size_t next_call = 0;
    const struct wt_mark *marks;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_MARK, &marks); i < count; i++) {
        const char *arguments = wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_WINDOW_OPEN);
        if (!arguments && !wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_WINDOW_CLOSE)) continue;
        advance_window(encoder, marks[i].time_ns, &next_call);
        close_window(encoder, marks[i].time_ns, "manual");
        if (!arguments) continue;
        uint64_t bounds[2] = {0};
        wt_gpufl_read_numbers(arguments, bounds, WT_COUNT(bounds));
        encoder->window = (struct wt_gpufl_window){marks[i].time_ns, wt_min(bounds[0], INT64_MAX), bounds[1], 0};
    }
    advance_window(encoder, encoder->portion->until_ns, &next_call);
    if (encoder->portion->last) close_window(encoder, encoder->portion->until_ns, "session_stop");
    wt_gpufl_flush(encoder, WT_GPUFL_SCOPE);
}

void wt_gpufl_encode_scopes(struct wt_gpufl_encoder *encoder) {
    write_ranges(encoder);
    write_windows(encoder);
}
