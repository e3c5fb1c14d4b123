/* Files that appear whole or not at all. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "export/job.h"

#define BUFFER_BYTES (256 * WT_KIB)
#define STAGED_NAME ".warptape-partial-%016" PRIx64

static bool is_entry(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool has_entries(const char *path) {
    DIR *directory = opendir(path);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));) found = is_entry(entry);
    if (directory) closedir(directory);
    return found;
}

static struct wt_error *find_stream(struct wt_place *place, const char *output, bool device) {
    place->kind = WT_PLACE_STREAM;
    const int fd = device ? open(output, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
    place->terminal = isatty(place->standard ? STDOUT_FILENO : fd);
    if (fd >= 0) close(fd);
    return wt_path(place->path, "%s", output) ? NULL : wt_error_system("cannot write %s", output);
}

static struct wt_error *in_the_way(const char *output) {
    return wt_error_new(WT_ERROR_STATE, "%s exists; name another file, or replace it with --force", output);
}

struct wt_error *wt_place_find(struct wt_place *place, const char *output, bool replace) {
    const char *ending = strrchr(output, '.');
    *place = (struct wt_place){.standard = strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0,
                               .compressed = ending && strcasecmp(ending, ".gz") == 0};
    if (place->standard) return find_stream(place, output, false);
    struct stat status;
    const bool exists = stat(output, &status) == 0;
    if (!exists && errno != ENOENT) return wt_error_system("cannot write %s", output);
    if (exists ? S_ISDIR(status.st_mode) : output[strlen(output) - 1] == '/') {
        place->kind = WT_PLACE_DIRECTORY;
        place->compressed = false;
        /* Tools read all that a directory holds, so another export's files must not stay beside these. */
        if (has_entries(output))
            return wt_error_new(WT_ERROR_STATE, "the directory %s is not empty; name a new one, or empty it", output);
    } else if (exists && (!S_ISREG(status.st_mode) || strncmp(output, "/dev/fd/", strlen("/dev/fd/")) == 0)) {
        return find_stream(place, output, S_ISCHR(status.st_mode));
    } else if (exists && status.st_size && !replace) {
        return in_the_way(output);
    }
    place->replaces = replace || exists;
    /* A link stays a link, and what it leads to is replaced. */
    if (exists ? realpath(output, place->path) != NULL : wt_path_absolute(output, place->path)) return NULL;
    return wt_error_system("cannot write %s", output);
}

static bool stage_directory(struct wt_place *place) {
    place->made = mkdir(place->path, 0777) == 0;
    return (place->made || errno == EEXIST) && wt_path(place->staged, "%s/" STAGED_NAME, place->path, wt_random_id()) &&
           mkdir(place->staged, 0777) == 0;
}

static bool stage_file(struct wt_place *place) {
    struct stat old;
    const bool exists = stat(place->path, &old) == 0;
    const int folder_length = (int)(basename(place->path) - place->path);
    if ((exists && access(place->path, W_OK) != 0) ||
        !wt_path(place->staged, "%.*s" STAGED_NAME, folder_length, place->path, wt_random_id()))
        return false;
    const int fd = open(place->staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & 0777 : 0666);
    if (fd >= 0) close(fd);
    return fd >= 0;
}

struct wt_error *wt_place_stage(struct wt_place *place) {
    if (place->kind == WT_PLACE_STREAM || (place->kind == WT_PLACE_FILE ? stage_file : stage_directory)(place))
        return NULL;
    *place->staged = '\0';
    return wt_error_system("cannot write %s", place->path);
}

/* A file can have appeared since the export began. Not every file system can rename with that care. */
static bool publish_file(const struct wt_place *place) {
    if (!place->replaces && renameat2(AT_FDCWD, place->staged, AT_FDCWD, place->path, RENAME_NOREPLACE) == 0)
        return true;
    if (place->replaces || access(place->path, F_OK) != 0) return rename(place->staged, place->path) == 0;
    errno = EEXIST;
    return false;
}

