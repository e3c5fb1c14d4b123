#include "sources/nvidia/engines/snapshot.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "sources/nvidia/engines/compare.h"
#include "sources/nvidia/engines/ledger.h"

/* What a kernel wrote is known to this. */
#define BLOCK_BYTES WT_MIB
/* Left free for the launch itself, which may need a stack, and for the profiler's buffers. */
#define HEADROOM_BYTES WT_GIB
#define MAX_PINNED_BYTES (4 * WT_GIB)
enum { ALIGNMENT = 256, TIMES_L2 = 4 };

#define NO_ROOM "the GPU has too little free memory for a copy of what is in use"
#define NO_HOST_MEMORY "the host ran out of memory"
#define REFUSED "the driver refused to copy the GPU's memory"

typedef struct wt_span_of_memory span;

static uint64_t aligned(uint64_t bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

enum wt_place wt_snapshot_place(const struct wt_snapshot *snapshot, uint64_t address) {
    unsigned type = 0, managed = 0, access = 0;
    int device = -1;
    CUcontext context = NULL;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_CONTEXT};
    if (wt_cuda.PointerGetAttributes(WT_COUNT(asked), asked, (void *[]){&type, &managed, &access, &device, &context},
                                     address) != CUDA_SUCCESS ||
        !type)
        return WT_PLACE_UNKNOWN;
    if (managed) return WT_PLACE_MANAGED;
    if (type == CU_MEMORYTYPE_HOST) return WT_PLACE_HOST;
    const bool own = device == (int)snapshot->gpu->device && (!context || context == snapshot->gpu->context);
    /* Only pools and mappings, which belong to no context, can lack access. */
    return own && (context || access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE) ? WT_PLACE_DEVICE
                                                                                    : WT_PLACE_ELSEWHERE;
}

const char *wt_snapshot_include(struct wt_snapshot *snapshot, uint64_t address, uint64_t bytes) {
    const enum wt_place place = wt_snapshot_place(snapshot, address);
    if (place == WT_PLACE_MANAGED) return "the process has managed memory, which the host may be using";
    if (place != WT_PLACE_DEVICE && place != WT_PLACE_HOST) return NULL;
    CUdeviceptr start = address;
    size_t size = bytes;
    if (!bytes && wt_cuda.MemGetAddressRange(&start, &size, address) != CUDA_SUCCESS) return REFUSED;
    /* Otherwise it is gone, and a later allocation lies over it. */
    if (start != address) return NULL;
    const span region = {address, 0, size};
    return (place == WT_PLACE_HOST ? WT_PUSH(&snapshot->pinned, region) : WT_PUSH(&snapshot->regions, region))
               ? NULL
               : NO_HOST_MEMORY;
}

const char *wt_snapshot_list(struct wt_snapshot *snapshot) {
    const char *obstacle = NULL;
    uint64_t address, bytes, pinned_bytes = 0;
    for (size_t at = 0; !obstacle && wt_map_next(wt_ledger_entries(), &at, &address, &bytes);)
        obstacle = wt_snapshot_include(snapshot, address, bytes);
    for (size_t i = 0; i < snapshot->pinned.count; i++) pinned_bytes += snapshot->pinned.items[i].bytes;
    return pinned_bytes > MAX_PINNED_BYTES ? "the process has too much pinned memory to check" : obstacle;
}

bool wt_snapshot_covers(const struct wt_snapshot *snapshot, uint64_t address) {
    for (size_t i = 0; i < snapshot->regions.count; i++)
        if (address - snapshot->regions.items[i].live <= snapshot->regions.items[i].bytes) return true;
    return false;
}

/* A program may have unmapped memory that it left registered. */
static uint64_t hash_pinned(const struct wt_snapshot *snapshot) {
    const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t hash = 0;
    for (size_t i = 0; i < snapshot->pinned.count; i++) {
        const span *region = &snapshot->pinned.items[i];
        const uint64_t slack = region->live % page_bytes;
        if (msync((void *)(region->live - slack), region->bytes + slack, MS_ASYNC) == 0)
            hash = wt_hash_integer(hash ^ wt_hash_bytes((const void *)region->live, region->bytes));
    }
    return hash;
}

