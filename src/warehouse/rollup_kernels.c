/* A rollup's kernels. Each has an entry for its costliest shapes, and one without a shape for all else: further
 * shapes, and the launches that a watched process counted. So every column but the percentiles adds up. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/match.h"
#include "base/sums.h"
#include "warehouse/draft.h"

enum { MAX_SHAPES = 16 };

struct entry {
    const char *name;
    const struct wt_shape *shape;
    uint64_t runs, timed, total_ns, p50_ns, p99_ns;
};

/* It is stored, so it must not change with the release, as the hash of a map may. FNV-1a. */
static uint64_t identity(const char *const *texts, size_t count) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0, size = strlen(texts[i]) + 1; at < size; at++)
            hash = (hash ^ (uint8_t)texts[i][at]) * UINT64_C(0x100000001b3);
    return hash;
}

static void add_entry(struct wt_draft *draft, const struct entry *entry) {
    const struct wt_shape *launch = entry->shape;
    char shape[160] = "", id[17] = "";
    if (launch && launch->grid_x != WT_ABSENT && launch->block_x != WT_ABSENT)
        snprintf(shape, sizeof shape, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 " x %" PRIu64 ",%" PRIu64 ",%" PRIu64,
                 launch->grid_x, launch->grid_y, launch->grid_z, launch->block_x, launch->block_y, launch->block_z);
    /* A collective's time is mostly a wait for others, so that it is shortest on the slowest host. */
    if (*shape && draft->gpu && entry->name && entry->timed && !wt_kernel_communicates(entry->name))
        snprintf(id, sizeof id, "%016" PRIx64, identity((const char *[]){entry->name, shape, draft->gpu}, 3));
    wt_draft_text(draft, WT_KERNELS_NAME, entry->name);
    wt_draft_text(draft, WT_KERNELS_SHAPE, shape);
    wt_draft_text(draft, WT_KERNELS_ID, id);
    wt_draft_number(draft, WT_KERNELS_RUNS, entry->runs);
    wt_draft_number(draft, WT_KERNELS_TIMED, entry->timed);
    wt_draft_number(draft, WT_KERNELS_TOTAL_NS, entry->timed ? entry->total_ns : WT_ABSENT);
    wt_draft_number(draft, WT_KERNELS_P50_NS, entry->p50_ns);
    wt_draft_number(draft, WT_KERNELS_P99_NS, entry->p99_ns);
    wt_sum(&draft->runs, entry->runs);
    wt_sum(&draft->timed, entry->timed);
    if (entry->timed) wt_sum(&draft->kernel_ns, entry->total_ns);
}

/* A watched process's traced kernels are among those that it counted. */
static void add_traced(struct wt_draft *draft, struct entry entry, uint64_t calls) {
    entry.runs = draft->stream->watched ? 0 : calls;
    entry.timed = entry.total_ns == WT_ABSENT ? 0 : calls;
    add_entry(draft, &entry);
}

static void add_kernel(struct wt_draft *draft, const struct wt_report_kernel *kernel) {
    const struct wt_report_durations *all = &kernel->durations;
    struct entry entry = {kernel->name, .p50_ns = all->p50_ns, .p99_ns = all->p99_ns};
    uint64_t calls_left = all->calls, left_ns = all->total_ns;
    for (size_t i = 0; i < wt_min(kernel->shapes.count, MAX_SHAPES); i++) {
        const struct wt_report_shape *shape = &kernel->shapes.items[i];
        entry.shape = shape->launch;
        entry.total_ns = shape->total_ns;
        add_traced(draft, entry, shape->calls);
        calls_left -= shape->calls;
        left_ns -= wt_min(left_ns, wt_or_zero(shape->total_ns));
    }
    entry.shape = NULL;
    entry.total_ns = left_ns ? left_ns : WT_ABSENT;
    if (calls_left) add_traced(draft, entry, calls_left);
}

void wt_draft_kernels(struct wt_draft *draft, const struct wt_report *report) {
    for (size_t i = 0; i < report->kernels.count; i++) add_kernel(draft, &report->kernels.items[i]);
    for (size_t i = 0; i < report->watch.launched.count; i++) {
        const struct wt_report_launched *launched = &report->watch.launched.items[i];
        if (launched->count)
            add_entry(draft,
                      &(struct entry){launched->name, NULL, launched->count, 0, WT_ABSENT, WT_ABSENT, WT_ABSENT});
    }
}
