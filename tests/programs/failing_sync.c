/* Preloaded, it fails every sync of a path that matches the pattern which the link `failing` points to. */
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int fd) {
    char link[32], path[PATH_MAX] = "", pattern[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink("failing", pattern, sizeof pattern - 1) < 0 || readlink(link, path, sizeof path - 1) < 0 ||
        fnmatch(pattern, path, 0) != 0)
        return (int)syscall(SYS_fsync, fd);
    errno = EIO;
    return -1;
}

int fdatasync(int fildes) { return fsync(fildes); }
