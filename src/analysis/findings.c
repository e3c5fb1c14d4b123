/* The rules, and the part of the pass that gathers the host's side of their evidence. */
#include <string.h>

#include "analysis/findings_inquiry.h"
#include "analysis/match.h"

static const struct rule {
    const char *name;
    wt_judge *judge;
    bool estimate;        /* its time is not simply time that was seen to pass */
    const char *remedy;   /* unless the judge has a better one */
    uint64_t min_repeats; /* at one site: what happens less often is set-up, or an outlier */
} rules[WT_RULE_COUNT] = {
    [WT_RULE_OUTLIER_STEP] = {"outlier_step", wt_judge_steps, false,
                              .remedy =
                                  "Look at that step with --from and --to. Move periodic work, such as checkpoints and "
                                  "logging, off the training thread, and keep shapes fixed to avoid recompiling."},
    [WT_RULE_STRAGGLER] = {"straggler", wt_judge_ranks, true,
                           .remedy =
                               "Compare that rank with another (--rank): balance its share of the work and its input, "
                               "and check its GPU's clock and its CPU binding."},
    [WT_RULE_EXPOSED_COMMUNICATION] =
        {"exposed_communication", wt_judge_communication, false,
         .remedy = "Overlap it with compute: start collectives earlier, on their own stream, and "
                   "wait for them later. Or send less, or less often."},
    [WT_RULE_INPUT_STARVATION] =
        {"input_starvation", wt_judge_input, false,
         .remedy = "Prepare the next batch while the GPU works on this one: use worker processes and "
                   "prefetching (in PyTorch, DataLoader's num_workers), or preprocess ahead of time.",
         .min_repeats = 2},
    [WT_RULE_SLOW_HOST] = {"slow_host", wt_judge_slow_host, false,
                           .remedy =
                               "Profile the host there. Move its work to another thread, or launch the GPU's next work "
                               "before it.",
                           .min_repeats = 3},
    [WT_RULE_LAUNCH_BOUND] = {"launch_bound", wt_judge_launches, true,
                              .remedy =
                                  "Capture the region in a CUDA graph (in PyTorch, torch.cuda.graph or torch.compile's "
                                  "reduce-overhead mode), fuse its kernels, or give each more work."},
    [WT_RULE_NEEDLESS_SYNC] = {"needless_sync", wt_judge_syncs, true,
                               .remedy =
                                   "Unless the host needs the result at once, wait less often: keep values on the GPU "
                                   "(.item(), .cpu() and printing a tensor all wait), and order streams with events.",
                               .min_repeats = 5},
    [WT_RULE_PAGEABLE_COPIES] =
        {"pageable_copies", wt_judge_pageable, true,
         .remedy = "Use pinned memory and asynchronous copies on their own stream (cudaMallocHost; in "
                   "PyTorch, pin_memory=True and non_blocking=True).",
         .min_repeats = 3},
    [WT_RULE_TINY_COPIES] =
        {"tiny_copies", wt_judge_tiny, true,
         .remedy = "Gather them into one copy, pass small values as kernel arguments, or keep the data on "
                   "the GPU.",
         .min_repeats = 3},
    [WT_RULE_ALLOCATION_CHURN] =
        {"allocation_churn", wt_judge_churn, false,
         .remedy = "Allocate once and reuse the buffers, or use a pool (cudaMallocAsync; in PyTorch, "
                   "do not call empty_cache in the loop).",
         .min_repeats = 5},
    [WT_RULE_SMALL_GRID] = {"small_grid", wt_judge_grids, true,
                            .remedy =
                                "Split the work over more blocks, batch several launches into one, or run other work "
                                "beside it on another stream."},
    [WT_RULE_LOW_OCCUPANCY] = {"low_occupancy", wt_judge_occupancy, true, .remedy = NULL},
    [WT_RULE_LOCAL_MEMORY] = {"local_memory", wt_judge_local_memory, true,
                              .remedy =
                                  "See whether it spills (nvcc -Xptxas -v) and if so allow it more registers. Index "
                                  "per-thread arrays with constants, or move them to shared memory."},
    [WT_RULE_THROTTLING] = {"throttling", wt_judge_throttling, true, .remedy = NULL},
    [WT_RULE_MEMORY_LEAK] =
        {"memory_leak", wt_judge_leaks, false,
         .remedy = "Free or reuse what is allocated there. In PyTorch, look for tensors that are kept from "
                   "step to step, such as a loss that is summed without detach()."},
};

