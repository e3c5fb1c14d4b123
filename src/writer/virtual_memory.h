/* Allocations made through virtual memory management. Such memory exists from its creation until it has been both
 * released and unmapped, in either order. */
#ifndef WT_WRITER_VIRTUAL_MEMORY_H
#define WT_WRITER_VIRTUAL_MEMORY_H

#include "base/map.h"
#include "ring/events.h"
#include "tape/builder.h"

/* A zeroed one is empty. */
struct wt_virtual_memory {
    struct wt_map handles;  /* handle -> its allocation */
    struct wt_map mappings; /* address -> the mapping that starts there */
};

void wt_virtual_memory_deinit(struct wt_virtual_memory *memory);
/* Adds a row for each allocation that the event makes or frees. The handle stands as its address. */
void wt_virtual_memory_apply(struct wt_virtual_memory *memory, const struct wt_virtual_memory_event *event,
                             uint64_t scope, struct wt_builder *builder);

#endif