static bool allocate(CUdeviceptr *address, uint64_t bytes) {
    size_t available, total;
    return wt_cuda.MemGetInfo(&available, &total) == CUDA_SUCCESS && available >= bytes + HEADROOM_BYTES &&
           wt_cuda.MemAlloc(address, bytes + ALIGNMENT) == CUDA_SUCCESS;
}

static bool copy(const struct wt_snapshot *snapshot, uint64_t to, uint64_t from, uint64_t bytes) {
    return wt_cuda.MemcpyDtoDAsync(to, from, bytes, snapshot->stream) == CUDA_SUCCESS;
}

static bool finish(const struct wt_snapshot *snapshot) {
    return wt_cuda.StreamSynchronize(snapshot->stream) == CUDA_SUCCESS;
}

static bool add_blocks(struct wt_snapshot *snapshot, span whole) {
    for (uint64_t at = 0; at < whole.bytes; at += BLOCK_BYTES)
        if (!WT_PUSH(&snapshot->blocks,
                     (span){whole.live + at, whole.saved + at, wt_min(whole.bytes - at, BLOCK_BYTES)}))
            return false;
    return true;
}

/* The table has the regions' blocks, and then those that are read to empty L2. The kernel's answers follow it. */
static CUdeviceptr answers(const struct wt_snapshot *snapshot) {
    return snapshot->table + snapshot->blocks.count * sizeof(span);
}

static size_t compared_blocks(const struct wt_snapshot *snapshot) {
    return snapshot->blocks.count - snapshot->eviction_blocks;
}

