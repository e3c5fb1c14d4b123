#include "watch/watcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "recorder/emit.h"
#include "recorder/keeper.h"
#include "watch/streams.h"
#include "watch/wrappers.h"

#define PROBE_PERIOD_NS (100 * WT_MS)

struct wt_runtime wt_runtime;
_Atomic(const struct wt_vendor *) wt_watcher_vendor;

static _Atomic(const struct wt_vendor *) chosen;
static bool forked;

bool wt_watcher_is_on(void) {
    static _Atomic enum wt_mode mode; /* the program may change its environment */
    if (!mode) mode = wt_mode_from_environment();
    return mode == WT_MODE_WATCH;
}

/* The driver can keep this thread waiting, so it has no other duty. */
static void *probe(void *unused WT_UNUSED) {
    wt_emit_mute_thread(true);
    wt_runtime.vendor->relax_thread();
    for (;;) {
        wt_sleep_ns(PROBE_PERIOD_NS);
        wt_streams_probe();
    }
    return NULL;
}

static void stop(void) {
    if (!forked) wt_streams_before_context_ends();
}

static void reset_in_child(void) {
    wt_streams_reset_in_child();
    forked = true;
    wt_wrappers_review();
}

static struct wt_error *switch_tracing(bool on, const char *reason, bool may_wait) {
    static bool paused;
    const bool was_paused = paused;
    paused = strcmp(reason, WT_TRACING_PAUSED) == 0;
    if (was_paused && !paused) wt_streams_resume();
    return wt_runtime.vendor->switch_tracing(on, reason, may_wait);
}

static struct wt_error *start_tracking(const struct wt_vendor *vendor, const struct wt_ring *ring) {
    struct wt_error *error = vendor->declare();
    if (error) return error;
    wt_streams_start(&ring->header->board, wt_session_options()->checkpoint_every);
    atexit(stop);
    wt_keeper_add_chore(wt_streams_collect);
    if (!wt_thread_start("warptape-probe", probe, NULL)) return wt_error_system("cannot start a thread");
    return wt_window_start(switch_tracing, vendor->deliver);
}

static void start(void) {
    const struct wt_vendor *vendor = chosen;
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_atfork(NULL, NULL, reset_in_child);
    wt_wrappers_review();
    vendor->bind(&wt_runtime);
    wt_runtime.vendor = vendor;
    const struct wt_ring *ring = wt_session_start();
    struct wt_error *error = ring ? start_tracking(vendor, ring) : NULL;
    if (error) wt_session_note("checkpoints", "the GPU's progress is not being tracked: %s", error->message);
    wt_error_free(error);
    pthread_setcancelstate(cancellable, NULL);
    wt_watcher_vendor = vendor;
}

bool wt_watcher_start_once(const struct wt_vendor *vendor) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    atomic_compare_exchange_strong(&chosen, &(const struct wt_vendor *){NULL}, vendor);
    if (chosen != vendor) return false;
    pthread_once(&once, start);
    if (vendor->started) vendor->started();
    return true;
}

bool wt_watcher_passes_over(const struct wt_vendor *vendor) { return forked || (chosen && chosen != vendor); }

void wt_watcher_note_passed_over(const struct wt_vendor *vendor) {
    static atomic_bool noted;
    const struct wt_vendor *watched = wt_watcher_vendor;
    if (forked || !watched || noted || atomic_exchange(&noted, true)) return;
    wt_session_note("runtime", "%s calls are not being logged: a process watches one runtime, and %s started first",
                    vendor->name, watched->name);
}
