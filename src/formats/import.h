/* Opens other tools' traces, by way of a tape. */
#ifndef WT_FORMATS_IMPORT_H
#define WT_FORMATS_IMPORT_H

#include <limits.h>

#include "tape/reader.h"

/* The topic of a note that says that part of a trace could not be read. */
#define WT_IMPORT_WARNING "trace"

struct wt_import_result {
    char tape[PATH_MAX]; /* for wt_tape_open: the path itself if no importer knows it */
    bool temporary;
    int lock; /* of a temporary one */
};

/* What becomes of a gpufl log with a fault that no kill explains. gpufl's own analyzer skips such lines. */
enum wt_import_rigor { WT_IMPORT_STRICT, WT_IMPORT_SKIP_BAD_LINES };

/* Call it before wt_tape_open, with anything that a user named. It leaves nothing behind when it fails. What it had to
 * skip is a note on the tape. */
struct wt_error *wt_import_trace(const char *path, enum wt_import_rigor rigor, struct wt_import_result *result);
/* Whether `file` is a segment of any tape, or among the traces that `path` names. */
bool wt_import_is_input(const char *path, const char *file);
/* Whether a trace that is written to `file` would afterwards be read as a part of `path`. */
bool wt_import_would_join(const char *path, const char *file);
/* The text of such a note, or NULL after the last. */
const char *wt_import_warning(const struct wt_tape *tape, size_t index);
/* Deletes a temporary tape, once that is closed. Accepts a zeroed result, and may be called by a signal handler. */
void wt_import_remove(struct wt_import_result *result);
/* In its place, in a forked child: leaves the tape to the parent. */
void wt_import_leave(struct wt_import_result *result);

/* A lasting tape is made in two steps. The first makes a temporary one, hidden in `folder`, which must exist. */
struct wt_error *wt_import_prepare(const char *const *paths, size_t count, const char *folder,
                                   struct wt_import_result *result);
/* Moves all its streams into the folder, or none. The result must still be removed. */
struct wt_error *wt_import_keep(const struct wt_import_result *result, const char *folder);

#endif
