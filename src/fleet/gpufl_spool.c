#include "fleet/gpufl_spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "fleet/store.h"
#include "formats/gpufl_import.h"
#include "formats/import_scratch.h"
#include "tape/layout.h"

#define LOG "received.log.gz"
#define INDEX "index"
#define IMPORTED "imported"
/* The importer passes over the lines of older repeats. */
enum { RECENT_MEMBERS = 1024 };

struct entry {
    uint64_t hash, end;
};

struct spool {
    char folder[PATH_MAX];
    int index, log;
    uint64_t count; /* of entries */
    struct entry recent[RECENT_MEMBERS];
    size_t recent_count;
};

bool wt_gpufl_is_session_id(const char *id) { return wt_is_plain_name(id) && strlen(id) <= WT_GPUFL_MAX_ID_BYTES; }

static bool name_file(char path[PATH_MAX], const char *data, const char *id, const char *name) {
    return wt_path(path, "%s/" WT_GPUFL_SPOOL "/%s/%s", data, id, name);
}

static uint64_t end_of(const struct spool *spool) {
    return spool->recent_count ? spool->recent[spool->recent_count - 1].end : 0;
}

static int open_file(const struct spool *spool, const char *name) {
    char path[PATH_MAX];
    return wt_path(path, "%s/%s", spool->folder, name) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
}

/* Locks it, and cuts off what a collector that died had not acknowledged. Close it even if this fails. */
static bool open_spool(struct spool *spool, const char *data, const char *id) {
    struct stat index, log;
    spool->index = spool->log = -1;
    if (!wt_path(spool->folder, "%s/" WT_GPUFL_SPOOL "/%s", data, id) || !wt_make_directories(spool->folder) ||
        (spool->index = open_file(spool, INDEX)) < 0 || (spool->log = open_file(spool, LOG)) < 0 ||
        flock(spool->index, LOCK_EX) != 0 || fstat(spool->index, &index) != 0 || fstat(spool->log, &log) != 0)
        return false;
    errno = ESTALE; /* it has expired while this waited */
    if (!index.st_nlink) return false;
    spool->count = (uint64_t)index.st_size / sizeof(struct entry);
    spool->recent_count = wt_min(spool->count, RECENT_MEMBERS);
    if (!wt_read_at(spool->index, spool->recent, spool->recent_count * sizeof(struct entry),
                    (spool->count - spool->recent_count) * sizeof(struct entry)))
        return false;
    /* After a power cut, some file systems have an entry's room and not its bytes. */
    while (spool->recent_count && !end_of(spool)) spool->recent_count--, spool->count--;
    errno = EUCLEAN;
    return (uint64_t)log.st_size == end_of(spool) ||
           ((uint64_t)log.st_size > end_of(spool) && ftruncate(spool->log, (off_t)end_of(spool)) == 0);
}

static void close_spool(const struct spool *spool) {
    if (spool->log >= 0) close(spool->log);
    if (spool->index >= 0) close(spool->index);
}

static bool sync_names(const struct spool *spool) {
    char path[PATH_MAX];
    wt_path(path, "%s", spool->folder);
    for (int level = 0; level < 3; level++, wt_path_parent(path))
        if (!wt_sync_path(path)) return false;
    return true;
}

static bool append(const struct spool *spool, const void *member, size_t size, uint64_t hash) {
    /* The collector that wrote that entry may have died before it was durable. */
    for (size_t i = 0; hash && i < spool->recent_count; i++)
        if (spool->recent[i].hash == hash) return fdatasync(spool->index) == 0;
    const struct entry entry = {hash, end_of(spool) + size};
    const uint64_t place = spool->count * sizeof entry;
    if ((spool->count || sync_names(spool)) && wt_write_at(spool->log, member, size, end_of(spool)) &&
        fdatasync(spool->log) == 0 && wt_write_at(spool->index, &entry, sizeof entry, place) &&
        fdatasync(spool->index) == 0)
        return true;
    /* A second sync would succeed without writing, so a repeat must not find the entry. */
    const int cause = errno;
    if (ftruncate(spool->index, (off_t)place) == 0) errno = cause;
    return false;
}

struct wt_error *wt_gpufl_spool_add(const char *data, const char *id, const void *member, size_t size, uint64_t hash) {
    struct spool spool;
    struct wt_error *error = open_spool(&spool, data, id) && append(&spool, member, size, hash)
                                 ? NULL
                                 : wt_error_system("cannot store gpufl's session %s", id);
    close_spool(&spool);
    return error;
}

bool wt_gpufl_spool_is_ahead(const char *data, const char *id) {
    char path[PATH_MAX], text[32];
    struct stat index;
    uint64_t imported = 0;
    if (name_file(path, data, id, IMPORTED) && wt_read_file(path, text, sizeof text) > 0)
        wt_parse_integer(text, &imported);
    return name_file(path, data, id, INDEX) && stat(path, &index) == 0 &&
           (uint64_t)index.st_size / sizeof(struct entry) * sizeof(struct entry) > imported;
}

