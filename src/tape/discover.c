#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/sums.h"
#include "tape/reader_internal.h"

#define PIN_WITHIN_NS (600 * WT_SECOND)

/* Where a segment's header is damaged, its directory and name still say where it belongs. */
static void guess_header(const char *path, struct wt_segment_header *header) {
    char directory[PATH_MAX];
    wt_path(directory, "%s", path);
    wt_path_parent(directory);
    char *rest;
    *header = (struct wt_segment_header){.sequence = strtoull(basename(path), NULL, 10)};
    header->run = (uint32_t)strtoul(basename(directory), &rest, 16);
    header->stream = *rest == '-' ? strtoull(rest + 1, NULL, 16) : wt_hash_bytes(directory, strlen(directory));
}

/* Reads the header. Returns false, with a problem listed, for a file that holds nothing for this release. */
static bool examine(struct wt_tape *tape, const char *path, int fd, struct wt_segment *segment) {
    uint8_t bytes[WT_SEGMENT_HEADER_BYTES];
    struct stat status = {0};
    const bool read = fd >= 0 && fstat(fd, &status) == 0 && wt_read_at(fd, bytes, sizeof bytes, 0);
    const int cause = errno;
    const uint64_t now_ns = wt_wall_ns();
    segment->idle_ns = now_ns - wt_min(now_ns, wt_timespec_ns(status.st_mtim));
    if (!read) {
        segment->stub = cause == ENODATA && wt_is_segment_name(basename(path));
        if (segment->stub)
            guess_header(path, &segment->header);
        else if (cause == ENODATA)
            wt_tape_add_problem(tape, "%s is not a warptape segment", path);
        else if (cause != ENOENT && cause != ESTALE) /* which is a live recording evicting it */
            wt_tape_add_problem(tape, "%s: %s", path, strerror(cause));
        return segment->stub;
    }
    /* The first append may have come between the two calls. */
    segment->bytes = wt_max((uint64_t)status.st_size, sizeof bytes);
    const enum wt_segment_verdict verdict = wt_segment_header_decode(bytes, &segment->header);
    if (verdict == WT_SEGMENT_NEWER) {
        tape->newer = true;
        wt_tape_add_problem(tape,
                            "%s has format version %" PRIu32 ", newer than version %d that this release reads; "
                            "upgrade warptape",
                            path, segment->header.version, WT_FORMAT_VERSION);
        return false;
    }
    if (verdict == WT_SEGMENT_FOREIGN && !wt_is_segment_name(basename(path))) {
        wt_tape_add_problem(tape, "%s is not a warptape segment", path);
        return false;
    }
    if (verdict != WT_SEGMENT_GOOD) {
        wt_tape_add_problem(tape, "%s is corrupted: its header is %s", path,
                            verdict == WT_SEGMENT_FOREIGN ? "not that of a warptape segment" : "damaged");
        guess_header(path, &segment->header);
        segment->headless = segment->damaged = true;
    }
    return true;
}

static bool may_age_soon(const struct wt_segment *segment) {
    return segment->header.version == WT_WATCHED_VERSION && !wt_is_summary_sequence(segment->header.sequence) &&
           segment->idle_ns < PIN_WITHIN_NS;
}

static struct wt_error *add_segment(struct wt_tape *tape, const char *path) {
    struct wt_segment segment = {.pin = -1};
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool wanted = examine(tape, path, fd, &segment);
    if (wanted && may_age_soon(&segment) && tape->pins_left) {
        segment.pin = fd;
        tape->pins_left--;
    } else if (fd >= 0) {
        close(fd);
    }
    if (!wanted || ((segment.path = strdup(path)) && WT_PUSH(&tape->segments, segment))) return NULL;
    wt_segment_deinit(&segment);
    return wt_error_no_memory();
}

static uint64_t sequence_of(const struct dirent *entry) { return strtoull(entry->d_name, NULL, 10); }

static const struct dirent *next_in_series(DIR *directory, const char *prefix, bool summaries) {
    const struct dirent *entry;
    while ((entry = readdir(directory)))
        if (wt_is_segment_name(entry->d_name) && strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            wt_is_summary_sequence(sequence_of(entry)) == summaries)
            break;
    return entry;
}

