/* How long each kernel has taken by the trace, which lags the program by a flush. It takes no lock. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_TRACED_TIMES_H
#define WT_SOURCES_NVIDIA_ENGINES_TRACED_TIMES_H

#include "tape/records.h"

/* Until then, notes are ignored. */
void wt_traced_times_begin(void);
uint64_t wt_traced_times_key(const char *name, const struct wt_shape *shape);
/* From one thread only. */
void wt_traced_times_note(const char *name, const struct wt_shape *shape, uint64_t duration_ns);
/* The mean so far, or 0. */
uint64_t wt_traced_times_mean(uint64_t key);

#endif
