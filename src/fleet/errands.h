/* The tasks of base/errand.h. Each takes the request, and appends its answer. */
#ifndef WT_FLEET_ERRANDS_H
#define WT_FLEET_ERRANDS_H

#include "base/errand.h"

typedef struct wt_error *wt_errand_task(const struct wt_bytes *request, struct wt_bytes *answer);

/* From `url`, `name` and `key_file`: the text of a configuration for `record` and `watch`. */
wt_errand_task wt_errand_config;

/* The rest find their server as wt_gpufl_backend_init does. */

/* From `config_name`: the text of the server's reply. */
wt_errand_task wt_errand_gpufl_config;
/* From the arguments of wt_gpufl_upload_logs: a JSON object with the fields of its result. */
wt_errand_task wt_errand_gpufl_upload;
/* From the arguments of wt_gpufl_upload_trace: the session's address. */
wt_errand_task wt_errand_gpufl_trace;
/* From `outbox`, `session_id`, `pid` and `address`: replies as soon as it can begin, and then empties the outbox until
 * the session has ended. */
wt_errand_task wt_errand_gpufl_follow;

#endif
