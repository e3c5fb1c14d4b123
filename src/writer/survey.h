/* Lists the segment files of a run's streams, going by their names and times alone. */
#ifndef WT_WRITER_SURVEY_H
#define WT_WRITER_SURVEY_H

#include "base/array.h"
#include "ring/ring.h"

enum wt_worth {
    WT_WORTH_ONLY_COPY, /* raw, and written after the stream's last summaries */
    WT_WORTH_AGED,      /* raw, and written before them */
    WT_WORTH_KEPT,
    WT_WORTH_SUMMARIES,
    WT_WORTH_COUNT
};

struct wt_surveyed {
    uint64_t stream, sequence, bytes, written_ns;
    enum wt_worth worth;
    bool newest; /* of its stream's raw segments */
    bool unsent; /* its stream is being pushed, and the collector lacks it */
    bool deleted;
};

/* Starts zeroed but for `destination`. The caller frees `segments`. */
struct wt_survey {
    const struct wt_destination *destination;
    bool raw_only;
    bool drops_streams;                    /* see wt_retention */
    WT_ARRAY(struct wt_surveyed) segments; /* each stream's in order of sequence */
    uint64_t bytes, own_bytes, bytes_by_worth[WT_WORTH_COUNT];
    uint64_t streams, other_active_streams, others_newest_bytes;
};

void wt_survey_stream(struct wt_survey *survey, uint64_t stream);
void wt_survey_run(struct wt_survey *survey);
/* Deletes one of its segments, and takes it off the totals. */
void wt_survey_delete(struct wt_survey *survey, struct wt_surveyed *segment);

#endif
