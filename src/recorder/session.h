/* The recording of this process: its options, its ring, and its end. There is one at a time.
 *
 * An injected process starts it with its first use of NVTX or CUDA, and a forked child its own when it first has
 * something to record. Otherwise the program opens and closes them. One that is still open closes after the last exit
 * handler. Nothing here ends the job or writes to stdout.
 */
#ifndef WT_RECORDER_SESSION_H
#define WT_RECORDER_SESSION_H

#include "config/options.h"
#include "recorder/home.h"
#include "ring/parcel.h"
#include "ring/ring.h"

/* Never freed, and its ring never unmapped: threads take no lock, so one may still be writing after the end. Thus a
 * ring's address also tells sessions apart. */
struct wt_session {
    const char *traced_scope; /* NULL for none */
    uint64_t start_ns;
    bool expects_origins; /* the launcher was asked for them */
    struct wt_ring ring;
};

typedef _Atomic(uint64_t (*)(void)) wt_span_source;

/* What each event looks at, in one cache line. */
extern struct wt_session_now {
    alignas(64) _Atomic(const struct wt_ring *) ring;
    wt_span_source span_source;
    _Atomic(uint32_t (*)(void)) origin_source;
    /* Is told of each pushed range, and if it answers true, of that range's end with NULL. It may wait for the GPU. */
    _Atomic(bool (*)(const char *name)) scope_watcher;
} wt_session_now;

/* NULL unless recording. */
static inline const struct wt_ring *wt_session_ring(void) {
    return atomic_load_explicit(&wt_session_now.ring, memory_order_acquire);
}

static inline const struct wt_session *wt_session_of(const struct wt_ring *ring) {
    return (const struct wt_session *)((const char *)ring - offsetof(struct wt_session, ring));
}

/* Starts an injected process's session unless that was tried before, and returns wt_session_ring(). Preserves errno. */
WT_COLD const struct wt_ring *wt_session_start(void);

static inline const struct wt_ring *wt_session_ring_or_start(void) {
    const struct wt_ring *ring = wt_session_ring();
    return !WT_RARELY(!ring) || !atomic_load_explicit(&wt_home_injected, memory_order_relaxed) ? ring
                                                                                               : wt_session_start();
}

/* For the program's own recordings, one call at a time. Closing waits for the writer. */
struct wt_error *wt_session_open(const struct wt_options *options);
struct wt_error *wt_session_close(void);
/* Returns once all that was sent is on the tape. */
struct wt_error *wt_session_commit(void);

/* Those of the latest session. They change as one opens. */
const struct wt_options *wt_session_options(void);

/* Facts go to the catalog, which every writer reads from its start. It is small: they must be few. */
void wt_session_send_facts(struct wt_parcel *parcel); /* and frees the parcel */
void wt_session_label(const char *key, const char *value);
/* Says on stderr, and on the tape, what is not being recorded and why. */
void wt_session_note(const char *topic, const char *format, ...) WT_PRINTF(2, 3);

#endif
