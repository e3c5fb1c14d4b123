/* The pieces of the tapes that test_postmortem.c makes, and how it reads them back. */
#ifndef WT_TESTS_POSTMORTEM_TAPES_H
#define WT_TESTS_POSTMORTEM_TAPES_H

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "render/postmortem.h"

#define AT(seconds) (T0 + (uint64_t)((seconds)*1e9))
#define QUERY(...) (&(struct wt_postmortem_query){__VA_ARGS__})

enum { MAIN_STREAM = 7, SIDE_STREAM = 13, PID = 100, OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700 };

/* ---- Writing ---- */

static void add_number(struct fixture *f, const char *key, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    add_label(f, key, text);
}

/* A child of the launcher, which in these tapes is process 0. */
static void begin_process(struct fixture *f, uint32_t run, uint64_t pid) {
    begin_watched_stream(f, run, pid);
    add_label(f, "mode", "watch");
    add_number(f, "parent_pid", 0);
    add_device(f, 0, "GPU-0");
}

static void add_launcher(struct fixture *f, uint32_t run, uint64_t time_ns, uint64_t status, uint64_t signal) {
    begin_stream(f, run, 0);
    add_label(f, "command", "python train.py");
    if (time_ns) ADD(f, END, wt_end, time_ns, WT_ENDING_EXIT, status, signal);
    flush(f);
}

static struct wt_operation call(struct fixture *f, uint64_t time_ns, const char *function, enum wt_category category) {
    return (struct wt_operation){time_ns,
                                 WT_MS / 1000,
                                 string(f, function),
                                 category,
                                 PID,
                                 scope(f, scope(f, 0, "step"), "forward"),
                                 .stream = WT_ABSENT,
                                 .sequence = WT_ABSENT,
                                 .bytes = WT_ABSENT,
                                 .awaited_stream = WT_ABSENT,
                                 .awaited_sequence = WT_ABSENT};
}

static void add_operation(struct fixture *f, struct wt_operation operation) {
    wt_builder_add(&f->builder, WT_KIND_OPERATION, &operation);
}

/* Launches `first` to `last` of a stream, a microsecond apart, with a checkpoint after every `every`th. */
static void add_launches(struct fixture *f, uint64_t time_ns, uint64_t stream, const char *name, uint64_t first,
                         uint64_t last, uint64_t every) {
    for (uint64_t sequence = first; sequence <= last; sequence++) {
        struct wt_operation launch = call(f, time_ns + sequence * 1000, "cuLaunchKernel", WT_CATEGORY_LAUNCH);
        launch.stream = stream;
        launch.sequence = sequence;
        launch.checkpoint = sequence % every == 0;
        launch.shape = shape(f, name);
        add_operation(f, launch);
    }
}

static void add_progress(struct fixture *f, uint64_t time_ns, uint64_t stream, uint64_t finished, uint64_t issued,
                         uint64_t since_ns) {
    ADD(f, PROGRESS, wt_progress, time_ns, stream, 0, issued, finished,
        finished < issued ? WT_STREAM_BUSY : WT_STREAM_IDLE, since_ns);
}

static void add_incident(struct fixture *f, uint64_t time_ns, enum wt_cause cause, uint64_t since_ns, uint64_t stream) {
    ADD(f, INCIDENT, wt_incident, time_ns, cause, since_ns, stream, WT_ABSENT, .result = WT_ABSENT, .bytes = WT_ABSENT);
}

static uint64_t frame(struct fixture *f, uint64_t caller, const char *module, uint64_t offset, const char *symbol) {
    return wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME,
                             &(struct wt_frame){caller, string(f, module), offset, string(f, symbol), 0});
}

/* The main thread, in `function` or outside CUDA, and three idle workers. */
static void add_threads(struct fixture *f, uint64_t time_ns, uint64_t pid, const char *function, const char *python) {
    ADD(f, WAITING, wt_waiting, time_ns, pid, scope(f, 0, "step"), string(f, function), AT(2), WT_ABSENT);
    uint64_t native = frame(f, 0, "/usr/bin/python3", 0x100, "_PyEval_EvalFrameDefault");
    native = frame(f, native, "/lib/libtorch.so", 0x200, "_ZN2at4cuda4waitEv");
    native = frame(f, native, "/opt/libwarptape.so", 0x300, "our_wrapper");
    if (*function) native = frame(f, frame(f, native, "/lib/libcuda.so.1", 0x400, ""), "/lib/libcuda.so.1", 0x500, "");
    ADD(f, STACK, wt_stack, time_ns, pid, string(f, "python"), native,
        frame(f, frame(f, 0, "/job/train.py", 90, "<module>"), "/job/train.py", 41, python));
    for (uint64_t i = 1; i <= 3; i++)
        ADD(f, STACK, wt_stack, time_ns, 100000 + i, string(f, "worker"), frame(f, 0, "/lib/libc.so.6", 0x10, "poll"),
            0);
}

static void close_process(struct fixture *f, uint64_t time_ns, uint64_t status) {
    add_incident(f, time_ns, WT_CAUSE_END, WT_ABSENT, WT_ABSENT);
    ADD(f, END, wt_end, time_ns, status == WT_ABSENT ? WT_ENDING_VANISHED : WT_ENDING_EXIT, status, WT_ABSENT);
    flush(f);
}

