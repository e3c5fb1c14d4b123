/* Which kernels and scopes are worth measuring. Under the engines' lock.
 *
 * The program runs once, so this cannot look ahead. Each kernel is timed at its first launch, and its share of the
 * GPU's time so far is estimated from that and its launches. The trace's own times replace that as they come.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_CHOICE_H
#define WT_SOURCES_NVIDIA_ENGINES_CHOICE_H

#include "sources/nvidia/engines/launch.h"
#include "tape/records.h"

/* A function with a grid and a block, or the ranges of one name. */
struct wt_candidate {
    struct wt_shape shape; /* without its name */
    uint32_t device;
    bool is_scope;
    bool chosen;          /* it has mattered */
    bool closed;          /* nothing more is tried */
    const char *obstacle; /* why it is not replayed */
    unsigned setbacks, abandoned_turns;
    uint64_t last_seen, longest_gap; /* counted in launches of any candidate */
    uint64_t launches, measured;
    uint64_t duration_ns; /* 0 until it is timed */
    uint64_t traced_key;
    char name[];
};

/* These count one more of it. NULL unless the options allow it to be measured now. */
struct wt_candidate *wt_choice_see_launch(const struct wt_launch *launch, uint32_t device);
struct wt_candidate *wt_choice_see_scope(const char *name, uint32_t device);

/* Whether others have come for much longer than they ever did between two of its own. */
bool wt_choice_has_gone_quiet(const struct wt_candidate *candidate);

void wt_choice_set_duration(struct wt_candidate *candidate, uint64_t duration_ns);
/* Of one that was timed. */
bool wt_choice_matters(struct wt_candidate *candidate);
/* Stores the row that ends a measurement, and counts it. With WT_METHOD_NONE, nothing more is tried. */
void wt_choice_conclude(struct wt_candidate *candidate, struct wt_measurement *measurement);
void wt_choice_close(struct wt_candidate *candidate, const char *obstacle);
/* Accounts for those that mattered and were not measured, and forgets all. */
void wt_choice_end(void);

#endif
