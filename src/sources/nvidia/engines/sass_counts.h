/* SASS metrics: CUPTI patches the kernels that are launched between these two calls, to count for each instruction.
 * Failures are noted. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_SASS_COUNTS_H
#define WT_SOURCES_NVIDIA_ENGINES_SASS_COUNTS_H

#include "sources/nvidia/engines/gpu.h"

bool wt_sass_counts_begin(const struct wt_engine_gpu *gpu);
/* Makes rows unless `measurement` is 0, and says whether it did. */
bool wt_sass_counts_end(const struct wt_engine_gpu *gpu, uint64_t measurement);

#endif
