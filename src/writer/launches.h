/* Remembers each call's cause (see origins.h) until the GPU work that it caused has been reported, in bounded memory.
 */
#ifndef WT_WRITER_LAUNCHES_H
#define WT_WRITER_LAUNCHES_H

#include "writer/generations.h"
#include "writer/origins.h"

/* A zeroed one is empty. */
struct wt_launches {
    struct wt_generations awaited, heard; /* by correlation, before and after a call's first record */
    uint64_t last_correlation, last_cause;
    uint64_t awaited_kernels;            /* launched, and not heard of since */
    uint64_t last_added, last_reported;  /* the highest correlations */
    uint64_t forgotten, forgotten_until; /* awaited work whose calls, up to that one, are no longer known */
};

/* Leaves it empty and usable. */
void wt_launches_deinit(struct wt_launches *launches);

void wt_launches_add(struct wt_launches *launches, uint64_t correlation, enum wt_category category, uint64_t cause);
/* The call failed or was captured, so no work will follow. */
void wt_launches_cancel(struct wt_launches *launches, uint64_t correlation);
/* The cause of GPU work that has arrived; 0 if its call was not recorded, and WT_ABSENT if it is forgotten. */
uint64_t wt_launches_claim(struct wt_launches *launches, uint64_t correlation);
/* Likewise for an allocation or a free. A launch that loads its module allocates too, and still awaits its work. */
uint64_t wt_launches_claim_memory(struct wt_launches *launches, uint64_t correlation);

/* How many calls' work has not arrived. A copy, a memset or a graph may rightly have none, so those count only if the
 * job was `cut_short`, and only from where its records stop. */
uint64_t wt_launches_unreported(const struct wt_launches *launches, bool cut_short);
/* An earlier writer awaited that much work, from calls up to `until`. */
void wt_launches_inherit(struct wt_launches *launches, uint64_t awaited, uint64_t until);

/* If `old` has failed, the work is still awaited, and its causes are forgotten. */
void wt_launches_carry_over(struct wt_launches *launches, struct wt_dictionary *dictionary,
                            const struct wt_dictionary *old);

#endif
