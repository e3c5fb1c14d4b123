#include "tape/summary.h"

static void set_duration(struct wt_summary *summary, uint64_t duration_ns) {
    summary->timed_calls = duration_ns != WT_ABSENT;
    summary->total_ns = summary->min_ns = summary->max_ns = duration_ns;
}

static void take_operation(struct wt_summary *summary, const struct wt_operation *row,
                           const struct wt_dictionary *dictionary) {
    const struct wt_shape *shape = wt_dictionary_shape(dictionary, row->shape);
    summary->name = shape ? shape->name : 0;
    summary->function = row->function;
    summary->category = row->category;
    summary->scope = row->scope;
    summary->graph = row->graph;
    summary->contents = row->contents;
    summary->direction = row->direction;
    summary->captured = row->captured;
    summary->error = row->error;
    summary->kernels = row->kernels;
    summary->bytes = row->bytes;
    set_duration(summary, row->duration_ns);
}

struct wt_summary wt_summary_of(const struct wt_dictionary *dictionary, enum wt_kind kind, const void *row) {
    struct wt_summary summary = {.start_ns = *(const uint64_t *)row, .kind = kind, .calls = 1, .bytes = WT_ABSENT};
    set_duration(&summary, WT_ABSENT);
    if (kind == WT_KIND_OPERATION) {
        take_operation(&summary, row, dictionary);
    } else if (kind == WT_KIND_COLLECTIVE) {
        const struct wt_collective *collective = row;
        summary.function = collective->function;
        summary.scope = collective->scope;
        summary.captured = collective->captured;
        summary.bytes = collective->bytes;
    } else if (kind == WT_KIND_RANGE) {
        summary.scope = ((const struct wt_range *)row)->scope;
        set_duration(&summary, ((const struct wt_range *)row)->duration_ns);
    } else if (kind == WT_KIND_MARK) {
        summary.name = ((const struct wt_mark *)row)->name;
        summary.function = ((const struct wt_mark *)row)->domain;
        summary.scope = ((const struct wt_mark *)row)->scope;
    } else {
        summary.name = ((const struct wt_counter *)row)->name;
    }
    return summary;
}