const char *wt_snapshot_take(struct wt_snapshot *snapshot, bool to_evict) {
    const uint64_t l2_bytes = to_evict ? wt_engine_gpu_attribute(snapshot->gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) : 0;
    snapshot->eviction_blocks = (TIMES_L2 / 2 * l2_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
    const uint64_t half_bytes = snapshot->eviction_blocks * BLOCK_BYTES;
    uint64_t bytes = 2 * half_bytes, blocks = snapshot->eviction_blocks;
    for (size_t i = 0; i < snapshot->regions.count; i++) {
        bytes += aligned(snapshot->regions.items[i].bytes);
        blocks += snapshot->regions.items[i].bytes / BLOCK_BYTES + 1;
    }
    if (!allocate(&snapshot->before, bytes + blocks * (sizeof(span) + sizeof *snapshot->differs))) return NO_ROOM;
    snapshot->table = snapshot->before + bytes;
    uint64_t next = snapshot->before;
    for (size_t i = 0; i < snapshot->regions.count; i++) {
        span *region = &snapshot->regions.items[i];
        region->saved = next;
        next += aligned(region->bytes);
        if (!copy(snapshot, region->saved, region->live, region->bytes)) return REFUSED;
        if (!add_blocks(snapshot, *region)) return NO_HOST_MEMORY;
    }
    if (!add_blocks(snapshot, (span){next, next + half_bytes, half_bytes}) ||
        !(snapshot->differs = calloc(blocks + 1, sizeof *snapshot->differs)))
        return NO_HOST_MEMORY;
    snapshot->pinned_hash = hash_pinned(snapshot);
    if (!snapshot->blocks.count) return NULL;
    return wt_cuda.MemcpyHtoDAsync(snapshot->table, snapshot->blocks.items, snapshot->blocks.count * sizeof(span),
                                   snapshot->stream) == CUDA_SUCCESS &&
                   finish(snapshot)
               ? NULL
               : REFUSED;
}

static bool compare(struct wt_snapshot *snapshot) {
    const size_t count = compared_blocks(snapshot);
    if (!count) return true;
    return wt_compare_spans(snapshot->gpu, snapshot->stream, snapshot->table, count, answers(snapshot)) &&
           wt_cuda.MemcpyDtoHAsync(snapshot->differs, answers(snapshot), count * sizeof *snapshot->differs,
                                   snapshot->stream) == CUDA_SUCCESS &&
           finish(snapshot);
}

/* The next run of blocks that differ, within one region. Empty at the end. */
static span next_run(const struct wt_snapshot *snapshot, size_t *region, size_t *block) {
    const span *blocks = snapshot->blocks.items;
    const size_t count = compared_blocks(snapshot);
    while (*block < count && !snapshot->differs[*block]) ++*block;
    if (*block == count) return (span){0};
    span run = blocks[(*block)++];
    while (run.saved >= snapshot->regions.items[*region].saved + snapshot->regions.items[*region].bytes) ++*region;
    const uint64_t end = snapshot->regions.items[*region].saved + snapshot->regions.items[*region].bytes;
    while (*block < count && snapshot->differs[*block] && blocks[*block].saved < end)
        run.bytes += blocks[(*block)++].bytes;
    return run;
}

const char *wt_snapshot_keep_result(struct wt_snapshot *snapshot) {
    if (hash_pinned(snapshot) != snapshot->pinned_hash) return "pinned host memory changed while it ran";
    if (!compare(snapshot)) return REFUSED;
    uint64_t bytes = 0;
    size_t region = 0, block = 0;
    for (span run; (run = next_run(snapshot, &region, &block)).bytes; bytes += aligned(run.bytes))
        if (!WT_PUSH(&snapshot->written, run)) return NO_HOST_MEMORY;
    if (!allocate(&snapshot->after, bytes)) return NO_ROOM;
    uint64_t next = snapshot->after;
    for (size_t i = 0; i < snapshot->written.count; next += aligned(snapshot->written.items[i++].bytes))
        if (!copy(snapshot, next, snapshot->written.items[i].live, snapshot->written.items[i].bytes)) return REFUSED;
    return finish(snapshot) ? NULL : REFUSED;
}

bool wt_snapshot_rewind(struct wt_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->written.count; i++) {
        const span *run = &snapshot->written.items[i];
        if (!copy(snapshot, run->live, run->saved, run->bytes)) return false;
    }
    /* Reading leaves clean lines, where a memset's would be written back during the pass. */
    return wt_compare_spans(snapshot->gpu, snapshot->stream, snapshot->table + compared_blocks(snapshot) * sizeof(span),
                            snapshot->eviction_blocks, answers(snapshot)) &&
           finish(snapshot);
}

/* A kernel whose atomics decide where it writes may have written elsewhere in a replay, so all is compared again. */
bool wt_snapshot_restore_result(struct wt_snapshot *snapshot) {
    if (!compare(snapshot))
        for (size_t i = 0; i < compared_blocks(snapshot); i++) snapshot->differs[i] = 1;
    bool whole = true;
    size_t region = 0, block = 0;
    for (span run; (run = next_run(snapshot, &region, &block)).bytes;)
        whole &= copy(snapshot, run.live, run.saved, run.bytes);
    uint64_t next = snapshot->after;
    for (size_t i = 0; i < snapshot->written.count; next += aligned(snapshot->written.items[i++].bytes))
        whole &= copy(snapshot, snapshot->written.items[i].live, next, snapshot->written.items[i].bytes);
    return finish(snapshot) && whole;
}

void wt_snapshot_deinit(struct wt_snapshot *snapshot) {
    if (snapshot->before) wt_cuda.MemFree(snapshot->before);
    if (snapshot->after) wt_cuda.MemFree(snapshot->after);
    free(snapshot->regions.items);
    free(snapshot->pinned.items);
    free(snapshot->blocks.items);
    free(snapshot->written.items);
    free(snapshot->differs);
    *snapshot = (struct wt_snapshot){0};
}
