#include "writer/virtual_memory.h"

#include <stdlib.h>

struct allocation {
    uint64_t bytes, device;
    uint64_t references; /* the handle's own, retained ones, and mappings */
};

struct mapping {
    uint64_t handle, bytes;
};

static void free_values(struct wt_map *map) {
    uint64_t key, value;
    for (size_t at = 0; wt_map_next(map, &at, &key, &value);) free((void *)value);
    wt_map_deinit(map);
}

void wt_virtual_memory_deinit(struct wt_virtual_memory *memory) {
    free_values(&memory->handles);
    free_values(&memory->mappings);
}

static void *find(const struct wt_map *map, uint64_t key) {
    const uint64_t value = wt_map_get(map, key);
    return value == WT_ABSENT ? NULL : (void *)value;
}

static void forget(struct wt_map *map, uint64_t key) {
    free(find(map, key));
    wt_map_take(map, key);
}

static void *insert(struct wt_map *map, uint64_t key, size_t size) {
    forget(map, key);
    void *value = malloc(size);
    if (value && wt_map_put(map, key, (uintptr_t)value)) return value;
    free(value);
    return NULL;
}

static void add_row(struct wt_builder *builder, struct wt_memory row, uint64_t handle,
                    const struct allocation *allocation) {
    row.freed = !allocation->references;
    row.bytes = allocation->bytes;
    row.address = handle;
    row.device = allocation->device;
    row.memory = allocation->device == WT_ABSENT ? WT_MEMORY_PINNED : WT_MEMORY_DEVICE;
    wt_builder_add(builder, WT_KIND_MEMORY, &row);
}

static void drop_reference(struct wt_virtual_memory *memory, uint64_t handle, struct wt_builder *builder,
                           struct wt_memory row) {
    struct allocation *allocation = find(&memory->handles, handle);
    if (!allocation || --allocation->references) return;
    add_row(builder, row, handle, allocation);
    forget(&memory->handles, handle);
}

void wt_virtual_memory_apply(struct wt_virtual_memory *memory, const struct wt_virtual_memory_event *event,
                             uint64_t scope, struct wt_builder *builder) {
    const struct wt_memory row = {
        .time_ns = event->time_ns, .stream = WT_ABSENT, .correlation = event->correlation, .scope = scope};
    /* NULL for a handle that was imported from another process, whose memory it is. */
    struct allocation *allocation = find(&memory->handles, event->handle);
    struct mapping *mapping;
    switch (event->state.detail) {
    case WT_VIRTUAL_CREATE:
        if (!(allocation = insert(&memory->handles, event->handle, sizeof *allocation))) break;
        *allocation = (struct allocation){event->bytes, event->device, 1};
        add_row(builder, row, event->handle, allocation);
        break;
    case WT_VIRTUAL_RETAIN:
        if (allocation) allocation->references++;
        break;
    case WT_VIRTUAL_RELEASE: drop_reference(memory, event->handle, builder, row); break;
    case WT_VIRTUAL_MAP:
        if (!event->bytes || !(mapping = insert(&memory->mappings, event->address, sizeof *mapping))) break;
        *mapping = (struct mapping){event->handle, event->bytes};
        if (allocation) allocation->references++;
        break;
    default: /* one call can unmap several neighbours */
        for (uint64_t done = 0; done < event->bytes && (mapping = find(&memory->mappings, event->address + done));) {
            const struct mapping gone = *mapping;
            forget(&memory->mappings, event->address + done);
            drop_reference(memory, gone.handle, builder, row);
            done += gone.bytes;
        }
    }
}
