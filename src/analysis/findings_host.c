/* The rules about what the host did while the GPU waited. */
#include "analysis/findings_inquiry.h"

/* What happens less often than this is set-up, or an outlier. */
enum { MIN_WAITS = 3, MIN_BLOCKING_CALLS = 5, MIN_LAUNCHES = 64, MIN_TINY_COPIES = 64 };

static struct wt_case gather(const struct wt_inquiry *inquiry, enum wt_rule rule, uint32_t subject,
                             uint64_t min_repeats) {
    struct wt_case found = {rule, subject, .min_repeats = min_repeats};
    wt_case_gather(inquiry, &found);
    return found;
}

static void note_waits(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found,
                       const char *where) {
    wt_finding_note(inquiry, finding, "It was idle %s times %s, for %s on average and %s at most.",
                    WT_NUMBER(found->count), where, WT_TIME(found->ns / found->count), WT_TIME(found->worst->worst_ns));
    wt_finding_place(inquiry, finding, found);
}

/* A single long wait must not carry a rule about what keeps happening. */
static bool recurs(const struct wt_inquiry *inquiry, const struct wt_case *found) {
    return found->worst && wt_matters(inquiry, wt_case_stake(inquiry, found)) &&
           found->worst->worst_ns <= found->ns - found->ns / 5;
}

void wt_judge_input(struct wt_inquiry *inquiry) {
    const struct wt_case named = gather(inquiry, WT_RULE_INPUT_STARVATION, WT_IN_LOADER, 2);
    const struct wt_case unnamed = gather(inquiry, WT_RULE_INPUT_STARVATION, WT_BEFORE_UPLOAD, MIN_WAITS);
    const bool in_loader = named.ns >= unnamed.ns;
    const struct wt_case *found = in_loader ? &named : &unnamed;
    if (!recurs(inquiry, found)) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, wt_case_stake(inquiry, found), "The GPU is starved of input: it waits %s.",
                       in_loader ? "for the data loader" : "for the host before each upload");
    if (!finding) return;
    note_waits(inquiry, finding, found,
               in_loader ? "while the thread that feeds it was loading data" : "before a copy to the GPU");
}

void wt_judge_slow_host(struct wt_inquiry *inquiry) {
    const struct wt_case found = gather(inquiry, WT_RULE_SLOW_HOST, WT_ANY_SUBJECT, MIN_WAITS);
    if (!recurs(inquiry, &found)) return;
    struct wt_report_finding *finding = wt_finding_add(
        inquiry, wt_case_stake(inquiry, &found), "The GPU keeps waiting while the host is busy with something else.");
    if (!finding) return;
    note_waits(inquiry, finding, &found, "with nothing launched");
    if (finding->place.file || finding->operator_name || finding->module)
        wt_finding_note(inquiry, finding, "The origin is that of the launch that ended the wait.");
}

void wt_judge_launches(struct wt_inquiry *inquiry) {
    const struct wt_case found = gather(inquiry, WT_RULE_LAUNCH_BOUND, WT_ANY_SUBJECT, 1);
    if (found.count < MIN_LAUNCHES || !recurs(inquiry, &found)) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, wt_case_stake(inquiry, &found),
                       "The GPU finishes work faster than the host can launch it: the region is launch-bound.");
    if (!finding) return;
    wt_finding_note(inquiry, finding, "It waited for %s launches in close succession, %s on average.",
                    WT_NUMBER(found.count), WT_TIME(found.ns / found.count));
    wt_finding_note(inquiry, finding, "Tracing slows launches, so the untraced program loses less.");
    wt_finding_place(inquiry, finding, &found);
    finding->duration_ns = WT_ABSENT;
}

static const char *function_of(const struct wt_inquiry *inquiry, const struct wt_case *found) {
    return wt_name_text(inquiry->pass->dictionary, found->costliest->subject);
}

void wt_judge_syncs(struct wt_inquiry *inquiry) {
    const struct wt_case found = gather(inquiry, WT_RULE_NEEDLESS_SYNC, WT_ANY_SUBJECT, MIN_BLOCKING_CALLS);
    if (!recurs(inquiry, &found)) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, wt_case_stake(inquiry, &found),
                       "The host keeps synchronizing, and the GPU then has nothing to do until the next launch.");
    if (!finding) return;
    wt_finding_note(inquiry, finding, "%s blocking calls left it idle for %s on average; %s cost the most.",
                    WT_NUMBER(found.count), WT_TIME(found.ns / found.count), function_of(inquiry, &found));
    wt_finding_place(inquiry, finding, &found);
}

