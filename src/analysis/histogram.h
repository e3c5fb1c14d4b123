/* Percentiles of any number of values in little memory. A zeroed histogram is empty.
 *
 * Each power of two has 64 buckets, so a bucket's middle is within 0.8% of all it holds. Only the buckets between the
 * least and the greatest value exist.
 */
#ifndef WT_ANALYSIS_HISTOGRAM_H
#define WT_ANALYSIS_HISTOGRAM_H

#include "base/common.h"

struct wt_histogram {
    uint64_t *buckets;
    uint32_t first_bucket, bucket_count;
    uint64_t count, min, max;
};

/* False when out of memory. */
bool wt_histogram_add_many(struct wt_histogram *histogram, uint64_t value, uint64_t times);
static inline bool wt_histogram_add(struct wt_histogram *histogram, uint64_t value) {
    return wt_histogram_add_many(histogram, value, 1);
}
/* By nearest rank: 0 is the minimum and 100 the maximum, both exact. WT_ABSENT when empty. */
uint64_t wt_histogram_percentile(const struct wt_histogram *histogram, unsigned percent);
/* Of log(1 + value). It spans a factor of two at least, or its bins would be finer than the buckets. */
struct wt_histogram_axis {
    double least, range;
};

struct wt_histogram_axis wt_histogram_axis(uint64_t min, uint64_t max);
/* Adds its counts to bins that divide its axis equally. */
void wt_histogram_fill_bins(const struct wt_histogram *histogram, uint64_t *bins, size_t count);
void wt_histogram_deinit(struct wt_histogram *histogram);

#endif
