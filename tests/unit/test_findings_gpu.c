/* The findings about kernels, memory, clocks, steps and ranks: each planted, and absent from a healthy twin. */
#include "analysis/digest.h"
#include "findings_scenes.h"

static uint64_t shape_of(struct scene *s, const char *name, uint64_t grid, uint64_t block, uint64_t registers,
                         uint64_t shared_bytes, uint64_t local_bytes) {
    const struct wt_shape row = {string(s->f, name),
                                 grid,
                                 1,
                                 1,
                                 block,
                                 1,
                                 1,
                                 .registers = registers,
                                 .dynamic_shared_bytes = shared_bytes,
                                 .local_bytes = local_bytes,
                                 .carveout_bytes = WT_ABSENT};
    return wt_dictionary_add(&s->f->builder.dictionary, WT_KIND_SHAPE, &row);
}

static void repeat(struct scene *s, uint64_t id, int times) {
    for (int i = 0; i < times; i++) launch_shape(s, id, WT_MS);
}

/* ---- Kernels ---- */

static void a_small_grid_is_found(void **state) {
    struct scene s = begin_scene(*state, 10);
    repeat(&s, shape_of(&s, "reduce", 33, 256, 32, 0, 0), 20);
    repeat(&s, shape_of(&s, "reduce", 132, 256, 32, 0, 0), 20);
    const struct wt_report_finding *finding = expect_rules(judge(&s), "small_grid ");
    assert_string_equal(finding->kernel, "reduce");
    assert_contains(finding->message, "33 blocks for 132 SMs");
    assert_int_equal(finding->at_stake_ns, 15 * WT_MS);
    assert_true(finding->estimate);
}

static void a_small_grid_beside_other_work_is_healthy(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++) {
        launch_shape(&s, shape_of(&s, "side", 2, 256, 32, 0, 0), WT_MS);
        s.gpu_ns -= WT_MS;
        launch(&s, "main", WT_MS);
    }
    expect_rules(judge(&s), "");
}

static void low_occupancy_is_found_with_its_limiter(void **state) {
    struct scene s = begin_scene(*state, 10);
    repeat(&s, shape_of(&s, "stencil", 4096, 128, 32, 100 * WT_KIB, 0), 20);
    repeat(&s, shape_of(&s, "unrolled", 4096, 256, 255, 0, 0), 10);
    const struct wt_report_finding *findings = expect_rules(judge(&s), "low_occupancy low_occupancy ");
    assert_contains(findings[0].message, "12%, because of its shared memory");
    assert_contains(findings[1].remedy, "fewer registers");
}

static void registers_and_shared_memory_excuse_only_a_matrix_product(void **state) {
    struct scene s = begin_scene(*state, 10);
    repeat(&s, shape_of(&s, "stencil", 4096, 128, 168, 100 * WT_KIB, 0), 20);
    expect_rules(judge(&s), "low_occupancy ");
}

static void tiled_matrix_products_are_not_blamed(void **state) {
    struct scene s = begin_scene(*state, 10);
    repeat(&s, shape_of(&s, "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT", 528, 384, 168, 213000, 128), 20);
    repeat(&s, shape_of(&s, "my_matmul", 4096, 384, 168, 213000, 0), 20);
    repeat(&s, shape_of(&s, "one_block_an_sm", 132, 256, 255, 0, 0), 20);
    expect_rules(judge(&s), "");
}

static void local_memory_is_blamed_on_the_variant_that_uses_it(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++) {
        repeat(&s, shape_of(&s, "fused", 4096, 256, 40, 0, 16), 2);
        repeat(&s, shape_of(&s, "fused", 4096, 256, 32, 0, 512), 1);
    }
    const struct wt_report *report = judge(&s);
    const struct wt_report_finding *finding = expect_rules(report, "local_memory ");
    assert_int_equal(finding->variant, 2);
    assert_int_equal(finding->at_stake_ns, STEPS * WT_MS / 4);
    assert_int_equal(report->kernels.count, 1);
    assert_int_equal(report->processes.items->warm_up.autotuned_kernels, 0);
    assert_contains(json_of(*state), "\"variants\": 2");
    assert_contains(page(state), "2 of 2  20.0 ms     20  1.00 ms      256    32  512 B  fused");
}

