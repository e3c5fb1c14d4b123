#include "sources/nvidia/watcher.h"

#include <link.h>
#include <stdlib.h>

#include "base/thread.h"
#include "recorder/emit.h"
#include "recorder/interpose.h"
#include "recorder/keeper.h"
#include "recorder/message.h"
#include "recorder/window.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/devices.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/late_tracing.h"
#include "sources/nvidia/nccl.h"
#include "sources/nvidia/streams.h"
#include "sources/nvidia/tracer.h"
#include "sources/nvidia/wrappers.h"

#define PROBE_PERIOD_NS (100 * WT_MS)

atomic_bool wt_watcher_started;
bool wt_watcher_forked;

static int count_loads(struct dl_phdr_info *object, size_t size WT_UNUSED, void *loads) {
    *(uint64_t *)loads = object->dlpi_adds;
    return 1;
}

static void wrap_driver(void) {
    static atomic_bool wrapped;
    void *library = wrapped ? NULL : wt_interpose_find("libcuda.so*");
    if (!library) return;
    if (!wt_wrappers_install(library)) {
        wt_message_init();
        wt_message("process %d is not watched: the driver's functions cannot be wrapped: %m", (int)getpid());
    }
    wrapped = true;
}

/* Without a lock, since a caller may hold the loader's. Threads that race each do the work, and none goes on before it
 * is done. */
void wt_watcher_attach(void) {
    static _Thread_local bool attaching; /* our own lookups come back here */
    static _Atomic uint64_t loads_seen;
    uint64_t loads = 0;
    if (attaching || (dl_iterate_phdr(count_loads, &loads) && loads == loads_seen)) return;
    attaching = true;
    wrap_driver();
    wt_late_tracing_attach();
    wt_nccl_attach();
    loads_seen = loads;
    attaching = false;
}

bool wt_watcher_is_on(void) {
    static _Atomic enum wt_mode mode; /* the program may change its environment */
    if (!mode) mode = wt_mode_from_environment();
    return mode == WT_MODE_WATCH;
}

void wt_watcher_bind(void) { wt_driver_bind(wt_wrappers_original); }

/* The driver can keep this thread waiting, so it has no other duty. */
static void *probe(void *unused WT_UNUSED) {
    wt_emit_mute_thread(true);
    wt_driver_relax_thread();
    for (;;) {
        wt_sleep_ns(PROBE_PERIOD_NS);
        wt_streams_probe();
    }
    return NULL;
}

static void stop(void) {
    if (!wt_watcher_forked) wt_streams_before_context_ends();
}

static void reset_in_child(void) {
    wt_streams_reset_in_child();
    wt_watcher_forked = true;
}

static struct wt_error *start_tracking(const struct wt_ring *ring) {
    if (!wt_driver_declare() || !wt_driver.can_watch)
        return wt_error_new(WT_ERROR_VERSION, "warptape needs a driver for CUDA 12 or later");
    wt_devices_send();
    wt_streams_start(&ring->header->board, wt_session_options()->checkpoint_every);
    atexit(stop);
    wt_keeper_add_chore(wt_streams_collect);
    if (!wt_thread_start("warptape-probe", probe, NULL)) return wt_error_system("cannot start a thread");
    return wt_window_start(wt_late_tracing_switch, wt_tracer_deliver);
}

static void start(void) {
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_atfork(NULL, NULL, reset_in_child);
    wt_watcher_bind();
    const struct wt_ring *ring = wt_session_start();
    struct wt_error *error = ring ? start_tracking(ring) : NULL;
    if (error) wt_session_note("checkpoints", "the GPU's progress is not being tracked: %s", error->message);
    wt_error_free(error);
    pthread_setcancelstate(cancellable, NULL);
    wt_watcher_started = true;
}

void wt_watcher_start_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    wt_demand_serve(false);
}
