#include "analysis/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEP_BITS = 6, STEPS = 1 << STEP_BITS, GROWTH = 8 };

/* So that a rank can be worked out without overflow. */
#define MAX_COUNT (UINT64_MAX / 128)

static uint32_t bucket_of(uint64_t value) {
    const unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(value | STEPS);
    return shift * STEPS + (uint32_t)(value >> shift);
}

static uint64_t middle_of(uint32_t bucket) {
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static bool widen(struct wt_histogram *histogram, uint32_t bucket) {
    uint64_t first = bucket - bucket % GROWTH, end = first + GROWTH;
    if (histogram->buckets) {
        first = wt_min(first, histogram->first_bucket);
        end = wt_max(end, histogram->first_bucket + histogram->bucket_count);
    }
    uint64_t *buckets = calloc(end - first, sizeof *buckets);
    if (!buckets) return false;
    if (histogram->buckets)
        memcpy(buckets + (histogram->first_bucket - first), histogram->buckets,
               histogram->bucket_count * sizeof *buckets);
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first_bucket = (uint32_t)first;
    histogram->bucket_count = (uint32_t)(end - first);
    return true;
}

bool wt_histogram_add_many(struct wt_histogram *histogram, uint64_t value, uint64_t times) {
    times = wt_min(times, MAX_COUNT - histogram->count);
    const uint32_t bucket = bucket_of(value);
    if (bucket - histogram->first_bucket >= histogram->bucket_count && !widen(histogram, bucket)) return false;
    histogram->buckets[bucket - histogram->first_bucket] += times;
    histogram->min = histogram->count ? wt_min(histogram->min, value) : value;
    histogram->count += times;
    histogram->max = wt_max(histogram->max, value);
    return true;
}

uint64_t wt_histogram_percentile(const struct wt_histogram *histogram, unsigned percent) {
    if (!histogram->count) return WT_ABSENT;
    const uint64_t rank = (histogram->count * percent + 99) / 100;
    if (rank <= 1) return histogram->min;
    if (rank >= histogram->count) return histogram->max;
    uint32_t i = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;) seen += histogram->buckets[++i];
    return wt_min(wt_max(middle_of(histogram->first_bucket + i), histogram->min), histogram->max);
}

struct wt_histogram_axis wt_histogram_axis(uint64_t min, uint64_t max) {
    const double least = log1p((double)min), most = log1p((double)max), range = fmax(most - least, M_LN2);
    return (struct wt_histogram_axis){fmax((least + most - range) / 2, 0), range};
}

void wt_histogram_fill_bins(const struct wt_histogram *histogram, uint64_t *bins, size_t count) {
    const struct wt_histogram_axis axis = wt_histogram_axis(histogram->min, histogram->max);
    for (uint32_t i = 0; i < histogram->bucket_count; i++) {
        if (!histogram->buckets[i]) continue;
        const uint64_t value = wt_min(wt_max(middle_of(histogram->first_bucket + i), histogram->min), histogram->max);
        const double place = fmax(log1p((double)value) - axis.least, 0) / axis.range;
        bins[wt_min((uint64_t)(place * (double)count), count - 1)] += histogram->buckets[i];
    }
}

void wt_histogram_deinit(struct wt_histogram *histogram) {
    free(histogram->buckets);
    *histogram = (struct wt_histogram){0};
}
