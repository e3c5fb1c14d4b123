/* Keeps the program's threads out of launches and copies for the moment in which activity kinds are switched.
 *
 * With CUPTI 13.0, a thread that is in a launch when another switches its kind can lose all its later records. Every
 * wait here is bounded, so a call that blocks, or a switch that does, delays the job but never holds it.
 */
#ifndef WT_SOURCES_NVIDIA_CUPTI_GATE_H
#define WT_SOURCES_NVIDIA_CUPTI_GATE_H

#include "base/clock.h"

/* How long a switch waits for calls to return: where it is expected to take time, and elsewhere. */
#define WT_GATE_OWN_PATIENCE_NS (100 * WT_MS)
#define WT_GATE_BORROWED_PATIENCE_NS (5 * WT_MS)

/* Around each call that causes GPU work. Calls may nest, and a leave without its enter is ignored. */
void wt_gate_enter(void);
void wt_gate_leave(void);

/* Waits for any other switch, and then that long for the others to leave. */
void wt_gate_close(uint64_t patience_ns);
void wt_gate_open(void);
bool wt_gate_is_closed(void);

#endif
