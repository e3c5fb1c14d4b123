#include "sources/nvidia/engines/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_map entries;
static atomic_bool begun;
static atomic_int contexts;
static _Atomic(const char *) obstacle;

void wt_ledger_begin(void) { begun = true; }

void wt_ledger_add(uint64_t address, uint64_t bytes) {
    if (!begun) return;
    pthread_mutex_lock(&lock);
    if (!wt_map_put(&entries, address, bytes)) wt_ledger_forbid_replay("the host ran out of memory");
    pthread_mutex_unlock(&lock);
}

void wt_ledger_remove(uint64_t address, uint64_t bytes) {
    pthread_mutex_lock(&lock);
    const uint64_t first_bytes = wt_map_take(&entries, address);
    uint64_t start, size;
    for (size_t at = 0; bytes && first_bytes != bytes && wt_map_next(&entries, &at, &start, &size);)
        if (start - address < bytes) {
            wt_map_take(&entries, start);
            at = 0;
        }
    pthread_mutex_unlock(&lock);
}

void wt_ledger_forbid_replay(const char *reason) {
    atomic_compare_exchange_strong(&obstacle, &(const char *){NULL}, reason);
}

void wt_ledger_count_context(bool begins) { contexts += begins ? 1 : -1; }

const char *wt_ledger_obstacle(void) {
    if (!begun) return "profiling began after CUDA had started";
    return obstacle || contexts <= 1 ? obstacle : "the process has several contexts, which may copy to each other";
}

const struct wt_map *wt_ledger_entries(void) { return &entries; }
