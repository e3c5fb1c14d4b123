/* Decides when the schedule or a rule opens a window. Its memory is bounded. Times are wall times. */
#ifndef WT_WRITER_TRIGGERS_H
#define WT_WRITER_TRIGGERS_H

#include "ring/board.h"
#include "tape/builder.h"

struct wt_triggers;

/* NULL if there is nothing to decide, or no memory. */
struct wt_triggers *wt_triggers_create(const struct wt_window_policy *policy, struct wt_board *board,
                                       uint64_t start_ns);
/* Accepts NULL. */
void wt_triggers_destroy(struct wt_triggers *triggers);

/* Call before each commit, with the rows that are about to be stored, telemetry among them, and the number of records
 * that were lost before they got here. Returns why a window should open now, as a sentence that lasts until the
 * next call, or NULL. It counts the board's rule_windows. */
const char *wt_triggers_observe(struct wt_triggers *triggers, const struct wt_builder *builder, uint64_t lost,
                                uint64_t now_ns);

#endif