static struct wt_error *add_series(struct wt_tape *tape, DIR *directory, const char *path, const char *prefix,
                                   bool summaries) {
    /* The newest is fixed first, so that all before it are listed, and are whole when their size is taken. */
    uint64_t newest = 0;
    rewinddir(directory);
    for (const struct dirent *entry; (entry = next_in_series(directory, prefix, summaries));)
        newest = wt_max(newest, sequence_of(entry));
    rewinddir(directory);
    struct wt_error *error = NULL;
    for (const struct dirent *entry; !error && (entry = next_in_series(directory, prefix, summaries));) {
        char child[PATH_MAX];
        if (sequence_of(entry) <= newest && wt_path(child, "%s/%s", path, entry->d_name))
            error = add_segment(tape, child);
    }
    return error;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level, from a recording into its streams */
static struct wt_error *add_directory(struct wt_tape *tape, const char *path, const char *prefix, bool descend) {
    DIR *directory = opendir(path);
    if (!directory && descend) return wt_error_system("cannot read %s", path);
    if (!directory) {
        if (errno != ENOTDIR && errno != ENOENT) wt_tape_add_problem(tape, "%s: %s", path, strerror(errno));
        return NULL;
    }
    /* In this order, so that a raw segment that ages meanwhile is found in the summaries. */
    struct wt_error *error = add_series(tape, directory, path, prefix, false);
    if (!error) error = add_series(tape, directory, path, prefix, true);
    rewinddir(directory);
    for (const struct dirent *entry; descend && !error && (entry = readdir(directory));) {
        char child[PATH_MAX];
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, prefix, strlen(prefix)) != 0) continue;
        if (!wt_is_segment_name(entry->d_name) && entry->d_type != DT_REG &&
            wt_path(child, "%s/%s", path, entry->d_name))
            error = add_directory(tape, child, "", false);
    }
    closedir(directory);
    return error;
}

static int compare_segments(const void *left, const void *right) {
    const struct wt_segment *a = left, *b = right;
    if (a->header.stream != b->header.stream) return wt_ascending(a->header.stream, b->header.stream);
    if (a->header.sequence != b->header.sequence) return wt_ascending(a->header.sequence, b->header.sequence);
    return wt_ascending(b->bytes, a->bytes);
}

/* A stream that was copied under a second name must not count twice. The longest copy comes first, and stays. */
static void drop_copies(struct wt_tape *tape) {
    size_t kept = 1;
    for (size_t i = 1; i < tape->segments.count; i++) {
        struct wt_segment *segment = &tape->segments.items[i], *last = &tape->segments.items[kept - 1];
        if (segment->header.stream == last->header.stream && segment->header.sequence == last->header.sequence)
            wt_segment_deinit(segment);
        else
            tape->segments.items[kept++] = *segment;
    }
    tape->segments.count = kept;
}

static bool is_watched_sibling(const struct wt_segment *other, const struct wt_segment *segment) {
    return other->header.stream == segment->header.stream && other->header.version == WT_WATCHED_VERSION;
}

/* A watched stream begins segments so often that a reader will meet one that has just been created. */
static void drop_stubs(struct wt_tape *tape) {
    size_t kept = 0;
    for (size_t i = 0; i < tape->segments.count; i++) {
        struct wt_segment *segment = &tape->segments.items[i];
        if (!segment->stub) {
            tape->segments.items[kept++] = *segment;
            continue;
        }
        const bool watched = (kept && is_watched_sibling(&tape->segments.items[kept - 1], segment)) ||
                             (i + 1 < tape->segments.count && is_watched_sibling(segment + 1, segment));
        if (!watched || segment->idle_ns >= WT_GROWING_NS)
            wt_tape_add_problem(tape, "%s is empty or truncated: it ends inside its header", segment->path);
        wt_segment_deinit(segment);
    }
    tape->segments.count = kept;
}

static void put_in_order(struct wt_tape *tape) {
    if (!tape->segments.count) return;
    qsort(tape->segments.items, tape->segments.count, sizeof *tape->segments.items, compare_segments);
    drop_copies(tape);
    drop_stubs(tape);
}

struct wt_error *wt_tape_discover(struct wt_tape *tape, const char *path, const uint32_t *run) {
    struct stat status;
    if (stat(path, &status) != 0)
        return wt_error_new(WT_ERROR_SYSTEM, "cannot read %s: %m; name the directory that `warptape record -o` wrote",
                            path);
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) tape->pins_left = descriptors.rlim_cur / 2;
    char prefix[16] = "";
    if (run) snprintf(prefix, sizeof prefix, WT_RUN_FORMAT "-", *run);
    struct wt_error *error =
        S_ISDIR(status.st_mode) ? add_directory(tape, path, prefix, true) : add_segment(tape, path);
    if (!error) put_in_order(tape);
    return error;
}

struct wt_error *wt_tape_discover_parts(struct wt_tape *tape, const struct wt_tape_part *parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const size_t place = tape->segments.count;
        struct wt_error *error = add_segment(tape, parts[i].path);
        if (error) return error;
        if (place < tape->segments.count)
            tape->segments.items[place].bytes = wt_min(tape->segments.items[place].bytes, parts[i].bytes);
    }
    put_in_order(tape);
    return NULL;
}
