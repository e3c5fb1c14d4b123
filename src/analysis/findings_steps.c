/* Steps that took far longer than the others, and what differed in them.
 *
 * A step lasts until both the host and the work that it launched are done, from when the step before it was. The host's
 * own times would not do: a host that runs ahead pays for many steps in the one where it waits.
 */
#include <string.h>

#include "analysis/findings_inquiry.h"

enum { MAX_SERIES = 8, SLOWEST_KEPT = 32, MIN_STEPS = 4, FEW_STEPS = 6, MIN_EXCESS_NS = 1000000 };

/* A process's steps of one name. */
struct wt_step_series {
    uint64_t key; /* a family, or the pattern of a mark's name */
    struct wt_histogram times;
    struct wt_step_profile total;
    struct wt_step_profile slowest[SLOWEST_KEPT]; /* in order; one that lasts 0 is none */
    uint64_t kernel_ns[];                         /* by variant: of all steps, and after that of the slowest */
};

static uint64_t key_of(struct wt_inquiry *inquiry, const struct wt_deed *edge) {
    if (edge->category != WT_STEP_MARKED) return inquiry->families.of_scope[edge->scope];
    uint64_t key = 0;
    for (const char *name = wt_dictionary_string(inquiry->pass->dictionary, edge->name); *name; name++)
        if (*name < '0' || *name > '9') key = wt_pair_key(key, (unsigned char)*name);
    return key;
}

static void add_profile(struct wt_step_profile *total, const struct wt_step_profile *step) {
    total->duration_ns += step->duration_ns;
    total->works += step->works;
    total->busy_ns += step->busy_ns;
    for (int i = 0; i < WT_IDLE_CAUSES; i++) total->idle_ns[i] += step->idle_ns[i];
    for (int i = 0; i < WT_RULE_COUNT; i++) total->charged_ns[i] += step->charged_ns[i];
}

static void add_step(struct wt_inquiry *inquiry, struct wt_subject *subject, struct wt_step_series *series) {
    const struct wt_stepping *stepping = &subject->stepping;
    const struct wt_step_profile *step = &stepping->current;
    inquiry->pass->failed |= !wt_histogram_add(&series->times, step->duration_ns);
    add_profile(&series->total, step);
    size_t place = SLOWEST_KEPT;
    for (; place && series->slowest[place - 1].duration_ns < step->duration_ns; place--)
        if (place < SLOWEST_KEPT) series->slowest[place] = series->slowest[place - 1];
    if (place < SLOWEST_KEPT) series->slowest[place] = *step;
    uint64_t *slowest_ns = series->kernel_ns + inquiry->variants.count;
    if (!place) memset(slowest_ns, 0, inquiry->variants.count * sizeof *slowest_ns);
    for (size_t i = 0; i < stepping->touched.count; i++) {
        const uint32_t variant = stepping->touched.items[i];
        series->kernel_ns[variant] += subject->uses[variant].step_ns;
        if (!place) slowest_ns[variant] = subject->uses[variant].step_ns;
    }
}

/* The first step of a series only starts it: it is the one that warms up. */
static void end_step(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_deed *edge) {
    struct wt_stepping *stepping = &subject->stepping;
    const uint64_t key = key_of(inquiry, edge);
    stepping->ended += !(wt_traits_of(inquiry, edge->scope) & WT_IS_UNNAMED_STEP);
    for (size_t i = 0; i < stepping->series.count; i++)
        if (stepping->series.items[i]->key == key) {
            if (!stepping->spoiled) add_step(inquiry, subject, stepping->series.items[i]);
            return;
        }
    if (stepping->series.count == MAX_SERIES) return;
    struct wt_step_series *series = calloc(1, sizeof *series + 2 * inquiry->variants.count * sizeof *series->kernel_ns);
    if (series && WT_PUSH(&stepping->series, series)) {
        series->key = key;
        return;
    }
    free(series);
    inquiry->pass->failed = true;
}