/* More calls than the driver lets the host get ahead by. */
enum { CALLS_KEPT = 4096, MIN_RANGE_NS = 50000, TOLERATED_LOSS_PERCENT = 1 };

/* The chosen one; and beside it the outermost that call themselves steps, as those of evaluation may. */
static unsigned step_traits(const struct wt_inquiry *inquiry, uint32_t id) {
    const struct wt_pass *pass = inquiry->pass;
    const struct wt_family *families = inquiry->families.list.items;
    const uint32_t chosen = inquiry->families.of_scope[pass->step_scope];
    if (!wt_name_suggests_step(wt_family_name(pass->dictionary, &families[id])))
        return id == chosen && !pass->step_numbers_recur ? WT_IS_STEP | WT_IN_STEP | WT_IS_UNNAMED_STEP : 0;
    if (wt_scope_is_of_a_library(pass->dictionary, families[id].first_scope)) return 0;
    for (uint32_t outer = families[chosen].parent; outer >= id; outer = families[outer].parent)
        if (outer == id) return 0;
    return WT_IS_STEP | WT_IN_STEP;
}

static bool read_scope_names(struct wt_inquiry *inquiry) {
    const struct wt_dictionary *dictionary = inquiry->pass->dictionary;
    if (!wt_families_find(&inquiry->families, dictionary)) return false;
    if (!(inquiry->traits = calloc(inquiry->families.list.count, 1))) return false;
    for (uint32_t i = 1; i < inquiry->families.list.count; i++) {
        const struct wt_family *family = &inquiry->families.list.items[i];
        const char *name = wt_family_name(dictionary, family);
        unsigned traits = inquiry->traits[family->parent] & (WT_IN_INPUT | WT_IN_STEP | WT_IN_WARM_UP);
        if (wt_name_suggests_warm_up(name)) traits |= WT_IN_WARM_UP;
        if (!(traits & WT_IN_INPUT) && wt_name_suggests_input(name)) traits |= WT_IS_INPUT | WT_IN_INPUT;
        inquiry->traits[i] = (uint8_t)(traits ? traits : step_traits(inquiry, i));
    }
    return true;
}

/* The other losses are of ranges, or of the work at either end of the tape. */
static bool leaves_holes(const char *reason) {
    static const char *const harmless[] = {"evicted", "unfinished", "too_deep", "writer_restart", "measured"};
    for (size_t i = 0; i < WT_COUNT(harmless); i++)
        if (strcmp(reason, harmless[i]) == 0) return false;
    return true;
}

static void describe_subject(const struct wt_pass *pass, const struct wt_source *source, struct wt_subject *subject) {
    const struct wt_stream *stream = source->stream;
    *subject = (struct wt_subject){.source = source, .stride = 1};
    if (!source->process) return;
    for (int kind = 0; kind < WT_KIND_COUNT; kind++)
        if (wt_kind_is_work(kind)) subject->work_left += stream->tallies[kind].rows;
    uint64_t first_ns = WT_ABSENT, lost = 0;
    wt_stream_work_period(stream, &first_ns, &subject->last_ns);
    subject->last_ns = wt_min(subject->last_ns, pass->work_to_ns);
    bool evicted = false;
    for (size_t i = 0; i < stream->losses.count; i++) {
        const char *reason = wt_name_text(pass->dictionary, stream->losses.items[i].reason);
        evicted |= strcmp(reason, "evicted") == 0;
        if (leaves_holes(reason)) wt_sum(&lost, stream->losses.items[i].count);
    }
    subject->work_alone = source->process->work_alone;
    subject->lossy = lost > subject->work_left / 100 * TOLERATED_LOSS_PERCENT;
    /* A trace that was cut from a running job has no allocations to speak of. */
    subject->from_its_start = !source->process->late && !source->process->watched && !source->began_untraced &&
                              !evicted && pass->from_ns <= first_ns && stream->tallies[WT_KIND_MEMORY].rows;
    subject->stepping.by_marks = pass->step_domain && stream->tallies[WT_KIND_MARK].rows;
}

static bool begin(struct wt_pass *pass, void *state) {
    struct wt_inquiry *inquiry = state;
    const struct wt_filter *filter = &pass->report->filter;
    inquiry->pass = pass;
    if (!wt_variants_begin(inquiry)) return false;
    if (wt_filter_picks_work(filter) || filter->device != WT_ABSENT) return true;
    if (!(inquiry->subjects = calloc(pass->source_count + 1, sizeof *inquiry->subjects))) return false;
    inquiry->subject_count = pass->source_count;
    for (size_t i = 0; i < pass->source_count; i++) describe_subject(pass, &pass->sources[i], &inquiry->subjects[i]);
    pass->on_work = wt_inquiry_see_work;
    pass->work_observer = inquiry;
    return read_scope_names(inquiry);
}

