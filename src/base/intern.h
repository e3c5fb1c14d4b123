/* Gives each distinct byte string a number, counting from 1. A zeroed table is empty.
 *
 * Stored values are 8-aligned and followed by a NUL. Pointers to them last until the next wt_intern_add.
 */
#ifndef WT_BASE_INTERN_H
#define WT_BASE_INTERN_H

#include "base/array.h"

struct wt_intern_entry {
    size_t offset;
    uint32_t size, hash;
};

struct wt_intern {
    struct wt_bytes values;
    WT_ARRAY(struct wt_intern_entry) entries;
    uint32_t *slots;
    size_t slot_count;
};

/* The value's number, or 0 when out of memory. `data` must not point into the table. */
uint32_t wt_intern_add(struct wt_intern *table, const void *data, size_t size);
/* Its number, or 0 if it was never added. */
uint32_t wt_intern_find(const struct wt_intern *table, const void *data, size_t size);
/* NULL for a number that was not given out. `size` may be NULL. */
const void *wt_intern_get(const struct wt_intern *table, uint64_t id, size_t *size);
/* Forgets the values and keeps the memory. */
void wt_intern_clear(struct wt_intern *table);
/* Leaves the table empty and usable. */
void wt_intern_deinit(struct wt_intern *table);

static inline size_t wt_intern_count(const struct wt_intern *table) { return table->entries.count; }

#endif
