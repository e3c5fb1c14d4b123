/* Profiles of rows that are built here. test_profile_findings.py reads those of a real GPU. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "binary/source_text.h"
#include "config/metrics.h"
#include "findings_scenes.h"
#include "profile/profile.h"
#include "tape/files.h"

enum { CUBIN = 7 };

struct value {
    const char *key;
    double value;
};

#define VALUES(...) ((const struct value[]){__VA_ARGS__, {0}})
/* A launch of 1 ms on a GPU of 1 GHz, 4 TB/s and 2^15 FMAs a cycle. */
#define GPU                                                                                                            \
    {"duration_ns", 1e6}, {"sm_clock_hz", 1e9}, {"dram_peak_bytes_per_s", 4e12}, { "fp32_peak_fma_per_cycle", 32768 }
#define LOADS(sm, memory, dram, tensor)                                                                                \
    {"sm_throughput_percent", sm}, {"memory_throughput_percent", memory}, {"dram_throughput_percent", dram}, {         \
        "tensor_active_percent", tensor                                                                                \
    }

static struct scene begin_profile(struct fixture *f, uint64_t pid, const char *engines) {
    struct scene s = begin_scene(f, pid);
    add_label(f, "engines", engines);
    add_label(f, "cache", "warm");
    add_label(f, "clocks", "untouched");
    return s;
}

static void add_values(struct scene *s, uint64_t number, const struct value *values) {
    for (; values && values->key; values++) {
        const struct wt_known_metric *known = wt_known_metric_find(values->key);
        uint64_t bits;
        memcpy(&bits, &values->value, sizeof bits);
        ADD(s->f, METRIC, wt_metric_value, s->host_ns, number, string(s->f, known ? known->name : values->key), bits);
    }
}

/* Launches the kernel, and holds the job for 0.7 s inside that call. Gives the measurement's number. */
static uint64_t measure(struct scene *s, const char *name, const struct value *values) {
    const uint64_t held_ns = 700 * WT_MS, start_ns = s->host_ns + CALL_NS, number = s->f->correlation + 1;
    ADD(s->f, KERNEL, wt_kernel, run_work(s, start_ns, WT_MS, number), .shape = shape(s->f, name));
    call(s, "cuLaunchKernel", WT_CATEGORY_LAUNCH, CALL_NS + held_ns);
    add_values(s, number, values);
    ADD(s->f, MEASUREMENT, wt_measurement, start_ns, held_ns, number, 0, number, 1, s->scope, shape(s->f, name), 0,
        WT_METHOD_REPLAY, .passes = 16);
    return number;
}

static void sample(struct scene *s, uint64_t number, uint64_t file, const char *name, uint64_t offset,
                   const char *reason, uint64_t samples) {
    ADD(s->f, PC_SAMPLE, wt_pc_sample, s->host_ns, 0, number, file, string(s->f, name), offset, string(s->f, reason),
        samples, samples / 2);
}

static const struct wt_profile *profile_of(struct fixture *f, const struct wt_filter *filter) {
    report_of(f, filter);
    assert_null(wt_profile_attach(f->tape, f->report));
    assert_non_null(f->report->profile);
    return f->report->profile;
}

static const struct wt_profile_kernel *kernel_named(const struct wt_profile *profile, const char *name) {
    for (size_t i = 0; i < profile->kernels.count; i++)
        if (strcmp(profile->kernels.items[i].name, name) == 0) return &profile->kernels.items[i];
    fail_msg("no kernel %s", name);
    return NULL;
}

static void step_with_a_measurement(struct scene *s, int step) {
    for (int i = 0; i < 4; i++) launch(s, "work", WT_MS);
    synchronize(s);
    if (step % 6 == 5) measure(s, "work", VALUES(GPU, LOADS(20, 90, 90, 0)));
    ADD(s->f, MARK, wt_mark, s->host_ns, .domain = string(s->f, WT_STEP_DOMAIN));
}

static void the_time_of_measuring_is_not_the_programs(void **state) {
    struct scene s = begin_profile(*state, 10, "counters");
    run_steps(&s, step_with_a_measurement);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "");
    assert_int_equal(report->held_ns, 2100 * WT_MS);
    assert_true(report->time.idle_ns < WT_MS && report->idle_gaps->duration_ns < WT_MS);
    assert_true(report->host_ns[WT_CATEGORY_LAUNCH] < WT_MS);
    assert_near(report->scopes.items->cpu_ns, 80 * WT_MS);
    assert_int_equal(report->steps.items->count, STEPS - 1 - 3);
    assert_near(report->steps.items->max_ns, 4 * WT_MS);
    assert_int_equal(profile_of(s.f, NULL)->measured_ns, report_of(s.f, NULL)->totals.kernel_time_ns);
    profile_of(s.f, NULL);
    assert_contains(page(state), "Measuring held the job up for 2.10 s");
}

