/* Peak memory, from allocations and frees replayed in time order. */
#include <string.h>

#include "analysis/pass.h"
#include "analysis/reorder.h"

/* A pool is what is summed to one peak: a kind of memory or, after those, one GPU's device memory. */
enum { FIRST_GPU_POOL = WT_MEMORY_MANAGED + 1 };

/* Keeps a pool's level from overflowing, short of 2^16 absurd allocations at once. */
#define MAX_ALLOCATION_BYTES (UINT64_C(1) << 47)

enum action { ALLOCATE, FREE, EXIT };

struct event {
    uint64_t time_ns, bytes, address;
    uint32_t stream;
    unsigned pool : 29, action : 2, variable : 1;
};
_Static_assert(sizeof(struct event) == sizeof(struct wt_timed), "an event travels through the queue as a wt_timed");

struct pool {
    uint64_t live_bytes;
    struct wt_report_memory figures;
};

/* What one process holds, by address. */
struct holdings {
    struct wt_map bytes, pools;
    bool lossy; /* some of its records are missing */
};

struct memory {
    const struct wt_pass *pass;
    uint64_t now_ns; /* of the event being replayed */
    struct wt_reorder queue;
    WT_ARRAY(struct pool) pools;
    WT_ARRAY(struct holdings) streams;
};

static bool enqueue(struct memory *memory, struct event event) {
    struct wt_timed *room = wt_reorder_extend(&memory->queue, 1);
    if (room) memcpy(room, &event, sizeof event);
    return room;
}

static bool begin(struct wt_pass *pass, void *state) {
    struct memory *memory = state;
    memory->pass = pass;
    if (!WT_COVER(&memory->streams, pass->source_count - 1)) return false;
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_source *source = &pass->sources[i];
        memory->streams.items[i].lossy = source->process && source->process->late;
        for (size_t loss = 0; loss < source->stream->losses.count; loss++) {
            const char *reason = wt_dictionary_string(pass->dictionary, source->stream->losses.items[loss].reason);
            memory->streams.items[i].lossy |= strcmp(reason, "evicted") == 0;
        }
        /* Few programs free everything, but the next process finds it free all the same. */
        if (!enqueue(memory, (struct event){.time_ns = source->end_ns + 1, .stream = (uint32_t)i, .action = EXIT}))
            return false;
    }
    return true;
}

static void set_level(const struct memory *memory, struct pool *pool, uint64_t live_bytes) {
    const struct wt_pass *pass = memory->pass;
    const uint32_t index = (uint32_t)(pool - memory->pools.items);
    pool->live_bytes = live_bytes;
    if (pass->on_level)
        pass->on_level(pass->observer, memory->now_ns, index < FIRST_GPU_POOL ? index : WT_MEMORY_DEVICE,
                       index < FIRST_GPU_POOL ? WT_UNKNOWN_GPU : index - FIRST_GPU_POOL, live_bytes);
}

/* `counts` says whether the time is in the chosen period, where the level before the change is a candidate peak. */
static struct pool *release(struct memory *memory, struct holdings *holdings, uint64_t address, bool counts) {
    const uint64_t index = wt_map_take(&holdings->pools, address);
    if (index == WT_ABSENT) return NULL;
    struct pool *pool = &memory->pools.items[index];
    if (counts) wt_keep_max(&pool->figures.peak_bytes, pool->live_bytes);
    set_level(memory, pool, pool->live_bytes - wt_map_take(&holdings->bytes, address));
    return pool;
}

static void release_all(struct memory *memory, struct holdings *holdings, bool counts) {
    uint64_t address, index;
    for (size_t position = 0; wt_map_next(&holdings->pools, &position, &address, &index);) {
        struct pool *pool = &memory->pools.items[index];
        if (counts) wt_keep_max(&pool->figures.peak_bytes, pool->live_bytes);
        set_level(memory, pool, pool->live_bytes - wt_map_get(&holdings->bytes, address));
    }
    wt_map_deinit(&holdings->pools);
    wt_map_deinit(&holdings->bytes);
}

/* Without addresses, a pool is one block that grows and shrinks. Frees of older memory make that a lower bound. */
static bool replay_unplaced(struct memory *memory, struct holdings *holdings, const struct event *event, bool counts) {
    struct pool *pool = &memory->pools.items[event->pool];
    const uint64_t address = WT_ABSENT - event->pool, held = wt_or_zero(wt_map_get(&holdings->bytes, address));
    const bool frees = event->action == FREE;
    const uint64_t bytes = frees ? held - wt_min(held, event->bytes) : held + event->bytes;
    if (counts) wt_keep_max(&pool->figures.peak_bytes, pool->live_bytes);
    if (counts && !frees) wt_sum(&pool->figures.allocated_bytes, event->bytes);
    *(frees ? &pool->figures.frees : &pool->figures.allocations) += counts && !event->variable;
    pool->figures.lower_bound = true;
    set_level(memory, pool, pool->live_bytes - held + bytes);
    return wt_map_put(&holdings->bytes, address, wt_min(bytes, INT64_MAX)) &&
           wt_map_put(&holdings->pools, address, event->pool);
}

