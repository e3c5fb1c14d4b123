/* What changed in each kernel from one profile to another. docs/diff.md gives the rules. */
#ifndef WT_PROFILE_DIFFERENCES_H
#define WT_PROFILE_DIFFERENCES_H

#include "binary/changes.h"
#include "profile/profile.h"

/* A figure before and after; NAN where it was not measured. */
struct wt_difference {
    const char *name;
    double values[2];
    bool differs; /* both were measured, and by more than the tolerance */
};

struct wt_differences {
    struct wt_difference *items; /* those that differ first */
    size_t count, capacity;
};

/* The instructions with one opcode and the same modifiers. */
struct wt_opcode_difference {
    char name[64];
    uint64_t instructions[2];
    uint64_t executions[2]; /* by warps, in one launch; absent without the sass engine */
};

struct wt_kernel_difference {
    struct wt_profile_kernel *kernels[2];                 /* one may be NULL, and then nothing else is set */
    const struct wt_profile_measurement *measurements[2]; /* of the same launch, if both have one; each may be NULL */
    bool launches_differ;                                 /* in grid or block */
    struct wt_differences counters;
    uint64_t samples[2];
    struct wt_differences stalls;                  /* as shares of those */
    const struct wt_kernel_change *code;           /* NULL unless both cubins are stored */
    WT_ARRAY(struct wt_opcode_difference) opcodes; /* that differ, by the size of the change */
    WT_ARRAY(const struct wt_fault *) faults[2];   /* that only this side has */
    bool differs;
};

struct wt_profile_differences {
    struct wt_report *reports[2]; /* a side that is not profiled has no profile, and then there are no kernels */
    WT_ARRAY(struct wt_kernel_difference) kernels; /* by their time after; then those that are gone */
    struct wt_error *no_sass;                      /* why instructions were not compared, if some were not */

    /* Its own. */
    struct wt_binary *binaries[2];
    struct wt_inventory inventories[2];
    struct wt_changes changes;
};

/* `differences` is zeroed, and stays so if neither tape is profiled. Deinit it also if this fails. */
struct wt_error *wt_profile_differences_init(struct wt_profile_differences *differences, struct wt_tape *const tapes[2],
                                             const char *const paths[2], const struct wt_filter *filter,
                                             double tolerance);
void wt_profile_differences_deinit(struct wt_profile_differences *differences);

/* ---- differences_code.c ---- */

/* Sets each pair's `code` and `opcodes`. Fails only when out of memory. */
struct wt_error *wt_profile_differences_read_code(struct wt_profile_differences *differences,
                                                  const char *const paths[2]);

#endif
