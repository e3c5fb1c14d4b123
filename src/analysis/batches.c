#include "analysis/batches.h"

#include <math.h>
#include <string.h>

/* For a normal distribution: from the quartiles' distance to the deviation, and from a mean's error to a median's. */
#define ROBUST_FACTOR (1.2533 / 1.349)

void wt_batches_add(struct wt_batches *batches, unsigned batch, uint64_t amount) {
    wt_sum(&batches->sums[batch], amount);
    batches->calls++;
}

void wt_batches_append(struct wt_batches *batches, uint64_t amount) {
    if (batches->calls >> batches->shift == WT_BATCHES) {
        for (size_t i = 0; i < WT_BATCHES / 2; i++) {
            batches->sums[i] = batches->sums[2 * i];
            wt_sum(&batches->sums[i], batches->sums[2 * i + 1]);
        }
        memset(batches->sums + WT_BATCHES / 2, 0, sizeof batches->sums / 2);
        batches->shift++;
    }
    wt_batches_add(batches, (unsigned)(batches->calls >> batches->shift), amount);
}

static int compare_reals(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double total_of(const struct wt_batches *batches) {
    double total = 0;
    for (size_t i = 0; i < WT_BATCHES; i++) total += (double)batches->sums[i];
    return total;
}

/* By quartiles, since a median deviation is near 0 wherever just over half of the values agree. */
static struct wt_amount describe(double mean, double calls, double *values, unsigned count, double sample_size) {
    struct wt_amount amount = {.known = true, .mean = mean, .median = mean, .calls = calls, .samples = count};
    if (count < 2) return amount;
    qsort(values, count, sizeof *values, compare_reals);
    const unsigned quarter = (count - 1) / 4;
    double squares = 0;
    for (unsigned i = 0; i < count; i++) squares += (values[i] - mean) * (values[i] - mean);
    amount.sample_size = sample_size;
    amount.median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    amount.error = sqrt(squares / (count - 1) / count);
    amount.robust_error = ROBUST_FACTOR * (values[count - 1 - quarter] - values[quarter]) / sqrt(count);
    return amount;
}

struct wt_amount wt_batches_per_step(const struct wt_batches *batches, const uint64_t steps[WT_BATCHES]) {
    double values[WT_BATCHES], all = 0;
    unsigned count = 0;
    for (size_t i = 0; i < WT_BATCHES; i++) {
        all += (double)steps[i];
        if (steps[i]) values[count++] = (double)batches->sums[i] / (double)steps[i];
    }
    return count ? describe(total_of(batches) / all, (double)batches->calls / all, values, count, all / count)
                 : (struct wt_amount){0};
}

struct wt_amount wt_batches_in_all(const struct wt_batches *batches) {
    double values[WT_BATCHES];
    const unsigned full = (unsigned)(batches->calls >> batches->shift);
    const double calls = (double)batches->calls;
    for (unsigned i = 0; i < full; i++) values[i] = ldexp((double)batches->sums[i] * calls, -(int)batches->shift);
    return describe(total_of(batches), calls, values, full, ldexp(1, (int)batches->shift));
}
