#include "profile/differences.h"

#include <math.h>
#include <string.h>

#include "profile/study.h"

/* A share of samples has changed only beyond this many standard errors. */
enum { SIGMAS = 3 };
/* Near zero, a percentage and DRAM's traffic move by a large share of themselves from run to run. */
enum { LEAST_POINTS = 2, LEAST_DRAM_PERCENT = 5 };

/* ---- Pairs. Each round pairs what the earlier ones left, and asks for less. ---- */

enum round { SAME_CUBIN, SAME_NAME, SAME_BUT_PARAMETERS, SAME_TEMPLATE, ROUNDS };

static size_t length_that_counts(const char *name, enum round round) {
    if (round < SAME_BUT_PARAMETERS) return strlen(name);
    return wt_min(wt_length_before_parameters(name), round == SAME_TEMPLATE ? strcspn(name, "<") : SIZE_MAX);
}

static bool are_alike(const struct wt_profile_kernel *a, const struct wt_profile_kernel *b, enum round round) {
    const size_t length = length_that_counts(a->name, round);
    return length == length_that_counts(b->name, round) && memcmp(a->name, b->name, length) == 0 &&
           (round != SAME_CUBIN || a->file == b->file);
}

/* Of several instances of a template, nothing says which became which. */
static bool is_only_instance(const struct wt_profile *profile, const struct wt_profile_kernel *kernel) {
    size_t count = 0;
    for (size_t i = 0; i < profile->kernels.count; i++)
        count += are_alike(&profile->kernels.items[i], kernel, SAME_TEMPLATE);
    return count == 1;
}

static bool pair_kernels(struct wt_profile_differences *differences) {
    const struct wt_profile *before = differences->reports[0]->profile, *after = differences->reports[1]->profile;
    bool *paired = calloc(before->kernels.count + 1, sizeof *paired), done = paired;
    for (size_t i = 0; done && i < after->kernels.count; i++)
        done = WT_PUSH(&differences->kernels, (struct wt_kernel_difference){.kernels[1] = &after->kernels.items[i]});
    for (enum round round = 0; done && round < ROUNDS; round++)
        for (size_t i = 0; i < after->kernels.count; i++) {
            struct wt_profile_kernel **pair = differences->kernels.items[i].kernels;
            if (round == SAME_TEMPLATE && !(is_only_instance(before, pair[1]) && is_only_instance(after, pair[1])))
                continue;
            for (size_t j = 0; !pair[0] && j < before->kernels.count; j++)
                if (!paired[j] && (paired[j] = are_alike(&before->kernels.items[j], pair[1], round)))
                    pair[0] = &before->kernels.items[j];
        }
    for (size_t j = 0; done && j < before->kernels.count; j++)
        done = paired[j] ||
               WT_PUSH(&differences->kernels, (struct wt_kernel_difference){.kernels[0] = &before->kernels.items[j]});
    free(paired);
    return done;
}

static size_t count_yielded(const struct wt_profile_kernel *kernel) {
    size_t count = 0;
    while (count < kernel->measurements.count && wt_measurement_yielded(&kernel->measurements.items[count])) count++;
    return count;
}

static void pair_measurements(struct wt_kernel_difference *pair) {
    const size_t counts[2] = {count_yielded(pair->kernels[0]), count_yielded(pair->kernels[1])};
    const struct wt_profile_measurement *before = pair->kernels[0]->measurements.items;
    const struct wt_profile_measurement *after = pair->kernels[1]->measurements.items;
    for (size_t j = 0; j < counts[1]; j++)
        for (size_t i = 0; i < counts[0]; i++) {
            if (!wt_same_launch(before[i].launch, after[j].launch)) continue;
            pair->measurements[0] = &before[i];
            pair->measurements[1] = &after[j];
            return;
        }
    pair->measurements[0] = counts[0] ? before : NULL;
    pair->measurements[1] = counts[1] ? after : NULL;
    pair->launches_differ = counts[0] && counts[1];
}

/* ---- Figures ---- */

