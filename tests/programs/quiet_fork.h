/* A fork that AddressSanitizer survives.
 *
 * Unlike glibc's, GCC 12's ASan allocator does not take its locks around fork. A thread that is just starting
 * allocates, and a child forked at that moment waits for its lock for ever. */
#ifndef QUIET_FORK_H
#define QUIET_FORK_H

#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
/* The caller is one of them. */
static inline int threads_awake(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return 1;
    int awake = 0;
    for (const struct dirent *task; (task = readdir(tasks));) {
        char path[sizeof task->d_name + sizeof "/proc/self/task//stat"], state = 'S';
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *stat = task->d_name[0] == '.' ? NULL : fopen(path, "re");
        if (!stat) continue;
        awake += fscanf(stat, "%*d (%*[^)]) %c", &state) == 1 && (state == 'R' || state == 'D');
        fclose(stat);
    }
    closedir(tasks);
    return awake;
}
#endif

static inline pid_t quiet_fork(void) {
#if defined(__SANITIZE_ADDRESS__)
    /* One look can miss two threads, of which one wakes the other. A script's own threads may never rest. */
    enum { QUIET_LOOKS = 3, MOST_LOOKS = 2000 };
    for (int quiet = 0, looks = 0; quiet < QUIET_LOOKS && looks < MOST_LOOKS; looks++) {
        poll(NULL, 0, 1);
        quiet = threads_awake() == 1 ? quiet + 1 : 0;
    }
#endif
    return fork();
}

#endif
