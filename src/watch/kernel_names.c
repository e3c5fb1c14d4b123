#include "watch/kernel_names.h"

#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "recorder/log.h"

enum { CACHE_BITS = 11, MAX_SENT = 1 << 16 };

/* An entry holds if its two words add up to the key, so one that is read while it is being written does not. */
static struct entry { _Atomic uint64_t rest, name; } cache[1 << CACHE_BITS];
static _Atomic uint64_t epoch = UINT64_C(1) << 48;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_map names; /* handle -> hash */
static struct wt_map sent;  /* hashes */

static uint64_t send(const char *text) {
    const uint64_t name = wt_hash_bytes(text, strlen(text)) >> 1 | 1;
    if (wt_map_get(&sent, name) != WT_ABSENT) return name;
    if (!wt_log_kernel_name(name, text)) return 0;
    if (sent.count >= MAX_SENT) wt_map_clear(&sent);
    wt_map_put(&sent, name, 0);
    return name;
}

static uint64_t known(wt_handle function) {
    pthread_mutex_lock(&lock);
    const uint64_t name = wt_map_get(&names, (uintptr_t)function);
    pthread_mutex_unlock(&lock);
    return name == WT_ABSENT ? 0 : name;
}

static uint64_t learn(wt_handle function, const char *text, uint64_t name) {
    pthread_mutex_lock(&lock);
    if (text) name = send(text);
    if (name) wt_map_put(&names, (uintptr_t)function, name);
    pthread_mutex_unlock(&lock);
    return name;
}

static uint64_t ask(wt_handle function) {
    const char *text = wt_runtime.kernel_name ? wt_runtime.kernel_name(function) : NULL;
    return text ? learn(function, text, 0) : 0;
}

WT_COLD static uint64_t fill(struct entry *entry, uint64_t key, wt_handle function, bool may_ask) {
    uint64_t name = known(function);
    if (!name && !(function && may_ask && (name = ask(function)))) return 0;
    atomic_store_explicit(&entry->rest, key - name, memory_order_relaxed);
    atomic_store_explicit(&entry->name, name, memory_order_release);
    return name;
}

uint64_t wt_kernel_name(wt_handle function, bool may_ask) {
    const uint64_t key = (uintptr_t)function + atomic_load_explicit(&epoch, memory_order_relaxed);
    struct entry *entry = &cache[wt_hash_place((uintptr_t)function, CACHE_BITS)];
    const uint64_t name = atomic_load_explicit(&entry->name, memory_order_acquire);
    return name + atomic_load_explicit(&entry->rest, memory_order_relaxed) == key ? name
                                                                                  : fill(entry, key, function, may_ask);
}

/* Epochs come round again, and no entry may last that long. */
static void drop_cache(void) {
    const uint64_t step = UINT64_C(1) << 48;
    cache[((epoch += step) / step) % WT_COUNT(cache)].name = 0;
}

void wt_kernel_names_forget(void) {
    if (!wt_runtime.kernel_name) return;
    pthread_mutex_lock(&lock);
    wt_map_deinit(&names);
    pthread_mutex_unlock(&lock);
    drop_cache();
}

void wt_kernel_names_overhear(wt_handle function, const char *name, wt_handle origin) {
    if (wt_runtime.kernel_name) return;
    const uint64_t before = known(function);
    if (learn(function, name, name ? 0 : known(origin)) != before && before) drop_cache();
}
