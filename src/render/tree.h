/* Cuts a tree, in which each node is followed by those inside it, to its heaviest rows. */
#ifndef WT_RENDER_TREE_H
#define WT_RENDER_TREE_H

#include "render/sheet.h"

struct wt_cut {
    uint64_t threshold;
    size_t ties; /* rows that are left for nodes of just that weight */
    uint32_t hidden_level;
};

/* No node may weigh less than one inside it. */
struct wt_cut wt_cut_of(const struct wt_sheet *sheet, const uint64_t *weights, size_t count);
/* Ask for each node in turn. */
bool wt_cut_keeps(struct wt_cut *cut, uint64_t weight, uint32_t level);

static inline int wt_tree_indent(const struct wt_sheet *sheet, uint32_t level) {
    return (int)wt_min(2 * (uint64_t)level, sheet->width / 6);
}

#endif
