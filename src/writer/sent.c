#include "writer/sent.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "tape/layout.h"

#define FILE_NAME "pushed"

static int open_file(const char *stream_directory, int flags) {
    char path[PATH_MAX];
    return wt_path(path, "%s/" FILE_NAME, stream_directory) ? open(path, flags | O_CLOEXEC, 0666) : -1;
}

static uint32_t checksum_of(const struct wt_sent *sent) {
    return wt_checksum(sent, offsetof(struct wt_sent, checksum));
}

bool wt_sent_read(const char *stream_directory, struct wt_sent *sent) {
    const int fd = open_file(stream_directory, O_RDONLY);
    if (fd < 0 || !wt_read_at(fd, sent, sizeof *sent, 0) || sent->checksum != checksum_of(sent))
        *sent = (struct wt_sent){0};
    sent->problem[sizeof sent->problem - 1] = '\0';
    if (fd >= 0) close(fd);
    return fd >= 0;
}

void wt_sent_write(const char *stream_directory, const struct wt_sent *sent) {
    struct wt_sent sealed = *sent;
    sealed.checksum = checksum_of(sent);
    const int fd = open_file(stream_directory, O_WRONLY | O_CREAT);
    if (fd < 0) return;
    wt_write_at(fd, &sealed, sizeof sealed, 0);
    close(fd);
}

void wt_sent_begin(const char *stream_directory, const char *url) {
    if (!wt_sent_read(stream_directory, &(struct wt_sent){0}))
        wt_sent_write(stream_directory, &(struct wt_sent){.destination = wt_checksum(url, strlen(url))});
}

void wt_sent_remove(const char *stream_directory) {
    char path[PATH_MAX];
    if (wt_path(path, "%s/" FILE_NAME, stream_directory)) unlink(path);
}
