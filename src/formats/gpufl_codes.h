/* The numbers in gpufl's logs, most of which are CUPTI's. */
#ifndef WT_FORMATS_GPUFL_CODES_H
#define WT_FORMATS_GPUFL_CODES_H

#include "tape/records.h"

/* A stream or an event where none applies. */
#define WT_GPUFL_NO_ID UINT64_C(4294967295)

enum { WT_GPUFL_ALLOCATE = 1, WT_GPUFL_FREE };
enum { WT_GPUFL_SCOPE_BEGIN, WT_GPUFL_SCOPE_END };
enum { WT_GPUFL_EVENT_SYNC = 1, WT_GPUFL_STREAM_WAIT, WT_GPUFL_STREAM_SYNC, WT_GPUFL_CONTEXT_SYNC };

/* By sync_type. */
static const char *const wt_gpufl_waits[] = {NULL, "cuEventSynchronize", "cuStreamWaitEvent", "cuStreamSynchronize",
                                             "cuCtxSynchronize"};

/* The first row that fits holds. The later ones are for arrays, which a tape does not tell from other device memory. */
static const struct {
    uint64_t code, direction;
} wt_gpufl_copy_kinds[] = {
    {1, WT_DIRECTION_TO_DEVICE}, {2, WT_DIRECTION_TO_HOST},   {8, WT_DIRECTION_ON_DEVICE}, {9, WT_DIRECTION_ON_HOST},
    {10, WT_DIRECTION_PEER},     {3, WT_DIRECTION_TO_DEVICE}, {4, WT_DIRECTION_TO_HOST},   {5, WT_DIRECTION_ON_DEVICE},
    {6, WT_DIRECTION_ON_DEVICE}, {7, WT_DIRECTION_ON_DEVICE},
};

static const struct {
    uint64_t code, memory, variable;
} wt_gpufl_memory_kinds[] = {
    {1, WT_MEMORY_PAGEABLE, 0}, {2, WT_MEMORY_PINNED, 0},  {3, WT_MEMORY_DEVICE, 0}, {5, WT_MEMORY_MANAGED, 0},
    {6, WT_MEMORY_DEVICE, 1},   {7, WT_MEMORY_MANAGED, 1}, {4, WT_MEMORY_DEVICE, 0},
};

#endif
