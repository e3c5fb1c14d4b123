#include "formats/import_scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"

/* A file that says that the folder is locked for as long as it is in use. It is made only once that is so. */
#define CLAIM ".claimed"

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void wt_import_remove(struct wt_import_result *result) {
    if (!result->temporary) return;
    wt_remove_folder(AT_FDCWD, result->tape);
    wt_import_leave(result);
}

void wt_import_leave(struct wt_import_result *result) {
    const bool locked = result->temporary && result->lock >= 0;
    result->temporary = false;
    if (locked) close(result->lock);
}

static void remove_if_abandoned(int parent, const char *name) {
    const int fd = open_folder(parent, name);
    if (fd < 0) return;
    struct stat claim;
    if (fstatat(fd, CLAIM, &claim, AT_SYMLINK_NOFOLLOW) == 0 && claim.st_uid == geteuid() &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        wt_remove_folder(parent, name);
    close(fd);
}

static void sweep(const char *parent, const char *stem) {
    DIR *directory = opendir(parent);
    if (!directory) return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strncmp(entry->d_name, stem, strlen(stem)) == 0) remove_if_abandoned(dirfd(directory), entry->d_name);
    closedir(directory);
}

bool wt_import_scratch_create(struct wt_import_result *result, const char *parent, const char *prefix) {
    /* On a shared file system, another host's lock may not show. */
    char host[HOST_NAME_MAX + 1] = "", stem[NAME_MAX];
    gethostname(host, sizeof host - 1);
    snprintf(stem, sizeof stem, "%s-%08" PRIx32 "-", prefix, (uint32_t)wt_hash_bytes(host, strlen(host)));
    sweep(parent, stem);
    /* A signal handler may call wt_import_remove between any two steps, so the name is known before the folder exists.
     */
    if (!wt_path(result->tape, "%s/%s%016" PRIx64, parent, stem, wt_random_id())) return false;
    result->lock = -1;
    result->temporary = true;
    if (mkdir(result->tape, 0700) != 0) {
        result->temporary = false;
        return false;
    }
    result->lock = open_folder(AT_FDCWD, result->tape);
    if (result->lock < 0 || flock(result->lock, LOCK_EX | LOCK_NB) != 0) return true;
    const int claim = openat(result->lock, CLAIM, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (claim >= 0) close(claim);
    return true;
}
