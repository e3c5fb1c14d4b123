/* What the files behind the findings share.
 *
 * findings.c keeps the host's rows until busy.c replays the GPU's work. findings_work.c then follows each piece, and
 * findings_idle.c explains the gap before it. They charge each stretch of time to one rule at most, at a site. At the
 * end, the rules turn their sites into findings. Running out of memory sets the pass's `failed`.
 */
#ifndef WT_ANALYSIS_FINDINGS_INQUIRY_H
#define WT_ANALYSIS_FINDINGS_INQUIRY_H

#include "analysis/families.h"
#include "analysis/findings_backlog.h"
#include "analysis/histogram.h"
#include "analysis/reorder.h"
#include "base/units.h"

/* They are judged in this order. The first two take their time from those that follow. */
enum wt_rule {
    WT_NO_RULE, /* its sites say where the host spent the time that is charged to synchronizations */
    WT_RULE_OUTLIER_STEP,
    WT_RULE_STRAGGLER,
    WT_RULE_EXPOSED_COMMUNICATION,
    WT_RULE_INPUT_STARVATION,
    WT_RULE_SLOW_HOST,
    WT_RULE_LAUNCH_BOUND,
    WT_RULE_NEEDLESS_SYNC,
    WT_RULE_PAGEABLE_COPIES,
    WT_RULE_TINY_COPIES,
    WT_RULE_ALLOCATION_CHURN,
    WT_RULE_SMALL_GRID,
    WT_RULE_LOW_OCCUPANCY,
    WT_RULE_LOCAL_MEMORY,
    WT_RULE_THROTTLING,
    WT_RULE_MEMORY_LEAK,
    WT_RULE_COUNT
};

/* What the name of a family of scopes says. Only the outermost of nested ones is an input or a step. */
enum wt_scope_trait {
    WT_IS_INPUT = 1,
    WT_IS_STEP = 2,
    WT_IN_INPUT = 4,
    WT_IN_STEP = 8,
    WT_IN_WARM_UP = 16,
    WT_IS_UNNAMED_STEP = 32, /* it only repeats, and so does not show that the process has settled */
};

struct wt_instance {
    uint64_t start_ns, ns;
};

/* Where time was charged to a rule. */
struct wt_site {
    uint32_t rule, source;
    uint32_t subject; /* a shape for the rules of kernels, a function for those of calls, a variant for lateness */
    uint32_t family, origin;
    uint32_t generation; /* its process's, or it is of the warm-up */
    uint64_t count, ns;
    struct wt_instance worst, second;
    uint32_t gpu; /* of the worst */
};

/* The latest launches, whose short gaps count only if there are many. */
enum { WT_BURST = 32 };
struct wt_burst {
    uint32_t launches, gaps, pauses; /* the last are among the gaps */
    uint64_t busy_ns, late_ns, paused_ns;
    uint32_t places;
    struct wt_late_launch {
        uint64_t start_ns;
        uint32_t variant, scope, origin, ns;
        uint32_t around;  /* the scope that the host spent a pause in */
        uint32_t repeats; /* short gaps that followed at the same place, and are in `ns` */
        bool pause;
    } late[WT_BURST];
};

/* The time that one process accounts for on one GPU. */
struct wt_lane {
    uint32_t gpu;
    uint64_t busy_ns, idle_ns[WT_IDLE_CAUSES];
    uint64_t exposed_ns;
    struct wt_burst burst;
    uint64_t bound_launches, bound_busy_ns; /* of the bursts that were launch-bound */
    /* A kernel under suspicion, until the next work shows for how long it ran alone. */
    struct {
        uint32_t shape, scope, origin;
        uint64_t from_ns, to_ns;
    } suspect;
};

/* One variant of a kernel in one process. */
struct wt_use {
    uint64_t calls, first_ns, last_ns;
    uint64_t step_ns; /* in the current step */
};

struct wt_step_profile {
    uint64_t start_ns, duration_ns;
    uint64_t works, busy_ns, idle_ns[WT_IDLE_CAUSES];
    uint64_t charged_ns[WT_RULE_COUNT];
    uint64_t gap_ns; /* the longest in which the host was late, and the scope around it */
    uint32_t gap_scope, scope;
};

struct wt_stepping {
    struct wt_backlog edges;
    bool by_marks, begun, open, spoiled;
    uint64_t ended;                       /* since the warm-up */
    bool tangled;                         /* a kernel ran two steps after its own, or later */
    uint64_t began_ns, previous_began_ns; /* on the host */
    uint64_t reach_ns;
    struct wt_step_profile current;
    WT_ARRAY(uint32_t) touched; /* the variants that have a `step_ns` */
    WT_ARRAY(struct wt_step_series *) series;
};

struct wt_meeting {
    uint64_t end_ns, duration_ns;
    uint32_t name; /* string */
};

