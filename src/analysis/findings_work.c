/* Follows each piece of a GPU's work: to its call, its step and its kernel's faults. */
#include "analysis/findings_inquiry.h"

enum {
    MIN_SUSPECT_NS = 20000, /* a shorter kernel is bound by latency, whatever its shape */
    RACING_CALLS = 16,
};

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
    for (size_t i = low - wt_min(low, RACING_CALLS); i < wt_min(low + RACING_CALLS, calls->count); i++)
        if (causes(&calls->items[i], correlation)) return &calls->items[calls->next = i];
    return NULL;
}

static inline struct wt_deed *find_call(struct wt_backlog *calls, uint32_t correlation) {
    if (!correlation || correlation == UINT32_MAX || !calls->count) return NULL;
    for (size_t i = calls->next, end = wt_min(i + 4, calls->count); i < end; i++)
        if (causes(&calls->items[i], correlation)) return &calls->items[calls->next = i];
    return search_calls(calls, correlation);
}

/* A graph would not close a few pauses among launches that keep up. */
static bool is_launch_bound(const struct wt_burst *burst) {
    if (burst->gaps < WT_BURST / 4 || burst->late_ns < burst->busy_ns / 3) return false;
    return burst->pauses >= WT_BURST / 4 || burst->late_ns - burst->paused_ns >= burst->busy_ns / 6;
}

static void end_burst(struct wt_inquiry *inquiry, struct wt_subject *subject, struct wt_lane *lane) {
    struct wt_burst *burst = &lane->burst;
    const bool bound = is_launch_bound(burst);
    if (bound) {
        lane->bound_launches += burst->launches;
        lane->bound_busy_ns += burst->busy_ns;
    }
    for (const struct wt_late_launch *late = burst->late; late < burst->late + burst->places; late++)
        if (bound || (late->pause && !subject->work_alone))
            wt_charge(inquiry, subject,
                      &(struct wt_charge){bound ? WT_RULE_LAUNCH_BOUND : WT_RULE_SLOW_HOST, late->variant,
                                          bound ? late->scope : late->around, late->origin, lane->gpu, late->start_ns,
                                          late->ns, late->repeats});
    burst->launches = burst->gaps = burst->pauses = burst->places = 0;
    burst->busy_ns = burst->late_ns = burst->paused_ns = 0;
}

static void end_suspect(struct wt_inquiry *inquiry, struct wt_subject *subject, struct wt_lane *lane, uint64_t now_ns) {
    const uint32_t shape = lane->suspect.shape, faults = wt_shape_faults(inquiry, shape, lane->gpu);
    const uint64_t from_ns = lane->suspect.from_ns, to_ns = wt_min(lane->suspect.to_ns, now_ns);
    for (enum wt_rule rule = WT_RULE_SMALL_GRID; from_ns < to_ns && rule <= WT_RULE_LOCAL_MEMORY; rule++)
        if (faults >> rule & 1)
            wt_charge(inquiry, subject,
                      &(struct wt_charge){rule, shape, lane->suspect.scope, lane->suspect.origin, lane->gpu, from_ns,
                                          .ns = to_ns - from_ns});
    lane->suspect.shape = 0;
}

/* Reading a few bytes back is a way to synchronize, and so is any copy that the thread waits out. */
static enum wt_rule blame_for_copy(const struct wt_moment *at) {
    const bool waited = at->call->end_ns >= at->work->end_ns;
    const bool behind_work = at->call->start_ns + WT_LATENCY_NS < at->gain->reach_ns;
    if (!waited && !(at->traits & WT_PAGEABLE)) return WT_NO_RULE;
    if (at->traits & WT_TINY) return waited && behind_work ? WT_RULE_NEEDLESS_SYNC : WT_RULE_TINY_COPIES;
    return at->traits & WT_PAGEABLE ? WT_RULE_PAGEABLE_COPIES : WT_RULE_NEEDLESS_SYNC;
}

static void see_copy(const struct wt_moment *at, uint32_t scope, uint32_t origin) {
    if (at->work->in_graph || !(at->traits & (WT_TINY | WT_PAGEABLE))) return;
    const enum wt_rule rule = at->traits & WT_TINY ? WT_RULE_TINY_COPIES : WT_RULE_PAGEABLE_COPIES;
    /* Subject 0 holds the copies themselves, and the others the idle time around them. */
    wt_charge(at->inquiry, at->subject,
              &(struct wt_charge){rule, 0, scope, origin, at->lane->gpu, at->work->start_ns, .ns = at->gain->busy_ns});
}

static inline void see_kernel(const struct wt_moment *at, uint32_t scope, uint32_t origin) {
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
    stepping->tangled |= at->call && at->call->start_ns < stepping->previous_began_ns;
    const struct wt_shape_facts *facts = &at->inquiry->shapes[work->detail];
    if (work->activity == WT_COMMUNICATING) {

        wt_subject_meet(at->inquiry, at->subject, work);
        wt_charge(at->inquiry, at->subject,
                  &(struct wt_charge){WT_RULE_EXPOSED_COMMUNICATION, work->detail, scope, origin, work->gpu,
                                      work->start_ns, .ns = ns});
    } else if (ns >= MIN_SUSPECT_NS &&
               (facts->gpu == work->gpu + 1U ? facts->faults : wt_shape_faults(at->inquiry, work->detail, work->gpu))) {
        at->lane->suspect = (__typeof__(at->lane->suspect)){work->detail, scope, origin,
                                                            wt_max(work->start_ns, at->gain->reach_ns), work->end_ns};
    }
}

