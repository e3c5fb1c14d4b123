/* What watched processes did besides launching: copies, allocations, NCCL calls, failed calls and counters. */
#include "analysis/pass.h"

struct identity {
    uint64_t kind, direction, name, error, captured;
};

/* False for a row that is none of these. */
static bool identify(const struct wt_summary *row, struct identity *identity) {
    static const uint64_t by_category[WT_CATEGORY_COUNT] = {
        [WT_CATEGORY_COPY] = 1 + WT_OTHER_COPY,
        [WT_CATEGORY_MEMSET] = 1 + WT_OTHER_MEMSET,
        [WT_CATEGORY_ALLOCATE] = 1 + WT_OTHER_ALLOCATE,
        [WT_CATEGORY_FREE] = 1 + WT_OTHER_FREE,
    };
    if (row->kind == WT_KIND_COLLECTIVE)
        *identity = (struct identity){WT_OTHER_COLLECTIVE, .name = row->function, .captured = row->captured == 1};
    else if (row->kind == WT_KIND_COUNTER)
        *identity = (struct identity){WT_OTHER_COUNTER, .name = row->name};
    else if (row->kind == WT_KIND_OPERATION && row->error)
        *identity = (struct identity){WT_OTHER_FAILURE, .name = row->function, .error = row->error};
    else if (row->kind == WT_KIND_OPERATION && row->category < WT_CATEGORY_COUNT && by_category[row->category])
        *identity = (struct identity){by_category[row->category] - 1, .captured = row->captured == 1};
    else
        return false;
    if (identity->kind == WT_OTHER_COPY && row->direction <= WT_DIRECTION_PEER) identity->direction = row->direction;
    return true;
}

static struct wt_report_other_call describe(const struct wt_pass *pass, const struct identity *identity) {
    return (struct wt_report_other_call){
        .kind = identity->kind,
        .direction = identity->direction,
        .name = identity->kind >= WT_OTHER_COLLECTIVE ? wt_name_text(pass->dictionary, identity->name) : NULL,
        .error = wt_optional_text(pass->dictionary, identity->error),
        .captured = identity->captured,
        .bytes = WT_ABSENT,
    };
}

/* The state numbers the identities in the order of the report's list. */
static bool take(struct wt_pass *pass, void *identities, const struct wt_batch *batch) {
    struct wt_report_watch *watch = &pass->report->watch;
    for (const struct wt_summary *row = batch->rows, *end = row + batch->count; row < end; row++) {
        struct identity identity;
        if (!identify(row, &identity)) continue;
        const size_t id = wt_intern_add(identities, &identity, sizeof identity);
        if (!id || (id > watch->other_calls.count && !WT_PUSH(&watch->other_calls, describe(pass, &identity))))
            return false;
        wt_sum(&watch->other_calls.items[id - 1].calls, row->calls);
        wt_sum(&watch->other_calls.items[id - 1].bytes, row->bytes);
    }
    return true;
}

static int compare_other_calls(const void *left, const void *right) {
    const struct wt_report_other_call *a = left, *b = right;
    int order = wt_ascending(a->kind, b->kind);
    if (!order) order = wt_ascending(a->captured, b->captured);
    if (!order) order = wt_descending(a->calls, b->calls);
    if (!order) order = wt_ascending(a->direction, b->direction);
    if (!order) order = wt_compare_texts(a->name, b->name);
    return order ? order : wt_compare_texts(a->error, b->error);
}

static bool finish(struct wt_pass *pass, void *identities WT_UNUSED) {
    WT_SORT(&pass->report->watch.other_calls, compare_other_calls);
    return true;
}

static void deinit(void *identities) { wt_intern_deinit(identities); }

const struct wt_part wt_part_other_calls = {
    .kinds = WT_KIND_BIT(WT_KIND_SUMMARY),
    .state_bytes = sizeof(struct wt_intern),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
