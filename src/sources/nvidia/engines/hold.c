#include "sources/nvidia/engines/hold.h"

#include "base/bell.h"

#define PATIENCE_NS WT_SECOND

static atomic_int inside, captures;
static atomic_bool closed;
static struct wt_bell opened;
static _Thread_local unsigned depth;
static _Thread_local bool holding;

void wt_hold_enter(void) {
    if (depth++) return;
    for (;;) {
        const uint32_t seen = wt_bell_read(&opened);
        inside++;
        if (!closed || holding) return;
        inside--;
        wt_bell_wait(&opened, seen, WT_SECOND);
    }
}

void wt_hold_leave(void) {
    if (depth && !--depth) inside--;
}

void wt_hold_count_capture(bool begins) {
    if (begins) captures++;
    for (int count = captures; !begins && count && !atomic_compare_exchange_weak(&captures, &count, count - 1);)
        continue;
}

bool wt_hold_is_capturing(void) { return captures; }

bool wt_hold_close(void) {
    const uint64_t deadline_ns = wt_monotonic_ns() + PATIENCE_NS;
    const int own = depth != 0;
    closed = holding = true;
    bool alone;
    while (!(alone = inside <= own) && wt_monotonic_ns() < deadline_ns) wt_sleep_ns(50 * WT_US);
    if (alone && !captures) return true;
    wt_hold_open();
    return false;
}

void wt_hold_open(void) {
    closed = holding = false;
    wt_bell_ring(&opened);
}
