/* Occupancy against NVIDIA's own calculator. */
#include <cuda_occupancy.h>

#include "fixture.h"

static const struct model {
    int major, minor, threads, blocks, shared_kib;
} models[] = {
    {5, 0, 2048, 32, 64},  {6, 0, 2048, 32, 64},   {6, 1, 2048, 32, 96},   {7, 0, 2048, 32, 96},
    {7, 5, 1024, 16, 64},  {8, 0, 2048, 32, 164},  {8, 6, 1536, 16, 100},  {8, 9, 1536, 24, 100},
    {9, 0, 2048, 32, 228}, {10, 0, 2048, 32, 228}, {12, 0, 1536, 24, 100},
};

static struct wt_device device_of(const struct model *model) {
    return (struct wt_device){.compute_major = model->major,
                              .compute_minor = model->minor,
                              .sm_count = 100,
                              .warp_size = 32,
                              .threads_per_sm = model->threads,
                              .blocks_per_sm = model->blocks,
                              .registers_per_sm = 65536,
                              .shared_bytes_per_sm = model->shared_kib * WT_KIB,
                              .reserved_shared_bytes = model->major >= 8 ? WT_KIB : 0};
}

static cudaOccError ask_nvidia(const struct wt_device *device, const struct wt_shape *launch, int carveout_percent,
                               cudaOccResult *result) {
    const cudaOccDeviceProp properties = {
        .computeMajor = (int)device->compute_major,
        .computeMinor = (int)device->compute_minor,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = (int)device->threads_per_sm,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .warpSize = 32,
        .sharedMemPerBlock = 48 * WT_KIB,
        .sharedMemPerMultiprocessor = device->shared_bytes_per_sm,
        .numSms = (int)device->sm_count,
        .sharedMemPerBlockOptin = device->shared_bytes_per_sm - device->reserved_shared_bytes,
        .reservedSharedMemPerBlock = device->reserved_shared_bytes,
    };
    const cudaOccFuncAttributes attributes = {
        .maxThreadsPerBlock = 1024,
        .numRegs = (int)launch->registers,
        .sharedSizeBytes = launch->static_shared_bytes,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = launch->dynamic_shared_bytes,
    };
    return cudaOccMaxActiveBlocksPerMultiprocessor(result, &properties, &attributes,
                                                   &(cudaOccDeviceState){.carveoutConfig = carveout_percent},
                                                   (int)launch->block_x, launch->dynamic_shared_bytes);
}

static void blocks_and_limiter_are_nvidias(void **state WT_UNUSED) {
    static const unsigned factors[] = {
        [WT_LIMITER_WARPS] = OCC_LIMIT_WARPS,
        [WT_LIMITER_REGISTERS] = OCC_LIMIT_REGISTERS,
        [WT_LIMITER_SHARED_MEMORY] = OCC_LIMIT_SHARED_MEMORY,
        [WT_LIMITER_BLOCKS] = OCC_LIMIT_BLOCKS,
    };
    unsigned compared[WT_LIMITER_COUNT] = {0};
    for (int i = 0; i < 300000; i++) {
        const struct wt_device device = device_of(&models[random_below(WT_COUNT(models))]);
        const int carveout_percent = random_below(2) ? -1 : (int)random_below(101);
        const struct wt_shape launch = {
            0,
            1,
            1,
            1,
            1 + random_below(16 << random_below(7)),
            1,
            1,
            .registers = random_below(8 << random_below(6)),
            .static_shared_bytes = random_below(1 << random_below(14)),
            .dynamic_shared_bytes = random_below(1 << random_below(19)),
            .carveout_bytes = carveout_percent < 0 ? WT_ABSENT : device.shared_bytes_per_sm * carveout_percent / 100,
        };
        /* An older toolkit does not know the newest devices, and a launch that cannot run is on no tape. */
        cudaOccResult expected;
        if (ask_nvidia(&device, &launch, carveout_percent, &expected) || !expected.activeBlocksPerMultiprocessor)
            continue;
        const struct wt_occupancy occupancy = wt_occupancy_of(&launch, &device);
        assert_int_equal(occupancy.blocks_per_sm, expected.activeBlocksPerMultiprocessor);
        assert_true(expected.limitingFactors & factors[occupancy.limiter]);
        compared[occupancy.limiter]++;
    }
    for (int limiter = 0; limiter < WT_LIMITER_COUNT; limiter++) assert_true(compared[limiter] > 1000);
}

static void share_and_waves_follow_from_the_blocks(void **state WT_UNUSED) {
    const struct wt_device device = device_of(&(struct model){9, 0, 2048, 32, 228});
    const struct wt_shape launch = {0, 100, 5, 2, 16, 8, 2, .registers = 64, .carveout_bytes = WT_ABSENT};
    const struct wt_occupancy occupancy = wt_occupancy_of(&launch, &device);
    assert_int_equal(occupancy.limiter, WT_LIMITER_REGISTERS);
    assert_true(occupancy.share == 0.5 && occupancy.waves == 2.5);
}

static void without_a_figure_it_is_unknown(void **state WT_UNUSED) {
    struct wt_device device = device_of(&models[0]);
    struct wt_shape launch = {0, 1, 1, 1, 32, 1, 1, .carveout_bytes = WT_ABSENT};
    uint64_t *const needed[] = {&device.sm_count,      &device.warp_size, &device.threads_per_sm, &device.blocks_per_sm,
                                &device.compute_major, &launch.grid_y,    &launch.block_z};
    for (size_t i = 0; i < WT_COUNT(needed); i++) {
        const uint64_t good = *needed[i];
        assert_true(wt_occupancy_of(&launch, &device).known);
        *needed[i] = 0;
        assert_false(wt_occupancy_of(&launch, &device).known);
        *needed[i] = WT_ABSENT;
        assert_false(wt_occupancy_of(&launch, &device).known);
        *needed[i] = good;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_and_limiter_are_nvidias),
        cmocka_unit_test(share_and_waves_follow_from_the_blocks),
        cmocka_unit_test(without_a_figure_it_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
