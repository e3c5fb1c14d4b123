#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

bool wt_array_grow(void *items_field, size_t *capacity, size_t item_size, size_t total) {
    const size_t grown = wt_max(wt_max(total, 8), *capacity + *capacity / 2);
    char *items;
    memcpy(&items, items_field, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items) {
        wt_failed_allocations++;
        return false;
    }
    memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(items_field, &items, sizeof items);
    *capacity = grown;
    return true;
}

uint8_t *wt_bytes_extend(struct wt_bytes *bytes, size_t size) {
    /* The spare byte gives an empty extension an address. */
    if (bytes->failed || !WT_RESERVE(bytes, bytes->count + size + 1)) {
        bytes->failed = true;
        return NULL;
    }
    bytes->count += size;
    return bytes->items + bytes->count - size;
}

void wt_bytes_append(struct wt_bytes *bytes, const void *data, size_t size) {
    uint8_t *room = wt_bytes_extend(bytes, size);
    if (room && size) memcpy(room, data, size);
}

void wt_bytes_integer(struct wt_bytes *bytes, uint64_t value, unsigned width) {
    uint8_t *room = wt_bytes_extend(bytes, width);
    for (unsigned i = 0; room && i < width; i++) room[i] = (uint8_t)(value >> (8 * i));
}
