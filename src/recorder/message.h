/* Our own lines on the job's stderr. */
#ifndef WT_RECORDER_MESSAGE_H
#define WT_RECORDER_MESSAGE_H

#include "base/common.h"

/* Notes which file stderr is. Messages stop if the job later reuses the descriptor, so they never land in its data. */
void wt_message_init(void);
/* One line in one write, without stdio's locks. It never raises SIGPIPE, and preserves errno. */
void wt_message(const char *format, ...) WT_PRINTF(1, 2);

#endif
