/* Turns the faults that cost the program enough into findings of its report. */
#include <string.h>

#include "profile/study.h"

/* Of all kernel time. A library's kernel must cost more, since less can be done about it. */
#define NOTABLE_SHARE 0.005
#define NOTABLE_LIBRARY_SHARE 0.03

/* One rule in one kernel, over all its grids. */
struct charge {
    const struct wt_fault *fault;                     /* the costliest */
    const struct wt_profile_measurement *measurement; /* of that; NULL if there are only samples */
    double most_ns, ns;
};

static bool is_first_of_its_grid(const struct wt_profile_kernel *kernel, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (wt_same_launch(kernel->measurements.items[i].launch, kernel->measurements.items[index].launch))
            return false;
    return true;
}

static void add_faults(struct charge *charges, size_t capacity, const struct wt_faults *faults,
                       const struct wt_profile_measurement *measurement, double total_ns) {
    for (size_t i = 0; i < faults->count; i++) {
        const struct wt_fault *fault = &faults->items[i];
        struct charge *charge = charges;
        while (charge < charges + capacity - 1 && charge->fault && charge->fault->rule != fault->rule) charge++;
        const double ns = fault->share * total_ns;
        if (!charge->fault || ns > charge->most_ns) *charge = (struct charge){fault, measurement, ns, charge->ns};
        charge->ns += ns;
    }
}

static void add_finding(struct wt_profile *profile, struct wt_report *report, const struct wt_profile_kernel *kernel,
                        const struct charge *charge) {
    const struct wt_fault *fault = charge->fault;
    const struct wt_profile_measurement *measurement = charge->measurement;
    struct wt_report_finding finding = {
        .rule = fault->rule,
        .message = fault->message,
        .remedy = fault->remedy,
        .at_stake_ns = charge->ns < 0x1p63 ? (uint64_t)charge->ns : WT_ABSENT,
        .estimate = true,
        .profiled = true,
        .bytes = WT_ABSENT,
        .kernel = kernel->name,
        .scope = measurement ? measurement->path : NULL,
        .variant = WT_ABSENT,
        .place = fault->place,
        .device = WT_ABSENT,
        .start_ns = WT_ABSENT,
        .duration_ns = WT_ABSENT,
    };
    if (fault->evidence) finding.evidence[finding.evidence_count++] = fault->evidence;
    finding.evidence[finding.evidence_count++] =
        wt_profile_format(profile, "It costs up to %.0f%% of a launch.", 100 * fault->share);
    if (!fault->place.file && !wt_kernel_is_of_a_library(kernel))
        finding.evidence[finding.evidence_count++] = wt_profile_format(
            profile, "The line is unknown: %s.", kernel->no_lines ? kernel->no_lines : "the sass engine would find it");
    profile->store->failed |= !WT_PUSH(&report->findings.list, finding);
}

static void judge_kernel(struct wt_profile *profile, struct wt_report *report, const struct wt_profile_kernel *kernel) {
    struct charge charges[WT_FAULT_RULES] = {0};
    add_faults(charges, WT_COUNT(charges), &kernel->sampled_faults, NULL, wt_real(kernel->total_ns));
    for (size_t i = 0; i < kernel->measurements.count; i++) {
        const struct wt_profile_measurement *measurement = &kernel->measurements.items[i];
        const double ns =
            measurement->total_ns == WT_ABSENT ? wt_launch_ns(measurement) : (double)measurement->total_ns;
        if (is_first_of_its_grid(kernel, i))
            add_faults(charges, WT_COUNT(charges), &measurement->faults, measurement, ns);
    }
    const bool library = wt_kernel_is_of_a_library(kernel);
    const double notable_ns =
        (double)wt_or_zero(report->totals.kernel_time_ns) * (library ? NOTABLE_LIBRARY_SHARE : NOTABLE_SHARE);
    for (const struct charge *charge = charges; charge < charges + WT_COUNT(charges) && charge->fault; charge++)
        if (!(charge->ns < notable_ns)) add_finding(profile, report, kernel, charge);
}

/* The trace's rules about a kernel go by its shape alone. Counters know better. */
static bool is_superseded(const struct wt_profile *profile, const struct wt_report_finding *finding) {
    if (!finding->kernel || (strcmp(finding->rule, "small_grid") != 0 && strcmp(finding->rule, "low_occupancy") != 0 &&
                             strcmp(finding->rule, "local_memory") != 0))
        return false;
    for (size_t i = 0; i < profile->kernels.count; i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        double judged_ns = 0;
        for (size_t j = 0; j < kernel->measurements.count && strcmp(kernel->name, finding->kernel) == 0; j++)
            if (kernel->measurements.items[j].bottleneck.bound && is_first_of_its_grid(kernel, j))
                judged_ns += (double)wt_or_zero(kernel->measurements.items[j].total_ns);
        if (judged_ns > 0 && wt_real(kernel->total_ns) - judged_ns < wt_real(finding->at_stake_ns)) return true;
    }
    return false;
}

void wt_profile_add_findings(struct wt_profile *profile, struct wt_report *report) {
    struct wt_report_findings *findings = &report->findings;
    size_t kept = 0;
    for (size_t i = 0; i < findings->list.count; i++)
        if (!is_superseded(profile, &findings->list.items[i])) findings->list.items[kept++] = findings->list.items[i];
    findings->list.count = kept;
    for (size_t i = 0; i < profile->kernels.count; i++) judge_kernel(profile, report, &profile->kernels.items[i]);
    wt_findings_sort(findings);
}
