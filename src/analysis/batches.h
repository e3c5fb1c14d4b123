/* Sums an amount in a few batches, whose spread is its noise. A zeroed one is empty. */
#ifndef WT_ANALYSIS_BATCHES_H
#define WT_ANALYSIS_BATCHES_H

#include "analysis/digest.h"

enum { WT_BATCHES = 16 };

struct wt_batches {
    uint64_t sums[WT_BATCHES];
    uint64_t calls;
    unsigned shift; /* by calls: a batch holds 2^shift of them */
};

/* Either by steps: `batch` is the step's, and `steps` says how many each has. */
void wt_batches_add(struct wt_batches *batches, unsigned batch, uint64_t amount);
struct wt_amount wt_batches_per_step(const struct wt_batches *batches, const uint64_t steps[WT_BATCHES]);

/* Or by calls, in their order. */
void wt_batches_append(struct wt_batches *batches, uint64_t amount);
struct wt_amount wt_batches_in_all(const struct wt_batches *batches);

#endif
