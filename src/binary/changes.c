#include "binary/changes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/sums.h"

enum { FIRST_VECTOR_WIDTH = 3 }; /* 64 bits */
enum { LOADS, STORES };
enum { GLOBAL, SHARED };

const struct wt_trait_facts wt_traits[WT_TRAITS] = {
    [WT_TRAIT_REGISTERS] = {"registers", "registers", true},
    [WT_TRAIT_SPILLS] = {"spills", "spill instructions", true},
    [WT_TRAIT_STACK] = {"stack_bytes", "stack bytes", true},
    [WT_TRAIT_SHARED] = {"shared_bytes", "shared bytes", false},
    [WT_TRAIT_CONSTANT] = {"constant_bytes", "constant bytes", false},
    [WT_TRAIT_BARRIERS] = {"barriers", "barriers", false},
    [WT_TRAIT_CODE] = {"code_bytes", "code bytes", false},
    [WT_TRAIT_INSTRUCTIONS] = {"instructions", "instructions", false},
    [WT_TRAIT_VECTOR_LOADS] = {"vector_loads", "vector loads", false},
    [WT_TRAIT_VECTOR_STORES] = {"vector_stores", "vector stores", false},
    [WT_TRAIT_READ_ONLY_LOADS] = {"read_only_loads", "read-only loads", false},
    [WT_TRAIT_LOCAL_ACCESSES] = {"local_accesses", "local accesses", false},
};

static void read_resources(struct wt_build_kernel *build) {
    for (int trait = 0; trait < WT_TRAITS; trait++) build->traits[trait] = WT_ABSENT;
    if (!build->kernel) return;
    const struct wt_resources *resources = &build->kernel->resources;
    build->traits[WT_TRAIT_REGISTERS] = resources->registers;
    build->traits[WT_TRAIT_SPILLS] = resources->spills;
    /* Of a device function, and before device linking, the frame is all that is known. */
    const bool alone = build->kernel->relocatable || build->kernel->callee;
    build->traits[WT_TRAIT_STACK] = alone ? resources->frame_bytes : resources->stack_bytes;
    build->traits[WT_TRAIT_SHARED] = resources->shared_bytes;
    build->traits[WT_TRAIT_CONSTANT] = wt_banks_total(resources->constant_bytes);
    build->traits[WT_TRAIT_BARRIERS] = resources->barriers;
    build->traits[WT_TRAIT_CODE] = resources->code_bytes;
}

static uint64_t count_widths(const uint32_t counts[WT_WIDTHS], unsigned from, unsigned to) {
    uint64_t total = 0;
    for (unsigned width = from; width < to; width++) total += counts[width];
    return total;
}

static void read_mix(struct wt_build_kernel *build, const struct wt_mix *mix) {
    uint64_t *traits = build->traits;
    traits[WT_TRAIT_INSTRUCTIONS] = mix->instructions;
    traits[WT_TRAIT_READ_ONLY_LOADS] = mix->read_only_loads;
    traits[WT_TRAIT_LOCAL_ACCESSES] = 0;
    for (int way = LOADS; way <= STORES; way++) {
        const uint64_t(*spaces)[WT_WIDTHS] = mix->accesses[way == LOADS ? WT_ACCESS_LOAD : WT_ACCESS_STORE];
        uint32_t(*own)[WT_WIDTHS] = build->accesses[way];
        for (unsigned width = 0; width < WT_WIDTHS; width++) {
            own[GLOBAL][width] = spaces[WT_SPACE_GLOBAL][width] + spaces[WT_SPACE_GENERIC][width];
            own[SHARED][width] = spaces[WT_SPACE_SHARED][width];
            traits[WT_TRAIT_LOCAL_ACCESSES] += spaces[WT_SPACE_LOCAL][width];
        }
        traits[WT_TRAIT_VECTOR_LOADS + way] = count_widths(own[GLOBAL], FIRST_VECTOR_WIDTH, WT_WIDTHS) +
                                              count_widths(own[SHARED], FIRST_VECTOR_WIDTH, WT_WIDTHS);
    }
}

