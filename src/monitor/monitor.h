/* The monitor: samples a host's GPUs, and keeps a tape, a metrics server and a live view up to date. */
#ifndef WT_MONITOR_MONITOR_H
#define WT_MONITOR_MONITOR_H

#include "monitor/gpus.h"
#include "monitor/jobs.h"
#include "monitor/tape.h"

struct wt_monitor_options {
    struct wt_gpus_options gpus;
    struct wt_jobs_options jobs;
    struct wt_monitor_tape_options tape; /* without an output, there is none */
    const char *address;                 /* NULL to serve nothing */
    uint16_t port;
    bool needs_port; /* otherwise it goes on if that is taken */
    uint64_t duration_ns;
    bool live, color;
};

/* Until a signal ends it, or its time is up. If a driver hangs, this and the next end the process themselves. */
struct wt_error *wt_monitor_run(const struct wt_monitor_options *options);
/* Prints a page of that width, or with 0 the metrics. An error if no GPU answered. */
struct wt_error *wt_monitor_once(const struct wt_monitor_options *options, size_t width);

#endif
