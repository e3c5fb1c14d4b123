/* The linker puts these in place of all that would leave the run's directory: the network, /proc, and other jobs'
 * rings. Nothing waits for the disk or for a second try. */
#ifndef WT_TESTS_FUZZ_STANDINS_H
#define WT_TESTS_FUZZ_STANDINS_H

#include "base/cursor.h"
#include "view/http.h"

/* CMakeLists.txt finds the names to wrap by these. One that serves a single target is in that target's file. */
#define STANDIN(name) __typeof__(name) __wrap_##name, __real_##name

/* Zeroed after each run. */
extern struct standins {
    struct wt_cursor replies;  /* a part for each request: a line with the status and a header, and then the body */
    const char *proc;          /* if set, the file that is read in place of any in /proc */
    bool rooted;               /* paths that would leave the run's directory are taken from "root" in it */
    uint64_t now_ns;           /* if set, all clocks but the wall's stand at it, and sleeping adds to it */
    void (*errand)(int input); /* runs in place of the program, before the request is sent */
    wt_http_handler *handler;  /* of the server that was started, which has no socket */
    void *handler_context;
} standins;

#endif
