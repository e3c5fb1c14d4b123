/* Ranks: their clocks, the one that the others wait for, and communication that nothing hides.
 *
 * A collective ends at nearly the same moment on all its ranks. That tells which kernels are one collective, also where
 * a trace lacks some, and how far apart two hosts' clocks are. The rank whose kernel is shortest arrived last.
 */
#include <inttypes.h>
#include <string.h>

#include "analysis/findings_inquiry.h"
#include "base/sums.h"

enum {
    MEETINGS_KEPT = 1 << 18, /* by all processes */
    RUN = 64,                /* collectives in a row that are kept or left out together */
    TOLERANCE_NS = 500000,   /* between the ends of one collective */
    SAMPLE = 128,
    GUESSES = 8,
    HEAD_START = 96, /* collectives by which one trace may begin before another */
    MIN_MATCHES = 4,
};

void wt_subject_meet(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_busy_work *work) {
    const size_t limit = wt_round_up(wt_min(MEETINGS_KEPT / inquiry->subject_count + 1, 1 << 14), 4 * RUN);
    if (subject->meetings.count == limit) {
        struct wt_meeting *items = subject->meetings.items;
        for (size_t i = RUN; i < limit / 2; i += RUN) memcpy(items + i, items + 2 * i, RUN * sizeof *items);
        subject->meetings.count /= 2;
        subject->stride *= 2;
    }
    if (subject->collectives++ / RUN % subject->stride) return;
    const struct wt_meeting meeting = {work->end_ns, work->end_ns - work->start_ns,
                                       inquiry->variants.items[inquiry->shapes[work->detail].variant].name};
    inquiry->pass->failed |= !WT_PUSH(&subject->meetings, meeting);
}

static int compare_meetings(const void *left, const void *right) {
    return wt_ascending(((const struct wt_meeting *)left)->end_ns, ((const struct wt_meeting *)right)->end_ns);
}

/* ---- Clocks. Offsets wrap, so that they can be negative. ---- */

/* The reference's kernel of that name that ended nearest to the time, if any did within the tolerance. */
static const struct wt_meeting *counterpart(const struct wt_subject *reference, uint32_t name, uint64_t end_ns) {
    const struct wt_meeting *items = reference->meetings.items, *best = NULL;
    size_t low = 0;
    for (size_t high = reference->meetings.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (items[middle].end_ns < end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low - wt_min(low, 2); i < wt_min(low + 2, reference->meetings.count); i++)
        if (items[i].name == name &&
            wt_distance(items[i].end_ns, end_ns) < (best ? wt_distance(best->end_ns, end_ns) : TOLERANCE_NS))
            best = &items[i];
    return best;
}

/* It stops adding at the limit. */
static uint64_t misfit(const struct wt_subject *reference, const struct wt_subject *subject, uint64_t offset_ns,
                       uint64_t limit_ns) {
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < wt_min(subject->meetings.count, SAMPLE) && sum_ns < limit_ns; i++) {
        const struct wt_meeting *own = &subject->meetings.items[i];
        const struct wt_meeting *other = counterpart(reference, own->name, own->end_ns + offset_ns);
        sum_ns += other ? wt_distance(other->end_ns, own->end_ns + offset_ns) : TOLERANCE_NS;
    }
    return sum_ns;
}

struct guess {
    uint64_t offset_ns, misfit_ns;
};

/* Tries each of the subject's first `own` collectives as each of the reference's first `others`. */
static void improve(struct guess *best, const struct wt_subject *reference, const struct wt_subject *subject,
                    size_t own, size_t others) {
    for (size_t i = 0; i < wt_min(subject->meetings.count, own); i++)
        for (size_t j = 0; j < wt_min(reference->meetings.count, others); j++) {
            const uint64_t offset_ns = reference->meetings.items[j].end_ns - subject->meetings.items[i].end_ns;
            const uint64_t misfit_ns = misfit(reference, subject, offset_ns, best->misfit_ns);
            if (misfit_ns < best->misfit_ns) *best = (struct guess){offset_ns, misfit_ns};
        }
}

