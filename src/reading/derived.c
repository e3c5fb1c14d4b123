/* Tables that need rows in order of time, which a reader of the plain tables cannot have in bounded memory. */
#include "analysis/reorder.h"
#include "reading/feed.h"

/* ---- busy: the union of each GPU's work ---- */

static const struct wt_column busy_columns[] = {{.name = "start_ns"}, {.name = "duration_ns"}, {.name = "device"}};

/* The data of a queued event. */
enum { END_NS, GPU };

struct stretch {
    uint64_t start_ns, end_ns;
};

struct busy {
    struct wt_reorder queue;
    WT_ARRAY(struct stretch) open; /* by GPU */
};

static struct wt_error *begin_busy(struct wt_feed *feed) {
    const struct wt_pass *pass = feed->pass;
    feed->scan.kinds = WT_WORK_KINDS & wt_selection_kinds(pass);
    feed->scan.from_ns = pass->from_ns;
    feed->scan.to_ns = pass->work_to_ns;
    return (feed->state = calloc(1, sizeof(struct busy))) ? NULL : wt_error_no_memory();
}

static bool enqueue_work(struct wt_feed *feed, const struct wt_batch *batch) {
    struct busy *busy = feed->state;
    const struct wt_narrowing narrowing = wt_narrowing_of(batch->kind);
    const size_t width = wt_schema_of(batch->kind)->width;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t *row = (const uint64_t *)batch->rows + i * width;
        const struct wt_work *work = (const struct wt_work *)row;
        if (!wt_narrowing_keeps(&narrowing, feed->pass, batch->stream, row)) continue;
        struct wt_timed *event = wt_reorder_extend(&busy->queue, 1);
        if (!event) return false;
        event->time_ns = work->start_ns;
        event->data[END_NS] = work->start_ns + wt_or_zero(work->duration_ns);
        event->data[GPU] = wt_pass_gpu(feed->pass, batch->stream, work->device);
    }
    return true;
}

static bool add_stretch(struct wt_feed *feed, size_t gpu, struct stretch stretch) {
    const uint64_t row[] = {stretch.start_ns, stretch.end_ns - stretch.start_ns,
                            feed->pass->report->devices.items[gpu].number};
    return stretch.end_ns == stretch.start_ns || wt_feed_add(feed, row);
}

static bool merge_work(struct wt_feed *feed, uint64_t watermark_ns) {
    struct busy *busy = feed->state;
    if (!WT_COVER(&busy->open, feed->pass->report->devices.count - 1)) return false;
    const struct wt_timed *events;
    const size_t count = wt_reorder_release(&busy->queue, watermark_ns, &events);
    for (size_t i = 0; i < count; i++) {
        struct stretch *open = &busy->open.items[events[i].data[GPU]];
        if (events[i].time_ns > open->end_ns) {
            if (!add_stretch(feed, events[i].data[GPU], *open)) return false;
            open->start_ns = events[i].time_ns;
        }
        open->end_ns = wt_max(open->end_ns, events[i].data[END_NS]);
    }
    for (size_t gpu = 0; feed->done && gpu < busy->open.count; gpu++)
        if (!add_stretch(feed, gpu, busy->open.items[gpu])) return false;
    return true;
}

static struct wt_error *pull_busy(struct wt_feed *feed) {
    struct wt_batch batch;
    struct wt_error *error = wt_tape_next(feed->pass->tape, &feed->scan, &feed->place, &batch);
    if (error) return error;
    feed->done = !batch.count;
    return (feed->done || enqueue_work(feed, &batch)) && merge_work(feed, batch.watermark_ns) ? NULL
                                                                                              : wt_error_no_memory();
}

static void deinit_busy(struct wt_feed *feed) {
    struct busy *busy = feed->state;
    wt_reorder_deinit(&busy->queue);
    free(busy->open.items);
}

const struct wt_table_kind wt_table_busy = {
    &(const struct wt_schema){"busy", WT_ROLE_SAMPLE, WT_INTERVAL, busy_columns, WT_COUNT(busy_columns)},
    .begin = begin_busy,
    .pull = pull_busy,
    .deinit = deinit_busy,
};

/* ---- memory_level: what is allocated, after each change. The report's own replay says. ---- */

static const struct wt_column level_columns[] = {
    {.name = "time_ns"}, {.name = "memory"}, {.name = "device"}, {.name = "bytes"}};

struct level {
    uint64_t time_ns, memory, device, bytes;
};

struct levels {
    void *replay;
    WT_ARRAY(struct level) earlier; /* each pool's, as the chosen period begins */
    bool failed;
};

static void add_earlier(struct wt_feed *feed) {
    struct levels *levels = feed->state;
    for (size_t i = 0; i < levels->earlier.count; i++)
        if (levels->earlier.items[i].bytes) levels->failed |= !wt_feed_add(feed, &levels->earlier.items[i]);
    levels->earlier.count = 0;
}

static void take_level(void *context, uint64_t time_ns, enum wt_memory_kind kind, uint32_t gpu, uint64_t bytes) {
    struct wt_feed *feed = context;
    struct levels *levels = feed->state;
    const struct wt_pass *pass = feed->pass;
    if (!wt_selection_has_gpu(pass, gpu) || pass->from_ns >= pass->to_ns) return;
    const struct level level = {wt_max(time_ns, pass->from_ns), kind, pass->report->devices.items[gpu].number, bytes};
    if (time_ns >= pass->from_ns) {
        add_earlier(feed);
        levels->failed |= !wt_feed_add(feed, &level);
        return;
    }
    const size_t pool = gpu == WT_UNKNOWN_GPU ? kind : WT_MEMORY_MANAGED + gpu;
    if (WT_COVER(&levels->earlier, pool))
        levels->earlier.items[pool] = level;
    else
        levels->failed = true;
}

static struct wt_error *begin_levels(struct wt_feed *feed) {
    feed->scan.kinds = WT_KIND_BIT(WT_KIND_MEMORY);
    feed->scan.to_ns = feed->pass->to_ns;
    struct levels *levels = feed->state = calloc(1, sizeof *levels);
    if (levels) levels->replay = calloc(1, wt_part_memory.state_bytes);
    return levels && levels->replay && wt_part_memory.begin(feed->pass, levels->replay) ? NULL : wt_error_no_memory();
}

static struct wt_error *pull_levels(struct wt_feed *feed) {
    struct wt_pass *pass = feed->pass;
    struct levels *levels = feed->state;
    struct wt_batch batch;
    struct wt_error *error = wt_tape_next(pass->tape, &feed->scan, &feed->place, &batch);
    if (error) return error;
    feed->done = !batch.count;
    /* Each table on this pass has the lock for one chunk, so it is the observer for as long. */
    pass->on_level = take_level;
    pass->observer = feed;
    if (feed->done) batch.rows = levels; /* none, but the last watermark releases what is queued */
    levels->failed |= !wt_part_memory.take(pass, levels->replay, &batch);
    pass->on_level = NULL;
    if (feed->done) add_earlier(feed);
    return levels->failed ? wt_error_no_memory() : NULL;
}

static void deinit_levels(struct wt_feed *feed) {
    struct levels *levels = feed->state;
    if (levels->replay) wt_part_memory.deinit(levels->replay);
    free(levels->replay);
    free(levels->earlier.items);
}

const struct wt_table_kind wt_table_memory_level = {
    &(const struct wt_schema){"memory_level", WT_ROLE_SAMPLE, WT_INSTANT, level_columns, WT_COUNT(level_columns)},
    .filters = "run process rank window from to device",
    .begin = begin_levels,
    .pull = pull_levels,
    .deinit = deinit_levels,
};
