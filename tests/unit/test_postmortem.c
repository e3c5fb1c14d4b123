/* Each verdict of the post-mortem, on tapes made for it. */
#include <signal.h>

#include "postmortem_tapes.h"
#include "render/postmortem_words.h"

/* ---- Hangs ---- */

static void suspects_run_to_the_next_checkpoint(void **state) {
    struct fixture *f = *state;
    add_hang(f, 64);
    close_process(f, AT(30), WT_ABSENT);
    add_launcher(f, 1, AT(30), WT_ABSENT, SIGKILL);
    const struct wt_last_stream *stream = expect(f, WT_VERDICT_HANG)->streams.items;
    assert_int_equal(first_suspect(stream), 65);
    assert_int_equal(stream->suspects, 64);
    assert_contains(
        f->text,
        "Stream 7 of process 100 was stuck for 28.0 s in one of 64 launches (gemm, spin, relu), in step/forward.");
    assert_contains(f->text, "ended by SIGKILL");
    assert_contains(f->text, "--checkpoint-every 1");
    assert_contains(f->text, "\"waiting_in\": \"cuCtxSynchronize\"");
    assert_lacks(f->text, "our_wrapper");
    assert_contains(page(f), "train_step (train.py:41)");
    assert_contains(f->text, "3 like worker");
    assert_contains(f->text, "12.0 GiB");
    assert_lacks(f->text, "13.0 GiB");
    assert_in_range(count_lines(f->text), 20, 50);
    assert_in_range(count_lines(page_with(f, (struct wt_page_options){40, SIZE_MAX, true})), 100, 200);
}

static void a_stall_that_ended_is_diagnosed_as_it_stood(void **state) {
    struct fixture *f = *state;
    add_hang(f, 1);
    add_incident(f, AT(22), WT_CAUSE_STALL_ENDED, AT(2), MAIN_STREAM);
    add_launches(f, AT(23), MAIN_STREAM, "later", 201, 900, 1);
    add_progress(f, AT(30), MAIN_STREAM, 900, 900, AT(24));
    close_process(f, AT(30), 0);
    add_launcher(f, 1, AT(30), 0, WT_ABSENT);
    assert_int_equal(expect(f, WT_VERDICT_HANG)->streams.items->suspects, 1);
    assert_contains(
        f->text,
        "stuck for 20.0 s in kernel spin, in step/forward. That stall ended. Then the process exited with status 0.");
    assert_lacks(f->text, "--checkpoint-every");
    assert_lacks(f->text, "later");
}

static void a_stall_that_the_job_got_over_does_not_explain_its_death(void **state) {
    struct fixture *f = *state;
    add_hang(f, 1);
    add_incident(f, AT(22), WT_CAUSE_STALL_ENDED, AT(2), MAIN_STREAM);
    add_launches(f, AT(23), MAIN_STREAM, "later", 201, 900, 1);
    add_progress(f, AT(24), MAIN_STREAM, 890, 900, AT(24));
    close_process(f, AT(24), WT_ABSENT);
    add_launcher(f, 1, AT(24), WT_ABSENT, SIGSEGV);
    expect(f, WT_VERDICT_CRASHED);
    assert_contains(page(f), "and ended after 20.0 s");
}

static void a_stall_that_a_watchdog_ended_does(void **state) {
    struct fixture *f = *state;
    add_hang(f, 1);
    add_incident(f, AT(22), WT_CAUSE_STALL_ENDED, AT(2), MAIN_STREAM);
    close_process(f, AT(24), WT_ABSENT);
    add_launcher(f, 1, AT(24), WT_ABSENT, SIGABRT);
    expect(f, WT_VERDICT_HANG);
}

static void a_call_that_was_only_slow_is_no_hang(void **state) {
    struct fixture *f = *state;
    begin_process(f, 1, PID);
    ADD(f, INCIDENT, wt_incident, AT(11), WT_CAUSE_STALL, AT(1), WT_ABSENT, PID,
        .function = string(f, "cuLaunchKernel"));
    flush(f);
    examine(f, QUERY(.now_ns = AT(12)), WT_VERDICT_HANG);
    assert_contains(f->text, "Thread 100 of process 100 has been in cuLaunchKernel for 10.0 s");
    add_incident(f, AT(15), WT_CAUSE_STALL_ENDED, AT(1), WT_ABSENT);
    close_process(f, AT(16), 0);
    expect(f, WT_VERDICT_EXITED);
    assert_contains(page(f), "and ended after 14.0 s");
}

