#include "sources/nvidia/engines/traced_times.h"

#include <stdatomic.h>
#include <string.h>

#include "base/map.h"

enum { SLOTS = 1 << 13, PROBES = 8 };

static atomic_bool begun;
static struct slot {
    _Atomic uint64_t key, mean_ns;
    uint64_t total_ns, count;
} slots[SLOTS];

void wt_traced_times_begin(void) { begun = true; }

uint64_t wt_traced_times_key(const char *name, const struct wt_shape *shape) {
    const uint64_t parts[] = {wt_hash_bytes(name, strlen(name)),
                              shape->grid_x,
                              shape->grid_y,
                              shape->grid_z,
                              shape->block_x,
                              shape->block_y,
                              shape->block_z};
    return wt_hash_bytes(parts, sizeof parts) | UINT64_C(1) << 63;
}

/* Its own or a free one. NULL if its neighbourhood is full. */
static struct slot *find(uint64_t key) {
    for (size_t i = 0; i < PROBES; i++) {
        struct slot *slot = &slots[(key + i) % SLOTS];
        if (slot->key == key || !slot->key) return slot;
    }
    return NULL;
}

void wt_traced_times_note(const char *name, const struct wt_shape *shape, uint64_t duration_ns) {
    if (!atomic_load_explicit(&begun, memory_order_relaxed) || !name || duration_ns == WT_ABSENT) return;
    const uint64_t key = wt_traced_times_key(name, shape);
    struct slot *slot = find(key);
    if (!slot) return;
    slot->total_ns += duration_ns;
    slot->mean_ns = slot->total_ns / ++slot->count;
    slot->key = key;
}

uint64_t wt_traced_times_mean(uint64_t key) {
    const struct slot *slot = find(key);
    return slot && slot->key == key ? slot->mean_ns : 0;
}
