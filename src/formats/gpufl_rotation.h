/* Turns an active log into a finished, gzipped one, and deletes the oldest beyond the limits. */
#ifndef WT_FORMATS_GPUFL_ROTATION_H
#define WT_FORMATS_GPUFL_ROTATION_H

#include "base/error.h"
#include "formats/gpufl_facts.h"
#include "formats/gpufl_files.h"

struct wt_gpufl_active {
    enum wt_gpufl_channel channel;
    char path[PATH_MAX];
    int fd;
    uint64_t opened_ns; /* monotonic */
    uint64_t published; /* the highest number so far, in a session's folder */
};

/* For both, the caller holds the file's lock, and closes it afterwards. If gzip fails, it is renamed as it is. */

/* Number 1 is the newest. */
struct wt_error *wt_gpufl_rotate_flat(const struct wt_gpufl_identity *identity, const struct wt_gpufl_active *active);
/* Number 1 is the oldest. */
struct wt_error *wt_gpufl_publish(const struct wt_gpufl_identity *identity, const char *folder,
                                  struct wt_gpufl_active *active);

/* Tells an uploader that the session's folder lacks something. */
void wt_gpufl_mark_loss(const struct wt_gpufl_identity *identity, const char *folder, const char *reason);

/* For an uploader, of a session's folder. */
bool wt_gpufl_has_loss(const char *folder);
bool wt_gpufl_is_written(const char *folder);
/* Deletes a finished file, with its description. */
void wt_gpufl_discard(const char *folder, const struct wt_gpufl_file *file);

#endif
