#include "base/memory.h"

#include <stdlib.h>

_Atomic uint64_t wt_failed_allocations;

void *wt_allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) wt_failed_allocations++;
    return memory;
}
