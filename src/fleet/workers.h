/* Threads that do an event loop's blocking work, and hand it back. */
#ifndef WT_FLEET_WORKERS_H
#define WT_FLEET_WORKERS_H

#include <event2/event.h>

#include "base/common.h"

/* The first member of the caller's struct. */
struct wt_task {
    struct wt_task *next;
};

struct wt_workers;

/* `work` runs on one of `count` threads, and then `finish` on the loop's. NULL with errno set. */
struct wt_workers *wt_workers_start(struct event_base *loop, size_t count, void (*work)(struct wt_task *task),
                                    void (*finish)(struct wt_task *task));
void wt_workers_submit(struct wt_workers *workers, struct wt_task *task);
/* Waits for the work that has begun, and finishes all tasks, also those that were not worked on. Accepts NULL. */
void wt_workers_stop(struct wt_workers *workers);

#endif
