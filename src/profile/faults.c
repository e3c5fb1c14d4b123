/* The rules about one launch. Each estimates the share of the launch's time that its fault costs: how much of some
 * resource is wasted, times how far the launch depends on that resource. */
#include <string.h>

#include "analysis/match.h"
#include "base/units.h"
#include "profile/study.h"

enum { WARP_THREADS = 32, SECTOR_BYTES = 32, MIN_SAMPLES = 100 };

#define NOTABLE_SHARE 0.2
/* A kernel that keeps its tensor cores this busy has few, specialized warps on purpose. */
#define TENSOR_KERNEL_LOAD 0.1

struct trial {
    struct wt_profile *profile;
    const struct wt_profile_kernel *kernel;
    const struct wt_profile_measurement *measurement;
    const struct wt_profile_code *code;
};

#define VALUE(key) wt_profile_value(trial->measurement, key)
#define LOAD(key) wt_load_of(trial->measurement, key)
#define STALLED(reason) wt_stalls_share(&trial->code->stalls, reason)
#define SAY(...) wt_profile_format(trial->profile, __VA_ARGS__)
#define COUNT(value) wt_format_count((uint64_t)fmin(fmax(value, 0), 0x1p63)).text

/* ---- Lines ---- */

typedef double weigher(const struct wt_counts *counts);

static const struct wt_profile_line *heaviest_line(const struct wt_profile_code *code, weigher *weigh) {
    const struct wt_profile_line *heaviest = NULL;
    for (size_t i = 0; i < code->lines.count; i++)
        if (weigh(&code->lines.items[i].counts) > (heaviest ? weigh(&heaviest->counts) : 0))
            heaviest = &code->lines.items[i];
    return heaviest;
}

static double executions(const struct wt_counts *counts) { return wt_real(counts->executions); }
static double local_sectors(const struct wt_counts *counts) { return wt_real(counts->local_sectors); }

static double excess_sectors(const struct wt_counts *counts) {
    return wt_real(counts->global_sectors) - wt_real(counts->ideal_global_sectors);
}

static double excess_wavefronts(const struct wt_counts *counts) {
    return wt_real(counts->shared_wavefronts) - wt_real(counts->ideal_shared_wavefronts);
}

static double missing_threads(const struct wt_counts *counts) {
    return WARP_THREADS * wt_real(counts->executions) - wt_real(counts->active_threads);
}

const struct wt_profile_line *wt_hottest_line(const struct wt_profile_code *code, const char *reason) {
    const struct wt_profile_line *hottest = NULL;
    double most = 0;
    for (size_t i = 0; i < code->lines.count; i++) {
        const struct wt_stalls *stalls = &code->lines.items[i].stalls;
        const double samples = (double)stalls->samples * (reason ? wt_stalls_share(stalls, reason) : 1);
        if (samples <= most) continue;
        most = samples;
        hottest = &code->lines.items[i];
    }
    return hottest ? hottest : heaviest_line(code, executions);
}

static void blame(struct wt_fault *fault, const struct wt_profile_line *line) {
    if (line) fault->place = line->place;
}

/* ---- Memory ---- */

static double memory_dependence(const struct trial *trial) {
    return fmax(LOAD("memory_throughput_percent"), STALLED("long_scoreboard") + STALLED("lg_throttle"));
}

/* The share of the launch's time that DRAM would take to move them. Wasted sectors cost no more than a few times that,
 * however large a part they are of the few that a kernel has. */
static double time_for(const struct trial *trial, double sectors) {
    const struct wt_device *gpu = &trial->measurement->gpu;
    const double measured = VALUE("dram_peak_bytes_per_s");
    const double peak =
        measured > 0 ? measured : wt_real(gpu->memory_clock_khz) * 2e3 * wt_real(gpu->memory_bus_bits) / 8;
    return sectors * SECTOR_BYTES / (peak * wt_launch_ns(trial->measurement) * 1e-9);
}

