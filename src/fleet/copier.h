/* Makes a collector's copy of one segment the same as the file, however either came to differ. */
#ifndef WT_FLEET_COPIER_H
#define WT_FLEET_COPIER_H

#include "fleet/frontier.h"
#include "fleet/remote.h"

/* What is known of the copy between calls. Zero it for another segment. */
struct wt_copy_state {
    bool known;            /* else the collector is asked */
    uint64_t offset, tail; /* up to here both hold the same, which ends with this checksum */
    uint64_t stored;       /* more than `offset` if another sender is ahead */
    struct wt_frontier frontier;
};

enum wt_extent {
    WT_EXTENT_FIRM,   /* a writer is at work: what no replacement would take back */
    WT_EXTENT_WHOLE,  /* whole chunks */
    WT_EXTENT_ALL,    /* no writer is at work */
    WT_EXTENT_CLOSED, /* and none will be: the segment has a successor */
};

struct wt_copy_source {
    const char *path;
    enum wt_extent extent;
    uint64_t most_bytes; /* absent for no limit */
};

/* `behind` says whether the extent left bytes out. Errors are those of remote.h, and WT_ERROR_FORMAT for a file that
 * cannot be sent. */
struct wt_error *wt_copy_segment(struct wt_remote *remote, const struct wt_remote_segment *segment,
                                 const struct wt_copy_source *source, struct wt_copy_state *state, bool *behind);

#endif
