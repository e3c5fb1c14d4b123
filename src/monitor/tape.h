/* The monitor's tape. All monitors of one host write one run, so that restarts share its limits. */
#ifndef WT_MONITOR_TAPE_H
#define WT_MONITOR_TAPE_H

#include "base/error.h"
#include "monitor/logs.h"

struct wt_monitor_tape;

struct wt_monitor_tape_options {
    const char *output, *job;
    const char *host, *push, *api_key_file; /* any may be NULL */
    uint64_t max_bytes, max_age_ns, min_free_bytes;
    struct wt_monitor_logs *logs; /* may be NULL */
};

/* `tell` is given what goes wrong later. */
struct wt_error *wt_monitor_tape_open(const struct wt_monitor_tape_options *options,
                                      void (*tell)(void *context, const char *message), void *context,
                                      struct wt_monitor_tape **opened);
/* Takes rows as wt_gpus_take gives them, and stores them soon. False while the tape cannot be written. */
bool wt_monitor_tape_add(struct wt_monitor_tape *tape, const struct wt_builder *rows);
/* Accepts NULL. */
void wt_monitor_tape_close(struct wt_monitor_tape *tape);

#endif
