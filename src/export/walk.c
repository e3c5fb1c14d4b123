/* One process's rows, filtered and in order of time. Taking a process at a time keeps memory from following ranks. */
#include <inttypes.h>

#include "analysis/reorder.h"
#include "base/sums.h"
#include "export/job.h"

/* With more than this, the texts that are still needed are made anew. */
#define MAX_TEXT_BYTES (16 * WT_MIB)

/* The data of a queued row. */
enum { KIND, PLACE, DURATION_NS };

/* The rows of a kind that wait in the queue. A vacant place holds 1 more than the next vacant one, or 0. */
struct shelf {
    WT_ARRAY(uint64_t) values;
    size_t vacant;
};

struct walker {
    struct wt_export_job *job;
    const struct wt_walk *walk;
    struct wt_reorder queue;
    struct shelf shelves[WT_KIND_COUNT];
    WT_ARRAY(struct wt_timed) ties;
};

static void visit(struct walker *walker, enum wt_kind kind, const uint64_t *row) {
    if (walker->job->texts.bytes > MAX_TEXT_BYTES) wt_texts_clear(&walker->job->texts);
    walker->walk->visit(walker->walk->context, kind, row);
}

static bool enqueue(struct walker *walker, enum wt_kind kind, const uint64_t *row) {
    const struct wt_schema *schema = wt_schema_of(kind);
    struct shelf *shelf = &walker->shelves[kind];
    const size_t place = shelf->vacant ? shelf->vacant - 1 : shelf->values.count;
    if (!WT_COVER(&shelf->values, place + schema->width - 1)) return false;
    struct wt_timed *entry = wt_reorder_extend(&walker->queue, 1);
    if (!entry) return false;
    if (shelf->vacant) shelf->vacant = shelf->values.items[place];
    memcpy(shelf->values.items + place, row, schema->width * sizeof *row);
    *entry = (struct wt_timed){row[0], {kind, place, schema->timing == WT_INTERVAL ? row[1] : 0}};
    return true;
}

/* Among rows that start together, each comes before those that it may hold or cause. */
static int compare_ties(const void *left, const void *right, void *context) {
    const struct wt_timed *a = left, *b = right;
    int order = wt_kind_is_work(a->data[KIND]) - wt_kind_is_work(b->data[KIND]);
    if (!order) order = wt_ascending(b->data[DURATION_NS], a->data[DURATION_NS]);
    if (!order) order = wt_ascending(b->data[KIND], a->data[KIND]);
    if (order || a->data[KIND] != WT_KIND_RANGE) return order;
    const uint64_t *ranges = ((struct walker *)context)->shelves[WT_KIND_RANGE].values.items;
    return wt_ascending(((const struct wt_range *)(ranges + a->data[PLACE]))->scope,
                        ((const struct wt_range *)(ranges + b->data[PLACE]))->scope);
}

static void visit_ties(struct walker *walker) {
    if (walker->ties.count > 1)
        qsort_r(walker->ties.items, walker->ties.count, sizeof *walker->ties.items, compare_ties, walker);
    for (size_t i = 0; i < walker->ties.count; i++) {
        const uint64_t *data = walker->ties.items[i].data;
        struct shelf *shelf = &walker->shelves[data[KIND]];
        visit(walker, data[KIND], shelf->values.items + data[PLACE]);
        shelf->values.items[data[PLACE]] = shelf->vacant;
        shelf->vacant = data[PLACE] + 1;
    }
    walker->ties.count = 0;
}

static void release(struct walker *walker, uint64_t watermark_ns) {
    const struct wt_timed *entries;
    const size_t count = wt_reorder_release(&walker->queue, watermark_ns, &entries);
    for (size_t i = 0; i < count && wt_export_going(walker->job); i++) {
        wt_export_need(walker->job, WT_PUSH(&walker->ties, entries[i]));
        if (i + 1 == count || entries[i + 1].time_ns != entries[i].time_ns) visit_ties(walker);
    }
}

static bool is_outer_range(const struct wt_pass *pass, const struct wt_range *range) {
    return range->start_ns < pass->from_ns && range->duration_ns > pass->from_ns - range->start_ns &&
           (!pass->chosen_scopes || pass->chosen_scopes[range->scope]);
}