/* A process. */
struct wt_subject {
    const struct wt_source *source;
    uint64_t work_left; /* rows of it still to come, at most */
    bool lossy;         /* gaps may be lost work */
    bool work_alone;    /* the tape has no launch calls */
    struct wt_backlog calls, ranges;
    WT_ARRAY(struct wt_deed) open_ranges;
    WT_ARRAY(struct wt_lane) lanes;
    struct wt_use *uses; /* by variant; NULL until its first work */
    uint64_t first_ns, now_ns, last_ns;

    /* The warm-up grows until the process has settled. Each time, all that was charged before is void. */
    uint32_t generation;
    uint32_t trial; /* the variant that an autotuner is timing, until that time at most */
    uint64_t trial_until_ns;
    bool from_its_start, settled;
    uint64_t warm_until_ns, kernels_since, time_since_ns;

    struct wt_stepping stepping;
    /* Its collectives: every `stride`th run of them. */
    WT_ARRAY(struct wt_meeting) meetings;
    uint64_t collectives, stride;
};

struct wt_shape_facts {
    uint32_t variant; /* from 1 */
    uint32_t gpu;     /* plus 1: that for which `faults` holds */
    uint32_t faults;  /* 1 << rule */
};

struct wt_variant {
    uint32_t name; /* string */
    bool trial;    /* tried by an autotuner, and not chosen */
    /* These two are set at the end. */
    uint32_t number;
    const struct wt_report_kernel *kernel;
};

struct wt_holdings;

struct wt_inquiry {
    struct wt_pass *pass;
    struct wt_subject *subjects; /* by stream; NULL if findings are not sought */
    size_t subject_count;
    struct wt_families families;
    uint8_t *traits; /* by family */
    struct wt_shape_facts *shapes;
    struct wt_intern variant_keys;
    WT_ARRAY(struct wt_variant) variants;
    WT_ARRAY(struct wt_site) sites;
    struct wt_map site_places;
    uint32_t recent_sites[1024]; /* guesses, by a cheap hash: a launch-bound program charges at each launch */
    struct wt_holdings *holdings;
    uint64_t kernel_stake_ns;         /* of the findings about kernels' shapes */
    uint64_t taken_ns[WT_RULE_COUNT]; /* of a rule's time, what an earlier finding has counted */
};

/* ---- findings_work.c ---- */

/* The pass's `on_work`. */
void wt_inquiry_see_work(void *observer, const struct wt_busy_work *work, const struct wt_busy_gain *gain);
/* Charges what was waiting for later work. */
void wt_subject_finish(struct wt_inquiry *inquiry, struct wt_subject *subject);

/* ---- findings_idle.c ---- */

enum {
    WT_LATENCY_NS = 20000,     /* from a call to its work on an idle GPU, or back, at most */
    WT_BACK_TO_BACK_NS = 5000, /* between two pieces of work that nothing held up, at most */
    WT_PAUSE_NS = 100000,      /* a host that is this late did more than launch, unless it is with most launches */
    WT_LOADING_NS = 1000000,   /* before a kernel's first use: it was being loaded */
};

/* One piece of work, and all that is known about it. */
struct wt_moment {
    struct wt_inquiry *inquiry;
    struct wt_subject *subject;
    struct wt_lane *lane;
    const struct wt_busy_work *work;
    const struct wt_busy_gain *gain;
    struct wt_deed *call; /* NULL if the tape lacks it */
    uint32_t variant;     /* 0 unless it is a kernel */
    uint32_t traits;      /* of a copy */
};

static inline void wt_add_idle(const struct wt_moment *at, enum wt_idle_cause cause, uint64_t ns) {
    at->lane->idle_ns[cause] += ns;
    at->subject->stepping.current.idle_ns[cause] += ns;
}

static inline unsigned wt_traits_of(const struct wt_inquiry *inquiry, uint32_t scope) {
    return inquiry->traits[inquiry->families.of_scope[scope]];
}

void wt_explain_gap(const struct wt_moment *at);
/* Leaves as open ranges those that reach into the period. */
void wt_subject_open_ranges(struct wt_inquiry *inquiry, struct wt_subject *subject, uint64_t from_ns, uint64_t to_ns);

/* ---- findings_warm_up.c ---- */

/* Extends the warm-up to that time, and says so, unless the process has settled. */
bool wt_warm_up_reach(struct wt_subject *subject, uint64_t time_ns);
/* The GPU waited long for the variant's first use. */
void wt_warm_up_see_loading(struct wt_inquiry *inquiry, struct wt_subject *subject, uint32_t variant, uint64_t time_ns);
/* For each kernel while the process has a `trial`, before its use is counted. */
void wt_warm_up_watch_trial(struct wt_inquiry *inquiry, struct wt_subject *subject, uint32_t variant, uint64_t time_ns);

/* ---- findings_sites.c ---- */

struct wt_charge {
    enum wt_rule rule;
    uint32_t subject, scope, origin, gpu;
    uint64_t start_ns, ns;
    uint32_t repeats; /* further instances that it stands for */
};
void wt_charge(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_charge *charge);

#define WT_ANY_SUBJECT UINT32_MAX

