#include "sources/nvidia/listen/feed.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/thread.h"

/* About 40 MiB. It does not limit the first batch, whose size the listener chose. */
enum { MAX_QUEUED = 256 << 10 };

struct wt_batch {
    struct wt_batch *next;
    size_t bytes;
    WT_ARRAY(struct wt_activity) records;
    WT_ARRAY(const struct wt_activity *) pointers;
};

static _Thread_local struct wt_feed *current;

struct wt_feed *wt_feed_current(void) {
    return current;
}

void wt_feed_init(struct wt_feed *feed, void (*ended)(struct wt_feed *feed)) {
    *feed = (struct wt_feed){.ended = ended, .lock = PTHREAD_MUTEX_INITIALIZER, .silenced = true};
}

/* Its batches may be half changed, and are left where they are. */
void wt_feed_reset_in_child(struct wt_feed *feed) {
    feed->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    feed->receiving = false;
    feed->silenced = true;
}

/* With the lock, which it lets go of meanwhile. */
static void await_change(struct wt_feed *feed, uint64_t timeout_ns) {
    const uint32_t seen = wt_bell_read(&feed->bell);
    pthread_mutex_unlock(&feed->lock);
    wt_bell_wait(&feed->bell, seen, wt_min(timeout_ns, 3600 * WT_SECOND));
    pthread_mutex_lock(&feed->lock);
}

static void unlock_and_ring(struct wt_feed *feed) {
    pthread_mutex_unlock(&feed->lock);
    wt_bell_ring(&feed->bell);
}

static struct wt_batch *take_batch(struct wt_feed *feed) {
    struct wt_batch *batch = feed->first;
    feed->first = batch->next;
    if (!feed->first) feed->last = NULL;
    feed->queued -= batch->records.count;
    return batch;
}

static void free_batch(struct wt_batch *batch) {
    free(batch->records.items);
    free(batch->pointers.items);
    free(batch);
}

static void hand_over(struct wt_feed *feed) {
    struct wt_batch *batch = take_batch(feed);
    const size_t count = batch->records.count;
    uint64_t untimed = 0;
    feed->receiving = true;
    pthread_mutex_unlock(&feed->lock);
    for (size_t i = 0; i < count; i++) {
        batch->pointers.items[i] = &batch->records.items[i];
        untimed += batch->records.items[i].start_ns == WT_ABSENT;
    }
    feed->receive(feed->user, batch->pointers.items, count);
    free_batch(batch);
    pthread_mutex_lock(&feed->lock);
    feed->receiving = false;
    feed->handed += count;
    feed->status.delivered += count;
    feed->status.untimed += untimed;
    wt_bell_ring(&feed->bell);
}

static void *run(void *argument) {
    struct wt_feed *feed = current = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->closed)
        if (feed->first && !feed->silenced && (feed->first->next || feed->handed < feed->due))
            hand_over(feed);
        else
            await_change(feed, UINT64_MAX);
    while (feed->first) free_batch(take_batch(feed));
    pthread_mutex_unlock(&feed->lock);
    feed->ended(feed);
    return NULL;
}

bool wt_feed_start(struct wt_feed *feed, wt_receiver *receive, void *user) {
    pthread_mutex_lock(&feed->lock);
    feed->receive = receive;
    feed->user = user;
    feed->status = (struct wt_listener_status){0};
    feed->first = feed->last = NULL;
    feed->queued = 0;
    feed->due = feed->handed = feed->added;
    feed->period_began_ns = wt_monotonic_ns();
    feed->silenced = feed->closed = false;
    pthread_mutex_unlock(&feed->lock);
    return wt_thread_start("warptape-listen", run, feed);
}

void wt_feed_tune(struct wt_feed *feed, uint64_t buffer_bytes, uint64_t flush_period_ns) {
    pthread_mutex_lock(&feed->lock);
    feed->status.buffer_bytes = buffer_bytes;
    feed->status.flush_period_ns = flush_period_ns;
    pthread_mutex_unlock(&feed->lock);
}