static void pass_edge(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_deed *edge) {
    struct wt_stepping *stepping = &subject->stepping;
    struct wt_step_profile *step = &stepping->current;
    stepping->reach_ns = wt_max(stepping->reach_ns, edge->start_ns + (edge->category == WT_STEP_ENDS));
    step->duration_ns = stepping->reach_ns - step->start_ns;
    /* Steps of several threads that overlap cannot be told apart. */
    const bool whole = stepping->open && edge->category != WT_STEP_BEGINS && edge->scope == step->scope;
    const bool overlaps = stepping->open && edge->category == WT_STEP_BEGINS;
    if (whole && step->works) end_step(inquiry, subject, edge);
    for (size_t i = 0; i < stepping->touched.count; i++) subject->uses[stepping->touched.items[i]].step_ns = 0;
    stepping->touched.count = 0;
    *step = (struct wt_step_profile){.start_ns = stepping->reach_ns, .scope = edge->scope};
    stepping->open = edge->category != WT_STEP_ENDS;
    stepping->spoiled = overlaps;
    stepping->begun = true;
    if (!stepping->open) return;
    stepping->previous_began_ns = stepping->began_ns;
    stepping->began_ns = edge->start_ns;
}

void wt_stepping_advance(struct wt_inquiry *inquiry, struct wt_subject *subject, uint64_t time_ns) {
    struct wt_backlog *edges = &subject->stepping.edges;
    while (edges->next < edges->count && edges->items[edges->next].start_ns <= time_ns)
        pass_edge(inquiry, subject, &edges->items[edges->next++]);
}

void wt_stepping_trim_gap(struct wt_stepping *stepping, const struct wt_step_profile *before, uint64_t from_ns,
                          uint64_t to_ns, uint64_t launch_ns) {
    /* As they follow each other in a gap. */
    static const uint8_t causes[WT_IDLE_CAUSES] = {WT_IDLE_HOST_SYNC, WT_IDLE_HOST_COPY,    WT_IDLE_HOST_LATE,
                                                   WT_IDLE_WARM_UP,   WT_IDLE_OTHER_STREAM, WT_IDLE_QUEUED,
                                                   WT_IDLE_UNKNOWN};
    struct wt_step_profile *step = &stepping->current;
    const struct wt_backlog *edges = &stepping->edges;
    /* A step that launched the work lasts until that is done, however early the host left it. */
    if (edges->next < edges->count && edges->items[edges->next].start_ns <= launch_ns)
        to_ns = wt_min(to_ns, edges->items[edges->next].start_ns);
    for (size_t i = 0; i < WT_COUNT(causes); i++) {
        const uint64_t earlier_ns = before->idle_ns[causes[i]],
                       end_ns = from_ns + step->idle_ns[causes[i]] - earlier_ns;
        const uint64_t first_ns = wt_max(from_ns, step->start_ns), last_ns = wt_min(end_ns, to_ns);
        step->idle_ns[causes[i]] = earlier_ns + last_ns - wt_min(first_ns, last_ns);
        from_ns = end_ns;
    }
}

void wt_stepping_forget(struct wt_stepping *stepping) {
    for (size_t i = 0; i < stepping->series.count; i++) {
        wt_histogram_deinit(&stepping->series.items[i]->times);
        free(stepping->series.items[i]);
    }
    stepping->series.count = stepping->ended = 0;
    stepping->tangled = false;
}

void wt_stepping_deinit(struct wt_stepping *stepping) {
    wt_stepping_forget(stepping);
    free(stepping->series.items);
    free(stepping->touched.items);
    free(stepping->edges.items);
}

/* ---- The rule ---- */

struct outliers {
    const struct wt_subject *subject;
    const struct wt_step_series *series;
    uint64_t count, typical_ns, excess_ns;
    struct wt_step_profile sum;
};

static uint64_t excess(uint64_t value, uint64_t usual) { return value - wt_min(value, usual); }

/* The mean over the steps that are no outliers. */
static uint64_t usual(const struct outliers *found, uint64_t total, uint64_t of_outliers) {
    return excess(total, of_outliers) / (found->series->times.count - found->count);
}

static bool is_unnamed(const struct wt_inquiry *inquiry, const struct wt_step_series *series) {
    return wt_traits_of(inquiry, series->slowest->scope) & WT_IS_UNNAMED_STEP;
}