static bool replay(struct memory *memory, const struct event *event, bool counts) {
    struct holdings *holdings = &memory->streams.items[event->stream];
    if (event->action == EXIT) {
        release_all(memory, holdings, counts);
        return true;
    }
    if (event->address == WT_ABSENT && event->bytes <= MAX_ALLOCATION_BYTES)
        return replay_unplaced(memory, holdings, event, counts);
    /* Also for an allocation: if its address is in use, a free was lost. */
    struct pool *owner = release(memory, holdings, event->address, counts), *pool = &memory->pools.items[event->pool];
    if (event->action == FREE) {
        (owner ? owner : pool)->figures.frees += counts && !event->variable;
        pool->figures.lower_bound |= !owner;
        return true;
    }
    const bool usable = event->address != WT_ABSENT && event->bytes <= MAX_ALLOCATION_BYTES;
    pool->figures.allocations += counts && !event->variable;
    pool->figures.lower_bound |= !usable || holdings->lossy;
    if (!usable) return true;
    if (counts) wt_sum(&pool->figures.allocated_bytes, event->bytes);
    set_level(memory, pool, pool->live_bytes + event->bytes);
    return wt_map_put(&holdings->bytes, event->address, event->bytes) &&
           wt_map_put(&holdings->pools, event->address, event->pool);
}

static bool retire(const struct wt_pass *pass, struct memory *memory, uint64_t watermark_ns) {
    if (!WT_COVER(&memory->pools, FIRST_GPU_POOL + pass->report->devices.count - 1)) return false;
    const struct wt_timed *due;
    const size_t count = wt_reorder_release(&memory->queue, watermark_ns, &due);
    for (size_t i = 0; i < count && due[i].time_ns < pass->to_ns; i++) {
        struct event event;
        memcpy(&event, &due[i], sizeof event);
        memory->now_ns = event.time_ns;
        if (!replay(memory, &event, event.time_ns >= pass->from_ns)) return false;
    }
    return true;
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    for (const struct wt_memory *row = batch->rows, *end = row + batch->count; row < end; row++) {
        struct event event = {row->time_ns,      row->bytes,
                              row->address,      (uint32_t)batch->stream,
                              WT_MEMORY_UNKNOWN, wt_or_zero(row->freed) ? FREE : ALLOCATE,
                              row->variable == 1};
        if (row->memory == WT_MEMORY_DEVICE)
            event.pool = FIRST_GPU_POOL + wt_pass_gpu(pass, batch->stream, row->device);
        else if (row->memory < FIRST_GPU_POOL)
            event.pool = (unsigned)row->memory;
        if (!enqueue(state, event)) return false;
    }
    return retire(pass, state, batch->watermark_ns);
}

static int compare_pools(const void *left, const void *right) {
    const struct wt_report_memory *a = left, *b = right;
    int order = wt_descending(a->kind == WT_MEMORY_DEVICE, b->kind == WT_MEMORY_DEVICE);
    if (!order) order = wt_ascending(a->device, b->device);
    return order ? order : wt_ascending(a->kind, b->kind);
}

static bool finish(struct wt_pass *pass, void *state) {
    struct memory *memory = state;
    struct wt_report *report = pass->report;
    if (!retire(pass, memory, UINT64_MAX)) return false;
    for (uint32_t i = 0; i < memory->pools.count; i++) {
        struct wt_report_memory figures = memory->pools.items[i].figures;
        const bool on_gpu = i >= FIRST_GPU_POOL;
        wt_keep_max(&figures.peak_bytes, memory->pools.items[i].live_bytes);
        if (!figures.peak_bytes && !figures.allocations && !figures.frees) continue;
        if (!wt_selection_has_gpu(pass, on_gpu ? i - FIRST_GPU_POOL : WT_UNKNOWN_GPU)) continue;
        figures.kind = on_gpu ? WT_MEMORY_DEVICE : i;
        figures.device = on_gpu ? report->devices.items[i - FIRST_GPU_POOL].number : WT_ABSENT;
        if (figures.device != WT_ABSENT) report->devices.items[i - FIRST_GPU_POOL].used = true;
        if (!WT_PUSH(&report->memory, figures)) return false;
    }
    WT_SORT(&report->memory, compare_pools);
    return true;
}

static void deinit(void *state) {
    struct memory *memory = state;
    for (size_t i = 0; i < memory->streams.count; i++) {
        wt_map_deinit(&memory->streams.items[i].bytes);
        wt_map_deinit(&memory->streams.items[i].pools);
    }
    free(memory->streams.items);
    free(memory->pools.items);
    wt_reorder_deinit(&memory->queue);
}

const struct wt_part wt_part_memory = {
    WT_KIND_BIT(WT_KIND_MEMORY), true, sizeof(struct memory), begin, take, finish, deinit,
};
