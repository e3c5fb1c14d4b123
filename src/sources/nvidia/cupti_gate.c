#include "sources/nvidia/cupti_gate.h"

#include <pthread.h>

#include "base/bell.h"

#define SWITCH_NS (50 * WT_MS)
#define POLL_NS (20 * WT_US)

static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int inside;
static _Atomic uint64_t closed_until_ns; /* monotonic; 0 while open */
static struct wt_bell opened;
static _Thread_local unsigned depth;

void wt_gate_enter(void) {
    if (depth++) return;
    for (;;) {
        const uint32_t seen = wt_bell_read(&opened);
        inside++;
        const uint64_t until_ns = closed_until_ns, now_ns = until_ns ? wt_monotonic_ns() : 0;
        if (now_ns >= until_ns) return;
        inside--;
        wt_bell_wait(&opened, seen, until_ns - now_ns);
    }
}

void wt_gate_leave(void) {
    if (depth && !--depth) inside--;
}

void wt_gate_close(uint64_t patience_ns) {
    pthread_mutex_lock(&switching);
    wt_gate_enter(); /* so that what CUPTI calls on this thread passes */
    const uint64_t deadline_ns = wt_monotonic_ns() + patience_ns;
    closed_until_ns = deadline_ns + SWITCH_NS;
    while (inside > 1 && wt_monotonic_ns() < deadline_ns) wt_sleep_ns(POLL_NS);
}

void wt_gate_open(void) {
    closed_until_ns = 0;
    wt_gate_leave();
    wt_bell_ring(&opened);
    pthread_mutex_unlock(&switching);
}

bool wt_gate_is_closed(void) { return atomic_load_explicit(&closed_until_ns, memory_order_relaxed); }
