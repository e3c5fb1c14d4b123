#include "cli/detach.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/common.h"

void wt_detach_descriptors(int first_fd) {
    const int null = open("/dev/null", O_RDWR);
    for (int fd = first_fd; null >= 0 && fd <= STDERR_FILENO; fd++) dup2(null, fd);
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(descriptors)) close(fd);
    }
    if (descriptors) closedir(descriptors);
}

void wt_detach_signals(void) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < WT_COUNT(ignored); i++) signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void wt_detach_directory(void) {
    if (chdir("/") != 0) return;
}