static void a_stream_behind_another_comes_after_it(void **state) {
    struct fixture *f = *state;
    begin_process(f, 1, PID);
    struct wt_operation wait = call(f, AT(1), "cuStreamWaitEvent", WT_CATEGORY_STREAM_WAIT);
    wait.stream = MAIN_STREAM;
    wait.sequence = wait.awaited_sequence = 1;
    wait.awaited_stream = SIDE_STREAM;
    add_operation(f, wait);
    add_launches(f, AT(1), MAIN_STREAM, "innocent", 2, 3, 64);
    struct wt_operation graph = call(f, AT(1), "cuGraphLaunch", WT_CATEGORY_GRAPH_LAUNCH);
    graph.stream = SIDE_STREAM;
    graph.sequence = 1;
    graph.graph = 2;
    graph.contents = 77;
    graph.kernels = 41;
    add_operation(f, graph);
    for (uint64_t listing = 0; listing < 2; listing++) {
        ADD(f, GRAPH_KERNEL, wt_graph_kernel, AT(listing), 77, string(f, "_Z4spinv"), 1, 0);
        ADD(f, GRAPH_KERNEL, wt_graph_kernel, AT(listing), 77, string(f, "gemm"), 40, 0);
        ADD(f, GRAPH_KERNEL, wt_graph_kernel, AT(listing), 78, string(f, "elsewhere"), 99, 0);
    }
    add_incident(f, AT(12), WT_CAUSE_STALL, AT(1), MAIN_STREAM);
    add_progress(f, AT(12), MAIN_STREAM, 0, 3, AT(1));
    add_progress(f, AT(12), SIDE_STREAM, 0, 1, AT(2));
    flush(f);
    const struct wt_last_process *process = examine(f, QUERY(.now_ns = AT(13)), WT_VERDICT_HANG);
    assert_int_equal(process->streams.items[1].behind_stream, SIDE_STREAM);
    assert_contains(f->text, "Stream 13 of process 100 has been stuck for 11.0 s in graph 2 (41 kernels: gemm, spin)");
    assert_contains(f->text, "[{\"name\": \"gemm\", \"count\": 40}, {\"name\": \"spin()\", \"count\": 1}]");
    assert_contains(page(f), "40 gemm, 1 spin");
}

static void suspects_that_aged_out_are_owned_up_to(void **state) {
    struct fixture *f = *state;
    begin_process(f, 1, PID);
    add_launches(f, AT(1), MAIN_STREAM, "old", 1, 127, 64);
    age(f, false);
    add_launches(f, AT(1), MAIN_STREAM, "innocent", 128, 130, 64);
    add_incident(f, AT(12), WT_CAUSE_STALL, AT(2), MAIN_STREAM);
    add_progress(f, AT(12), MAIN_STREAM, 64, 130, AT(2));
    close_process(f, AT(20), WT_ABSENT);
    assert_int_equal(expect(f, WT_VERDICT_HANG)->streams.items->suspects_missing, 63);
    assert_contains(f->text, "one of 64 launches, of which the history lacks 63");
}

/* The side stream stops at 1 s and is reported at 11 s. The main stream finishes `work` more launches by 50 s. */
static void add_persistent(struct fixture *f, uint32_t run, uint64_t work, bool reported) {
    begin_process(f, run, PID);
    add_launches(f, AT(1), SIDE_STREAM, "resident", 1, 1, 64);
    if (reported) add_incident(f, AT(11), WT_CAUSE_STALL, AT(1), SIDE_STREAM);
    add_progress(f, AT(11), SIDE_STREAM, 0, 1, AT(1));
    add_progress(f, AT(11), MAIN_STREAM, 5, 5, AT(11));
    add_progress(f, AT(50), MAIN_STREAM, 5 + work, 5 + work, AT(50));
}

