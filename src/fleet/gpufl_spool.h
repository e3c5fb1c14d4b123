/* What a collector has received of gpufl's sessions, before and beside their tapes.
 *
 *     gpufl/SESSION/received.log.gz   the lines in the order of their arrival, as a gzip member for each request
 *     gpufl/SESSION/index             each member's hash and end. A member counts once it is here
 *     gpufl/SESSION/imported          the size of the index when the tape was last made
 *
 * It is kept, since more may come at any time, and it holds records that no tape does. Any thread may call these.
 */
#ifndef WT_FLEET_GPUFL_SPOOL_H
#define WT_FLEET_GPUFL_SPOOL_H

#include "base/error.h"

#define WT_GPUFL_SPOOL "gpufl"
enum { WT_GPUFL_MAX_ID_BYTES = 64 };

/* A plain name of at most that length. */
bool wt_gpufl_is_session_id(const char *id);

/* Returns once the member is on the disk. One with the hash of a recent one is not stored again; 0 is like no other. */
struct wt_error *wt_gpufl_spool_add(const char *data, const char *id, const void *member, size_t size, uint64_t hash);
/* Whether it has more than its tape. */
bool wt_gpufl_spool_is_ahead(const char *data, const char *id);
/* Makes the run gpufl-SESSION, or makes it anew if the spool is ahead. For one thread at a time. */
struct wt_error *wt_gpufl_spool_import(const char *data, const char *id);
/* Deletes the sessions to which nothing has come since then. */
void wt_gpufl_spool_expire(const char *data, uint64_t oldest_ns);

/* Moves the streams of a temporary tape into a run, durably, in place of those of the same name. */
struct wt_error *wt_gpufl_install(const char *tape, const char *data, const char *run);

#endif
