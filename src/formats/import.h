/* Opens other tools' traces, by way of a temporary tape. */
#ifndef WT_FORMATS_IMPORT_H
#define WT_FORMATS_IMPORT_H

#include <limits.h>

#include "base/error.h"

struct wt_import_result {
    char tape[PATH_MAX]; /* for wt_tape_open: the path itself if no importer knows it */
    bool temporary;
};

/* Call it before wt_tape_open, with anything that a user named. It leaves nothing behind when it fails. What it had to
 * skip is a note on the tape. */
struct wt_error *wt_import_trace(const char *path, struct wt_import_result *result);
/* Deletes a temporary tape, once that is closed. Accepts a zeroed result. */
void wt_import_remove(struct wt_import_result *result);

#endif