/* Sites that make one finding. Set the first two, and gather the rest. */
struct wt_case {
    enum wt_rule rule;
    uint32_t subject; /* a variant for the rules of kernels */
    uint64_t count, ns;
    const struct wt_site *worst, *costliest; /* NULL without any */
    bool one_process;
};
bool wt_site_counts(const struct wt_inquiry *inquiry, const struct wt_site *site);
bool wt_case_holds(const struct wt_inquiry *inquiry, const struct wt_case *found, const struct wt_site *site);
void wt_case_gather(const struct wt_inquiry *inquiry, struct wt_case *found);
unsigned wt_percent(uint64_t part, uint64_t whole);
/* Whether the time is worth a finding. */
bool wt_matters(const struct wt_inquiry *inquiry, uint64_t ns);
/* The case's time, less what other findings have taken. */
uint64_t wt_case_stake(const struct wt_inquiry *inquiry, const struct wt_case *found);

/* Adds a finding. It lasts until the next, and is NULL when out of memory. */
struct wt_report_finding *wt_finding_add(struct wt_inquiry *inquiry, uint64_t at_stake_ns, const char *format, ...)
    WT_PRINTF(3, 4);
void wt_finding_note(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const char *format, ...)
    WT_PRINTF(3, 4);

/* ---- findings_one_offs.c ---- */

/* Voids the rule's sites that were charged too seldom, and any charge that dwarfs the others of its site. */
void wt_set_one_offs_apart(struct wt_inquiry *inquiry, enum wt_rule rule, uint64_t min_repeats);
/* What happens between steps cannot repeat often in a trace of a few. */
uint64_t wt_repeats_needed(const struct wt_inquiry *inquiry, const struct wt_site *site, uint64_t usual);

/* ---- findings_places.c ---- */

/* Gives it the scope, line, operator and module that hold most of the case, and its worst instance. */
void wt_finding_place(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found);
void wt_finding_set_origin(struct wt_inquiry *inquiry, struct wt_report_finding *finding, uint64_t origin);
/* "step/forward"; NULL for family 0. */
const char *wt_family_path(struct wt_inquiry *inquiry, uint32_t family);
/* `id` is a variant. */
void wt_finding_set_kernel(struct wt_inquiry *inquiry, struct wt_report_finding *finding, uint32_t id);

/* Of a sum of changes, which wraps if it is negative. */
static inline uint64_t wt_positive(uint64_t ns) { return ns > INT64_MAX ? 0 : ns; }

/* Its busy time, less that of communication alone. */
static inline uint64_t wt_lane_working_ns(const struct wt_lane *lane) {
    return lane->busy_ns - wt_min(lane->busy_ns, wt_positive(lane->exposed_ns));
}

#define WT_TIME(ns) wt_format_duration(ns).text
#define WT_NUMBER(count) wt_format_count(count).text

/* ---- The rules, and what feeds them ---- */

typedef void wt_judge(struct wt_inquiry *inquiry);

/* findings_host.c */
wt_judge wt_judge_input, wt_judge_slow_host, wt_judge_launches, wt_judge_syncs, wt_judge_pageable, wt_judge_tiny,
    wt_judge_churn;
/* The subjects of input starvation. */
enum { WT_BEFORE_UPLOAD, WT_IN_LOADER };

/* findings_kernels.c */
wt_judge wt_judge_grids, wt_judge_occupancy, wt_judge_local_memory;
bool wt_variants_begin(struct wt_inquiry *inquiry);
/* Marks the autotuners' trials, and numbers the variants of the report's kernels. */
void wt_variants_finish(struct wt_inquiry *inquiry);
/* A bit for each rule that the shape breaks on that GPU. */
uint32_t wt_shape_faults(struct wt_inquiry *inquiry, uint32_t id, uint32_t gpu);

/* findings_steps.c */
wt_judge wt_judge_steps;
enum wt_edge { WT_STEP_ENDS, WT_STEP_MARKED, WT_STEP_BEGINS };
/* Passes the edges up to that time of the host. */
void wt_stepping_advance(struct wt_inquiry *inquiry, struct wt_subject *subject, uint64_t time_ns);
void wt_stepping_forget(struct wt_stepping *stepping);
/* The step has just been given a whole gap, which work launched at `launch_ns` ended. Takes back what lies outside it.
 */
void wt_stepping_trim_gap(struct wt_stepping *stepping, const struct wt_step_profile *before, uint64_t from_ns,
                          uint64_t to_ns, uint64_t launch_ns);
void wt_stepping_deinit(struct wt_stepping *stepping);

/* findings_ranks.c */
wt_judge wt_judge_ranks, wt_judge_communication;
void wt_subject_meet(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_busy_work *work);

/* findings_throttling.c */
wt_judge wt_judge_throttling;

/* findings_leaks.c */
wt_judge wt_judge_leaks;
bool wt_holdings_take(struct wt_inquiry *inquiry, const struct wt_batch *batch);
void wt_holdings_destroy(struct wt_holdings *holdings);

#endif
