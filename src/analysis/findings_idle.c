/* Explains each gap in a GPU's work by what the thread that launched the next work was doing. */
#include "analysis/findings_inquiry.h"

enum {
    HANDOVER_NS = 50000,      /* between two pieces of work that were both queued, at most */
    LONG_GAP_NS = 500000,     /* more than launching takes */
    COMPILING_NS = 100000000, /* takes the place of WT_LOADING_NS in a tape that began in mid-run, where all is new */
    NEARBY_CALLS = 16,
    MAX_CALLS_IN_GAP = 256,
    MAX_OPEN_RANGES = 1024,
};

/* ---- The host's rows ---- */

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

/* The launching thread's ranges during a gap. */
struct whereabouts {
    uint64_t input_ns;
    uint32_t input, around; /* scopes: the second is the innermost that covers most of the gap */
};

static bool lies_in(const struct wt_moment *at, uint64_t scope, uint64_t outer) {
    while (scope > outer) scope = wt_dictionary_scope(at->inquiry->pass->dictionary, scope)->parent;
    return scope == outer;
}

/* A thread may work for another that waits for it, as in a backward pass. Its launches then have that one's scope. */
static bool is_inside(const struct wt_moment *at, const struct wt_deed *range) {
    return range->thread == at->call->thread || lies_in(at, at->call->scope, range->scope);
}

static struct whereabouts look_around(const struct wt_moment *at) {
    struct whereabouts found = {0};
    const uint64_t from_ns = at->gain->reach_ns, to_ns = at->call->start_ns;
    if (from_ns + WT_PAUSE_NS > to_ns) return found;
    wt_subject_open_ranges(at->inquiry, at->subject, from_ns, to_ns);
    for (size_t i = 0; i < at->subject->open_ranges.count; i++) {
        const struct wt_deed *range = &at->subject->open_ranges.items[i];
        const uint64_t ns = overlap(range, from_ns, to_ns);
        if (ns > (to_ns - from_ns) / 2 && range->scope > found.around && is_inside(at, range))
            found.around = range->scope;
        if (!ns || range->thread != at->call->thread || !(wt_traits_of(at->inquiry, range->scope) & WT_IS_INPUT))
            continue;
        found.input_ns += ns;
        found.input = range->scope;
    }
    return found;
}

static bool follows_stream_wait(const struct wt_moment *at) {
    const struct wt_deed *first = at->subject->calls.items;
    for (const struct wt_deed *call = at->call; call > first && at->call - call < NEARBY_CALLS;) {
        if ((--call)->thread != at->call->thread) continue;
        if (call->category != WT_CATEGORY_STREAM_WAIT) return false;
        if (call->stream == UINT16_MAX || call->stream % (1 << WT_STREAM_BITS) == at->work->stream) return true;
    }
    return false;
}

/* ---- Charging ---- */

static void charge(const struct wt_moment *at, enum wt_rule rule, uint32_t subject, uint32_t scope, uint32_t origin,
                   uint64_t ns) {
    if (!rule || !ns) return;
    const uint64_t start_ns = at->gain->idle_ns ? at->gain->reach_ns : at->work->start_ns;
    wt_charge(at->inquiry, at->subject,
              &(struct wt_charge){rule, subject, scope, origin, at->lane->gpu, start_ns, .ns = ns});
}

static enum wt_rule blame_of(const struct wt_deed *call) {
    switch (call->category) {
    case WT_CATEGORY_SYNC: return WT_RULE_NEEDLESS_SYNC;
    case WT_CATEGORY_ALLOCATE:
    case WT_CATEGORY_FREE: return WT_RULE_ALLOCATION_CHURN;
    default: return call->blame;
    }
}

