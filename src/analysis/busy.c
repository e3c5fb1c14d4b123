/* Busy, idle, compute and communication time: of each GPU, and of all together. */
#include <string.h>

#include "analysis/intervals.h"
#include "analysis/match.h"
#include "analysis/pass.h"
#include "analysis/reorder.h"
#include "base/sums.h"

_Static_assert(sizeof(struct wt_busy_work) == sizeof(struct wt_timed), "work travels through the queue as a wt_timed");

struct lanes {
    bool begun;
    uint64_t start_ns, idle_ns;
    struct wt_union work, kernels, by_activity[WT_COPYING];
};

struct busy {
    uint8_t *activities; /* by shape */
    struct wt_periods traced;
    struct wt_reorder queue;
    struct lanes all; /* unused while only one GPU has worked */
    size_t gpus_begun, first_gpu;
    struct wt_report_gap gaps[WT_IDLE_GAPS];
    WT_ARRAY(struct lanes) gpus;
};

/* Adds the traced time of the run that starts at `*next`, and moves that past it. Clipping it to the run's GPU work
 * keeps the end of one run and the start of the next from counting as idle. */
static bool add_traced(const struct wt_pass *pass, struct busy *busy, size_t *next) {
    const size_t first = *next;
    uint64_t start_ns = WT_ABSENT, end_ns = 0;
    for (; *next < pass->source_count && pass->ordered[*next]->stream->run == pass->ordered[first]->stream->run;
         ++*next)
        if (pass->ordered[*next]->process) wt_stream_work_period(pass->ordered[*next]->stream, &start_ns, &end_ns);
    for (size_t i = first; i < *next; i++) {
        if (!pass->ordered[i]->process) continue;
        struct wt_stretch stretch;
        for (size_t position = 0; wt_source_next_stretch(pass->ordered[i], &position, &stretch);)
            if (stretch.traced &&
                !wt_periods_add(&busy->traced, wt_max(stretch.start_ns, start_ns), wt_min(stretch.end_ns, end_ns)))
                return false;
    }
    return true;
}

static bool begin(struct wt_pass *pass, void *state) {
    struct busy *busy = state;
    const size_t shapes = wt_dictionary_count(pass->dictionary, WT_KIND_SHAPE);
    if (!(busy->activities = malloc(shapes + 1))) return false;
    for (size_t shape = 0; shape <= shapes; shape++) {
        const char *name = wt_pass_readable(pass, wt_pass_kernel_of(pass, shape));
        busy->activities[shape] = wt_kernel_communicates(name) ? WT_COMMUNICATING : WT_COMPUTING;
    }
    for (size_t next = 0; next < pass->source_count;)
        if (!add_traced(pass, busy, &next)) return false;
    wt_periods_merge(&busy->traced);
    return true;
}

static inline struct wt_busy_gain advance(const struct wt_pass *pass, struct lanes *lanes,
                                          const struct wt_periods *traced, const struct wt_busy_work *work) {
    const uint64_t start_ns = work->start_ns, end_ns = work->end_ns;
    struct wt_busy_gain gain = {.reach_ns = lanes->work.reach_ns};
    if (lanes->begun) {
        const bool held = wt_pass_is_held(pass, gain.reach_ns, start_ns);
        const uint64_t idle_ns = held ? 0 : wt_periods_within(traced, gain.reach_ns, start_ns);
        /* Until a window's first work, the GPU may still be running what was launched before it opened. */
        if (!work->in_window || idle_ns == start_ns - gain.reach_ns) lanes->idle_ns += gain.idle_ns = idle_ns;
    } else {
        lanes->start_ns = start_ns;
    }
    lanes->begun = true;
    gain.busy_ns = wt_union_add(&lanes->work, start_ns, end_ns);
    if (work->activity > WT_COMMUNICATING) return gain;
    const uint64_t kernel_ns = wt_union_add(&lanes->kernels, start_ns, end_ns);
    const uint64_t own_ns = wt_union_add(&lanes->by_activity[work->activity], start_ns, end_ns);
    gain.exposed_ns = kernel_ns - (work->activity == WT_COMPUTING ? own_ns : 0);
    return gain;
}

static void rank_gap(struct wt_report_gap *gaps, const struct wt_periods *traced, uint64_t start_ns, uint64_t end_ns) {
    size_t place = WT_IDLE_GAPS - 1;
    if (end_ns <= start_ns || end_ns - start_ns <= gaps[place].duration_ns) return;
    const struct wt_report_gap gap = {start_ns, end_ns - start_ns};
    if (wt_periods_within(traced, start_ns, end_ns) < gap.duration_ns) return;
    for (; place && gaps[place - 1].duration_ns < gap.duration_ns; place--) gaps[place] = gaps[place - 1];
    gaps[place] = gap;
}

