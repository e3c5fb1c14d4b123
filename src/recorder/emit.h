/* Calls and graph nodes from the program's own threads. No lock, no allocation and no wait: what does not fit is
 * counted. */
#ifndef WT_RECORDER_EMIT_H
#define WT_RECORDER_EMIT_H

#include "ring/events.h"
#include "tape/records.h"

/* Gives a function its name and category, before the first call that uses the number. */
void wt_emit_function(uint16_t function, const char *name, size_t length, enum wt_category category);
void wt_emit_device_used(uint32_t device);

/* Calls may nest. An exit without its entry is ignored. True if the call was recorded, and not captured. */
void wt_emit_call_enter(uint16_t function, uint64_t correlation, bool with_stack);
bool wt_emit_call_exit(uint16_t function, uint32_t result, uint64_t stream, uint64_t cuda_event);

/* A node that is created inside a call makes that call a captured one. */
void wt_emit_node(enum wt_event_type type, uint64_t node, uint64_t original);

/* These two allocate. */
void wt_emit_thread_name(uint32_t thread, const char *name);
void wt_emit_tracing(bool on, const char *reason);

/* The calls that a muted thread makes are ours, and are not recorded. Returns the setting it had. */
bool wt_emit_mute_thread(bool muted);
void wt_emit_reset_in_child(void);

#endif
