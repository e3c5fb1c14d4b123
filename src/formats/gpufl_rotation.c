#include "formats/gpufl_rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "formats/json_line.h"

enum { MAX_FLAT_FILES = 100, BLOCK_BYTES = 1 << 16 };

static const char *const suffixes[] = {".gz", ""};

/* The channels' parts of the limit. */
static uint64_t allowance(const struct wt_gpufl_identity *identity, enum wt_gpufl_channel channel) {
    static const uint64_t sixteenths[WT_GPUFL_CHANNELS] = {
        [WT_GPUFL_SASS] = 1, [WT_GPUFL_SYSTEM] = 2, [WT_GPUFL_SCOPE] = 4, [WT_GPUFL_DEVICE] = 9};
    return identity->settings.max_bytes / 16 * sixteenths[channel];
}

/* Into a hidden file beside the active one. */
static bool compress_active(const struct wt_gpufl_active *active, char packed[PATH_MAX]) {
    const char *name = basename(active->path);
    if (!wt_path(packed, "%.*s.%s.part", (int)(name - active->path), active->path, name)) return false;
    /* The fastest level keeps up with a job's launches, and these lines shrink twentyfold even so. */
    gzFile out = gzopen(packed, "wb1e");
    if (!out) return false;
    char block[BLOCK_BYTES];
    ssize_t got;
    for (off_t at = 0; (got = pread(active->fd, block, sizeof block, at)) > 0; at += got)
        if (gzwrite(out, block, (unsigned)got) != got) break;
    if (gzclose(out) == Z_OK && got == 0) return true;
    unlink(packed);
    return false;
}

/* `packed` is NULL if gzip failed. A file that cannot be deleted, such as a container's mount, is emptied: to leave it
 * would archive it again at each write, until its copies had pushed out every older file. */
static struct wt_error *move_into_place(const struct wt_gpufl_active *active, const char *packed, const char *path) {
    if (rename(packed ? packed : active->path, path) == 0 &&
        (!packed || unlink(active->path) == 0 || ftruncate(active->fd, 0) == 0))
        return NULL;
    struct wt_error *error = wt_error_system("cannot rotate %s", active->path);
    if (packed) unlink(packed);
    return error;
}

static bool name_flat(char path[PATH_MAX], const struct wt_gpufl_identity *identity, enum wt_gpufl_channel channel,
                      int number, const char *suffix) {
    return wt_path(path, "%s.%s.%d.log%s", identity->base, wt_gpufl_channel_name(channel), number, suffix);
}

struct wt_error *wt_gpufl_rotate_flat(const struct wt_gpufl_identity *identity, const struct wt_gpufl_active *active) {
    char packed[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
    const bool compressed = compress_active(active, packed);
    for (int number = MAX_FLAT_FILES; number > 0; number--)
        for (size_t i = 0; i < WT_COUNT(suffixes); i++) {
            if (!name_flat(from, identity, active->channel, number, suffixes[i])) continue;
            if (number == MAX_FLAT_FILES)
                unlink(from);
            else if (name_flat(to, identity, active->channel, number + 1, suffixes[i]))
                (void)rename(from, to);
        }
    name_flat(to, identity, active->channel, 1, suffixes[!compressed]);
    struct wt_error *error = move_into_place(active, compressed ? packed : NULL, to);
    uint64_t bytes = 0;
    for (int number = 1; number <= MAX_FLAT_FILES; number++)
        for (size_t i = 0; i < WT_COUNT(suffixes); i++) {
            struct stat status;
            if (!name_flat(from, identity, active->channel, number, suffixes[i]) || stat(from, &status) != 0) continue;
            bytes += (uint64_t)status.st_size;
            if (number > 1 && bytes > allowance(identity, active->channel)) unlink(from);
        }
    return error;
}

/* These only help an uploader, so a failure is passed over. It frees the text. */
static void write_side_file(const char *path, struct wt_bytes *text) {
    if (!text->failed) wt_replace_file(path, text->items, text->count);
    free(text->items);
}

static void begin_side_file(struct wt_bytes *text, const struct wt_gpufl_identity *identity, const char *type) {
    wt_line_open(text, NULL, "{");
    wt_line_number(text, "schema_version", 1);
    wt_line_text(text, "type", type);
    wt_line_text(text, "session_id", identity->id);
    wt_line_number(text, "created_wall_ms", wt_wall_ns() / WT_MS);
}

void wt_gpufl_mark_loss(const struct wt_gpufl_identity *identity, const char *folder, const char *reason) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/" WT_GPUFL_LOSS_PREFIX "%s.json", folder, reason)) return;
    struct wt_bytes text = {0};
    begin_side_file(&text, identity, "transport_loss");
    wt_line_text(&text, "reason", reason);
    wt_line_end(&text);
    write_side_file(path, &text);
}

