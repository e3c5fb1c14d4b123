/* What the session tells the calls that are made inside it. */
#ifndef WT_GPUFL_STATE_H
#define WT_GPUFL_STATE_H

#include <stdatomic.h>
#include <warptape/gpufl.h>

#include "base/common.h"

struct wt_gpufl_state {
    _Atomic uint64_t serial; /* of the running session, or 0 */
    atomic_bool sample_in_scopes, external;
    atomic_bool may_trace; /* the backend is NVIDIA's */
    _Atomic uint64_t cooldown_ns;
};

extern struct wt_gpufl_state wt_gpufl_state;

/* In a forked child. */
void wt_gpufl_calls_reset(void);
/* Before a session begins. */
void wt_gpufl_counters_reset(void);
/* Ends the trace of a window that is still open. */
void wt_gpufl_window_forget(void);

#endif
