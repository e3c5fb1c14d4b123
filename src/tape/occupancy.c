#include "tape/occupancy.h"

/* Far above any real limit, and small enough that a product of three cannot overflow. */
#define PLAUSIBLE (UINT64_C(1) << 21)

enum { REGISTER_UNIT = 256 };

/* How each generation hands out its resources. The last row that is not newer than the device holds. */
static const struct generation {
    uint64_t version; /* major * 100 + minor */
    uint64_t partitions, shared_unit_bytes;
    /* The sizes to which shared memory can be set, below the device's largest; none where it is fixed. */
    uint16_t carveouts_kib[8];
} generations[] = {
    {300, 4, 256, {0}},  {600, 2, 256, {0}},
    {601, 4, 256, {0}},  {700, 4, 256, {8, 16, 32, 64}},
    {705, 4, 256, {32}}, {800, 4, 128, {8, 16, 32, 64, 100, 132, 164, 196}},
};

static bool all_within(const uint64_t *values, size_t count, uint64_t least, uint64_t most) {
    for (size_t i = 0; i < count; i++)
        if (values[i] < least || values[i] > most) return false;
    return true;
}

/* An imported trace may give only the sum of both parts, as the static one. */
static uint64_t dynamic_bytes(const struct wt_shape *shape) {
    return shape->dynamic_shared_bytes == WT_ABSENT ? 0 : shape->dynamic_shared_bytes;
}

static bool is_plausible(const struct wt_shape *shape, const struct wt_device *device) {
    const uint64_t grid[] = {shape->grid_x, shape->grid_y, shape->grid_z};
    const uint64_t positive[] = {shape->block_x,        shape->block_y,           shape->block_z,
                                 device->sm_count,      device->warp_size,        device->threads_per_sm,
                                 device->blocks_per_sm, device->registers_per_sm, device->shared_bytes_per_sm};
    const uint64_t others[] = {shape->registers,      shape->static_shared_bytes, dynamic_bytes(shape),
                               device->compute_major, device->compute_minor,      device->reserved_shared_bytes};
    return all_within(grid, WT_COUNT(grid), 1, UINT32_MAX) && all_within(positive, WT_COUNT(positive), 1, PLAUSIBLE) &&
           all_within(others, WT_COUNT(others), 0, PLAUSIBLE);
}

static const struct generation *generation_of(const struct wt_device *device) {
    for (size_t i = WT_COUNT(generations); i-- > 0;)
        if (generations[i].version <= device->compute_major * 100 + device->compute_minor) return &generations[i];
    return NULL;
}

/* A warp's registers must all come from one partition of the multiprocessor. */
static uint64_t register_limit(const struct wt_shape *shape, const struct wt_device *device,
                               const struct generation *generation, uint64_t warps) {
    const uint64_t per_warp = wt_round_up(shape->registers * device->warp_size, REGISTER_UNIT);
    if (!per_warp) return UINT64_MAX;
    return device->registers_per_sm / generation->partitions / per_warp * generation->partitions / warps;
}

static uint64_t shared_memory_limit(const struct wt_shape *shape, const struct wt_device *device,
                                    const struct generation *generation) {
    const uint64_t per_block =
        wt_round_up(shape->static_shared_bytes + dynamic_bytes(shape) + device->reserved_shared_bytes,
                    generation->shared_unit_bytes);
    if (!per_block) return UINT64_MAX;
    /* The driver raises a chosen carveout to the next size that exists and holds one block. */
    uint64_t available = device->shared_bytes_per_sm;
    for (size_t i = 0; i < WT_COUNT(generation->carveouts_kib); i++) {
        const uint64_t size = generation->carveouts_kib[i] * WT_KIB;
        if (size >= wt_max(shape->carveout_bytes, per_block)) available = wt_min(available, size);
    }
    return available / per_block;
}

struct wt_occupancy wt_occupancy_of(const struct wt_shape *shape, const struct wt_device *device) {
    const struct generation *generation = is_plausible(shape, device) ? generation_of(device) : NULL;
    if (!generation) return (struct wt_occupancy){0};
    const uint64_t warps = (shape->block_x * shape->block_y * shape->block_z - 1) / device->warp_size + 1;
    const uint64_t warp_slots = device->threads_per_sm / device->warp_size;
    const uint64_t limits[WT_LIMITER_COUNT] = {
        [WT_LIMITER_WARPS] = warp_slots / warps,
        [WT_LIMITER_REGISTERS] = register_limit(shape, device, generation, warps),
        [WT_LIMITER_SHARED_MEMORY] = shared_memory_limit(shape, device, generation),
        [WT_LIMITER_BLOCKS] = device->blocks_per_sm,
    };
    enum wt_limiter limiter = WT_LIMITER_WARPS;
    for (int i = 1; i < WT_LIMITER_COUNT; i++)
        if (limits[i] < limits[limiter]) limiter = i;
    const uint64_t blocks = limits[limiter];
    if (!blocks) return (struct wt_occupancy){0};
    const double grid = (double)shape->grid_x * (double)shape->grid_y * (double)shape->grid_z;
    struct wt_occupancy occupancy = {
        .known = true,
        .limiter = limiter,
        .blocks_per_sm = blocks,
        .share = (double)(blocks * warps) / (double)warp_slots,
        .waves = grid / (double)(blocks * device->sm_count),
    };
    for (int i = 0; i < WT_LIMITER_COUNT; i++)
        occupancy.shares[i] = (double)wt_min(wt_min(limits[i], warp_slots) * warps, warp_slots) / (double)warp_slots;
    return occupancy;
}
