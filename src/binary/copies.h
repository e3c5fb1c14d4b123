/* Copies that are freed together, and never move. A zeroed list is empty. */
#ifndef WT_BINARY_COPIES_H
#define WT_BINARY_COPIES_H

#include "base/array.h"

struct wt_copies {
    void **items;
    size_t count, capacity;
    bool failed;
};

/* Adds a NUL. NULL for NULL; and when out of memory, which sets `failed`. */
void *wt_copies_keep(struct wt_copies *copies, const void *data, size_t size);
const char *wt_copies_keep_text(struct wt_copies *copies, const char *text);
void wt_copies_deinit(struct wt_copies *copies);

#endif