static void an_autotuners_trials_are_set_apart(void **state) {
    struct scene s = begin_scene(*state, 10);
    const uint64_t variants[] = {shape_of(&s, "tuned", 2, 64, 20, 0, 0), shape_of(&s, "tuned", 4096, 128, 32, 0, 0),
                                 shape_of(&s, "tuned", 4096, 256, 64, 0, 512)};
    for (size_t i = 0; i < WT_COUNT(variants); i++) {
        s.host_ns += 200 * WT_MS;
        for (int trial = 0; trial < 100; trial++, s.host_ns += 300 * US) {
            launch_shape(&s, variants[i], WT_MS);
            synchronize(&s);
        }
    }
    repeat(&s, variants[1], 200);
    const struct wt_report *report = judge(&s);
    expect_rules(report, "");
    assert_int_equal(report->processes.items->warm_up.autotuned_kernels, 1);
    const struct wt_report_shape *shapes = report->kernels.items->shapes.items;
    assert_true(!shapes[0].trial && shapes[1].trial && shapes[2].trial);
    assert_contains(page(state), "the autotuning of 1 kernel");
}

/* ---- Throttling and leaks ---- */

static void run_at_clock(struct scene *s, uint64_t id, uint64_t mhz, uint64_t throttle) {
    repeat(s, id, 1000);
    for (uint64_t i = 0; i < 10; i++)
        ADD(s->f, GPU_SAMPLE, wt_gpu_sample, T0 + i * 100 * WT_MS, 0, 100, .sm_clock_mhz = i < 5 ? 1980 : mhz,
            .throttle = i < 5 ? 0 : throttle);
}

static const struct wt_report *run_at(void **state, uint64_t mhz, uint64_t throttle) {
    struct scene s = begin_scene(*state, 10);
    run_at_clock(&s, shape(s.f, "work"), mhz, throttle);
    return judge(&s);
}

static void throttling_counts_no_time_twice(void **state) {
    struct scene s = begin_scene(*state, 10);
    run_at_clock(&s, shape_of(&s, "reduce", 33, 256, 32, 0, 0), 990, WT_THROTTLE_THERMAL);
    assert_int_equal(expect_rules(judge(&s), "small_grid throttling ")[1].at_stake_ns, 250 * WT_MS / 4);
}

static void throttling_is_found(void **state) {
    const struct wt_report_finding *finding = expect_rules(run_at(state, 990, WT_THROTTLE_THERMAL), "throttling ");
    assert_contains(finding->message, "heat");
    assert_int_equal(finding->at_stake_ns, 250 * WT_MS);
}

static void a_cap_that_hardly_bites_is_healthy(void **state) {
    expect_rules(run_at(state, 1950, WT_THROTTLE_POWER_CAP), "");
}

static void a_chosen_clock_is_healthy(void **state) { expect_rules(run_at(state, 990, WT_THROTTLE_CLOCK_SETTING), ""); }

static void hold(struct scene *s, int block, bool freed) {
    ADD(s->f, MEMORY, wt_memory, s->host_ns, freed, 2 * WT_MIB, 4096 * (1 + (uint64_t)block), WT_MEMORY_DEVICE,
        .scope = s->scope);
}

static void leaking(struct scene *s, int step) {
    launch(s, "work", 2 * WT_MS);
    hold(s, step, false);
    synchronize(s);
}

static void a_leak_is_found(void **state) {
    const struct wt_report_finding *finding = expect_rules(play(state, leaking), "memory_leak ");
    assert_in_range(finding->bytes, (STEPS - 1) * 2 * WT_MIB, STEPS * 2 * WT_MIB);
    assert_int_equal(finding->at_stake_ns, WT_ABSENT);
    assert_string_equal(finding->scope, "step");
}

