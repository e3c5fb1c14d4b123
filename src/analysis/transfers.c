/* Bytes that moved: copies, memsets and the events of unified memory. */
#include "analysis/pass.h"

enum { DIRECTIONS = WT_DIRECTION_PEER + 1, MEMORY_KINDS = WT_MEMORY_MANAGED + 1 };

struct tally {
    uint64_t calls, bytes, total_ns;
    uint64_t rated_bytes, rated_ns; /* of the rows that have both */
};

struct transfers {
    struct tally copies[DIRECTIONS][MEMORY_KINDS][MEMORY_KINDS], memsets, unified[WT_UNIFIED_EVENT_COUNT];
};

/* Values from a later release count as 0, which is "unknown" in each of these enumerations. */
static uint64_t known(uint64_t value, uint64_t count) { return value < count ? value : 0; }

static void add(struct tally *tally, uint64_t bytes, uint64_t ns) {
    if (!tally->calls++) tally->bytes = tally->total_ns = WT_ABSENT;
    wt_sum(&tally->bytes, bytes);
    wt_sum(&tally->total_ns, ns);
    if (bytes == WT_ABSENT || ns == WT_ABSENT) return;
    wt_sum(&tally->rated_bytes, bytes);
    wt_sum(&tally->rated_ns, ns);
}

static bool take(struct wt_pass *pass WT_UNUSED, void *state, const struct wt_batch *batch) {
    struct transfers *all = state;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->kind == WT_KIND_COPY) {
            const struct wt_copy *row = (const struct wt_copy *)batch->rows + i;
            add(&all->copies[known(row->direction, DIRECTIONS)][known(row->from_memory, MEMORY_KINDS)]
                            [known(row->to_memory, MEMORY_KINDS)],
                row->bytes, row->work.duration_ns);
        } else if (batch->kind == WT_KIND_MEMSET) {
            const struct wt_memset *row = (const struct wt_memset *)batch->rows + i;
            add(&all->memsets, row->bytes, row->work.duration_ns);
        } else {
            const struct wt_unified *row = (const struct wt_unified *)batch->rows + i;
            add(&all->unified[known(row->event, WT_UNIFIED_EVENT_COUNT)], row->bytes, row->duration_ns);
        }
    }
    return true;
}

static struct wt_report_transfer result_of(const struct tally *tally) {
    return (struct wt_report_transfer){tally->calls, tally->bytes, tally->total_ns,
                                       wt_ratio(tally->rated_bytes, tally->rated_ns, 1e9)};
}

static int compare_copies(const void *left, const void *right) {
    const struct wt_report_copy *a = left, *b = right;
    int order = wt_descending(a->transfer.total_ns, b->transfer.total_ns);
    if (!order) order = wt_ascending(a->direction, b->direction);
    if (!order) order = wt_ascending(a->from, b->from);
    return order ? order : wt_ascending(a->to, b->to);
}

static bool finish(struct wt_pass *pass, void *state) {
    const struct transfers *all = state;
    struct wt_report *report = pass->report;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        for (int from = 0; from < MEMORY_KINDS; from++)
            for (int to = 0; to < MEMORY_KINDS; to++) {
                const struct wt_report_copy copy = {direction, from, to, result_of(&all->copies[direction][from][to])};
                if (copy.transfer.calls && !WT_PUSH(&report->copies, copy)) return false;
            }
    WT_SORT(&report->copies, compare_copies);
    report->memsets = result_of(&all->memsets);
    for (int event = 0; event < WT_UNIFIED_EVENT_COUNT; event++)
        report->unified[event] = result_of(&all->unified[event]);
    return true;
}

const struct wt_part wt_part_transfers = {
    .kinds = WT_KIND_BIT(WT_KIND_COPY) | WT_KIND_BIT(WT_KIND_MEMSET) | WT_KIND_BIT(WT_KIND_UNIFIED),
    .state_bytes = sizeof(struct transfers),
    .take = take,
    .finish = finish,
};
