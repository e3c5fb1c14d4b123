#include "writer/survey.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/sums.h"
#include "tape/layout.h"
#include "writer/sent.h"

/* A running stream is written to every second. */
#define ACTIVE_NS (10 * WT_SECOND)

static bool stream_path(const struct wt_survey *survey, uint64_t stream, char path[PATH_MAX]) {
    return wt_path(path, "%s/" WT_STREAM_FORMAT, survey->destination->output, survey->destination->run, stream);
}

static int compare_sequence(const void *left, const void *right) {
    const struct wt_surveyed *a = left, *b = right;
    return wt_ascending(a->sequence, b->sequence);
}

static void list_segments(struct wt_survey *survey, uint64_t stream, DIR *directory) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        const uint64_t sequence = strtoull(entry->d_name, NULL, 10);
        const bool summaries = wt_is_summary_sequence(sequence);
        if (!wt_is_segment_name(entry->d_name) || (summaries && survey->raw_only) ||
            fstatat(dirfd(directory), entry->d_name, &status, 0) != 0)
            continue;
        const struct wt_surveyed segment = {stream, sequence, (uint64_t)status.st_size, wt_timespec_ns(status.st_mtim),
                                            .worth = summaries ? WT_WORTH_SUMMARIES : WT_WORTH_ONLY_COPY};
        if (!WT_PUSH(&survey->segments, segment)) break;
    }
}

static void find_kept(struct wt_surveyed *segments, size_t count, DIR *directory) {
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *suffix;
        const struct wt_surveyed key = {.sequence = strtoull(entry->d_name, &suffix, 10)};
        if (strcmp(suffix, WT_KEEP_SUFFIX) != 0) continue;
        struct wt_surveyed *segment = bsearch(&key, segments, count, sizeof key, compare_sequence);
        if (segment) segment->worth = WT_WORTH_KEPT;
    }
}

static void find_unsent(struct wt_surveyed *segments, size_t count, const char *directory) {
    struct wt_sent sent;
    if (!wt_sent_read(directory, &sent)) return;
    for (size_t i = 0; i < count; i++)
        segments[i].unsent =
            segments[i].sequence >= (segments[i].worth == WT_WORTH_SUMMARIES ? sent.summaries : sent.raw);
}

static void add_up(struct wt_survey *survey, struct wt_surveyed *segments, size_t count) {
    const struct wt_surveyed *last = &segments[count - 1];
    const uint64_t summarized_ns = last->worth == WT_WORTH_SUMMARIES ? last->written_ns : 0;
    const bool own = last->stream == survey->destination->stream;
    struct wt_surveyed *newest = NULL;
    for (struct wt_surveyed *segment = segments; segment <= last; segment++) {
        if (segment->worth == WT_WORTH_ONLY_COPY && segment->written_ns <= summarized_ns)
            segment->worth = WT_WORTH_AGED;
        if (segment->worth != WT_WORTH_SUMMARIES) newest = segment;
        survey->bytes += segment->bytes;
        survey->bytes_by_worth[segment->worth] += segment->bytes;
        if (own) survey->own_bytes += segment->bytes;
    }
    survey->streams++;
    if (!newest) return;
    const bool active = !own && newest->written_ns + ACTIVE_NS > wt_wall_ns();
    newest->newest = own || active || !survey->drops_streams;
    survey->other_active_streams += active;
    if (!own && newest->newest) survey->others_newest_bytes += newest->bytes;
}

void wt_survey_stream(struct wt_survey *survey, uint64_t stream) {
    char path[PATH_MAX];
    DIR *directory = stream_path(survey, stream, path) ? opendir(path) : NULL;
    if (!directory) return;
    const size_t first = survey->segments.count;
    list_segments(survey, stream, directory);
    const size_t count = survey->segments.count - first;
    if (count) {
        struct wt_surveyed *segments = survey->segments.items + first;
        qsort(segments, count, sizeof *segments, compare_sequence);
        find_kept(segments, count, directory);
        find_unsent(segments, count, path);
        add_up(survey, segments, count);
    }
    closedir(directory);
}

void wt_survey_run(struct wt_survey *survey) {
    DIR *directory = opendir(survey->destination->output);
    if (!directory) return;
    char prefix[16];
    const size_t length = (size_t)snprintf(prefix, sizeof prefix, WT_RUN_FORMAT "-", survey->destination->run);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *end;
        if (strncmp(entry->d_name, prefix, length) != 0) continue;
        const uint64_t stream = strtoull(entry->d_name + length, &end, 16);
        if (!*end) wt_survey_stream(survey, stream);
    }
    closedir(directory);
}

static bool is_emptied(const struct wt_survey *survey, uint64_t stream) {
    for (size_t i = 0; i < survey->segments.count; i++)
        if (survey->segments.items[i].stream == stream && !survey->segments.items[i].deleted) return false;
    return true;
}

void wt_survey_delete(struct wt_survey *survey, struct wt_surveyed *segment) {
    char directory[PATH_MAX], path[PATH_MAX];
    if (!stream_path(survey, segment->stream, directory) ||
        !wt_path(path, "%s/" WT_SEGMENT_FORMAT, directory, segment->sequence) || (unlink(path) != 0 && errno != ENOENT))
        return;
    if (segment->worth == WT_WORTH_KEPT && wt_path(path, "%s/" WT_KEEP_FORMAT, directory, segment->sequence))
        unlink(path);
    segment->deleted = true;
    if (survey->drops_streams && segment->stream != survey->destination->stream &&
        is_emptied(survey, segment->stream)) {
        wt_sent_remove(directory);
        rmdir(directory);
    }
    survey->bytes -= segment->bytes;
    survey->bytes_by_worth[segment->worth] -= segment->bytes;
    if (segment->stream == survey->destination->stream) survey->own_bytes -= segment->bytes;
}