bool wt_gpufl_has_loss(const char *folder) {
    DIR *directory = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));)
        found = strncmp(entry->d_name, WT_GPUFL_LOSS_PREFIX, strlen(WT_GPUFL_LOSS_PREFIX)) == 0;
    if (directory) closedir(directory);
    return found;
}

bool wt_gpufl_is_written(const char *folder) {
    char path[PATH_MAX];
    const int fd = wt_path(path, "%s/" WT_GPUFL_LOCK, folder) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) return false;
    const bool held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return held;
}

static bool name_window(char path[PATH_MAX], const char *folder, enum wt_gpufl_channel channel, uint64_t number) {
    return wt_path(path, "%s/.gpufl-window.%s.%" PRIu64 ".json", folder, wt_gpufl_channel_name(channel), number);
}

void wt_gpufl_discard(const char *folder, const struct wt_gpufl_file *file) {
    char window[PATH_MAX];
    unlink(file->path);
    if (name_window(window, folder, file->channel, file->number)) unlink(window);
}

static void describe_window(const struct wt_gpufl_identity *identity, const char *folder,
                            const struct wt_gpufl_active *active, const char *payload, const char *name) {
    char path[PATH_MAX], id[WT_GPUFL_UUID_BYTES];
    const int fd =
        name_window(path, folder, active->channel, active->published) ? open(payload, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) return;
    uint8_t block[BLOCK_BYTES];
    uint64_t bytes = 0, checksum = 0;
    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0; bytes += (uint64_t)got)
        checksum = crc32(checksum, block, (unsigned)got);
    close(fd);
    wt_gpufl_make_uuid(id);
    struct wt_bytes text = {0};
    begin_side_file(&text, identity, "transport_window");
    wt_line_text(&text, "window_id", id);
    wt_line_text(&text, "channel", wt_gpufl_channel_name(active->channel));
    wt_line_number(&text, "window_sequence", active->published);
    wt_line_number(&text, "opened_mono_ms", active->opened_ns / WT_MS);
    wt_line_number(&text, "closed_mono_ms", wt_monotonic_ns() / WT_MS);
    wt_line_text(&text, "payload_file", name);
    wt_line_number(&text, "payload_bytes", bytes);
    wt_line_number(&text, "payload_crc32", checksum);
    wt_line_end(&text);
    write_side_file(path, &text);
}

/* Looks at the folder each time, since an uploader deletes what it has sent and an earlier writer may have been here.
 */
static void make_room(const struct wt_gpufl_identity *identity, const char *folder, struct wt_gpufl_active *active,
                      uint64_t bytes) {
    struct wt_gpufl_files files = {0};
    wt_error_free(wt_gpufl_files_find(&files, folder));
    for (size_t i = files.list.count; i-- > 0;) {
        const struct wt_gpufl_file *file = &files.list.items[i];
        if (file->channel != active->channel || !file->number) continue;
        active->published = wt_max(active->published, file->number);
        if ((bytes += file->bytes) <= allowance(identity, active->channel)) continue;
        wt_gpufl_mark_loss(identity, folder, "spool_limit");
        wt_gpufl_discard(folder, file);
    }
    wt_gpufl_files_deinit(&files);
}

struct wt_error *wt_gpufl_publish(const struct wt_gpufl_identity *identity, const char *folder,
                                  struct wt_gpufl_active *active) {
    char packed[PATH_MAX], path[PATH_MAX];
    const bool compressed = compress_active(active, packed);
    const char *payload = compressed ? packed : active->path;
    struct stat status;
    make_room(identity, folder, active, stat(payload, &status) == 0 ? (uint64_t)status.st_size : 0);
    wt_path(path, "%s/%s.%" PRIu64 ".log%s", folder, wt_gpufl_channel_name(active->channel), ++active->published,
            suffixes[!compressed]);
    describe_window(identity, folder, active, payload, basename(path));
    return move_into_place(active, compressed ? packed : NULL, path);
}
