/* What every event needs to know about its thread, in one cache line behind one lookup. */
#ifndef WT_RECORDER_SELF_H
#define WT_RECORDER_SELF_H

#include <stdalign.h>

#include "recorder/stamp.h"
#include "ring/board.h"
#include "ring/events.h"

struct wt_self {
    alignas(64) uint32_t id; /* 0 until it is needed */
    uint16_t sent_ranges;    /* those of its pushed ranges that the writer knows */
    bool muted;              /* its calls are ours, and are not recorded */
    bool in_driver;          /* what the driver or CUPTI calls while it serves the program is not the program's */
    uint32_t session;        /* that the seat is in */
    uint32_t seat_sought;    /* when it last found none, in units of about a second */
    struct wt_seat *seat;    /* NULL if all were taken */
    struct wt_stamp stamp;
    uint64_t latest_ns;
    const struct wt_ring *ring;      /* that its ranges were sent to */
    struct wt_thread_ranges *ranges; /* saves a second lookup; NULL until it is needed */
};

extern _Thread_local struct wt_self wt_self_storage;

static inline struct wt_self *wt_self(void) {
    struct wt_self *self = &wt_self_storage;
    __asm__("" : "+r"(self)); /* or else the compiler looks it up again at each use, which is a call */
    return self;
}

static inline struct wt_thread_state wt_self_state(struct wt_self *self, unsigned detail) {
    if (WT_RARELY(!self->id)) self->id = (uint32_t)syscall(SYS_gettid);
    return (struct wt_thread_state){self->id, self->sent_ranges, (uint16_t)detail};
}

/* A new reading of the real clock may lie a little behind the thread's last time. A step of that clock is left as it
 * is. */
static inline uint64_t wt_self_now_ns(struct wt_self *self) {
    const uint64_t now_ns = wt_stamp_now(&self->stamp);
    if (self->latest_ns - now_ns > 10 * WT_US) self->latest_ns = now_ns;
    return self->latest_ns;
}

#endif