static void what_all_ranks_suffer_is_one_finding(void **state) {
    struct scene s;
    for (uint64_t pid = 10; pid < 13; pid++) {
        if (pid > 10) end_scene(&s);
        s = begin_scene(*state, pid);
        run_at_clock(&s, shape(s.f, "work"), 990, WT_THROTTLE_POWER_CAP);
        for (int i = 0; i < STEPS; i++, s.host_ns += 50 * WT_MS) hold(&s, i, false);
    }
    const struct wt_report_finding *findings = expect_rules(judge(&s), "throttling memory_leak ");
    assert_string_equal(findings[0].message, "3 GPUs are throttled by the power cap.");
    assert_contains(page(state), "It grows there in 3 processes");
}

static void leaking_here_and_there(struct scene *s, int step) {
    const struct wt_range range = enter(s, (const char *[]){"forward", "backward", "update"}[step % 3]);
    leaking(s, step);
    leave(s, range);
}

static void a_leak_without_one_place_is_found(void **state) {
    assert_null(expect_rules(play(state, leaking_here_and_there), "memory_leak ")->scope);
    assert_contains(page(state), "from several places");
}

static void filling_a_cache(struct scene *s, int step) {
    leaking(s, step);
    if (step >= 10) hold(s, step, true);
}

static void a_cache_that_stops_growing_is_healthy(void **state) { expect_rules(play(state, filling_a_cache), ""); }

/* ---- Steps ---- */

static void checkpointing(struct scene *s, int step) {
    if (step == 12) occupy_host(s, "checkpoint", 50 * WT_MS);
    launch(s, "work", 10 * WT_MS);
    synchronize(s);
}

static void an_outlier_names_the_hosts_scope(void **state) {
    const struct wt_report_finding *finding = expect_rules(play(state, checkpointing), "outlier_step ");
    assert_near(finding->at_stake_ns, 50 * WT_MS);
    assert_string_equal(finding->scope, "step/checkpoint");
    assert_contains(page(state), "because the host was late");
}

static void saving_after_the_work(struct scene *s, int step) {
    launch(s, "work", 10 * WT_MS);
    synchronize(s);
    if (step % 6 == 5) occupy_host(s, "checkpoint", 50 * WT_MS);
}

static void a_wait_at_the_end_of_a_step_is_that_steps(void **state) {
    const struct wt_report_finding *finding = expect_rules(play(state, saving_after_the_work), "outlier_step ");
    assert_near(finding->at_stake_ns, 150 * WT_MS);
    assert_string_equal(finding->scope, "step/checkpoint");
}

static void a_step_is_not_idle_for_longer_than_it_lasts(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++) {
        const struct wt_range range = enter(&s, "step");
        if (i == 9) s.host_ns += 50 * WT_MS;
        launch(&s, "work", 10 * WT_MS);
        leave(&s, range);
        s.host_ns += 40 * WT_MS;
    }
    judge(&s);
    assert_contains(page(state), "The slowest took 60.0 ms. In it, the GPU was idle for 50.0 ms because");
}

static void awaiting_a_late_peer(struct scene *s, int step) {
    launch(s, "work", 5 * WT_MS);
    call(s, "cuStreamWaitEvent", WT_CATEGORY_STREAM_WAIT, US);
    if (step == 9) s->gpu_ns += 50 * WT_MS;
    launch(s, "work", 5 * WT_MS);
}

static void a_step_that_the_host_has_left_keeps_its_idle_time(void **state) {
    play(state, awaiting_a_late_peer);
    assert_contains(page(state), "The slowest took 60.0 ms. In it, the GPU was idle for 50.0 ms waiting for another");
}

static void logging_and_saving(struct scene *s, int step) {
    checkpointing(s, step);
    s->host_ns += 13 * WT_MS;
    launch(s, "more", WT_MS);
}

static void an_outlier_takes_nothing_from_other_waits(void **state) {
    const struct wt_report_finding *findings =
        expect_rules(play(state, logging_and_saving), "needless_sync outlier_step slow_host ");
    assert_near(findings[2].at_stake_ns, (STEPS - 1) * 2 * WT_MS);
}

static void one_slow_batch(struct scene *s, int step) {
    for (int i = 0; i < 4; i++) {
        const struct wt_range range = enter(s, "criterion");
        launch(s, "work", step == 3 ? 10 * WT_MS : WT_MS);
        synchronize(s);
        leave(s, range);
    }
}