static void later_passes_give_counters_and_no_times(void **state) {
    struct scene s = begin_profile(*state, 10, "none");
    launch(&s, "work", 3 * WT_MS);
    end_scene(&s);
    s = begin_profile(*state, 11, "counters,pm");
    add_label(s.f, "pass", "2");
    add_label(s.f, "timing", "no");
    measure(&s, "work", VALUES(GPU, LOADS(20, 90, 90, 0), {"lts__t_requests.sum", 12345}));
    ADD(s.f, GPU_SAMPLE, wt_gpu_sample, s.host_ns, .utilization_percent = 99);
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    const struct wt_report *report = s.f->report;
    assert_int_equal(report->totals.kernels, 1);
    assert_int_equal(report->totals.launches, 1);
    assert_int_equal(report->time.span_ns, 3 * WT_MS);
    assert_int_equal(report->held_ns, 0);
    for (size_t i = 0; i < report->devices.count; i++) assert_int_equal(report->devices.items[i].telemetry.samples, 0);
    assert_int_equal(profile->kernels.items->total_ns, 3 * WT_MS);
    assert_string_equal(profile->kernels.items->bottleneck.sentence, "Bound by DRAM bandwidth, at 90% of peak.");
    assert_contains(page(state), "times from the first of 2 runs");
    assert_contains(page(state), "12,345  kernel 1  lts__t_requests.sum");
    assert_contains(page(state), "The pm engine took no samples");
    assert_contains(json_of(s.f), "\"untimed\": true");
}

static void samples_add_up_by_cubin_and_a_replays_stay_apart(void **state) {
    struct scene s = begin_profile(*state, 10, "pc,counters");
    const uint64_t number = measure(&s, "short", VALUES(GPU, LOADS(10, 20, 5, 0)));
    sample(&s, number, CUBIN, "short", 0x20, "long_scoreboard", 5000);
    sample(&s, 0, CUBIN, "short", 0x20, "wait", 3);
    launch(&s, "twin", 10 * WT_MS);
    for (int i = 0; i < 2; i++) sample(&s, 0, CUBIN, "twin", 0x40, "barrier", 450);
    sample(&s, 0, CUBIN, "twin", 0x10, "selected", 100);
    sample(&s, 0, CUBIN + 1, "twin", 0x40, "wait", 30);
    launch(&s, "ncclDevKernel_AllReduce", 20 * WT_MS);
    sample(&s, 0, CUBIN, "ncclDevKernel_AllReduce", 0x40, "barrier", 9000);
    ADD(s.f, MEASUREMENT, wt_measurement, s.host_ns, 0, 99, .shape = shape(s.f, "ncclDevKernel_AllReduce"),
        .reason = string(s.f, "it communicates"));
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    assert_int_equal(profile->kernels.count, 4);
    assert_int_equal(profile->measured_ns, WT_MS);
    assert_int_equal(profile->sampled_ns, 31 * WT_MS);

    const struct wt_profile_kernel *kernel = kernel_named(profile, "short");
    assert_true(kernel->code->dense && kernel->samples == 3 && kernel->code->stalls.samples == 5000);
    assert_int_equal(kernel->bottleneck.bound, WT_BOUND_LATENCY);
    assert_contains(kernel->bottleneck.sentence, "100% of samples wait for a load");

    kernel = kernel_named(profile, "twin");
    assert_int_equal(kernel->total_ns, WT_ABSENT);
    assert_int_equal(kernel->code->instructions.count, 2);
    assert_int_equal(kernel->code->instructions.items[1].stalls.not_issued, 450);
    assert_string_equal(wt_kernel_faults(kernel)->items->rule, "barrier_waits");

    kernel = kernel_named(profile, "ncclDevKernel_AllReduce");
    assert_int_equal(wt_kernel_faults(kernel)->count, 0);
    assert_contains(kernel->no_counters, "because it communicates");

    struct wt_filter filter = WT_NO_FILTER;
    filter.name = "twin";
    assert_int_equal(profile_of(s.f, &filter)->kernels.count, 2);
    assert_null(wt_profile_detail(s.f->report->profile, 1));
    assert_contains(page(state), "the kernel's cubin is not on the tape");
    assert_contains(json_of(s.f), "\"offset\": 64, \"samples\": 900");
}

