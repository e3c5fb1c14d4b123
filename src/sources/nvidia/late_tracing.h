/* Brings CUPTI into a watched job for its first window, unless that would harm another profiler or a capture. */
#ifndef WT_SOURCES_NVIDIA_LATE_TRACING_H
#define WT_SOURCES_NVIDIA_LATE_TRACING_H

#include "base/error.h"

/* If the program has loaded CUPTI, arranges to notice when it uses it. CUPTI cannot be asked afterwards. */
void wt_late_tracing_attach(void);
/* wt_tracer_attach, with that care. */
struct wt_error *wt_late_tracing_attach_now(const char *cupti);
/* A wt_tracing_switch. */
struct wt_error *wt_late_tracing_switch(bool on, const char *reason, bool may_wait);

#endif
