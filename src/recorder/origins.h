/* The origins that a framework has defined. Each is sent to a session's writer when it is first used there. */
#ifndef WT_RECORDER_ORIGINS_H
#define WT_RECORDER_ORIGINS_H

#include "recorder/session.h"

uint32_t wt_origins_add(uint32_t outer, enum wt_origin_role role, const char *name, const char *place, uint32_t line);
/* What the framework says of the calling thread, or 0. Only an origin's first use takes a lock. */
uint32_t wt_origins_current(const struct wt_ring *ring);

/* At a traced call: notes it, once, if origins were asked for and no framework gives any. */
void wt_origins_check_source(const struct wt_ring *ring);

#endif
