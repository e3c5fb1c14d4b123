#include "writer/retention.h"

#include <stdlib.h>

#include "writer/survey.h"

#define SMALLEST_SEGMENT_BYTES (8 * WT_KIB)
#define LARGEST_SEGMENT_BYTES (32 * WT_MIB)
#define LARGEST_LAST_SEGMENT_BYTES (256 * WT_KIB)
enum { SEGMENTS_PER_STREAM = 16, MANY_STREAMS = 64, MANY_SEGMENTS = 2048, SURVEY_REST_FACTOR = 50 };

/* What goes, in this order and oldest first, while the run is too large; and the share of the budget that it keeps. */
static const struct round {
    enum wt_worth worth;
    uint64_t percent;
} rounds[] = {
    {WT_WORTH_AGED, 25}, {WT_WORTH_SUMMARIES, 25}, {WT_WORTH_ONLY_COPY, 25}, {WT_WORTH_KEPT, 50},
    {WT_WORTH_AGED, 0},  {WT_WORTH_ONLY_COPY, 0},  {WT_WORTH_KEPT, 0},       {WT_WORTH_SUMMARIES, 0},
};

/* Before those, while segments wait to be pushed: of the ones that do not. The last is not for a watched run, whose
 * summaries would stand for the segment without holding it. */
static const struct round rounds_of_sent[] = {
    {WT_WORTH_AGED, 0}, {WT_WORTH_SUMMARIES, 25}, {WT_WORTH_KEPT, 50}, {WT_WORTH_ONLY_COPY, 0}};

static int compare_age(const void *left, const void *right) {
    const struct wt_surveyed *a = left, *b = right;
    if (a->written_ns != b->written_ns) return a->written_ns < b->written_ns ? -1 : 1;
    return a->sequence < b->sequence ? -1 : a->sequence > b->sequence;
}

static uint64_t bytes_in_share(const struct wt_survey *survey, enum wt_worth worth) {
    const uint64_t *bytes = survey->bytes_by_worth;
    return worth == WT_WORTH_AGED ? bytes[WT_WORTH_AGED] + bytes[WT_WORTH_ONLY_COPY] : bytes[worth];
}

static void evict_in(struct wt_survey *survey, uint64_t budget, const struct round *round, bool spare_unsent) {
    struct wt_surveyed *first = survey->segments.items, *end = first + survey->segments.count;
    for (struct wt_surveyed *segment = first; segment < end && survey->bytes > budget; segment++) {
        if (segment->worth != round->worth || segment->newest || segment->deleted || (spare_unsent && segment->unsent))
            continue;
        if (round->percent && bytes_in_share(survey, segment->worth) <= budget / 100 * round->percent) break;
        wt_survey_delete(survey, segment);
    }
}

static void evict(struct wt_survey *survey, uint64_t budget) {
    if (!survey->segments.count) return;
    struct wt_surveyed *first = survey->segments.items, *end = first + survey->segments.count;
    qsort(first, survey->segments.count, sizeof *first, compare_age);
    const uint64_t max_age_ns = survey->destination->max_age_ns, now_ns = wt_wall_ns();
    bool waiting = false;
    for (struct wt_surveyed *segment = first; segment < end; segment++) {
        if (segment->newest) continue;
        waiting |= segment->unsent;
        if (max_age_ns && !segment->unsent && segment->written_ns + max_age_ns < now_ns)
            wt_survey_delete(survey, segment);
    }
    const size_t first_rounds = WT_COUNT(rounds_of_sent) - (survey->destination->history_bytes != 0);
    for (size_t i = 0; waiting && i < first_rounds; i++) evict_in(survey, budget, &rounds_of_sent[i], true);
    for (size_t i = 0; i < WT_COUNT(rounds); i++) evict_in(survey, budget, &rounds[i], false);
}

void wt_retention_enforce(struct wt_retention *retention, const struct wt_destination *destination) {
    struct wt_survey survey = {.destination = destination, .drops_streams = retention->drops_streams};
    const uint64_t start_ns = wt_monotonic_ns();
    if (start_ns < retention->next_survey_ns) {
        wt_survey_stream(&survey, destination->stream);
        evict(&survey, retention->own_allowance);
    } else {
        wt_survey_run(&survey);
        const uint64_t writers = survey.other_active_streams + 1, share = destination->max_bytes / writers;
        retention->segment_bytes =
            wt_min(wt_max(share / SEGMENTS_PER_STREAM, SMALLEST_SEGMENT_BYTES), LARGEST_SEGMENT_BYTES);
        /* A job whose workers come and go must not have its budget taken by those that have ended. */
        retention->last_segment_bytes =
            survey.others_newest_bytes > destination->max_bytes / 8 ? 0 : LARGEST_LAST_SEGMENT_BYTES;
        /* Each writer may fill a segment, and overshoot it, before it looks again. */
        const uint64_t budget =
            destination->max_bytes - wt_min(2 * writers * retention->segment_bytes, destination->max_bytes / 2);
        evict(&survey, budget);
        retention->own_allowance = survey.own_bytes + (budget - wt_min(budget, survey.bytes)) / writers;
        const uint64_t end_ns = wt_monotonic_ns();
        if (survey.streams > MANY_STREAMS || survey.segments.count > MANY_SEGMENTS)
            retention->next_survey_ns = end_ns + SURVEY_REST_FACTOR * (end_ns - start_ns);
    }
    free(survey.segments.items);
}
