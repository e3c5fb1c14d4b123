/* Writes a synthetic tape of any length, shaped like a GPT training run, to measure the reading side.
 *
 *     make_tape DIR KERNELS [KERNELS_PER_COMMIT]
 *
 * Its times are invented: it says how fast a tape is read, and nothing about any GPU.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "tape/builder.h"
#include "tape/layout.h"

#define SEGMENT_BYTES (32 * WT_MIB)
#define SAMPLE_PERIOD_NS (100 * WT_MS)

enum { LAYERS = 12, SHAPES = 60, KERNELS_PER_LAYER = 20, FLUSH_EVENTS = 1 << 16, THREAD = 4242 };

static const struct {
    const char *symbol;
    uint64_t block, registers, shared_bytes, typical_ns;
} families[] = {
    {"nvjet_sm90_tst_192x192_64x4_2x1_v_bz_coopB_bias_TNN", 384, 168, 213000, 90000},
    {"nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT", 384, 168, 213000, 120000},
    {"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_64x128x64_4x1x1_cga1x1x1_kernel0_0", 256, 128,
     83000, 70000},
    {"_ZN2at6native29vectorized_elementwise_kernelILi8ENS0_15CUDAFunctor_addIN3c108BFloat16EEESt5arrayIPcLm3EEEEviT0_"
     "T1_",
     128, 32, 0, 9000},
    {"_ZN2at6native29vectorized_elementwise_kernelILi8ENS0_11FillFunctorIN3c108BFloat16EEESt5arrayIPcLm1EEEEviT0_T1_",
     128, 16, 0, 2000},
    {"_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_18GeluCUDAKernelImplERNS_18TensorIteratorBaseENS0_"
     "8GeluType"
     "EENKUlvE0_clEvENKUlvE2_clEvEUlN3c108BFloat16EE_St5arrayIPcLm2EEEEviT0_T1_",
     128, 40, 0, 25000},
    {"_ZN2at6native12_GLOBAL__N_128vectorized_layer_norm_kernelIN3c108BFloat16EfLb0EEEviT0_PKT_S8_S8_PS5_S9_PS6_", 128,
     40, 24, 14000},
    {"_ZN2at6native24vectorized_gather_kernelILi16ElEEvPcS2_PT0_illllb", 96, 28, 0, 6000},
    {"_ZN5cudnn6fusion20convert_dq_to_16bitsILb1EEEvPKvPvjj", 128, 24, 0, 11000},
    {"triton_poi_fused_add_mul_0", 256, 26, 0, 4000},
    {"nvjet_sm90_tst_128x128_64x6_2x4_h_bz_NTT", 384, 168, 180000, 40000},
    {"triton_red_fused_sum_1", 512, 64, 8192, 5000},
};

struct maker {
    char directory[PATH_MAX];
    struct wt_builder builder;
    struct wt_bytes bytes;
    struct wt_segment_header header;
    FILE *segment;
    uint64_t segment_bytes;
    uint64_t shapes[SHAPES];
    uint64_t random, correlation, kernels_left;
    uint64_t start_ns, host_ns, gpu_ns, sampled_ns;
};

static void check(bool done, const char *what) {
    if (done) return;
    perror(what);
    exit(1);
}

/* Within a tenth of the typical value, either way. */
static uint64_t jitter(struct maker *maker, uint64_t typical) {
    maker->random = maker->random * UINT64_C(6364136223846793005) + 1;
    return typical - typical / 10 + (maker->random >> 33) % (typical / 5 + 1);
}

static uint64_t string(struct maker *maker, const char *text) {
    return wt_dictionary_add_string(&maker->builder.dictionary, text);
}

