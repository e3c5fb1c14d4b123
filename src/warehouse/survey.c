#include "warehouse/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/pass.h"
#include "base/cursor.h"
#include "base/files.h"
#include "tape/decode.h"

/* A row reaches the tape well within this of its end. */
#define LATENESS_NS (10 * WT_SECOND)
#define QUIET_NS (30 * WT_SECOND)

/* Raise it when rollups change, so that they are made again. */
enum { EDITION = 1 };

#define SAMPLED_KINDS                                                                                                  \
    (WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_GPU_PROCESS) | WT_KIND_BIT(WT_KIND_MEASUREMENT))
#define ROLLED_KINDS                                                                                                   \
    (WT_WORK_KINDS | WT_KIND_BIT(WT_KIND_OPERATION) | WT_KIND_BIT(WT_KIND_MARK) | WT_KIND_BIT(WT_KIND_RANGE) |         \
     WT_KIND_BIT(WT_KIND_SUMMARY) | SAMPLED_KINDS)

/* ---- On disk: integers of 8 bytes, and their checksum ---- */

void wt_survey_encode(const struct wt_survey *survey, struct wt_bytes *out) {
    const uint64_t head[] = {EDITION,       survey->cuts,           survey->latest_ns,
                             survey->ended, survey->segments.count, survey->stale.count};
    wt_bytes_clear(out);
    for (size_t i = 0; i < WT_COUNT(head); i++) wt_bytes_integer(out, head[i], 8);
    for (size_t i = 0; i < survey->segments.count; i++) {
        const struct wt_surveyed *segment = &survey->segments.items[i];
        const uint64_t values[] = {segment->sequence, segment->bytes, segment->first_ns, segment->last_ns};
        for (size_t value = 0; value < WT_COUNT(values); value++) wt_bytes_integer(out, values[value], 8);
    }
    for (size_t i = 0; i < survey->stale.count; i++) wt_bytes_integer(out, survey->stale.items[i], 8);
    if (!out->failed) wt_bytes_integer(out, wt_checksum(out->items, out->count), 4);
}

static bool decode(struct wt_survey *survey, const struct wt_bytes *bytes) {
    struct wt_cursor in = wt_cursor_over(bytes->items, bytes->count);
    if (wt_cursor_integer(&in, 8) != EDITION) return false;
    survey->cuts = wt_cursor_integer(&in, 8);
    survey->latest_ns = wt_cursor_integer(&in, 8);
    survey->ended = wt_cursor_integer(&in, 8);
    const uint64_t segments = wt_cursor_integer(&in, 8), stale = wt_cursor_integer(&in, 8);
    for (uint64_t i = 0; i < segments && !in.failed; i++) {
        uint64_t values[4];
        for (size_t value = 0; value < WT_COUNT(values); value++) values[value] = wt_cursor_integer(&in, 8);
        if (!WT_PUSH(&survey->segments, (struct wt_surveyed){values[0], values[1], values[2], values[3]})) return false;
    }
    for (uint64_t i = 0; i < stale && !in.failed; i++)
        if (!WT_PUSH(&survey->stale, wt_cursor_integer(&in, 8))) return false;
    return in.left == 4 && wt_cursor_integer(&in, 4) == wt_checksum(bytes->items, bytes->count - 4);
}

static void load(struct wt_survey *survey, const char *file) {
    struct wt_bytes bytes = {0};
    if (!wt_read_whole(file, &bytes) || !decode(survey, &bytes))
        survey->cuts = survey->latest_ns = survey->ended = survey->segments.count = survey->stale.count = 0;
    free(bytes.items);
}

/* ---- Walking the new chunks ---- */

struct walk {
    struct wt_survey *survey;
    struct wt_surveyed *segment;
    int fd;
    struct wt_decoder decoder;
    struct wt_bytes payload;
    bool failed; /* memory ran out */
};

