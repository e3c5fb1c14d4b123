/* A watched process's life: starting with its runtime, and stopping our own calls at exit. */
#ifndef WT_WATCH_WATCHER_H
#define WT_WATCH_WATCHER_H

#include "recorder/log.h"
#include "recorder/session.h"
#include "watch/runtime.h"

/* NULL until the watcher has started. */
extern _Atomic(const struct wt_vendor *) wt_watcher_vendor;

bool wt_watcher_is_on(void);
WT_COLD bool wt_watcher_start_once(const struct wt_vendor *vendor);

/* Once a call has succeeded. False if the process watches another vendor's runtime. */
static inline bool wt_watcher_start(const struct wt_vendor *vendor) {
    return atomic_load_explicit(&wt_watcher_vendor, memory_order_acquire) == vendor || wt_watcher_start_once(vendor);
}

/* Whether the vendor's calls are only to be passed on: another has started, or this is the forked child of a process
 * that had, where the runtime does not work and our locks may be held for ever. */
bool wt_watcher_passes_over(const struct wt_vendor *vendor);
/* Says once that such a call has done work which is not logged. */
WT_COLD void wt_watcher_note_passed_over(const struct wt_vendor *vendor);

static inline bool wt_watcher_is_paused(void) {
    const struct wt_ring *ring = wt_session_ring();
    return !WT_RARELY(!ring) && wt_log_is_paused(ring);
}

#endif