static void add_facts(struct maker *maker) {
    char start[24];
    snprintf(start, sizeof start, "%" PRIu64, maker->start_ns);
    const char *const labels[][2] = {
        {"role", "process"},      {"pid", "4242"},     {"host", "synthetic"},
        {"command", "make_tape"}, {"start_ns", start}, {"capture", "kernels,graph_nodes,copies,memory,calls"},
    };
    for (size_t i = 0; i < WT_COUNT(labels); i++)
        wt_builder_add(&maker->builder, WT_KIND_LABEL,
                       &(struct wt_label){string(maker, labels[i][0]), string(maker, labels[i][1])});
    wt_builder_add(&maker->builder, WT_KIND_DEVICE,
                   &(struct wt_device){0, string(maker, "Synthetic GPU"), string(maker, "GPU-0"), 9, 0, 80 * WT_GIB,
                                       50 * WT_MIB, 132, 32, 2048, 32, 65536, 228 * WT_KIB, WT_KIB, 1980000, 2619000,
                                       5120});
    for (size_t i = 0; i < SHAPES; i++) {
        const size_t family = i % WT_COUNT(families);
        const struct wt_shape shape = {string(maker, families[family].symbol),
                                       66 * (1 + i),
                                       1,
                                       1,
                                       families[family].block,
                                       1,
                                       1,
                                       0,
                                       0,
                                       0,
                                       families[family].registers,
                                       0,
                                       families[family].shared_bytes,
                                       0,
                                       WT_ABSENT};
        maker->shapes[i] = wt_dictionary_add(&maker->builder.dictionary, WT_KIND_SHAPE, &shape);
    }
}

static void open_segment(struct maker *maker) {
    if (maker->segment) check(fclose(maker->segment) == 0, maker->directory);
    struct wt_dictionary old;
    wt_builder_restart(&maker->builder, true, &old);
    wt_dictionary_deinit(&old);
    maker->header.sequence++;
    maker->segment_bytes = 0;
    char path[PATH_MAX];
    check(wt_path(path, "%s/" WT_SEGMENT_FORMAT, maker->directory, maker->header.sequence), maker->directory);
    maker->segment = fopen(path, "wbx");
    check(maker->segment, path);
    wt_segment_header_encode(&maker->header, &maker->bytes);
    add_facts(maker);
}

static void flush(struct maker *maker) {
    wt_builder_encode(&maker->builder, &maker->bytes);
    check(!maker->bytes.failed && fwrite(maker->bytes.items, maker->bytes.count, 1, maker->segment) == 1,
          maker->directory);
    maker->segment_bytes += maker->bytes.count;
    maker->header.events_before += maker->builder.events;
    wt_builder_stored(&maker->builder);
    wt_builder_clear(&maker->builder);
    wt_bytes_clear(&maker->bytes);
}

static struct wt_range open_range(struct maker *maker, uint64_t parent, const char *name) {
    const struct wt_scope scope = {parent, string(maker, name), 0};
    return (struct wt_range){
        maker->host_ns,    0, wt_dictionary_add(&maker->builder.dictionary, WT_KIND_SCOPE, &scope), THREAD,
        WT_RANGE_PUSH_POP, 0};
}

static void close_range(struct maker *maker, struct wt_range range) {
    range.duration_ns = maker->host_ns - range.start_ns;
    wt_builder_add(&maker->builder, WT_KIND_RANGE, &range);
}

static void call(struct maker *maker, uint64_t function, enum wt_category category, uint64_t scope, uint64_t ns) {
    wt_builder_add(&maker->builder, WT_KIND_CALL,
                   &(struct wt_call){maker->host_ns, ns, function, category, THREAD, maker->correlation += 3, scope, 0,
                                     0, WT_ABSENT, 0, 0, 0});
    maker->host_ns += ns + jitter(maker, 9000);
}

/* The work of the last call, which runs when both it and the GPU are ready. */
static struct wt_work run(struct maker *maker, uint64_t scope, uint64_t typical_ns) {
    const struct wt_work work = {wt_max(maker->gpu_ns + jitter(maker, 1000), maker->host_ns),
                                 jitter(maker, typical_ns),
                                 0,
                                 1,
                                 7,
                                 maker->correlation,
                                 scope,
                                 0,
                                 0};
    maker->gpu_ns = work.start_ns + work.duration_ns;
    return work;
}

static void add_pass(struct maker *maker, uint64_t step, const char *name, size_t first_shape) {
    const struct wt_range pass = open_range(maker, step, name);
    const uint64_t function = string(maker, "cuLaunchKernel");
    for (size_t layer = 0; layer < LAYERS && maker->kernels_left; layer++) {
        char title[32];
        snprintf(title, sizeof title, "layer %zu", layer);
        const struct wt_range range = open_range(maker, pass.scope, title);
        for (size_t i = 0; i < KERNELS_PER_LAYER && maker->kernels_left; i++, maker->kernels_left--) {
            const size_t shape = first_shape + (i + layer % 3 * 5) % (SHAPES / 2);
            call(maker, function, WT_CATEGORY_LAUNCH, range.scope, jitter(maker, 4000));
            const struct wt_kernel kernel = {run(maker, range.scope, families[shape % WT_COUNT(families)].typical_ns),
                                             maker->shapes[shape], 0};
            wt_builder_add(&maker->builder, WT_KIND_KERNEL, &kernel);
        }
        close_range(maker, range);
    }
    close_range(maker, pass);
}

