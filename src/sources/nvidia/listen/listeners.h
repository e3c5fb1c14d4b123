/* The listeners of warptape/listen.h. Each is a slot, a client of cupti_kinds.h, and a feed. */
#ifndef WT_SOURCES_NVIDIA_LISTEN_LISTENERS_H
#define WT_SOURCES_NVIDIA_LISTEN_LISTENERS_H

#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/listen/feed.h"

struct wt_listener {
    struct wt_feed feed; /* first */
    _Atomic uint64_t kinds, releases;
    /* Under the control lock. */
    uint64_t applied; /* the kinds that are on in CUPTI */
    bool taken, inherited;
    struct wt_error *refusal; /* of kinds that were asked for before CUDA started, for the next flush */
};

/* Once CUPTI is attached. */
void wt_listeners_attach(bool inside_cuinit);
/* Has exit finish them ahead of all handlers so far. */
void wt_listeners_guard_exit(void);
/* As cuInit finishes. */
void wt_listeners_driver_ready(void);

/* ---- routing.c: from CUPTI to the feeds. Its lock is never held across a call to CUDA or CUPTI. ---- */

/* NULL empties the slot. Once it returns, the listener that was there is given nothing more. */
void wt_routing_set(size_t slot, struct wt_listener *listener);
void wt_routing_set_tick(uint64_t tick_ns);
void wt_routing_reset_in_child(void);

/* These three from the thread that reads the buffers. */
void wt_routing_record(const CUpti_Activity *record);
void wt_routing_tick(void);
void wt_routing_count_lost(uint64_t count);
/* From the program's threads. */
void wt_routing_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);

#endif
