/* How far a stream has been pushed: a small file beside its segments, from which its writers learn what to spare. */
#ifndef WT_WRITER_SENT_H
#define WT_WRITER_SENT_H

#include "base/common.h"

struct wt_sent {
    uint64_t raw, summaries; /* the collector has each series' segments before these */
    uint32_t destination;    /* the checksum of its URL */
    char problem[488];       /* why the last attempt failed, or "" */
    uint32_t checksum;
};

/* False for a stream that is not being pushed. A file that cannot be made sense of says that nothing was sent. */
bool wt_sent_read(const char *stream_directory, struct wt_sent *sent);
/* To fail costs only the order of eviction, so it is not reported. */
void wt_sent_write(const char *stream_directory, const struct wt_sent *sent);
/* Says that the stream is being pushed, unless its file does already. */
void wt_sent_begin(const char *stream_directory, const char *url);
void wt_sent_remove(const char *stream_directory);

#endif