#define STRIDED                                                                                                        \
    {"load_requests", 1e7}, {"load_sectors", 3.2e8}, {"load_efficiency_percent", 12.5}, {"store_requests", 0},         \
        {"store_sectors", 0}, {                                                                                        \
        "store_efficiency_percent", 0                                                                                  \
    }
#define PRODUCT                                                                                                        \
    {"fp32_fma", 2.4e10}, {"fp32_add", 0}, {"fp32_mul", 1e6}, {"instructions", 1e9}, {"dram_read_bytes", 1e8},         \
        {"dram_written_bytes", 2e7}, {"tensor_tf32_peak_per_cycle", 524288}, {                                         \
        "load_requests", 1e6                                                                                           \
    }

static void counters_alone_find_faults_that_matter_and_can_be_mended(void **state) {
    struct scene s = begin_profile(*state, 10, "counters");
    measure(&s, "gather", VALUES(GPU, LOADS(5, 90, 30, 0), STRIDED));
    measure(&s, "at::native::elementwise_kernel", VALUES(GPU, LOADS(5, 80, 30, 0), STRIDED));
    measure(&s, "tile", VALUES(GPU, LOADS(5, 98, 1, 0), {"bank_conflicts", 9.3e7}, {"shared_wavefronts", 9.6e7}));
    measure(&s, "cudnn_tile", VALUES(GPU, LOADS(5, 98, 1, 0), {"bank_conflicts", 9.3e7}, {"shared_wavefronts", 9.6e7}));
    measure(&s, "rare_conflicts",
            VALUES(GPU, LOADS(5, 90, 90, 0), {"bank_conflicts", 9e5}, {"shared_wavefronts", 1e6}));
    measure(&s, "broadcast",
            VALUES(GPU, LOADS(5, 90, 1, 0), {"load_requests", 1e8}, {"load_sectors", 1e8},
                   {"load_efficiency_percent", 12.5}, {"store_requests", 0}, {"store_sectors", 0}));
    measure(&s, "sm90_xmma_gemm_f32", VALUES(GPU, LOADS(80, 40, 3, 0), PRODUCT, {"shared_wavefronts", 5e7}));
    measure(&s, "polynomial", VALUES(GPU, LOADS(80, 4, 3, 0), PRODUCT, {"shared_wavefronts", 0}));
    const uint64_t number = measure(&s, "own_product", VALUES(GPU, LOADS(50, 30, 9, 45), {"occupancy_percent", 12}));
    sample(&s, number, CUBIN, "own_product", 0x20, "barrier", 5000);
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    const struct wt_report_finding *found =
        expect_rules(s.f->report, "uncoalesced_access idle_tensor_cores bank_conflicts uncoalesced_access ");
    assert_contains(found[1].remedy, "Allow TF32");
    assert_contains(found[0].message, "8 times");
    assert_contains(found[0].evidence[2], "The line is unknown");
    assert_string_equal(found[2].kernel, "tile");
    assert_contains(found[3].remedy, "contiguous tensors");

    const struct wt_profile_measurement *gather = kernel_named(profile, "gather")->measurements.items;
    assert_true(wt_profile_value(gather, "load_sectors_per_request") == 32);
    assert_true(isnan(wt_profile_value(gather, "store_efficiency_percent")) && !gather->roofline.type);
    const struct wt_roofline *line = &kernel_named(profile, "polynomial")->measurements.items->roofline;
    assert_string_equal(line->type, "fp32");
    assert_float_equal(line->intensity, 400, 0.1);
    assert_float_equal(line->roof_operations_per_s / 1e12, 65.536, 0.001);
    assert_contains(page(state), "48 Top/s  65.5 Top/s      73%  arithmetic  polynomial");

    s = begin_profile(*state, 11, "counters");
    launch(&s, "much_longer", WT_SECOND);
    end_scene(&s);
    assert_int_equal(wt_kernel_faults(kernel_named(profile_of(s.f, NULL), "gather"))->count, 1);
    expect_rules(s.f->report, "");
}

