#include "warehouse/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/files.h"
#include "base/units.h"
#include "json/tree.h"

#define MAX_LINE_BYTES WT_GIB
#define NAME_FORMAT "%" PRIu64 "-%s"

static bool rollup_path(const char *data, const struct wt_shelved *which, char path[PATH_MAX]) {
    return wt_path(path, "%s/rollups/%" PRIu64 "/" NAME_FORMAT, data, which->period_ns / WT_DAY_NS,
                   which->period_ns / WT_SECOND, which->stream.name);
}

static bool mark_path(const char *data, const struct wt_shelved *which, char path[PATH_MAX]) {
    return wt_path(path, "%s/rollups/unsent/" NAME_FORMAT, data, which->period_ns / WT_SECOND, which->stream.name);
}

bool wt_shelf_survey_path(const char *data, const char *run, const char *stream, char path[PATH_MAX]) {
    return wt_path(path, "%s/rollups/surveys/%s@%s", data, run, stream);
}

/* ---- Listing ---- */

struct listing {
    const char *data;
    uint64_t from_ns, to_ns;
    wt_shelf_visit *visit;
    void *context;
};

/* A folder that is missing is empty. */
static struct wt_error *each_entry(struct listing *listing, const char *folder,
                                   struct wt_error *(*take)(struct listing *listing, const char *name)) {
    char path[PATH_MAX];
    DIR *directory = wt_path(path, "%s/rollups/%s", listing->data, folder) ? opendir(path) : NULL;
    if (!directory) return errno == ENOENT ? NULL : wt_error_system("cannot read %s", path);
    struct wt_error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(directory));) error = take(listing, entry->d_name);
    closedir(directory);
    return error;
}

static struct wt_error *take_rollup(struct listing *listing, const char *name) {
    char *rest;
    struct wt_shelved which = {.period_ns = strtoull(name, &rest, 10) * WT_SECOND};
    if (*rest != '-' || !wt_stored_stream_parse(rest + 1, &which.stream)) return NULL;
    if (which.period_ns < listing->from_ns || which.period_ns >= listing->to_ns) return NULL;
    return listing->visit(listing->context, &which);
}

static struct wt_error *take_day(struct listing *listing, const char *name) {
    uint64_t day;
    if (!wt_parse_integer(name, &day) || day < listing->from_ns / WT_DAY_NS || day > listing->to_ns / WT_DAY_NS)
        return NULL;
    return each_entry(listing, name, take_rollup);
}

struct wt_error *wt_shelf_each(const char *data, uint64_t from_ns, uint64_t to_ns, wt_shelf_visit *visit,
                               void *context) {
    return each_entry(&(struct listing){data, from_ns, to_ns, visit, context}, "", take_day);
}

struct wt_error *wt_shelf_each_unsent(const char *data, wt_shelf_visit *visit, void *context) {
    return each_entry(&(struct listing){data, 0, UINT64_MAX, visit, context}, "unsent", take_rollup);
}

/* ---- Reading ---- */

static struct wt_error *unpack(const char *path, const struct wt_bytes *packed, struct wt_bytes *out) {
    const uint64_t size = ZSTD_getFrameContentSize(packed->items, packed->count);
    if (size && size <= MAX_LINE_BYTES) {
        uint8_t *line = wt_bytes_extend(out, size);
        if (!line) return wt_error_no_memory();
        if (ZSTD_decompress(line, size, packed->items, packed->count) == size) return NULL;
        out->count -= size;
    }
    return wt_error_new(WT_ERROR_FORMAT, "%s is damaged; delete rollups/surveys to have it made again", path);
}

struct wt_error *wt_shelf_read(const char *data, const struct wt_shelved *which, struct wt_bytes *out) {
    char path[PATH_MAX];
    struct wt_bytes packed = {0};
    struct wt_error *error;
    if (rollup_path(data, which, path) && wt_read_whole(path, &packed))
        error = unpack(path, &packed, out);
    else
        error = errno == ENOENT ? wt_error_new(WT_ERROR_NOT_FOUND, "%s is gone", path)
                                : wt_error_system("cannot read %s", path);
    free(packed.items);
    return error;
}

bool wt_shelf_wants(const char *data, const struct wt_shelved *which, const struct wt_rollup *rollup) {
    struct wt_bytes line = {0};
    struct wt_json_tree tree = {0};
    struct wt_error *error = wt_shelf_read(data, which, &line);
    const struct wt_node *old =
        error || !line.items ? NULL : wt_json_tree_parse_line(&tree, (const char *)line.items, line.count);
    bool wanted = !rollup->empty;
    if (old)
        wanted = rollup->version >= wt_node_number(old, wt_fields[WT_ROLLUP_VERSION].key) &&
                 (line.count != rollup->line.count || memcmp(line.items, rollup->line.items, line.count) != 0);
    wt_error_free(error);
    wt_json_tree_deinit(&tree);
    free(line.items);
    return wanted;
}

/* ---- Writing ---- */

static bool sync_parent(const char *path) {
    char parent[PATH_MAX];
    wt_path(parent, "%s", path);
    wt_path_parent(parent);
    return wt_sync_path(parent);
}