/* A load of one address by all threads uses little of its sector, and is as good as can be. */
static double needed_sectors(const struct trial *trial, const char *requests, const char *sectors, const char *used) {
    return fmax(VALUE(requests), VALUE(sectors) * LOAD(used));
}

static void try_uncoalesced(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_counts *counts = &trial->code->counts;
    const struct wt_profile_line *line = heaviest_line(trial->code, excess_sectors);
    double sectors = wt_real(counts->global_sectors), ideal = wt_real(counts->ideal_global_sectors);
    if (isnan(sectors - ideal) && !isnan(VALUE("load_efficiency_percent") + VALUE("load_sectors"))) {
        sectors = VALUE("load_sectors") + VALUE("store_sectors");
        ideal = needed_sectors(trial, "load_requests", "load_sectors", "load_efficiency_percent") +
                needed_sectors(trial, "store_requests", "store_sectors", "store_efficiency_percent");
    }
    const double limit = 2 * time_for(trial, sectors - ideal);
    if (!(ideal > 0 && sectors >= 1.5 * ideal && limit > 0)) return;
    fault->share = fmin((1 - ideal / sectors) * memory_dependence(trial), limit);
    fault->evidence = SAY("A launch touches %s sectors, where %s would hold the data.", COUNT(sectors), COUNT(ideal));
    if (line && wt_or_zero(line->counts.ideal_global_sectors)) {
        sectors = wt_real(line->counts.global_sectors);
        ideal = wt_real(line->counts.ideal_global_sectors);
    }
    fault->message =
        SAY("Global memory access is uncoalesced: it touches %.0f times the sectors that it needs.", sectors / ideal);
    blame(fault, line);
    /* These follow their tensors' strides, whatever they are. */
    const char *name = trial->kernel->name;
    if (!wt_kernel_is_of_a_library(trial->kernel) ||
        !(strstr(name, "elementwise_kernel") || strstr(name, "reduce_kernel")))
        return;
    fault->for_callers = true;
    fault->remedy = "Give the operator contiguous tensors: avoid the transpose, permutation or strided view before it, "
                    "or fuse the two (in PyTorch, torch.compile).";
}

static void try_bank_conflicts(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_profile_line *line = heaviest_line(trial->code, excess_wavefronts);
    double wavefronts = wt_real(trial->code->counts.shared_wavefronts),
           excess = excess_wavefronts(&trial->code->counts);
    if (isnan(excess)) {
        wavefronts = VALUE("shared_wavefronts");
        excess = VALUE("bank_conflicts");
    }
    if (!(excess >= wavefronts / 4 && excess < wavefronts)) return;
    /* An SM serves one wavefront a cycle. */
    fault->share = excess / wt_launch_cycles(trial->measurement);
    fault->evidence = SAY("A launch takes %s wavefronts of shared memory, of which %s are conflicts.",
                          COUNT(wavefronts), COUNT(excess));
    if (line && wt_or_zero(line->counts.ideal_shared_wavefronts)) {
        wavefronts = wt_real(line->counts.shared_wavefronts);
        excess = excess_wavefronts(&line->counts);
    }
    fault->message = SAY("Shared memory has bank conflicts: an access takes %.0f times the turns that it needs.",
                         wavefronts / (wavefronts - excess));
    blame(fault, line);
}