static void a_persistent_kernel_is_no_hang_until_it_is_waited_for(void **state) {
    static const struct {
        uint64_t work;
        bool reported;
        const char *waiting_in;
        enum wt_verdict verdict;
    } cases[] = {
        {500, true, "", WT_VERDICT_KILLED},
        {500, false, "", WT_VERDICT_KILLED},
        {3, true, "", WT_VERDICT_HANG},
        {3, false, "", WT_VERDICT_HANG},
        {500, true, "cuCtxSynchronize", WT_VERDICT_HANG},
        {500, false, "cuCtxSynchronize", WT_VERDICT_HANG},
    };
    struct fixture *f = *state;
    for (uint32_t i = 0; i < WT_COUNT(cases); i++) {
        add_persistent(f, i + 1, cases[i].work, cases[i].reported);
        add_progress(f, AT(55), SIDE_STREAM, 0, 1, AT(1));
        add_progress(f, AT(55), MAIN_STREAM, 5 + cases[i].work, 5 + cases[i].work, AT(50));
        add_threads(f, AT(55), PID, cases[i].waiting_in, "main");
        close_process(f, AT(55), WT_ABSENT);
        add_launcher(f, i + 1, AT(55), WT_ABSENT, SIGTERM);
        char run[16];
        snprintf(run, sizeof run, "%08" PRIx32, i + 1);
        examine(f, QUERY(.run = run), cases[i].verdict);
        assert_contains(f->text, cases[i].verdict == WT_VERDICT_HANG ? "stuck for 54.0 s in kernel resident"
                                                                     : "stream 13 stood in kernel resident");
    }
}

static void work_that_finishes_with_a_stall_did_not_go_on_beside_it(void **state) {
    struct fixture *f = *state;
    for (uint32_t run = 1; run <= 2; run++) {
        add_persistent(f, run, 500, true);
        add_incident(f, run == 1 ? AT(50.1) : AT(53), WT_CAUSE_STALL_ENDED, AT(1), SIDE_STREAM);
        close_process(f, AT(55), 0);
    }
    examine(f, QUERY(.run = "00000001"), WT_VERDICT_HANG);
    examine(f, QUERY(.run = "00000002"), WT_VERDICT_EXITED);
}

static void the_programs_own_frame_is_shown_below_a_frameworks(void **state) {
    struct fixture *f = *state;
    add_hang(f, 1);
    uint64_t python = frame(f, 0, "/job/train.py", 17, "epoch");
    for (int i = 0; i < 20; i++) python = frame(f, python, "/env/site-packages/torch/module.py", 9, "_call_impl");
    ADD(f, STACK, wt_stack, AT(12), PID, 0, 0, frame(f, python, "/usr/lib/python3.12/queue.py", 5, "get"));
    close_process(f, AT(30), WT_ABSENT);
    const struct wt_last_process *process = expect(f, WT_VERDICT_HANG);
    assert_contains(page(f), "epoch (train.py:17), through 17 library frames");
    assert_contains(wt_say_whereabouts(latest->dictionary, process).text,
                    "at get (queue.py:5) under epoch (train.py:17)");
}

/* ---- Endings ---- */

static void add_killed(struct fixture *f, uint32_t run, uint64_t stuck_ns) {
    const uint64_t end_ns = AT(9) + (run - 1) * HOUR;
    begin_process(f, run, PID + run);
    add_launches(f, end_ns - stuck_ns - WT_MS, MAIN_STREAM, "gemm", 1, 299, 64);
    add_launches(f, end_ns - stuck_ns - WT_MS, MAIN_STREAM, "final\033[2J", 300, 300, 64);
    add_progress(f, end_ns, MAIN_STREAM, 64, 300, end_ns - stuck_ns);
    ADD(f, HOST_SAMPLE, wt_host_sample, end_ns - WT_SECOND, 0, 60 * WT_GIB, 0, 0, 90 * WT_MIB);
    close_process(f, end_ns, WT_ABSENT);
}

