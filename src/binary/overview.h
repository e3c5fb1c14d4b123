/* An inventory at a glance. */
#ifndef WT_BINARY_OVERVIEW_H
#define WT_BINARY_OVERVIEW_H

#include "binary/inventory.h"

struct wt_arch_total {
    struct wt_arch arch;
    uint64_t images[WT_IMAGE_KINDS], bytes, stored_bytes;
    uint64_t kernels; /* in its cubins; absent if none was read */
};

struct wt_overview {
    WT_ARRAY(struct wt_arch_total) arches; /* oldest first */
    WT_ARRAY(uint64_t) toolkits;           /* likewise */
};

/* False when out of memory. Deinit it then too. */
bool wt_overview_init(struct wt_overview *overview, const struct wt_inventory *inventory);
void wt_overview_deinit(struct wt_overview *overview);

/* The figures put the largest first. */
enum wt_kernel_order {
    WT_BY_FILE,
    WT_BY_NAME,
    WT_BY_REGISTERS,
    WT_BY_STACK,
    WT_BY_SHARED,
    WT_BY_CODE,
    WT_KERNEL_ORDERS
};
extern const char *const wt_kernel_order_names[WT_KERNEL_ORDERS];
void wt_inventory_sort(struct wt_inventory *inventory, enum wt_kernel_order order);

#endif
