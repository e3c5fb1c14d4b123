/* CUPTI's range profiler: one set of metrics for one kernel or range, in passes that the caller supplies.
 *
 * With CUPTI 13.0 a session cannot change its metrics or take passes out of order, so each measurement has its own,
 * and there is one at a time. Failures are noted.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_COUNTERS_H
#define WT_SOURCES_NVIDIA_ENGINES_COUNTERS_H

#include "sources/nvidia/engines/gpu.h"

/* `engine` is WT_ENGINE_COUNTERS, whose pass is the one kernel that is launched in it, or WT_ENGINE_SCOPES. */
bool wt_counters_open(const struct wt_engine_gpu *gpu, enum wt_engine engine);
/* Of the open session: those that are still to come. */
size_t wt_counters_passes_left(void);
bool wt_counters_begin_pass(void);
bool wt_counters_end_pass(void);
/* Makes rows if every pass was made, and says whether it did. Does nothing if none is open. */
bool wt_counters_close(uint64_t measurement);
/* As a recording ends: the next may want other metrics. */
void wt_counters_forget(void);

#endif
