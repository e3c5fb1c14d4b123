/* The rule about throttling, and the part of the pass that sums the samples for it. */
#include <inttypes.h>

#include "analysis/findings_inquiry.h"

enum { MIN_THROTTLED_SAMPLES = 3, NOTABLE_SLOWDOWN_PERCENT = 5 };

/* In the order of enum wt_throttle. Its other causes are settings that somebody chose. */
static const struct {
    const char *cause, *remedy;
} throttles[] = {
    {"the power cap", "Raise the power limit (nvidia-smi -pl) if it is below the board's. At the board's own limit, "
                      "this is the price of a full load."},
    {"heat", "Check the GPU's cooling and the temperature of the air that reaches it."},
    {"a hardware slowdown", "Check the power supply and the cooling; nvidia-smi -q -d PERFORMANCE says more."},
};

struct wt_clock_tally {
    uint64_t samples, throttled, by_cause[WT_THROTTLE_CAUSES], top_mhz;
    double load, throttled_load, throttled_mhz; /* the last is weighted by load */
};

static bool take(struct wt_pass *pass, void *state WT_UNUSED, const struct wt_batch *batch) {
    for (const struct wt_gpu_sample *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->throttle == WT_ABSENT || row->sm_clock_mhz == WT_ABSENT || !wt_or_zero(row->utilization_percent))
            continue;
        const size_t gpu = wt_pass_gpu(pass, batch->stream, row->device);
        if (!WT_COVER(&pass->clocks, gpu)) return false;
        struct wt_clock_tally *tally = &pass->clocks.items[gpu];
        const double load = (double)row->utilization_percent;
        tally->samples++;
        tally->load += load;
        tally->top_mhz = wt_max(tally->top_mhz, row->sm_clock_mhz);
        if (!(row->throttle % (1 << WT_COUNT(throttles)))) continue;
        tally->throttled++;
        tally->throttled_load += load;
        tally->throttled_mhz += load * (double)row->sm_clock_mhz;
        for (size_t cause = 0; cause < WT_COUNT(throttles); cause++)
            tally->by_cause[cause] += row->throttle >> cause & 1;
    }
    return true;
}

static bool finish(struct wt_pass *pass WT_UNUSED, void *state WT_UNUSED) { return true; }

const struct wt_part wt_part_clocks = {WT_KIND_BIT(WT_KIND_GPU_SAMPLE), .state_bytes = 1, .take = take,
                                       .finish = finish};

/* The GPUs that one cause slows. */
struct slowed {
    uint64_t gpus, at_stake_ns;
    double worst_loss;
    size_t worst;
};

static uint64_t top_mhz(const struct wt_inquiry *inquiry, size_t gpu) {
    const uint64_t rated_khz = wt_or_zero(inquiry->pass->report->devices.items[gpu].properties.clock_khz);
    return wt_max(inquiry->pass->clocks.items[gpu].top_mhz, rated_khz / 1000);
}

/* The share of its speed under load that the GPU lost. */
static double loss_of(const struct wt_inquiry *inquiry, size_t gpu) {
    const struct wt_clock_tally *tally = &inquiry->pass->clocks.items[gpu];
    if (tally->throttled < MIN_THROTTLED_SAMPLES || !top_mhz(inquiry, gpu)) return 0;
    return (tally->throttled_load - tally->throttled_mhz / (double)top_mhz(inquiry, gpu)) / tally->load;
}

static size_t cause_of(const struct wt_clock_tally *tally) {
    size_t cause = 0;
    for (size_t i = 1; i < WT_COUNT(throttles); i++)
        if (tally->by_cause[i] > tally->by_cause[cause]) cause = i;
    return cause;
}

/* The time after warm-up in which that GPU, or any for SIZE_MAX, ran more than communication. */
static uint64_t working_ns(const struct wt_inquiry *inquiry, size_t gpu) {
    uint64_t ns = 0;
    for (size_t i = 0; i < inquiry->subject_count; i++)
        for (size_t j = 0; j < inquiry->subjects[i].lanes.count; j++) {
            const struct wt_lane *lane = &inquiry->subjects[i].lanes.items[j];
            if (gpu == SIZE_MAX || lane->gpu == gpu) wt_sum(&ns, wt_lane_working_ns(lane));
        }
    return ns;
}

static void describe_throttling(struct wt_inquiry *inquiry, size_t cause, const struct slowed *slowed) {
    const struct wt_report *report = inquiry->pass->report;
    const struct wt_clock_tally *tally = &inquiry->pass->clocks.items[slowed->worst];
    const uint64_t all_ns = working_ns(inquiry, SIZE_MAX);
    /* A watched job's samples are of all its time, and its busy time only that of the windows. */
    const uint64_t at_stake_ns = report->watch.present ? WT_ABSENT
                                                       : wt_ratio(all_ns - wt_min(all_ns, inquiry->kernel_stake_ns),
                                                                  all_ns, (double)slowed->at_stake_ns);
    /* One slow GPU holds up all, so its loss is measured against its own time. */
    if (at_stake_ns != WT_ABSENT &&
        !wt_matters(inquiry, wt_product(at_stake_ns / slowed->gpus, wt_max(inquiry->pass->clocks.count - 1, 1))))
        return;
    struct wt_report_finding *finding =
        slowed->gpus == 1 ? wt_finding_add(inquiry, at_stake_ns, "The GPU is throttled by %s.", throttles[cause].cause)
                          : wt_finding_add(inquiry, at_stake_ns, "%s GPUs are throttled by %s.",
                                           WT_NUMBER(slowed->gpus), throttles[cause].cause);
    if (!finding) return;
    finding->remedy = throttles[cause].remedy;
    finding->device = report->devices.items[slowed->worst].number;
    wt_finding_note(inquiry, finding,
                    "In %s of %s samples under load %s ran at %.0f MHz on average, of a possible %" PRIu64 ".",
                    WT_NUMBER(tally->throttled), WT_NUMBER(tally->samples), slowed->gpus == 1 ? "it" : "the worst",
                    tally->throttled_mhz / tally->throttled_load, top_mhz(inquiry, slowed->worst));
}

void wt_judge_throttling(struct wt_inquiry *inquiry) {
    struct slowed by_cause[WT_COUNT(throttles)] = {0};
    for (size_t gpu = 0; gpu < inquiry->pass->clocks.count; gpu++) {
        const double loss = loss_of(inquiry, gpu);
        if (loss * 100 < NOTABLE_SLOWDOWN_PERCENT || !inquiry->pass->report->devices.items[gpu].used) continue;
        struct slowed *slowed = &by_cause[cause_of(&inquiry->pass->clocks.items[gpu])];
        slowed->gpus++;
        wt_sum(&slowed->at_stake_ns, (uint64_t)(loss * (double)working_ns(inquiry, gpu)));
        if (loss <= slowed->worst_loss) continue;
        slowed->worst_loss = loss;
        slowed->worst = gpu;
    }
    for (size_t cause = 0; cause < WT_COUNT(throttles); cause++)
        if (by_cause[cause].gpus) describe_throttling(inquiry, cause, &by_cause[cause]);
}
