/* CUPTI for listeners and subscribers, who need no recording. */
#ifndef WT_SOURCES_NVIDIA_DEMAND_H
#define WT_SOURCES_NVIDIA_DEMAND_H

#include "base/error.h"

/* wt_availability_check, for the CUPTI that the WARPTAPE_* variables choose. */
struct wt_error *wt_demand_check(void);
/* Attaches and then calls `attached`: at once if CUDA has started, and otherwise as it starts, which may be inside
 * cuInit. A failure that comes that late is printed. Only the last `attached` is kept, and it may be called again. */
struct wt_error *wt_tracer_demand(void (*attached)(bool inside_cuinit));
/* As CUDA starts. */
void wt_demand_serve(bool inside_cuinit);
bool wt_demand_is_waiting(void);

#endif
