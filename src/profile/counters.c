/* What follows from a measurement's metrics: ratios, operations and the roofline. */
#include <string.h>

#include "profile/study.h"

enum { WARP_THREADS = 32 };

#define PLAIN(type, rival)                                                                                             \
    { type, type "_operations", type "_peak_fma_per_cycle", type "_add", type "_mul", type "_fma", rival }
#define TENSOR(type)                                                                                                   \
    { "tensor_" type, "tensor_" type "_operations", "tensor_" type "_peak_per_cycle", NULL, NULL, NULL, NULL }

static const struct wt_arithmetic arithmetics[] = {
    PLAIN("fp16", "tensor_fp16"),
    PLAIN("fp32", "tensor_tf32"),
    PLAIN("fp64", "tensor_fp64"),
    TENSOR("fp16"),
    TENSOR("bf16"),
    TENSOR("tf32"),
    TENSOR("fp8"),
    TENSOR("int8"),
    TENSOR("fp64"),
    {0},
};

double wt_profile_value(const struct wt_profile_measurement *measurement, const char *name) {
    for (size_t i = 0; i < measurement->counters.count; i++) {
        const struct wt_profile_counter *counter = &measurement->counters.items[i];
        if ((counter->key && strcmp(counter->key, name) == 0) || (counter->name && strcmp(counter->name, name) == 0))
            return counter->value;
    }
    return NAN;
}

#define VALUE(key) wt_profile_value(measurement, key)

double wt_load_of(const struct wt_profile_measurement *measurement, const char *percent_key) {
    return fmin(fmax(VALUE(percent_key), 0), 100) / 100;
}

double wt_launch_ns(const struct wt_profile_measurement *measurement) {
    const double ns = VALUE("duration_ns");
    return ns > 0 ? ns : wt_real(measurement->total_ns) / wt_real(measurement->calls);
}

double wt_launch_cycles(const struct wt_profile_measurement *measurement) {
    const double measured_hz = VALUE("sm_clock_hz");
    const double hz = measured_hz > 0 ? measured_hz : wt_real(measurement->gpu.clock_khz) * 1e3;
    return wt_launch_ns(measurement) * 1e-9 * hz * wt_real(measurement->gpu.sm_count);
}

/* The vendor gives a ratio of nothing as 0. */
static bool is_ratio_of_nothing(const struct wt_profile_measurement *measurement, const char *key, double value) {
    static const char *const ratios[][2] = {
        {"load_efficiency_percent", "load_requests"},
        {"store_efficiency_percent", "store_requests"},
        {"threads_per_instruction", "instructions"},
    };
    if (value != 0 || !key) return false;
    for (size_t i = 0; i < WT_COUNT(ratios); i++)
        if (strcmp(ratios[i][0], key) == 0) return !(VALUE(ratios[i][1]) > 0);
    if (strcmp(key, "l1_hit_percent") == 0) return VALUE("load_requests") + VALUE("store_requests") == 0;
    /* With divergent branches alone, threads would be missing from instructions. */
    return strcmp(key, "uniform_branch_percent") == 0 && !wt_or_zero(measurement->code.counts.divergent_branches) &&
           !(VALUE("threads_per_instruction") < WARP_THREADS &&
             measurement->code.counts.divergent_branches == WT_ABSENT);
}

static void drop_ratios_of_nothing(struct wt_profile_measurement *measurement) {
    for (size_t i = measurement->counters.count; i-- > 0;) {
        struct wt_profile_counter *counter = &measurement->counters.items[i];
        if (!is_ratio_of_nothing(measurement, counter->key, counter->value)) continue;
        memmove(counter, counter + 1, (--measurement->counters.count - i) * sizeof *counter);
    }
}

/* A half-precision instruction works on a pair. */
static double lanes_of(const struct wt_arithmetic *kind) { return strcmp(kind->type, "fp16") == 0 ? 2 : 1; }

/* From Ampere on, the vendor's peak is that for sparse matrices, which is twice what a dense product can reach. */
double wt_peak_per_s(const struct wt_profile_measurement *measurement, const struct wt_arithmetic *kind) {
    const double peak = VALUE(kind->peak_per_cycle) * VALUE("sm_clock_hz");
    if (kind->fma) return peak * 2 * lanes_of(kind);
    const bool has_sparsity = wt_or_zero(measurement->gpu.compute_major) >= 8 && strcmp(kind->type, "tensor_fp64") != 0;
    const bool used_sparsity = VALUE(kind->operations) / VALUE("duration_ns") * 1e9 > 0.52 * peak;
    return has_sparsity && !used_sparsity ? peak / 2 : peak;
}