static uint64_t guess_offset(const struct wt_subject *reference, const struct wt_subject *subject) {
    struct guess best = {0, misfit(reference, subject, 0, UINT64_MAX)};
    improve(&best, reference, subject, GUESSES, GUESSES);
    /* A regular job fits itself at any shift, so one that fits well is not shifted further. */
    if (best.misfit_ns < wt_min(subject->meetings.count, SAMPLE) * TOLERANCE_NS / 10) return best.offset_ns;
    improve(&best, reference, subject, 1, HEAD_START);
    improve(&best, reference, subject, HEAD_START, 1);
    return best.offset_ns;
}

struct match {
    const struct wt_meeting *own, *other;
    int64_t offset_ns;
};

/* Follows the offset from one to the next, since clocks drift. `matches` has room for all of the subject's. */
static size_t match_all(const struct wt_subject *reference, const struct wt_subject *subject, uint64_t offset_ns,
                        struct match *matches) {
    size_t count = 0;
    for (size_t i = 0; i < subject->meetings.count; i++) {
        const struct wt_meeting *own = &subject->meetings.items[i];
        const struct wt_meeting *other = counterpart(reference, own->name, own->end_ns + offset_ns);
        if (!other || (count && matches[count - 1].other == other)) continue;
        matches[count++] = (struct match){own, other, (int64_t)(other->end_ns - own->end_ns)};
        offset_ns += (uint64_t)((int64_t)(other->end_ns - own->end_ns - offset_ns) / 8);
    }
    return count;
}

static int compare_offsets(const void *left, const void *right) {
    const int64_t a = ((const struct match *)left)->offset_ns, b = ((const struct match *)right)->offset_ns;
    return (a > b) - (a < b);
}

/* Ends that agree no better than any two would by chance say nothing. */
static struct wt_report_clock fit_clock(const struct wt_subject *reference, const struct wt_subject *subject,
                                        struct match *matches, size_t count) {
    if (count < MIN_MATCHES || count < wt_min(subject->meetings.count, reference->meetings.count) / 3)
        return (struct wt_report_clock){0};
    qsort(matches, count, sizeof *matches, compare_offsets);
    const uint64_t middle_ns = (uint64_t)matches[count / 2].offset_ns;
    const uint64_t error_ns = wt_max(middle_ns - (uint64_t)matches[count / 40].offset_ns,
                                     (uint64_t)matches[count - 1 - count / 40].offset_ns - middle_ns);
    const struct wt_meeting *first = reference->meetings.items;
    const uint64_t spacing_ns = (first[reference->meetings.count - 1].end_ns - first->end_ns) / reference->collectives;
    return (struct wt_report_clock){.aligned = error_ns <= spacing_ns / 4 || error_ns > TOLERANCE_NS,
                                    .offset_ns = (int64_t)middle_ns,
                                    .error_ns = error_ns};
}

/* ---- Stragglers ---- */

/* One of the reference's collectives, over all ranks that were seen in it. */
struct arrival {
    uint64_t ranks, shortest_ns, second_ns, end_ns;
    size_t last; /* among the members */
};

struct member {
    struct wt_subject *subject;
    bool elsewhere; /* not known to be on the reference's host */
    struct wt_report_clock clock;
    uint64_t times_last, delay_ns, cost_ns, worst_ns, worst_start_ns;
};

struct group {
    struct member *members; /* the first is the reference */
    size_t count;
    struct arrival *arrivals;
};

static void arrive(struct arrival *arrival, size_t member, const struct wt_meeting *meeting) {
    if (!arrival->ranks++) arrival->shortest_ns = arrival->second_ns = UINT64_MAX;
    arrival->second_ns = wt_min(arrival->second_ns, wt_max(arrival->shortest_ns, meeting->duration_ns));
    if (meeting->duration_ns >= arrival->shortest_ns) return;
    arrival->shortest_ns = meeting->duration_ns;
    arrival->end_ns = meeting->end_ns;
    arrival->last = member;
}

static bool share_host(const struct member *a, const struct member *b) {
    const char *host = a->subject->source->process->host, *other = b->subject->source->process->host;
    return host && other && strcmp(host, other) == 0;
}