static bool take_calls(struct wt_subject *subject, const struct wt_batch *batch) {
    struct wt_deed *const room = wt_backlog_room(&subject->calls, batch->count, CALLS_KEPT), *deed = room;
    if (!room) return false;
    for (const struct wt_call *row = batch->rows, *end = row + batch->count; row < end; row++)
        if (row->category - 1 < WT_CATEGORY_COUNT - 1 && row->captured != 1)
            *deed++ = (struct wt_deed){.start_ns = row->start_ns,
                                       .end_ns = row->start_ns + wt_or_zero(row->duration_ns),
                                       .thread = (uint32_t)row->thread,
                                       .scope = (uint32_t)row->scope,
                                       .name = (uint32_t)row->function,
                                       .correlation = (uint32_t)row->correlation,
                                       .origin = (uint32_t)row->origin,
                                       .stream = (uint16_t)row->stream,
                                       .category = (uint8_t)row->category};
    return wt_backlog_commit(&subject->calls, (size_t)(deed - room));
}

static bool take_ranges(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_batch *batch) {
    wt_subject_open_ranges(inquiry, subject, subject->now_ns, subject->now_ns);
    struct wt_deed *const room = wt_backlog_room(&subject->ranges, batch->count, 0), *deed = room;
    if (!room) return false;
    for (const struct wt_range *row = batch->rows, *end = row + batch->count; row < end; row++)
        if (row->duration_ns >= MIN_RANGE_NS)
            *deed++ = (struct wt_deed){row->start_ns,
                                       row->duration_ns == WT_ABSENT ? UINT64_MAX : row->start_ns + row->duration_ns,
                                       (uint32_t)row->thread, .scope = (uint32_t)row->scope};
    return wt_backlog_commit(&subject->ranges, (size_t)(deed - room));
}

static bool take_edges(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_batch *batch) {
    if (subject->stepping.by_marks != (batch->kind == WT_KIND_MARK)) return true;
    struct wt_deed *const room = wt_backlog_room(&subject->stepping.edges, 2 * batch->count, 0), *deed = room;
    if (!room) return false;
    const struct wt_mark *marks = batch->rows;
    const struct wt_range *ranges = batch->rows;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->kind == WT_KIND_MARK) {
            if (marks[i].domain != inquiry->pass->step_domain) continue;
            *deed++ = (struct wt_deed){marks[i].time_ns, .name = (uint32_t)marks[i].name, .category = WT_STEP_MARKED};
        } else if ((inquiry->traits[inquiry->families.of_scope[ranges[i].scope]] & WT_IS_STEP) &&
                   wt_or_zero(ranges[i].duration_ns)) {
            const uint32_t scope = (uint32_t)ranges[i].scope;
            /* An end comes before a start at the same time, in whatever order they were stored. */
            *deed++ = (struct wt_deed){ranges[i].start_ns, .scope = scope, .category = WT_STEP_BEGINS};
            *deed++ = (struct wt_deed){ranges[i].start_ns + ranges[i].duration_ns - 1, .scope = scope,
                                       .category = WT_STEP_ENDS};
        }
    }
    return wt_backlog_commit(&subject->stepping.edges, (size_t)(deed - room));
}

static bool take(struct wt_pass *pass WT_UNUSED, void *state, const struct wt_batch *batch) {
    struct wt_inquiry *inquiry = state;
    if (!inquiry->subjects) return true;
    struct wt_subject *subject = &inquiry->subjects[batch->stream];
    if (!subject->work_left && !subject->uses) return true;
    switch (batch->kind) {
    case WT_KIND_MEMORY: return wt_holdings_take(inquiry, batch);
    case WT_KIND_CALL: return !subject->work_left || take_calls(subject, batch);
    case WT_KIND_MARK: return take_edges(inquiry, subject, batch);
    default:
        return take_edges(inquiry, subject, batch) && (!subject->work_left || take_ranges(inquiry, subject, batch));
    }
}

