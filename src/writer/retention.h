/* Keeps a run within its size and age limits by deleting its oldest segments, whichever process wrote them.
 *
 * Every writer of the run does this for itself, without locks. Other runs in the directory are never touched, and
 * each stream keeps its newest segment, which says how much went before it.
 */
#ifndef WT_WRITER_RETENTION_H
#define WT_WRITER_RETENTION_H

#include "ring/ring.h"

/* A zeroed one is ready. */
struct wt_retention {
    uint64_t segment_bytes;  /* the size at which this stream should start a new segment */
    uint64_t own_allowance;  /* what this stream may hold until the whole run is surveyed again */
    uint64_t next_survey_ns; /* a large run is surveyed seldom, to spare a shared file system */
};

void wt_retention_enforce(struct wt_retention *retention, const struct wt_destination *destination);

#endif