/* Of 200 launches, the 70th is `spin`. The stream stops at 2 s, and the stall is reported at 12 s. */
static void add_hang(struct fixture *f, uint64_t every) {
    begin_process(f, 1, PID);
    add_launches(f, AT(1), MAIN_STREAM, "_Z4gemmPf", 1, 69, every);
    add_launches(f, AT(1), MAIN_STREAM, "_Z4spinv", 70, 70, every);
    add_launches(f, AT(1), MAIN_STREAM, "relu", 71, 200, every);
    add_incident(f, AT(12), WT_CAUSE_STALL, AT(2), MAIN_STREAM);
    add_progress(f, AT(12), MAIN_STREAM, 69 / every * every, 200, AT(2));
    add_threads(f, AT(12), PID, "cuCtxSynchronize", "train_step");
    for (uint64_t second = 1; second < 20; second++)
        ADD(f, GPU_SAMPLE, wt_gpu_sample, AT(second), 0, 100, 0, second * WT_GIB, 120000, 700000, 41, 1980, 2619, 0,
            WT_NO_GPU_ACTIVITY);
}

static void add_refusal(struct fixture *f, uint64_t time_ns, uint64_t bytes, bool incident) {
    struct wt_operation request = call(f, time_ns, "cuMemAlloc_v2", WT_CATEGORY_ALLOCATE);
    request.bytes = bytes;
    request.result = OUT_OF_MEMORY;
    request.failure = WT_FAILURE_OUT_OF_MEMORY;
    request.error = string(f, "CUDA_ERROR_OUT_OF_MEMORY");
    add_operation(f, request);
    if (!incident) return;
    const uint64_t noticed_ns = time_ns + WT_MS;
    ADD(f, INCIDENT, wt_incident, noticed_ns, WT_CAUSE_OUT_OF_MEMORY, time_ns, WT_ABSENT, PID, request.scope,
        request.function, request.error, OUT_OF_MEMORY, bytes);
    ADD(f, HOLDING, wt_holding, noticed_ns, scope(f, 0, "weights"), 20 * WT_GIB, 300, WT_GIB, 70 * WT_GIB, 0);
    ADD(f, HOLDING, wt_holding, noticed_ns, scope(f, 0, "cache"), 50 * WT_GIB, 2, 25 * WT_GIB, 70 * WT_GIB, 0);
}

static void add_collectives(struct fixture *f, uint64_t rank, uint64_t ranks, uint64_t last, uint64_t last_bytes) {
    for (uint64_t sequence = 0; sequence <= last; sequence++)
        ADD(f, COLLECTIVE, wt_collective, AT(1) + sequence * WT_MS,
            string(f, sequence ? "ncclAllReduce" : "ncclCommInitRank"), PID + rank, 0, 0xabc, rank, ranks, sequence,
            !sequence          ? WT_ABSENT
            : sequence == last ? last_bytes
                               : 4096,
            WT_ABSENT, WT_ABSENT, MAIN_STREAM, 0);
}

/* Each host has eight ranks, and a run of its own. */
static void begin_rank(struct fixture *f, uint64_t rank) {
    char host[24];
    snprintf(host, sizeof host, "node%" PRIu64, rank / 8);
    begin_process(f, (uint32_t)(1 + rank / 8), PID + rank);
    add_label(f, "host", host);
    add_number(f, "rank", rank);
    add_number(f, "start_ns", T0);
}

static void add_waiting_rank(struct fixture *f, uint64_t rank, uint64_t ranks, uint64_t last_bytes) {
    begin_rank(f, rank);
    add_collectives(f, rank, ranks, 5, last_bytes);
    add_launches(f, AT(1), MAIN_STREAM, "ncclDevKernel_AllReduce", 1, 5, 1);
    add_incident(f, AT(12), WT_CAUSE_STALL, AT(2), MAIN_STREAM);
    add_progress(f, AT(12), MAIN_STREAM, 4, 5, AT(2));
    add_threads(f, AT(12), PID + rank, "cuStreamSynchronize", "train_step");
    close_process(f, AT(600), WT_ABSENT);
}

/* ---- Reading ---- */

static struct wt_postmortem *latest;

static int teardown(void **state) {
    wt_postmortem_destroy(latest);
    latest = NULL;
    return fixture_teardown(state);
}

static FILE *begin_output(struct fixture *f) {
    static size_t size;
    free(f->text);
    return open_memstream(&f->text, &size);
}

static const char *page_with(struct fixture *f, struct wt_page_options options) {
    FILE *out = begin_output(f);
    assert_null(wt_render_postmortem(out, latest, &options));
    assert_int_equal(fclose(out), 0);
    return f->text;
}

static const char *page(struct fixture *f) { return page_with(f, (struct wt_page_options){100, 0, false}); }

static const char *json(struct fixture *f) {
    FILE *out = begin_output(f);
    assert_null(wt_render_postmortem_json(out, latest));
    assert_int_equal(fclose(out), 0);
    return f->text;
}

/* In `query`, a pid or a rank of 0 is any. Gives the process that the verdict is about, with the JSON in f->text. */
static const struct wt_last_process *examine(struct fixture *f, struct wt_postmortem_query *query,
                                             enum wt_verdict verdict) {
    wt_postmortem_destroy(latest);
    latest = NULL;
    query->pid = query->pid ? query->pid : WT_ABSENT;
    query->rank = query->rank ? query->rank : WT_ABSENT;
    query->now_ns = query->now_ns ? query->now_ns : T0 + 1000 * HOUR;
    query->launches = 8;
    query->detailed = 16;
    assert_null(try_open(f, f->directory));
    assert_null(wt_postmortem_create(f->tape, query, &latest));
    page(f);
    json(f);
    if (latest->verdict != verdict) fail_msg("%s", f->text);
    return latest->processes.count ? latest->processes.items[0] : NULL;
}

static const struct wt_last_process *expect(struct fixture *f, enum wt_verdict verdict) {
    return examine(f, QUERY(0), verdict);
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++) count += *text == '\n';
    return count;
}

static uint64_t first_suspect(const struct wt_last_stream *stream) {
    return stream->launches.items[stream->first_suspect].operation.sequence;
}

#endif
