/* What encoding and decoding a chunk have in common. */
#ifndef WT_TAPE_CHUNK_H
#define WT_TAPE_CHUNK_H

#include "tape/schema.h"

struct wt_chunk {
    enum wt_kind kind;
    void *rows;
    size_t count;
    uint64_t first_id;   /* of dictionary rows */
    const uint8_t *text; /* of strings: their bytes, end to end */
    size_t text_bytes;
};

/* WT_PREDICT_BY_KEY remembers one value for each remainder of the key. */
enum { WT_KEY_SLOTS = 1024 };

/* Keeps differences of either sign small. */
static inline uint64_t wt_zigzag(uint64_t difference) { return difference << 1 ^ (0 - (difference >> 63)); }
static inline uint64_t wt_unzigzag(uint64_t residual) { return residual >> 1 ^ (0 - (residual & 1)); }

#endif