static bool code_differs(const struct wt_kernel_change *change) {
    const struct wt_listed_kernel *before = change->builds[0].kernel, *after = change->builds[1].kernel;
    return before && after && before->code_hash != after->code_hash;
}

struct reading {
    struct wt_changes *changes;
    int side;
    struct wt_map row_of_kernel;
};

static struct wt_error *visit(void *context, struct wt_listing *listing) {
    const struct reading *reading = context;
    const uint64_t row = wt_map_get(&reading->row_of_kernel, (uintptr_t)listing->kernel);
    if (row == WT_ABSENT) return NULL;
    struct wt_mix mix;
    struct wt_error *error = wt_mix_init(&mix, listing);
    if (!error) read_mix(&reading->changes->kernels.items[row].builds[reading->side], &mix);
    wt_mix_deinit(&mix);
    return error;
}

/* In the inventory's order, so that each cubin is disassembled once. */
static struct wt_error *read_changed_code(struct wt_changes *changes, const struct wt_disassembler *disassembler,
                                          int side) {
    const struct wt_inventory *inventory = changes->inventories[side];
    struct reading reading = {.changes = changes, .side = side};
    WT_ARRAY(const struct wt_listed_kernel *) kernels = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < changes->kernels.count; i++)
        if (code_differs(&changes->kernels.items[i]))
            fits = wt_map_put(&reading.row_of_kernel, (uintptr_t)changes->kernels.items[i].builds[side].kernel, i);
    for (size_t i = 0; fits && i < inventory->kernels.count; i++)
        if (wt_map_get(&reading.row_of_kernel, (uintptr_t)inventory->kernels.items[i]) != WT_ABSENT)
            fits = WT_PUSH(&kernels, inventory->kernels.items[i]);
    struct wt_error *error = fits ? wt_disassemble(disassembler, inventory->binary, kernels.items, kernels.count,
                                                   (struct wt_listing_visitor){visit, &reading})
                                  : wt_error_no_memory();
    free(kernels.items);
    wt_map_deinit(&reading.row_of_kernel);
    return error;
}

static struct wt_error *read_instructions(struct wt_changes *changes) {
    bool needed = false;
    for (size_t i = 0; i < changes->kernels.count; i++) needed |= code_differs(&changes->kernels.items[i]);
    struct wt_disassembler disassembler;
    if (!needed || (changes->not_disassembled = wt_disassembler_find(&disassembler, NULL))) return NULL;
    struct wt_error *error = read_changed_code(changes, &disassembler, 0);
    return error ? error : read_changed_code(changes, &disassembler, 1);
}

static bool judge_growth(struct wt_kernel_change *change, enum wt_trait trait, double tolerance) {
    const bool is_new = !change->builds[0].kernel;
    struct wt_regression found = {trait, change->builds[0].traits[trait], change->builds[1].traits[trait], ""};
    if (is_new && trait == WT_TRAIT_SPILLS) found.before = 0;
    if (found.before == WT_ABSENT) return true;
    if (found.after == WT_ABSENT) {
        if (trait != WT_TRAIT_STACK || !change->builds[1].kernel) return true;
        snprintf(found.text, sizeof found.text, "the stack had %" PRIu64 " bytes, and now has no known bound",
                 found.before);
    } else if ((double)found.after <= (double)found.before * (1 + tolerance)) {
        return true;
    } else if (is_new) {
        snprintf(found.text, sizeof found.text, "it is new, and has %" PRIu64 " %s", found.after,
                 wt_traits[trait].label);
    } else {
        snprintf(found.text, sizeof found.text, "%s rose from %" PRIu64 " to %" PRIu64, wt_traits[trait].label,
                 found.before, found.after);
    }
    return WT_PUSH(&change->regressions, found);
}

/* A kernel that simply moves less has lost nothing: narrower accesses must have taken the place of wide ones, or be all
 * that is left, as when a vector path goes and its scalar fallback stays. */