static bool publish_entries(const struct wt_place *place) {
    struct dirent **entries;
    const int count = scandir(place->staged, &entries, NULL, NULL);
    bool done = count >= 0;
    for (int i = 0; i < count; i++) {
        char from[PATH_MAX], to[PATH_MAX];
        if (done && is_entry(entries[i]))
            done = wt_path(from, "%s/%s", place->staged, entries[i]->d_name) &&
                   wt_path(to, "%s/%s", place->path, entries[i]->d_name) && rename(from, to) == 0;
        free(entries[i]);
    }
    if (count >= 0) free(entries);
    return done && rmdir(place->staged) == 0;
}

void wt_place_finish(struct wt_export_job *job) {
    const struct wt_place *place = &job->place;
    const char *output = job->options->output;
    if (*place->staged && !job->error) {
        if ((place->kind == WT_PLACE_FILE ? publish_file : publish_entries)(place)) return;
        wt_export_fail(job, errno == EEXIST ? in_the_way(output) : wt_error_system("cannot write %s", output));
    }
    if (*place->staged && unlink(place->staged) != 0) wt_remove_folder(AT_FDCWD, place->staged);
    if (place->made) rmdir(place->path);
}

/* ---- One file ---- */

static void fail_to_write(struct wt_export_job *job) {
    const char *name = job->place.standard ? "the output" : job->options->output;
    const char *remedy = errno == EPIPE                       ? "; its reader left before the end"
                         : errno == ENOSPC || errno == EDQUOT ? "; make room, or export a shorter period"
                                                              : "";
    wt_export_fail(job, wt_error_new(WT_ERROR_SYSTEM, "cannot write %s: %m%s", name, remedy));
}

static int open_place(const struct wt_place *place, const char *name) {
    if (place->standard) return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (place->kind == WT_PLACE_STREAM) return open(place->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    if (place->kind == WT_PLACE_FILE) return open(place->staged, O_WRONLY | O_CLOEXEC);
    char path[PATH_MAX], folder[PATH_MAX];
    if (!wt_path(path, "%s/%s", place->staged, name)) return -1;
    wt_path_parent(memcpy(folder, path, sizeof folder));
    return wt_make_directories(folder) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
}

void wt_outlet_open(struct wt_export_job *job, struct wt_outlet *outlet, const char *name) {
    *outlet = (struct wt_outlet){.fd = open_place(&job->place, name)};
    if (outlet->fd < 0) fail_to_write(job);
    if (outlet->fd < 0 || !job->place.compressed) return;
    /* Higher levels take several times as long as the export itself. */
    outlet->compressor = gzdopen(outlet->fd, "wb3");
    wt_export_need(job, outlet->compressor);
}

static void flush(struct wt_export_job *job, struct wt_outlet *outlet) {
    wt_export_need(job, !outlet->bytes.failed);
    for (size_t done = 0; done < outlet->bytes.count && wt_export_going(job);) {
        const uint8_t *data = outlet->bytes.items + done;
        const size_t size = wt_min(outlet->bytes.count - done, WT_GIB);
        /* A pipe can block for good, and a signal only cuts one write short. */
        if (job->place.kind == WT_PLACE_STREAM) wt_export_poll(job);
        if (job->error) break;
        const ssize_t written =
            outlet->compressor ? gzwrite(outlet->compressor, data, (unsigned)size) : write(outlet->fd, data, size);
        if (written > 0)
            done += (size_t)written;
        else if (errno != EINTR || outlet->compressor)
            fail_to_write(job);
    }
    wt_bytes_clear(&outlet->bytes);
}

void wt_outlet_drain(struct wt_export_job *job, struct wt_outlet *outlet) {
    if (outlet->bytes.count >= BUFFER_BYTES || outlet->bytes.failed) flush(job, outlet);
}

void wt_outlet_close(struct wt_export_job *job, struct wt_outlet *outlet) {
    flush(job, outlet);
    free(outlet->bytes.items);
    if (outlet->fd >= 0 && (outlet->compressor ? gzclose(outlet->compressor) != Z_OK : close(outlet->fd) != 0))
        fail_to_write(job);
}
