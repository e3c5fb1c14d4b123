/* Variants of a kernel, autotuning, and the rules about a kernel's shape. */
#include <string.h>

#include "analysis/findings_inquiry.h"
#include "analysis/match.h"
#include "base/clock.h"

enum { MIN_LOCAL_BYTES = 64, TILE_REGISTERS = 96, TILE_SHARED_BYTES = 8192, MIN_TRIALS = 2, MIN_TRIAL_CALLS = 3 };
#define MAX_TRIAL_NS (2 * WT_SECOND)
#define LOW_OCCUPANCY 0.25

/* ---- Variants ---- */

/* 0 when out of memory. */
static uint32_t variant_of(struct wt_inquiry *inquiry, const struct wt_shape *shape) {
    const uint64_t key[] = {shape->name,        shape->registers, shape->static_shared_bytes,
                            shape->local_bytes, shape->block_x,   shape->block_y,
                            shape->block_z};
    const size_t variant = wt_intern_add(&inquiry->variant_keys, key, sizeof key);
    if (!variant || !WT_COVER(&inquiry->variants, variant)) return 0;
    inquiry->variants.items[variant].name = (uint32_t)shape->name;
    return (uint32_t)variant;
}

bool wt_variants_begin(struct wt_inquiry *inquiry) {
    const struct wt_dictionary *dictionary = inquiry->pass->dictionary;
    const size_t count = wt_dictionary_count(dictionary, WT_KIND_SHAPE);
    if (!(inquiry->shapes = calloc(count + 1, sizeof *inquiry->shapes))) return false;
    for (size_t id = 0; id <= count; id++) {
        const struct wt_shape *shape = id ? wt_dictionary_shape(dictionary, id) : &(struct wt_shape){0};
        if (!(inquiry->shapes[id].variant = variant_of(inquiry, shape))) return false;
    }
    return true;
}

struct stint {
    uint32_t name, variant;
    struct wt_use use;
};

static int compare_stints(const void *left, const void *right) {
    const struct stint *a = left, *b = right;
    return a->name != b->name ? wt_ascending(a->name, b->name) : wt_ascending(a->use.first_ns, b->use.first_ns);
}

/* An autotuner times each variant in turn, and then runs one of them on. The stints are of one name, by their start. */
static bool mark_trials(struct wt_inquiry *inquiry, const struct stint *stints, size_t count) {
    const struct stint *chosen = stints;
    for (size_t i = 0; i < count; i++)
        if (stints[i].use.last_ns > chosen->use.last_ns) chosen = &stints[i];
    uint64_t reach_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (stints[i].use.first_ns < reach_ns || stints[i].use.calls < MIN_TRIAL_CALLS) return false;
        if (&stints[i] == chosen) continue;
        reach_ns = stints[i].use.last_ns;
        if (reach_ns - stints[i].use.first_ns > MAX_TRIAL_NS) return false;
    }
    if (count <= MIN_TRIALS) return false;
    for (size_t i = 0; i < count; i++) inquiry->variants.items[stints[i].variant].trial |= &stints[i] != chosen;
    return true;
}

static void find_autotuning(struct wt_inquiry *inquiry, const struct wt_subject *subject) {
    WT_ARRAY(struct stint) stints = {0};
    for (uint32_t i = 1; i < inquiry->variants.count; i++)
        if (subject->uses[i].calls)
            inquiry->pass->failed |=
                !WT_PUSH(&stints, (struct stint){inquiry->variants.items[i].name, i, subject->uses[i]});
    WT_SORT(&stints, compare_stints);
    for (size_t first = 0, end = 0; first < stints.count; first = end) {
        while (end < stints.count && stints.items[end].name == stints.items[first].name) end++;
        subject->source->process->warm_up.autotuned_kernels += mark_trials(inquiry, stints.items + first, end - first);
    }
    free(stints.items);
}

/* Shapes come by their time, and so variant 1 has the costliest. */
static void number_variants(struct wt_inquiry *inquiry, struct wt_report_kernel *kernel) {
    for (size_t i = 0; i < kernel->shapes.count; i++) {
        struct wt_report_shape *shape = &kernel->shapes.items[i];
        const uint32_t id = variant_of(inquiry, shape->launch);
        struct wt_variant *variant = &inquiry->variants.items[id];
        if (!variant->number) variant->number = ++kernel->variants;
        variant->kernel = kernel;
        shape->variant = variant->number;
        shape->trial = variant->trial;
    }
}

void wt_variants_finish(struct wt_inquiry *inquiry) {
    struct wt_report *report = inquiry->pass->report;
    for (size_t i = 0; i < inquiry->subject_count; i++)
        if (inquiry->subjects[i].uses && inquiry->subjects[i].source->process)
            find_autotuning(inquiry, &inquiry->subjects[i]);
    for (size_t i = 0; i < report->kernels.count; i++) number_variants(inquiry, &report->kernels.items[i]);
}

