#include "fleet/pusher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/files.h"
#include "fleet/client.h"
#include "fleet/store.h"
#include "tape/layout.h"
#include "writer/sent.h"
#include "writer/store.h"

#define CA_VARIABLE "WARPTAPE_CA_FILE"
/* A sender that has lived this long did not die of starting. */
#define HEALTHY_NS (10 * WT_SECOND)

struct wt_pusher {
    char path[PATH_MAX], url[PATH_MAX], key_file[PATH_MAX];
    char run[16];               /* "follow", or the run of which to send what there is; 0 for any */
    char ca_file[2 * PATH_MAX]; /* the variable's assignment, which must outlast a change of directory */
    int fd;                     /* the sender's standard input, on which it reports; -1 without a sender */
    unsigned deaths;            /* in a row */
    uint64_t start_ns;          /* when the sender was started, or the next is due */
    bool told;
    char message[WT_MESSAGE_BYTES];
};

static struct wt_pusher *create(const char *url, const char *key_file) {
    struct wt_pusher *pusher = *url ? calloc(1, sizeof *pusher) : NULL;
    if (!pusher) return NULL;
    pusher->fd = -1;
    wt_path(pusher->url, "%s", url);
    if (*key_file && !wt_path_absolute(key_file, pusher->key_file)) wt_path(pusher->key_file, "%s", key_file);
    char absolute[PATH_MAX];
    const char *ca_file = getenv(CA_VARIABLE);
    if (ca_file && *ca_file && wt_path_absolute(ca_file, absolute))
        snprintf(pusher->ca_file, sizeof pusher->ca_file, CA_VARIABLE "=%s", absolute);
    return pusher;
}

/* A launcher's holds what is meant for the job. The caller frees the array. */
static char **make_environment(struct wt_pusher *pusher) {
    WT_ARRAY(char *) kept = {0};
    bool made = !*pusher->ca_file || WT_PUSH(&kept, pusher->ca_file);
    for (char **entry = environ; made && *entry; entry++)
        if (strncmp(*entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0) made = WT_PUSH(&kept, *entry);
    if (made && WT_PUSH(&kept, NULL)) return kept.items;
    free(kept.items);
    return NULL;
}

static void spawn(struct wt_pusher *pusher) {
    char *const arguments[] = {"warptape", "sender", pusher->path, pusher->url, pusher->key_file, pusher->run, NULL};
    char **environment = make_environment(pusher);
    int ends[2];
    pusher->start_ns = wt_monotonic_ns();
    if (environment && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0) {
        const pid_t child = fork();
        if (child == 0) {
            if (setsid() >= 0 && fork() == 0 && dup2(ends[1], STDIN_FILENO) == 0 &&
                fcntl(STDIN_FILENO, F_SETFD, 0) == 0)
                execve("/proc/self/exe", arguments, environment);
            _exit(0);
        }
        if (child > 0) waitpid(child, NULL, 0);
        close(ends[1]);
        pusher->fd = ends[0];
    }
    free(environment);
}

static void begin_stream(struct wt_pusher *pusher, const struct wt_destination *stream) {
    if (wt_stream_directory(stream, pusher->path) && wt_make_directories(pusher->path))
        wt_sent_begin(pusher->path, pusher->url);
}

struct wt_pusher *wt_pusher_start(const struct wt_destination *stream, const char *url, const char *key_file) {
    struct wt_pusher *pusher = create(url, key_file);
    if (!pusher) return NULL;
    char relative[PATH_MAX];
    begin_stream(pusher, stream);
    if (wt_path(relative, "%s", pusher->path)) wt_path_absolute(relative, pusher->path);
    snprintf(pusher->run, sizeof pusher->run, "follow");
    spawn(pusher);
    return pusher;
}

const char *wt_pusher_tend(struct wt_pusher *pusher) {
    if (!pusher) return NULL;
    if (pusher->fd < 0) {
        if (wt_monotonic_ns() >= pusher->start_ns) spawn(pusher);
        return NULL;
    }
    char problem[WT_MESSAGE_BYTES / 2];
    const ssize_t size = recv(pusher->fd, problem, sizeof problem, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        close(pusher->fd);
        pusher->fd = -1;
        pusher->deaths = wt_monotonic_ns() - pusher->start_ns < HEALTHY_NS ? pusher->deaths + 1 : 1;
        pusher->start_ns = wt_monotonic_ns() + wt_backoff_ns(pusher->deaths, 0);
    }
    if (size <= 0 || pusher->told) return NULL;
    pusher->told = true;
    snprintf(pusher->message, sizeof pusher->message,
             "the tape is not being pushed for now, and waits on the disk: %.*s", (int)size, problem);
    return pusher->message;
}

static void destroy(struct wt_pusher *pusher) {
    if (pusher->fd >= 0) close(pusher->fd);
    free(pusher);
}

void wt_pusher_stop(struct wt_pusher *pusher) {
    if (!pusher) return;
    pusher->told = true;
    while (pusher->fd >= 0 && recv(pusher->fd, pusher->message, 1, 0) > 0) continue;
    if (pusher->fd >= 0) wt_pusher_tend(pusher);
    if (pusher->fd < 0) spawn(pusher);
    destroy(pusher);
}

void wt_pusher_send_once(const struct wt_destination *destination, bool whole_run, const char *url,
                         const char *key_file) {
    struct wt_pusher *pusher = create(url, key_file);
    if (!pusher) return;
    if (whole_run)
        wt_path(pusher->path, "%s", destination->output);
    else
        begin_stream(pusher, destination);
    snprintf(pusher->run, sizeof pusher->run, WT_RUN_FORMAT, whole_run ? destination->run : 0);
    spawn(pusher);
    destroy(pusher);
}

bool wt_pusher_find_problem(const struct wt_destination *destination, char problem[WT_MESSAGE_BYTES]) {
    struct wt_stored_streams streams = {0};
    struct wt_sent sent = {0};
    char path[PATH_MAX];
    wt_error_free(wt_stored_list_streams(destination->output, &streams));
    for (size_t i = 0; i < streams.count && !*sent.problem; i++)
        if (streams.items[i].run == destination->run &&
            wt_path(path, "%s/%s", destination->output, streams.items[i].name))
            wt_sent_read(path, &sent);
    free(streams.items);
    snprintf(problem, WT_MESSAGE_BYTES, "%s", sent.problem);
    return *problem;
}