static bool holds_most_work(const struct wt_subject *subject, const struct wt_step_series *series) {
    uint64_t busy_ns = 0;
    for (size_t i = 0; i < subject->lanes.count; i++) wt_sum(&busy_ns, subject->lanes.items[i].busy_ns);
    return series->total.busy_ns >= busy_ns / 2;
}

static struct outliers find_outliers(const struct wt_inquiry *inquiry, const struct wt_subject *subject,
                                     const struct wt_step_series *series) {
    struct outliers found = {subject, series, .typical_ns = wt_histogram_percentile(&series->times, 50)};
    /* Where one stream runs many steps ahead of another, steps have no times of their own on the GPU. */
    if (series->times.count < MIN_STEPS || subject->lossy || subject->stepping.tangled) return found;
    if (is_unnamed(inquiry, series) && !holds_most_work(subject, series)) return found;
    const uint64_t upper_ns = wt_histogram_percentile(&series->times, 75);
    const uint64_t spread_ns = excess(upper_ns, wt_histogram_percentile(&series->times, 25));
    const uint64_t margin_ns = series->times.count < FEW_STEPS ? found.typical_ns : found.typical_ns / 2;
    const uint64_t limit_ns = upper_ns + wt_max(wt_max(margin_ns, 3 * spread_ns), MIN_EXCESS_NS);
    for (; found.count < SLOWEST_KEPT && series->slowest[found.count].duration_ns > limit_ns; found.count++) {
        add_profile(&found.sum, &series->slowest[found.count]);
        found.excess_ns += series->slowest[found.count].duration_ns - found.typical_ns;
    }
    return found;
}

/* Its outliers' time is theirs, and no longer that of the rules to which it was charged. */
static void take_time(struct wt_inquiry *inquiry, const struct outliers *found) {
    for (int rule = 0; rule < WT_RULE_COUNT; rule++) {
        const uint64_t ns = wt_positive(found->sum.charged_ns[rule]);
        const uint64_t usual_ns = usual(found, wt_positive(found->series->total.charged_ns[rule]), ns);
        inquiry->taken_ns[rule] += wt_min(excess(ns, usual_ns * found->count), found->excess_ns);
    }
}

static void note_idle(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct outliers *found,
                      uint64_t notable_ns) {
    static const char *const causes[WT_IDLE_CAUSES] = {
        [WT_IDLE_HOST_LATE] = " because the host was late",
        [WT_IDLE_HOST_SYNC] = " after synchronizing",
        [WT_IDLE_HOST_COPY] = " around blocking copies",
        [WT_IDLE_OTHER_STREAM] = " waiting for another stream",
        [WT_IDLE_QUEUED] = " between queued work",
        [WT_IDLE_WARM_UP] = " before a kernel's first use, as when it is compiled",
        [WT_IDLE_UNKNOWN] = "",
    };
    const struct wt_step_profile *step = found->series->slowest;
    for (int cause = 0; cause < WT_IDLE_CAUSES; cause++) {
        const uint64_t usual_ns = usual(found, found->series->total.idle_ns[cause], found->sum.idle_ns[cause]);
        if (excess(step->idle_ns[cause], usual_ns) < notable_ns) continue;
        wt_finding_note(inquiry, finding, "In it, the GPU was idle for %s%s; usually %s%s.",
                        WT_TIME(step->idle_ns[cause]), causes[cause], usual_ns ? "for " : "not at all",
                        usual_ns ? WT_TIME(usual_ns) : "");
        if (cause == WT_IDLE_HOST_LATE && step->gap_ns >= notable_ns && step->gap_scope)
            finding->scope = wt_family_path(inquiry, inquiry->families.of_scope[step->gap_scope]);
    }
}

