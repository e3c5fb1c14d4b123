/* One listener's batches, and the thread that hands them over. Adding never waits for the listener.
 *
 * A feed lies in static memory and is used again, so a waiter can outlast it.
 */
#ifndef WT_SOURCES_NVIDIA_LISTEN_FEED_H
#define WT_SOURCES_NVIDIA_LISTEN_FEED_H

#include <pthread.h>
#include <warptape/listen.h>

#include "base/bell.h"

typedef void wt_receiver(void *user, const struct wt_activity *const *records, size_t count);

struct wt_feed {
    wt_receiver *receive;
    void *user;
    void (*ended)(struct wt_feed *feed);

    pthread_mutex_t lock; /* guards all below, and is never held across a call out */
    struct wt_bell bell;
    struct wt_listener_status status; /* but for its kinds */
    struct wt_batch *first, *last;
    size_t queued;
    uint64_t added, handed; /* records; a flush waits for the second to reach the first */
    uint64_t due;           /* the records up to this one go at once */
    uint64_t period_began_ns;
    bool receiving, silenced, closed;
};

/* `ended` is the last thing that each of its threads does. */
void wt_feed_init(struct wt_feed *feed, void (*ended)(struct wt_feed *feed));
void wt_feed_reset_in_child(struct wt_feed *feed);
/* False with errno set. */
bool wt_feed_start(struct wt_feed *feed, wt_receiver *receive, void *user);
void wt_feed_tune(struct wt_feed *feed, uint64_t buffer_bytes, uint64_t flush_period_ns);
struct wt_listener_status wt_feed_status(struct wt_feed *feed);

/* `bytes` is what the record took in CUPTI's buffer. */
void wt_feed_add(struct wt_feed *feed, const struct wt_activity *activity, size_t bytes);
/* After each flush of CUPTI, which come `tick_ns` apart. The one nearest to the period's end hands the batch over. */
void wt_feed_tick(struct wt_feed *feed, uint64_t tick_ns);
void wt_feed_count_lost(struct wt_feed *feed, uint64_t count);

/* Returns once what has been added was received, or that time has passed. */
void wt_feed_flush(struct wt_feed *feed, uint64_t patience_ns);
/* `receive` is not called again. Waits that long for it to return, unless this is its thread. */
void wt_feed_silence(struct wt_feed *feed, uint64_t patience_ns);
bool wt_feed_is_silenced(struct wt_feed *feed);
/* Ends the thread of a silenced feed. */
void wt_feed_close(struct wt_feed *feed);

/* The feed whose thread this is, or NULL. */
struct wt_feed *wt_feed_current(void);

#endif
