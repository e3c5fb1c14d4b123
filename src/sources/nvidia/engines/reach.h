/* What a kernel can touch besides the process's allocations, by its code and its arguments. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_REACH_H
#define WT_SOURCES_NVIDIA_ENGINES_REACH_H

#include "sources/nvidia/engines/launch.h"
#include "sources/nvidia/engines/snapshot.h"

/* Adds its module's variables to a snapshot that was listed. Returns why it cannot be replayed, or NULL. */
const char *wt_reach_check(struct wt_snapshot *snapshot, const struct wt_launch *launch, CUfunction function);

#endif
