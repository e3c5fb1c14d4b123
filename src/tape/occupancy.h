/* Theoretical occupancy: how many blocks of a launch fit on one multiprocessor at once. */
#ifndef WT_TAPE_OCCUPANCY_H
#define WT_TAPE_OCCUPANCY_H

#include "tape/records.h"

/* On a tie, the first is named: a kernel that fills every warp slot is not held back by its registers. */
enum wt_limiter {
    WT_LIMITER_WARPS,
    WT_LIMITER_REGISTERS,
    WT_LIMITER_SHARED_MEMORY,
    WT_LIMITER_BLOCKS,
    WT_LIMITER_COUNT
};

struct wt_occupancy {
    bool known; /* nothing else is set without it */
    enum wt_limiter limiter;
    uint64_t blocks_per_sm;
    double share;                    /* of the multiprocessor's warp slots, up to 1 */
    double shares[WT_LIMITER_COUNT]; /* likewise, if each were the only limit */
    double waves;                    /* the grid, over the blocks that the whole device holds at once */
};

/* Unknown if a figure that it needs is absent, or if by these figures the kernel could not have run. */
struct wt_occupancy wt_occupancy_of(const struct wt_shape *shape, const struct wt_device *device);

#endif
