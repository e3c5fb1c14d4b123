/* Holds a build to its baseline. */
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "binary/changes.h"
#include "binary/overview.h"

static struct wt_check check_called(const char *key, const char *label, bool passed) {
    return (struct wt_check){.standard = WT_AGAINST_BASELINE, .passed = passed, .build = {.key = key, .label = label}};
}

static struct wt_check check_of_code(const struct wt_listed_kernel *kernel, bool passed) {
    struct wt_check check = check_called("code", "code", passed);
    check.subject = WT_OF_KERNEL;
    check.name = kernel->name;
    check.build.arch = wt_arch_name(kernel->arch);
    return check;
}

static bool hold_kernel(const struct wt_kernel_change *change, struct wt_gate *gate) {
    struct wt_check check = check_of_code(change->builds[1].kernel, !change->regressions.count);
    if (check.passed)
        return wt_gate_add(gate, check, change->builds[0].kernel ? "no worse than the baseline's" : "it is new");
    for (size_t i = 0; i < change->regressions.count; i++) {
        const struct wt_regression *regression = &change->regressions.items[i];
        check.build.key = wt_traits[regression->trait].key;
        check.build.label = wt_traits[regression->trait].label;
        check.measured = regression->after != WT_ABSENT;
        check.value = (double)regression->after;
        check.reference = (double)regression->before;
        if (!wt_gate_add(gate, check, regression->text)) return false;
    }
    return true;
}

/* Kernels come and go. But if nothing could be compared, to pass would say nothing. */
static bool hold_coverage(const struct wt_changes *changes, struct wt_gate *gate) {
    size_t both = 0, added = 0, gone = 0;
    for (size_t i = 0; i < changes->kernels.count; i++) {
        const struct wt_kernel_change *change = &changes->kernels.items[i];
        if (wt_changed_kernel(change)->callee) continue;
        both += change->builds[0].kernel && change->builds[1].kernel;
        added += !change->builds[0].kernel;
        gone += !change->builds[1].kernel;
    }
    char text[128];
    snprintf(text, sizeof text, "%s in both builds, %s new, %s gone", wt_format_count(both).text,
             wt_format_count(added).text, wt_format_count(gone).text);
    return wt_gate_add(gate, check_called("kernels", "kernels", both), text);
}

static bool has_kernels_for(const struct wt_overview *overview, struct wt_arch arch) {
    for (size_t i = 0; i < overview->arches.count; i++) {
        const struct wt_arch_total *total = &overview->arches.items[i];
        if (wt_arch_compare(total->arch, arch) == 0) return total->kernels && total->kernels != WT_ABSENT;
    }
    return false;
}

/* Stands for a name on a compute capability, or with 0 anywhere. */
static uint64_t key_of(const char *name, uint32_t cc) { return wt_hash_bytes(name, strlen(name)) + cc; }

static bool note_names(const struct wt_inventory *inventory, struct wt_map *names) {
    bool fits = true;
    for (size_t i = 0; i < inventory->images.count; i++) {
        const struct wt_listed_image *listed = &inventory->images.items[i];
        for (size_t j = 0; !listed->image->linked && j < listed->entries.count; j++)
            fits &= wt_map_put(names, key_of(listed->entries.items[j].name, 0), 1);
    }
    for (size_t i = 0; fits && i < inventory->kernels.count; i++) {
        const struct wt_listed_kernel *kernel = inventory->kernels.items[i];
        fits = wt_map_put(names, key_of(kernel->name, 0), 1) &&
               wt_map_put(names, key_of(kernel->name, kernel->arch.cc), 1);
    }
    return fits;
}

/* One source file may lose an architecture that the others keep. Its kernels then only seem to be gone. */
static bool hold_kernels_arches(const struct wt_changes *changes, const struct wt_overview *after,
                                struct wt_gate *gate) {
    struct wt_map names = {0};
    bool fits = note_names(changes->inventories[1], &names);
    for (size_t i = 0; fits && i < changes->kernels.count; i++) {
        const struct wt_listed_kernel *kernel = changes->kernels.items[i].builds[0].kernel;
        if (changes->kernels.items[i].outcome != WT_KERNEL_GONE || kernel->callee) continue;
        const bool remains = wt_map_get(&names, key_of(kernel->name, 0)) != WT_ABSENT,
                   compiled = wt_map_get(&names, key_of(kernel->name, kernel->arch.cc)) != WT_ABSENT;
        if (remains && !compiled && has_kernels_for(after, kernel->arch))
            fits = wt_gate_add(gate, check_of_code(kernel, false),
                               "this build has it only as PTX or for other architectures");
    }
    wt_map_deinit(&names);
    return fits;
}

static bool hold_arches(const struct wt_changes *changes, struct wt_gate *gate) {
    struct wt_overview before = {0}, after = {0};
    bool fits = wt_overview_init(&before, changes->inventories[0]) && wt_overview_init(&after, changes->inventories[1]);
    for (size_t i = 0; fits && i < before.arches.count; i++) {
        const struct wt_arch arch = before.arches.items[i].arch;
        if (!has_kernels_for(&before, arch) || has_kernels_for(&after, arch)) continue;
        struct wt_check check = check_called("kernels", "kernels", false);
        check.build.arch = wt_arch_name(arch);
        fits = wt_gate_add(gate, check, "the baseline has some and this build has none; --arch chooses what to hold");
    }
    fits = fits && hold_kernels_arches(changes, &after, gate);
    wt_overview_deinit(&before);
    wt_overview_deinit(&after);
    return fits;
}

bool wt_changes_hold(const struct wt_changes *changes, struct wt_gate *gate) {
    bool fits = hold_coverage(changes, gate) && hold_arches(changes, gate);
    if (fits && changes->not_disassembled) {
        struct wt_check check = check_called(wt_traits[WT_TRAIT_VECTOR_LOADS].key, "vector loads and stores", true);
        check.skipped = true;
        fits = wt_gate_add(gate, check, changes->not_disassembled->message);
    }
    for (size_t i = 0; fits && i < changes->kernels.count; i++)
        if (changes->kernels.items[i].builds[1].kernel) fits = hold_kernel(&changes->kernels.items[i], gate);
    return fits;
}
