/* How a watched job is getting on, as its writer leaves it in the ring for `monitor`. */
#ifndef WT_RING_PULSE_H
#define WT_RING_PULSE_H

#include "base/common.h"

enum { WT_PULSE_STEPS = 4, WT_PULSE_KERNELS = 10, WT_PULSE_TEXT_BYTES = 128, WT_PULSE_SYMBOL_BYTES = 1024 };

/* Steps of one name. */
struct wt_pulse_steps {
    uint64_t count; /* 0 for a free place */
    uint64_t total_ns, last_ns;
    char name[WT_PULSE_TEXT_BYTES];
};

struct wt_pulse_kernel {
    uint64_t launches; /* 0 for a free place */
    char symbol[WT_PULSE_SYMBOL_BYTES];
};

/* Counts are running totals. What is not known is absent or empty. */
struct wt_pulse {
    uint64_t checksum; /* of the rest: a reader takes no lock, and may catch it half written */
    uint64_t time_ns, stream, pid, rank;
    char job[WT_PULSE_TEXT_BYTES];
    uint64_t launches, kernels, launches_per_ks; /* the last in 1,000 seconds */
    uint64_t stalls, stalled_ns, faulted, paused, lost;
    struct wt_pulse_steps steps[WT_PULSE_STEPS];
    struct wt_pulse_kernel top[WT_PULSE_KERNELS]; /* the most launched first */
};

void wt_pulse_seal(struct wt_pulse *pulse);
/* Reads a ring's file, whoever owns it, without mapping or changing it. Its texts end, but may hold anything. False if
 * it has no whole pulse. */
bool wt_pulse_read(const char *path, struct wt_pulse *pulse);

#endif
