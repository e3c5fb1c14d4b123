/* The subscribers of warptape/listen.h. Nothing here takes a lock, so their callbacks can call all of it.
 *
 * A subscriber is a slot, and one bit of each mask. What it no longer wants stays enabled in CUPTI, and is filtered.
 */
#ifndef WT_SOURCES_NVIDIA_LISTEN_SUBSCRIBERS_H
#define WT_SOURCES_NVIDIA_LISTEN_SUBSCRIBERS_H

#include <stdatomic.h>

#include "sources/nvidia/cupti_calls.h"
#include "sources/nvidia/listen/names.h"

enum { WT_SUBSCRIBERS = 16 };

struct wt_subscriber {
    atomic_bool taken;
    atomic_bool silenced;        /* for good, even if a callback that is still running enables it */
    atomic_bool awaited_at_exit; /* each earlier owner of the slot has left an exit handler too */
    bool inherited;
    /* Set before it is enabled, and read only by a thread that counts as running and has then seen it enabled. */
    void (*callback)(void *user, const struct wt_callback *call);
    void *user;
    uint64_t birth; /* the number of subscribers that there had been, with this one */
    _Atomic uint32_t running;
};

struct wt_subscribers {
    _Atomic uint64_t births;
    _Atomic uint16_t enabled;
    struct wt_subscriber slots[WT_SUBSCRIBERS];
    _Atomic uint16_t selected[WT_LAST_DOMAIN + 1][WT_CALLBACK_IDS];
};

extern struct wt_subscribers wt_subscribers;

/* Whether there has ever been one. All that is below may be skipped until then. */
static inline bool wt_subscribers_exist(void) {
    return WT_RARELY(atomic_load_explicit(&wt_subscribers.births, memory_order_relaxed));
}

/* Once CUPTI is attached. */
void wt_subscribers_attach(void);
/* Has exit silence them ahead of all handlers so far. */
void wt_subscribers_guard_exit(void);

/* ---- dispatch.c ---- */

/* Any callback of CUPTI's. */
void wt_dispatch_cupti(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

struct wt_nvtx_call {
    uint32_t id;
    const void *parameters;
    const char *domain, *name;
};

/* `returned` may be NULL. */
void wt_dispatch_nvtx(const struct wt_nvtx_call *nvtx, enum wt_callback_site site, const void *returned);

/* The subscriber whose callback this thread is in, or NULL. */
struct wt_subscriber *wt_dispatch_current(void);
/* Whether that callback came from CUDA, whose locks the thread may hold. */
bool wt_dispatch_is_inside_cuda(void);

#endif
