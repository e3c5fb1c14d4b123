#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool grow(struct wt_map *map) {
    struct wt_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.slots = wt_allocate(grown.capacity, sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].inverted_value) *wt_map_find(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool wt_map_put(struct wt_map *map, uint64_t key, uint64_t value) {
    if (wt_map_get(map, key) == WT_ABSENT) {
        if (map->count * 2 >= map->capacity && !grow(map)) return false;
        map->count++;
    }
    *wt_map_find(map, key) = (struct wt_map_slot){key, ~value};
    return true;
}

uint64_t wt_map_take(struct wt_map *map, uint64_t key) {
    const uint64_t value = wt_map_get(map, key);
    if (value == WT_ABSENT) return value;
    /* Move back each later entry of the run that the hole would cut off from its home. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(wt_map_find(map, key) - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].inverted_value; i = (i + 1) & mask) {
        if (((i - wt_map_home(map, map->slots[i].key)) & mask) < ((i - hole) & mask)) continue;
        map->slots[hole] = map->slots[i];
        hole = i;
    }
    map->slots[hole] = (struct wt_map_slot){0};
    map->count--;
    return value;
}

bool wt_map_next(const struct wt_map *map, size_t *position, uint64_t *key, uint64_t *value) {
    while (*position < map->capacity) {
        const struct wt_map_slot *slot = &map->slots[(*position)++];
        if (!slot->inverted_value) continue;
        *key = slot->key;
        *value = ~slot->inverted_value;
        return true;
    }
    return false;
}

void wt_map_clear(struct wt_map *map) {
    if (map->count) memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void wt_map_deinit(struct wt_map *map) {
    free(map->slots);
    *map = (struct wt_map){0};
}

uint64_t wt_hash_bytes(const void *data, size_t size) {
    const char *bytes = data;
    uint64_t hash = wt_hash_integer(size + 1), word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = wt_hash_integer(hash ^ word);
    }
    word = 0;
    if (size) memcpy(&word, bytes, size);
    return wt_hash_integer(hash ^ word);
}
