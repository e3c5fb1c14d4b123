/* Takes what did not recur away from a rule about what keeps happening. */
#include "analysis/findings_inquiry.h"

enum { DWARFING = 10 /* times the next longest */ };

/* Sites whose charges count as repeats of each other. */
struct habit {
    uint64_t count, ns, longest_ns, next_ns;
};

/* Within steps, that is a scope's. Elsewhere, each site may be another part of a program that runs once. */
static uint64_t habit_key(const struct wt_inquiry *inquiry, size_t index) {
    const struct wt_site *site = &inquiry->sites.items[index];
    if (site->rule != WT_RULE_SLOW_HOST || !(inquiry->traits[site->family] & WT_IN_STEP)) return index;
    return (site->source + UINT64_C(1)) << 32 | site->family;
}

static void add_site(struct habit *habit, const struct wt_site *site) {
    habit->count += site->count;
    wt_sum(&habit->ns, site->ns);
    habit->next_ns = wt_max(wt_max(habit->next_ns, site->second.ns), wt_min(habit->longest_ns, site->worst.ns));
    habit->longest_ns = wt_max(habit->longest_ns, site->worst.ns);
}

/* Returns the time that it took from the site. */
static uint64_t trim(struct wt_site *site, const struct habit *habit, uint64_t min_repeats) {
    const bool dwarfed =
        habit->count > 1 && habit->longest_ns / DWARFING > habit->next_ns && habit->longest_ns > habit->ns / 4;
    if (habit->count - dwarfed < min_repeats) {
        site->count = 0;
        return site->ns;
    }
    if (!dwarfed || site->worst.ns != habit->longest_ns) return 0;
    site->count--;
    site->ns -= site->worst.ns;
    site->worst = site->second;
    return habit->longest_ns;
}

uint64_t wt_repeats_needed(const struct wt_inquiry *inquiry, const struct wt_site *site, uint64_t usual) {
    const uint64_t steps = inquiry->subjects[site->source].stepping.ended;
    /* A loader is known by its name, and needs no second instance. */
    const uint64_t least = site->rule == WT_RULE_INPUT_STARVATION && site->subject == WT_IN_LOADER ? 1 : 2;
    return steps ? wt_min(usual, wt_max(steps - 1, least)) : usual;
}

void wt_set_one_offs_apart(struct wt_inquiry *inquiry, enum wt_rule rule, uint64_t min_repeats) {
    struct wt_site *sites = inquiry->sites.items;
    struct habit *habits = calloc(inquiry->sites.count + 1, sizeof *habits);
    struct wt_map places = {0}; /* a habit's is that of its first site */
    bool done = habits;
    for (size_t i = 0; done && i < inquiry->sites.count; i++) {
        if (sites[i].rule != rule || !wt_site_counts(inquiry, &sites[i])) continue;
        const uint64_t key = habit_key(inquiry, i), place = wt_min(wt_map_get(&places, key), i);
        done = wt_map_put(&places, key, place);
        add_site(&habits[place], &sites[i]);
    }
    uint64_t ns = 0;
    for (size_t i = 0; done && i < inquiry->sites.count; i++) {
        if (sites[i].rule != rule || !wt_site_counts(inquiry, &sites[i])) continue;
        wt_sum(&ns, trim(&sites[i], &habits[wt_map_get(&places, habit_key(inquiry, i))],
                         wt_repeats_needed(inquiry, &sites[i], min_repeats)));
    }
    /* Outlier steps are mostly made of these. */
    const uint64_t taken_ns = wt_min(ns, inquiry->taken_ns[rule]);
    inquiry->taken_ns[rule] -= taken_ns;
    wt_sum(&inquiry->pass->report->findings.one_off_ns, ns - taken_ns);
    inquiry->pass->failed |= !done;
    wt_map_deinit(&places);
    free(habits);
}
