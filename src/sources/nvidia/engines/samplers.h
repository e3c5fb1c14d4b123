/* The sampler that runs on a GPU between measurements. Under the engines' lock, with its context current and the other
 * threads held. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_SAMPLERS_H
#define WT_SOURCES_NVIDIA_ENGINES_SAMPLERS_H

#include "sources/nvidia/engines/gpu.h"

/* While kernels are traced. */
void wt_samplers_start(struct wt_engine_gpu *gpu);
/* The next launch starts it again. */
void wt_samplers_stop(struct wt_engine_gpu *gpu);

/* With CUPTI 13.0, the kernels of graphs go untraced if tracing was switched on while PC sampling ran. Stopping
 * mends that. This needs no lock. */
bool wt_samplers_hide_graphs(const struct wt_engine_gpu *gpu);

#endif