static void findings_and_comparisons_go_by_the_same_few_unnamed_steps(void **state) {
    struct scene s = begin_scene(*state, 10);
    const struct wt_range all = enter(&s, "run_steps");
    run_named_steps(&s, one_slow_batch, "batch", 5);
    leave(&s, all);
    assert_string_equal(expect_rules(judge(&s), "outlier_step ")->scope, "run_steps/batch");
    struct wt_digest *digest;
    assert_null(wt_digest_create(s.f->tape, &(struct wt_digest_query){WT_NO_FILTER, false, NULL}, &digest));
    assert_string_equal(digest->step_scope, "run_steps/batch");
    wt_digest_destroy(digest);
}

static void a_longer_scope_without_launches_is_not_the_step(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (uint64_t i = 0; i < STEPS; i++)
        ADD(s.f, RANGE, wt_range, T0 + i * 10 * WT_MS, 10 * WT_MS, scope(s.f, 0, "poll"), .thread = 2);
    run_named_steps(&s, one_slow_batch, "batch", STEPS);
    assert_string_equal(expect_rules(judge(&s), "outlier_step ")->scope, "batch");
}

static void a_scope_around_little_of_the_work_is_not_the_step(void **state) {
    struct scene s = begin_scene(*state, 10);
    run_named_steps(&s, one_slow_batch, "batch", STEPS);
    for (int i = 0; i < 200; i++) launch(&s, "work", WT_MS);
    expect_rules(judge(&s), "");
}

static void an_outlier_between_marks_names_its_kernel(void **state) {
    struct scene s = begin_scene(*state, 10);
    for (int i = 0; i < STEPS; i++) {
        launch(&s, "work", 10 * WT_MS);
        if (i == 9) launch(&s, "validate", 40 * WT_MS);
        ADD(s.f, MARK, wt_mark, s.host_ns, 0, string(s.f, WT_STEP_DOMAIN), .thread = 1);
    }
    assert_string_equal(expect_rules(judge(&s), "outlier_step ")->kernel, "validate");
    assert_contains(page(state), "ran for 40.0 ms, and in no other step");
}

static void running_ahead(struct scene *s, int step) {
    launch(s, "work", step ? 10 * WT_MS : 100 * WT_MS);
    if (step % 10 == 9) synchronize(s);
}

static void neither_the_first_step_nor_catching_up_is_an_outlier(void **state) {
    expect_rules(play(state, running_ahead), "");
}

static void a_stream_that_runs_steps_ahead_makes_no_outlier(void **state) {
    struct scene s = begin_scene(*state, 10);
    uint64_t side_ns = 0;
    for (int i = 0; i < STEPS; i++) {
        const struct wt_range range = enter(&s, "step");
        launch(&s, "main", 10 * WT_MS);
        const uint64_t main_ns = s.gpu_ns;
        s.gpu_ns = side_ns;
        launch(&s, "side", 100 * US);
        side_ns = s.gpu_ns;
        s.gpu_ns = main_ns;
        leave(&s, range);
    }
    expect_rules(judge(&s), "");
}

static void stalling_loader(struct scene *s, int step) {
    occupy_host(s, "DataLoader", step == 12 ? 65 * WT_MS : 5 * WT_MS);
    launch(s, "work", 10 * WT_MS);
    synchronize(s);
}

static void an_outliers_idle_time_counts_once(void **state) {
    const struct wt_report_finding *findings =
        expect_rules(play(state, stalling_loader), "input_starvation outlier_step ");
    assert_near(findings[0].at_stake_ns, (STEPS - 2) * 5 * WT_MS);
    assert_near(findings[1].at_stake_ns, 60 * WT_MS);
}

/* ---- Ranks ---- */

#define ALL_REDUCE "ncclDevKernel_AllReduce_Sum_f32_RING_LL"

struct job {
    uint64_t collective_ns, late_ns, skew_ns; /* the last two are those of rank 2 */
    bool overlapped, in_turns;
    int steps;
};