/* Keeps an import and the expiry apart, and comes before the index's lock. -1 if the session is gone. */
static int lock_folder(const char *data, const char *id) {
    char path[PATH_MAX];
    const int fd = name_file(path, data, id, ".") ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) flock(fd, LOCK_EX);
    return fd;
}

static bool is_older(const char *path, uint64_t oldest_ns) {
    struct stat status;
    return stat(path, &status) == 0 && wt_timespec_ns(status.st_mtim) < oldest_ns;
}

void wt_gpufl_spool_expire(const char *data, uint64_t oldest_ns) {
    char path[PATH_MAX];
    DIR *directory = wt_path(path, "%s/" WT_GPUFL_SPOOL, data) ? opendir(path) : NULL;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *id = entry->d_name;
        if (!wt_gpufl_is_session_id(id) || !name_file(path, data, id, INDEX) || !is_older(path, oldest_ns)) continue;
        const int folder = lock_folder(data, id), index = open(path, O_RDWR | O_CLOEXEC);
        if (index >= 0 && flock(index, LOCK_EX) == 0 && is_older(path, oldest_ns))
            wt_remove_folder(dirfd(directory), id);
        if (index >= 0) close(index);
        if (folder >= 0) close(folder);
    }
    if (directory) closedir(directory);
}

/* An import is a stream of one segment. */
static bool install_stream(const char *tape, const char *run, const char *name) {
    char from[PATH_MAX], to[PATH_MAX], new_segment[PATH_MAX], segment[PATH_MAX];
    if (!wt_path(from, "%s/%s", tape, name) || !wt_path(to, "%s/%s", run, name) ||
        !wt_path(new_segment, "%s/" WT_SEGMENT_FORMAT, from, UINT64_C(1)) ||
        !wt_path(segment, "%s/" WT_SEGMENT_FORMAT, to, UINT64_C(1)) || !wt_sync_path(new_segment))
        return false;
    if (access(to, F_OK) != 0) return wt_sync_path(from) && rename(from, to) == 0;
    return wt_stored_count_cut(to) && rename(new_segment, segment) == 0 && wt_stored_count_cut(to) && wt_sync_path(to);
}

struct wt_error *wt_gpufl_install(const char *tape, const char *data, const char *run) {
    char path[PATH_MAX];
    struct wt_stored_streams streams = {0};
    struct wt_error *error = wt_stored_list_streams(tape, &streams);
    if (!error) error = wt_stored_touch_run(data, run);
    bool done = !error && wt_stored_run_path(data, run, path);
    for (size_t i = 0; done && i < streams.count; i++) done = install_stream(tape, path, streams.items[i].name);
    if (!error && !(done && wt_sync_path(path))) error = wt_error_system("cannot write the run %s", run);
    free(streams.items);
    return error ? error : wt_stored_touch_run(data, run);
}

static struct wt_error *make_tape(const char *data, const char *id, const char *folder) {
    char log[PATH_MAX], run[WT_RUN_NAME_BYTES];
    wt_path(log, "%s/" LOG, folder);
    snprintf(run, sizeof run, "gpufl-%s", id);
    struct wt_import_result scratch = {0};
    struct wt_import_target target = {scratch.tape, folder, "to `warptape serve`", log, .strict = false};
    const struct wt_gpufl_files files = {{&(struct wt_gpufl_file){.path = log}, 1, 1}};
    struct wt_error *error = wt_import_scratch_create(&scratch, folder, ".import")
                                 ? wt_gpufl_import_upload(id, &files, &target)
                                 : wt_import_write_error(&target);
    if (!error) error = wt_gpufl_install(scratch.tape, data, run);
    wt_import_target_deinit(&target);
    wt_import_remove(&scratch);
    return error;
}

/* Senders go on meanwhile. If it meets half a member, the rest of that calls for another import. */
static struct wt_error *import(const char *data, const char *id) {
    struct spool spool;
    struct wt_error *error =
        open_spool(&spool, data, id) ? NULL : wt_error_system("cannot read gpufl's session %s", id);
    close_spool(&spool);
    if (error || (error = make_tape(data, id, spool.folder))) return error;
    char path[PATH_MAX], text[32];
    const int length = snprintf(text, sizeof text, "%" PRIu64, spool.count * sizeof(struct entry));
    return name_file(path, data, id, IMPORTED) && wt_replace_file(path, text, (size_t)length)
               ? NULL
               : wt_error_system("cannot write to %s", spool.folder);
}

struct wt_error *wt_gpufl_spool_import(const char *data, const char *id) {
    const int folder = lock_folder(data, id);
    struct wt_error *error = wt_gpufl_spool_is_ahead(data, id) ? import(data, id) : NULL;
    if (folder >= 0) close(folder);
    return error;
}
