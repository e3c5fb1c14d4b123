/* A collector, as its senders see it: the two requests of wire.h. */
#ifndef WT_FLEET_REMOTE_H
#define WT_FLEET_REMOTE_H

#include "fleet/client.h"
#include "fleet/keys.h"
#include "fleet/store.h"
#include "json/tree.h"

/* Starts zeroed but for the first two. */
struct wt_remote {
    const char *url;
    const char *key_file;    /* "" takes the key from WARPTAPE_API_KEY */
    uint64_t deadline_ns;    /* monotonic, for any request; 0 for none */
    uint64_t batch_bytes;    /* the most that one append should carry */
    uint64_t retry_after_ns; /* as the last reply asked */
    uint64_t sent_bytes, appends, requests;
    char key[WT_KEY_BYTES];
    struct wt_client *client;
    struct wt_json_tree tree;
};

struct wt_remote_segment {
    const char *stream, *job;
    uint64_t sequence;
    char *run; /* of WT_RUN_NAME_BYTES: takes the name under which the collector keeps the stream */
};

struct wt_remote_append {
    uint64_t offset, tail;
    const void *bytes;
    size_t size;
    bool closed; /* the segment has a successor, so these bytes are final */
    bool cut;    /* drops what is stored from `offset` on */
};

/* Loads libcurl and reads the key. Call it again for a key that may have changed. */
struct wt_error *wt_remote_prepare(struct wt_remote *remote);
void wt_remote_deinit(struct wt_remote *remote);

/* The errors of these two are WT_ERROR_SYSTEM where waiting may help, WT_ERROR_STATE if the collector holds other bytes
 * than were expected, WT_ERROR_NOT_FOUND if it is past that segment, and otherwise need the user. */

/* How many bytes are stored, and the checksum of up to the `first` of them. */
struct wt_error *wt_remote_ask(struct wt_remote *remote, const struct wt_remote_segment *segment, uint64_t first,
                               uint64_t *bytes, uint64_t *checksum);
struct wt_error *wt_remote_append(struct wt_remote *remote, const struct wt_remote_segment *segment,
                                  const struct wt_remote_append *append);

#endif