static const struct wt_report *run_job(void **state, struct job job) {
    struct scene s;
    for (uint64_t rank = 0; rank < 3; rank++) {
        if (rank) end_scene(&s);
        s = begin_scene(*state, 10 + rank);
        add_label(s.f, "rank", (char[]){(char)('0' + rank), 0});
        if (rank == 2 && job.skew_ns) add_label(s.f, "host", "node2");
        s.gpu_ns = s.host_ns += 10 * WT_SECOND + (rank == 2 ? job.skew_ns : 0);
        s.gpu_ns += WT_MS;
        for (uint64_t step = 0; step < (uint64_t)job.steps; step++) {
            const uint64_t late_ns = rank == (job.in_turns ? step % 3 : 2) ? job.late_ns : 0;
            const uint64_t jitter_ns = (step * 7 + rank * 3) % 5 * US;
            launch(&s, "work", 10 * WT_MS + late_ns);
            const uint64_t start_ns = s.gpu_ns;
            launch_shape(&s, shape_of(&s, ALL_REDUCE, 8, 512, 96, 0, 512),
                         job.collective_ns + job.late_ns - late_ns + jitter_ns);
            s.gpu_ns -= jitter_ns;
            if (job.overlapped) s.gpu_ns = start_ns;
            s.host_ns = s.gpu_ns - WT_MS;
        }
    }
    return judge(&s);
}

static void exposed_communication_is_found_and_its_grid_is_not(void **state) {
    const struct wt_report *report = run_job(state, (struct job){4 * WT_MS, .steps = STEPS});
    const struct wt_report_finding *finding = expect_rules(report, "exposed_communication ");
    assert_near(finding->at_stake_ns, 3 * STEPS * 4 * WT_MS);
    assert_string_equal(finding->kernel, ALL_REDUCE);
    assert_false(report->processes.items[2].clock.aligned);
}

static void overlapped_communication_is_healthy(void **state) {
    expect_rules(run_job(state, (struct job){4 * WT_MS, .overlapped = true, .steps = STEPS}), "");
}

static void a_straggler_is_named_and_its_time_counts_once(void **state) {
    const struct wt_report *report = run_job(state, (struct job){2 * WT_MS, 5 * WT_MS, .steps = STEPS});
    const struct wt_report_finding *findings = expect_rules(report, "straggler exposed_communication ");
    assert_int_equal(findings[0].process->rank, 2);
    assert_near(findings[0].at_stake_ns, 2 * STEPS * 5 * WT_MS);
    assert_near(findings[1].at_stake_ns, 3 * STEPS * 2 * WT_MS);
}

static void ranks_that_are_late_in_turns_are_no_stragglers(void **state) {
    expect_rules(run_job(state, (struct job){2 * WT_MS, 5 * WT_MS, .in_turns = true, .steps = STEPS}),
                 "exposed_communication ");
}

static void another_hosts_clock_is_aligned_and_not_blamed(void **state) {
    const struct wt_report *report = run_job(state, (struct job){100 * US, .skew_ns = 3 * WT_SECOND, .steps = STEPS});
    expect_rules(report, "");
    const struct wt_report_process *ranks = report->processes.items;
    assert_true(ranks[1].clock.aligned && ranks[1].clock.offset_ns == 0 && ranks[1].clock.error_ns == 0);
    assert_in_range(ranks[2].clock.error_ns, 1, 10 * US);
    assert_in_range(-ranks[2].clock.offset_ns, 3 * WT_SECOND - 5 * US, 3 * WT_SECOND + 5 * US);
    assert_contains(json_of(*state), "\"clock_offset_ns\": -");
    assert_contains(page(state), "-3.00 s");
}

static void traces_that_begin_far_apart_are_aligned(void **state) {
    struct scene s;
    for (uint64_t rank = 0; rank < 2; rank++) {
        if (rank) end_scene(&s);
        s = begin_scene(*state, 10 + rank);
        if (rank) add_label(s.f, "host", "node2");
        for (uint64_t i = rank * 30; i < 100; i++) {
            s.host_ns = T0 + rank * WT_SECOND + (i + 1) * 10 * WT_MS + i * i * i % 397 * US;
            launch(&s, ALL_REDUCE, 100 * US);
        }
    }
    assert_int_equal(-judge(&s)->processes.items[1].clock.offset_ns, WT_SECOND);
}

