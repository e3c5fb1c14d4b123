/* Sends one stream: its raw segments in order, and then the summaries that stand for them. */
#ifndef WT_FLEET_SENDER_H
#define WT_FLEET_SENDER_H

#include "fleet/copier.h"
#include "fleet/push.h"
#include "tape/peek.h"

struct wt_series_place {
    uint64_t sequence; /* the segments before it have been sent */
    struct wt_copy_state copy;
    uint64_t previous_bytes; /* of the segment just before, when it was sent; 0 if unknown */
};

struct wt_sender {
    char *directory;
    char stream[WT_STREAM_NAME_BYTES], job[WT_PEEKED_TEXT_BYTES]; /* the first is empty until there is a segment */
    char run[WT_RUN_NAME_BYTES];                                  /* as the collector calls it; may be empty */
    struct wt_series_place raw, summaries;
    int lock_fd;
    uint64_t warned_sequence, unsendable; /* segments that could not be sent, for reasons of their own */
    bool troubled;                        /* its file of writer/sent.h names a problem */

    /* After a round: */
    bool behind; /* bytes are left for the next */
    bool ended, idle;
};

/* False when out of memory. */
bool wt_sender_init(struct wt_sender *sender, const char *directory);
void wt_sender_deinit(struct wt_sender *sender);
/* Sends what there is now. Errors are the collector's, as in remote.h. */
struct wt_error *wt_sender_round(struct wt_sender *sender, struct wt_remote *remote, const struct wt_push *push);

#endif
