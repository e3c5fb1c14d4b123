#include "writer/retention.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "tape/layout.h"

#define SMALLEST_SEGMENT_BYTES (8 * WT_KIB)
#define LARGEST_SEGMENT_BYTES (32 * WT_MIB)
/* A running stream is written to every second. */
#define ACTIVE_NS (10 * WT_SECOND)
enum { SEGMENTS_PER_STREAM = 16, SURVEY_EVERY_TIME_UP_TO = 64, SURVEY_REST_FACTOR = 50 };

struct segment {
    uint64_t stream, sequence, bytes, written_ns;
    bool newest;
};

struct survey {
    const struct wt_destination *destination;
    WT_ARRAY(struct segment) segments;
    uint64_t bytes, own_bytes, streams, other_active_streams;
};

static bool stream_path(const struct survey *survey, uint64_t stream, char path[PATH_MAX]) {
    return wt_path(path, "%s/" WT_STREAM_FORMAT, survey->destination->output, survey->destination->run, stream);
}

static void survey_stream(struct survey *survey, uint64_t stream) {
    char path[PATH_MAX];
    DIR *directory = stream_path(survey, stream, path) ? opendir(path) : NULL;
    if (!directory) return;
    const size_t first = survey->segments.count;
    size_t newest = first;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (!wt_is_segment_name(entry->d_name) || fstatat(dirfd(directory), entry->d_name, &status, 0) != 0) continue;
        const struct segment segment = {stream, strtoull(entry->d_name, NULL, 10), (uint64_t)status.st_size,
                                        wt_timespec_ns(status.st_mtim), false};
        if (!WT_PUSH(&survey->segments, segment)) break;
        if (segment.sequence > survey->segments.items[newest].sequence) newest = survey->segments.count - 1;
        survey->bytes += segment.bytes;
        if (stream == survey->destination->stream) survey->own_bytes += segment.bytes;
    }
    closedir(directory);
    if (survey->segments.count == first) return;
    survey->segments.items[newest].newest = true;
    survey->streams++;
    survey->other_active_streams +=
        stream != survey->destination->stream && survey->segments.items[newest].written_ns + ACTIVE_NS > wt_wall_ns();
}

static void survey_run(struct survey *survey) {
    DIR *directory = opendir(survey->destination->output);
    if (!directory) return;
    char prefix[16];
    const size_t length = (size_t)snprintf(prefix, sizeof prefix, WT_RUN_FORMAT "-", survey->destination->run);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *end;
        if (strncmp(entry->d_name, prefix, length) != 0) continue;
        const uint64_t stream = strtoull(entry->d_name + length, &end, 16);
        if (!*end) survey_stream(survey, stream);
    }
    closedir(directory);
}

static int compare_age(const void *left, const void *right) {
    const struct segment *a = left, *b = right;
    if (a->written_ns != b->written_ns) return a->written_ns < b->written_ns ? -1 : 1;
    return a->sequence < b->sequence ? -1 : a->sequence > b->sequence;
}

static void evict(struct survey *survey, uint64_t budget) {
    if (!survey->segments.count) return;
    qsort(survey->segments.items, survey->segments.count, sizeof *survey->segments.items, compare_age);
    const uint64_t max_age_ns = survey->destination->max_age_ns, now_ns = wt_wall_ns();
    for (size_t i = 0; i < survey->segments.count; i++) {
        const struct segment *segment = &survey->segments.items[i];
        if (survey->bytes <= budget && !(max_age_ns && segment->written_ns + max_age_ns < now_ns)) break;
        char directory[PATH_MAX], path[PATH_MAX];
        if (segment->newest || !stream_path(survey, segment->stream, directory) ||
            !wt_path(path, "%s/" WT_SEGMENT_FORMAT, directory, segment->sequence) ||
            (unlink(path) != 0 && errno != ENOENT))
            continue;
        survey->bytes -= segment->bytes;
        if (segment->stream == survey->destination->stream) survey->own_bytes -= segment->bytes;
    }
}

void wt_retention_enforce(struct wt_retention *retention, const struct wt_destination *destination) {
    struct survey survey = {.destination = destination};
    const uint64_t start_ns = wt_monotonic_ns();
    if (start_ns < retention->next_survey_ns) {
        survey_stream(&survey, destination->stream);
        evict(&survey, retention->own_allowance);
    } else {
        survey_run(&survey);
        const uint64_t writers = survey.other_active_streams + 1, share = destination->max_bytes / writers;
        retention->segment_bytes =
            wt_min(wt_max(share / SEGMENTS_PER_STREAM, SMALLEST_SEGMENT_BYTES), LARGEST_SEGMENT_BYTES);
        /* Each writer may fill a segment, and overshoot it, before it looks again. */
        const uint64_t budget =
            destination->max_bytes - wt_min(2 * writers * retention->segment_bytes, destination->max_bytes / 2);
        evict(&survey, budget);
        retention->own_allowance = survey.own_bytes + (budget - wt_min(budget, survey.bytes)) / writers;
        const uint64_t end_ns = wt_monotonic_ns();
        if (survey.streams > SURVEY_EVERY_TIME_UP_TO)
            retention->next_survey_ns = end_ns + SURVEY_REST_FACTOR * (end_ns - start_ns);
    }
    free(survey.segments.items);
}