static void charge_call(const struct wt_moment *at, const struct wt_deed *call, uint64_t ns) {
    wt_add_idle(at,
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
static uint64_t charge_blocking_calls(const struct wt_moment *at, uint64_t left_ns, struct hold *hold) {
    const uint64_t from_ns = at->gain->reach_ns;
    const size_t last = (size_t)(at->call - at->subject->calls.items);
    for (size_t i = last + 1; i-- > last - wt_min(last, MAX_CALLS_IN_GAP);) {
        const struct wt_deed *call = &at->subject->calls.items[i];
        if (call->thread != at->call->thread || call->category == WT_CATEGORY_STREAM_WAIT) continue;
        if (call->end_ns + WT_LATENCY_NS < from_ns || (!blame_of(call) && call->start_ns < from_ns)) break;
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

/* A few bytes are as likely to be a learning rate. */
static bool uploads_input(const struct wt_moment *at) { return (at->traits & (WT_UPLOAD | WT_TINY)) == WT_UPLOAD; }

static void add_to_burst(const struct wt_moment *at, uint64_t ns, uint32_t around) {
    struct wt_burst *burst = &at->lane->burst;
    const uint32_t scope = at->call ? at->call->scope : 0, origin = at->call ? at->call->origin : 0;
    const bool pause = ns >= WT_PAUSE_NS;
    burst->gaps++;
    burst->late_ns += ns;
    burst->pauses += pause;
    burst->paused_ns += pause ? ns : 0;
    struct wt_late_launch *last = burst->places ? &burst->late[burst->places - 1] : NULL;
    if (last && !pause && !last->pause && last->variant == at->variant && last->scope == scope &&
        last->origin == origin) {
        last->ns += (uint32_t)ns;
        last->repeats++;
        return;
    }
    burst->late[burst->places++] =
        (struct wt_late_launch){at->gain->reach_ns, at->variant, scope, origin, (uint32_t)ns, around, 0, pause};
}

static void charge_lateness(const struct wt_moment *at, uint64_t ns, uint32_t around, bool held) {
    struct wt_step_profile *step = &at->subject->stepping.current;
    const struct wt_deed *call = at->call;
    wt_add_idle(at, WT_IDLE_HOST_LATE, ns);
    if (ns > step->gap_ns) {
        step->gap_ns = ns;
        step->gap_scope = around;
    }
    if (ns >= LONG_GAP_NS && uploads_input(at)) {
        charge(at, WT_RULE_INPUT_STARVATION, WT_BEFORE_UPLOAD, around, call->origin, ns);
    } else if (ns >= LONG_GAP_NS || (held && ns >= WT_PAUSE_NS && !(at->traits & WT_TINY))) {
        charge(at, WT_RULE_SLOW_HOST, at->variant, around, call->origin, ns);
    } else if (at->traits & WT_TINY) {
        charge(at, WT_RULE_TINY_COPIES, call->name, call->scope, call->origin, ns);
    } else if (ns && !held && !at->work->in_graph) {
        add_to_burst(at, ns, around);
    }
}

/* A scope that holds the synchronization too, or a whole step, says nothing new. */
static void note_chore(const struct wt_moment *at, const struct wt_deed *hold, uint32_t scope, uint64_t ns) {
    if (!ns || blame_of(hold) != WT_RULE_NEEDLESS_SYNC || lies_in(at, hold->scope, scope) ||
        (wt_traits_of(at->inquiry, scope) & WT_IS_STEP))
        return;
    wt_charge(at->inquiry, at->subject, &(struct wt_charge){WT_NO_RULE, .scope = scope, .ns = ns});
}

/* The start of the gap, until the launch had reached the GPU. */
static void explain_host(const struct wt_moment *at, uint64_t left_ns, const struct whereabouts *where) {
    const uint64_t input_ns = wt_min(where->input_ns, left_ns);
    struct hold hold = {0};
    wt_add_idle(at, WT_IDLE_HOST_LATE, input_ns);
    charge(at, WT_RULE_INPUT_STARVATION, WT_IN_LOADER, where->input, at->call->origin, input_ns);
    struct wt_step_profile *step = &at->subject->stepping.current;
    if (input_ns > step->gap_ns) {
        step->gap_ns = input_ns;
        step->gap_scope = where->input;
    }
    left_ns = charge_blocking_calls(at, left_ns - input_ns, &hold);
    if (hold.call) {
        /* Had the thread not waited, it would have been earlier by that much, and no more. */
        const bool for_input = left_ns >= LONG_GAP_NS && uploads_input(at);
        const uint64_t delay_ns = for_input ? 0 : wt_min(left_ns, hold.waited_ns);
        charge_call(at, hold.call, hold.ns + delay_ns);
        note_chore(at, hold.call, where->around, delay_ns);
        left_ns -= delay_ns;
    }
    charge_lateness(at, left_ns, where->around, hold.call);
}

/* Without calls, only a gap's length tells. Its cause stays unknown. */
static void infer_lateness(const struct wt_moment *at) {
    const uint64_t ns = at->gain->idle_ns;
    if (ns > WT_BACK_TO_BACK_NS && ns < LONG_GAP_NS && !at->work->in_graph) add_to_burst(at, ns, 0);
}

void wt_explain_gap(const struct wt_moment *at) {
    const uint64_t from_ns = at->gain->reach_ns, to_ns = at->work->start_ns, idle_ns = at->gain->idle_ns;
    const uint64_t reached_ns = at->call ? wt_min(at->call->end_ns + WT_LATENCY_NS, to_ns) : 0;
    const uint64_t host_ns = reached_ns - wt_min(reached_ns, from_ns);
    const struct whereabouts where = host_ns >= WT_PAUSE_NS ? look_around(at) : (struct whereabouts){0};
    const uint64_t loading_ns = at->subject->from_its_start ? WT_LOADING_NS : COMPILING_NS;
    if (idle_ns >= loading_ns && at->variant && !at->subject->uses[at->variant].calls && !where.input_ns &&
        (host_ns >= loading_ns || !at->call)) {
        wt_add_idle(at, WT_IDLE_WARM_UP, idle_ns);
        wt_warm_up_see_loading(at->inquiry, at->subject, at->variant, to_ns);
    } else if (at->subject->lossy || idle_ns != to_ns - from_ns) {
        wt_add_idle(at, WT_IDLE_UNKNOWN, idle_ns);
    } else if (!at->call) {
        wt_add_idle(at, WT_IDLE_UNKNOWN, idle_ns);
        if (at->subject->work_alone) infer_lateness(at);
    } else {
        if (host_ns) explain_host(at, host_ns, &where);
        const uint64_t rest_ns = idle_ns - host_ns;
        if (!rest_ns) return;
        const enum wt_idle_cause otherwise = rest_ns <= HANDOVER_NS ? WT_IDLE_QUEUED : WT_IDLE_UNKNOWN;
        wt_add_idle(at, follows_stream_wait(at) ? WT_IDLE_OTHER_STREAM : otherwise, rest_ns);
    }
}
