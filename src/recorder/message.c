#include "recorder/message.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat original;
static bool was_open;

void wt_message_init(void) { was_open = fstat(STDERR_FILENO, &original) == 0; }

static void write_quietly(const char *line, size_t length) {
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    sigset_t broken_pipe, pending, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    sigpending(&pending);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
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