struct wt_listener_status wt_feed_status(struct wt_feed *feed) {
    pthread_mutex_lock(&feed->lock);
    const struct wt_listener_status status = feed->status;
    pthread_mutex_unlock(&feed->lock);
    return status;
}

static bool append(struct wt_batch *batch, const struct wt_activity *activity, size_t bytes) {
    if (!WT_RESERVE(&batch->pointers, batch->records.count + 1) || !WT_PUSH(&batch->records, *activity)) return false;
    batch->bytes += bytes;
    return true;
}

static bool append_to_new_batch(struct wt_feed *feed, const struct wt_activity *activity, size_t bytes) {
    struct wt_batch *batch = calloc(1, sizeof *batch);
    if (!batch) return false;
    if (!append(batch, activity, bytes)) {
        free_batch(batch);
        return false;
    }
    *(feed->last ? &feed->last->next : &feed->first) = batch;
    feed->last = batch;
    wt_bell_ring(&feed->bell);
    return true;
}

void wt_feed_add(struct wt_feed *feed, const struct wt_activity *activity, size_t bytes) {
    pthread_mutex_lock(&feed->lock);
    const bool behind = feed->first && feed->queued - feed->first->records.count >= MAX_QUEUED;
    const bool fits = feed->last && feed->last->bytes + bytes <= feed->status.buffer_bytes;
    if (feed->silenced || behind ||
        !(fits ? append(feed->last, activity, bytes) : append_to_new_batch(feed, activity, bytes))) {
        feed->status.dropped++;
    } else {
        feed->queued++;
        feed->added++;
    }
    pthread_mutex_unlock(&feed->lock);
}

void wt_feed_tick(struct wt_feed *feed, uint64_t tick_ns) {
    pthread_mutex_lock(&feed->lock);
    const uint64_t now_ns = wt_monotonic_ns();
    if (now_ns - feed->period_began_ns + tick_ns / 2 >= feed->status.flush_period_ns && feed->due < feed->added) {
        feed->period_began_ns = now_ns;
        feed->due = feed->added;
        wt_bell_ring(&feed->bell);
    }
    pthread_mutex_unlock(&feed->lock);
}

void wt_feed_count_lost(struct wt_feed *feed, uint64_t count) {
    pthread_mutex_lock(&feed->lock);
    feed->status.lost += count;
    pthread_mutex_unlock(&feed->lock);
}

void wt_feed_flush(struct wt_feed *feed, uint64_t patience_ns) {
    const uint64_t start_ns = wt_monotonic_ns();
    pthread_mutex_lock(&feed->lock);
    const uint64_t due = feed->due = feed->added;
    wt_bell_ring(&feed->bell);
    for (uint64_t waited_ns = 0; feed->handed < due && !feed->silenced && waited_ns < patience_ns;
         waited_ns = wt_monotonic_ns() - start_ns)
        await_change(feed, patience_ns - waited_ns);
    pthread_mutex_unlock(&feed->lock);
}

void wt_feed_silence(struct wt_feed *feed, uint64_t patience_ns) {
    const uint64_t start_ns = wt_monotonic_ns();
    pthread_mutex_lock(&feed->lock);
    feed->silenced = true;
    for (uint64_t waited_ns = 0; feed->receiving && current != feed && waited_ns < patience_ns;
         waited_ns = wt_monotonic_ns() - start_ns)
        await_change(feed, patience_ns - waited_ns);
    unlock_and_ring(feed);
}

bool wt_feed_is_silenced(struct wt_feed *feed) {
    pthread_mutex_lock(&feed->lock);
    const bool silenced = feed->silenced;
    pthread_mutex_unlock(&feed->lock);
    return silenced;
}

void wt_feed_close(struct wt_feed *feed) {
    pthread_mutex_lock(&feed->lock);
    feed->closed = true;
    unlock_and_ring(feed);
}