static bool make_parent(const char *path) {
    char parent[PATH_MAX];
    wt_path(parent, "%s", path);
    wt_path_parent(parent);
    return mkdir(parent, 0777) == 0 ? sync_parent(parent) : errno == EEXIST;
}

static struct wt_error *replace(const char *data, const char *path, const void *bytes, size_t size, bool durably) {
    char staged[PATH_MAX];
    const int fd = wt_path(staged, "%s/rollups/staged", data) && make_parent(staged)
                       ? open(staged, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                       : -1;
    const bool done = fd >= 0 && wt_write_at(fd, bytes, size, 0) && (!durably || fsync(fd) == 0) && make_parent(path) &&
                      rename(staged, path) == 0 && (!durably || sync_parent(path));
    struct wt_error *error = done ? NULL : wt_error_system("cannot write %s", path);
    if (fd >= 0) close(fd);
    return error;
}

static struct wt_error *mark_unsent(void *data, const struct wt_shelved *which) {
    char path[PATH_MAX];
    const int fd =
        mark_path(data, which, path) && make_parent(path) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (fd < 0) return wt_error_system("cannot write %s", path);
    close(fd);
    return NULL;
}

static struct wt_error *sync_marks(const char *data) {
    char path[PATH_MAX];
    if (wt_path(path, "%s/rollups/unsent", data) && (wt_sync_path(path) || errno == ENOENT)) return NULL;
    return wt_error_system("cannot write %s", path);
}

struct wt_error *wt_shelf_mark_all_unsent(const char *data) {
    struct wt_error *error = wt_shelf_each(data, 0, UINT64_MAX, mark_unsent, (void *)data);
    return error ? error : sync_marks(data);
}

void wt_shelf_mark_sent(const char *data, const struct wt_shelved *which) {
    char path[PATH_MAX];
    if (mark_path(data, which, path)) unlink(path);
}

struct wt_error *wt_shelf_prepare(const char *data, const char *destination) {
    char path[PATH_MAX], before[PATH_MAX];
    if (!wt_path(path, "%s/rollups/destination", data) || !make_parent(path))
        return wt_error_system("cannot write %s", path);
    if (!destination) destination = "";
    if (wt_read_file(path, before, sizeof before) >= 0 && strcmp(before, destination) == 0) return NULL;
    struct wt_error *error = *destination ? wt_shelf_mark_all_unsent(data) : NULL;
    return error ? error : replace(data, path, destination, strlen(destination), true);
}

static bool pack(const struct wt_bytes *line, struct wt_bytes *packed) {
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    bool done = compressor && wt_bytes_extend(packed, ZSTD_compressBound(line->count)) &&
                !ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1));
    if (done) packed->count = ZSTD_compress2(compressor, packed->items, packed->count, line->items, line->count);
    ZSTD_freeCCtx(compressor);
    return done && !ZSTD_isError(packed->count);
}

struct wt_error *wt_shelf_put(const char *data, const struct wt_shelved *which, const struct wt_rollup *rollup,
                              bool unsent) {
    char path[PATH_MAX];
    if (!rollup_path(data, which, path)) return wt_error_system("cannot write in %s", data);
    struct wt_bytes packed = {0};
    struct wt_error *error = pack(&rollup->line, &packed) ? NULL : wt_error_no_memory();
    if (!error && unsent) error = mark_unsent((void *)data, which);
    if (!error && unsent) error = sync_marks(data);
    if (!error) error = replace(data, path, packed.items, packed.count, true);
    free(packed.items);
    return error;
}

struct wt_error *wt_shelf_put_survey(const char *data, const char *run, const struct wt_survey *survey) {
    char path[PATH_MAX];
    if (!wt_shelf_survey_path(data, run, survey->stream.name, path)) return wt_error_system("cannot write in %s", data);
    struct wt_bytes bytes = {0};
    wt_survey_encode(survey, &bytes);
    struct wt_error *error = bytes.failed ? wt_error_no_memory() : replace(data, path, bytes.items, bytes.count, false);
    free(bytes.items);
    return error;
}

/* ---- Retention ---- */

/* The day's folder goes with its last rollup. */
static struct wt_error *delete_rollup(void *data, const struct wt_shelved *which) {
    char path[PATH_MAX];
    if (!rollup_path(data, which, path) || unlink(path) != 0) return wt_error_system("cannot delete %s", path);
    wt_path_parent(path);
    rmdir(path);
    return NULL;
}

static struct wt_error *delete_survey_if_orphaned(struct listing *listing, const char *name) {
    char path[PATH_MAX];
    const char *at = strchr(name, '@');
    if (at && wt_path(path, "%s/runs/%.*s/%s", listing->data, (int)(at - name), name, at + 1) &&
        access(path, F_OK) != 0 && errno == ENOENT && wt_path(path, "%s/rollups/surveys/%s", listing->data, name))
        unlink(path);
    return NULL;
}

struct wt_error *wt_shelf_expire(const char *data, uint64_t day_ns) {
    struct wt_error *error = day_ns ? wt_shelf_each(data, 0, day_ns, delete_rollup, (void *)data) : NULL;
    return error ? error : each_entry(&(struct listing){.data = data}, "surveys", delete_survey_if_orphaned);
}
