#include "writer/launches.h"

/* Just under sizes at which a map doubles. */
enum { AWAITED_GENERATION = (1 << 17) - 1, HEARD_GENERATION = (1 << 11) - 1 };

/* An entry is a cause, with a category in its top byte, and below that a bit for a cause that was forgotten. */
#define UNKNOWN_CAUSE (UINT64_C(1) << 55)

static enum wt_category category_of(uint64_t entry) { return (enum wt_category)(entry >> 56); }
static uint64_t cause_of(uint64_t entry) { return entry & UNKNOWN_CAUSE ? WT_ABSENT : entry << 8 >> 8; }

static bool causes_work(enum wt_category category) {
    return category == WT_CATEGORY_LAUNCH || category == WT_CATEGORY_GRAPH_LAUNCH || category == WT_CATEGORY_COPY ||
           category == WT_CATEGORY_MEMSET;
}

void wt_launches_deinit(struct wt_launches *launches) {
    wt_generations_deinit(&launches->awaited);
    wt_generations_deinit(&launches->heard);
    *launches = (struct wt_launches){0};
}

static void forget(struct wt_launches *launches, uint64_t correlation, enum wt_category category) {
    launches->awaited_kernels -= category == WT_CATEGORY_LAUNCH;
    launches->forgotten += category == WT_CATEGORY_LAUNCH;
    launches->forgotten_until = wt_max(launches->forgotten_until, correlation);
}

/* The older generation is about to be dropped, with work still to come: it has run far behind its calls. */
static void forget_older(struct wt_launches *launches) {
    uint64_t correlation, entry;
    for (size_t at = 0; wt_map_next(&launches->awaited.older, &at, &correlation, &entry);)
        forget(launches, correlation, category_of(entry));
}

void wt_launches_add(struct wt_launches *launches, uint64_t correlation, enum wt_category category, uint64_t cause) {
    launches->awaited_kernels += category == WT_CATEGORY_LAUNCH;
    launches->last_added = wt_max(launches->last_added, correlation);
    /* Other calls matter only for their cause. */
    if (!cause && !causes_work(category)) return;
    if (launches->awaited.recent.count >= AWAITED_GENERATION) forget_older(launches);
    if (!wt_generations_put(&launches->awaited, AWAITED_GENERATION, correlation, (uint64_t)category << 56 | cause))
        forget(launches, correlation, category);
}

static uint64_t take_awaited(struct wt_launches *launches, uint64_t correlation) {
    const uint64_t entry = wt_generations_take(&launches->awaited, correlation);
    if (entry == WT_ABSENT) return entry;
    launches->awaited_kernels -= category_of(entry) == WT_CATEGORY_LAUNCH;
    return entry;
}

void wt_launches_cancel(struct wt_launches *launches, uint64_t correlation) { take_awaited(launches, correlation); }

static uint64_t claim(struct wt_launches *launches, uint64_t correlation, bool is_work) {
    if (correlation == launches->last_correlation) return launches->last_cause;
    uint64_t entry = take_awaited(launches, correlation);
    if (entry == WT_ABSENT) entry = wt_generations_take(&launches->heard, correlation);
    const bool forgotten = entry == WT_ABSENT && correlation <= launches->forgotten_until;
    launches->forgotten -= forgotten && is_work && launches->forgotten;
    if (is_work) launches->last_reported = wt_max(launches->last_reported, correlation);
    launches->last_correlation = correlation;
    launches->last_cause = forgotten ? WT_ABSENT : entry == WT_ABSENT ? 0 : cause_of(entry);
    /* A kernel launch has one record. Other calls can have any number, mixed in with those of others. */
    if (entry != WT_ABSENT && launches->last_cause && category_of(entry) != WT_CATEGORY_LAUNCH)
        wt_generations_put(&launches->heard, HEARD_GENERATION, correlation, entry);
    return launches->last_cause;
}

uint64_t wt_launches_claim(struct wt_launches *launches, uint64_t correlation) {
    return claim(launches, correlation, true);
}

uint64_t wt_launches_claim_memory(struct wt_launches *launches, uint64_t correlation) {
    const uint64_t entry = wt_generations_get(&launches->awaited, correlation);
    return causes_work(category_of(entry)) ? cause_of(entry) : claim(launches, correlation, false);
}

static uint64_t count_others(const struct wt_map *map, uint64_t after) {
    uint64_t count = 0, correlation, entry;
    for (size_t at = 0; wt_map_next(map, &at, &correlation, &entry);)
        count += correlation > after && causes_work(category_of(entry)) && category_of(entry) != WT_CATEGORY_LAUNCH;
    return count;
}

uint64_t wt_launches_unreported(const struct wt_launches *launches, bool cut_short) {
    if (!cut_short) return launches->awaited_kernels;
    const uint64_t count = launches->awaited_kernels + launches->forgotten;
    if (launches->awaited.recent.count + launches->awaited.older.count == launches->awaited_kernels) return count;
    return count + count_others(&launches->awaited.recent, launches->last_reported) +
           count_others(&launches->awaited.older, launches->last_reported);
}

void wt_launches_inherit(struct wt_launches *launches, uint64_t awaited, uint64_t until) {
    launches->forgotten = awaited - wt_min(awaited, wt_launches_unreported(launches, true));
    launches->forgotten_until = until;
    launches->last_added = wt_max(launches->last_added, until);
}

void wt_launches_carry_over(struct wt_launches *launches, struct wt_dictionary *dictionary,
                            const struct wt_dictionary *old) {
    struct wt_map *maps[] = {&launches->awaited.recent, &launches->awaited.older, &launches->heard.recent,
                             &launches->heard.older};
    uint64_t correlation, entry;
    for (size_t i = 0; i < WT_COUNT(maps); i++)
        for (size_t at = 0; wt_map_next(maps[i], &at, &correlation, &entry);)
            wt_map_put(maps[i], correlation,
                       old->failed ? entry >> 56 << 56 | UNKNOWN_CAUSE : wt_cause_import(dictionary, old, entry));
    if (old->failed) {
        launches->last_cause = WT_ABSENT;
        launches->forgotten_until = launches->last_added; /* some may have seemed to have no cause */
    }
    if (launches->last_cause != WT_ABSENT)
        launches->last_cause = wt_cause_import(dictionary, old, launches->last_cause);
}
