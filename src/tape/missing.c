/* Each segment says how many events came before it. Those that were not found have been evicted or damaged. */
#include <inttypes.h>

#include "tape/reader_internal.h"

static uint64_t excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

static uint64_t events_through(const struct wt_segment *segment) {
    return segment->header.events_before + segment->events;
}

static void blame(struct wt_tape *tape, const struct wt_segment *previous, uint64_t missing) {
    if (!previous->damaged)
        wt_tape_add_problem(tape, "%s is truncated, or a segment after it is missing: %" PRIu64 " records are gone",
                            previous->path, missing);
    tape->streams.items[previous->stream].damaged = true;
}

/* Eviction takes whole segments, oldest first. A hole anywhere else is damage, but for a pushed stream, of which a
 * collector keeps what came before. */
static bool count_recorded(struct wt_tape *tape, const struct wt_segment_series *series) {
    struct wt_stream *stream = &tape->streams.items[series->first->stream];
    const bool pushed = wt_tape_label(tape, stream, "push");
    uint64_t accounted = 0;
    for (const struct wt_segment *segment = series->first; segment < series->end; segment++) {
        const uint64_t missing = segment->headless ? 0 : excess(segment->header.events_before, accounted);
        const bool hole = missing && segment > series->first && (!pushed || segment[-1].damaged);
        accounted += missing + segment->events;
        if (hole) blame(tape, segment - 1, missing);
        if (!wt_stream_add_loss(stream, hole ? tape->damaged_reason : tape->evicted_reason, missing)) return false;
    }
    return true;
}

/* Kept segments leave holes, so in a watched stream only a shortfall between neighbours is damage. */
static uint64_t find_shortfalls(struct wt_tape *tape, struct wt_segment *first, const struct wt_segment *end) {
    uint64_t damaged = 0;
    for (struct wt_segment *segment = first; segment + 1 < end; segment++) {
        struct wt_segment *next = segment + 1;
        if (next->headless) next->header.events_before = events_through(segment);
        if (segment->aged || segment->vanished || segment->headless ||
            segment->header.sequence + 1 != next->header.sequence)
            continue;
        const uint64_t missing = excess(next->header.events_before, events_through(segment));
        if (missing) blame(tape, segment, missing);
        damaged += missing;
    }
    return damaged;
}

static bool count_watched(struct wt_tape *tape, const struct wt_segment_series *series) {
    uint64_t damaged =
        find_shortfalls(tape, series->first, series->summaries) + find_shortfalls(tape, series->summaries, series->end);
    uint64_t stored = 0, counted = 0, unsummarized = 0;
    for (const struct wt_segment *segment = series->first; segment < series->end; segment++) {
        stored = wt_max(stored, events_through(segment));
        counted += segment->counted;
        unsummarized = wt_max(unsummarized, segment->mark.damaged);
    }
    damaged += unsummarized;
    uint64_t evicted = excess(stored, counted + damaged);
    /* The last segment of summaries has no neighbour to say how much it has lost. */
    if (series->summaries < series->end && series->end[-1].damaged) {
        const uint64_t unexplained = excess(evicted, series->summaries->header.events_before);
        damaged += unexplained;
        evicted -= unexplained;
    }
    struct wt_stream *stream = &tape->streams.items[series->first->stream];
    if (unsummarized) {
        wt_tape_add_problem(tape, "%s: %" PRIu64 " records were corrupted or truncated before they could be summarized",
                            series->end[-1].path, unsummarized);
        stream->damaged = true;
    }
    return wt_stream_add_loss(stream, tape->damaged_reason, damaged) &&
           wt_stream_add_loss(stream, tape->evicted_reason, evicted);
}

static uint64_t unbroken_since(const struct wt_stream *stream, const struct wt_segment_series *series) {
    uint64_t time_ns = stream->last_ns;
    for (size_t i = (size_t)(series->summaries - series->first); i-- > 0 && !series->first[i].vanished;) {
        const struct wt_segment *segment = &series->first[i];
        if (segment->header.sequence == 1) return 0;
        if (segment->begun_ns) time_ns = segment->begun_ns;
        if (i && segment[-1].header.sequence + 1 != segment->header.sequence) break;
    }
    return time_ns;
}

bool wt_tape_count_missing(struct wt_tape *tape, const struct wt_segment_series *series) {
    struct wt_stream *stream = &tape->streams.items[series->first->stream];
    stream->unbroken_ns = unbroken_since(stream, series);
    return (stream->watched ? count_watched : count_recorded)(tape, series);
}
