/* The one bounds-checked reader of binary input.
 *
 * Reading past the end sets `failed` and gives zeros, so a parser reads a whole structure and checks once.
 * Integers are little-endian.
 */
#ifndef WT_BASE_CURSOR_H
#define WT_BASE_CURSOR_H

#include "base/common.h"

struct wt_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct wt_cursor wt_cursor_over(const void *data, size_t size) {
    return (struct wt_cursor){.at = data, .left = size};
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *wt_cursor_take(struct wt_cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *taken = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return taken;
}

static inline uint64_t wt_cursor_integer(struct wt_cursor *cursor, unsigned width) {
    const uint8_t *bytes = wt_cursor_take(cursor, width);
    uint64_t value = 0;
    for (unsigned i = 0; bytes && i < width; i++) value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

/* A cursor over `size` bytes that start `offset` bytes ahead. It has failed if they are not all there. */
static inline struct wt_cursor wt_cursor_slice(struct wt_cursor cursor, uint64_t offset, uint64_t size) {
    wt_cursor_take(&cursor, offset);
    const uint8_t *start = wt_cursor_take(&cursor, size);
    return (struct wt_cursor){.at = start, .left = cursor.failed ? 0 : size, .failed = cursor.failed};
}

#endif
