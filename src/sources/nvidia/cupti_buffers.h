/* Lends CUPTI its activity buffers, and moves their records into the ring and to the listeners from a thread of our
 * own.
 *
 * CUPTI keeps a buffer until its last record has finished, so one long kernel would hide everything around it. A
 * forced flush would cost that kernel its times. Instead, the finished records are read where they lie.
 */
#ifndef WT_SOURCES_NVIDIA_CUPTI_BUFFERS_H
#define WT_SOURCES_NVIDIA_CUPTI_BUFFERS_H

#include "sources/nvidia/cupti_library.h"

enum { WT_BUFFER_BYTES = 512 << 10 };

/* For the buffers that are lent from now on. A recording keeps it at WT_BUFFER_BYTES or less. */
void wt_buffers_set_size(size_t bytes);

/* Starts the thread and registers with CUPTI. */
struct wt_error *wt_buffers_start(void);

/* cuptiActivityFlushAll, after any other flush has delivered. Never from a callback. */
CUptiResult wt_buffers_flush(uint32_t flags);
/* CUPTI 13.0 asks for unified memory's buffers only within a flush. So once both of these have been called, there are
 * flushes even if no buffer was ever lent. */
void wt_buffers_note_unified_memory(void);
void wt_buffers_note_context(void);
/* Has finished records read out of the buffers that CUPTI still holds, and counts what it dropped. It waits that
 * long for them to be in the ring. Returns how long one kernel has been holding back others: see cupti_stalls.h. */
uint64_t wt_buffers_collect(uint64_t wait_ns);
/* False if those so far have not ended within that time. */
bool wt_buffers_await_collected(uint64_t wait_ns);
/* The correlation of the oldest work of the recorder's that the last one found unfinished. WT_ABSENT if there was
 * none, and 0 if it has not ended. */
uint64_t wt_buffers_oldest_unfinished(void);
/* How many buffers CUPTI holds. */
size_t wt_buffers_lent(void);
/* Returns once the delivered buffers are in the ring or counted as lost. Later ones are not read. */
void wt_buffers_stop(void);

#endif
