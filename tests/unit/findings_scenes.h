/* A host thread and a GPU, simulated: work runs when it has been launched and the GPU is free. */
#ifndef WT_TESTS_FINDINGS_SCENES_H
#define WT_TESTS_FINDINGS_SCENES_H

#include <string.h>

#include "fixture.h"

#define US UINT64_C(1000)
enum { CALL_NS = 4000, LATENCY_NS = 5000, QUEUED_NS = 1000, STEPS = 20 };

struct scene {
    struct fixture *f;
    uint64_t host_ns, gpu_ns, scope, origin, stream;
    bool without_calls;
};

static inline struct scene begin_scene(struct fixture *f, uint64_t pid) {
    char uuid[24];
    snprintf(uuid, sizeof uuid, "GPU-%d", (int)pid);
    begin_stream(f, 1, pid);
    add_device(f, 0, uuid);
    ADD(f, MEMORY, wt_memory, T0, 0, WT_GIB, 1, WT_MEMORY_DEVICE, .device = 0);
    return (struct scene){f, T0 + WT_MS, .stream = 7};
}

static inline void end_scene(struct scene *s) { end_stream(s->f, wt_max(s->host_ns, s->gpu_ns) + 1, WT_ENDING_EXIT); }

static inline struct wt_range enter(struct scene *s, const char *name) {
    const uint64_t parent = s->scope;
    s->scope = scope(s->f, parent, name);
    return (struct wt_range){s->host_ns, .scope = s->scope, .thread = 1};
}

static inline void leave(struct scene *s, struct wt_range range) {
    range.duration_ns = s->host_ns - range.start_ns;
    wt_builder_add(&s->f->builder, WT_KIND_RANGE, &range);
    s->scope = wt_dictionary_scope(&s->f->builder.dictionary, range.scope)->parent;
}

static inline void occupy_host(struct scene *s, const char *name, uint64_t ns) {
    const struct wt_range range = enter(s, name);
    s->host_ns += ns;
    leave(s, range);
}

static inline void call(struct scene *s, const char *function, enum wt_category category, uint64_t ns) {
    s->f->correlation++;
    if (!s->without_calls)
        ADD(s->f, CALL, wt_call, s->host_ns, ns, string(s->f, function), category, 1, s->f->correlation, s->scope,
            .stream = category == WT_CATEGORY_STREAM_WAIT ? s->stream : WT_ABSENT, .origin = s->origin);
    s->host_ns += ns;
}

static inline struct wt_work run_work(struct scene *s, uint64_t ready_ns, uint64_t ns, uint64_t correlation) {
    const uint64_t start_ns = wt_max(ready_ns, s->gpu_ns + QUEUED_NS);
    s->gpu_ns = start_ns + ns;
    return (struct wt_work){start_ns, ns, .stream = s->stream, .correlation = correlation, .scope = s->scope};
}

static inline void launch_shape(struct scene *s, uint64_t id, uint64_t ns) {
    call(s, "cuLaunchKernel", WT_CATEGORY_LAUNCH, CALL_NS);
    ADD(s->f, KERNEL, wt_kernel, run_work(s, s->host_ns + LATENCY_NS, ns, s->f->correlation), id, s->origin);
}

static inline void launch(struct scene *s, const char *name, uint64_t ns) { launch_shape(s, shape(s->f, name), ns); }

static inline void wait_in(struct scene *s, const char *function, enum wt_category category, uint64_t more_ns) {
    call(s, function, category, wt_max(s->gpu_ns, s->host_ns) - s->host_ns + more_ns);
}

static inline void synchronize(struct scene *s) { wait_in(s, "cuStreamSynchronize", WT_CATEGORY_SYNC, CALL_NS); }

/* One from or to pageable memory blocks the host until it is done. */
static inline void copy(struct scene *s, enum wt_direction direction, enum wt_memory_kind host, uint64_t bytes) {
    const bool up = direction == WT_DIRECTION_TO_DEVICE;
    ADD(s->f, COPY, wt_copy, run_work(s, s->host_ns + CALL_NS + LATENCY_NS, US + bytes / 20, s->f->correlation + 1),
        bytes, direction, up ? host : WT_MEMORY_DEVICE, up ? WT_MEMORY_DEVICE : host, .origin = s->origin);
    if (host == WT_MEMORY_PAGEABLE)
        wait_in(s, "cuMemcpy", WT_CATEGORY_COPY, CALL_NS);
    else
        call(s, "cuMemcpyAsync", WT_CATEGORY_COPY, CALL_NS);
}

typedef void step_function(struct scene *s, int step);

static inline void run_named_steps(struct scene *s, step_function *step, const char *name, int count) {
    for (int i = 0; i < count; i++) {
        const struct wt_range range = enter(s, name);
        step(s, i);
        leave(s, range);
    }
}

static inline void run_steps(struct scene *s, step_function *step) { run_named_steps(s, step, "step", STEPS); }

/* Ends the scene. Whatever it was, the causes must account for all idle time, and no time be at stake twice. */
static inline const struct wt_report *judge(struct scene *s) {
    end_scene(s);
    const struct wt_report *report = report_of(s->f, NULL);
    for (size_t i = 0; i < report->devices.count; i++) {
        uint64_t idle_ns = 0;
        for (int cause = 0; cause < WT_IDLE_CAUSES; cause++) idle_ns += report->devices.items[i].idle.ns[cause];
        assert_int_equal(idle_ns, report->devices.items[i].time.idle_ns);
    }
    uint64_t at_stake_ns = 0;
    for (size_t i = 0; i < report->findings.list.count; i++) {
        const struct wt_report_finding *finding = &report->findings.list.items[i];
        assert_true(finding->message && finding->remedy && finding->evidence_count);
        if (finding->at_stake_ns != WT_ABSENT) at_stake_ns += finding->at_stake_ns;
    }
    assert_true(at_stake_ns <= report->findings.examined_ns);
    return report;
}

static inline const struct wt_report *play(void **state, step_function *step) {
    struct scene s = begin_scene(*state, 10);
    run_steps(&s, step);
    return judge(&s);
}

/* `rules` are all that must be found, in order and each followed by a space. Gives the first. */
static inline const struct wt_report_finding *expect_rules(const struct wt_report *report, const char *rules) {
    char found[512] = "", *end = found;
    for (size_t i = 0; i < report->findings.list.count; i++)
        end = stpcpy(stpcpy(end, report->findings.list.items[i].rule), " ");
    assert_string_equal(found, rules);
    return report->findings.list.items;
}

#define assert_near(value, wanted) assert_in_range(value, (wanted) - (wanted) / 20, (wanted) + (wanted) / 20)

static inline const char *page(void **state) {
    return page_of(*state, (struct wt_page_options){.width = 200, .top = 10});
}

#endif