static void a_kill_is_a_hang_only_if_a_stream_was_stuck(void **state) {
    struct fixture *f = *state;
    add_killed(f, 1, 5 * WT_SECOND);
    add_launcher(f, 1, AT(9), WT_ABSENT, SIGKILL);
    add_killed(f, 2, 90 * WT_MS);
    add_launcher(f, 2, AT(9) + HOUR, WT_ABSENT, SIGKILL);
    assert_int_equal(first_suspect(examine(f, QUERY(.run = "00000001"), WT_VERDICT_HANG)->streams.items), 65);
    assert_int_equal(expect(f, WT_VERDICT_KILLED)->streams.items->suspects, 0);
    assert_int_equal(latest->processes.count, 1);
    assert_contains(f->text, "was kernel final");
    assert_contains(f->text, "only 90.0 MiB");
    assert_lacks(page(f), "\033");
    examine(f, QUERY(.pid = PID + 1), WT_VERDICT_HANG);
}

static void the_hosts_memory_is_shown_as_far_as_it_was_measured(void **state) {
    static const struct {
        uint64_t held_bytes, available_bytes;
        const char *words;
    } samples[] = {
        {2 * WT_GIB, 90 * WT_MIB, "had 2.00 GiB of the host's memory, and 90.0 MiB was available."},
        {2 * WT_GIB, WT_ABSENT, "had 2.00 GiB of the host's memory."},
        {WT_ABSENT, 90 * WT_MIB, "90.0 MiB of the host's memory was available."},
    };
    struct fixture *f = *state;
    for (uint32_t i = 0; i < WT_COUNT(samples); i++) {
        begin_process(f, i + 1, PID);
        ADD(f, HOST_SAMPLE, wt_host_sample, AT(4) + i * HOUR, 0, samples[i].held_bytes, 0, 0,
            samples[i].available_bytes);
        close_process(f, AT(5) + i * HOUR, WT_ABSENT);
        add_launcher(f, i + 1, AT(5) + i * HOUR, WT_ABSENT, SIGKILL);
        expect(f, WT_VERDICT_KILLED);
        assert_contains(page(f), samples[i].words);
    }
}

static void each_ending_has_its_verdict(void **state) {
    static const struct {
        uint64_t own_status, ended, status, signal; /* the last three are the launcher's */
        enum wt_verdict verdict;
        const char *words;
    } endings[] = {
        {0, true, 0, WT_ABSENT, WT_VERDICT_EXITED, "exited with status 0"},
        {3, true, 3, WT_ABSENT, WT_VERDICT_FAILED, "Process 100 exited with status 3"},
        {0, true, 1, WT_ABSENT, WT_VERDICT_FAILED, "The job exited with status 1"},
        {3, true, 0, WT_ABSENT, WT_VERDICT_EXITED, "The job exited with status 0"},
        {WT_ABSENT, true, 0, WT_ABSENT, WT_VERDICT_EXITED, "exited with status 0"},
        {WT_ABSENT, true, WT_ABSENT, SIGSEGV, WT_VERDICT_CRASHED, "SIGSEGV"},
        {WT_ABSENT, true, WT_ABSENT, SIGTERM, WT_VERDICT_KILLED, "SIGTERM"},
        {WT_ABSENT, true, 137, WT_ABSENT, WT_VERDICT_KILLED, "a shell's word for SIGKILL"},
        {WT_ABSENT, false, 0, 0, WT_VERDICT_KILLED, "Its launcher went too"},
    };
    struct fixture *f = *state;
    for (uint32_t i = 0; i < WT_COUNT(endings); i++) {
        begin_process(f, i + 1, PID);
        close_process(f, AT(5) + i * HOUR, endings[i].own_status);
        add_launcher(f, i + 1, endings[i].ended ? AT(5) + i * HOUR : 0, endings[i].status, endings[i].signal);
        expect(f, endings[i].verdict);
        assert_contains(f->text, endings[i].words);

        FILE *out = begin_output(f);
        assert_null(wt_render_verdict(out, f->directory, i + 1));
        assert_int_equal(fclose(out), 0);
        assert_int_equal(count_lines(f->text), endings[i].verdict == WT_VERDICT_EXITED ? 0 : 3);
    }
}