static void try_spills(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_shape *launch = trial->measurement->launch;
    double local = local_sectors(&trial->code->counts), global = wt_real(trial->code->counts.global_sectors);
    if (isnan(local)) { /* A warp's word each is four sectors. */
        local = 4 * (VALUE("local_loads") + VALUE("local_stores"));
        global = VALUE("load_sectors") + VALUE("store_sectors");
    }
    const double limit = time_for(trial, local);
    const double part = local / (local + global);
    if (!(limit > 0 && part > 0)) return;
    fault->share = fmin(part * memory_dependence(trial), limit);
    fault->message =
        SAY("Registers spill to local memory, which takes %.0f%% of the kernel's memory traffic.", 100 * part);
    fault->evidence = SAY("A launch moves %s sectors of local memory.", COUNT(local));
    if (launch && wt_or_zero(launch->registers) && wt_or_zero(launch->local_bytes))
        fault->evidence = SAY("%s A thread has %s registers and %s of local memory.", fault->evidence,
                              wt_format_count(launch->registers).text, wt_format_bytes(launch->local_bytes).text);
    blame(fault, heaviest_line(trial->code, local_sectors));
}

/* ---- Control ---- */

/* Threads that are missing from an instruction are put down to the last branch before it that often diverged. */
static const struct wt_profile_line *parting_line(const struct wt_profile_code *code) {
    const struct wt_profile_instruction *all = code->instructions.items;
    double *missing = calloc(code->lines.count + 1, sizeof *missing), most = 0, unclaimed = 0;
    uint64_t often = 1;
    for (size_t i = 0; i < code->instructions.count; i++)
        often = wt_max(often, wt_or_zero(all[i].counts.divergent_branches) / 16);
    const struct wt_profile_line *branch = NULL, *worst = NULL;
    for (size_t i = 0; missing && i < code->instructions.count; i++) {
        unclaimed += fmax(missing_threads(&all[i].counts), 0);
        if (!branch && wt_or_zero(all[i].counts.divergent_branches) >= often) branch = all[i].line;
        if (branch && (missing[branch - code->lines.items] += unclaimed) > most) {
            most = missing[branch - code->lines.items];
            worst = branch;
        }
        if (branch) unclaimed = 0;
        if (wt_or_zero(all[i].counts.divergent_branches) >= often) branch = all[i].line;
    }
    free(missing);
    return worst;
}

static void try_divergence(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_counts *counts = &trial->code->counts;
    const bool counted = counts->active_threads != WT_ABSENT;
    const double threads =
        counted ? wt_real(counts->active_threads) / executions(counts) : VALUE("threads_per_instruction");
    const bool parted = counted ? wt_or_zero(counts->divergent_branches) : VALUE("uniform_branch_percent") < 100;
    if (!parted || !(threads <= 0.75 * WARP_THREADS)) return;
    /* An SM has four schedulers, and most pipes take a warp every other cycle. */
    const double issuing = fmin(executions(counts) / wt_launch_cycles(trial->measurement) / 2, 1);
    const double load = isnan(VALUE("sm_throughput_percent")) && counted ? issuing : LOAD("sm_throughput_percent");
    fault->share = (1 - threads / WARP_THREADS) * load;
    fault->message = SAY("Threads of a warp diverge: an instruction runs with %.0f of 32, on average.", threads);
    fault->evidence =
        counted ? SAY("Branches part a warp %s times in a launch.", COUNT(wt_real(counts->divergent_branches)))
                : SAY("Its warp efficiency is %.0f%%.", VALUE("warp_efficiency_percent"));
    blame(fault, parting_line(trial->code));
}

/* How close the busiest unit is to its peak. */
static double busiest(const struct trial *trial) {
    return fmax(LOAD("sm_throughput_percent"),
                fmax(LOAD("memory_throughput_percent"), LOAD("dram_throughput_percent")));
}

static bool is_specialized(const struct trial *trial) {
    return LOAD("tensor_active_percent") >= TENSOR_KERNEL_LOAD || STALLED("gmma") + STALLED("warpgroup_arrive") > 0;
}

static void blame_barrier(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_profile_code *code = trial->code;
    const struct wt_profile_instruction *worst = NULL;
    double most = 0;
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct wt_profile_instruction *instruction = &code->instructions.items[i];
        const double samples = (double)instruction->stalls.samples * wt_stalls_share(&instruction->stalls, "barrier");
        if (samples <= most) continue;
        most = samples;
        worst = instruction;
    }
    if (worst) wt_place_barrier(trial->profile, trial->kernel, worst, &fault->place);
}

