#include "writer/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/units.h"
#include "tape/layout.h"

enum { ESSENTIAL_BYTES = 32 << 10 };

bool wt_stream_directory(const struct wt_destination *destination, char path[PATH_MAX]) {
    return wt_path(path, "%.*s/" WT_STREAM_FORMAT, PATH_MAX, destination->output, destination->run,
                   destination->stream);
}

static bool segment_path(const struct wt_store *store, char path[PATH_MAX]) {
    return wt_path(path, "%s/" WT_SEGMENT_FORMAT, store->directory, store->progress.sequence);
}

/* Also gives back the room that was set aside past the end. */
static bool cut_to_progress(const struct wt_store *store) {
    return ftruncate(store->fd, (off_t)store->progress.segment_bytes) == 0;
}

void wt_store_deinit(struct wt_store *store) {
    char path[PATH_MAX];
    if (store->fd < 0) return;
    if (store->progress.segment_bytes)
        cut_to_progress(store);
    else if (segment_path(store, path))
        unlink(path);
    close(store->fd);
    store->fd = -1;
    store->spoilt = false;
}

void wt_store_next_segment(struct wt_store *store) {
    wt_store_deinit(store);
    store->progress.sequence += store->progress.segment_bytes > 0;
    store->progress.segment_bytes = 0;
}

void wt_store_init(struct wt_store *store, const struct wt_destination *destination,
                   const struct wt_stream_progress *progress) {
    *store = (struct wt_store){.destination = *destination, .progress = *progress, .fd = -1};
    wt_stream_directory(destination, store->directory);
    char path[PATH_MAX];
    if (!progress->sequence) {
        store->progress.sequence = 1;
        return;
    }
    if (segment_path(store, path)) store->fd = open(path, O_WRONLY | O_CLOEXEC);
    wt_store_next_segment(store);
    /* The earlier writer may have begun segments that its checkpoint does not know. */
    for (uint64_t sequence = store->progress.sequence;
         wt_path(path, "%s/" WT_SEGMENT_FORMAT, store->directory, sequence); sequence++)
        if (unlink(path) != 0 && sequence > store->progress.sequence) break;
}

struct wt_error *wt_check_reserve(const struct statvfs *volume, const char *owner, uint64_t asked, uint64_t size) {
    const uint64_t free_bytes = (uint64_t)volume->f_bavail * volume->f_frsize;
    const uint64_t reserve =
        asked != WT_ABSENT ? asked : wt_min(WT_GIB, (uint64_t)volume->f_blocks * volume->f_frsize / 20);
    if (!volume->f_blocks || free_bytes >= reserve + size) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "the disk of %s is too full, with %s free of the %s that --min-free keeps",
                        owner, wt_format_bytes(free_bytes).text, wt_format_bytes(reserve).text);
}

static struct wt_error *make_room(const struct wt_store *store, size_t size) {
    const struct wt_destination *to = &store->destination;
    struct statvfs volume;
    struct wt_error *error =
        fstatvfs(store->fd, &volume) == 0 ? wt_check_reserve(&volume, to->output, to->min_free_bytes, size) : NULL;
    if (error) return error;
    /* A file system that cannot set room aside is simply written to. */
    if (fallocate(store->fd, FALLOC_FL_KEEP_SIZE, (off_t)store->progress.segment_bytes,
                  (off_t)size + ESSENTIAL_BYTES) == 0 ||
        (errno != ENOSPC && errno != EDQUOT))
        return NULL;
    return wt_error_system("the disk of %s is full", store->destination.output);
}

void wt_store_begin_append(const struct wt_store *store, struct wt_bytes *bytes) {
    const struct wt_destination *destination = &store->destination;
    const struct wt_segment_header header = {destination->history_bytes ? WT_WATCHED_VERSION : WT_RECORDED_VERSION,
                                             destination->run, destination->stream, store->progress.sequence,
                                             store->progress.events};
    if (!store->progress.segment_bytes) wt_segment_header_encode(&header, bytes);
}

struct wt_error *wt_store_append(struct wt_store *store, const void *bytes, size_t size, bool essential) {
    char path[PATH_MAX];
    if (store->fd < 0 && (!wt_make_directories(store->directory) || !segment_path(store, path) ||
                          (store->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0))
        return wt_error_system("cannot write to %s", store->destination.output);
    struct wt_error *error = essential ? NULL : make_room(store, size);
    if (error) return error;
    if (wt_write_at(store->fd, bytes, size, store->progress.segment_bytes)) {
        store->progress.segment_bytes += size;
        return NULL;
    }
    store->spoilt = errno != ENOSPC && errno != EDQUOT;
    error = wt_error_system("cannot write to %s", store->destination.output);
    cut_to_progress(store);
    return error;
}

bool wt_store_is_unfit(const struct wt_store *store) {
    struct stat status;
    return store->spoilt || (store->fd >= 0 && fstat(store->fd, &status) == 0 && status.st_nlink == 0);
}
