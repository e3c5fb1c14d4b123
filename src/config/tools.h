/* Which tool CUDA and NVTX load into a process, as its environment says. */
#ifndef WT_CONFIG_TOOLS_H
#define WT_CONFIG_TOOLS_H

#include "base/common.h"

#define WT_LIBRARY "libwarptape.so"
#define WT_CUDA_VARIABLE "CUDA_INJECTION64_PATH"
#define WT_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
/* A program that uses the API sets these two itself, and its children inherit them. A path with this ending says so,
 * and starts no recording. Unlike a variable of its own, it goes when someone else sets the path. */
#define WT_ON_DEMAND_ENDING "/././" WT_LIBRARY

enum wt_tool { WT_TOOL_NONE, WT_TOOL_ON_DEMAND, WT_TOOL_OURS, WT_TOOL_FOREIGN };

enum wt_tool wt_tool_in(const char *variable);
/* The name or library of another profiler that has the GPU, or would if `program` were run. NULL if there is none.
 * `program` may be NULL. */
const char *wt_tool_rival(const char *program);

#endif