static void try_barriers(const struct trial *trial, struct wt_fault *fault) {
    const double waiting = STALLED("barrier");
    /* Without counters, nothing shows whether the other warps keep the SM busy meanwhile. */
    const bool counted = !isnan(VALUE("sm_throughput_percent"));
    if (trial->code->stalls.samples < MIN_SAMPLES || waiting < (counted ? 0.35 : 0.6) || is_specialized(trial)) return;
    fault->share = waiting * (counted ? 1 - busiest(trial) : 0.5);
    fault->message = SAY("Warps spend %.0f%% of their time waiting at a barrier.", 100 * waiting);
    fault->evidence = SAY("That is of %s samples.", wt_format_count(trial->code->stalls.samples).text);
    if (counted)
        fault->evidence = SAY("%s No unit is above %.0f%% of its peak.", fault->evidence, ceil(100 * busiest(trial)));
    blame_barrier(trial, fault);
}

/* ---- The whole GPU ---- */

/* Counters cannot show that a kernel multiplies matrices, only that it looks so: little but FMAs, on operands that it
 * keeps loading, and each byte of DRAM used many times. */
static void try_tensor_cores(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_roofline *line = &trial->measurement->roofline;
    const struct wt_arithmetic *kind = wt_arithmetic_named(line->type);
    if (!kind || !kind->fma || !(VALUE("tensor_active_percent") < 100 * TENSOR_KERNEL_LOAD) || line->intensity < 16)
        return;
    const double fmas = VALUE(kind->fma) / WARP_THREADS, part = fmas / VALUE("instructions");
    const double loads = VALUE("load_requests") + VALUE("shared_wavefronts");
    const double gain =
        wt_peak_per_s(trial->measurement, wt_arithmetic_named(kind->rival)) / line->peak_operations_per_s;
    if (!(part >= 0.25 && loads >= fmas / 32 && VALUE(kind->fma) >= 8 * (VALUE(kind->add) + VALUE(kind->mul)) &&
          gain >= 1.5))
        return;
    fault->share = (1 - 1 / gain) * fmin(2 * part, 1) * (1 - LOAD("dram_throughput_percent"));
    fault->message = SAY("What looks like a matrix product in %s leaves the tensor cores idle.", kind->type);
    fault->evidence =
        SAY("FMAs are %.0f%% of its instructions, at %.1f TFLOP/s. The tensor cores' peak is %.0f TFLOP/s.", 100 * part,
            line->operations_per_s * 1e-12, gain * line->peak_operations_per_s * 1e-12);
    blame(fault, heaviest_line(trial->code, executions));
    fault->for_callers = true;
    if (wt_kernel_is_of_a_library(trial->kernel))
        fault->remedy =
            "Allow TF32 (in PyTorch, torch.set_float32_matmul_precision(\"high\")) or use bfloat16, and keep "
            "the sizes multiples of 8.";
}