static void an_idle_server_is_running_until_it_falls_silent(void **state) {
    struct fixture *f = *state;
    begin_process(f, 1, PID);
    add_launches(f, AT(1), MAIN_STREAM, "serve", 1, 3, 64);
    add_progress(f, AT(1.5), MAIN_STREAM, 0, 3, AT(1));
    add_progress(f, AT(2), MAIN_STREAM, 3, 3, AT(2));
    ADD(f, CLOCK, wt_clock, AT(5000), 0);
    flush(f);
    add_launcher(f, 1, 0, 0, 0);
    examine(f, QUERY(.now_ns = AT(5001)), WT_VERDICT_RUNNING);
    assert_contains(f->text, "Process 100 is running, and idle.");
    expect(f, WT_VERDICT_UNKNOWN);
    assert_contains(f->text, "host may have gone down");
}

static void a_live_job_hangs_without_a_stall_only_if_it_is_followed(void **state) {
    enum { FOLLOWED, SUSPENDED, PAUSED, WAYS };
    struct fixture *f = *state;
    for (uint32_t way = 0; way < WAYS; way++) {
        const uint64_t now_ns = AT(100) + way * HOUR;
        begin_process(f, way + 1, PID);
        add_incident(f, now_ns, WT_CAUSE_SNAPSHOT, WT_ABSENT, WT_ABSENT);
        add_progress(f, now_ns, MAIN_STREAM, 0, 1, now_ns - 90 * WT_SECOND);
        if (way != SUSPENDED) add_threads(f, now_ns, PID, "", "main");
        if (way == PAUSED) ADD(f, TRACING, wt_tracing, now_ns - 90 * WT_SECOND, 0, string(f, WT_TRACING_PAUSED));
        flush(f);
        examine(f, QUERY(.now_ns = now_ns), way == FOLLOWED ? WT_VERDICT_HANG : WT_VERDICT_RUNNING);
    }
    assert_contains(f->text, "nothing is being logged");
}

static void a_recorded_tape_gives_what_it_has(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, PID);
    for (uint64_t i = 20; i > 0; i--) add_launch(f, i == 20 ? "newest" : "older", 0, AT(1) + i * WT_MS, 1000);
    ADD(f, CALL, wt_call, AT(2), WT_ABSENT, string(f, "cuCtxSynchronize"), WT_CATEGORY_SYNC, PID, .stream = WT_ABSENT);
    end_stream(f, AT(9), WT_ENDING_VANISHED);
    add_launcher(f, 1, AT(9), WT_ABSENT, SIGTERM);
    assert_int_equal(expect(f, WT_VERDICT_KILLED)->streams.items->launches.count, 8);
    assert_contains(f->text, "was kernel newest. A thread had been in cuCtxSynchronize for 7.00 s.");
    assert_contains(f->text, "`warptape watch` can");
    assert_lacks(f->text, "No hang");
}

/* ---- Faults and memory ---- */

