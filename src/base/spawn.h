/* Starts the warptape program so that the job cannot tell: no fork handlers, no SIGCHLD, no child to wait for. */
#ifndef WT_BASE_SPAWN_H
#define WT_BASE_SPAWN_H

#include <limits.h>

#include "base/array.h"
#include "base/error.h"

struct wt_spawn {
    char program[PATH_MAX];
    WT_ARRAY(char *) environment; /* a copy: the job may change its own at any time */
};

/* Finds the program beside a library's directory. With NULL, it is the one that is running. */
struct wt_error *wt_spawn_init(struct wt_spawn *spawn, const char *directory);
void wt_spawn_deinit(struct wt_spawn *spawn);

/* Runs `warptape COMMAND ARGUMENT`, with `input` as its stdin if that is above 0, and no other descriptor. The calling
 * thread must have every signal blocked. False with errno set. */
bool wt_spawn_run(const struct wt_spawn *spawn, const char *command, const char *argument, int input);

#endif
