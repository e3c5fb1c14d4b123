/* One stream's segment files. An append is whole or undone, and leaves the disk its reserve. */
#ifndef WT_WRITER_STORE_H
#define WT_WRITER_STORE_H

#include <sys/statvfs.h>

#include "base/array.h"
#include "ring/ring.h"

struct wt_store {
    struct wt_destination destination;
    struct wt_stream_progress progress;
    char directory[PATH_MAX];
    int fd;      /* -1 until the segment's first append */
    bool spoilt; /* a write has failed, and not for want of room */
};

bool wt_stream_directory(const struct wt_destination *destination, char path[PATH_MAX]);
/* An error if `size` more bytes would leave less than --min-free `asked`, which is absent to follow the disk's size. */
struct wt_error *wt_check_reserve(const struct statvfs *volume, const char *owner, uint64_t asked, uint64_t size);

/* Touches no file at the start of a stream. Otherwise it cuts off what an earlier writer added after `progress`,
 * which is still in the ring, and goes on in a new segment. */
void wt_store_init(struct wt_store *store, const struct wt_destination *destination,
                   const struct wt_stream_progress *progress);
void wt_store_deinit(struct wt_store *store);

/* Adds the segment's header to `bytes`, if this will be its first append. */
void wt_store_begin_append(const struct wt_store *store, struct wt_bytes *bytes);
/* An `essential` append is a small one that says what went wrong. It may use the reserve, and each other append sets
 * room aside for it. */
struct wt_error *wt_store_append(struct wt_store *store, const void *bytes, size_t size, bool essential);
void wt_store_next_segment(struct wt_store *store);
/* True if someone has deleted the segment that is being written, or another file may do better: this one has reached
 * `ulimit -f`, say, or its server has forgotten it. */
bool wt_store_is_unfit(const struct wt_store *store);

#endif