static void a_fault_has_suspects_on_every_stream(void **state) {
    struct fixture *f = *state;
    begin_process(f, 1, PID);
    add_launches(f, AT(1), MAIN_STREAM, "scatter", 1, 66, 64);
    add_launches(f, AT(1.5), SIDE_STREAM, "gather", 1, 1, 64);
    ADD(f, INCIDENT, wt_incident, AT(2), WT_CAUSE_FAULT, AT(2), WT_ABSENT, WT_ABSENT, .result = ILLEGAL_ADDRESS);
    add_progress(f, AT(2), MAIN_STREAM, 64, 66, AT(1));
    add_progress(f, AT(2), SIDE_STREAM, 0, 1, AT(1.5));
    flush(f);
    expect(f, WT_VERDICT_FAULT);
    assert_contains(page(f), "CUDA_ERROR_ILLEGAL_ADDRESS (700), which no call of the program has seen");
    for (uint64_t second = 4; second > 2; second--) {
        struct wt_operation witness =
            call(f, AT(second), second == 3 ? "cuStreamSynchronize" : "cuMemFree", WT_CATEGORY_SYNC);
        witness.result = ILLEGAL_ADDRESS;
        witness.failure = WT_FAILURE_FAULT;
        witness.error = string(f, "CUDA_ERROR_ILLEGAL_ADDRESS");
        add_operation(f, witness);
    }
    ADD(f, XID, wt_xid, AT(2.1), 0, 31);
    flush(f);
    expect(f, WT_VERDICT_FAULT);
    assert_contains(f->text, "CUDA_ERROR_ILLEGAL_ADDRESS from one of 3 launches (scatter, gather)");
    assert_contains(f->text, "The first call to see it was cuStreamSynchronize, in step/forward.");
    assert_contains(f->text, "page fault");
    assert_contains(f->text, "compute-sanitizer");

    ADD(f, XID, wt_xid, AT(2.2), 0, 79);
    close_process(f, AT(5), 1);
    expect(f, WT_VERDICT_FAULT);
    assert_contains(f->text, "GPU 0 on node1 reported Xid 79");
    assert_lacks(f->text, "compute-sanitizer");
}

static void a_launch_that_returns_a_fault_is_the_suspect_if_no_other_can_be(void **state) {
    enum { BLOCKING = 1, ALL_FINISHED, WITNESS };
    struct fixture *f = *state;
    for (uint32_t way = BLOCKING; way <= WITNESS; way++) {
        const uint64_t now_ns = AT(2) + way * HOUR;
        begin_process(f, way, PID + way);
        if (way == BLOCKING) add_label(f, "launch_blocking", "1");
        add_launches(f, now_ns - WT_SECOND, MAIN_STREAM, "earlier", 1, 70, 64);
        struct wt_operation launch = call(f, now_ns, "cuLaunchKernel", WT_CATEGORY_LAUNCH);
        launch.stream = MAIN_STREAM;
        launch.shape = shape(f, "failing");
        launch.result = ILLEGAL_ADDRESS;
        launch.failure = WT_FAILURE_FAULT;
        add_operation(f, launch);
        ADD(f, INCIDENT, wt_incident, now_ns + WT_MS, WT_CAUSE_FAULT, now_ns, MAIN_STREAM, PID, 0, launch.function,
            .result = ILLEGAL_ADDRESS);
        add_progress(f, now_ns + WT_MS, MAIN_STREAM, way == ALL_FINISHED ? 70 : 64, 70, now_ns);
        close_process(f, now_ns + WT_SECOND, 1);
        assert_int_equal(examine(f, QUERY(.pid = PID + way), WT_VERDICT_FAULT)->streams.items->suspects,
                         way == WITNESS ? 6 : 1);
        assert_contains(page(f), way == WITNESS ? "from kernel earlier (one of 6" : "from kernel failing, in step");
    }
}

static void only_a_refusal_that_was_not_got_over_is_the_verdict(void **state) {
    enum sequel { NOTHING, RETRY, RETRY_THEN_REFUSAL, SMALLER, LAUNCHES, CLEAN_EXIT, SEQUELS };
    struct fixture *f = *state;
    for (uint32_t sequel = 0; sequel < SEQUELS; sequel++) {
        const uint64_t now_ns = AT(5) + sequel * HOUR;
        begin_process(f, sequel + 1, PID);
        ADD(f, GPU_SAMPLE, wt_gpu_sample, now_ns - WT_SECOND, 0, 100, 0, 79 * WT_GIB, 120000, 700000, 41, 1980, 2619, 1,
            WT_NO_GPU_ACTIVITY);
        add_refusal(f, now_ns, 12 * WT_GIB, true);
        struct wt_operation retry = call(f, now_ns + 5 * WT_MS, "cuMemAlloc_v2", WT_CATEGORY_ALLOCATE);
        retry.bytes = sequel == SMALLER ? WT_MIB : 12 * WT_GIB;
        if (sequel >= RETRY && sequel <= SMALLER) add_operation(f, retry);
        if (sequel == RETRY_THEN_REFUSAL) add_refusal(f, now_ns + 9 * WT_MS, 3 * WT_GIB, false);
        add_launches(f, now_ns + 10 * WT_MS, MAIN_STREAM, "gemm", 1, sequel == LAUNCHES ? 500 : 5, 64);
        close_process(f, now_ns + WT_SECOND, sequel != CLEAN_EXIT);
        const bool fatal = sequel == NOTHING || sequel == RETRY_THEN_REFUSAL || sequel == SMALLER;
        expect(f, fatal ? WT_VERDICT_OUT_OF_MEMORY : sequel == CLEAN_EXIT ? WT_VERDICT_EXITED : WT_VERDICT_FAILED);
        if (fatal) {
            assert_contains(f->text, sequel == RETRY_THEN_REFUSAL ? "for 3.00 GiB, in step/forward"
                                                                  : "for 12.0 GiB, in step/forward");
            assert_contains(f->text, "It held 70.0 GiB, of which 50.0 GiB was allocated in cache.");
        }
        assert_contains(page(f), fatal ? "GPU 0 had 79.0 GiB of 80.0 GiB in use" : "the program went on");
    }
}

