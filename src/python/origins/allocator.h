/* The counters of PyTorch's caching allocator.
 *
 * It tells its totals to c10::reportMemoryUsageToProfiler at every allocation and release, whether or not a profiler
 * runs. Standing in front of that function sees every peak, with no polling, no lock and no call to CUDA.
 */
#ifndef WT_PYTHON_ORIGINS_ALLOCATOR_H
#define WT_PYTHON_ORIGINS_ALLOCATOR_H

#include "base/common.h"

/* Once. False if this PyTorch lacks the function, or it could not be redirected. */
bool wt_allocator_init(void);
void wt_allocator_follow(bool on);
/* Writes totals that were got another way. A device that has never held anything stays absent. */
void wt_allocator_set(unsigned device, uint64_t allocated_bytes, uint64_t reserved_bytes);
/* Writes the exact totals, and starts to look for the next step's peak. */
void wt_allocator_end_step(void);

#endif
