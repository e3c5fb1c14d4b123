#include "binary/overview.h"

#include <string.h>

#include "base/map.h"
#include "base/sums.h"

static bool count_image(struct wt_overview *overview, struct wt_map *rows, const struct wt_listed_image *listed) {
    const struct wt_image *image = listed->image;
    const uint64_t key = (uint64_t)image->arch.cc << 8 | (uint8_t)image->arch.suffix;
    uint64_t row = wt_map_get(rows, key);
    if (row == WT_ABSENT) {
        row = overview->arches.count;
        if (!WT_PUSH(&overview->arches, (struct wt_arch_total){.arch = image->arch, .kernels = WT_ABSENT}) ||
            !wt_map_put(rows, key, row))
            return false;
    }
    struct wt_arch_total *total = &overview->arches.items[row];
    total->images[image->kind]++;
    total->bytes += image->bytes;
    total->stored_bytes += image->stored_bytes;
    if (!listed->parsed) return true;
    wt_sum(&total->kernels, listed->kernels.count);
    return listed->facts.toolkit == WT_ABSENT || WT_PUSH(&overview->toolkits, listed->facts.toolkit);
}

static int by_arch(const void *a, const void *b) {
    return wt_arch_compare(((const struct wt_arch_total *)a)->arch, ((const struct wt_arch_total *)b)->arch);
}

static int by_value(const void *a, const void *b) { return wt_ascending(*(const uint64_t *)a, *(const uint64_t *)b); }

bool wt_overview_init(struct wt_overview *overview, const struct wt_inventory *inventory) {
    *overview = (struct wt_overview){0};
    struct wt_map rows = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < inventory->images.count; i++)
        fits = count_image(overview, &rows, &inventory->images.items[i]);
    wt_map_deinit(&rows);
    WT_SORT(&overview->arches, by_arch);
    WT_SORT(&overview->toolkits, by_value);
    uint64_t *toolkits = overview->toolkits.items;
    size_t distinct = 0;
    for (size_t i = 0; i < overview->toolkits.count; i++)
        if (!distinct || toolkits[i] != toolkits[distinct - 1]) toolkits[distinct++] = toolkits[i];
    overview->toolkits.count = distinct;
    return fits;
}

void wt_overview_deinit(struct wt_overview *overview) {
    free(overview->arches.items);
    free(overview->toolkits.items);
}

const char *const wt_kernel_order_names[WT_KERNEL_ORDERS] = {"file", "name", "registers", "stack", "shared", "code"};

static uint64_t figure_of(const struct wt_resources *resources, enum wt_kernel_order order) {
    const uint64_t figures[WT_KERNEL_ORDERS] = {[WT_BY_REGISTERS] = resources->registers,
                                                [WT_BY_STACK] = resources->stack_bytes,
                                                [WT_BY_SHARED] = resources->shared_bytes,
                                                [WT_BY_CODE] = resources->code_bytes};
    return figures[order];
}

static int in_order(const void *left, const void *right, void *context) {
    const struct wt_listed_kernel *a = *(struct wt_listed_kernel *const *)left,
                                  *b = *(struct wt_listed_kernel *const *)right;
    const enum wt_kernel_order order = *(enum wt_kernel_order *)context;
    int result = wt_descending(figure_of(&a->resources, order), figure_of(&b->resources, order));
    if (!result && order != WT_BY_FILE) result = strcmp(a->name, b->name);
    if (!result && order != WT_BY_FILE) result = wt_arch_compare(a->arch, b->arch);
    if (!result) result = wt_ascending((uintptr_t)a->image, (uintptr_t)b->image);
    return result ? result : wt_ascending(a->symbol_index, b->symbol_index);
}

void wt_inventory_sort(struct wt_inventory *inventory, enum wt_kernel_order order) {
    if (inventory->kernels.count)
        qsort_r(inventory->kernels.items, inventory->kernels.count, sizeof(void *), in_order, &order);
}