static void add_memory(struct maker *maker, bool freed) {
    wt_builder_add(&maker->builder, WT_KIND_MEMORY,
                   &(struct wt_memory){maker->host_ns, freed, 2 * WT_GIB, UINT64_C(0x7f0000000000), WT_MEMORY_DEVICE, 0,
                                       7, maker->correlation, 0, 0, 0});
}

static void add_samples(struct maker *maker) {
    for (; maker->sampled_ns < maker->host_ns; maker->sampled_ns += SAMPLE_PERIOD_NS) {
        const uint64_t elapsed_ns = maker->sampled_ns - maker->start_ns, power_mw = jitter(maker, 640000);
        wt_builder_add(&maker->builder, WT_KIND_GPU_SAMPLE,
                       &(struct wt_gpu_sample){maker->sampled_ns, 0, jitter(maker, 88), 40, 3 * WT_GIB, power_mw,
                                               700000, jitter(maker, 60), 1980, 2619,
                                               power_mw > 700000 ? WT_THROTTLE_POWER_CAP : 0, WT_NO_GPU_ACTIVITY});
        wt_builder_add(&maker->builder, WT_KIND_HOST_SAMPLE,
                       &(struct wt_host_sample){maker->sampled_ns, elapsed_ns, WT_GIB, 2 * elapsed_ns, 16 * elapsed_ns,
                                                100 * WT_GIB});
    }
}

static void add_step(struct maker *maker) {
    const struct wt_range step = open_range(maker, 0, "step");
    add_memory(maker, false);
    maker->host_ns += jitter(maker, 2 * WT_MS);
    call(maker, string(maker, "cuMemcpyHtoDAsync"), WT_CATEGORY_COPY, step.scope, jitter(maker, 20000));
    wt_builder_add(&maker->builder, WT_KIND_COPY,
                   &(struct wt_copy){run(maker, step.scope, 45000), WT_MIB, WT_DIRECTION_TO_DEVICE, WT_MEMORY_PINNED,
                                     WT_MEMORY_DEVICE, WT_ABSENT, WT_ABSENT, 0});
    add_pass(maker, step.scope, "forward", 0);
    add_pass(maker, step.scope, "backward", SHAPES / 2);
    call(maker, string(maker, "cuStreamSynchronize"), WT_CATEGORY_SYNC, step.scope,
         maker->gpu_ns - wt_min(maker->gpu_ns, maker->host_ns));
    add_memory(maker, true);
    close_range(maker, step);
    add_samples(maker);
}

int main(int argc, char **argv) {
    static struct maker maker;
    uint64_t per_commit = WT_ABSENT;
    if (argc < 3 || argc > 4 || !wt_parse_integer(argv[2], &maker.kernels_left) ||
        (argc == 4 && !wt_parse_integer(argv[3], &per_commit))) {
        fputs("Usage: make_tape DIR KERNELS [KERNELS_PER_COMMIT]\n", stderr);
        return 2;
    }
    maker.header = (struct wt_segment_header){WT_RECORDED_VERSION, (uint32_t)wt_random_id(), wt_random_id(), 0, 0};
    maker.start_ns = maker.host_ns = maker.gpu_ns = maker.sampled_ns = wt_wall_ns();
    check(wt_path(maker.directory, "%s/" WT_STREAM_FORMAT, argv[1], maker.header.run, maker.header.stream) &&
              wt_make_directories(maker.directory),
          argv[1]);
    open_segment(&maker);
    while (maker.kernels_left) {
        add_step(&maker);
        if (maker.builder.events >= FLUSH_EVENTS ||
            maker.builder.rows[WT_KIND_KERNEL].count / sizeof(struct wt_kernel) >= per_commit)
            flush(&maker);
        if (maker.segment_bytes >= SEGMENT_BYTES) open_segment(&maker);
    }
    wt_builder_add(&maker.builder, WT_KIND_END, &(struct wt_end){maker.host_ns, WT_ENDING_EXIT, WT_ABSENT, WT_ABSENT});
    flush(&maker);
    check(fclose(maker.segment) == 0, maker.directory);
    wt_builder_deinit(&maker.builder);
    free(maker.bytes.items);
    return 0;
}