/* ---- Faults ---- */

static uint64_t volume(uint64_t x, uint64_t y, uint64_t z) {
    return wt_product(wt_product(wt_or_zero(x), wt_or_zero(y)), wt_or_zero(z));
}

static uint64_t blocks_of(const struct wt_shape *shape) { return volume(shape->grid_x, shape->grid_y, shape->grid_z); }

static uint64_t shared_bytes_of(const struct wt_shape *shape) {
    return wt_or_zero(shape->static_shared_bytes) + wt_or_zero(shape->dynamic_shared_bytes);
}

/* A matrix product of the program's own spends registers and shared memory on purpose, as a tuned library does. */
static bool has_large_tiles(const char *name, const struct wt_shape *shape) {
    static const char *const marks[] = {"mm",     "matmul", "attn",       "attention", "conv",
                                        "linear", "moe",    "triton_tem", "tile"};
    if (wt_or_zero(shape->registers) < TILE_REGISTERS || shared_bytes_of(shape) < TILE_SHARED_BYTES) return false;
    for (size_t i = 0; i < WT_COUNT(marks); i++)
        if (strcasestr(name, marks[i])) return true;
    return false;
}

uint32_t wt_shape_faults(struct wt_inquiry *inquiry, uint32_t id, uint32_t gpu) {
    struct wt_shape_facts *facts = &inquiry->shapes[id];
    if (facts->gpu == gpu + 1) return facts->faults;
    *facts = (struct wt_shape_facts){facts->variant, gpu + 1, 0};
    const struct wt_shape *shape = wt_dictionary_shape(inquiry->pass->dictionary, id);
    if (!shape) return 0;
    const struct wt_device *device = &inquiry->pass->report->devices.items[gpu].properties;
    const struct wt_occupancy occupancy = wt_occupancy_of(shape, device);
    const char *name = wt_name_text(inquiry->pass->dictionary, shape->name);
    const bool library = wt_kernel_is_tuned(name), tiled = has_large_tiles(name, shape);
    /* One fault a shape, the gravest, so that no time counts twice. */
    if (blocks_of(shape) && blocks_of(shape) <= wt_or_zero(device->sm_count) / 2)
        facts->faults = 1 << WT_RULE_SMALL_GRID;
    else if (!library && !tiled && occupancy.known && occupancy.share <= LOW_OCCUPANCY && occupancy.waves > 1)
        facts->faults = 1 << WT_RULE_LOW_OCCUPANCY;
    else if (!library && wt_or_zero(shape->local_bytes) >= MIN_LOCAL_BYTES)
        facts->faults = 1 << WT_RULE_LOCAL_MEMORY;
    return facts->faults;
}

/* ---- Rules ---- */

struct accused {
    const struct wt_shape *shape;
    const struct wt_device *device;
};

static struct accused accused_at(const struct wt_inquiry *inquiry, const struct wt_site *site) {
    return (struct accused){wt_dictionary_shape(inquiry->pass->dictionary, site->subject),
                            &inquiry->pass->report->devices.items[site->gpu].properties};
}

/* Only counters could tell what occupancy and local memory cost, so those two are rules of thumb. */
static uint64_t stake_at(const struct wt_inquiry *inquiry, const struct wt_site *site) {
    if (site->rule != WT_RULE_SMALL_GRID) return site->ns / (site->rule == WT_RULE_LOW_OCCUPANCY ? 2 : 4);
    const struct accused accused = accused_at(inquiry, site);
    return site->ns - wt_min(site->ns, wt_ratio(blocks_of(accused.shape), accused.device->sm_count, (double)site->ns));
}

static void name_kernel(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found) {
    const struct wt_variant *variant = &inquiry->variants.items[found->subject];
    const struct wt_shape *shape = accused_at(inquiry, found->costliest).shape;
    wt_finding_note(inquiry, finding, "Such launches had the GPU to themselves for %s, in %s call%s.",
                    WT_TIME(found->ns), WT_NUMBER(found->count), found->count == 1 ? "" : "s");
    wt_finding_set_kernel(inquiry, finding, found->subject);
    if (finding->variant != WT_ABSENT) {
        wt_finding_note(inquiry, finding, "Of %u variants with this name, it is the one with %s threads a block%s%s%s.",
                        variant->kernel->variants, WT_NUMBER(volume(shape->block_x, shape->block_y, shape->block_z)),
                        shape->registers == WT_ABSENT ? "" : " and ",
                        shape->registers == WT_ABSENT ? "" : WT_NUMBER(shape->registers),
                        shape->registers == WT_ABSENT ? "" : " registers");
    }
    wt_finding_place(inquiry, finding, found);
}

