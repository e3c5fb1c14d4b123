/* A kernel of ours that compares spans of device memory. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_COMPARE_H
#define WT_SOURCES_NVIDIA_ENGINES_COMPARE_H

#include "sources/nvidia/engines/gpu.h"

#define WT_COMPARE_KERNEL "warptape_compare"

/* `table` holds `count` times two addresses and a size, of 64 bits each. For each, the kernel sets a 32-bit word at
 * `differs` to 1 or 0. It is only launched. */
bool wt_compare_spans(struct wt_engine_gpu *gpu, CUstream stream, CUdeviceptr table, size_t count, CUdeviceptr differs);

#endif
