#include "cli/processes.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/units.h"

static FILE *open_proc(uint64_t pid, const char *name) {
    char path[PATH_MAX];
    return wt_path(path, "/proc/%" PRIu64 "/%s", pid, name) ? fopen(path, "re") : NULL;
}

/* The first number after a key of /proc/PID/status; absent without one. */
static uint64_t read_status(uint64_t pid, const char *key) {
    char path[PATH_MAX], text[4096];
    wt_path(path, "/proc/%" PRIu64 "/status", pid);
    const char *line = wt_read_file(path, text, sizeof text) > 0 ? strstr(text, key) : NULL;
    return line ? strtoull(line + strlen(key), NULL, 10) : WT_ABSENT;
}

uint64_t wt_process_owner(uint64_t pid) { return read_status(pid, "\nUid:"); }

bool wt_process_family(uint64_t pid, struct wt_map *family) {
    DIR *listing = opendir("/proc");
    if (!listing) return true;
    struct wt_map parents = {0};
    bool done = true;
    uint64_t process, parent;
    for (const struct dirent *entry; done && (entry = readdir(listing));)
        if (wt_parse_integer(entry->d_name, &process) && (parent = read_status(process, "\nPPid:")) != WT_ABSENT)
            done = wt_map_put(&parents, process, parent);
    closedir(listing);
    for (size_t at = 0; done && wt_map_next(&parents, &at, &process, &parent);) {
        uint64_t ancestor = process;
        /* Bounded, as numbers that were reused while we read could form a circle. */
        for (size_t i = 0; i < parents.count && ancestor != pid && ancestor != WT_ABSENT; i++)
            ancestor = wt_map_get(&parents, ancestor);
        if (ancestor == pid) done = wt_map_put(family, process, 0);
    }
    wt_map_deinit(&parents);
    return done;
}

bool wt_process_variable(uint64_t pid, const char *name, char value[PATH_MAX]) {
    FILE *file = open_proc(pid, "environ");
    if (!file) return false;
    char *entry = NULL;
    size_t capacity = 0;
    const size_t length = strlen(name);
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = strncmp(entry, name, length) == 0 && entry[length] == '=' && wt_path(value, "%s", entry + length + 1);
    free(entry);
    fclose(file);
    return found;
}

bool wt_process_is_launcher(uint64_t pid) {
    static const char *const launchers[] = {"record", "watch", "profile"};
    char path[PATH_MAX], words[PATH_MAX] = "";
    const ssize_t size = wt_path(path, "/proc/%" PRIu64 "/cmdline", pid) ? wt_read_file(path, words, sizeof words) : 0;
    const size_t second = strlen(words) + 1;
    for (size_t i = 0; size > (ssize_t)second && i < WT_COUNT(launchers); i++)
        if (strcmp(words + second, launchers[i]) == 0) return true;
    return false;
}

bool wt_process_ring(uint64_t pid, struct wt_ring *ring) {
    FILE *file = open_proc(pid, "maps");
    if (!file) return false;
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (!path || fnmatch("*/warptape-*.ring", path, 0) != 0) continue;
        struct wt_error *error = wt_ring_open(ring, path);
        /* A forked child and the writer have it mapped too. */
        found = !error && ring->header->pid == pid;
        if (!found) wt_ring_close(ring);
        wt_error_free(error);
    }
    free(line);
    fclose(file);
    return found;
}

struct wt_user_name wt_user_name(uint64_t uid) {
    struct wt_user_name name;
    const struct passwd *user = getpwuid((uid_t)uid);
    if (user)
        snprintf(name.text, sizeof name.text, "%s", user->pw_name);
    else
        snprintf(name.text, sizeof name.text, "%" PRIu64, uid);
    return name;
}

bool wt_is_this_host(const char *host) {
    char own[HOST_NAME_MAX + 1] = "";
    return gethostname(own, sizeof own - 1) == 0 && strcmp(own, host) == 0;
}
