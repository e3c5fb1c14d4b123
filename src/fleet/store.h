/* A collector's data directory. Any process may read it, also while the collector runs.
 *
 *     runs/NAME/       an ordinary recording: all streams of one job. Its time changes whenever one of them does
 *     streams/STREAM   a link that says which run holds a stream
 *     keys, lock
 *
 * Other folders belong to whoever makes them. What a reader can count on:
 * - A segment is a prefix of the recorded one, and may end inside a chunk for a while.
 * - A sender finishes a segment before it begins the next, and sends a watched stream's summaries after the raw
 *   segments that they stand for. Those stay, so they are missing only if the job's host evicted them unsent.
 * - Segments only grow, unless a writer died and its replacement took back what had been sent, or more came of a gpufl
 * session. Then the stream's `cuts` goes up, before and after its bytes change, and whatever was computed from it must
 * be computed again.
 */
#ifndef WT_FLEET_STORE_H
#define WT_FLEET_STORE_H

#include <limits.h>

#include "base/array.h"
#include "base/error.h"

enum { WT_RUN_NAME_BYTES = 96, WT_STREAM_NAME_BYTES = 26 };

struct wt_stored_run {
    char name[WT_RUN_NAME_BYTES];
    uint64_t written_ns;
};

struct wt_stored_stream {
    char name[WT_STREAM_NAME_BYTES]; /* of its directory */
    uint32_t run;
    uint64_t id;
};

struct wt_stored_segment {
    uint64_t sequence, bytes, written_ns;
};

/* Each list starts zeroed, may be filled again, and is freed with free(items). */
struct wt_stored_runs {
    struct wt_stored_run *items; /* the one written last comes first */
    size_t count, capacity;
};

struct wt_stored_streams {
    struct wt_stored_stream *items; /* by name */
    size_t count, capacity;
};

struct wt_stored_segments {
    struct wt_stored_segment *items; /* by sequence, so summaries come last */
    size_t count, capacity;
};

/* A job's own name if that is plain, and otherwise one made from it. Without a job, from the ids. */
void wt_stored_run_name(const char *job, uint32_t run, uint64_t stream, char name[WT_RUN_NAME_BYTES]);
/* Letters, digits, '.', '_' and '-', and no '.' or '-' in front: such a name cannot leave its directory. */
bool wt_is_plain_name(const char *name);
/* False for a name that is not plain, or a path that is too long. */
bool wt_stored_run_path(const char *data, const char *name, char path[PATH_MAX]);
/* False unless `name` is exactly what a stream's directory is called. */
bool wt_stored_stream_parse(const char *name, struct wt_stored_stream *stream);

struct wt_error *wt_stored_list_runs(const char *data, struct wt_stored_runs *runs);
/* These two work on any recording. A directory that is gone is empty. */
struct wt_error *wt_stored_list_streams(const char *recording, struct wt_stored_streams *streams);
struct wt_error *wt_stored_list_segments(const char *stream_directory, struct wt_stored_segments *segments);
uint64_t wt_stored_cuts(const char *stream_directory);
/* Raises them, durably. False with errno set. */
bool wt_stored_count_cut(const char *stream_directory);

/* Creates the run's directory if need be, durably, and marks it as written now. For whoever adds streams to it. */
struct wt_error *wt_stored_touch_run(const char *data, const char *name);
/* Makes a file, or a directory's entries, durable. False with errno set. */
bool wt_sync_path(const char *path);

#define WT_CUTS_FILE "cuts"

#endif
