/* Ages a watched stream: summarizes its closed segments, and deletes those that are beyond its history.
 *
 * Summaries of several segments are stored together, since they compress far better that way. Until then, and whenever
 * they cannot be stored, the raw segments stay and stand for themselves. The writer calls these only when
 * destination->history_bytes is not 0.
 */
#ifndef WT_WRITER_AGING_H
#define WT_WRITER_AGING_H

#include "writer/aging_series.h"
#include "writer/aging_source.h"
#include "writer/retention.h"

struct wt_aging {
    struct wt_aging_progress progress; /* the writer copies it into each checkpoint */
    struct wt_summary_series series;
    struct wt_retention retention;
    uint64_t open_sequence;
    uint64_t kept_first, kept_last;
    bool failed; /* and not to be tried again until another segment closes */

    struct wt_summarized read; /* how far the series has been given rows */
    uint64_t unmarked_bytes;   /* of the segments after progress.summarized */
    uint64_t events_read;      /* in the stream, up to the end of the last segment; absent if not known */
    bool reading;
    struct wt_aging_source source;
};

/* `progress` is zeroed for a new stream; otherwise whatever an earlier writer added after it is cut off. */
void wt_aging_init(struct wt_aging *aging, const struct wt_destination *destination,
                   const struct wt_aging_progress *progress);
/* Stores the summaries that are still due. */
void wt_aging_deinit(struct wt_aging *aging);
/* Summarizes the closed segments, those before `open_sequence`, for a few milliseconds. Call it after every checkpoint.
 * True if `progress` moved: the writer then saves a checkpoint and calls wt_aging_trim. */
bool wt_aging_advance(struct wt_aging *aging, uint64_t open_sequence);
/* Deletes summarized segments beyond history_bytes that are neither kept nor unsent. */
void wt_aging_trim(struct wt_aging *aging);
/* Keeps segments `first` to `last` whole, for an incident or a window: those that exist, and the open one even if it
 * has no file yet. Repeating a call costs nothing. */
void wt_aging_keep(struct wt_aging *aging, uint64_t first, uint64_t last);

#endif