static bool note_value(struct wt_differences *list, const char *name, int side, double value, double otherwise) {
    size_t i = 0;
    while (i < list->count && strcmp(list->items[i].name, name) != 0) i++;
    if (i == list->count && !WT_PUSH(list, (struct wt_difference){name, {otherwise, otherwise}, false})) return false;
    list->items[i].values[side] = value;
    return true;
}

static double gap_of(const struct wt_difference *figure) { return fabs(figure->values[1] - figure->values[0]); }

static bool is_percentage(const char *name) { return strstr(name, "_percent") || strstr(name, ".pct"); }

/* From 0 to 1, but the launch's time leads. */
static double weight_of(const struct wt_difference *counter) {
    if (strcmp(counter->name, "duration_ns") == 0) return INFINITY;
    return gap_of(counter) /
           (is_percentage(counter->name) ? 100 : fmax(fabs(counter->values[0]), fabs(counter->values[1])));
}

static double floor_of(const struct wt_kernel_difference *pair, const char *name) {
    if (is_percentage(name)) return LEAST_POINTS;
    bool idle = strncmp(name, "dram_", strlen("dram_")) == 0;
    for (int side = 0; idle && side < 2; side++)
        idle = pair->measurements[side] &&
               wt_profile_value(pair->measurements[side], "dram_throughput_percent") < LEAST_DRAM_PERCENT;
    return idle ? INFINITY : 0;
}

static int by_weight(const void *left, const void *right) {
    const struct wt_difference *a = left, *b = right;
    if (a->differs != b->differs) return b->differs - a->differs;
    const double x = weight_of(a), y = weight_of(b);
    return a->differs && x != y ? (x < y) - (x > y) : strcmp(a->name, b->name);
}

static int by_gap(const void *left, const void *right) {
    const struct wt_difference *a = left, *b = right;
    if (a->differs != b->differs) return b->differs - a->differs;
    return gap_of(a) != gap_of(b) ? (gap_of(a) < gap_of(b)) - (gap_of(a) > gap_of(b)) : strcmp(a->name, b->name);
}

static bool compare_counters(struct wt_kernel_difference *pair, double tolerance) {
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; pair->measurements[side] && i < pair->measurements[side]->counters.count; i++) {
            const struct wt_profile_counter *counter = &pair->measurements[side]->counters.items[i];
            if (!note_value(&pair->counters, counter->key ? counter->key : counter->name, side, counter->value, NAN))
                return false;
        }
    for (size_t i = 0; i < pair->counters.count; i++) {
        struct wt_difference *counter = &pair->counters.items[i];
        const double floor = tolerance > 0 ? floor_of(pair, counter->name) : 0;
        counter->differs = gap_of(counter) > fmax(tolerance * fabs(counter->values[0]), floor);
        pair->differs |= counter->differs;
    }
    WT_SORT(&pair->counters, by_weight);
    return true;
}

/* A replay's samples are held against a replay's, and the job's own against its own, where both sides have them. */
static void choose_stalls(const struct wt_kernel_difference *pair, const struct wt_stalls *stalls[2]) {
    const struct wt_profile_code *codes[2];
    for (int side = 0; side < 2; side++)
        codes[side] = pair->measurements[side] ? &pair->measurements[side]->code : pair->kernels[side]->code;
    const bool own = codes[0]->dense != codes[1]->dense && pair->kernels[0]->samples && pair->kernels[1]->samples;
    for (int side = 0; side < 2; side++)
        stalls[side] =
            own || !codes[side]->stalls.samples ? &pair->kernels[side]->sampled.stalls : &codes[side]->stalls;
}