static bool retire(const struct wt_pass *pass, struct busy *busy, uint64_t watermark_ns) {
    if (!WT_COVER(&busy->gpus, pass->report->devices.count - 1)) return false;
    const struct wt_timed *events;
    const size_t count = wt_reorder_release(&busy->queue, watermark_ns, &events);
    for (size_t i = 0; i < count; i++) {
        const struct wt_busy_work *work = (const void *)&events[i];
        struct lanes *lanes = &busy->gpus.items[work->gpu];
        if (WT_RARELY(!lanes->begun) && busy->gpus_begun++ == 1) busy->all = busy->gpus.items[busy->first_gpu];
        if (busy->gpus_begun == 1) busy->first_gpu = work->gpu;
        const struct lanes *all = busy->gpus_begun == 1 ? lanes : &busy->all;
        if (all->begun && !wt_pass_is_held(pass, all->work.reach_ns, work->start_ns))
            rank_gap(busy->gaps, &busy->traced, all->work.reach_ns, work->start_ns);
        if (all != lanes) advance(pass, &busy->all, &busy->traced, work);
        const struct wt_busy_gain gain = advance(pass, lanes, &busy->traced, work);
        if (pass->on_work) pass->on_work(pass->work_observer, work, &gain);
    }
    return true;
}

static uint32_t traits_of(const struct wt_copy *copy) {
    if (copy->direction != WT_DIRECTION_TO_DEVICE && copy->direction != WT_DIRECTION_TO_HOST) return 0;
    const bool pageable = copy->from_memory == WT_MEMORY_PAGEABLE || copy->to_memory == WT_MEMORY_PAGEABLE;
    return (copy->direction == WT_DIRECTION_TO_DEVICE ? WT_UPLOAD : WT_DOWNLOAD) | (pageable ? WT_PAGEABLE : 0) |
           (copy->bytes < WT_TINY_COPY_BYTES ? WT_TINY : 0);
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct busy *busy = state;
    struct wt_timed *events = wt_reorder_extend(&busy->queue, batch->count);
    if (!events) return false;
    const size_t width = wt_schema_of(batch->kind)->width;
    const struct wt_batch rows = *batch;
    const bool in_window = pass->sources[rows.stream].window_count;
    uint64_t device = 0;
    uint32_t gpu = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const struct wt_work *work = (const void *)((const uint64_t *)rows.rows + i * width);
        uint32_t detail = 0, activity = WT_OTHER_ACTIVITY;
        if (rows.kind == WT_KIND_KERNEL) {
            detail = (uint32_t)((const struct wt_kernel *)work)->shape;
            activity = busy->activities[detail];
        } else if (rows.kind == WT_KIND_COPY) {
            detail = traits_of((const struct wt_copy *)work);
            activity = WT_COPYING;
        }
        if (!i || work->device != device) gpu = wt_pass_gpu(pass, rows.stream, device = work->device);
        *(struct wt_busy_work *)&events[i] = (struct wt_busy_work){
            .start_ns = work->start_ns,
            .end_ns = work->start_ns + wt_or_zero(work->duration_ns),
            .correlation = (uint32_t)work->correlation,
            .detail = detail,
            .source = (uint32_t)rows.stream,
            .activity = activity,
            .in_graph = wt_or_zero(work->graph) != 0,
            .in_window = in_window,
            .gpu = gpu,
            .stream = (uint32_t)work->stream,
        };
    }
    return retire(pass, busy, batch->watermark_ns);
}

static struct wt_report_time time_of(const struct lanes *lanes, const struct wt_filter *filter) {
    if (!lanes->begun) return WT_NO_TIME;
    const uint64_t compute_ns = lanes->by_activity[WT_COMPUTING].length_ns;
    const uint64_t communication_ns = lanes->by_activity[WT_COMMUNICATING].length_ns;
    return (struct wt_report_time){
        .span_ns = lanes->work.reach_ns - lanes->start_ns,
        .busy_ns = lanes->work.length_ns,
        .idle_ns = wt_filter_picks_work(filter) ? WT_ABSENT : lanes->idle_ns,
        .compute_ns = compute_ns,
        .communication_ns = communication_ns,
        .overlap_ns = compute_ns + communication_ns - lanes->kernels.length_ns,
    };
}

static bool finish(struct wt_pass *pass, void *state) {
    struct busy *busy = state;
    struct wt_report *report = pass->report;
    if (!retire(pass, busy, UINT64_MAX)) return false;
    if (busy->gpus_begun == 1) busy->all = busy->gpus.items[busy->first_gpu];
    report->time = time_of(&busy->all, &report->filter);
    if (report->time.idle_ns != WT_ABSENT) memcpy(report->idle_gaps, busy->gaps, sizeof busy->gaps);
    /* One GPU's compute does not hide another's communication, so these are sums. */
    if (busy->gpus_begun) report->time.compute_ns = report->time.communication_ns = report->time.overlap_ns = 0;
    for (size_t gpu = 0; gpu < busy->gpus.count; gpu++) {
        const struct wt_report_time time = time_of(&busy->gpus.items[gpu], &report->filter);
        report->devices.items[gpu].time = time;
        if (!busy->gpus.items[gpu].begun) continue;
        report->devices.items[gpu].used = true;
        wt_sum(&report->time.compute_ns, time.compute_ns);
        wt_sum(&report->time.communication_ns, time.communication_ns);
        wt_sum(&report->time.overlap_ns, time.overlap_ns);
    }
    return true;
}

static void deinit(void *state) {
    struct busy *busy = state;
    free(busy->activities);
    free(busy->traced.items);
    free(busy->gpus.items);
    wt_reorder_deinit(&busy->queue);
}

const struct wt_part wt_part_busy = {WT_WORK_KINDS, false, sizeof(struct busy), begin, take, finish, deinit};