static void take(struct walker *walker, const struct wt_batch *batch) {
    struct wt_pass *pass = walker->job->pass;
    const struct wt_narrowing narrowing = wt_narrowing_of(batch->kind);
    const bool outer = walker->walk->outer_ranges && batch->kind == WT_KIND_RANGE;
    const bool all = walker->walk->all_calls && batch->kind == WT_KIND_CALL;
    const size_t width = wt_schema_of(batch->kind)->width;
    for (size_t i = 0; i < batch->count && wt_export_going(walker->job); i++) {
        const uint64_t *row = (const uint64_t *)batch->rows + i * width;
        if (!all && !wt_narrowing_keeps(&narrowing, pass, batch->stream, row) &&
            !(outer && is_outer_range(pass, (const struct wt_range *)row)))
            continue;
        if (walker->walk->ordered)
            wt_export_need(walker->job, enqueue(walker, batch->kind, row));
        else
            visit(walker, batch->kind, row);
    }
    release(walker, batch->watermark_ns);
}

const bool *wt_export_only(struct wt_export_job *job, const struct wt_source *source) {
    memset(job->one_stream, 0, job->pass->source_count * sizeof *job->one_stream);
    job->one_stream[source->index] = true;
    return job->one_stream;
}

static uint64_t chosen_kinds(const struct wt_pass *pass) {
    uint64_t kinds = wt_selection_kinds(pass);
    if (!wt_selection_has_launches(pass)) kinds &= ~WT_KIND_BIT(WT_KIND_OPERATION);
    if (!wt_selection_has_steps(pass)) kinds &= ~WT_KIND_BIT(WT_KIND_COLLECTIVE);
    return kinds;
}

void wt_export_walk(struct wt_export_job *job, const struct wt_source *source, const struct wt_walk *walk) {
    struct walker walker = {.job = job, .walk = walk};
    const uint64_t calls = walk->all_calls ? WT_KIND_BIT(WT_KIND_CALL) : 0;
    const struct wt_scan scan = {
        .kinds = walk->kinds & (chosen_kinds(job->pass) | calls),
        .from_ns = job->pass->from_ns,
        .to_ns = job->pass->work_to_ns,
        /* A chunk's header does not show how far a range reaches that never closed. */
        .kinds_from_the_start = (walk->outer_ranges ? WT_KIND_BIT(WT_KIND_RANGE) : 0) | calls,
        .streams = wt_export_only(job, source),
        .detail = walk->detail,
    };
    for (struct wt_scan_place place = {0}; wt_export_going(job);) {
        struct wt_batch batch;
        wt_export_fail(job, wt_tape_next(job->pass->tape, &scan, &place, &batch));
        if (job->error || !batch.count) break;
        take(&walker, &batch);
    }
    release(&walker, UINT64_MAX);
    wt_reorder_deinit(&walker.queue);
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) free(walker.shelves[kind].values.items);
    free(walker.ties.items);
}

/* ---- Names ---- */

const char *wt_export_text(struct wt_export_job *job, enum wt_form form, uint64_t id) {
    struct wt_datum datum;
    if (!id || id == WT_ABSENT) return NULL;
    return wt_export_need(job, wt_texts_show(&job->texts, job->pass->dictionary, form, id, &datum)) ? datum.as.text
                                                                                                    : NULL;
}

static const char *memory_name(uint64_t memory) {
    static const char *const names[] = {"Unknown", "Pageable", "Pinned", "Device", "Managed"};
    return names[memory < WT_COUNT(names) ? memory : WT_MEMORY_UNKNOWN];
}

const char *wt_export_work_name(struct wt_export_job *job, enum wt_kind kind, const void *row,
                                struct wt_phrase *buffer) {
    static const char *const directions[] = {"Unknown", "HtoD", "DtoH", "DtoD", "HtoH", "PtoP"};
    if (kind == WT_KIND_KERNEL) {
        const uint64_t symbol = wt_pass_kernel_of(job->pass, ((const struct wt_kernel *)row)->shape);
        const char *name = wt_export_text(job, WT_FORM_DEMANGLED, symbol);
        return name ? name : WT_UNKNOWN_NAME;
    }
    if (kind == WT_KIND_COPY) {
        const struct wt_copy *copy = row;
        snprintf(buffer->text, sizeof buffer->text, "Memcpy %s (%s -> %s)",
                 directions[copy->direction < WT_COUNT(directions) ? copy->direction : WT_DIRECTION_UNKNOWN],
                 memory_name(copy->from_memory), memory_name(copy->to_memory));
    } else if (kind == WT_KIND_MEMSET) {
        snprintf(buffer->text, sizeof buffer->text, "Memset (%s)",
                 memory_name(((const struct wt_memset *)row)->memory));
    } else {
        snprintf(buffer->text, sizeof buffer->text, "Graph #%" PRIu64,
                 wt_or_zero(((const struct wt_work *)row)->graph));
    }
    return buffer->text;
}
