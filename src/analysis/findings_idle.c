/* Explains each gap in a GPU's work by what the thread that launched the next work was doing. */
#include <string.h>

#include "analysis/findings_inquiry.h"

enum {
    LATENCY_NS = 20000,      /* from a call to its work on an idle GPU, or back, at most */
    HANDOVER_NS = 50000,     /* between two pieces of work that were both queued, at most */
    RANGE_GAP_NS = 100000,   /* shorter gaps are not looked for among the ranges */
    LONG_GAP_NS = 500000,    /* more than launching takes */
    LOADING_NS = 1000000,    /* before a kernel's first use: it was being loaded */
    COMPILING_NS = 20000000, /* likewise, where the tape may begin in mid-run and every kernel is new */
    MIN_SUSPECT_NS = 20000,  /* a shorter kernel is bound by latency, whatever its shape */
    NEARBY_CALLS = 16,
    MAX_CALLS_IN_GAP = 256,
    MAX_OPEN_RANGES = 1024,
};

/* One piece of work, and all that is known about it. */
struct moment {
    struct wt_inquiry *inquiry;
    struct wt_subject *subject;
    struct wt_lane *lane;
    const struct wt_busy_work *work;
    const struct wt_busy_gain *gain;
    struct wt_deed *call; /* NULL if the tape lacks it */
    uint32_t variant;     /* 0 unless it is a kernel */
    uint32_t traits;      /* of a copy */
};

/* ---- The host's rows ---- */

static bool causes(const struct wt_deed *call, uint32_t correlation) {
    return call->correlation == correlation && call->category <= WT_CATEGORY_MEMSET;
}

