/* Arithmetic on measurements that may be absent, or absurd. */
#ifndef WT_BASE_SUMS_H
#define WT_BASE_SUMS_H

#include <stdlib.h>

#include "base/common.h"

static inline uint64_t wt_or_zero(uint64_t value) { return value == WT_ABSENT ? 0 : value; }

/* A sum that starts absent stays so until a value is present. It stops at INT64_MAX, and so never turns absent. */
static inline void wt_sum(uint64_t *sum, uint64_t value) {
    if (value != WT_ABSENT) *sum = wt_min(wt_or_zero(*sum) + wt_min(value, INT64_MAX), INT64_MAX);
}

static inline void wt_keep_max(uint64_t *max, uint64_t value) {
    if (value != WT_ABSENT) *max = wt_max(wt_or_zero(*max), value);
}

static inline uint64_t wt_distance(uint64_t a, uint64_t b) { return a > b ? a - b : b - a; }

/* Of two present values. It stops at INT64_MAX too. */
static inline uint64_t wt_product(uint64_t a, uint64_t b) { return b && a > INT64_MAX / b ? INT64_MAX : a * b; }

/* part / whole * scale, rounded. Absent if either is, or if the whole is 0. */
static inline uint64_t wt_ratio(uint64_t part, uint64_t whole, double scale) {
    if (part == WT_ABSENT || whole == WT_ABSENT || whole == 0) return WT_ABSENT;
    const double ratio = (double)part / (double)whole * scale + 0.5;
    return ratio < 0x1p63 ? (uint64_t)ratio : INT64_MAX;
}

/* For qsort. Both put absent values last. */
static inline int wt_ascending(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline int wt_descending(uint64_t a, uint64_t b) { return wt_ascending(b + 1, a + 1); }

#define WT_SORT(array, compare)                                                                                        \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)

#endif
