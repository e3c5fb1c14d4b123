/* Opens other tools' traces, by way of a tape. */
#ifndef WT_FORMATS_IMPORT_H
#define WT_FORMATS_IMPORT_H

#include <limits.h>

#include "base/error.h"

/* The topic of a note that says that part of a trace could not be read. */
#define WT_IMPORT_WARNING "trace"

struct wt_import_result {
    char tape[PATH_MAX]; /* for wt_tape_open: the path itself if no importer knows it */
    bool temporary;
};

/* Call it before wt_tape_open, with anything that a user named. It leaves nothing behind when it fails. What it had to
 * skip is a note on the tape. */
struct wt_error *wt_import_trace(const char *path, struct wt_import_result *result);
/* Deletes a temporary tape, once that is closed. Accepts a zeroed result, and may be called by a signal handler. */
void wt_import_remove(struct wt_import_result *result);

/* A lasting tape is made in two steps. The first makes a temporary one, hidden in `folder`, which must exist. */
struct wt_error *wt_import_prepare(const char *const *paths, size_t count, const char *folder,
                                   struct wt_import_result *result);
/* Moves all its streams into the folder, or none. The result must still be removed. */
struct wt_error *wt_import_keep(const struct wt_import_result *result, const char *folder);

#endif
