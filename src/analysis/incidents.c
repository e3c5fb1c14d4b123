/* Stalls, faults, failed allocations and Xid events, and the calls that watched processes ended in. */
#include <string.h>

#include "analysis/pass.h"
#include "base/clock.h"

/* A job can fail an allocation every second for a month. Between this many and twice as many are listed. */
enum { MAX_LISTED = 2048 };

struct ending {
    uint64_t time_ns;                    /* of the END incident */
    WT_ARRAY(struct wt_waiting) waiting; /* the latest so far, which share a time */
};

struct incidents {
    WT_ARRAY(struct ending) endings; /* by stream */
};

static int compare_incidents(const void *left, const void *right) {
    const struct wt_report_incident *a = left, *b = right;
    int order = wt_ascending(a->time_ns, b->time_ns);
    if (!order) order = wt_ascending((uintptr_t)a->process, (uintptr_t)b->process);
    return order ? order : wt_ascending(a->cause, b->cause);
}

static int compare_xids(const void *left, const void *right) {
    const struct wt_report_xid *a = left, *b = right;
    int order = wt_ascending(a->time_ns, b->time_ns);
    if (!order) order = wt_ascending(a->device, b->device);
    return order ? order : wt_ascending(a->xid, b->xid);
}

/* Of an array that is sorted by time. */
#define KEEP_LATEST(array)                                                                                             \
    do {                                                                                                               \
        memmove((array)->items, (array)->items + (array)->count - MAX_LISTED, MAX_LISTED * sizeof *(array)->items);    \
        (array)->count = MAX_LISTED;                                                                                   \
    } while (0)

static bool add_incident(struct wt_pass *pass, size_t stream, struct ending *ending, const struct wt_incident *row) {
    struct wt_report_watch *watch = &pass->report->watch;
    if (row->cause == WT_CAUSE_END) ending->time_ns = row->time_ns;
    if (!row->cause || row->cause >= WT_CAUSE_END) return true;
    watch->incident_counts[row->cause]++;
    if (watch->incidents.count == 2 * (size_t)MAX_LISTED) {
        WT_SORT(&watch->incidents, compare_incidents);
        for (size_t i = 0; i < MAX_LISTED; i++)
            watch->earlier_incidents += watch->incidents.items[i].cause != WT_CAUSE_STALL_ENDED;
        KEEP_LATEST(&watch->incidents);
    }
    const struct wt_report_incident incident = {
        .process = pass->sources[stream].process,
        .cause = row->cause,
        .time_ns = row->time_ns,
        .since_ns = row->since_ns && row->since_ns <= row->time_ns ? row->since_ns : WT_ABSENT,
        .stream = row->cause == WT_CAUSE_STALL ? row->stream : WT_ABSENT,
        .bytes = row->cause == WT_CAUSE_OUT_OF_MEMORY ? row->bytes : WT_ABSENT,
        .ended_ns = WT_ABSENT,
        .function = wt_optional_text(pass->dictionary, row->function),
        .error = wt_optional_text(pass->dictionary, row->error),
    };
    return WT_PUSH(&watch->incidents, incident);
}

static bool add_waiting(struct ending *ending, const struct wt_waiting *row) {
    if (ending->waiting.count && row->time_ns < ending->waiting.items->time_ns) return true;
    if (ending->waiting.count && row->time_ns > ending->waiting.items->time_ns) ending->waiting.count = 0;
    return !row->function || WT_PUSH(&ending->waiting, *row);
}

/* Every process on a GPU hears of its Xid, each at its own time. */
static void drop_echoes(struct wt_report_watch *watch) {
    WT_SORT(&watch->xids, compare_xids);
    struct wt_report_xid *items = watch->xids.items;
    size_t kept = 0;
    for (size_t i = 0; i < watch->xids.count; i++) {
        bool echo = false;
        for (size_t before = kept; before-- > 0 && items[i].time_ns - items[before].time_ns < WT_SECOND;)
            echo |= items[before].device == items[i].device && items[before].xid == items[i].xid;
        if (!echo) items[kept++] = items[i];
    }
    watch->xids.count = kept;
}

static bool add_xid(struct wt_pass *pass, size_t stream, const struct wt_xid *row) {
    struct wt_report_watch *watch = &pass->report->watch;
    const uint32_t gpu = wt_pass_gpu(pass, stream, row->device);
    if (watch->xids.count == 2 * (size_t)MAX_LISTED) {
        /* Or a burst of one would push out the earlier one that explains it. */
        drop_echoes(watch);
        if (watch->xids.count > MAX_LISTED) {
            watch->xids_cut = true;
            KEEP_LATEST(&watch->xids);
        }
    }
    return WT_PUSH(&watch->xids,
                   (struct wt_report_xid){row->time_ns, pass->report->devices.items[gpu].number, row->xid});
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct incidents *incidents = state;
    if (!pass->sources[batch->stream].process) return true;
    if (!WT_COVER(&incidents->endings, batch->stream)) return false;
    struct ending *ending = &incidents->endings.items[batch->stream];
    bool done = true;
    for (size_t i = 0; done && i < batch->count; i++)
        if (batch->kind == WT_KIND_INCIDENT)
            done = add_incident(pass, batch->stream, ending, (const struct wt_incident *)batch->rows + i);
        else if (batch->kind == WT_KIND_WAITING)
            done = add_waiting(ending, (const struct wt_waiting *)batch->rows + i);
        else
            done = add_xid(pass, batch->stream, (const struct wt_xid *)batch->rows + i);
    return done;
}

/* The end of a stall is a fact about the stall, and not an entry of its own. */
static void join_stalls(struct wt_report_watch *watch) {
    struct wt_report_incident *items = watch->incidents.items;
    size_t kept = 0;
    for (size_t i = 0; i < watch->incidents.count; i++) {
        if (items[i].cause != WT_CAUSE_STALL_ENDED) {
            items[kept++] = items[i];
            continue;
        }
        for (size_t stall = 0; stall < kept; stall++)
            if (items[stall].cause == WT_CAUSE_STALL && items[stall].process == items[i].process)
                items[stall].ended_ns = wt_min(items[stall].ended_ns, items[i].time_ns);
    }
    watch->incidents.count = kept;
}

static bool finish(struct wt_pass *pass, void *state) {
    const struct incidents *incidents = state;
    struct wt_report_watch *watch = &pass->report->watch;
    WT_SORT(&watch->incidents, compare_incidents);
    join_stalls(watch);
    drop_echoes(watch);
    for (size_t stream = 0; stream < incidents->endings.count; stream++) {
        const struct ending *ending = &incidents->endings.items[stream];
        for (size_t i = 0; i < ending->waiting.count && ending->waiting.items[i].time_ns == ending->time_ns; i++) {
            const struct wt_waiting *row = &ending->waiting.items[i];
            if (!wt_calls_add_unfinished(pass, stream, row->thread, wt_min(row->since_ns, row->time_ns), row->function))
                return false;
        }
    }
    return true;
}

static void deinit(void *state) {
    struct incidents *incidents = state;
    for (size_t i = 0; i < incidents->endings.count; i++) free(incidents->endings.items[i].waiting.items);
    free(incidents->endings.items);
}

const struct wt_part wt_part_incidents = {
    .kinds = WT_KIND_BIT(WT_KIND_INCIDENT) | WT_KIND_BIT(WT_KIND_WAITING) | WT_KIND_BIT(WT_KIND_XID),
    .state_bytes = sizeof(struct incidents),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
