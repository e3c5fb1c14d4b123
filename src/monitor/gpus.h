/* All GPUs of the host. One thread looks for them and hears their events, and each has a thread that samples it.
 * None of these functions calls a driver, so none hangs with one. */
#ifndef WT_MONITOR_GPUS_H
#define WT_MONITOR_GPUS_H

#include "monitor/state.h"
#include "tape/builder.h"

struct wt_gpus;

struct wt_gpus_options {
    uint64_t interval_ns, hang_ns;
    bool no_gpm;
    bool brief; /* it ends after a few samples, so slow readings are not spaced out for their cost */
};

struct wt_error *wt_gpus_start(const struct wt_gpus_options *options, struct wt_gpus **started);
/* Takes the last rows too. False if a thread is stuck in a driver, and its memory is then left be. */
bool wt_gpus_stop(struct wt_gpus *gpus, struct wt_builder *rows);

/* The rest also notice what has hung. */

/* Whether the search is over, and each GPU has given that many samples or is in trouble. */
bool wt_gpus_have_answered(struct wt_gpus *gpus, uint64_t samples);
void wt_gpus_copy(struct wt_gpus *gpus, struct wt_gpus_state *state);
/* Gives the rows since last time, to be deinitialized. Devices and notes are among them, and Xids are events. */
void wt_gpus_take(struct wt_gpus *gpus, struct wt_builder *rows);

#endif
