/* Finds the sessions in gpufl's logs. */
#ifndef WT_FORMATS_GPUFL_SESSIONS_H
#define WT_FORMATS_GPUFL_SESSIONS_H

#include "formats/gpufl_files.h"

struct wt_gpufl_logged {
    char *id, *app; /* `app` may be NULL */
    uint64_t start_ns;
    WT_ARRAY(size_t) files; /* places in the list of files; at least one */
};

/* A zeroed one is empty. */
struct wt_gpufl_sessions {
    struct wt_gpufl_files files;
    WT_ARRAY(struct wt_gpufl_logged) list; /* oldest first */
};

/* `logs` is as for wt_gpufl_files_find. */
struct wt_error *wt_gpufl_sessions_find(struct wt_gpufl_sessions *sessions, const char *logs);
void wt_gpufl_sessions_deinit(struct wt_gpufl_sessions *sessions);
/* With NULL, the latest. NULL if there is none. */
const struct wt_gpufl_logged *wt_gpufl_sessions_pick(const struct wt_gpufl_sessions *sessions, const char *id);

#endif
