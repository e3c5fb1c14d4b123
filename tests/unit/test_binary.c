/* The reader of binaries on damaged input, and what it says of GPUs. tests/test_inspect.py has the figures. */
#include <cuda_occupancy.h>
#include <stdlib.h>
#include <string.h>

#include "binary/gpus.h"
#include "binary/inventory.h"
#include "binary/ptx.h"
#include "fixture.h"

static uint8_t sample[1 << 15];

static size_t read_sample(const char *name) {
    char path[PATH_MAX];
    assert_true(wt_path(path, "%s/binaries/%s", TESTS_FOLDER, name));
    const ssize_t size = wt_read_file(path, (char *)sample, sizeof sample);
    assert_in_range(size, 1, sizeof sample - 2);
    return (size_t)size;
}

/* Of exactly its size, so that a sanitizer sees a read past the end. */
static uint8_t *copy_of(const uint8_t *data, size_t size) {
    uint8_t *copy = malloc(size);
    assert_non_null(copy);
    return memcpy(copy, data, size);
}

/* Empty if all of it can be read. */
static const char *complaint_about(const uint8_t *data, size_t size) {
    static char message[512];
    uint8_t *copy = copy_of(data, size);
    struct wt_binary *binary;
    struct wt_inventory inventory = {0};
    struct wt_error *error = wt_binary_open_memory("input", copy, size, &binary);
    if (!error) error = wt_inventory_init(&inventory, binary, &(struct wt_inventory_query){.entries = true});
    if (!error) error = wt_inventory_check(&inventory);
    snprintf(message, sizeof message, "%s", error ? error->message : "");
    wt_error_free(error);
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
    free(copy);
    return message;
}

static void a_cut_file_is_called_so(void **state WT_UNUSED) {
    static const char *const names[] = {"lz4.fatbin", "kernels.ar", "after.cubin"};
    /* A cubin ends in its segments, which nothing reads. */
    enum { SEGMENTS_BYTES = 400, STRIDE = 37 };
    for (size_t i = 0; i < WT_COUNT(names); i++) {
        const size_t size = read_sample(names[i]);
        assert_string_equal(complaint_about(sample, size), "");
        for (size_t cut = 9; cut < size - SEGMENTS_BYTES; cut += STRIDE)
            assert_contains(complaint_about(sample, cut), "is cut short");
    }
}

enum { CONTAINER_SIZE_AT = 8, HEADER_SIZE_AT = 20, PADDED_AT = 24, PACKED_AT = 32, UNPACKED_AT = 72 };

static void a_lying_size_is_caught(void **state WT_UNUSED) {
    static const struct {
        size_t at, width;
        uint64_t value;
        const char *complaint;
    } lies[] = {
        {4, 2, 2, "has a fatbin of version 2"},
        {CONTAINER_SIZE_AT, 8, UINT64_MAX - 8, "a fatbin is cut short"},
        {HEADER_SIZE_AT, 4, 0, "an image's header is too small"},
        {HEADER_SIZE_AT, 4, UINT32_MAX, "an image is cut short"},
        {PADDED_AT, 8, UINT64_MAX - 63, "an image is cut short"},
        {PACKED_AT, 4, 1 << 20, "a compressed image is cut short"},
        {PACKED_AT, 4, 100, "does not unpack to"},
        {UNPACKED_AT, 8, 100, "does not unpack to the 100 bytes"},
        {UNPACKED_AT, 8, 100000000, "does not unpack to the 100,000,000 bytes"},
        {UNPACKED_AT, 8, UINT64_MAX, "like a decompression bomb"},
    };
    for (size_t i = 0; i < 2 * WT_COUNT(lies); i++) {
        const size_t size = read_sample(i % 2 ? "lz4.fatbin" : "zstd.fatbin");
        memcpy(sample + lies[i / 2].at, &lies[i / 2].value, lies[i / 2].width);
        assert_contains(complaint_about(sample, size), lies[i / 2].complaint);
    }
}

static void images_that_are_a_bomb_only_together_are_refused(void **state WT_UNUSED) {
    const size_t size = read_sample("zstd.fatbin");
    memcpy(sample + UNPACKED_AT, &(uint64_t){100 * WT_MIB}, sizeof(uint64_t));
    for (size_t copy = 1; copy < 3; copy++) memcpy(sample + copy * size, sample, size);
    assert_contains(complaint_about(sample, 2 * size), "does not unpack to");
    assert_contains(complaint_about(sample, 3 * size), "like a decompression bomb");
}

static void ptx_names_only_the_kernels_that_it_defines(void **state WT_UNUSED) {
    static const char text[] =
        "// .version 1.0\n/* x */ .version 8.7\n.target sm_90a, debug\n.extern .entry other();\n"
        "// .entry comment\n.file 1 \"a .entry b\"\n.visible .entry first(\n){}\n.entry $second\n";
    struct wt_cursor rest = wt_cursor_over(text, strlen(text)), symbol;
    uint64_t version;
    struct wt_arch arch;
    assert_true(wt_ptx_header(rest, &version, &arch));
    assert_int_equal(version, 87);
    assert_string_equal(wt_arch_name(arch).text, "sm_90a");
    char names[64] = "";
    for (char *end = names; wt_ptx_next_entry(&rest, &symbol); *end++ = ' ') end = mempcpy(end, symbol.at, symbol.left);
    assert_string_equal(names, "first $second ");
}

