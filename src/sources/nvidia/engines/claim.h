/* Finds out whether a GPU's counters are free, before PC sampling asks for them.
 *
 * CUPTI 13.0 shuts itself down if they are not, which ends the trace and can kill a context that has traced a graph.
 * Under the engines' lock.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_CLAIM_H
#define WT_SOURCES_NVIDIA_ENGINES_CLAIM_H

#include "sources/nvidia/engines/gpu.h"

/* A refusal is noted. Success lasts until wt_claim_release, and keeps our other processes away meanwhile. */
bool wt_claim_counters(struct wt_engine_gpu *gpu);
void wt_claim_release(struct wt_engine_gpu *gpu);

#endif