static bool judge_widths(struct wt_kernel_change *change, int way, int space) {
    const uint32_t *before = change->builds[0].accesses[way][space], *after = change->builds[1].accesses[way][space];
    for (unsigned width = WT_WIDTHS - 1; width >= FIRST_VECTOR_WIDTH; width--) {
        struct wt_regression found = {WT_TRAIT_VECTOR_LOADS + way, count_widths(before, width, WT_WIDTHS),
                                      count_widths(after, width, WT_WIDTHS), ""};
        const uint64_t narrow_before = count_widths(before, 0, width), narrow_after = count_widths(after, 0, width);
        const bool replaced = narrow_after > narrow_before, only_narrow = narrow_after && !found.after;
        if (found.after >= found.before || !(replaced || only_narrow)) continue;
        snprintf(found.text, sizeof found.text,
                 "%u-bit %s %s fell from %" PRIu64 " to %" PRIu64 ", and narrower ones %s from %" PRIu64 " to %" PRIu64,
                 wt_width_bits(width), space == GLOBAL ? "global" : "shared", way == LOADS ? "loads" : "stores",
                 found.before, found.after, replaced ? "rose" : "went", narrow_before, narrow_after);
        return WT_PUSH(&change->regressions, found);
    }
    return true;
}

static enum wt_outcome outcome_of(const struct wt_kernel_change *change) {
    const struct wt_build_kernel *before = &change->builds[0], *after = &change->builds[1];
    if (change->regressions.count) return WT_KERNEL_WORSE;
    if (!before->kernel || !after->kernel) return after->kernel ? WT_KERNEL_NEW : WT_KERNEL_GONE;
    const bool same = !code_differs(change) && memcmp(before->traits, after->traits, sizeof before->traits) == 0;
    return same ? WT_KERNEL_SAME : WT_KERNEL_CHANGED;
}

static bool judge(struct wt_kernel_change *change, double tolerance) {
    bool fits = true;
    for (int trait = 0; trait < WT_TRAITS; trait++)
        if (wt_traits[trait].must_not_grow) fits &= judge_growth(change, trait, tolerance);
    for (int way = LOADS; way <= STORES; way++)
        for (int space = GLOBAL; space <= SHARED; space++) fits &= judge_widths(change, way, space);
    change->outcome = outcome_of(change);
    return fits;
}

static int by_outcome(const void *left, const void *right) {
    const struct wt_kernel_change *a = left, *b = right;
    int order = wt_ascending(a->outcome, b->outcome);
    if (!order) order = strcmp(wt_changed_kernel(a)->name, wt_changed_kernel(b)->name);
    return order ? order : wt_arch_compare(wt_changed_kernel(a)->arch, wt_changed_kernel(b)->arch);
}

struct wt_error *wt_changes_init(struct wt_changes *changes, const struct wt_inventory inventories[2],
                                 double tolerance) {
    *changes = (struct wt_changes){.inventories = {&inventories[0], &inventories[1]}};
    return wt_changes_pair(changes) ? wt_changes_judge(changes, tolerance) : wt_error_no_memory();
}

struct wt_error *wt_changes_judge(struct wt_changes *changes, double tolerance) {
    for (size_t i = 0; i < changes->kernels.count; i++)
        for (int side = 0; side < 2; side++) read_resources(&changes->kernels.items[i].builds[side]);
    struct wt_error *error = read_instructions(changes);
    if (error) return error;
    for (size_t i = 0; i < changes->kernels.count; i++) {
        if (!judge(&changes->kernels.items[i], tolerance)) return wt_error_no_memory();
        changes->counts[changes->kernels.items[i].outcome]++;
    }
    WT_SORT(&changes->kernels, by_outcome);
    return NULL;
}

void wt_changes_deinit(struct wt_changes *changes) {
    for (size_t i = 0; i < changes->kernels.count; i++) free(changes->kernels.items[i].regressions.items);
    free(changes->kernels.items);
    wt_error_free(changes->not_disassembled);
}
