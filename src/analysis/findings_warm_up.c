/* Where a process's warm-up ends: at its last sign before the process has settled into a steady state. */
#include "analysis/findings_inquiry.h"

enum { STEPS = 3, MANY_KERNELS = 4096, SOME_KERNELS = 16, PART_OF_THE_REST = 10 };
/* An autotuner runs little else than the kernel and one that clears the cache. */
enum { KERNELS_OF_A_TRIAL = 3 };

static bool has_settled(struct wt_subject *subject) {
    const uint64_t rest_ns = subject->last_ns - wt_min(subject->last_ns, subject->warm_until_ns);
    subject->settled |=
        subject->stepping.ended >= STEPS || subject->kernels_since >= MANY_KERNELS ||
        (subject->kernels_since >= SOME_KERNELS && subject->time_since_ns >= rest_ns / PART_OF_THE_REST);
    return subject->settled;
}

static void extend(struct wt_subject *subject, uint64_t until_ns) {
    for (size_t i = 0; i < subject->lanes.count; i++) {
        struct wt_lane *lane = &subject->lanes.items[i];
        uint64_t idle_ns = 0;
        for (int cause = 0; cause < WT_IDLE_CAUSES; cause++) idle_ns += lane->idle_ns[cause];
        *lane = (struct wt_lane){.gpu = lane->gpu, .idle_ns[WT_IDLE_WARM_UP] = idle_ns};
    }
    subject->generation++;
    subject->warm_until_ns = wt_max(subject->warm_until_ns, until_ns);
    subject->kernels_since = subject->time_since_ns = 0;
    subject->settled = false;
    wt_stepping_forget(&subject->stepping);
}

bool wt_warm_up_reach(struct wt_subject *subject, uint64_t time_ns) {
    if (has_settled(subject)) return false;
    extend(subject, time_ns);
    return true;
}

/* Whether all that ran since the warm-up was a trial of another variant of this kernel. */
static bool follows_trial(const struct wt_inquiry *inquiry, const struct wt_subject *subject, uint32_t name) {
    size_t kernels = 0;
    bool tried = false;
    for (size_t i = 1; i < inquiry->variants.count && !subject->stepping.ended; i++) {
        if (!subject->uses[i].calls || subject->uses[i].last_ns < subject->warm_until_ns) continue;
        kernels++;
        tried |= inquiry->variants.items[i].name == name;
    }
    return tried && kernels <= KERNELS_OF_A_TRIAL;
}

void wt_warm_up_see_loading(struct wt_inquiry *inquiry, struct wt_subject *subject, uint32_t variant,
                            uint64_t time_ns) {
    if (!follows_trial(inquiry, subject, inquiry->variants.items[variant].name)) {
        wt_warm_up_reach(subject, time_ns);
        return;
    }
    subject->trial = variant;
    subject->trial_until_ns = time_ns + (time_ns - subject->warm_until_ns);
    extend(subject, time_ns);
}

/* The last trial ends when an earlier variant is chosen, or the program goes on to something new. */
void wt_warm_up_watch_trial(struct wt_inquiry *inquiry, struct wt_subject *subject, uint32_t variant,
                            uint64_t time_ns) {
    const bool rival = inquiry->variants.items[variant].name == inquiry->variants.items[subject->trial].name;
    if (variant == subject->trial || (subject->uses[variant].calls && !rival)) return;
    if (time_ns <= subject->trial_until_ns && !subject->stepping.ended) extend(subject, time_ns);
    subject->trial = 0;
}
