/* Kernels by name, and under each its launch shapes. */
#include <string.h>

#include "analysis/durations.h"
#include "analysis/pass.h"

struct kernel {
    uint64_t symbol;
    struct wt_durations durations;
};

/* One shape on one GPU. */
struct variant {
    uint32_t shape, gpu, kernel;
    uint64_t calls, total_ns;
};

struct kernels {
    WT_ARRAY(struct kernel) kernels;
    WT_ARRAY(struct variant) variants;
    struct wt_map kernel_places, variant_places;
};

static uint64_t variant_key(uint64_t shape, uint32_t gpu) { return shape << 32 | gpu; }

static struct variant *add_variant(const struct wt_pass *pass, struct kernels *all, uint64_t shape, uint32_t gpu) {
    const uint64_t symbol = wt_pass_kernel_of(pass, shape);
    if (wt_map_get(&all->kernel_places, symbol) == WT_ABSENT &&
        !(wt_map_put(&all->kernel_places, symbol, all->kernels.count) &&
          WT_PUSH(&all->kernels, (struct kernel){.symbol = symbol})))
        return NULL;
    const struct variant variant = {(uint32_t)shape, gpu, (uint32_t)wt_map_get(&all->kernel_places, symbol), 0,
                                    WT_ABSENT};
    if (!wt_map_put(&all->variant_places, variant_key(shape, gpu), all->variants.count) ||
        !WT_PUSH(&all->variants, variant))
        return NULL;
    return &all->variants.items[all->variants.count - 1];
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct kernels *all = state;
    const struct wt_kernel *rows = batch->rows;
    uint64_t total_ns = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t ns = rows[i].work.duration_ns;
        const uint32_t gpu = wt_pass_gpu(pass, batch->stream, rows[i].work.device);
        const uint64_t place = wt_map_get(&all->variant_places, variant_key(rows[i].shape, gpu));
        struct variant *variant =
            place == WT_ABSENT ? add_variant(pass, all, rows[i].shape, gpu) : &all->variants.items[place];
        if (!variant || !wt_durations_add(&all->kernels.items[variant->kernel].durations, ns)) return false;
        variant->calls++;
        wt_sum(&variant->total_ns, ns);
        wt_sum(&total_ns, ns);
    }
    pass->report->totals.kernels += batch->count;
    wt_sum(&pass->report->totals.kernel_time_ns, total_ns);
    struct wt_report_process *process = pass->sources[batch->stream].process;
    if (process) {
        process->kernels += batch->count;
        wt_sum(&process->kernel_time_ns, total_ns);
    }
    return true;
}

static int compare_variants(const void *left, const void *right) {
    const struct variant *a = left, *b = right;
    return wt_ascending(variant_key(a->shape, a->gpu), variant_key(b->shape, b->gpu));
}

static bool same_occupancy(const struct wt_occupancy *a, const struct wt_occupancy *b) {
    return a->known == b->known && a->limiter == b->limiter && a->share == b->share && a->waves == b->waves;
}

/* Variants come sorted by shape. GPUs on which a shape fits alike share one entry. */
static bool add_shape(const struct wt_pass *pass, struct wt_report_kernel *kernel, const struct variant *variant) {
    const struct wt_shape *launch = wt_dictionary_shape(pass->dictionary, variant->shape);
    if (!launch) return true;
    const struct wt_occupancy occupancy =
        wt_occupancy_of(launch, &pass->report->devices.items[variant->gpu].properties);
    for (size_t i = kernel->shapes.count; i-- > 0 && kernel->shapes.items[i].launch == launch;) {
        struct wt_report_shape *shape = &kernel->shapes.items[i];
        if (!same_occupancy(&shape->occupancy, &occupancy)) continue;
        shape->calls += variant->calls;
        wt_sum(&shape->total_ns, variant->total_ns);
        return true;
    }
    return WT_PUSH(&kernel->shapes,
                   (struct wt_report_shape){launch, variant->calls, variant->total_ns, .occupancy = occupancy});
}

static int compare_shapes(const void *left, const void *right) {
    const struct wt_report_shape *a = left, *b = right;
    if (a->total_ns != b->total_ns) return wt_descending(a->total_ns, b->total_ns);
    return memcmp(&a->launch->grid_x, &b->launch->grid_x, sizeof *a->launch - offsetof(struct wt_shape, grid_x));
}

static int compare_kernels(const void *left, const void *right) {
    const struct wt_report_kernel *a = left, *b = right;
    const int order = wt_descending(a->durations.total_ns, b->durations.total_ns);
    return order ? order : strcmp(a->symbol, b->symbol);
}

static bool finish(struct wt_pass *pass, void *state) {
    struct kernels *all = state;
    struct wt_report *report = pass->report;
    for (size_t i = 0; i < all->kernels.count; i++) {
        const struct kernel *kernel = &all->kernels.items[i];
        if (!WT_PUSH(&report->kernels,
                     (struct wt_report_kernel){.name = wt_pass_readable(pass, kernel->symbol),
                                               .symbol = wt_name_text(pass->dictionary, kernel->symbol),
                                               .durations = wt_durations_result(&kernel->durations)}))
            return false;
    }
    WT_SORT(&all->variants, compare_variants);
    for (size_t i = 0; i < all->variants.count; i++) {
        const struct variant *variant = &all->variants.items[i];
        report->devices.items[variant->gpu].kernels += variant->calls;
        wt_sum(&report->devices.items[variant->gpu].kernel_time_ns, variant->total_ns);
        if (!add_shape(pass, &report->kernels.items[variant->kernel], variant)) return false;
    }
    for (size_t i = 0; i < report->kernels.count; i++) WT_SORT(&report->kernels.items[i].shapes, compare_shapes);
    WT_SORT(&report->kernels, compare_kernels);
    return true;
}

static void deinit(void *state) {
    struct kernels *all = state;
    for (size_t i = 0; i < all->kernels.count; i++) wt_histogram_deinit(&all->kernels.items[i].durations.histogram);
    free(all->kernels.items);
    free(all->variants.items);
    wt_map_deinit(&all->kernel_places);
    wt_map_deinit(&all->variant_places);
}

const struct wt_part wt_part_kernels = {
    WT_KIND_BIT(WT_KIND_KERNEL), false, sizeof(struct kernels), NULL, take, finish, deinit,
};