static bool join(struct group *group, size_t index) {
    struct member *member = &group->members[index];
    const struct wt_subject *reference = group->members->subject, *subject = member->subject;
    const struct member *neighbour = NULL;
    for (size_t i = index; i-- > 0;)
        if (group->members[i].clock.aligned && share_host(member, &group->members[i])) neighbour = &group->members[i];
    struct match *matches = malloc(subject->meetings.count * sizeof *matches);
    if (!matches) return false;
    const uint64_t offset_ns = neighbour ? (uint64_t)neighbour->clock.offset_ns : guess_offset(reference, subject);
    const size_t count = match_all(reference, subject, offset_ns, matches);
    const struct wt_report_clock clock = fit_clock(reference, subject, matches, count);
    member->elsewhere = !share_host(member, group->members);
    member->clock = neighbour ? neighbour->clock : clock;
    for (size_t i = 0; clock.aligned && i < count; i++)
        if (matches[i].own->end_ns - matches[i].own->duration_ns >= subject->warm_until_ns)
            arrive(&group->arrivals[matches[i].other - reference->meetings.items], index, matches[i].own);
    free(matches);
    return true;
}

/* The last rank holds up the others by as much as it came after the last but one. Returns the collectives compared. */
static uint64_t assign_delays(struct group *group) {
    const struct wt_subject *reference = group->members->subject;
    uint64_t compared = 0;
    for (size_t i = 0; i < reference->meetings.count; i++) {
        const struct wt_meeting *meeting = &reference->meetings.items[i];
        struct arrival *arrival = &group->arrivals[i];
        if (!arrival->ranks || meeting->end_ns - meeting->duration_ns < reference->warm_until_ns) continue;
        arrive(arrival, 0, meeting);
        struct member *last = &group->members[arrival->last];
        const uint64_t delay_ns = arrival->second_ns - arrival->shortest_ns;
        compared++;
        last->times_last++;
        wt_sum(&last->delay_ns, delay_ns);
        wt_sum(&last->cost_ns, wt_product(delay_ns, arrival->ranks - 1));
        if (delay_ns <= last->worst_ns) continue;
        last->worst_ns = delay_ns;
        last->worst_start_ns = arrival->end_ns - arrival->second_ns;
    }
    return compared;
}

struct load {
    uint64_t working_ns, idle_ns;
};

static void add_load(struct load *load, const struct wt_subject *subject) {
    for (size_t i = 0; i < subject->lanes.count; i++) {
        const struct wt_lane *lane = &subject->lanes.items[i];
        wt_sum(&load->working_ns, wt_lane_working_ns(lane));
        for (int cause = 0; cause < WT_IDLE_CAUSES; cause++)
            if (cause != WT_IDLE_WARM_UP) wt_sum(&load->idle_ns, lane->idle_ns[cause]);
    }
}

static uint64_t exposed_ns(const struct wt_inquiry *inquiry) {
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < inquiry->subject_count; i++)
        for (size_t j = 0; j < inquiry->subjects[i].lanes.count && !inquiry->subjects[i].lossy; j++)
            wt_sum(&sum_ns, wt_positive(inquiry->subjects[i].lanes.items[j].exposed_ns));
    return sum_ns - wt_min(sum_ns, inquiry->taken_ns[WT_RULE_EXPOSED_COMMUNICATION]);
}

static void judge_group(struct wt_inquiry *inquiry, struct group *group) {
    const uint64_t compared = assign_delays(group);
    const struct member *worst = group->members;
    uint64_t all_ns = 0;
    for (size_t i = 0; i < group->count; i++) {
        wt_sum(&all_ns, group->members[i].cost_ns);
        if (group->members[i].cost_ns > worst->cost_ns) worst = &group->members[i];
    }
    /* A wait that compute covers costs nothing. */
    const uint64_t at_stake_ns = wt_min(wt_product(worst->cost_ns, worst->subject->stride), exposed_ns(inquiry));
    if (worst->times_last < MIN_MATCHES || wt_percent(worst->cost_ns, all_ns) < 75 ||
        wt_percent(worst->worst_ns, worst->delay_ns) > 50 || !wt_matters(inquiry, at_stake_ns))
        return;
    const struct wt_report_process *process = worst->subject->source->process;
    const bool ranked = process->rank != WT_ABSENT;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, at_stake_ns, "%s %" PRIu64 " is a straggler: the others wait for it in collectives.",
                       ranked ? "Rank" : "Process", wt_or_zero(ranked ? process->rank : process->pid));
    if (!finding) return;
    inquiry->taken_ns[WT_RULE_EXPOSED_COMMUNICATION] += at_stake_ns;
    finding->process = process;
    finding->start_ns = worst->worst_start_ns;
    finding->duration_ns = worst->worst_ns;
    wt_finding_note(inquiry, finding, "It was the last to reach %s of the %s collectives compared, by %s on average.",
                    WT_NUMBER(worst->times_last), WT_NUMBER(compared), WT_TIME(worst->delay_ns / worst->times_last));
    struct load own = {0}, others = {0};
    for (size_t i = 0; i < group->count; i++)
        add_load(&group->members[i] == worst ? &own : &others, group->members[i].subject);
    const uint64_t peers = wt_max(group->count - 1, 1);
    wt_finding_note(inquiry, finding, "Its GPU did other work for %s and was idle for %s; the others' for %s and %s.",
                    WT_TIME(own.working_ns), WT_TIME(own.idle_ns), WT_TIME(others.working_ns / peers),
                    WT_TIME(others.idle_ns / peers));
}

