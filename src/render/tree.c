#include "render/tree.h"

/* A tree needs more rows than a list to say as much. */
enum { TREE_ROWS_PER_LIST_ROW = 2 };

static size_t count_heavier(const uint64_t *weights, size_t count, uint64_t weight) {
    size_t heavier = 0;
    for (size_t i = 0; i < count; i++) heavier += weights[i] > weight;
    return heavier;
}

/* The least weight that no more than `rows` nodes exceed. */
static uint64_t threshold_for(const uint64_t *weights, size_t count, size_t rows) {
    uint64_t low = 0;
    for (uint64_t high = rows < count ? INT64_MAX : 0; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (count_heavier(weights, count, middle) > rows)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct wt_cut wt_cut_of(const struct wt_sheet *sheet, const uint64_t *weights, size_t count) {
    const size_t room = wt_sheet_rows(sheet, count) * TREE_ROWS_PER_LIST_ROW;
    const uint64_t threshold = threshold_for(weights, count, room);
    return (struct wt_cut){threshold, room - count_heavier(weights, count, threshold), UINT32_MAX};
}

bool wt_cut_keeps(struct wt_cut *cut, uint64_t weight, uint32_t level) {
    if (level > cut->hidden_level) return false;
    const bool tie = weight == cut->threshold && cut->ties, kept = tie || weight > cut->threshold;
    cut->hidden_level = kept ? UINT32_MAX : level;
    cut->ties -= tie;
    return kept;
}
