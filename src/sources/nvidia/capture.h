/* What one recording asks of the tracer, from the moment that CUDA is there until the recording ends. */
#ifndef WT_SOURCES_NVIDIA_CAPTURE_H
#define WT_SOURCES_NVIDIA_CAPTURE_H

#include "base/error.h"

/* Does nothing without a session, or the second time in one. What fails is noted. */
void wt_capture_begin(bool inside_cuinit);
/* Before the session closes: waits for GPU work, up to `patience_ns`, and notes it if CUDA never started. */
void wt_capture_end(uint64_t patience_ns);
/* The session has been told why there will be no GPU work. */
void wt_capture_forgo(void);

/* A wt_tracing_switch that attaches when it is first switched on. */
struct wt_error *wt_capture_switch(bool on, const char *reason, bool may_wait);

#endif
