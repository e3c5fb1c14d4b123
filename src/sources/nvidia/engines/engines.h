/* The profiling engines, as the rest of the recorder sees them. They run while the GPU is traced.
 *
 * A GPU's counters serve one engine at a time. So a sampler runs from a context's first launch, and stands aside while
 * a kernel is measured. One lock guards them all. It is taken after the window's, and before that of the activity
 * kinds.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_ENGINES_H
#define WT_SOURCES_NVIDIA_ENGINES_ENGINES_H

#include "config/options.h"
#include "sources/nvidia/engines/launch.h"

/* Once in each recording, when CUPTI is attached. False if it has no engines. */
bool wt_engines_prepare(const struct wt_options *options, bool inside_cuinit);
/* After tracing was switched. */
void wt_engines_switch(bool on);
/* As the recording ends or the process exits. */
void wt_engines_end(bool exiting);

/* From CUPTI's callbacks. `launch` is NULL for work that is not one kernel. */
void wt_engines_before_work(CUcontext context, const struct wt_launch *launch);
/* False if a measurement on another thread has since undone what that did. */
bool wt_engines_are_ready(CUcontext context, bool for_graph);
void wt_engines_after_work(bool launched);
void wt_engines_context_begins(void);
void wt_engines_context_ends(CUcontext context);
/* The calls that such a thread makes are the engines' own. */
bool wt_engines_own_thread(void);

#endif
