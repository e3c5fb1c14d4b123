/* Remembers origins by a hash of what they were made from, for all threads and without a lock. It may forget. */
#ifndef WT_PYTHON_ORIGINS_CACHE_H
#define WT_PYTHON_ORIGINS_CACHE_H

#include "base/map.h"

static inline uint64_t wt_cache_key(uint64_t key, uint64_t more) {
    return wt_hash_integer(wt_hash_integer(key) + more);
}

bool wt_cache_get(uint64_t key, uint32_t *origin);
/* Returns `origin`. */
uint32_t wt_cache_put(uint64_t key, uint32_t origin);

/* The origins of autograd's nodes, by PyTorch's number for the thread that made each and its sequence number there.
 * The newest 262,144 or so are kept. 0 is the answer for none. */
bool wt_cache_has_node(uint64_t thread, uint64_t sequence);
void wt_cache_put_node(uint64_t thread, uint64_t sequence, uint32_t origin);
uint32_t wt_cache_get_node(uint64_t thread, uint64_t sequence);

#endif