static bool compare_stalls(struct wt_kernel_difference *pair, double tolerance) {
    const struct wt_stalls *stalls[2];
    choose_stalls(pair, stalls);
    const double counts[2] = {(double)stalls[0]->samples, (double)stalls[1]->samples};
    for (int side = 0; side < 2; side++) {
        pair->samples[side] = stalls[side]->samples;
        for (size_t i = 0; counts[0] > 0 && counts[1] > 0 && i < stalls[side]->reasons.count; i++) {
            const struct wt_stall *stall = &stalls[side]->reasons.items[i];
            if (!note_value(&pair->stalls, stall->reason, side, (double)stall->samples / counts[side], 0)) return false;
        }
    }
    for (size_t i = 0; i < pair->stalls.count; i++) {
        struct wt_difference *stall = &pair->stalls.items[i];
        const double pooled = (stall->values[0] * counts[0] + stall->values[1] * counts[1]) / (counts[0] + counts[1]);
        const double error = sqrt(pooled * (1 - pooled) * (1 / counts[0] + 1 / counts[1]));
        stall->differs = gap_of(stall) > fmax(tolerance, SIGMAS * error);
        pair->differs |= stall->differs;
    }
    WT_SORT(&pair->stalls, by_gap);
    return true;
}

static const struct wt_faults *faults_of(const struct wt_kernel_difference *pair, int side) {
    return pair->measurements[side] ? &pair->measurements[side]->faults : wt_kernel_faults(pair->kernels[side]);
}

static bool has_rule(const struct wt_faults *faults, const char *rule) {
    for (size_t i = 0; i < faults->count; i++)
        if (strcmp(faults->items[i].rule, rule) == 0) return true;
    return false;
}

/* A bit for each kind of figure that the rules go by. */
static unsigned evidence_of(const struct wt_kernel_difference *pair, int side) {
    const struct wt_profile_measurement *measurement = pair->measurements[side];
    return (pair->samples[side] > 0) | (measurement != NULL) << 1 | (measurement && measurement->counters.count) << 2;
}

/* A fault has not gone just because its kernel was not measured again. */
static bool compare_faults(struct wt_kernel_difference *pair) {
    if (evidence_of(pair, 0) != evidence_of(pair, 1)) return true;
    for (int side = 0; side < 2; side++) {
        const struct wt_faults *own = faults_of(pair, side);
        for (size_t i = 0; i < own->count; i++)
            if (!has_rule(faults_of(pair, !side), own->items[i].rule) && !WT_PUSH(&pair->faults[side], &own->items[i]))
                return false;
        pair->differs |= pair->faults[side].count;
    }
    return true;
}

struct wt_error *wt_profile_differences_init(struct wt_profile_differences *differences, struct wt_tape *const tapes[2],
                                             const char *const paths[2], const struct wt_filter *filter,
                                             double tolerance) {
    if (!wt_tape_is_profiled(tapes[0]) && !wt_tape_is_profiled(tapes[1])) return NULL;
    for (int side = 0; side < 2; side++) {
        struct wt_error *error = wt_profiled_report_create(tapes[side], filter, NULL, &differences->reports[side]);
        if (error) return error;
    }
    if (!differences->reports[0]->profile || !differences->reports[1]->profile) return NULL;
    if (!pair_kernels(differences)) return wt_error_no_memory();
    for (size_t i = 0; i < differences->kernels.count; i++) {
        struct wt_kernel_difference *pair = &differences->kernels.items[i];
        if (!pair->kernels[0] || !pair->kernels[1]) continue;
        pair_measurements(pair);
        if (!compare_counters(pair, tolerance) || !compare_stalls(pair, tolerance) || !compare_faults(pair))
            return wt_error_no_memory();
    }
    return wt_profile_differences_read_code(differences, paths);
}

void wt_profile_differences_deinit(struct wt_profile_differences *differences) {
    for (size_t i = 0; i < differences->kernels.count; i++) {
        const struct wt_kernel_difference *pair = &differences->kernels.items[i];
        void *const arrays[] = {pair->counters.items, pair->stalls.items, pair->opcodes.items, pair->faults[0].items,
                                pair->faults[1].items};
        for (size_t j = 0; j < WT_COUNT(arrays); j++) free(arrays[j]);
    }
    free(differences->kernels.items);
    wt_error_free(differences->no_sass);
    wt_changes_deinit(&differences->changes);
    for (int side = 0; side < 2; side++) {
        wt_inventory_deinit(&differences->inventories[side]);
        wt_binary_close(differences->binaries[side]);
        wt_report_destroy(differences->reports[side]);
    }
}
