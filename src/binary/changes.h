/* What changed in the kernels from one build to another. docs/inspect.md gives the rules. */
#ifndef WT_BINARY_CHANGES_H
#define WT_BINARY_CHANGES_H

#include "analysis/gate.h"
#include "binary/disassembler.h"
#include "binary/sass_mix.h"

enum wt_trait {
    WT_TRAIT_REGISTERS,
    WT_TRAIT_SPILLS,
    WT_TRAIT_STACK,
    WT_TRAIT_SHARED,
    WT_TRAIT_CONSTANT,
    WT_TRAIT_BARRIERS,
    WT_TRAIT_CODE,
    /* The rest need nvdisasm. */
    WT_TRAIT_INSTRUCTIONS,
    WT_TRAIT_VECTOR_LOADS,
    WT_TRAIT_VECTOR_STORES,
    WT_TRAIT_READ_ONLY_LOADS,
    WT_TRAIT_LOCAL_ACCESSES,
    WT_TRAITS
};

extern const struct wt_trait_facts {
    const char *key, *label;
    bool must_not_grow;
} wt_traits[WT_TRAITS];

struct wt_regression {
    enum wt_trait trait;
    uint64_t before, after;
    char text[128]; /* "registers rose from 32 to 40" */
};

/* One kernel on one architecture, in one of the builds. */
struct wt_build_kernel {
    const struct wt_listed_kernel *kernel; /* NULL if that build lacks it */
    uint64_t traits[WT_TRAITS];
    uint32_t accesses[2][2][WT_WIDTHS]; /* loads and stores; of global and of shared memory */
};

/* In the order in which they are listed. */
enum wt_outcome {
    WT_KERNEL_WORSE,
    WT_KERNEL_CHANGED,
    WT_KERNEL_NEW,
    WT_KERNEL_GONE,
    WT_KERNEL_SAME,
    WT_KERNEL_OUTCOMES
};

struct wt_kernel_change {
    struct wt_build_kernel builds[2]; /* before and after */
    enum wt_outcome outcome;
    WT_ARRAY(struct wt_regression) regressions;
};

struct wt_changes {
    const struct wt_inventory *inventories[2];
    WT_ARRAY(struct wt_kernel_change) kernels;
    size_t counts[WT_KERNEL_OUTCOMES];
    struct wt_error *not_disassembled; /* why changed code was not read, if it was not */
};

static inline const struct wt_listed_kernel *wt_changed_kernel(const struct wt_kernel_change *change) {
    return change->builds[1].kernel ? change->builds[1].kernel : change->builds[0].kernel;
}

/* Both inventories must have been taken with `hashes`. A figure may grow by the share `tolerance`. Deinit it also if
 * this fails. */
struct wt_error *wt_changes_init(struct wt_changes *changes, const struct wt_inventory inventories[2],
                                 double tolerance);
/* The rest of that, for a caller that has set the inventories and paired the kernels itself. It reorders the rows. */
struct wt_error *wt_changes_judge(struct wt_changes *changes, double tolerance);
/* Accepts a zeroed one. */
void wt_changes_deinit(struct wt_changes *changes);

/* Adds a check for each kernel. False when out of memory. */
bool wt_changes_hold(const struct wt_changes *changes, struct wt_gate *gate);

/* ---- changes_pairs.c ---- */

/* Gives `kernels` its rows, with nothing set but their kernels. False when out of memory. */
bool wt_changes_pair(struct wt_changes *changes);
/* Of a demangled name. */
size_t wt_length_before_parameters(const char *key);

#endif