static bool make_stale(struct wt_survey *survey, uint64_t period_ns) {
    size_t place = survey->stale.count;
    while (place && survey->stale.items[place - 1] > period_ns) place--;
    if (place && survey->stale.items[place - 1] == period_ns) return true;
    if (!WT_PUSH(&survey->stale, period_ns)) return false;
    uint64_t *at = survey->stale.items + place;
    memmove(at + 1, at, (survey->stale.count - 1 - place) * sizeof *at);
    *at = period_ns;
    return true;
}

static void note_time(struct walk *walk, uint64_t time_ns) {
    if (time_ns >= WT_LAST_PERIOD_NS) return;
    const uint64_t period_ns = wt_period_of(time_ns);
    walk->segment->first_ns = wt_min(walk->segment->first_ns, period_ns);
    walk->segment->last_ns = wt_max(walk->segment->last_ns, period_ns);
    walk->failed |= !make_stale(walk->survey, period_ns);
}

/* The time up to the next sample is measured from this one. */
static void note_row(struct walk *walk, enum wt_kind kind, uint64_t time_ns) {
    if (time_ns >= WT_LAST_PERIOD_NS) return;
    note_time(walk, time_ns);
    if (SAMPLED_KINDS & WT_KIND_BIT(kind)) note_time(walk, time_ns + WT_MAX_SAMPLE_GAP_NS);
    walk->survey->latest_ns = wt_max(walk->survey->latest_ns, time_ns);
}

/* A measurement holds the job up in every period that it lasts into. */
static void note_hold(struct walk *walk, uint64_t start_ns, uint64_t duration_ns) {
    if (start_ns >= WT_LAST_PERIOD_NS || duration_ns > INT64_MAX) return;
    const uint64_t end_ns = start_ns + wt_min(duration_ns, WT_DAY_NS);
    for (uint64_t time_ns = start_ns; time_ns < end_ns; time_ns += WT_PERIOD_NS) note_time(walk, time_ns);
    note_row(walk, WT_KIND_MEASUREMENT, end_ns);
}

/* One long range makes a chunk span hours, of which nearly all are unchanged. A rollup will count any damage. */
static void note_rows(struct walk *walk, const struct wt_chunk_header *header, uint64_t offset) {
    struct wt_chunk chunk = {0};
    wt_bytes_clear(&walk->payload);
    uint8_t *payload = wt_bytes_extend(&walk->payload, (size_t)header->packed_bytes + 1);
    walk->failed |= !payload;
    if (!payload || !wt_read_at(walk->fd, payload, header->packed_bytes, offset + WT_CHUNK_HEADER_BYTES)) return;
    struct wt_error *error = wt_decode_chunk(&walk->decoder, header, payload, NULL, &chunk);
    const size_t width = wt_schema_of(header->kind)->width;
    for (size_t i = 0; !error && i < chunk.count; i++) {
        const uint64_t *row = (const uint64_t *)chunk.rows + i * width;
        if (header->kind == WT_KIND_MEASUREMENT) note_hold(walk, row[0], row[1]);
        /* The end of an epoch is not worth rolling up its first period again. */
        if (header->kind != WT_KIND_RANGE || row[1] <= WT_PERIOD_NS) note_row(walk, header->kind, row[0]);
    }
    walk->failed |= error && error->code == WT_ERROR_NO_MEMORY;
    wt_error_free(error);
}

static void note_chunk(struct walk *walk, const struct wt_chunk_header *header, uint64_t offset) {
    if (header->kind == WT_KIND_END) walk->survey->ended = true;
    if (header->kind == WT_KIND_LOSS && walk->survey->latest_ns) note_time(walk, walk->survey->latest_ns);
    if (!wt_schema_of(header->kind) || !(ROLLED_KINDS & WT_KIND_BIT(header->kind))) return;
    if (header->last_ns - header->first_ns > WT_MAX_SAMPLE_GAP_NS) {
        note_rows(walk, header, offset);
    } else {
        note_row(walk, header->kind, header->first_ns);
        note_row(walk, header->kind, header->last_ns);
    }
}

