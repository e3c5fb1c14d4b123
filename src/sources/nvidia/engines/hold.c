#include "sources/nvidia/engines/hold.h"

#include "base/bell.h"

#define PATIENCE_NS (300 * WT_MS)
/* After waiting in vain, as for a copy that blocks behind a long kernel, it does not wait again for this long. */
#define IMPATIENCE_NS (3 * WT_SECOND)

static atomic_int inside, captures;
static atomic_bool closed;
static struct wt_bell opened;
static uint64_t impatient_until_ns;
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
    const uint64_t now_ns = wt_monotonic_ns(), deadline_ns = now_ns < impatient_until_ns ? 0 : now_ns + PATIENCE_NS;
    const int own = depth != 0;
    closed = holding = true;
    bool alone;
    while (!(alone = inside <= own) && wt_monotonic_ns() < deadline_ns) wt_sleep_ns(50 * WT_US);
    if (alone && !captures) return true;
    if (!alone && deadline_ns) impatient_until_ns = deadline_ns + IMPATIENCE_NS;
    wt_hold_open();
    return false;
}

void wt_hold_open(void) {
    closed = holding = false;
    wt_bell_ring(&opened);
}

void wt_hold_reset_in_child(void) { closed = false; }