/* Correlations grow with time, but for races between threads. */
WT_COLD static struct wt_deed *search_calls(struct wt_backlog *calls, uint32_t correlation) {
    size_t low = 0;
    for (size_t high = calls->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if ((int32_t)(calls->items[middle].correlation - correlation) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low - wt_min(low, NEARBY_CALLS); i < wt_min(low + NEARBY_CALLS, calls->count); i++)
        if (causes(&calls->items[i], correlation)) return &calls->items[calls->next = i];
    return NULL;
}

static inline struct wt_deed *find_call(struct wt_backlog *calls, uint32_t correlation) {
    if (!correlation || correlation == UINT32_MAX || !calls->count) return NULL;
    for (size_t i = calls->next, end = wt_min(i + 4, calls->count); i < end; i++)
        if (causes(&calls->items[i], correlation)) return &calls->items[calls->next = i];
    return search_calls(calls, correlation);
}

void wt_subject_open_ranges(struct wt_inquiry *inquiry, struct wt_subject *subject, uint64_t from_ns, uint64_t to_ns) {
    struct wt_backlog *ranges = &subject->ranges;
    size_t kept = 0;
    for (size_t i = 0; i < subject->open_ranges.count; i++)
        if (subject->open_ranges.items[i].end_ns > from_ns)
            subject->open_ranges.items[kept++] = subject->open_ranges.items[i];
    subject->open_ranges.count = kept;
    for (; ranges->next < ranges->count && ranges->items[ranges->next].start_ns < to_ns; ranges->next++)
        if (ranges->items[ranges->next].end_ns > from_ns && subject->open_ranges.count < MAX_OPEN_RANGES)
            inquiry->pass->failed |= !WT_PUSH(&subject->open_ranges, ranges->items[ranges->next]);
}

static uint64_t overlap(const struct wt_deed *deed, uint64_t from_ns, uint64_t to_ns) {
    const uint64_t start_ns = wt_max(deed->start_ns, from_ns), end_ns = wt_min(deed->end_ns, to_ns);
    return end_ns - wt_min(start_ns, end_ns);
}

static unsigned traits_of(const struct wt_inquiry *inquiry, uint32_t scope) {
    return inquiry->traits[inquiry->families.of_scope[scope]];
}

/* The launching thread's ranges during a gap. */
struct whereabouts {
    uint64_t input_ns;
    uint32_t input, around; /* scopes: the second is the innermost that covers most of the gap */
};

static struct whereabouts look_around(const struct moment *at) {
    struct whereabouts found = {0};
    const uint64_t from_ns = at->gain->reach_ns, to_ns = at->call->start_ns;
    if (from_ns + RANGE_GAP_NS > to_ns) return found;
    wt_subject_open_ranges(at->inquiry, at->subject, from_ns, to_ns);
    for (size_t i = 0; i < at->subject->open_ranges.count; i++) {
        const struct wt_deed *range = &at->subject->open_ranges.items[i];
        const uint64_t ns = range->thread == at->call->thread ? overlap(range, from_ns, to_ns) : 0;
        if (ns > (to_ns - from_ns) / 2 && range->scope > found.around) found.around = range->scope;
        if (!ns || !(traits_of(at->inquiry, range->scope) & WT_IS_INPUT)) continue;
        found.input_ns += ns;
        found.input = range->scope;
    }
    return found;
}

static bool follows_stream_wait(const struct moment *at) {
    const struct wt_deed *first = at->subject->calls.items;
    for (const struct wt_deed *call = at->call; call > first && at->call - call < NEARBY_CALLS;) {
        if ((--call)->thread != at->call->thread) continue;
        if (call->category != WT_CATEGORY_STREAM_WAIT) return false;
        if (call->stream == UINT16_MAX || call->stream % (1 << WT_STREAM_BITS) == at->work->stream) return true;
    }
    return false;
}

/* ---- Charging ---- */

static inline void add_idle(const struct moment *at, enum wt_idle_cause cause, uint64_t ns) {
    at->lane->idle_ns[cause] += ns;
    at->subject->stepping.current.idle_ns[cause] += ns;
}

static void charge(const struct moment *at, enum wt_rule rule, uint32_t subject, uint32_t scope, uint32_t origin,
                   uint64_t ns) {
    if (!rule || !ns || at->subject->lossy) return;
    const uint64_t start_ns = at->gain->idle_ns ? at->gain->reach_ns : at->work->start_ns;
    wt_charge(at->inquiry, at->subject, &(struct wt_charge){rule, subject, scope, origin, at->lane->gpu, start_ns, ns});
}

static enum wt_rule blame_of(const struct wt_deed *call) {
    switch (call->category) {
    case WT_CATEGORY_SYNC: return WT_RULE_NEEDLESS_SYNC;
    case WT_CATEGORY_ALLOCATE:
    case WT_CATEGORY_FREE: return WT_RULE_ALLOCATION_CHURN;
    default: return call->blame;
    }
}

static void charge_call(const struct moment *at, const struct wt_deed *call, uint64_t ns) {
    add_idle(at,
             call->category == WT_CATEGORY_SYNC   ? WT_IDLE_HOST_SYNC
             : call->category == WT_CATEGORY_COPY ? WT_IDLE_HOST_COPY
                                                  : WT_IDLE_HOST_LATE,
             ns);
    charge(at, blame_of(call), call->name, call->scope, call->origin, ns);
}

/* The call that held the thread until the GPU had run dry, if any, and what it has cost. */
struct hold {
    const struct wt_deed *call;
    uint64_t ns, waited_ns;
};

/* Charges the time that the thread spent inside blocking calls, but for that of the hold. Returns what is left. */
static uint64_t charge_blocking_calls(const struct moment *at, uint64_t left_ns, struct hold *hold) {
    const uint64_t from_ns = at->gain->reach_ns;
    const size_t last = (size_t)(at->call - at->subject->calls.items);
    for (size_t i = last + 1; i-- > last - wt_min(last, MAX_CALLS_IN_GAP);) {
        const struct wt_deed *call = &at->subject->calls.items[i];
        if (call->thread != at->call->thread || call->category == WT_CATEGORY_STREAM_WAIT) continue;
        if (call->end_ns + LATENCY_NS < from_ns || (!blame_of(call) && call->start_ns < from_ns)) break;
        if (!blame_of(call)) continue;
        const uint64_t ns = wt_min(overlap(call, from_ns, at->work->start_ns), left_ns);
        const uint64_t waited_ns = i == last ? 0 : overlap(call, 0, from_ns);
        left_ns -= ns;
        if (waited_ns <= hold->waited_ns) {
            charge_call(at, call, ns);
            continue;
        }
        if (hold->call) charge_call(at, hold->call, hold->ns);
        *hold = (struct hold){call, ns, waited_ns};
    }
    return left_ns;
}

static void charge_lateness(const struct moment *at, uint64_t ns, uint32_t around, bool held) {
    struct wt_step_profile *step = &at->subject->stepping.current;
    const struct wt_deed *call = at->call;
    add_idle(at, WT_IDLE_HOST_LATE, ns);
    if (ns > step->gap_ns) {
        step->gap_ns = ns;
        step->gap_scope = around;
    }
    if (ns >= LONG_GAP_NS && (at->traits & WT_UPLOAD)) {
        charge(at, WT_RULE_INPUT_STARVATION, WT_BEFORE_UPLOAD, around, call->origin, ns);
    } else if (ns >= LONG_GAP_NS) {
        charge(at, WT_RULE_SLOW_HOST, at->variant, around, call->origin, ns);
    } else if (at->traits & WT_TINY) {
        charge(at, WT_RULE_TINY_COPIES, call->name, call->scope, call->origin, ns);
    } else if (ns && !held && !at->work->in_graph) {
        __typeof__(at->lane->burst) *burst = &at->lane->burst;
        burst->late[burst->gaps].scope = call->scope;
        burst->late[burst->gaps].origin = call->origin;
        burst->late[burst->gaps++].ns = ns;
        burst->late_ns += ns;
    }
}

/* The start of the gap, until the launch had reached the GPU. */
static void explain_host(const struct moment *at, uint64_t left_ns, const struct whereabouts *where) {
    const uint64_t input_ns = wt_min(where->input_ns, left_ns);
    struct hold hold = {0};
    add_idle(at, WT_IDLE_HOST_LATE, input_ns);
    charge(at, WT_RULE_INPUT_STARVATION, WT_IN_LOADER, where->input, 0, input_ns);
    struct wt_step_profile *step = &at->subject->stepping.current;
    if (input_ns > step->gap_ns) {
        step->gap_ns = input_ns;
        step->gap_scope = where->input;
    }
    left_ns = charge_blocking_calls(at, left_ns - input_ns, &hold);
    if (hold.call) {
        /* Had the thread not waited, it would have been earlier by that much, and no more. */
        const bool for_input = left_ns >= LONG_GAP_NS && (at->traits & WT_UPLOAD);
        const uint64_t delay_ns = for_input ? 0 : wt_min(left_ns, hold.waited_ns);
        charge_call(at, hold.call, hold.ns + delay_ns);
        left_ns -= delay_ns;
    }
    charge_lateness(at, left_ns, where->around, hold.call);
}

static void end_burst(struct wt_inquiry *inquiry, struct wt_subject *subject, struct wt_lane *lane) {
    __typeof__(lane->burst) *burst = &lane->burst;
    const bool bound = burst->gaps >= WT_BURST / 4 && burst->late_ns >= burst->busy_ns / 3 && !subject->lossy;
    for (size_t i = 0; bound && i < burst->gaps; i++)
        wt_charge(inquiry, subject,
                  &(struct wt_charge){WT_RULE_LAUNCH_BOUND, 0, burst->late[i].scope, burst->late[i].origin, lane->gpu,
                                      burst->start_ns, burst->late[i].ns});
    burst->launches = burst->gaps = 0;
    burst->busy_ns = burst->late_ns = 0;
}

static void end_suspect(struct wt_inquiry *inquiry, struct wt_subject *subject, struct wt_lane *lane, uint64_t now_ns) {
    const uint32_t shape = lane->suspect.shape, faults = wt_shape_faults(inquiry, shape, lane->gpu);
    const uint64_t from_ns = lane->suspect.from_ns, to_ns = wt_min(lane->suspect.to_ns, now_ns);
    for (enum wt_rule rule = WT_RULE_SMALL_GRID; from_ns < to_ns && rule <= WT_RULE_LOCAL_MEMORY; rule++)
        if (faults >> rule & 1)
            wt_charge(inquiry, subject,
                      &(struct wt_charge){rule, shape, lane->suspect.scope, lane->suspect.origin, lane->gpu, from_ns,
                                          to_ns - from_ns});
    lane->suspect.shape = 0;
}

/* ---- Each piece of work ---- */

static void explain_gap(const struct moment *at) {
    const uint64_t from_ns = at->gain->reach_ns, to_ns = at->work->start_ns, idle_ns = at->gain->idle_ns;
    const uint64_t reached_ns = at->call ? wt_min(at->call->end_ns + LATENCY_NS, to_ns) : 0;
    const uint64_t host_ns = reached_ns - wt_min(reached_ns, from_ns);
    const struct whereabouts where = host_ns >= RANGE_GAP_NS ? look_around(at) : (struct whereabouts){0};
    const uint64_t loading_ns = at->subject->from_its_start ? LOADING_NS : COMPILING_NS;
    if (idle_ns >= loading_ns && at->variant && !at->subject->uses[at->variant].calls && !where.input_ns &&
        (host_ns >= loading_ns || !at->call)) {
        add_idle(at, WT_IDLE_WARM_UP, idle_ns);
        wt_warm_up_see_loading(at->inquiry, at->subject, at->variant, to_ns);
    } else if (!at->call || idle_ns != to_ns - from_ns) {
        add_idle(at, WT_IDLE_UNKNOWN, idle_ns);
    } else {
        if (host_ns) explain_host(at, host_ns, &where);
        const uint64_t rest_ns = idle_ns - host_ns;
        if (!rest_ns) return;
        const enum wt_idle_cause otherwise = rest_ns <= HANDOVER_NS ? WT_IDLE_QUEUED : WT_IDLE_UNKNOWN;
        add_idle(at, follows_stream_wait(at) ? WT_IDLE_OTHER_STREAM : otherwise, rest_ns);
    }
}

/* Reading a few bytes back is a way to synchronize, and so is any copy that the thread waits out. */
static enum wt_rule blame_for_copy(const struct moment *at) {
    const bool waited = at->call->end_ns >= at->work->end_ns;
    const bool behind_work = at->call->start_ns + LATENCY_NS < at->gain->reach_ns;
    if (!waited && !(at->traits & WT_PAGEABLE)) return WT_NO_RULE;
    if (at->traits & WT_TINY) return waited && behind_work ? WT_RULE_NEEDLESS_SYNC : WT_RULE_TINY_COPIES;
    return at->traits & WT_PAGEABLE ? WT_RULE_PAGEABLE_COPIES : WT_RULE_NEEDLESS_SYNC;
}

static void see_copy(const struct moment *at, uint32_t scope, uint32_t origin) {
    if (at->work->in_graph || !(at->traits & (WT_TINY | WT_PAGEABLE))) return;
    const enum wt_rule rule = at->traits & WT_TINY ? WT_RULE_TINY_COPIES : WT_RULE_PAGEABLE_COPIES;
    /* Subject 0 holds the copies themselves, and the others the idle time around them. */
    wt_charge(at->inquiry, at->subject,
              &(struct wt_charge){rule, 0, scope, origin, at->lane->gpu, at->work->start_ns, at->gain->busy_ns});
}

static inline void see_kernel(const struct moment *at, uint32_t scope, uint32_t origin) {
    const struct wt_busy_work *work = at->work;
    struct wt_stepping *stepping = &at->subject->stepping;
    struct wt_use *use = &at->subject->uses[at->variant];
    const uint64_t ns = work->end_ns - work->start_ns;
    if (WT_RARELY(at->subject->trial)) wt_warm_up_watch_trial(at->inquiry, at->subject, at->variant, work->start_ns);
    if (!use->calls++) use->first_ns = work->start_ns;
    use->last_ns = work->start_ns;
    if (!use->step_ns && ns) at->inquiry->pass->failed |= !WT_PUSH(&stepping->touched, at->variant);
    use->step_ns += ns;
    at->subject->kernels_since++;
    const struct wt_shape_facts *facts = &at->inquiry->shapes[work->detail];
    if (work->activity == WT_COMMUNICATING) {
        wt_subject_meet(at->inquiry, at->subject, work);
        wt_charge(at->inquiry, at->subject,
                  &(struct wt_charge){WT_RULE_EXPOSED_COMMUNICATION, work->detail, scope, origin, work->gpu,
                                      work->start_ns, ns});
    } else if (ns >= MIN_SUSPECT_NS &&
               (facts->gpu == work->gpu + 1U ? facts->faults : wt_shape_faults(at->inquiry, work->detail, work->gpu))) {
        at->lane->suspect = (__typeof__(at->lane->suspect)){work->detail, scope, origin,
                                                            wt_max(work->start_ns, at->gain->reach_ns), work->end_ns};
    }
}

static inline void see_steady_work(const struct moment *at) {
    struct wt_subject *subject = at->subject;
    struct wt_lane *lane = at->lane;
    const struct wt_busy_work *work = at->work;
    const struct wt_busy_gain *gain = at->gain;
    /* A graph's nodes were not made where it was launched. */
    const uint32_t scope = at->call ? at->call->scope : 0, origin = at->call && !work->in_graph ? at->call->origin : 0;
    if (at->traits && at->call && at->call->category == WT_CATEGORY_COPY) at->call->blame = blame_for_copy(at);
    if (gain->idle_ns) explain_gap(at);
    if (at->variant) see_kernel(at, scope, origin);
    if (at->traits) see_copy(at, scope, origin);
    lane->busy_ns += gain->busy_ns;
    lane->exposed_ns += gain->exposed_ns;
    subject->time_since_ns += gain->busy_ns + wt_min(gain->idle_ns, LOADING_NS);
    struct wt_stepping *stepping = &subject->stepping;
    stepping->current.works++;
    stepping->current.busy_ns += gain->busy_ns;
    stepping->current.charged_ns[WT_RULE_EXPOSED_COMMUNICATION] += gain->exposed_ns;
    stepping->reach_ns = wt_max(stepping->reach_ns, work->end_ns);
    if (work->in_graph) return;
    if (!lane->burst.launches) lane->burst.start_ns = work->start_ns;
    lane->burst.busy_ns += gain->busy_ns;
    if (++lane->burst.launches == WT_BURST) end_burst(at->inquiry, subject, lane);
}

static void see_warm_up_work(const struct moment *at) {
    struct wt_subject *subject = at->subject;
    add_idle(at, WT_IDLE_WARM_UP, at->gain->idle_ns);
    subject->stepping.spoiled = true;
    wt_warm_up_reach(subject, at->work->end_ns);
    if (!at->variant) return;
    struct wt_use *use = &subject->uses[at->variant];
    if (!use->calls++) use->first_ns = at->work->start_ns;
    use->last_ns = at->work->start_ns;
}

/* The gap before a process's first work on a GPU is its start-up, and no lane of it has seen work before. */
WT_COLD static struct wt_lane *add_lane(struct wt_inquiry *inquiry, struct wt_subject *subject,
                                        const struct wt_busy_work *work, uint64_t idle_ns) {
    if (!subject->uses) {
        subject->first_ns = subject->warm_until_ns = work->start_ns;
        subject->uses = calloc(inquiry->variants.count, sizeof *subject->uses);
    }
    if (subject->uses && WT_PUSH(&subject->lanes, (struct wt_lane){work->gpu, .idle_ns[WT_IDLE_WARM_UP] = idle_ns}))
        return &subject->lanes.items[subject->lanes.count - 1];
    inquiry->pass->failed = true;
    return NULL;
}

static const struct wt_busy_gain *without_gap(const struct wt_busy_gain *gain, struct wt_busy_gain *copy) {
    *copy = *gain;
    copy->idle_ns = 0;
    return copy;
}

static void release_host_rows(struct wt_subject *subject) {
    free(subject->calls.items);
    free(subject->ranges.items);
    subject->calls = subject->ranges = (struct wt_backlog){0};
}

void wt_inquiry_see_work(void *observer, const struct wt_busy_work *work, const struct wt_busy_gain *gain) {
    struct wt_inquiry *inquiry = observer;
    struct wt_subject *subject = &inquiry->subjects[work->source];
    struct moment at = {inquiry, subject, NULL, work, gain, find_call(&subject->calls, work->correlation), 0, 0};
    struct wt_busy_gain first_gain;
    for (size_t i = 0; i < subject->lanes.count && !at.lane; i++)
        if (subject->lanes.items[i].gpu == work->gpu) at.lane = &subject->lanes.items[i];
    if (WT_RARELY(!at.lane)) {
        if (!(at.lane = add_lane(inquiry, subject, work, gain->idle_ns))) return;
        at.gain = without_gap(gain, &first_gain);
    }
    if (work->activity <= WT_COMMUNICATING) at.variant = inquiry->shapes[work->detail].variant;
    if (work->activity == WT_COPYING) at.traits = work->detail;
    if (at.lane->suspect.shape) end_suspect(inquiry, subject, at.lane, work->start_ns);
    const struct wt_backlog *edges = &subject->stepping.edges;
    const uint64_t launched_ns = at.call ? at.call->start_ns : work->start_ns;
    if (edges->next < edges->count && edges->items[edges->next].start_ns <= launched_ns) {
        const bool first = !subject->stepping.begun;
        wt_stepping_advance(inquiry, subject, launched_ns);
        /* What precedes the first step is set-up. */
        if (first && subject->from_its_start && wt_warm_up_reach(subject, work->start_ns)) {
            at.lane->idle_ns[WT_IDLE_WARM_UP] += at.gain->idle_ns;
            at.gain = without_gap(gain, &first_gain);
        }
    }
    if (gain->reach_ns && gain->reach_ns + gain->idle_ns < work->start_ns) subject->stepping.spoiled = true;
    if (at.call && (traits_of(inquiry, at.call->scope) & WT_IN_WARM_UP))
        see_warm_up_work(&at);
    else
        see_steady_work(&at);
    subject->now_ns = work->start_ns;
    if (subject->work_left && !--subject->work_left) release_host_rows(subject);
}

void wt_subject_finish(struct wt_inquiry *inquiry, struct wt_subject *subject) {
    for (size_t i = 0; i < subject->lanes.count; i++) {
        struct wt_lane *lane = &subject->lanes.items[i];
        if (lane->suspect.shape) end_suspect(inquiry, subject, lane, UINT64_MAX);
        end_burst(inquiry, subject, lane);
    }
    if (subject->uses) wt_stepping_advance(inquiry, subject, UINT64_MAX);
}
