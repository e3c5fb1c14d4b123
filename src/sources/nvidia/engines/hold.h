/* Keeps the program's other threads from giving the GPU work, or changing its memory, while a kernel is measured.
 *
 * Unlike the gate, it has no time limit: what a thread did during a replay would be undone with it.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_HOLD_H
#define WT_SOURCES_NVIDIA_ENGINES_HOLD_H

#include "base/common.h"

/* Around each such call. Calls may nest, and a leave without its enter is ignored. */
void wt_hold_enter(void);
void wt_hold_leave(void);
/* Inside those two. Waiting for a whole context would break a capture, so nothing is measured during one. */
void wt_hold_count_capture(bool begins);
bool wt_hold_is_capturing(void);

/* Under the engines' lock. False, and open again, if other calls did not return in time or a stream is capturing. */
bool wt_hold_close(void);
void wt_hold_open(void);
void wt_hold_reset_in_child(void);

#endif
