/* Finds a request's headers in its first bytes, since libevent 2.1 shows them only once the body has arrived too. */
#ifndef WT_FLEET_HEAD_H
#define WT_FLEET_HEAD_H

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>

#include "base/array.h"

/* Lines are limited too, as libevent takes some 100 bytes for the shortest header or trailer. */
enum { WT_HEAD_BYTES = 16 << 10, WT_HEAD_LINES = 128 };

/* Zero at the start of a request. */
struct wt_head {
    struct wt_bytes text; /* until it is whole */
    size_t bytes, lines;  /* of all that was added, a body included */
    bool whole;
};

/* Adds the last `size` bytes of `input`. If they complete the head, returns true and fills `headers`, which the caller
 * clears. */
bool wt_head_add(struct wt_head *head, struct evbuffer *input, size_t size, struct evkeyvalq *headers);
void wt_head_reset(struct wt_head *head);

static inline bool wt_head_is_too_long(const struct wt_head *head) {
    return head->bytes > WT_HEAD_BYTES || head->lines > WT_HEAD_LINES || head->text.failed;
}

#endif