static void ranks_that_each_see_one_nameless_gpu_do_not_share_it(void **state) {
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < 2; rank++) {
        begin_stream(f, 1, 10 + rank);
        add_label(f, "rank", rank ? "1" : "0");
        ADD(f, DEVICE, wt_device, 0, .name = string(f, "A100"));
        ADD(f, KERNEL, wt_kernel, {T0, .duration_ns = WT_MS}, .shape = shape(f, "work"));
        end_stream(f, T0 + WT_SECOND, WT_ENDING_EXIT);
    }
    assert_int_equal(report_of(f, NULL)->devices.count, 2);
}

static void hosts_without_collectives_are_not_aligned(void **state) {
    struct scene s = begin_scene(*state, 10);
    repeat(&s, shape(s.f, "work"), STEPS);
    end_scene(&s);
    s = begin_scene(*state, 11);
    add_label(s.f, "host", "node2");
    repeat(&s, shape(s.f, "work"), STEPS);
    judge(&s);
    assert_contains(page(state), "unknown  unknown  node2");
    assert_lacks(json_of(*state), "clock_offset_ns");
}

static void a_long_job_is_judged_by_a_sample(void **state) {
    enum { MANY = 17000 };
    const struct wt_report *report = run_job(state, (struct job){100 * US, 5 * WT_MS, -7 * WT_MS, .steps = MANY});
    assert_near(expect_rules(report, "straggler ")->at_stake_ns, 2 * MANY * 5 * WT_MS);
    assert_near(report->processes.items[2].clock.offset_ns, 7 * WT_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(a_small_grid_is_found),
        TAPE_TEST(a_small_grid_beside_other_work_is_healthy),
        TAPE_TEST(low_occupancy_is_found_with_its_limiter),
        TAPE_TEST(registers_and_shared_memory_excuse_only_a_matrix_product),
        TAPE_TEST(tiled_matrix_products_are_not_blamed),
        TAPE_TEST(local_memory_is_blamed_on_the_variant_that_uses_it),
        TAPE_TEST(an_autotuners_trials_are_set_apart),
        TAPE_TEST(throttling_is_found),
        TAPE_TEST(throttling_counts_no_time_twice),
        TAPE_TEST(a_cap_that_hardly_bites_is_healthy),
        TAPE_TEST(a_chosen_clock_is_healthy),
        TAPE_TEST(a_leak_is_found),
        TAPE_TEST(what_all_ranks_suffer_is_one_finding),
        TAPE_TEST(a_leak_without_one_place_is_found),
        TAPE_TEST(a_cache_that_stops_growing_is_healthy),
        TAPE_TEST(an_outlier_names_the_hosts_scope),
        TAPE_TEST(a_wait_at_the_end_of_a_step_is_that_steps),
        TAPE_TEST(a_step_is_not_idle_for_longer_than_it_lasts),
        TAPE_TEST(a_step_that_the_host_has_left_keeps_its_idle_time),
        TAPE_TEST(an_outlier_takes_nothing_from_other_waits),
        TAPE_TEST(findings_and_comparisons_go_by_the_same_few_unnamed_steps),
        TAPE_TEST(a_longer_scope_without_launches_is_not_the_step),
        TAPE_TEST(a_scope_around_little_of_the_work_is_not_the_step),
        TAPE_TEST(an_outlier_between_marks_names_its_kernel),
        TAPE_TEST(neither_the_first_step_nor_catching_up_is_an_outlier),
        TAPE_TEST(a_stream_that_runs_steps_ahead_makes_no_outlier),
        TAPE_TEST(an_outliers_idle_time_counts_once),
        TAPE_TEST(exposed_communication_is_found_and_its_grid_is_not),
        TAPE_TEST(overlapped_communication_is_healthy),
        TAPE_TEST(a_straggler_is_named_and_its_time_counts_once),
        TAPE_TEST(ranks_that_are_late_in_turns_are_no_stragglers),
        TAPE_TEST(another_hosts_clock_is_aligned_and_not_blamed),
        TAPE_TEST(traces_that_begin_far_apart_are_aligned),
        TAPE_TEST(ranks_that_each_see_one_nameless_gpu_do_not_share_it),
        TAPE_TEST(hosts_without_collectives_are_not_aligned),
        TAPE_TEST(a_long_job_is_judged_by_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