/* ---- Ranks ---- */

static void the_missing_one_of_a_thousand_ranks_is_named(void **state) {
    enum { RANKS = 1000, GUILTY = 613 };
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < RANKS; rank++)
        if (rank != GUILTY) add_waiting_rank(f, rank, RANKS, 4096);
    begin_rank(f, GUILTY);
    add_collectives(f, GUILTY, RANKS, 4, 4096);
    add_incident(f, AT(12.4), WT_CAUSE_PEER_STALL, WT_ABSENT, WT_ABSENT);
    add_threads(f, AT(12.4), PID + GUILTY, "", "load_batch");
    close_process(f, AT(600), WT_ABSENT);
    assert_int_equal(expect(f, WT_VERDICT_HANG)->owner.rank, GUILTY);
    assert_contains(f->text, "Rank 613 on node76 (pid 713) has not reached ncclAllReduce no. 5 of 4,096 bytes, which "
                             "999 of 1,000 ranks called.");
    assert_contains(f->text, "outside CUDA, at load_batch (train.py:41)");
    assert_contains(page(f), "ranks 0-612,614-999");
    assert_in_range(count_lines(f->text), 20, 60);

    examine(f, QUERY(.rank = 5), WT_VERDICT_HANG);
    assert_int_equal(latest->processes.count, 1);
    assert_contains(f->text, "Stream 7 of rank 5");
    assert_contains(f->text, "Rank 613 on node76");
    examine(f, QUERY(.run = "00000001"), WT_VERDICT_HANG);
    assert_int_equal(latest->ranks.findings.count, 0);
}

static void a_mismatched_rank_is_named(void **state) {
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < 4; rank++) add_waiting_rank(f, rank, 4, rank == 2 ? 4000 : 4096);
    expect(f, WT_VERDICT_HANG);
    assert_contains(f->text,
                    "Rank 2 on node0 (pid 102) called ncclAllReduce no. 5 of 4,000 bytes, where 3 of 4 ranks called");
}

static void a_late_rank_is_judged_by_the_call_that_it_came_with(void **state) {
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < 2; rank++) add_waiting_rank(f, rank, 3, 4096);
    begin_rank(f, 2);
    add_collectives(f, 2, 3, 4, 4096);
    ADD(f, COLLECTIVE, wt_collective, AT(30), string(f, "ncclAllGather"), PID, 0, 0xabc, 2, 3, 5, 4096, WT_ABSENT,
        WT_ABSENT, MAIN_STREAM, 0);
    close_process(f, AT(600), WT_ABSENT);
    assert_int_equal(expect(f, WT_VERDICT_HANG)->finding->fault, WT_RANK_MISMATCHED);
}

static void healthy_ranks_may_be_a_few_calls_apart(void **state) {
    struct fixture *f = *state;
    for (uint64_t rank = 0; rank < 3; rank++) {
        begin_rank(f, rank);
        add_collectives(f, rank, 3, 4 + rank, 4096);
        close_process(f, AT(rank == 1 ? 2 : 3), rank == 1 ? 1 : WT_ABSENT);
    }
    add_launcher(f, 1, AT(4), 1, WT_ABSENT);
    assert_int_equal(expect(f, WT_VERDICT_FAILED)->owner.rank, 1);
    assert_int_equal(latest->ranks.findings.count, 0);
}

