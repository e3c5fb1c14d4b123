/* What a timeline is made of: tracks, and on them pieces, each of which stands for one row or for many. */
#ifndef WT_VIEW_PIECES_H
#define WT_VIEW_PIECES_H

#include "base/array.h"

/* In the order in which a process shows them. */
enum wt_track_type {
    /* From chunk headers, which know no thread and no stream. */
    WT_TRACK_COARSE_SCOPES,
    WT_TRACK_COARSE_CALLS,
    WT_TRACK_COARSE_WORK,
    /* Of a thread. `level` is a depth. */
    WT_TRACK_SCOPES,
    WT_TRACK_SPANS,
    WT_TRACK_MARKS,
    WT_TRACK_CALLS,
    WT_TRACK_COLLECTIVES,
    WT_TRACK_SUMMARIES,
    /* Of a GPU. `level` is a stream. */
    WT_TRACK_STREAM,
    WT_TRACK_UNIFIED,
    /* The rest are series of values. */
    WT_TRACK_COUNTER, /* `owner` is its name */
    WT_TRACK_GAUGE,   /* of a GPU; `level` is an enum wt_gauge */
    WT_TRACK_SAMPLED, /* PM samples; likewise, or `level` is WT_GAUGE_COUNT more than a metric's name */
    WT_TRACK_CPU,
    WT_TRACK_RSS,
    WT_TRACK_MEMORY, /* of no one process; `owner` is the pass's GPU, and `level` an enum wt_memory_kind */
    WT_TRACK_TYPE_COUNT
};

struct wt_track {
    uint64_t type, stream, owner, level;
};

enum { WT_MAX_TRACKS = 1 << 14, WT_NO_TRACK = UINT16_MAX };

enum wt_flavor {
    WT_FLAVOR_PLAIN,
    WT_FLAVOR_TRANSFER,
    WT_FLAVOR_WAIT,
    WT_FLAVOR_FAILED,
    WT_FLAVOR_UNFINISHED, /* it is drawn up to its process's last sign of life */
    WT_FLAVOR_VALUE,
};

struct wt_piece {
    int64_t start_ns, end_ns; /* since the start of the recording */
    uint32_t count;           /* of rows */
    uint16_t track;
    uint8_t flavor;
    union {
        struct {
            uint64_t busy_ns, longest_ns;
            uint32_t name; /* of the longest row, as is the flavor; see names.c */
            uint32_t link; /* the low bits of a single row's correlation; 0 for none */
        };
        struct {
            double low, high, last;
        };
    };
};

struct wt_pieces {
    struct wt_piece *items;
    size_t count, capacity;
};

/* Both are on one track. */
void wt_piece_merge(struct wt_piece *into, const struct wt_piece *piece);

struct wt_reducer_lane {
    int64_t from_ns, to_ns;
    double cell_ns, cells_per_ns;
    size_t first_slot;
    uint32_t cells, long_left;
    uint32_t round; /* it is open if this is the reducer's */
};

/* Bounds the number of pieces. It divides a period of each track into cells, and merges what starts in one cell and is
 * shorter than that. Counts and busy times are kept exactly. A zeroed one is ready. */
struct wt_reducer {
    struct wt_pieces pieces;
    WT_ARRAY(struct wt_reducer_lane) lanes;
    WT_ARRAY(uint32_t) slots; /* a piece's number, from 1 */
    uint32_t round;
};

/* Forgets all pieces and lanes. Call it first. */
void wt_reducer_restart(struct wt_reducer *reducer);
/* With 0 cells, nothing is merged. This and the next give false when out of memory. */
bool wt_reducer_open(struct wt_reducer *reducer, uint16_t track, int64_t from_ns, int64_t to_ns, uint32_t cells);
/* Opens, as above, the tracks that are not yet open. Of what lies outside a track's period, only the nearest value on
 * either side is kept. */
bool wt_reducer_add(struct wt_reducer *reducer, const struct wt_piece *pieces, size_t count, int64_t from_ns,
                    int64_t to_ns, uint32_t cells);
void wt_reducer_deinit(struct wt_reducer *reducer);

#endif
