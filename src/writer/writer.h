/* Drains one ring into its stream until the job is gone. */
#ifndef WT_WRITER_WRITER_H
#define WT_WRITER_WRITER_H

#include "ring/ring.h"
#include "writer/journal.h"

/* Waits up to `patience_ns` for any other writer of the ring to finish or die. Then it goes on from where that one
 * stopped, closes the stream, and removes the ring's file, unless messages still wait in it. Without the memory for
 * that, it leaves the ring to a later writer. `mirror` may be NULL. */
struct wt_error *wt_writer_run(const struct wt_ring *ring, uint64_t patience_ns, const struct wt_mirror *mirror);

/* Finishes the streams of dead jobs whose rings are on this host, in `ring_dir` (which may be "") or a usual place. */
struct wt_recovery {
    const char *ring_dir;
    const char *output;   /* only rings bound for this directory, or for the one above it; NULL for all */
    const uint32_t *run;  /* only rings of this run; NULL for all */
    uint64_t patience_ns; /* for writers that are still alive, in total */
};

void wt_writer_recover(const struct wt_recovery *recovery);

#endif
