/* How far a segment that may still grow can be sent, going by its chunk headers. */
#ifndef WT_FLEET_FRONTIER_H
#define WT_FLEET_FRONTIER_H

#include "tape/layout.h"

/* A zeroed one is at the start of a segment. */
struct wt_frontier {
    uint64_t whole; /* the end of the last whole chunk */
    /* The start of the last commit. A writer saves a checkpoint between commits, so a replacement keeps all before. */
    uint64_t firm;
    struct wt_chunk_header last;
};

void wt_frontier_advance(struct wt_frontier *frontier, int fd, uint64_t file_bytes);
/* Whether the file is all chunks, each with the right checksum. */
bool wt_segment_is_sound(int fd, uint64_t file_bytes);

#endif
