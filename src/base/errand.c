#include "base/errand.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "base/units.h"

enum { MAX_MESSAGE_BYTES = 1 << 22, BLOCK_BYTES = 1 << 12 };

void wt_errand_add(struct wt_bytes *request, const char *name, const char *value) {
    wt_bytes_append(request, name, strlen(name));
    wt_bytes_append(request, "=", 1);
    wt_bytes_append(request, value, strlen(value) + 1);
}

void wt_errand_add_number(struct wt_bytes *request, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    wt_errand_add(request, name, text);
}

const char *wt_errand_value(const struct wt_bytes *request, const char *name) {
    const size_t length = strlen(name);
    const char *found = "";
    for (size_t at = 0; at < request->count; at += strlen((const char *)request->items + at) + 1) {
        const char *text = (const char *)request->items + at;
        if (strncmp(text, name, length) == 0 && text[length] == '=') found = text + length + 1;
    }
    return found;
}

static bool await(int fd, short events, uint64_t deadline_ns) {
    for (uint64_t now_ns; (now_ns = wt_monotonic_ns()) < deadline_ns;) {
        const struct timespec left = wt_timespec(wt_min(deadline_ns - now_ns, 60 * WT_SECOND));
        if (ppoll(&(struct pollfd){fd, events, 0}, 1, &left, NULL) > 0) return true;
    }
    errno = ETIMEDOUT;
    return false;
}

static bool send_all(int fd, const void *data, size_t size, uint64_t deadline_ns) {
    for (size_t done = 0; done < size;) {
        if (!await(fd, POLLOUT, deadline_ns)) return false;
        const ssize_t sent = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN) return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

/* Appends a NUL. */
static bool receive_all(int fd, struct wt_bytes *message, uint64_t deadline_ns) {
    while (await(fd, POLLIN, deadline_ns)) {
        char block[BLOCK_BYTES];
        const ssize_t got = recv(fd, block, sizeof block, MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN) continue;
        if (got < 0) return false;
        wt_bytes_append(message, got ? block : "", got ? (size_t)got : 1);
        errno = ENOMEM;
        if (message->failed || message->count > MAX_MESSAGE_BYTES) return false;
        if (!got) return true;
    }
    return false;
}

static struct wt_error *start(const char *directory, const char *task, int input) {
    struct wt_spawn spawn = {0};
    struct wt_error *error = wt_spawn_init(&spawn, directory);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!error && !wt_spawn_run(&spawn, "errand", task, input)) error = wt_error_system("cannot run %s", spawn.program);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    wt_spawn_deinit(&spawn);
    return error;
}

static struct wt_error *converse(int fd, const struct wt_bytes *request, uint64_t patience_ns, char **answer) {
    const uint64_t deadline_ns = wt_monotonic_ns() + patience_ns;
    struct wt_bytes reply = {0};
    struct wt_error *error = NULL;
    if (!send_all(fd, request->items, request->count, deadline_ns) || shutdown(fd, SHUT_WR) != 0 ||
        !receive_all(fd, &reply, deadline_ns))
        error = errno == ETIMEDOUT ? wt_error_new(WT_ERROR_SYSTEM, "the server did not answer within %s",
                                                  wt_format_duration(patience_ns).text)
                                   : wt_error_system("cannot ask the process that talks to the server");
    else if (reply.count < 2)
        error = wt_error_new(WT_ERROR_SYSTEM, "the process that talks to the server ended without an answer");
    else if (*reply.items)
        error = wt_error_copy(&(struct wt_error){*reply.items, (const char *)reply.items + 1});
    else if (!(*answer = strdup((const char *)reply.items + 1)))
        error = wt_error_no_memory();
    free(reply.items);
    return error;
}

struct wt_error *wt_errand_run(const char *directory, const char *task, struct wt_bytes *request, uint64_t patience_ns,
                               char **answer) {
    struct wt_error *error = NULL;
    int ends[2];
    *answer = NULL;
    if (request->failed) {
        error = wt_error_no_memory();
    } else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error = wt_error_system("cannot start the process that talks to the server");
    } else {
        error = start(directory, task, ends[1]);
        close(ends[1]);
        if (!error) error = converse(ends[0], request, patience_ns, answer);
        close(ends[0]);
    }
    free(request->items);
    return error;
}

bool wt_errand_receive(struct wt_bytes *request) {
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && S_ISSOCK(input.st_mode) && receive_all(STDIN_FILENO, request, WT_ABSENT);
}

void wt_errand_reply(struct wt_error *error, const struct wt_bytes *answer) {
    if (!error && answer->failed) error = wt_error_no_memory();
    const uint8_t code = error ? (uint8_t)error->code : 0;
    if (send_all(STDIN_FILENO, &code, 1, WT_ABSENT))
        send_all(STDIN_FILENO, error ? (const void *)error->message : answer->items,
                 error ? strlen(error->message) : answer->count, WT_ABSENT);
    shutdown(STDIN_FILENO, SHUT_WR);
    wt_error_free(error);
}
