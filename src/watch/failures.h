/* Calls that fail, in a watched job. */
#ifndef WT_WATCH_FAILURES_H
#define WT_WATCH_FAILURES_H

#include "recorder/log.h"
#include "watch/runtime.h"

/* For one of our own calls. If it is a device's fault, saves how far each stream had got and tells the writer. */
enum wt_failure wt_failure_notice(int result);
/* Completes and sends the event of a call that failed. */
WT_COLD void wt_failure_send(const struct wt_vendor *vendor, const struct wt_log_call *call,
                             struct wt_operation_event *event, int result);
/* For a call that is logged only because it failed, and so was not timed. It starts no session. */
WT_COLD void wt_failure_log(const struct wt_vendor *vendor, struct wt_log_function *function, int result);

#endif
