/* Keeps a run within its size and age limits by deleting its oldest segments, whichever process wrote them.
 *
 * Every writer of the run does this for itself, without locks. Other runs in the directory are never touched, and
 * each stream keeps its newest segment, which says how much went before it. Of a watched run's budget, summaries and
 * the newest events can each count on a quarter, and kept segments on half. What waits to be pushed outlasts what
 * has been, and --max-age.
 */
#ifndef WT_WRITER_RETENTION_H
#define WT_WRITER_RETENTION_H

#include "base/clock.h"
#include "ring/ring.h"

/* A zeroed one is ready. */
struct wt_retention {
    uint64_t segment_bytes;      /* the size at which this stream should start a new segment */
    uint64_t own_allowance;      /* what this stream may hold until the whole run is surveyed again */
    uint64_t next_survey_ns;     /* a large run is surveyed seldom, to spare a shared file system */
    uint64_t last_segment_bytes; /* the most that this stream should end with, since its last is never deleted */
    bool drops_streams; /* that are no longer written may go altogether, for a run that is restarted without end */
};

void wt_retention_enforce(struct wt_retention *retention, const struct wt_destination *destination);

/* The size at which to start a new raw segment. A watched stream's history is deleted in such steps. */
static inline uint64_t wt_retention_raw_bytes(const struct wt_retention *retention,
                                              const struct wt_destination *destination) {
    const uint64_t history_bytes = destination->history_bytes;
    return history_bytes ? wt_min(retention->segment_bytes, wt_max(history_bytes / 8, 4 * WT_KIB))
                         : retention->segment_bytes;
}

/* Whether a segment begun at that monotonic time spans as much as --max-age should delete at once. */
static inline bool wt_retention_is_old(const struct wt_destination *destination, uint64_t started_ns) {
    return destination->max_age_ns && wt_monotonic_ns() - started_ns > destination->max_age_ns / 8;
}

#endif
