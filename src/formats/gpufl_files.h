/* Finds gpufl's logs of both layouts, and reads their lines. */
#ifndef WT_FORMATS_GPUFL_FILES_H
#define WT_FORMATS_GPUFL_FILES_H

#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "tape/gpufl_session.h"

struct wt_gpufl_file {
    char *path;
    size_t set_length; /* of the part of the path that all channels share: a flat base, or a session's folder */
    enum wt_gpufl_layout layout;
    enum wt_gpufl_channel channel;
    uint64_t number; /* 0 for an active one */
    uint64_t bytes;
};

/* By set, then by channel, and then oldest first. A zeroed one is empty. */
struct wt_gpufl_files {
    WT_ARRAY(struct wt_gpufl_file) list;
};

/* `logs` is a base, a folder of logs or of sessions, or one log. Finding none is no error. */
struct wt_error *wt_gpufl_files_find(struct wt_gpufl_files *files, const char *logs);
/* Whether a log with gpufl's name is in a folder, or at most two levels below it. */
bool wt_gpufl_lie_under(const char *folder);
void wt_gpufl_files_deinit(struct wt_gpufl_files *files);

/* How far the reading of a file has got. */
struct wt_gpufl_place {
    uint64_t line;
    uint64_t bytes; /* unpacked */
    bool cut;       /* its gzip data ends too early */
};

/* Calls `take` with each line that is not blank, until that returns false. The file may be gzipped. One that is cut or
 * damaged gives the lines before that place, and then an error. */
struct wt_error *wt_gpufl_read_lines(const char *path, bool (*take)(void *context, const char *line, size_t size),
                                     void *context, struct wt_gpufl_place *place);
/* Likewise, but stops without an error once `place` has more than `most_bytes`. */
struct wt_error *wt_gpufl_read_lines_within(const char *path, uint64_t most_bytes,
                                            bool (*take)(void *context, const char *line, size_t size), void *context,
                                            struct wt_gpufl_place *place);

/* Searches, which are far cheaper than a parse. */
static inline bool wt_gpufl_may_hold_names(const char *line, size_t size) {
    return memmem(line, size, "\"dictionary_update\"", 19) || memmem(line, size, "\"job_start\"", 11);
}

static inline bool wt_gpufl_is_shutdown(const char *line, size_t size) {
    return memmem(line, size, "\"type\":\"shutdown\"", 17);
}

#endif
