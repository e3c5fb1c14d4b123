#include "view/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "base/sums.h"

/* A lane's slots are these two, then one for each cell. */
enum { BEFORE, AFTER, FIRST_CELL };

static inline void merge(struct wt_piece *into, const struct wt_piece *piece) {
    if (piece->flavor == WT_FLAVOR_VALUE) {
        if (piece->low < into->low) into->low = piece->low;
        if (piece->high > into->high) into->high = piece->high;
        if (piece->end_ns >= into->end_ns) into->last = piece->last;
    } else {
        wt_sum(&into->busy_ns, piece->busy_ns);
        into->link = 0;
        if (piece->longest_ns > into->longest_ns) {
            into->longest_ns = piece->longest_ns;
            into->name = piece->name;
            into->flavor = piece->flavor;
        }
    }
    if (piece->start_ns < into->start_ns) into->start_ns = piece->start_ns;
    if (piece->end_ns > into->end_ns) into->end_ns = piece->end_ns;
    into->count = (uint32_t)wt_min((uint64_t)into->count + piece->count, UINT32_MAX);
}

void wt_piece_merge(struct wt_piece *into, const struct wt_piece *piece) { merge(into, piece); }

void wt_reducer_restart(struct wt_reducer *reducer) {
    reducer->round++;
    reducer->pieces.count = reducer->slots.count = 0;
}

bool wt_reducer_open(struct wt_reducer *reducer, uint16_t track, int64_t from_ns, int64_t to_ns, uint32_t cells) {
    const size_t first = reducer->slots.count, slots = (size_t)FIRST_CELL + cells;
    if (!WT_COVER(&reducer->lanes, (size_t)track) || !WT_COVER(&reducer->slots, first + slots - 1)) return false;
    memset(reducer->slots.items + first, 0, slots * sizeof *reducer->slots.items);
    const double cell_ns = cells ? (double)wt_max((uint64_t)(to_ns - from_ns), 1) / cells : 0;
    reducer->lanes.items[track] =
        (struct wt_reducer_lane){from_ns, to_ns, cell_ns, cells ? 1 / cell_ns : 0, first, cells, cells, reducer->round};
    return true;
}

static bool keep(struct wt_reducer *reducer, uint32_t *slot, const struct wt_piece *piece) {
    *slot = (uint32_t)reducer->pieces.count + 1;
    return WT_PUSH(&reducer->pieces, *piece);
}

static bool keep_nearest(struct wt_reducer *reducer, uint32_t *slot, const struct wt_piece *piece, bool before) {
    if (!*slot) return keep(reducer, slot, piece);
    struct wt_piece *known = &reducer->pieces.items[*slot - 1];
    if (before ? piece->end_ns >= known->end_ns : piece->start_ns < known->start_ns) *known = *piece;
    return true;
}

static inline bool add(struct wt_reducer *reducer, const struct wt_piece *piece) {
    struct wt_reducer_lane *lane = &reducer->lanes.items[piece->track];
    uint32_t *slots = reducer->slots.items + lane->first_slot;
    const bool before = piece->end_ns < lane->from_ns;
    if (before || piece->start_ns > lane->to_ns)
        return piece->flavor != WT_FLAVOR_VALUE ||
               keep_nearest(reducer, &slots[before ? BEFORE : AFTER], piece, before);
    if (!lane->cells) return WT_PUSH(&reducer->pieces, *piece);
    /* Long pieces outnumber the cells only where they overlap. */
    if ((double)(piece->end_ns - piece->start_ns) >= lane->cell_ns && lane->long_left) {
        lane->long_left--;
        return WT_PUSH(&reducer->pieces, *piece);
    }
    const double place =
        piece->start_ns > lane->from_ns ? (double)(piece->start_ns - lane->from_ns) * lane->cells_per_ns : 0;
    uint32_t *slot = &slots[FIRST_CELL + wt_min((uint64_t)(int64_t)place, lane->cells - 1)];
    if (!*slot) return keep(reducer, slot, piece);
    merge(&reducer->pieces.items[*slot - 1], piece);
    return true;
}

static bool is_open(const struct wt_reducer *reducer, uint16_t track) {
    return track < reducer->lanes.count && reducer->lanes.items[track].round == reducer->round;
}

bool wt_reducer_add(struct wt_reducer *reducer, const struct wt_piece *pieces, size_t count, int64_t from_ns,
                    int64_t to_ns, uint32_t cells) {
    for (const struct wt_piece *piece = pieces; count--; piece++) {
        if (WT_RARELY(!is_open(reducer, piece->track))) {
            if (piece->track == WT_NO_TRACK) continue;
            if (!wt_reducer_open(reducer, piece->track, from_ns, to_ns, cells)) return false;
        }
        if (!add(reducer, piece)) return false;
    }
    return true;
}

void wt_reducer_deinit(struct wt_reducer *reducer) {
    free(reducer->pieces.items);
    free(reducer->lanes.items);
    free(reducer->slots.items);
}
