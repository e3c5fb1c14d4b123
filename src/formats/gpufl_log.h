/* One session's log files, in either layout.
 *
 * Lines are appended whole or not at all. Processes may share a flat log: each append and rotation holds the active
 * file's lock, and a process that finds a new file there begins with its own preamble.
 */
#ifndef WT_FORMATS_GPUFL_LOG_H
#define WT_FORMATS_GPUFL_LOG_H

#include "base/error.h"
#include "formats/gpufl_encoder.h"

struct wt_gpufl_log;

/* It touches no file yet. NULL when out of memory. */
struct wt_gpufl_log *wt_gpufl_log_open(const struct wt_gpufl_identity *identity, uint64_t generation);
/* An error says why lines are missing. Later ones are tried all the same. */
struct wt_error *wt_gpufl_log_write(struct wt_gpufl_log *log, const struct wt_gpufl_portion *portion);
/* Accepts NULL. */
struct wt_error *wt_gpufl_log_close(struct wt_gpufl_log *log);

#endif
