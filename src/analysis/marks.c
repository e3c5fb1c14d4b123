/* How often each mark was made, but for those of steps. The state is a map from name << 32 | domain to a count. */
#include <string.h>

#include "analysis/pass.h"

static bool add(struct wt_map *counts, uint64_t name, uint64_t domain, uint64_t times) {
    uint64_t count = wt_or_zero(wt_map_get(counts, name << 32 | domain));
    wt_sum(&count, times);
    return wt_map_put(counts, name << 32 | domain, count);
}

static bool take(struct wt_pass *pass, void *counts, const struct wt_batch *batch) {
    if (batch->kind == WT_KIND_MARK) {
        for (const struct wt_mark *row = batch->rows, *end = row + batch->count; row < end; row++)
            if (!(row->domain && row->domain == pass->step_domain) && !add(counts, row->name, row->domain, 1))
                return false;
        return true;
    }
    for (const struct wt_summary *row = batch->rows, *end = row + batch->count; row < end; row++)
        if (row->kind == WT_KIND_MARK && !wt_summary_ends_steps(pass, row) && !add(counts, row->name, 0, row->calls))
            return false;
    return true;
}

static int compare_marks(const void *left, const void *right) {
    const struct wt_report_mark *a = left, *b = right;
    int order = wt_descending(a->count, b->count);
    if (!order) order = strcmp(a->name, b->name);
    return order ? order : wt_compare_texts(a->domain, b->domain);
}

static bool finish(struct wt_pass *pass, void *counts) {
    uint64_t key, count;
    for (size_t position = 0; wt_map_next(counts, &position, &key, &count);) {
        const struct wt_report_mark mark = {wt_name_text(pass->dictionary, key >> 32),
                                            wt_optional_text(pass->dictionary, (uint32_t)key), count};
        if (!WT_PUSH(&pass->report->marks, mark)) return false;
    }
    WT_SORT(&pass->report->marks, compare_marks);
    return true;
}

static void deinit(void *counts) { wt_map_deinit(counts); }

const struct wt_part wt_part_marks = {
    WT_KIND_BIT(WT_KIND_MARK) | WT_KIND_BIT(WT_KIND_SUMMARY), false, sizeof(struct wt_map), NULL, take, finish, deinit,
};
