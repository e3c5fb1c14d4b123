/* Sends a recording to a collector. The disk is the queue: nothing is kept in memory, and a push can begin again at
 * any point. To send while recording, see pusher.h. */
#ifndef WT_FLEET_PUSH_H
#define WT_FLEET_PUSH_H

#include "base/error.h"
#include "base/intern.h"

struct wt_push {
    const char *path; /* a recording, or one stream's directory */
    const char *url;
    const char *key_file; /* "" takes the key from WARPTAPE_API_KEY */
    const char *job;      /* NULL for each stream's own */
    uint32_t run;         /* only its streams; 0 for all */
    bool follow;          /* until every stream has ended */
    bool resume;          /* believes what an earlier sender has noted as sent, without asking the collector */
    /* Takes turns with others of its kind, and does not wait for the end of a stream whose writer is gone. */
    bool background;
    int owner_fd;         /* until this can be read, it neither ends nor gives up; -1 for none */
    uint64_t patience_ns; /* for failures without progress between them; absent for no limit */
    uint64_t deadline_ns; /* monotonic, for all of it; 0 for none */
    void (*warn)(void *context, const char *message);
    void *context;
};

/* Starts zeroed. The caller deinits `runs`. */
struct wt_pushed {
    uint64_t streams, sent_bytes, requests, unsendable_segments;
    bool ended;            /* every stream has */
    struct wt_intern runs; /* their names at the collector */
};

struct wt_error *wt_push(const struct wt_push *push, struct wt_pushed *pushed);

#endif