static void scopes_have_counters_of_their_own_and_of_their_launches(void **state) {
    struct scene s = begin_profile(*state, 10, "counters,scopes");
    const struct wt_range step = enter(&s, "step"), forward = enter(&s, "forward");
    measure(&s, "inner", VALUES(GPU, LOADS(70, 20, 10, 68)));
    leave(&s, forward);
    add_values(&s, 50, VALUES({"duration_ns", 5e6}, {"dram_throughput_percent", 75}, {"ipc", 1.5}));
    ADD(s.f, MEASUREMENT, wt_measurement, s.host_ns, WT_MS, 50, .scope = s.scope, .method = WT_METHOD_SCOPE,
        .passes = 1);
    leave(&s, step);
    measure(&s, "outer", VALUES(GPU, LOADS(70, 20, 10, 0)));
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    assert_int_equal(profile->scopes.items->bottleneck.bound, WT_BOUND_DRAM);
    assert_int_equal(kernel_named(profile, "inner")->bottleneck.bound, WT_BOUND_TENSOR);
    assert_int_equal(kernel_named(profile, "outer")->bottleneck.bound, WT_BOUND_COMPUTE);
    assert_contains(page(state), "all  5.00 ms    -       -   75%       -  1.5  step\n");
    assert_contains(json_of(s.f), "\"path\": [\"step\", \"forward\"]");
    struct wt_filter filter = WT_NO_FILTER;
    filter.scope = "forward";
    profile = profile_of(s.f, &filter);
    assert_true(profile->kernels.count == 1 && !profile->scopes.count);
}

#define TENSOR_PRODUCT                                                                                                 \
    {"tensor_bf16_operations", 4e11}, {"tensor_bf16_peak_per_cycle", 1e6}, {"dram_read_bytes", 1e8}, {                 \
        "dram_written_bytes", 0                                                                                        \
    }

static void a_roofline_needs_equal_passes_and_has_the_dense_peak(void **state) {
    struct scene s = begin_profile(*state, 10, "counters");
    measure(&s, "dense", VALUES(GPU, LOADS(80, 40, 3, 80), TENSOR_PRODUCT));
    launch(&s, "persistent", WT_MS);
    add_values(&s, 50, VALUES(GPU, LOADS(259, 202, 29, 259), TENSOR_PRODUCT));
    ADD(s.f, INSTRUCTION, wt_instruction_counts, s.host_ns, 50, CUBIN, string(s.f, "persistent"), .executions = 1);
    ADD(s.f, MEASUREMENT, wt_measurement, s.host_ns, WT_MS, 50, .shape = shape(s.f, "persistent"),
        .method = WT_METHOD_LAUNCHES, .passes = 16);
    add_values(&s, 51, VALUES(GPU, LOADS(259, 202, 29, 259)));
    ADD(s.f, MEASUREMENT, wt_measurement, s.host_ns, WT_MS, 51, .range = string(s.f, "step"), .method = WT_METHOD_SCOPE,
        .passes = 2);
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    assert_true(kernel_named(profile, "dense")->measurements.items->roofline.roof_operations_per_s == 5e14);
    assert_null(kernel_named(profile, "persistent")->measurements.items->roofline.type);
    assert_int_equal(profile->measured_ns, WT_MS);
    assert_contains(kernel_named(profile, "persistent")->no_counters, "did different work");
    assert_contains(page(state), "A measurement of step has no counters");
    assert_contains(json_of(s.f), "\"unequal_passes\": true");
    assert_lacks(json_of(s.f), "\": 259");
}

/* The first attempt has nothing, and the second only the sass engine's counts. */
static void a_good_measurement_outranks_earlier_attempts(void **state) {
    struct scene s = begin_profile(*state, 10, "counters,sass");
    ADD(s.f, INSTRUCTION, wt_instruction_counts, s.host_ns, 51, CUBIN, string(s.f, "late"), .executions = 1);
    for (uint64_t number = 50; number <= 51; number++)
        ADD(s.f, MEASUREMENT, wt_measurement, s.host_ns, 0, number, .shape = shape(s.f, "late"),
            .reason = string(s.f, "it prints"));
    measure(&s, "late", VALUES(GPU, LOADS(20, 90, 90, 0), {"local_loads", 1e8}, {"local_stores", 1e8}));
    end_scene(&s);
    const struct wt_profile_kernel *kernel = kernel_named(profile_of(s.f, NULL), "late");
    assert_int_equal(kernel->measurements.count, 2);
    assert_int_equal(kernel->bottleneck.bound, WT_BOUND_DRAM);
    assert_null(kernel->no_counters);
    /* Nothing says what part of its traffic is local. */
    assert_int_equal(wt_kernel_faults(kernel)->count, 0);
}

