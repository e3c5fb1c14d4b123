/* Starts the writer's process so that the job cannot tell: no fork handlers, no SIGCHLD, no child to wait for. */
#ifndef WT_RECORDER_SPAWN_H
#define WT_RECORDER_SPAWN_H

#include <limits.h>

#include "base/array.h"
#include "base/error.h"

struct wt_spawn {
    char program[PATH_MAX];
    WT_ARRAY(char *) environment; /* a copy: the job may change its own at any time */
};

/* Finds the program beside this library. */
struct wt_error *wt_spawn_init(struct wt_spawn *spawn);
void wt_spawn_deinit(struct wt_spawn *spawn);

/* The calling thread must have every signal blocked. False with errno set. */
bool wt_spawn_writer(const struct wt_spawn *spawn, const char *ring_path);

#endif
