/* Measures without replay: each of the program's own launches of a kernel, or instances of a scope, supplies one pass.
 *
 * One candidate has the counters at a time, until its passes are made or none has come for a while. All of this runs
 * under the engines' lock, with the context current and idle and the other threads held.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_TURNS_H
#define WT_SOURCES_NVIDIA_ENGINES_TURNS_H

#include "sources/nvidia/engines/choice.h"
#include "sources/nvidia/engines/gpu.h"

/* These three need only the lock. NULL if it is nobody's turn. */
struct wt_candidate *wt_turn_holder(void);
struct wt_engine_gpu *wt_turn_gpu(void);
bool wt_turn_is_overdue(void);

/* Whether a launch may supply a pass: ratios of counters mean nothing unless all passes did like work. */
bool wt_turn_accepts(uint64_t likeness);

/* Begins its turn if it is nobody's. False if no pass began. A kernel's pass is not traced. */
bool wt_turn_begin_pass(struct wt_engine_gpu *gpu, struct wt_candidate *candidate);
/* `correlation` is that of the launch. If that did not run, the turn ends with nothing. */
void wt_turn_end_pass(bool ran, uint64_t correlation);
void wt_turn_abandon(void);

#endif