/* Copies the cubin of slow_kernels.cu from its stored profile, and gives its id. */
static uint64_t add_planted_cubin(struct scene *s, struct wt_lines *lines) {
    struct wt_tape *tape;
    struct wt_stored stored;
    struct wt_bytes cubin = {0}, text = {0};
    assert_null(wt_tape_open(TESTS_FOLDER "/recorded/profile-planted", &tape));
    assert_null(wt_stored_init(&stored, tape));
    assert_null(wt_stored_load(&stored, stored.files.items, &cubin));
    assert_null(wt_lines_parse(lines, cubin.items, cubin.count));
    const uint64_t id = wt_file_id(cubin.items, cubin.count);
    for (size_t offset = 0; offset < cubin.count; offset += WT_FILE_PART_BYTES) {
        assert_true(wt_file_part_encode(cubin.items, cubin.count, offset, &text));
        ADD(s->f, FILE_PART, wt_file_part, s->host_ns, id, WT_FILE_CUBIN, 0, cubin.count, offset,
            string(s->f, (char *)text.items));
    }
    free(cubin.items);
    free(text.items);
    wt_stored_deinit(&stored);
    wt_tape_close(tape);
    return id;
}

static uint64_t marked_line(const char *rule) {
    struct wt_source_text source = {0};
    assert_null(wt_source_text_load(&source, NULL,
                                    &(struct wt_line_file){.path = TESTS_FOLDER "/gpu/programs/slow_kernels.cu"}));
    uint64_t line = 1;
    while (!strstr(wt_source_text_line(&source, line), rule)) line++;
    wt_source_text_deinit(&source);
    return line;
}

/* The kernel's EXIT is at 0xf0, and its section ends at 0x200. */
static void samples_beyond_the_code_are_foreign_and_those_at_exit_are_not(void **state) {
    static const char symbol[] = "_Z7stridedILb0EEvPKjPj";
    struct scene s = begin_profile(*state, 10, "pc");
    struct wt_lines lines = {0};
    const uint64_t cubin = add_planted_cubin(&s, &lines);
    wt_lines_deinit(&lines);
    launch(&s, symbol, WT_MS);
    sample(&s, 0, cubin, symbol, 0xe0, "long_scoreboard", 40);
    sample(&s, 0, cubin, symbol, 0x100, "drain", 60);
    sample(&s, 0, cubin, symbol, 0x200, "barrier", 900);
    ADD(s.f, SAMPLING, wt_sampling, s.host_ns, WT_MS, 0, string(s.f, "pc"), 0, 32768, 1000, 0, 5);
    end_scene(&s);
    const struct wt_profile *profile = profile_of(s.f, NULL);
    assert_true(profile->samples == 100 && profile->foreign_samples == 905 && profile->kernels.items->samples == 100);
    assert_string_equal(profile->kernels.items->bottleneck.sentence,
                        "60% of samples wait for stores to finish at exit.");
}

#define M UINT64_C(1000000)