static void try_parallelism(const struct trial *trial, struct wt_fault *fault) {
    const struct wt_shape *launch = trial->measurement->launch;
    if (!launch) return;
    const double blocks = wt_real(launch->grid_x) * wt_real(launch->grid_y) * wt_real(launch->grid_z);
    const double sms = wt_real(trial->measurement->gpu.sm_count), occupancy = VALUE("occupancy_percent");
    const struct wt_occupancy *planned = &trial->measurement->occupancy;
    if (blocks <= sms / 2) {
        fault->share = fmin(1 - blocks / sms, 1 - busiest(trial));
        fault->message = SAY("There is too little parallelism: %s block%s for %s SMs.", COUNT(blocks),
                             blocks == 1 ? "" : "s", COUNT(sms));
        fault->for_callers = true;
        if (wt_kernel_is_of_a_library(trial->kernel))
            fault->remedy = "The library chooses the grid from the problem's shape. Change that shape, batch several "
                            "calls into one, or have a compiler fuse it (in PyTorch, torch.compile).";
    } else if (occupancy <= 25 && busiest(trial) > 0 && busiest(trial) < 0.4 && !is_specialized(trial)) {
        fault->share = (1 - busiest(trial)) / 2;
        fault->message = SAY("There is too little parallelism to hide latency: occupancy is %.0f%%.", occupancy);
        if (planned->known && planned->waves > 1 && planned->share <= 0.5)
            fault->remedy = wt_limiter_remedy(planned->limiter);
    } else {
        return;
    }
    if (busiest(trial) > 0) fault->evidence = SAY("No unit is above %.0f%% of its peak.", ceil(100 * busiest(trial)));
    blame(fault, wt_hottest_line(trial->code, NULL));
}

static const struct rule {
    const char *name, *title;
    void (*try)(const struct trial *trial, struct wt_fault *fault);
    const char *remedy; /* unless the rule has a better one */
} rules[WT_FAULT_RULES] = {
    {"uncoalesced_access", "uncoalesced access", try_uncoalesced,
     "Have neighbouring threads touch neighbouring addresses: swap the indices, use a structure of arrays, or "
     "transpose "
     "through shared memory."},
    {"bank_conflicts", "bank conflicts", try_bank_conflicts,
     "Spread a warp's addresses over the 32 banks: pad each row by one element, as in [32][33], or swizzle the index."},
    {"divergence", "divergence", try_divergence,
     "Branch on what a whole warp shares, sort the work so that a warp's threads agree, or turn the branches into "
     "arithmetic."},
    {"register_spills", "register spills", try_spills,
     "Allow it more registers (relax __launch_bounds__ or -maxrregcount) or keep fewer values live. An array that is "
     "indexed by a variable is in local memory too: unroll its loops, or move it to shared memory."},
    {"barrier_waits", "barrier waits", try_barriers,
     "Share the work before the barrier evenly among the warps, use smaller blocks, or use warp shuffles in its "
     "place."},
    {"idle_tensor_cores", "idle tensor cores", try_tensor_cores,
     "If it is a product or a convolution, call cuBLAS, cuDNN or CUTLASS, or use wmma or Triton's tl.dot, in half "
     "precision or TF32."},
    {"low_parallelism", "too little parallelism", try_parallelism,
     "Launch more blocks with less work each, batch several launches into one, or run other work beside it on another "
     "stream."},
};

static int compare_faults(const void *left, const void *right) {
    const struct wt_fault *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share) : strcmp(a->rule, b->rule);
}

void wt_faults_find(struct wt_profile *profile, const struct wt_profile_kernel *kernel,
                    const struct wt_profile_measurement *measurement, struct wt_faults *faults) {
    const struct trial trial = {profile, kernel, measurement, &measurement->code};
    /* It waits for other GPUs, and leaves most SMs to the program on purpose. */
    if (wt_kernel_communicates(kernel->name)) return;
    if (wt_launch_ns(measurement) < WT_SHORT_KERNEL_NS) return;
    const double headroom = 1 - wt_load_of(measurement, "tensor_active_percent");
    for (const struct rule *rule = rules; rule < rules + WT_COUNT(rules); rule++) {
        struct wt_fault fault = {rule->name, rule->title, .remedy = rule->remedy, .place.line = WT_ABSENT};
        rule->try(&trial, &fault);
        if (!(fault.share >= NOTABLE_SHARE && headroom > 2 * NOTABLE_SHARE)) continue;
        if (!fault.for_callers && wt_kernel_is_of_a_library(kernel)) continue;
        fault.share = fmin(fault.share, headroom);
        profile->store->failed |= !WT_PUSH(faults, fault);
    }
    WT_SORT(faults, compare_faults);
}
