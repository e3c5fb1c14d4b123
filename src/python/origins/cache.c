#include "python/origins/cache.h"

#include <stdatomic.h>

/* A slot is one word, so that no thread sees half of it: the top of a key, and below that an origin. */
#define ORIGIN_BITS UINT64_C(0xffffff)
enum { BUCKETS = 1 << 14, WAYS = 8, NODES = 1 << 18 };

static _Alignas(64) _Atomic uint64_t buckets[BUCKETS][WAYS];
static _Atomic uint64_t nodes[NODES];

static uint64_t load(const _Atomic uint64_t *slot) { return atomic_load_explicit(slot, memory_order_relaxed); }
static bool holds(uint64_t word, uint64_t key) { return (word ^ key) <= ORIGIN_BITS; }

static void store(_Atomic uint64_t *slot, uint64_t key, uint32_t origin) {
    if (origin <= ORIGIN_BITS) atomic_store_explicit(slot, (key & ~ORIGIN_BITS) | origin, memory_order_relaxed);
}

bool wt_cache_get(uint64_t key, uint32_t *origin) {
    for (unsigned way = 0; way < WAYS; way++) {
        const uint64_t word = load(&buckets[key % BUCKETS][way]);
        if (!holds(word, key)) continue;
        *origin = (uint32_t)(word & ORIGIN_BITS);
        return true;
    }
    return false;
}

uint32_t wt_cache_put(uint64_t key, uint32_t origin) {
    static atomic_uint evictions;
    _Atomic uint64_t *bucket = buckets[key % BUCKETS];
    unsigned way = 0;
    while (way < WAYS && load(&bucket[way])) way++;
    store(&bucket[way < WAYS ? way : wt_hash_integer(evictions++) % WAYS], key, origin);
    return origin;
}

/* A thread's nodes lie in a row, as they are written in order and read in reverse. */
static _Atomic uint64_t *node_slot(uint64_t thread, uint64_t sequence) {
    return &nodes[(wt_hash_integer(thread) + sequence) % NODES];
}

bool wt_cache_has_node(uint64_t thread, uint64_t sequence) {
    return holds(load(node_slot(thread, sequence)), wt_cache_key(thread, sequence));
}

void wt_cache_put_node(uint64_t thread, uint64_t sequence, uint32_t origin) {
    store(node_slot(thread, sequence), wt_cache_key(thread, sequence), origin);
}

uint32_t wt_cache_get_node(uint64_t thread, uint64_t sequence) {
    const uint64_t word = load(node_slot(thread, sequence));
    return holds(word, wt_cache_key(thread, sequence)) ? (uint32_t)(word & ORIGIN_BITS) : 0;
}
