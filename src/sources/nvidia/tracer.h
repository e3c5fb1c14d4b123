/* CUPTI, for the life of the process: attaches to it, switches its records, flushes it, and drains it at exit.
 * Recordings come and go on top of it: see capture.h. */
#ifndef WT_SOURCES_NVIDIA_TRACER_H
#define WT_SOURCES_NVIDIA_TRACER_H

#include "config/options.h"

/* Does nothing the second time. wt_driver must be bound. WT_ERROR_STATE if another profiler has CUPTI. */
struct wt_error *wt_tracer_attach(const char *cupti);
/* Why CUPTI cannot be used in this process, if an attempt has shown that; WT_ERROR_UNAVAILABLE after a fork. Sets
 * `attached`. */
struct wt_error *wt_tracer_check(bool *attached);

/* A record for each graph launch in place of its nodes, for good. Only inside cuInit: a graph that was instantiated
 * before crashes its next launch. */
struct wt_error *wt_tracer_take_whole_graphs(void);
bool wt_tracer_takes_whole_graphs(void);

/* A wt_tracing_switch. It can be switched off without having attached. */
struct wt_error *wt_tracer_switch(bool on, const char *reason, bool may_wait);
/* Switches off all else that the recorder takes, too. */
void wt_tracer_switch_all_off(void);

/* Starts the thread that flushes, unless it runs. That also sends the recording its devices, once cuInit has finished
 * and if `devices_due`. */
struct wt_error *wt_tracer_start_flushing(bool devices_due);
/* Notes it if those are still due. */
void wt_tracer_give_up_on_devices(void);
/* The process is exiting, and CUPTI may be gone. */
bool wt_tracer_is_stopping(void);
/* As --max-hold. */
void wt_tracer_set_max_hold(uint64_t max_hold_ns);
/* For listeners, which also get flushes without a recording. 0 for none. A recording keeps it at 0.3 s or less. */
void wt_tracer_set_flush_period(uint64_t period_ns);
/* Gives work that is still running that long to finish, and moves the records so far into the ring. False if the
 * flush is stuck. */
bool wt_tracer_deliver_within(uint64_t patience_ns);
/* Likewise, after a moment. */
void wt_tracer_deliver(void);

#endif