/* Most gaps of a healthy program are between queued work, which needs no search. */
static inline void explain(const struct wt_moment *at) {
    const struct wt_busy_gain *gain = at->gain;
    if (gain->idle_ns <= WT_BACK_TO_BACK_NS && at->call && at->call->end_ns + WT_LATENCY_NS <= gain->reach_ns)
        wt_add_idle(at, WT_IDLE_QUEUED, gain->idle_ns);
    else if (gain->idle_ns)
        wt_explain_gap(at);
}

/* Moves on to the step that holds that time of the host. */
static inline void reach_step(const struct wt_moment *at, uint64_t time_ns) {
    const struct wt_backlog *edges = &at->subject->stepping.edges;
    if (edges->next < edges->count && edges->items[edges->next].start_ns <= time_ns)
        wt_stepping_advance(at->inquiry, at->subject, time_ns);
}

static inline uint64_t launch_time(const struct wt_moment *at) {
    return at->call ? at->call->start_ns : at->work->start_ns;
}

static void explain_within_step(const struct wt_moment *at) {
    struct wt_stepping *stepping = &at->subject->stepping;
    const struct wt_step_profile before = stepping->current;
    explain(at);
    wt_stepping_trim_gap(stepping, &before, at->gain->reach_ns, at->gain->reach_ns + at->gain->idle_ns,
                         launch_time(at));
}

/* A gap counts in the step that holds most of it, which for a checkpoint is the one that is ending. */
static inline void see_gap(const struct wt_moment *at) {
    const struct wt_busy_gain *gain = at->gain;
    const bool untraced = gain->reach_ns && gain->reach_ns + gain->idle_ns < at->work->start_ns;
    /* A copy beside other work may be on a stream that fetches ahead, for a step that the GPU has not reached. */
    if (!at->variant && gain->idle_ns <= WT_BACK_TO_BACK_NS && !untraced) {
        explain(at);
        return;
    }
    at->subject->stepping.spoiled |= untraced;
    reach_step(at, wt_min(launch_time(at), gain->reach_ns + gain->idle_ns / 2));
    if (gain->idle_ns < WT_PAUSE_NS)
        explain(at);
    else
        explain_within_step(at);
    reach_step(at, launch_time(at));
    at->subject->stepping.spoiled |= untraced;
}

static inline void see_steady_work(const struct wt_moment *at) {
    struct wt_subject *subject = at->subject;
    struct wt_lane *lane = at->lane;
    const struct wt_busy_work *work = at->work;
    const struct wt_busy_gain *gain = at->gain;
    /* A graph's nodes were not made where it was launched. */
    const uint32_t scope = at->call ? at->call->scope : 0, origin = at->call && !work->in_graph ? at->call->origin : 0;
    if (at->traits && at->call && at->call->category == WT_CATEGORY_COPY) at->call->blame = blame_for_copy(at);
    see_gap(at);
    if (at->variant) see_kernel(at, scope, origin);
    if (at->traits) see_copy(at, scope, origin);

    lane->busy_ns += gain->busy_ns;
    lane->exposed_ns += gain->exposed_ns;
    subject->time_since_ns += gain->busy_ns + wt_min(gain->idle_ns, WT_LOADING_NS);
    struct wt_stepping *stepping = &subject->stepping;
    stepping->current.works++;
    stepping->current.busy_ns += gain->busy_ns;
    stepping->current.charged_ns[WT_RULE_EXPOSED_COMMUNICATION] += gain->exposed_ns;
    stepping->reach_ns = wt_max(stepping->reach_ns, work->end_ns);
    if (work->in_graph) return;
    lane->burst.busy_ns += gain->busy_ns;
    if (++lane->burst.launches == WT_BURST) end_burst(at->inquiry, subject, lane);
}

static void see_warm_up_work(const struct wt_moment *at) {
    struct wt_subject *subject = at->subject;
    reach_step(at, launch_time(at));
    wt_add_idle(at, WT_IDLE_WARM_UP, at->gain->idle_ns);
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
    copy->reach_ns += gain->idle_ns;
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
    struct wt_moment at = {inquiry, subject, NULL, work, gain, find_call(&subject->calls, work->correlation), 0, 0};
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
    if (!subject->stepping.begun) {
        reach_step(&at, launch_time(&at));
        /* What precedes the first step is set-up. */
        if (subject->stepping.begun && subject->from_its_start && wt_warm_up_reach(subject, work->start_ns)) {
            at.lane->idle_ns[WT_IDLE_WARM_UP] += at.gain->idle_ns;
            at.gain = without_gap(gain, &first_gain);
        }
    }
    if (at.call && (wt_traits_of(inquiry, at.call->scope) & WT_IN_WARM_UP))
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
    /* The last window closed in mid-step. */
    subject->stepping.spoiled |= subject->source->window_count;
    if (subject->uses) wt_stepping_advance(inquiry, subject, UINT64_MAX);
}
