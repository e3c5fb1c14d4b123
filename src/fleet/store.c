#include "fleet/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/sums.h"
#include "tape/layout.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool wt_is_plain_name(const char *name) {
    const size_t length = strspn(name, PLAIN);
    return length && length < WT_RUN_NAME_BYTES && !name[length] && *name != '.' && *name != '-';
}

void wt_stored_run_name(const char *job, uint32_t run, uint64_t stream, char name[WT_RUN_NAME_BYTES]) {
    /* torchrun calls every job "none" that was given no id. */
    if (!*job || strcmp(job, "none") == 0) {
        if (run)
            snprintf(name, WT_RUN_NAME_BYTES, "run-" WT_RUN_FORMAT, run);
        else
            snprintf(name, WT_RUN_NAME_BYTES, "process-%016" PRIx64, stream);
    } else if (wt_is_plain_name(job)) {
        snprintf(name, WT_RUN_NAME_BYTES, "%s", job);
    } else {
        snprintf(name, WT_RUN_NAME_BYTES, "%.64s-%08" PRIx32, job, wt_checksum(job, strlen(job)));
        for (char *at = name; *at; at++)
            if (!strchr(PLAIN, *at) || (at == name && strchr(".-", *at))) *at = '_';
    }
}

bool wt_stored_run_path(const char *data, const char *name, char path[PATH_MAX]) {
    errno = EINVAL;
    return wt_is_plain_name(name) && wt_path(path, "%s/runs/%s", data, name);
}

bool wt_stored_stream_parse(const char *name, struct wt_stored_stream *stream) {
    char *rest;
    stream->run = (uint32_t)strtoul(name, &rest, 16);
    stream->id = *rest ? strtoull(rest + 1, NULL, 16) : 0;
    snprintf(stream->name, sizeof stream->name, WT_STREAM_FORMAT, stream->run, stream->id);
    return strcmp(stream->name, name) == 0;
}

/* `take` returns false when out of memory. */
static struct wt_error *list(const char *path, bool (*take)(void *list, int directory, const char *name), void *items) {
    DIR *directory = opendir(path);
    if (!directory) return errno == ENOENT || errno == ENOTDIR ? NULL : wt_error_system("cannot read %s", path);
    bool taken = true;
    for (const struct dirent *entry; taken && (entry = readdir(directory));)
        taken = take(items, dirfd(directory), entry->d_name);
    closedir(directory);
    return taken ? NULL : wt_error_no_memory();
}

static bool take_run(void *items, int directory, const char *name) {
    struct stat status;
    if (!wt_is_plain_name(name) || fstatat(directory, name, &status, 0) != 0 || !S_ISDIR(status.st_mode)) return true;
    struct wt_stored_run run = {.written_ns = wt_timespec_ns(status.st_mtim)};
    snprintf(run.name, sizeof run.name, "%s", name);
    return WT_PUSH((struct wt_stored_runs *)items, run);
}

static int compare_runs(const void *left, const void *right) {
    const struct wt_stored_run *a = left, *b = right;
    return a->written_ns != b->written_ns ? wt_descending(a->written_ns, b->written_ns) : strcmp(a->name, b->name);
}

struct wt_error *wt_stored_list_runs(const char *data, struct wt_stored_runs *runs) {
    char path[PATH_MAX];
    runs->count = 0;
    if (!wt_path(path, "%s/runs", data) || access(path, F_OK) != 0)
        return wt_error_new(WT_ERROR_SYSTEM, "cannot read %s/runs: %m; name the directory of `warptape serve`", data);
    struct wt_error *error = list(path, take_run, runs);
    WT_SORT(runs, compare_runs);
    return error;
}

static bool take_stream(void *items, int directory WT_UNUSED, const char *name) {
    struct wt_stored_stream stream;
    return !wt_stored_stream_parse(name, &stream) || WT_PUSH((struct wt_stored_streams *)items, stream);
}

static int compare_streams(const void *left, const void *right) {
    const struct wt_stored_stream *a = left, *b = right;
    return strcmp(a->name, b->name);
}

struct wt_error *wt_stored_list_streams(const char *recording, struct wt_stored_streams *streams) {
    streams->count = 0;
    struct wt_error *error = list(recording, take_stream, streams);
    WT_SORT(streams, compare_streams);
    return error;
}

static bool take_segment(void *items, int directory, const char *name) {
    char proper[32];
    struct stat status;
    const uint64_t sequence = strtoull(name, NULL, 10);
    snprintf(proper, sizeof proper, WT_SEGMENT_FORMAT, sequence);
    return strcmp(name, proper) != 0 || fstatat(directory, name, &status, 0) != 0 ||
           WT_PUSH((struct wt_stored_segments *)items,
                   (struct wt_stored_segment){sequence, (uint64_t)status.st_size, wt_timespec_ns(status.st_mtim)});
}

static int compare_segments(const void *left, const void *right) {
    const struct wt_stored_segment *a = left, *b = right;
    return wt_ascending(a->sequence, b->sequence);
}

struct wt_error *wt_stored_list_segments(const char *stream_directory, struct wt_stored_segments *segments) {
    segments->count = 0;
    struct wt_error *error = list(stream_directory, take_segment, segments);
    WT_SORT(segments, compare_segments);
    return error;
}

/* The file's size is the count, so that raising it is one step. */
uint64_t wt_stored_cuts(const char *stream_directory) {
    char path[PATH_MAX];
    struct stat status;
    return wt_path(path, "%s/" WT_CUTS_FILE, stream_directory) && stat(path, &status) == 0 ? (uint64_t)status.st_size
                                                                                           : 0;
}

bool wt_stored_count_cut(const char *stream_directory) {
    char path[PATH_MAX];
    const int fd = wt_path(path, "%s/" WT_CUTS_FILE, stream_directory)
                       ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)
                       : -1;
    const bool counted = fd >= 0 && write(fd, "\n", 1) == 1 && fsync(fd) == 0 && wt_sync_path(stream_directory);
    if (fd >= 0) close(fd);
    return counted;
}

bool wt_sync_path(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    const bool synced = fsync(fd) == 0;
    const int cause = errno;
    close(fd);
    errno = cause;
    return synced;
}

struct wt_error *wt_stored_touch_run(const char *data, const char *name) {
    char path[PATH_MAX];
    if (wt_stored_run_path(data, name, path)) {
        if (utimensat(AT_FDCWD, path, NULL, 0) == 0) return NULL;
        const bool made = wt_make_directories(path);
        wt_path_parent(path);
        if (made && wt_sync_path(path)) return NULL;
    }
    return wt_error_system("cannot write to %s/runs", data);
}