/* The other lines run more often, and waste a little too. */
static void counts_blame_the_line_that_wastes_most(void **state) {
    static const struct {
        const char *symbol, *rule;
        struct wt_counts guilty, others;
    } cases[] = {
        {"_Z7stridedILb0EEvPKjPj",
         "uncoalesced_access",
         {M, 32 * M, 0, 32 * M, 4 * M, 0, 0, 0, 0},
         {2 * M, 64 * M, 0, M, M - 1, 0, 0, 0, 0}},
        {"_Z7columnsILb0EEvPKjPjj",
         "bank_conflicts",
         {M, 32 * M, 0, 0, 0, 9 * M, M, 0, 0},
         {2 * M, 64 * M, 0, 0, 0, 9, 8, 0, 0}},
        {"_Z7crowdedPKjPjj",
         "register_spills",
         {M, 32 * M, 0, 0, 0, 0, 0, 4 * M, 0},
         {9 * M, 288 * M, 0, 0, 0, 0, 0, 9, 0}},
        {"_Z6forkedPKjPjj", "divergence", {M, 32 * M, 0, 0, 0, 0, 0, 0, M}, {9 * M, 72 * M, 0, 0, 0, 0, 0, 0, 9}},
    };
    struct scene s = begin_profile(*state, 10, "counters,sass");
    struct wt_lines lines = {0};
    const uint64_t cubin = add_planted_cubin(&s, &lines);
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        const uint64_t number = measure(&s, cases[i].symbol, VALUES(GPU, LOADS(80, 80, 10, 0))),
                       guilty = marked_line(cases[i].rule);
        const struct wt_line *line;
        for (uint64_t offset = 0; (line = wt_lines_find(&lines, cases[i].symbol, offset)); offset += 16) {
            struct wt_instruction_counts row = {s.host_ns, number, cubin, string(s.f, cases[i].symbol),
                                                .offset = offset};
            memcpy((uint64_t *)&row + 5, line->line == guilty ? &cases[i].guilty : &cases[i].others,
                   sizeof cases[i].guilty);
            wt_builder_add(&s.f->builder, WT_KIND_INSTRUCTION, &row);
        }
    }
    wt_lines_deinit(&lines);
    end_scene(&s);
    profile_of(s.f, NULL);
    const struct wt_report_findings *findings = &s.f->report->findings;
    assert_int_equal(findings->list.count, WT_COUNT(cases));
    for (size_t i = 0; i < findings->list.count; i++)
        assert_int_equal(findings->list.items[i].place.line, marked_line(findings->list.items[i].rule));
    assert_null(wt_profile_detail(s.f->report->profile, 0));
    static const char *const wastes[] = {"8x sectors", "9-way banks", "  local  ", "8/32 threads"};
    for (size_t i = 0; i < WT_COUNT(wastes); i++) assert_contains(page(state), wastes[i]);
}

static void absurd_rows_make_a_page_that_fits(void **state) {
    static const double reals[] = {0, -1, 1, 50, 1e-300, 1e300, NAN, INFINITY};
    static const uint64_t counts[] = {0, 1, 1000, INT64_MAX, WT_ABSENT - 1, WT_ABSENT};
    struct scene s = begin_profile(*state, 10, "all");
    for (int i = 0; i < 60; i++) {
        char name[16];
        snprintf(name, sizeof name, "k\033[%d", i % 40);
        const uint64_t number = measure(&s, name, NULL);
        for (const struct wt_known_metric *metric = wt_known_metrics; metric->key; metric++)
            add_values(&s, number, VALUES({metric->key, reals[random_below(WT_COUNT(reals))]}));
        for (int j = 0; j < 3; j++) {
            uint64_t row[sizeof(struct wt_instruction_counts) / sizeof(uint64_t)] = {s.host_ns, number, CUBIN,
                                                                                     string(s.f, name)};
            for (size_t k = 4; k < WT_COUNT(row); k++) row[k] = counts[random_below(WT_COUNT(counts))];
            wt_builder_add(&s.f->builder, WT_KIND_INSTRUCTION, row);
            sample(&s, j ? number : 0, CUBIN, name, row[4], "barrier", row[5]);
        }
    }
    end_scene(&s);
    profile_of(s.f, NULL);
    for (int detailed = 0; detailed <= 1; detailed++) {
        if (detailed) assert_null(wt_profile_detail(s.f->report->profile, SIZE_MAX));
        const char *text = page_of(s.f, (struct wt_page_options){40, SIZE_MAX, false});
        assert_lacks(text, "\033");
        for (size_t width = 0; *text; text++)
            assert_true((width = *text == '\n' ? 0 : width + ((*text & 0xc0) != 0x80)) <= 40);
        assert_lacks(json_of(s.f), ": nan");
        assert_lacks(json_of(s.f), ": inf");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(the_time_of_measuring_is_not_the_programs),
        TAPE_TEST(later_passes_give_counters_and_no_times),
        TAPE_TEST(samples_add_up_by_cubin_and_a_replays_stay_apart),
        TAPE_TEST(counters_alone_find_faults_that_matter_and_can_be_mended),
        TAPE_TEST(scopes_have_counters_of_their_own_and_of_their_launches),
        TAPE_TEST(a_roofline_needs_equal_passes_and_has_the_dense_peak),
        TAPE_TEST(a_good_measurement_outranks_earlier_attempts),
        TAPE_TEST(samples_beyond_the_code_are_foreign_and_those_at_exit_are_not),
        TAPE_TEST(counts_blame_the_line_that_wastes_most),
        TAPE_TEST(absurd_rows_make_a_page_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