static void gpus_are_known_by_number_and_by_model(void **state WT_UNUSED) {
    static const struct {
        const char *text;
        uint32_t cc;
    } cases[] = {{"sm_90a", 90},
                 {"8.6", 86},
                 {"12.0", 120},
                 {"h100", 90},
                 {"NVIDIA A100-SXM4-80GB", 80},
                 {"A10", 86},
                 {"Tesla T4", 75},
                 {"NVIDIA GeForce RTX 4070 Ti", 89},
                 {"RTX A4000", 86},
                 {"GB10", 121},
                 {"A1000", 0},
                 {"sm_", 0},
                 {"9", 0},
                 {"sm_99999999999", 0},
                 {"", 0}};
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        uint32_t cc;
        assert_int_equal(wt_gpu_parse(cases[i].text, &cc), cases[i].cc != 0);
        assert_int_equal(cc, cases[i].cc);
    }
}

static void a_gpu_takes_what_the_driver_would(void **state WT_UNUSED) {
    static const struct {
        struct wt_arch arch;
        uint32_t gpu;
        bool cubin, ptx;
    } cases[] = {{{80, 0}, 80, true, true},       {{80, 0}, 89, true, true},       {{86, 0}, 80, false, false},
                 {{80, 0}, 90, false, true},      {{80, 0}, 87, false, true},      {{90, 'a'}, 90, true, true},
                 {{90, 'a'}, 100, false, false},  {{100, 'a'}, 103, false, false}, {{100, 'f'}, 103, true, true},
                 {{100, 'f'}, 120, false, false}, {{103, 'f'}, 100, false, false}};
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        struct wt_image image = {.kind = WT_IMAGE_CUBIN, .arch = cases[i].arch};
        assert_int_equal(wt_gpu_takes(cases[i].gpu, &image), cases[i].cubin);
        image.kind = WT_IMAGE_PTX;
        assert_int_equal(wt_gpu_takes(cases[i].gpu, &image), cases[i].ptx);
    }
}

static void occupancy_is_nvidias(void **state WT_UNUSED) {
    static const struct {
        int cc, threads, shared_kib;
    } models[] = {{70, 2048, 96},   {75, 1024, 64},   {80, 2048, 164}, {86, 1536, 100},
                  {87, 1536, 164},  {89, 1536, 100},  {90, 2048, 228}, {100, 2048, 228},
                  {103, 2048, 228}, {110, 1536, 228}, {120, 1536, 100}};
    for (size_t round = 0; round < 3000; round++) {
        const size_t model = round % WT_COUNT(models);
        const int cc = models[model].cc;
        const size_t reserved = cc >= 80 ? WT_KIB : 0, per_sm = models[model].shared_kib * WT_KIB;
        const cudaOccDeviceProp device = {cc / 10,     cc % 10, 1024, models[model].threads, 65536,   65536, 32,
                                          48 * WT_KIB, per_sm,  1,    per_sm - reserved,     reserved};
        const struct wt_launch_plan plan = {1 + random_below(round % 2 ? 64 : 1024),
                                            round % 5 ? 0 : random_below(per_sm), 0};
        const cudaOccFuncAttributes function = {.maxThreadsPerBlock = 1024,
                                                .numRegs = 8 + (int)random_below(round % 3 ? 32 : 248),
                                                .sharedSizeBytes = random_below(round % 4 ? 2048 : 48 * WT_KIB),
                                                .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                                .maxDynamicSharedSizeBytes = plan.dynamic_shared_bytes,
                                                .numBlockBarriers = (int)random_below(17)};
        cudaOccResult theirs = {0};
        cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &device, &function,
                                                &(cudaOccDeviceState){.carveoutConfig = -1}, (int)plan.block_threads,
                                                plan.dynamic_shared_bytes);
        const struct wt_image image = {.kind = WT_IMAGE_CUBIN, .arch.cc = cc};
        const struct wt_listed_kernel kernel = {
            .image = &image,
            .arch = image.arch,
            .resources = {.registers = function.numRegs,
                          .barriers = function.numBlockBarriers,
                          .shared_bytes = function.sharedSizeBytes + (cc >= 90 ? reserved : 0)}};
        const struct wt_planned_occupancy ours = wt_planned_occupancy_of(&kernel, &plan);
        assert_int_equal(ours.occupancy.blocks_per_sm, theirs.activeBlocksPerMultiprocessor);
        assert_int_equal(ours.obstacle != NULL, !theirs.activeBlocksPerMultiprocessor);
        if (ours.by_barriers) assert_true(theirs.limitingFactors & OCC_LIMIT_BARRIERS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_file_is_called_so),
        cmocka_unit_test(a_lying_size_is_caught),
        cmocka_unit_test(images_that_are_a_bomb_only_together_are_refused),
        cmocka_unit_test(ptx_names_only_the_kernels_that_it_defines),
        cmocka_unit_test(gpus_are_known_by_number_and_by_model),
        cmocka_unit_test(a_gpu_takes_what_the_driver_would),
        cmocka_unit_test(occupancy_is_nvidias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