static void note_kernel(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct outliers *found,
                        uint64_t notable_ns) {
    const uint64_t *total_ns = found->series->kernel_ns, *slowest_ns = total_ns + inquiry->variants.count;
    const uint64_t others = found->series->times.count - 1;
    uint64_t most_ns = 0;
    size_t worst = 0;
    for (size_t i = 1; i < inquiry->variants.count; i++) {
        const uint64_t ns = excess(slowest_ns[i], (total_ns[i] - slowest_ns[i]) / others);
        if (ns <= most_ns) continue;
        most_ns = ns;
        worst = i;
    }
    if (most_ns < notable_ns) return;
    wt_finding_set_kernel(inquiry, finding, (uint32_t)worst);
    if (total_ns[worst] == slowest_ns[worst])
        wt_finding_note(inquiry, finding, "In it, this kernel ran for %s, and in no other step.", WT_TIME(most_ns));
    else
        wt_finding_note(inquiry, finding, "In it, this kernel ran for %s; in the other steps for %s on average.",
                        WT_TIME(slowest_ns[worst]), WT_TIME(slowest_ns[worst] - most_ns));
}

static void describe(struct wt_inquiry *inquiry, const struct outliers *found, uint64_t at_stake_ns) {
    const struct wt_step_series *series = found->series;
    const struct wt_step_profile *step = series->slowest;
    struct wt_report_finding *finding = wt_finding_add(
        inquiry, at_stake_ns, "%s%s of %s %s took far longer than the typical %s.",
        found->count == SLOWEST_KEPT ? "At least " : "", WT_NUMBER(found->count), WT_NUMBER(series->times.count),
        is_unnamed(inquiry, series) ? "repeats of a scope" : "steps", WT_TIME(found->typical_ns));
    if (!finding) return;
    const uint32_t family = inquiry->families.of_scope[step->scope];
    finding->scope = wt_family_path(inquiry, family);
    finding->process = found->subject->source->process;
    finding->start_ns = step->start_ns;
    finding->duration_ns = step->duration_ns;
    const struct wt_dictionary *dictionary = inquiry->pass->dictionary;
    if (inquiry->families.list.items[family].several)
        wt_finding_note(inquiry, finding, "The slowest, %s, took %s.",
                        wt_name_text(dictionary, wt_dictionary_scope(dictionary, step->scope)->name),
                        WT_TIME(step->duration_ns));
    else
        wt_finding_note(inquiry, finding, "The slowest took %s.", WT_TIME(step->duration_ns));
    const uint64_t notable_ns = (step->duration_ns - found->typical_ns) / 5;
    const uint64_t usual_works = usual(found, series->total.works, found->sum.works);
    const uint64_t usual_busy_ns = usual(found, series->total.busy_ns, found->sum.busy_ns);
    note_idle(inquiry, finding, found, notable_ns);
    if (excess(step->busy_ns, usual_busy_ns) >= notable_ns)
        wt_finding_note(inquiry, finding,
                        "In it, the GPU was busy for %s with %s kernels and copies; usually for %s with %s.",
                        WT_TIME(step->busy_ns), WT_NUMBER(step->works), WT_TIME(usual_busy_ns), WT_NUMBER(usual_works));
    note_kernel(inquiry, finding, found, notable_ns);
    if (finding->evidence_count == 1)
        wt_finding_note(inquiry, finding, "No one kernel or wait accounts for the difference.");
}

/* When one rank is slow, all are. The one to look at did not spend the time waiting for the others. */
static uint64_t own_excess(const struct outliers *found) {
    const struct wt_step_profile *step = found->series->slowest;
    return excess(step->duration_ns, wt_positive(step->charged_ns[WT_RULE_EXPOSED_COMMUNICATION])) + 1;
}

void wt_judge_steps(struct wt_inquiry *inquiry) {
    struct outliers worst = {0};
    uint64_t at_stake_ns = 0;
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        const struct wt_subject *subject = &inquiry->subjects[i];
        for (size_t j = 0; j < subject->stepping.series.count; j++) {
            const struct outliers found = find_outliers(inquiry, subject, subject->stepping.series.items[j]);
            if (!found.count) continue;
            wt_sum(&at_stake_ns, found.excess_ns);
            take_time(inquiry, &found);
            if (!worst.count || own_excess(&found) > own_excess(&worst)) worst = found;
        }
    }
    /* They are rare by nature, so a smaller share of the time is notable. */
    if (worst.count && wt_matters(inquiry, wt_product(at_stake_ns, 5)))
        describe(inquiry, &worst, at_stake_ns);
    else
        memset(inquiry->taken_ns, 0, sizeof inquiry->taken_ns);
}
