/* What has been uploaded of some logs, in the file and the form in which gpufl keeps it. */
#ifndef WT_FLEET_GPUFL_CURSOR_H
#define WT_FLEET_GPUFL_CURSOR_H

#include <limits.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"

struct wt_gpufl_cursor {
    char path[PATH_MAX];
    struct wt_intern names;
    struct wt_map files;    /* a set of names */
    struct wt_map sessions; /* from a name to a place in `endings` */
    WT_ARRAY(struct wt_gpufl_ending {
        char time[40];
        uint64_t events;
    })
    endings;
    bool failed;
};

/* Set the path, and zero the rest. This adds what the file holds; one that is missing holds nothing. */
struct wt_error *wt_gpufl_cursor_load(struct wt_gpufl_cursor *cursor);
/* Keeps what other processes have added meanwhile. */
struct wt_error *wt_gpufl_cursor_save(struct wt_gpufl_cursor *cursor);
void wt_gpufl_cursor_deinit(struct wt_gpufl_cursor *cursor);

bool wt_gpufl_cursor_has_file(struct wt_gpufl_cursor *cursor, const char *name);
void wt_gpufl_cursor_add_file(struct wt_gpufl_cursor *cursor, const char *name);
bool wt_gpufl_cursor_has_session(struct wt_gpufl_cursor *cursor, const char *id);
void wt_gpufl_cursor_add_session(struct wt_gpufl_cursor *cursor, const char *id, uint64_t events);

#endif
