/* Wakes a sleeping thread, in this process or in one that shares the memory. Ringing never blocks or takes a lock.
 *
 * A waiter reads the bell, checks its condition, and then waits with the value it read, so no ring is missed.
 */
#ifndef WT_BASE_BELL_H
#define WT_BASE_BELL_H

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

struct wt_bell {
    _Atomic uint32_t rings;
};

static inline uint32_t wt_bell_read(struct wt_bell *bell) { return atomic_load(&bell->rings); }

static inline void wt_bell_ring(struct wt_bell *bell) {
    const int saved_errno = errno;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

static inline void wt_bell_wait(struct wt_bell *bell, uint32_t seen, uint64_t timeout_ns) {
    const struct timespec timeout = wt_timespec(timeout_ns);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

/* Waits until `flag` is set, which its setter follows with a ring. False if the time ran out first. */
static inline bool wt_bell_await(struct wt_bell *bell, atomic_bool *flag, uint64_t timeout_ns) {
    const uint64_t deadline_ns = wt_monotonic_ns() + timeout_ns;
    for (;;) {
        const uint32_t seen = wt_bell_read(bell);
        if (atomic_load(flag)) return true;
        const uint64_t now_ns = wt_monotonic_ns();
        if (now_ns >= deadline_ns) return false;
        wt_bell_wait(bell, seen, deadline_ns - now_ns);
    }
}

/* Likewise until `count` has reached `wanted`. */
static inline bool wt_bell_await_count(struct wt_bell *bell, _Atomic uint64_t *count, uint64_t wanted,
                                       uint64_t timeout_ns) {
    const uint64_t deadline_ns = wt_monotonic_ns() + timeout_ns;
    for (;;) {
        const uint32_t seen = wt_bell_read(bell);
        if (atomic_load(count) >= wanted) return true;
        const uint64_t now_ns = wt_monotonic_ns();
        if (now_ns >= deadline_ns) return false;
        wt_bell_wait(bell, seen, deadline_ns - now_ns);
    }
}

#endif