/* Returns where the last chunk that counts ends. Summaries count only once a mark follows them. */
static uint64_t walk_chunks(struct walk *walk, uint64_t size, bool noting) {
    const bool summaries = wt_is_summary_sequence(walk->segment->sequence);
    uint64_t counted = walk->segment->bytes;
    uint8_t bytes[WT_CHUNK_HEADER_BYTES];
    for (uint64_t offset = counted;
         offset + sizeof bytes <= size && wt_read_at(walk->fd, bytes, sizeof bytes, offset);) {
        struct wt_chunk_header header;
        if (!wt_chunk_header_decode(bytes, &header)) {
            offset = wt_find_next_chunk(walk->fd, offset + 1, size);
            continue;
        }
        const uint64_t end = offset + sizeof bytes + header.packed_bytes;
        if (end > size) break;
        if (noting) note_chunk(walk, &header, offset);
        if (!summaries || header.kind == WT_KIND_SUMMARIZED) counted = end;
        offset = end;
    }
    return counted;
}

static bool segment_path(const struct wt_survey *survey, uint64_t sequence, char path[PATH_MAX]) {
    return wt_path(path, "%s/" WT_SEGMENT_FORMAT, survey->directory, sequence);
}

static struct wt_error *walk_segment(struct walk *walk, uint64_t size) {
    char path[PATH_MAX];
    if (size <= walk->segment->bytes) return NULL;
    if (!segment_path(walk->survey, walk->segment->sequence, path) ||
        (walk->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return errno == ENOENT ? NULL : wt_error_system("cannot read %s", path);
    if (wt_is_summary_sequence(walk->segment->sequence)) size = walk_chunks(walk, size, false);
    const uint64_t counted = walk_chunks(walk, size, true);
    close(walk->fd);
    walk->survey->changed |= counted != walk->segment->bytes;
    walk->segment->bytes = counted;
    return walk->failed ? wt_error_no_memory() : NULL;
}

/* What was taken back may have been all that its period had. */
static bool start_over(struct wt_survey *survey, uint64_t cuts) {
    const uint64_t latest_ns = wt_period_of(survey->latest_ns);
    survey->cuts = cuts;
    survey->ended = survey->latest_ns = survey->segments.count = 0;
    survey->changed = true;
    return !latest_ns || (make_stale(survey, latest_ns - WT_PERIOD_NS) && make_stale(survey, latest_ns));
}

/* Leaves the survey with the segments that there are, and with what it knew of them. */
static bool follow(struct wt_survey *survey, const struct wt_stored_segments *found) {
    __typeof__(survey->segments) known = survey->segments;
    survey->segments = (__typeof__(known)){0};
    bool done = true;
    for (size_t i = 0, old = 0; done && i < found->count; i++) {
        struct wt_surveyed segment = {found->items[i].sequence, WT_SEGMENT_HEADER_BYTES, WT_ABSENT, 0};
        while (old < known.count && known.items[old].sequence < segment.sequence) old++;
        if (old < known.count && known.items[old].sequence == segment.sequence &&
            known.items[old].bytes <= found->items[i].bytes)
            segment = known.items[old];
        survey->written_ns = wt_max(survey->written_ns, found->items[i].written_ns);
        done = WT_PUSH(&survey->segments, segment);
    }
    free(known.items);
    return done;
}

struct wt_error *wt_survey_take(struct wt_survey *survey, const char *recording, const struct wt_stored_stream *stream,
                                const char *file) {
    *survey = (struct wt_survey){.stream = *stream};
    if (!wt_path(survey->directory, "%s/%s", recording, stream->name))
        return wt_error_system("cannot read %s", recording);
    if (file) load(survey, file);
    const uint64_t cuts = wt_stored_cuts(survey->directory);
    if (cuts != survey->cuts && !start_over(survey, cuts)) return wt_error_no_memory();
    struct wt_stored_segments found = {0};
    struct walk walk = {.survey = survey};
    struct wt_error *error = wt_stored_list_segments(survey->directory, &found);
    if (!error && !follow(survey, &found)) error = wt_error_no_memory();
    for (size_t i = 0; !error && i < found.count; i++) {
        walk.segment = &survey->segments.items[i];
        error = walk_segment(&walk, found.items[i].bytes);
    }
    wt_decoder_deinit(&walk.decoder);
    free(walk.payload.items);
    free(found.items);
    return error;
}

void wt_survey_deinit(struct wt_survey *survey) {
    free(survey->segments.items);
    free(survey->stale.items);
}

bool wt_survey_is_settled(const struct wt_survey *survey, uint64_t period_ns) {
    return survey->ended || period_ns + WT_PERIOD_NS + LATENESS_NS <= survey->latest_ns ||
           survey->written_ns + QUIET_NS <= wt_wall_ns();
}

/* ---- Opening a period ---- */

struct parts {
    struct wt_tape_part *items;
    size_t count, capacity;
    uint64_t bytes;
    bool has_oldest;
};

/* Also the segments between those that matter, since a reader takes a hole for damage; and the one before a real
 * hole, so that it is counted. */
static bool list_series(const struct wt_survey *survey, uint64_t period_ns, bool summaries, struct parts *parts) {
    size_t first = SIZE_MAX, last = 0;
    for (size_t i = 0; i < survey->segments.count; i++) {
        const struct wt_surveyed *segment = &survey->segments.items[i];
        if (wt_is_summary_sequence(segment->sequence) != summaries) continue;
        if (segment->first_ns > period_ns || segment->last_ns < period_ns) continue;
        first = wt_min(first, i);
        last = i;
    }
    if (first > last) return true;
    const struct wt_surveyed *start = &survey->segments.items[first];
    if (!summaries && first && start[-1].sequence + 1 != start->sequence) first--;
    parts->has_oldest |= !first;
    for (size_t i = first; i <= last; i++) {
        const struct wt_surveyed *segment = &survey->segments.items[i];
        char path[PATH_MAX];
        if (segment->bytes == WT_SEGMENT_HEADER_BYTES) continue;
        if (!segment_path(survey, segment->sequence, path) ||
            !WT_PUSH(parts, (struct wt_tape_part){NULL, segment->bytes}) ||
            !(parts->items[parts->count - 1].path = strdup(path)))
            return false;
        parts->bytes += segment->bytes;
    }
    return true;
}

/* The reader goes on without a segment that it cannot open, but a rollup made so would stay short for good. */
static struct wt_error *check_whole(const struct wt_survey *survey, const struct wt_tape *tape, uint64_t bytes) {
    for (size_t i = 0; i < wt_tape_stream_count(tape); i++) bytes -= wt_tape_stream(tape, i)->bytes;
    if (!bytes) return NULL;
    if (wt_tape_problem_count(tape)) return wt_error_new(WT_ERROR_SYSTEM, "%s", wt_tape_problem(tape, 0));
    return wt_error_new(WT_ERROR_STATE, "%s lost a segment while it was being read", survey->directory);
}

struct wt_error *wt_survey_open_period(const struct wt_survey *survey, uint64_t period_ns, struct wt_tape **tape,
                                       struct wt_opened *opened) {
    struct parts parts = {0};
    struct wt_error *error = NULL;
    *tape = NULL;
    if (!list_series(survey, period_ns, false, &parts) || !list_series(survey, period_ns, true, &parts))
        error = wt_error_no_memory();
    *opened = (struct wt_opened){parts.has_oldest, parts.count == survey->segments.count};
    if (!error && parts.count) error = wt_tape_open_parts(parts.items, parts.count, tape);
    if (*tape && (error = check_whole(survey, *tape, parts.bytes))) {
        wt_tape_close(*tape);
        *tape = NULL;
    }
    for (size_t i = 0; i < parts.count; i++) free(parts.items[i].path);
    free(parts.items);
    return error;
}
