/* The monitor as gpufl's daemon: a gpufl session, whose logs mirror the tape and may be uploaded. */
#ifndef WT_MONITOR_LOGS_H
#define WT_MONITOR_LOGS_H

#include "writer/journal.h"

struct wt_monitor_logs;

/* Reads gpufl's variables and configuration. `*logs` is NULL unless they, or `wanted`, ask for logs. An absent
 * interval and a NULL job or output get what gpufl's daemon would take, if anything says so. */
struct wt_error *wt_monitor_logs_configure(bool wanted, uint64_t *interval_ns, const char **job, const char **output,
                                           struct wt_monitor_logs **logs);
/* Before the journal's first commit. */
void wt_monitor_logs_begin(struct wt_monitor_logs *logs, struct wt_journal *journal);
/* After its last, or without a beginning. Says what could not be uploaded. Accepts NULL. */
struct wt_error *wt_monitor_logs_end(struct wt_monitor_logs *logs);

#endif
