/* The rollups in a collector's data directory. Any process may read them; only the collector's keeper writes.
 *
 *     rollups/DAY/TIME-STREAM    one, compressed with zstd; DAY and TIME count days and seconds from 1970
 *     rollups/unsent/TIME-STREAM an empty file: ClickHouse may lack that one
 *     rollups/surveys/RUN@STREAM
 *     rollups/destination        which ClickHouse has all that are not marked as unsent
 *
 * A mark is durable before its rollup, and a rollup before the survey that calls it done. So after a crash some work is
 * repeated, and none is skipped.
 */
#ifndef WT_WAREHOUSE_SHELF_H
#define WT_WAREHOUSE_SHELF_H

#include "warehouse/rollup.h"

struct wt_shelved {
    uint64_t period_ns;
    struct wt_stored_stream stream;
};

typedef struct wt_error *wt_shelf_visit(void *context, const struct wt_shelved *which);

/* Visits those whose periods start in [from_ns, to_ns), in no order. An error ends it. */
struct wt_error *wt_shelf_each(const char *data, uint64_t from_ns, uint64_t to_ns, wt_shelf_visit *visit,
                               void *context);
/* Appends its line. WT_ERROR_NOT_FOUND if there is none, and WT_ERROR_FORMAT if it is damaged. */
struct wt_error *wt_shelf_read(const char *data, const struct wt_shelved *which, struct wt_bytes *out);
/* Whether the rollup should take the place of whatever is there. One made after segments were deleted should not. */
bool wt_shelf_wants(const char *data, const struct wt_shelved *which, const struct wt_rollup *rollup);
bool wt_shelf_survey_path(const char *data, const char *run, const char *stream, char path[PATH_MAX]);

/* ---- For the keeper ---- */

/* `destination` is NULL without ClickHouse. If it is a new one, all rollups are marked as unsent. */
struct wt_error *wt_shelf_prepare(const char *data, const char *destination);
struct wt_error *wt_shelf_put(const char *data, const struct wt_shelved *which, const struct wt_rollup *rollup,
                              bool unsent);
struct wt_error *wt_shelf_put_survey(const char *data, const char *run, const struct wt_survey *survey);
struct wt_error *wt_shelf_mark_all_unsent(const char *data);
struct wt_error *wt_shelf_each_unsent(const char *data, wt_shelf_visit *visit, void *context);
void wt_shelf_mark_sent(const char *data, const struct wt_shelved *which);
/* Deletes the days before the one that begins then, and the surveys of streams that are gone. */
struct wt_error *wt_shelf_expire(const char *data, uint64_t day_ns);

#endif
