#include "recorder/message.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A message is dropped if stderr has no room for it within this time. */
enum { PATIENCE_MS = 250 };

static struct stat original;
static bool was_open;

void wt_message_init(void) { was_open = fstat(STDERR_FILENO, &original) == 0; }

static void take_signal(int number, const sigset_t *pending_before) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    if (!sigismember(pending_before, number)) sigtimedwait(&only, NULL, &(struct timespec){0});
}

/* A write can raise SIGPIPE, SIGXFSZ at the file size limit, and SIGTTOU in the background of a terminal. */
static void write_quietly(const char *line, size_t length) {
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    sigset_t all, pending, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    sigpending(&pending);
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, PATIENCE_MS) != 0 &&
        write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
        take_signal(errno == EPIPE ? SIGPIPE : SIGXFSZ, &pending);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_setcancelstate(cancellable, NULL);
}

void wt_message(const char *format, ...) {
    const int saved_errno = errno;
    char line[2048] = "warptape: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    struct stat now;
    if (was_open && fstat(STDERR_FILENO, &now) == 0 && now.st_dev == original.st_dev && now.st_ino == original.st_ino)
        write_quietly(line, length);
    errno = saved_errno;
}
