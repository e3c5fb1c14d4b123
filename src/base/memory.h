/* Counts the allocations that failed, for a caller that must know whether any did in all that it has called. */
#ifndef WT_BASE_MEMORY_H
#define WT_BASE_MEMORY_H

#include <stdatomic.h>

#include "base/common.h"

/* Of wt_allocate and of every container, in all threads. A thread's own variable would take memory at its first use. */
extern _Atomic uint64_t wt_failed_allocations;

/* calloc, counted. */
void *wt_allocate(size_t count, size_t size);

#endif
