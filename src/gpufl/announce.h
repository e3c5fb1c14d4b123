/* From a session's options to the labels of tape/gpufl_session.h, for a job and for the monitor. */
#ifndef WT_GPUFL_ANNOUNCE_H
#define WT_GPUFL_ANNOUNCE_H

#include <netinet/in.h>
#include <warptape/gpufl.h>

#include "gpufl/options.h"
#include "tape/gpufl_session.h"

static inline bool wt_gpufl_asks_for(const struct wt_gpufl_options *options, enum wt_gpufl_engine engine) {
    return options->engines == UINT64_C(1) << engine;
}

static inline bool wt_gpufl_uses_nvidia(const struct wt_gpufl_options *options) {
    return options->backend <= WT_GPUFL_NVIDIA;
}

/* Where the logs go. It fills in a log_path that was not given. */
struct wt_error *wt_gpufl_find_base(struct wt_gpufl_options *options, char base[PATH_MAX]);
/* The first that is not the loopback's, or "". This only asks the kernel. */
void wt_gpufl_find_address(char text[INET_ADDRSTRLEN]);
uint64_t wt_gpufl_sample_ms(const struct wt_gpufl_options *options);

/* Of a session that begins now. `expects_gpu` and `upload` are left to the caller. */
struct wt_gpufl_settings wt_gpufl_settings_of(const struct wt_gpufl_options *options, uint64_t serial);
void wt_gpufl_announce(const struct wt_gpufl_options *options, const struct wt_gpufl_settings *settings,
                       const struct wt_gpufl_session *session,
                       void (*label)(void *context, const char *key, const char *value), void *context);

#endif
