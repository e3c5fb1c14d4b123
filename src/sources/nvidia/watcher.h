/* A watched process's life: putting the wrappers in, starting with CUDA, and stopping our own calls at exit. */
#ifndef WT_SOURCES_NVIDIA_WATCHER_H
#define WT_SOURCES_NVIDIA_WATCHER_H

#include "recorder/log.h"
#include "recorder/session.h"

extern atomic_bool wt_watcher_started;
/* This is the forked child of a process that had started. CUDA does not work here, and our locks may be held for ever.
 */
extern bool wt_watcher_forked;

bool wt_watcher_is_on(void);
/* Wraps those of NVIDIA's libraries that have been loaded since the last call. It starts nothing. */
void wt_watcher_attach(void);
/* Fills wt_driver, if that has not been done. */
void wt_watcher_bind(void);
WT_COLD void wt_watcher_start_once(void);

/* Once a driver call has succeeded. */
static inline void wt_watcher_start(void) {
    if (!atomic_load_explicit(&wt_watcher_started, memory_order_acquire)) wt_watcher_start_once();
}

static inline bool wt_watcher_is_paused(void) {
    const struct wt_ring *ring = wt_session_ring();
    return !WT_RARELY(!ring) && wt_log_is_paused(ring);
}

#endif
