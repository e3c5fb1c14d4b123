#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"

static bool grow_slots(struct wt_intern *table) {
    const size_t count = table->slot_count ? table->slot_count * 2 : 64;
    uint32_t *slots = wt_allocate(count, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < table->entries.count; i++) {
        size_t slot = table->entries.items[i].hash & (count - 1);
        while (slots[slot]) slot = (slot + 1) & (count - 1);
        slots[slot] = (uint32_t)i + 1;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

/* The value's slot, or the empty one where it would go. */
static inline size_t slot_of(const struct wt_intern *table, const void *data, size_t size, uint32_t hash) {
    size_t slot = hash & (table->slot_count - 1);
    for (; table->slots[slot]; slot = (slot + 1) & (table->slot_count - 1)) {
        const struct wt_intern_entry *entry = &table->entries.items[table->slots[slot] - 1];
        if (entry->hash == hash && entry->size == size && memcmp(table->values.items + entry->offset, data, size) == 0)
            break;
    }
    return slot;
}

uint32_t wt_intern_find(const struct wt_intern *table, const void *data, size_t size) {
    return table->slot_count ? table->slots[slot_of(table, data, size, (uint32_t)wt_hash_bytes(data, size))] : 0;
}

uint32_t wt_intern_add(struct wt_intern *table, const void *data, size_t size) {
    if (size >= UINT32_MAX || table->entries.count >= UINT32_MAX - 1) return 0;
    if (table->entries.count * 2 >= table->slot_count && !grow_slots(table)) return 0;
    const uint32_t hash = (uint32_t)wt_hash_bytes(data, size);
    const size_t slot = slot_of(table, data, size, hash);
    if (table->slots[slot]) return table->slots[slot];
    const size_t offset = table->values.count, padded = wt_round_up(size + 1, 8);
    table->values.failed = false;
    uint8_t *value = wt_bytes_extend(&table->values, padded);
    if (!value || !WT_PUSH(&table->entries, (struct wt_intern_entry){offset, (uint32_t)size, hash})) return 0;
    memcpy(value, data, size);
    memset(value + size, 0, padded - size);
    return table->slots[slot] = (uint32_t)table->entries.count;
}

const void *wt_intern_get(const struct wt_intern *table, uint64_t id, size_t *size) {
    if (id == 0 || id > table->entries.count) return NULL;
    const struct wt_intern_entry *entry = &table->entries.items[id - 1];
    if (size) *size = entry->size;
    return table->values.items + entry->offset;
}

void wt_intern_clear(struct wt_intern *table) {
    if (table->entries.count) memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    table->entries.count = 0;
    wt_bytes_clear(&table->values);
}

void wt_intern_deinit(struct wt_intern *table) {
    free(table->values.items);
    free(table->entries.items);
    free(table->slots);
    *table = (struct wt_intern){0};
}
