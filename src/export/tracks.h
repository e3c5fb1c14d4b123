/* Numbers a process's tracks, and finds each span a lane on which it nests. A zeroed set is empty. */
#ifndef WT_EXPORT_TRACKS_H
#define WT_EXPORT_TRACKS_H

#include "export/timeline.h"

struct wt_lane {
    WT_ARRAY(uint64_t) ends_ns; /* of the open spans, innermost last */
    uint64_t next;              /* the number of the track's next lane, or 0 */
};

struct wt_tracks {
    struct wt_export_job *job;
    const struct wt_source *source;
    struct wt_timeline_writer *writer;
    struct wt_intern numbers;
    WT_ARRAY(struct wt_lane) lanes; /* by number */
    struct wt_bytes key;
};

/* Fills in the lane and the number of the event's track, and tells the writer of a new one. The lane that is set is the
 * first to try. `title` is NULL for a thread or a stream. False when out of memory. */
bool wt_tracks_place(struct wt_tracks *tracks, struct wt_timeline_event *event, const char *title);
void wt_tracks_deinit(struct wt_tracks *tracks);

#endif