static void note_copies(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *copies,
                        const struct wt_case *all) {
    if (all->ns > copies->ns)
        wt_finding_note(inquiry, finding, "They ran for %s with no other work, and left the GPU idle for %s more.",
                        WT_TIME(copies->ns), WT_TIME(all->ns - copies->ns));
    else
        wt_finding_note(inquiry, finding, "They ran for %s with no other work.", WT_TIME(copies->ns));
    wt_finding_place(inquiry, finding, all);
}

void wt_judge_pageable(struct wt_inquiry *inquiry) {
    const struct wt_report *report = inquiry->pass->report;
    const struct wt_case copies = gather(inquiry, WT_RULE_PAGEABLE_COPIES, 0, MIN_WAITS);
    const struct wt_case all = gather(inquiry, WT_RULE_PAGEABLE_COPIES, WT_ANY_SUBJECT, MIN_WAITS);
    if (!copies.count || !recurs(inquiry, &all)) return;
    struct wt_report_finding *finding = wt_finding_add(
        inquiry, wt_case_stake(inquiry, &all),
        "%s copies use pageable host memory, which is slower and blocks the host.", WT_NUMBER(copies.count));
    if (!finding) return;
    note_copies(inquiry, finding, &copies, &all);
    for (size_t i = 0; i < report->copies.count; i++) {
        const struct wt_report_copy *copy = &report->copies.items[i];
        if ((copy->from != WT_MEMORY_PAGEABLE && copy->to != WT_MEMORY_PAGEABLE) ||
            copy->direction == WT_DIRECTION_ON_HOST || copy->transfer.bytes_per_second == WT_ABSENT)
            continue;
        wt_finding_note(inquiry, finding, "Pageable copies %s the GPU moved %s at %s/s.",
                        copy->from == WT_MEMORY_PAGEABLE ? "to" : "from", wt_format_bytes(copy->transfer.bytes).text,
                        wt_format_bytes(copy->transfer.bytes_per_second).text);
        break;
    }
}

void wt_judge_tiny(struct wt_inquiry *inquiry) {
    const struct wt_case copies = gather(inquiry, WT_RULE_TINY_COPIES, 0, MIN_WAITS);
    const struct wt_case all = gather(inquiry, WT_RULE_TINY_COPIES, WT_ANY_SUBJECT, MIN_WAITS);
    if (copies.count < MIN_TINY_COPIES || !recurs(inquiry, &all)) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, wt_case_stake(inquiry, &all),
                       "%s copies between host and GPU are under %d KiB, so overhead dominates.",
                       WT_NUMBER(copies.count), WT_TINY_COPY_BYTES / 1024);
    if (finding) note_copies(inquiry, finding, &copies, &all);
}

static uint64_t count_calls(const struct wt_report *report, enum wt_category category) {
    uint64_t calls = 0;
    for (size_t i = 0; i < report->functions.count; i++)
        if (report->functions.items[i].category == category) wt_sum(&calls, report->functions.items[i].calls);
    return calls;
}

static bool is_free(const struct wt_report *report, const char *name) {
    for (size_t i = 0; i < report->functions.count; i++)
        if (report->functions.items[i].name == name) return report->functions.items[i].category == WT_CATEGORY_FREE;
    return false;
}

/* A program that only grows, and frees all when its work is done, has no churn. */
static bool frees_between_work(const struct wt_inquiry *inquiry) {
    uint64_t frees = 0;
    for (size_t i = 0; i < inquiry->sites.count; i++) {
        const struct wt_site *site = &inquiry->sites.items[i];
        if (site->rule == WT_RULE_ALLOCATION_CHURN && wt_site_counts(inquiry, site) &&
            is_free(inquiry->pass->report, wt_name_text(inquiry->pass->dictionary, site->subject)))
            frees += site->count;
    }
    return frees >= MIN_BLOCKING_CALLS;
}

void wt_judge_churn(struct wt_inquiry *inquiry) {
    const struct wt_report *report = inquiry->pass->report;
    const struct wt_case found = gather(inquiry, WT_RULE_ALLOCATION_CHURN, WT_ANY_SUBJECT, MIN_BLOCKING_CALLS);
    if (!recurs(inquiry, &found) || !frees_between_work(inquiry)) return;
    struct wt_report_finding *finding = wt_finding_add(
        inquiry, wt_case_stake(inquiry, &found), "The GPU waits while memory is allocated and freed over and over.");
    if (!finding) return;
    wt_finding_note(inquiry, finding, "The program made %s calls that allocate and %s that free.",
                    WT_NUMBER(count_calls(report, WT_CATEGORY_ALLOCATE)),
                    WT_NUMBER(count_calls(report, WT_CATEGORY_FREE)));
    wt_finding_note(inquiry, finding, "%s of them left it idle, for %s on average; %s cost the most.",
                    WT_NUMBER(found.count), WT_TIME(found.ns / found.count), function_of(inquiry, &found));
    wt_finding_place(inquiry, finding, &found);
}
