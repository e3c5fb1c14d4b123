/* Which segments of a stream hold which times, and which periods have changed since they were rolled up.
 *
 * A survey is brought up to date from the headers of the new chunks alone. It is only a cache: without it, all
 * periods are rolled up again, to the same result.
 */
#ifndef WT_WAREHOUSE_SURVEY_H
#define WT_WAREHOUSE_SURVEY_H

#include "fleet/store.h"
#include "tape/reader.h"
#include "warehouse/columns.h"

struct wt_surveyed {
    uint64_t sequence;
    uint64_t bytes;             /* up to the end of its last whole chunk; of summaries, of the last mark */
    uint64_t first_ns, last_ns; /* the first and last period that it matters to; absent and 0 without any */
};

struct wt_survey {
    struct wt_stored_stream stream;
    char directory[PATH_MAX];
    uint64_t written_ns; /* when a segment last changed */
    bool changed;        /* since it was loaded */

    uint64_t cuts, latest_ns, ended;
    WT_ARRAY(struct wt_surveyed) segments; /* by sequence */
    WT_ARRAY(uint64_t) stale;              /* the starts of periods, oldest first */
};

/* Goes on from the survey in `file`, unless that is NULL, missing or damaged. Deinit also after an error. */
struct wt_error *wt_survey_take(struct wt_survey *survey, const char *recording, const struct wt_stored_stream *stream,
                                const char *file);
void wt_survey_deinit(struct wt_survey *survey);
/* What `file` should hold. */
void wt_survey_encode(const struct wt_survey *survey, struct wt_bytes *out);

/* Whether little more is to be expected of the period for now. */
bool wt_survey_is_settled(const struct wt_survey *survey, uint64_t period_ns);

/* Of the segments that there are. */
struct wt_opened {
    bool oldest, all;
};

/* Gives NULL if no segment matters to the period. */
struct wt_error *wt_survey_open_period(const struct wt_survey *survey, uint64_t period_ns, struct wt_tape **tape,
                                       struct wt_opened *opened);

#endif