typedef struct wt_report_finding *accuse(struct wt_inquiry *inquiry, struct accused accused, uint64_t at_stake_ns);

static void judge_kernels(struct wt_inquiry *inquiry, enum wt_rule rule, accuse *say) {
    uint64_t *stakes = calloc(inquiry->variants.count, sizeof *stakes);
    inquiry->pass->failed |= !stakes;
    for (size_t i = 0; stakes && i < inquiry->sites.count; i++) {
        const struct wt_site *site = &inquiry->sites.items[i];
        if (site->rule == rule && wt_site_counts(inquiry, site))
            wt_sum(&stakes[inquiry->shapes[site->subject].variant], stake_at(inquiry, site));
    }
    struct wt_case all = {rule, .subject = WT_ANY_SUBJECT};
    wt_case_gather(inquiry, &all);
    for (uint32_t variant = 1; stakes && all.ns && variant < inquiry->variants.count; variant++) {
        stakes[variant] = wt_ratio(wt_case_stake(inquiry, &all), all.ns, (double)stakes[variant]);
        if (!wt_matters(inquiry, stakes[variant]) || inquiry->variants.items[variant].trial) continue;
        struct wt_case found = {rule, .subject = variant};
        wt_case_gather(inquiry, &found);
        struct wt_report_finding *finding = say(inquiry, accused_at(inquiry, found.costliest), stakes[variant]);
        if (finding) name_kernel(inquiry, finding, &found);
        wt_sum(&inquiry->kernel_stake_ns, stakes[variant]);
    }
    free(stakes);
}

static struct wt_report_finding *say_grid(struct wt_inquiry *inquiry, struct accused accused, uint64_t at_stake_ns) {
    const uint64_t blocks = blocks_of(accused.shape);
    return wt_finding_add(inquiry, at_stake_ns, "A kernel's grid is too small for the GPU: %s block%s for %s SMs.",
                          WT_NUMBER(blocks), blocks == 1 ? "" : "s", WT_NUMBER(accused.device->sm_count));
}

static const struct {
    const char *cause, *remedy;
} limiters[WT_LIMITER_COUNT] = {
    [WT_LIMITER_WARPS] = {"its block size", "Choose a block size that divides an SM's threads, such as 256."},
    [WT_LIMITER_REGISTERS] = {"its registers", "Use fewer registers a thread (__launch_bounds__, less unrolling), "
                                               "and check that it does not then spill."},
    [WT_LIMITER_SHARED_MEMORY] = {"its shared memory", "Use less shared memory a block, or more threads a block."},
    [WT_LIMITER_BLOCKS] = {"its small blocks", "Use more threads a block, such as 128 or 256."},
};

const char *wt_limiter_remedy(enum wt_limiter limiter) { return limiters[limiter].remedy; }

static struct wt_report_finding *say_occupancy(struct wt_inquiry *inquiry, struct accused accused,
                                               uint64_t at_stake_ns) {
    const struct wt_shape *shape = accused.shape;
    const struct wt_occupancy occupancy = wt_occupancy_of(shape, accused.device);
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, at_stake_ns, "A kernel's occupancy is at most %.0f%%, because of %s.",
                       occupancy.share * 100, limiters[occupancy.limiter].cause);
    if (!finding) return NULL;
    finding->remedy = limiters[occupancy.limiter].remedy;
    wt_finding_note(inquiry, finding,
                    "A block has %s threads, %s registers a thread and %s of shared memory: an SM holds %s.",
                    WT_NUMBER(volume(shape->block_x, shape->block_y, shape->block_z)), WT_NUMBER(shape->registers),
                    wt_format_bytes(shared_bytes_of(shape)).text, WT_NUMBER(occupancy.blocks_per_sm));
    return finding;
}

static struct wt_report_finding *say_local(struct wt_inquiry *inquiry, struct accused accused, uint64_t at_stake_ns) {
    return wt_finding_add(inquiry, at_stake_ns,
                          "A kernel keeps %s a thread in local memory, which is slower than registers.",
                          wt_format_bytes(accused.shape->local_bytes).text);
}

void wt_judge_grids(struct wt_inquiry *inquiry) { judge_kernels(inquiry, WT_RULE_SMALL_GRID, say_grid); }
void wt_judge_occupancy(struct wt_inquiry *inquiry) { judge_kernels(inquiry, WT_RULE_LOW_OCCUPANCY, say_occupancy); }
void wt_judge_local_memory(struct wt_inquiry *inquiry) { judge_kernels(inquiry, WT_RULE_LOCAL_MEMORY, say_local); }
