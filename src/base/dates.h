/* Moments as people type them. */
#ifndef WT_BASE_DATES_H
#define WT_BASE_DATES_H

#include "base/common.h"

/* "2026-03-01", "2026-03-01T12:00", "2026-03-01 12:00:30Z", in UTC. A day that the month lacks is refused. */
bool wt_parse_utc(const char *text, uint64_t *time_ns);

#endif