static void compare_members(struct wt_inquiry *inquiry, struct group *group) {
    group->members->clock.aligned = true;
    group->arrivals = calloc(group->members->subject->meetings.count, sizeof *group->arrivals);
    bool done = group->arrivals, apart = false;
    for (size_t i = 1; done && i < group->count; i++) {
        done = join(group, i);
        apart |= group->members[i].elsewhere && group->members[i].clock.aligned;
    }
    for (size_t i = 0; apart && i < group->count; i++) {
        group->members[i].clock.apart = true;
        group->members[i].subject->source->process->clock = group->members[i].clock;
    }
    if (done) judge_group(inquiry, group);
    inquiry->pass->failed |= !done;
    free(group->arrivals);
}

/* The processes of one run. Their clocks are worth a word also if nothing can align them. */
static void mark_hosts(const struct wt_inquiry *inquiry, struct wt_source *const *sources, size_t count) {
    const char *host = NULL;
    bool several = false;
    for (size_t i = 0; i < count; i++) {
        if (!inquiry->subjects[sources[i]->index].uses || !sources[i]->process || !sources[i]->process->host) continue;
        several |= host && strcmp(host, sources[i]->process->host) != 0;
        host = sources[i]->process->host;
    }
    for (size_t i = 0; several && i < count; i++)
        if (inquiry->subjects[sources[i]->index].uses && sources[i]->process) sources[i]->process->clock.apart = true;
}

void wt_judge_ranks(struct wt_inquiry *inquiry) {
    const struct wt_pass *pass = inquiry->pass;
    struct group group = {.members = malloc((pass->source_count + 1) * sizeof *group.members)};
    inquiry->pass->failed |= !group.members;
    for (size_t i = 0, first = 0; group.members && i < pass->source_count; i++) {
        struct wt_subject *subject = &inquiry->subjects[pass->ordered[i]->index];
        WT_SORT(&subject->meetings, compare_meetings);
        if (subject->meetings.count && subject->source->process)
            group.members[group.count++] = (struct member){.subject = subject};
        if (i + 1 < pass->source_count && pass->ordered[i + 1]->stream->run == pass->ordered[i]->stream->run) continue;
        if (group.count > 1) compare_members(inquiry, &group);
        mark_hosts(inquiry, pass->ordered + first, i + 1 - first);
        first = i + 1;
        group.count = 0;
    }
    free(group.members);
}

void wt_judge_communication(struct wt_inquiry *inquiry) {
    struct wt_case found = {WT_RULE_EXPOSED_COMMUNICATION, .subject = WT_ANY_SUBJECT};
    wt_case_gather(inquiry, &found);
    const uint64_t at_stake_ns = exposed_ns(inquiry), taken_ns = inquiry->taken_ns[WT_RULE_EXPOSED_COMMUNICATION];
    if (!found.costliest || !wt_matters(inquiry, at_stake_ns)) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, at_stake_ns, "Communication is exposed: no compute runs beside %u%% of it.",
                       wt_percent(at_stake_ns + taken_ns, found.ns));
    if (!finding) return;
    wt_finding_note(inquiry, finding, "%s communication kernels ran for %s, which includes waiting for other ranks.",
                    WT_NUMBER(found.count), WT_TIME(found.ns));
    finding->kernel = wt_pass_readable(inquiry->pass, wt_pass_kernel_of(inquiry->pass, found.costliest->subject));
    wt_finding_place(inquiry, finding, &found);
    /* That is the framework's wrapper of every collective. */
    finding->operator_name = NULL;
}
