/* A session's dealings with a server. Each is an errand, so the job itself never touches the network. */
#ifndef WT_GPUFL_REMOTE_H
#define WT_GPUFL_REMOTE_H

#include <warptape/gpufl.h>

#include "gpufl/options.h"

/* For the warptape program, which runs errands with itself and not from beside a library. */
void wt_gpufl_remote_from_program(void);

/* Loads the options again, over the configuration that they name. Failing to get that is only a complaint. */
struct wt_error *wt_gpufl_remote_configure(struct wt_gpufl_options *options, const char *const *arguments);

/* Starts the process that will empty the session's outbox. `address` is the host's. */
struct wt_error *wt_gpufl_remote_start(const struct wt_gpufl_options *options, const struct wt_gpufl_session *session,
                                       const char *address);
/* Waits a while for that process, once the logs are complete, and says what it did not send. */
struct wt_error *wt_gpufl_remote_await(const struct wt_gpufl_session *session);

#endif
