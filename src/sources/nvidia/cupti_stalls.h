/* Tells when one kernel is holding back finished work.
 *
 * CUPTI 13.0 fills in a thread's records in the order of their launches, so nothing that it launches after a hung or
 * persistent kernel gets its times, on any stream. Only a forced flush frees them, and that costs all unfinished work
 * its own times. So it takes proof: the program has seen a synchronization with such later work return.
 */
#ifndef WT_SOURCES_NVIDIA_CUPTI_STALLS_H
#define WT_SOURCES_NVIDIA_CUPTI_STALLS_H

#include "base/array.h"
#include "sources/nvidia/cupti_library.h"

/* From the program's threads, as a synchronization succeeds. `stream` is WT_ABSENT unless it was with one stream. */
void wt_stalls_note_sync(uint64_t stream, uint64_t correlation);

/* One thread's oldest unfinished record. */
struct wt_stall {
    uintptr_t thread;
    const void *place; /* in its buffer */
    uint64_t correlation, stream;
    uint64_t since_ns;    /* monotonic: when a walk first found it the oldest */
    bool seen, overtaken; /* in this walk */
};

/* What walks over the unfinished records have found. A zeroed one is ready. */
struct wt_stalls {
    WT_ARRAY(struct wt_stall) threads;
};

/* For each unfinished record, a thread's oldest first. */
void wt_stalls_visit(struct wt_stalls *stalls, uintptr_t thread, const CUpti_Activity *unfinished, const void *place);
/* Ends a walk. Returns the longest that a record has been its thread's oldest, among those that later work is known to
 * have overtaken, or among all if `crowded` says that too much has piled up. */
uint64_t wt_stalls_conclude(struct wt_stalls *stalls, bool crowded);

#endif
