/* A map that forgets its oldest entries. A zeroed one is empty. */
#ifndef WT_WRITER_GENERATIONS_H
#define WT_WRITER_GENERATIONS_H

#include "base/map.h"

struct wt_generations {
    struct wt_map recent, older;
};

static inline void wt_generations_deinit(struct wt_generations *maps) {
    wt_map_deinit(&maps->recent);
    wt_map_deinit(&maps->older);
}

/* Drops `older` first, if `recent` has `limit` entries. False when out of memory. */
static inline bool wt_generations_put(struct wt_generations *maps, size_t limit, uint64_t key, uint64_t value) {
    if (maps->recent.count >= limit) {
        const struct wt_map reused = maps->older;
        maps->older = maps->recent;
        maps->recent = reused;
        wt_map_clear(&maps->recent);
    }
    return wt_map_put(&maps->recent, key, value);
}

static inline uint64_t wt_generations_get(const struct wt_generations *maps, uint64_t key) {
    const uint64_t value = wt_map_get(&maps->recent, key);
    return value != WT_ABSENT ? value : wt_map_get(&maps->older, key);
}

static inline uint64_t wt_generations_take(struct wt_generations *maps, uint64_t key) {
    const uint64_t value = wt_map_take(&maps->recent, key);
    return value != WT_ABSENT ? value : wt_map_take(&maps->older, key);
}

#endif
