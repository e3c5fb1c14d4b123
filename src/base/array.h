/* Growable arrays. A zeroed one is empty; free(items) releases it. Growing moves the items. */
#ifndef WT_BASE_ARRAY_H
#define WT_BASE_ARRAY_H

#include "base/common.h"

#define WT_ARRAY(type)                                                                                                 \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }

/* Makes room for `total` items; new room is zeroed. False when out of memory. */
#define WT_RESERVE(array, total)                                                                                       \
    ((total) <= (array)->capacity || wt_array_grow(&(array)->items, &(array)->capacity, sizeof *(array)->items, total))

/* Appends a value, which may be a compound literal. False when out of memory. */
#define WT_PUSH(array, ...)                                                                                            \
    (WT_RESERVE(array, (array)->count + 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* Extends the array, if need be, so that `index` is in it. False when out of memory. */
#define WT_COVER(array, index)                                                                                         \
    ((index) < (array)->count || (WT_RESERVE(array, (index) + 1) && ((array)->count = (index) + 1, true)))

bool wt_array_grow(void *items_field, size_t *capacity, size_t item_size, size_t total);

/* Bytes under construction. A failed append sets `failed` and later ones do nothing, so callers check once. */
struct wt_bytes {
    uint8_t *items;
    size_t count, capacity;
    bool failed;
};

/* Appends `size` bytes for the caller to fill. NULL when out of memory. */
uint8_t *wt_bytes_extend(struct wt_bytes *bytes, size_t size);
void wt_bytes_append(struct wt_bytes *bytes, const void *data, size_t size);
/* Little-endian. */
void wt_bytes_integer(struct wt_bytes *bytes, uint64_t value, unsigned width);

static inline void wt_bytes_clear(struct wt_bytes *bytes) {
    bytes->count = 0;
    bytes->failed = false;
}

#endif
