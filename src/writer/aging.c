#include "writer/aging.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

#include "base/files.h"
#include "writer/survey.h"

/* The ring fills while we work. A step is several commits' worth of rows, so that aging still keeps up. */
enum { ROWS_PER_STEP = 1 << 14 };
/* What each costs, however small. */
enum { ROWS_PER_CHUNK = 8, ROWS_PER_SEGMENT = 1 << 11 };

static const struct wt_destination *destination_of(const struct wt_aging *aging) {
    return &aging->series.store.destination;
}

static void start_from_progress(struct wt_aging *aging, const struct wt_destination *destination) {
    wt_summary_series_init(&aging->series, destination, &aging->progress.summaries);
    aging->read = (struct wt_summarized){aging->progress.summarized, aging->progress.damaged};
    aging->unmarked_bytes = 0;
    aging->events_read = WT_ABSENT;
}

void wt_aging_init(struct wt_aging *aging, const struct wt_destination *destination,
                   const struct wt_aging_progress *progress) {
    *aging = (struct wt_aging){.progress = *progress, .open_sequence = progress->summarized + 1};
    start_from_progress(aging, destination);
}

static void stop_reading(struct wt_aging *aging) {
    if (aging->reading) wt_aging_source_close(&aging->source);
    aging->reading = false;
}

static void give_up(struct wt_aging *aging) {
    const struct wt_destination destination = *destination_of(aging);
    stop_reading(aging);
    wt_summary_series_deinit(&aging->series);
    start_from_progress(aging, &destination);
    aging->failed = true;
}

/* A reader counts the events of a segment that is gone, as evicted. */
static bool begin_segment(struct wt_aging *aging) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/" WT_SEGMENT_FORMAT, aging->series.store.directory, aging->read.sequence + 1)) return false;
    if (!(aging->reading = wt_aging_source_open(&aging->source, path))) {
        aging->events_read = WT_ABSENT;
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    }
    /* Only now does it show how many events the segment before has lost together with their chunk headers. */
    const uint64_t before = aging->source.events_before;
    if (before != WT_ABSENT && before > aging->events_read) aging->read.damaged += before - aging->events_read;
    aging->events_read = before;
    return true;
}

static void end_segment(struct wt_aging *aging) {
    aging->read.sequence++;
    if (!aging->reading) return;
    aging->read.damaged += aging->source.damaged;
    aging->unmarked_bytes += aging->source.bytes;
    if (aging->events_read != WT_ABSENT) aging->events_read += aging->source.events;
    stop_reading(aging);
    malloc_trim(0);
}

static bool mark(struct wt_aging *aging) {
    if (!wt_summary_series_mark(&aging->series, &aging->read, aging->retention.segment_bytes)) return false;
    aging->progress =
        (struct wt_aging_progress){aging->series.store.progress, aging->read.sequence, aging->read.damaged};
    aging->unmarked_bytes = 0;
    return true;
}

/* Segments that wait for their summaries must fit well within both limits. */
static bool mark_is_due(const struct wt_aging *aging) {
    const struct wt_destination *destination = destination_of(aging);
    return destination->max_age_ns || wt_summary_series_is_loaded(&aging->series) ||
           aging->unmarked_bytes >= wt_min(destination->history_bytes / 2, aging->retention.segment_bytes);
}

static bool has_work(const struct wt_aging *aging) {
    return !aging->failed && aging->read.sequence + 1 < aging->open_sequence;
}

/* False if memory or the disk ran out. */
static bool step(struct wt_aging *aging) {
    for (size_t rows = 0; rows < ROWS_PER_STEP && has_work(aging);) {
        if (!aging->reading && !begin_segment(aging)) return false;
        if (!aging->reading || wt_aging_source_is_done(&aging->source)) {
            end_segment(aging);
            if (mark_is_due(aging) && !mark(aging)) return false;
            rows += ROWS_PER_SEGMENT;
            continue;
        }
        struct wt_chunk chunk;
        if (!wt_aging_source_next(&aging->source, WT_SERIES_KINDS, &aging->series.names, &chunk) ||
            (chunk.count && !wt_summary_series_take(&aging->series, &chunk, aging->read.sequence + 1)))
            return false;
        rows += chunk.count + ROWS_PER_CHUNK;
    }
    return true;
}

static void trim(struct wt_aging *aging) {
    const struct wt_destination *destination = destination_of(aging);
    struct wt_survey survey = {.destination = destination, .raw_only = true};
    wt_survey_stream(&survey, destination->stream);
    /* The open segment counts as full. The one before it always stays, as the open one may hold next to nothing. */
    uint64_t bytes = wt_retention_raw_bytes(&aging->retention, destination);
    for (size_t i = survey.segments.count; i-- > 0;) {
        struct wt_surveyed *segment = &survey.segments.items[i];
        const bool kept = segment->worth == WT_WORTH_KEPT ||
                          (segment->sequence >= aging->kept_first && segment->sequence <= aging->kept_last);
        if (kept || segment->sequence >= aging->open_sequence) continue;
        bytes += segment->bytes;
        if (bytes > destination->history_bytes && segment->sequence <= aging->progress.summarized &&
            segment->sequence + 1 < aging->open_sequence && !segment->unsent)
            wt_survey_delete(&survey, segment);
    }
    free(survey.segments.items);
}

void wt_aging_trim(struct wt_aging *aging) {
    trim(aging);
    wt_retention_enforce(&aging->retention, destination_of(aging));
}

bool wt_aging_advance(struct wt_aging *aging, uint64_t open_sequence) {
    if (open_sequence > aging->open_sequence) {
        aging->open_sequence = open_sequence;
        aging->failed = false;
        if (!aging->retention.segment_bytes) wt_retention_enforce(&aging->retention, destination_of(aging));
        trim(aging);
    }
    const uint64_t summarized = aging->progress.summarized;
    if (!step(aging)) give_up(aging);
    return aging->progress.summarized != summarized;
}

/* No checkpoint will have these summaries, so they delete nothing. They are for when --max-size takes the segments. */
void wt_aging_deinit(struct wt_aging *aging) {
    bool sound = true;
    while (sound && has_work(aging)) sound = step(aging);
    if (!sound || (aging->read.sequence > aging->progress.summarized && !mark(aging))) give_up(aging);
    wt_summary_series_deinit(&aging->series);
}

static void write_marker(const struct wt_aging *aging, uint64_t sequence) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/" WT_KEEP_FORMAT, aging->series.store.directory, sequence)) return;
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0) close(fd);
}

void wt_aging_keep(struct wt_aging *aging, uint64_t first, uint64_t last) {
    first = wt_max(first, 1);
    if (first > last || (first >= aging->kept_first && last <= aging->kept_last)) return;
    const bool adjoins = aging->kept_last && first <= aging->kept_last + 1 && last + 1 >= aging->kept_first;
    aging->kept_first = adjoins ? wt_min(first, aging->kept_first) : first;
    aging->kept_last = adjoins ? wt_max(last, aging->kept_last) : last;

    struct wt_survey survey = {.destination = destination_of(aging), .raw_only = true};
    wt_survey_stream(&survey, survey.destination->stream);
    uint64_t newest = 0;
    for (size_t i = 0; i < survey.segments.count; i++) {
        newest = survey.segments.items[i].sequence;
        if (newest >= first && newest <= last && survey.segments.items[i].worth != WT_WORTH_KEPT)
            write_marker(aging, newest);
    }
    if (last > newest && wt_make_directories(aging->series.store.directory)) write_marker(aging, last);
    free(survey.segments.items);
}