/* ---- Any tape ---- */

static uint64_t any_number(void) {
    static const uint64_t odd[] = {WT_ABSENT, WT_ABSENT - 1, INT64_MAX, T0, T0 + HOUR};
    return random_below(4) ? random_below(9) : odd[random_below(WT_COUNT(odd))];
}

static void rows_of_nonsense_still_give_a_page(void **state) {
    struct fixture *f = *state;
    for (uint32_t run = 1; run <= 60; run++) {
        begin_process(f, run, PID);
        add_threads(f, T0, PID, "cuCtxSynchronize", "step");
        shape(f, "kernel");
        for (size_t i = 0; i < 300; i++) {
            const enum wt_kind kind =
                i ? WT_KIND_GPU_SAMPLE + random_below(WT_KIND_SUMMARY - WT_KIND_GPU_SAMPLE) : WT_KIND_END;
            const struct wt_schema *schema = wt_schema_of(kind);
            uint64_t row[WT_MAX_WIDTH] = {0};
            for (unsigned column = 0; column < schema->width; column++)
                row[column] = schema->columns[column].refers_to ? random_below(2) : any_number();
            row[0] = T0 + random_below(2) * HOUR;
            if (kind != WT_KIND_INCIDENT || row[1] % 4 == run % 4) wt_builder_add(&f->builder, kind, row);
        }
        flush(f);
    }
    assert_null(try_open(f, f->directory));
    for (uint32_t run = 1; run <= 60; run++) {
        char id[16];
        snprintf(id, sizeof id, WT_RUN_FORMAT, run);
        wt_postmortem_destroy(latest);
        latest = NULL;
        assert_null(wt_postmortem_create(f->tape, QUERY(id, WT_ABSENT, WT_ABSENT, 8, .detailed = 16), &latest));
        assert_contains(json(f), "\"headline\"");
        FILE *out = begin_output(f);
        assert_null(
            wt_render_postmortem(out, latest, &(struct wt_page_options){run * 3, run % 2 ? SIZE_MAX : 0, false}));
        assert_int_equal(fclose(out), 0);
    }
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(suspects_run_to_the_next_checkpoint),
        TEST(a_stall_that_ended_is_diagnosed_as_it_stood),
        TEST(a_stall_that_the_job_got_over_does_not_explain_its_death),
        TEST(a_stall_that_a_watchdog_ended_does),
        TEST(a_call_that_was_only_slow_is_no_hang),
        TEST(a_stream_behind_another_comes_after_it),
        TEST(suspects_that_aged_out_are_owned_up_to),
        TEST(a_persistent_kernel_is_no_hang_until_it_is_waited_for),
        TEST(work_that_finishes_with_a_stall_did_not_go_on_beside_it),
        TEST(the_programs_own_frame_is_shown_below_a_frameworks),
        TEST(a_kill_is_a_hang_only_if_a_stream_was_stuck),
        TEST(the_hosts_memory_is_shown_as_far_as_it_was_measured),
        TEST(each_ending_has_its_verdict),
        TEST(an_idle_server_is_running_until_it_falls_silent),
        TEST(a_live_job_hangs_without_a_stall_only_if_it_is_followed),
        TEST(a_recorded_tape_gives_what_it_has),
        TEST(a_fault_has_suspects_on_every_stream),
        TEST(a_launch_that_returns_a_fault_is_the_suspect_if_no_other_can_be),
        TEST(only_a_refusal_that_was_not_got_over_is_the_verdict),
        TEST(the_missing_one_of_a_thousand_ranks_is_named),
        TEST(a_mismatched_rank_is_named),
        TEST(a_late_rank_is_judged_by_the_call_that_it_came_with),
        TEST(healthy_ranks_may_be_a_few_calls_apart),
        TEST(rows_of_nonsense_still_give_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
