/* What limits a launch or a scope, in one sentence. */
#include <string.h>

#include "base/units.h"
#include "profile/study.h"

/* From here on, a unit sets the pace. */
#define BUSY_LOAD 0.6

enum { MIN_SAMPLES = 20 };

const char *const wt_bound_keys[WT_BOUND_COUNT] = {
    NULL, "dram", "cache", "shared_memory", "tensor", "compute", "parallelism", "latency", "short",
};

#define LOAD(key) wt_load_of(measurement, key)
#define SAY(...) wt_profile_format(profile, __VA_ARGS__)

static const char *at(struct wt_profile *profile, const struct wt_report_place *place) {
    return place && place->file ? SAY(" at %s:%llu", basename(place->file), (unsigned long long)place->line) : "";
}

/* "62% of samples wait for a load at a.cu:12", or NULL. */
static const char *say_waits(struct wt_profile *profile, const struct wt_profile_code *code, bool with_line) {
    const struct wt_stall *worst = wt_stalls_worst(&code->stalls);
    if (!worst || code->stalls.samples < MIN_SAMPLES) return NULL;
    /* That wait shows at whatever follows the exit, which may be another branch's code. */
    with_line &= strcmp(worst->reason, "drain") != 0;
    const struct wt_profile_line *line = with_line ? wt_hottest_line(code, worst->reason) : NULL;
    const char *meaning = wt_stall_meaning(worst->reason);
    return SAY("%.0f%% of samples wait for %s%s%s", 100 * wt_stalls_share(&code->stalls, worst->reason),
               meaning ? meaning : worst->reason, line ? ", most" : "", at(profile, line ? &line->place : NULL));
}

static struct wt_bottleneck busiest_unit(const struct wt_profile_measurement *measurement, double *load) {
    const double memory = LOAD("memory_throughput_percent"), dram = LOAD("dram_throughput_percent");
    const double sm = LOAD("sm_throughput_percent"), tensor = LOAD("tensor_active_percent");
    const double shared = wt_profile_value(measurement, "shared_wavefronts") / wt_launch_cycles(measurement);
    /* The two throughputs are those of their busiest parts, among which are DRAM and the tensor cores. */
    const double most = fmax(fmax(memory, dram), fmax(sm, tensor)), near = 0.85 * most;
    *load = tensor >= near ? tensor : dram >= near ? dram : most;
    if (tensor >= near) return (struct wt_bottleneck){WT_BOUND_TENSOR, "the tensor cores"};
    if (dram >= near) return (struct wt_bottleneck){WT_BOUND_DRAM, "DRAM bandwidth"};
    if (shared >= memory / 2 && memory >= near) return (struct wt_bottleneck){WT_BOUND_SHARED_MEMORY, "shared memory"};
    if (memory >= sm) return (struct wt_bottleneck){WT_BOUND_CACHE, "the caches' bandwidth"};
    return (struct wt_bottleneck){WT_BOUND_COMPUTE, "instruction throughput"};
}

struct wt_bottleneck wt_bottleneck_of(struct wt_profile *profile, const struct wt_profile_measurement *measurement) {
    const struct wt_fault *fault = measurement->faults.count ? measurement->faults.items : NULL;
    const char *cause = fault ? SAY("; the main fault is %s%s", fault->title, at(profile, &fault->place)) : "";
    const char *waits = say_waits(profile, &measurement->code, !fault);
    const bool counted = !isnan(wt_profile_value(measurement, "sm_throughput_percent") +
                                wt_profile_value(measurement, "memory_throughput_percent"));
    double load;
    const struct wt_bottleneck unit = busiest_unit(measurement, &load);
    if (load >= BUSY_LOAD)
        return (struct wt_bottleneck){unit.bound,
                                      SAY("Bound by %s, at %.0f%% of peak%s.", unit.sentence, 100 * load, cause)};
    const double ns = wt_launch_ns(measurement);
    if (counted && ns < WT_SHORT_KERNEL_NS)
        return (struct wt_bottleneck){WT_BOUND_SHORT,
                                      SAY("Too short, at %s, to load the GPU; only fusing or batching would help.",
                                          wt_format_duration((uint64_t)fmax(ns, 0)).text)};
    if (fault && strcmp(fault->rule, "low_parallelism") == 0)
        return (struct wt_bottleneck){WT_BOUND_PARALLELISM,
                                      SAY("Bound by too little parallelism%s", strrchr(fault->message, ':'))};
    if (counted)
        return (struct wt_bottleneck){WT_BOUND_LATENCY, SAY("Bound by latency, with %s at only %.0f%% of peak%s%s%s.",
                                                            unit.sentence, 100 * load, waits && !fault ? ": " : "",
                                                            waits && !fault ? waits : "", cause)};
    if (waits) return (struct wt_bottleneck){WT_BOUND_UNKNOWN, SAY("%s%s.", waits, cause)};
    return (struct wt_bottleneck){WT_BOUND_UNKNOWN, fault ? SAY("The%s.", cause + strlen("; the")) : NULL};
}