const struct wt_arithmetic *wt_arithmetic_named(const char *type) {
    for (const struct wt_arithmetic *kind = arithmetics; type && kind->type; kind++)
        if (strcmp(kind->type, type) == 0) return kind;
    return NULL;
}

/* Launches with one grid may differ in their arguments, as persistent matrix products do. It shows when one pass's
 * count is beyond the peak for another's time. */
static bool has_unequal_passes(const struct wt_profile_measurement *measurement) {
    if (measurement->method == WT_METHOD_REPLAY || wt_or_zero(measurement->passes) < 2) return false;
    for (size_t i = 0; i < measurement->counters.count; i++) {
        const struct wt_profile_counter *counter = &measurement->counters.items[i];
        if (counter->value > 105 && strstr(counter->name, ".pct_of_peak")) return true;
    }
    return false;
}

void wt_counters_discard_unequal(struct wt_profile_measurement *measurement) {
    if ((measurement->unequal = has_unequal_passes(measurement))) measurement->counters.count = 0;
}

/* The compiler also loads constants with half-precision FMAs, and those are a small part of any kernel. */
static bool only_loads_constants(const struct wt_profile_measurement *measurement, const struct wt_arithmetic *kind) {
    return lanes_of(kind) == 2 && VALUE(kind->add) + VALUE(kind->mul) == 0 &&
           VALUE(kind->fma) < VALUE("instructions") * WARP_THREADS * 0.15;
}

static struct wt_roofline roofline_of(const struct wt_profile_measurement *measurement) {
    const double seconds = VALUE("duration_ns") * 1e-9, bandwidth = VALUE("dram_peak_bytes_per_s");
    const double bytes = VALUE("dram_read_bytes") + VALUE("dram_written_bytes");
    struct wt_roofline line = {0};
    if (!(seconds > 0 && bandwidth > 0 && bytes >= 0)) return line;
    for (const struct wt_arithmetic *kind = arithmetics; kind->type; kind++) {
        const double operations = VALUE(kind->operations), peak = wt_peak_per_s(measurement, kind);
        if (!(operations > 0 && peak > 0) || (kind->fma && only_loads_constants(measurement, kind))) continue;
        if (line.type && operations / peak <= line.operations / line.peak_operations_per_s) continue;
        const double intensity = bytes > 0 ? operations / bytes : NAN;
        line = (struct wt_roofline){kind->type,           operations, bytes,     intensity,
                                    operations / seconds, peak,       bandwidth, fmin(peak, intensity * bandwidth)};
    }
    return line;
}

static bool add(struct wt_profile_measurement *measurement, const char *key, double value) {
    return !isfinite(value) || WT_PUSH(&measurement->counters, (struct wt_profile_counter){key, NULL, value});
}

bool wt_counters_derive(struct wt_profile_measurement *measurement) {
    if (!measurement->counters.count) return true;
    drop_ratios_of_nothing(measurement);
    const double dram_bytes = VALUE("dram_read_bytes") + VALUE("dram_written_bytes");
    const struct wt_profile_counter derived[] = {
        {"dram_bytes_per_s", NULL, dram_bytes / VALUE("duration_ns") * 1e9},
        {"load_sectors_per_request", NULL, VALUE("load_sectors") / VALUE("load_requests")},
        {"store_sectors_per_request", NULL, VALUE("store_sectors") / VALUE("store_requests")},
        {"bank_conflict_percent", NULL, 100 * VALUE("bank_conflicts") / VALUE("shared_wavefronts")},
        {"warp_efficiency_percent", NULL, 100 * VALUE("threads_per_instruction") / WARP_THREADS},
        {"theoretical_occupancy_percent", NULL,
         measurement->occupancy.known ? 100 * measurement->occupancy.share : NAN},
    };
    bool done = true;
    for (size_t i = 0; i < WT_COUNT(derived); i++) done &= add(measurement, derived[i].key, derived[i].value);
    for (const struct wt_arithmetic *kind = arithmetics; kind->fma; kind++)
        done &= add(measurement, kind->operations,
                    lanes_of(kind) * (VALUE(kind->add) + VALUE(kind->mul) + 2 * VALUE(kind->fma)));
    measurement->roofline = roofline_of(measurement);
    return done;
}