static void report_time(struct wt_inquiry *inquiry, const struct wt_subject *subject) {
    struct wt_report *report = inquiry->pass->report;
    for (size_t i = 0; i < subject->lanes.count; i++) {
        const struct wt_lane *lane = &subject->lanes.items[i];
        struct wt_report_idle *idle = &report->devices.items[lane->gpu].idle;
        idle->known = true;
        if (!subject->lossy) wt_sum(&report->findings.unexplained_ns, lane->idle_ns[WT_IDLE_UNKNOWN]);
        wt_sum(&report->findings.examined_ns, lane->busy_ns);
        for (int cause = 0; cause < WT_IDLE_CAUSES; cause++) {
            wt_sum(&idle->ns[cause], lane->idle_ns[cause]);
            if (cause != WT_IDLE_WARM_UP) wt_sum(&report->findings.examined_ns, lane->idle_ns[cause]);
        }
    }
    struct wt_report_process *process = subject->source->process;
    if (!process) return;
    report->findings.lossy_processes += subject->lossy && subject->uses;
    process->warm_up.start_ns = subject->first_ns;
    process->warm_up.duration_ns = subject->warm_until_ns - subject->first_ns;
}

static int compare_findings(const void *left, const void *right) {
    const struct wt_report_finding *a = left, *b = right;
    int order = wt_descending(a->at_stake_ns, b->at_stake_ns);
    if (!order) order = wt_descending(a->bytes, b->bytes);
    if (!order) order = strcmp(a->rule, b->rule);
    return order ? order : wt_ascending(a->start_ns, b->start_ns);
}

void wt_findings_sort(struct wt_report_findings *findings) { WT_SORT(&findings->list, compare_findings); }

size_t wt_findings_leading(const struct wt_report_findings *findings) {
    size_t profiled = 0;
    for (size_t i = 0; i < findings->list.count; i++) profiled += findings->list.items[i].profiled;
    return wt_min(findings->list.count, WT_LEADING_FINDINGS + wt_min(profiled, WT_LEADING_FINDINGS));
}

static bool finish(struct wt_pass *pass, void *state) {
    struct wt_inquiry *inquiry = state;
    struct wt_report_findings *findings = &pass->report->findings;
    wt_variants_finish(inquiry);
    if (!(findings->sought = inquiry->subjects)) return !pass->failed;
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        wt_subject_finish(inquiry, &inquiry->subjects[i]);
        report_time(inquiry, &inquiry->subjects[i]);
    }
    for (const struct rule *rule = rules + WT_NO_RULE + 1; rule < rules + WT_RULE_COUNT; rule++) {
        /* Engines that measure launches slow the host between their measurements too, and other ranks wait for it. */
        if (pass->report->held_ns && rule < rules + WT_RULE_SMALL_GRID) continue;
        const size_t first = findings->list.count;
        if (rule->min_repeats) wt_set_one_offs_apart(inquiry, (enum wt_rule)(rule - rules), rule->min_repeats);
        rule->judge(inquiry);
        for (size_t i = first; i < findings->list.count; i++) {
            struct wt_report_finding *finding = &findings->list.items[i];
            finding->rule = rule->name;
            finding->estimate = rule->estimate && finding->at_stake_ns != WT_ABSENT;
            if (!finding->remedy) finding->remedy = rule->remedy;
        }
    }
    wt_findings_sort(findings);
    return !pass->failed;
}

static void deinit(void *state) {
    struct wt_inquiry *inquiry = state;
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        struct wt_subject *subject = &inquiry->subjects[i];
        void *const owned[] = {subject->calls.items, subject->ranges.items,   subject->open_ranges.items,
                               subject->lanes.items, subject->meetings.items, subject->uses};
        for (size_t j = 0; j < WT_COUNT(owned); j++) free(owned[j]);
        wt_stepping_deinit(&subject->stepping);
    }
    if (inquiry->pass) inquiry->pass->on_work = NULL;
    void *const owned[] = {inquiry->subjects, inquiry->traits, inquiry->shapes, inquiry->variants.items,
                           inquiry->sites.items};
    for (size_t i = 0; i < WT_COUNT(owned); i++) free(owned[i]);
    wt_families_deinit(&inquiry->families);
    wt_intern_deinit(&inquiry->variant_keys);
    wt_map_deinit(&inquiry->site_places);
    wt_holdings_destroy(inquiry->holdings);
}

const struct wt_part wt_part_findings = {
    .kinds = WT_KIND_BIT(WT_KIND_CALL) | WT_KIND_BIT(WT_KIND_RANGE) | WT_KIND_BIT(WT_KIND_MARK) |
             WT_KIND_BIT(WT_KIND_MEMORY),
    .state_bytes = sizeof(struct wt_inquiry),
    .begin = begin,
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
