/* Lengths of unions of intervals. An interval holds its start and not its end. */
#ifndef WT_ANALYSIS_INTERVALS_H
#define WT_ANALYSIS_INTERVALS_H

#include "base/array.h"

/* Measures any number of intervals that come in the order of their starts. A zeroed one is empty. */
struct wt_union {
    uint64_t reach_ns; /* the latest end so far */
    uint64_t length_ns;
};

/* Returns the length that it adds. */
static inline uint64_t wt_union_add(struct wt_union *cover, uint64_t start_ns, uint64_t end_ns) {
    const uint64_t from_ns = wt_max(start_ns, cover->reach_ns);
    cover->reach_ns = wt_max(end_ns, from_ns);
    cover->length_ns += cover->reach_ns - from_ns;
    return cover->reach_ns - from_ns;
}

struct wt_period {
    uint64_t start_ns, end_ns;
    uint64_t earlier_ns; /* the length of the periods before it */
};

/* Keeps a few intervals, to be asked about later. A zeroed one is empty; free(items) releases it. */
struct wt_periods {
    struct wt_period *items;
    size_t count, capacity;
};

/* In any order. False when out of memory. */
bool wt_periods_add(struct wt_periods *periods, uint64_t start_ns, uint64_t end_ns);
/* Call between the last add and the first question. */
void wt_periods_merge(struct wt_periods *periods);
/* How much of the interval they cover. */
uint64_t wt_periods_within(const struct wt_periods *periods, uint64_t start_ns, uint64_t end_ns);

#endif
