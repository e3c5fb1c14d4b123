#include "writer/holdings.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sums.h"

enum { MAX_ALLOCATIONS = 1 << 15, LISTED_SCOPES = 16 };

struct wt_allocation {
    struct wt_allocation *next, **link;
    uint64_t bytes, scope;
    uint32_t users;
    uint8_t kind, context;
};

static struct wt_allocation *find(const struct wt_map *map, uint64_t key) {
    const uint64_t found = wt_map_get(map, key);
    return found == WT_ABSENT ? NULL : (struct wt_allocation *)found;
}

static void let_go(struct wt_holdings *holdings, struct wt_map *map, uint64_t key) {
    struct wt_allocation *allocation = find(map, key);
    wt_map_take(map, key);
    if (!allocation || --allocation->users) return;
    if ((*allocation->link = allocation->next)) allocation->next->link = allocation->link;
    holdings->count--;
    free(allocation);
}

static void hold(struct wt_holdings *holdings, struct wt_map *map, uint64_t key, struct wt_allocation *allocation) {
    allocation->users++;
    let_go(holdings, map, key); /* what was there went with its context */
    holdings->incomplete |= !wt_map_put(map, key, (uintptr_t)allocation);
}

void wt_holdings_deinit(struct wt_holdings *holdings) {
    for (struct wt_allocation *allocation = holdings->first, *next; allocation; allocation = next) {
        next = allocation->next;
        free(allocation);
    }
    wt_map_deinit(&holdings->by_address);
    wt_map_deinit(&holdings->by_handle);
    wt_map_deinit(&holdings->mappings);
}

void wt_holdings_forget(struct wt_holdings *holdings) {
    wt_holdings_deinit(holdings);
    *holdings = (struct wt_holdings){.incomplete = true};
}

static void add(struct wt_holdings *holdings, struct wt_map *map, uint64_t key, const struct wt_operation *row,
                uint8_t context) {
    struct wt_allocation *allocation = holdings->count < MAX_ALLOCATIONS ? wt_allocate(1, sizeof *allocation) : NULL;
    holdings->incomplete |= !allocation || row->bytes == WT_ABSENT;
    if (!allocation) return;
    *allocation =
        (struct wt_allocation){holdings->first, &holdings->first, row->bytes, row->scope, 0, row->memory, context};
    if (holdings->first) holdings->first->link = &allocation->next;
    holdings->first = allocation;
    holdings->count++;
    hold(holdings, map, key, allocation);
}

/* The range is whole mappings, end to end, each of all of its physical memory. */
static void unmap(struct wt_holdings *holdings, uint64_t address, uint64_t bytes) {
    for (const uint64_t end = address + bytes; address < end;) {
        const struct wt_allocation *allocation = find(&holdings->mappings, address);
        if (!allocation || !allocation->bytes) return;
        const uint64_t next = address + allocation->bytes;
        let_go(holdings, &holdings->mappings, address);
        address = next;
    }
}

void wt_holdings_apply(struct wt_holdings *holdings, const struct wt_operation_event *event, struct wt_operation *row) {
    const bool frees = row->category == WT_CATEGORY_FREE, physical = event->memory.step == WT_STEP_PHYSICAL;
    struct wt_map *map = physical ? &holdings->by_handle : &holdings->by_address;
    const uint64_t key = physical ? event->memory.handle : event->memory.address;
    if (event->memory.step == WT_STEP_MAPPING) {
        struct wt_allocation *mapped = find(&holdings->by_handle, event->memory.handle);
        if (frees) unmap(holdings, key, event->memory.bytes);
        if (!frees && mapped) hold(holdings, &holdings->mappings, key, mapped);
    } else if (frees) {
        const struct wt_allocation *freed = find(map, key);
        if (freed) {
            row->bytes = freed->bytes;
            row->memory = freed->kind;
        }
        let_go(holdings, map, key);
    } else {
        add(holdings, map, key, row, event->memory.context);
    }
}

void wt_holdings_end_contexts(struct wt_holdings *holdings, uint64_t contexts) {
    WT_ARRAY(uint64_t) gone = {0};
    uint64_t address, value;
    for (size_t at = 0; wt_map_next(&holdings->by_address, &at, &address, &value);) {
        const unsigned context = ((const struct wt_allocation *)value)->context;
        if (context && contexts >> (context - 1) % 64 & 1 && !WT_PUSH(&gone, address)) break;
    }
    while (gone.count) let_go(holdings, &holdings->by_address, gone.items[--gone.count]);
    free(gone.items);
}

static int compare_sizes(const void *left, const void *right) {
    const struct wt_holding *a = left, *b = right;
    return wt_descending(a->bytes, b->bytes);
}

void wt_holdings_list(const struct wt_holdings *holdings, struct wt_builder *builder, uint64_t time_ns) {
    WT_ARRAY(struct wt_holding) rows = {0};
    struct wt_map places = {0};
    uint64_t all_bytes = 0;
    for (const struct wt_allocation *allocation = holdings->first; allocation; allocation = allocation->next) {
        if (allocation->kind == WT_MEMORY_PINNED || allocation->bytes == WT_ABSENT) continue;
        uint64_t place = wt_map_get(&places, allocation->scope);
        if (place >= rows.count && (!wt_map_put(&places, allocation->scope, place = rows.count) ||
                                    !WT_PUSH(&rows, (struct wt_holding){time_ns, allocation->scope, .bytes = 0})))
            break;
        struct wt_holding *row = &rows.items[place];
        row->bytes += allocation->bytes;
        row->allocations++;
        row->largest_bytes = wt_max(row->largest_bytes, allocation->bytes);
        all_bytes += allocation->bytes;
    }
    WT_SORT(&rows, compare_sizes);
    for (size_t i = 0; i < wt_min(rows.count, LISTED_SCOPES); i++) {
        rows.items[i].all_bytes = all_bytes;
        rows.items[i].lower_bound = holdings->incomplete;
        wt_builder_add(builder, WT_KIND_HOLDING, &rows.items[i]);
    }
    wt_map_deinit(&places);
    free(rows.items);
}

void wt_holdings_carry_over(struct wt_holdings *holdings, struct wt_dictionary *dictionary,
                            const struct wt_dictionary *old) {
    for (struct wt_allocation *allocation = holdings->first; allocation; allocation = allocation->next)
        allocation->scope = wt_dictionary_import(dictionary, old, WT_KIND_SCOPE, allocation->scope);
}
