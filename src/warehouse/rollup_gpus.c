/* A rollup's telemetry, and the processes that a monitor saw on each GPU.
 *
 * A sample stands for the time since the one before. Utilization is the share of that in which any kernel ran, so the
 * rest is idle. Where profiling held the job up in that time, it says nothing about the job.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/pass.h"
#include "warehouse/draft.h"

#define AT(column) (offsetof(struct wt_gpu_sample, column) / sizeof(uint64_t))

static const struct {
    enum wt_field field;
    bool peak; /* or else the mean */
    size_t column;
} gauges[] = {
    {WT_TELEMETRY_MEMORY_BYTES, true, AT(memory_used_bytes)},
    {WT_TELEMETRY_POWER_MW, false, AT(power_mw)},
    {WT_TELEMETRY_TEMPERATURE_C, true, AT(temperature_c)},
    {WT_TELEMETRY_SM_CLOCK_MHZ, false, AT(sm_clock_mhz)},
    {WT_TELEMETRY_SM_ACTIVITY, false, AT(sm_activity_percent)},
    {WT_TELEMETRY_TENSOR_ACTIVITY, false, AT(tensor_activity_percent)},
    {WT_TELEMETRY_DRAM_ACTIVITY, false, AT(dram_activity_percent)},
};

enum { MAX_GPUS = 1024, MAX_PROCESSES = 4096 };

struct usage {
    uint64_t sampled_ns, idle_ns;
};

struct gpu {
    uint64_t samples, latest_ns, throttled_ns;
    struct usage usage;
    struct {
        uint64_t count, sum, max;
    } gauges[WT_COUNT(gauges)];
};

struct process {
    struct wt_gpu_process first;
    uint64_t last_ns;
    struct usage usage;
};

struct tally {
    uint64_t from_ns, to_ns;
    struct wt_periods holds;
    uint64_t held_ns;
    WT_ARRAY(struct gpu) gpus; /* by ordinal */
    WT_ARRAY(struct process) processes;
    struct wt_map places; /* of processes */
};

static struct wt_error *take_processes(void *context, const struct wt_batch *batch) {
    struct tally *tally = context;
    for (const struct wt_gpu_process *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->time_ns >= tally->to_ns || row->time_ns + WT_MAX_SAMPLE_GAP_NS < tally->from_ns) continue;
        const uint64_t key = wt_pair_key(row->device, row->process_id), place = wt_map_get(&tally->places, key);
        if (place != WT_ABSENT)
            wt_keep_max(&tally->processes.items[place].last_ns, row->time_ns);
        else if (tally->processes.count < MAX_PROCESSES &&
                 !(wt_map_put(&tally->places, key, tally->processes.count) &&
                   WT_PUSH(&tally->processes, (struct process){*row, row->time_ns, {0, 0}})))
            return wt_error_no_memory();
    }
    return NULL;
}

static void use(struct usage *usage, uint64_t from_ns, uint64_t to_ns, uint64_t utilization_percent) {
    if (from_ns >= to_ns || utilization_percent > 100) return;
    usage->sampled_ns += to_ns - from_ns;
    usage->idle_ns += (to_ns - from_ns) * (100 - utilization_percent) / 100;
}

static void add_interval(struct tally *tally, struct gpu *gpu, const struct wt_gpu_sample *row) {
    if (wt_periods_within(&tally->holds, gpu->latest_ns, row->time_ns)) {
        tally->held_ns += row->time_ns - gpu->latest_ns;
        return;
    }
    use(&gpu->usage, gpu->latest_ns, row->time_ns, row->utilization_percent);
    if (row->throttle != WT_ABSENT) wt_sum(&gpu->throttled_ns, row->throttle ? row->time_ns - gpu->latest_ns : 0);
    for (size_t i = 0; i < tally->processes.count; i++) {
        struct process *process = &tally->processes.items[i];
        if (process->first.device == row->device)
            use(&process->usage, wt_max(gpu->latest_ns, process->first.time_ns), wt_min(row->time_ns, process->last_ns),
                row->utilization_percent);
    }
}

static void add_sample(struct tally *tally, struct gpu *gpu, const struct wt_gpu_sample *row) {
    if (!gpu->samples++) gpu->throttled_ns = WT_ABSENT;
    if (gpu->latest_ns && row->time_ns - gpu->latest_ns <= WT_MAX_SAMPLE_GAP_NS) add_interval(tally, gpu, row);
    for (size_t i = 0; i < WT_COUNT(gauges); i++) {
        const uint64_t value = ((const uint64_t *)row)[gauges[i].column];
        gpu->gauges[i].count += value != WT_ABSENT;
        wt_sum(&gpu->gauges[i].sum, value);
        wt_keep_max(&gpu->gauges[i].max, value);
    }
}

static struct wt_error *take_samples(void *context, const struct wt_batch *batch) {
    struct tally *tally = context;
    for (const struct wt_gpu_sample *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->time_ns >= tally->to_ns || row->device >= MAX_GPUS) continue;
        if (!WT_COVER(&tally->gpus, row->device)) return wt_error_no_memory();
        struct gpu *gpu = &tally->gpus.items[row->device];
        if (row->time_ns >= tally->from_ns) add_sample(tally, gpu, row);
        gpu->latest_ns = wt_max(gpu->latest_ns, row->time_ns);
    }
    return NULL;
}

static struct wt_device device_of(const struct wt_draft *draft, uint64_t ordinal) {
    for (size_t i = draft->stream->devices.count; i-- > 0;)
        if (draft->stream->devices.items[i].device == ordinal) return draft->stream->devices.items[i];
    return (struct wt_device){.device = ordinal};
}

static void add_uuid(struct wt_draft *draft, enum wt_field field, uint64_t ordinal) {
    const char *uuid = wt_optional_text(wt_tape_dictionary(draft->tape), device_of(draft, ordinal).uuid);
    const char *host = wt_tape_label(draft->tape, draft->stream, "host");
    char place[128];
    snprintf(place, sizeof place, "%.100s/%" PRIu64, host ? host : "", ordinal);
    wt_draft_text(draft, field, uuid ? uuid : place);
}

static void add_gpu(struct wt_draft *draft, const struct gpu *gpu, uint64_t ordinal) {
    const bool sampled = gpu->usage.sampled_ns;
    add_uuid(draft, WT_TELEMETRY_UUID, ordinal);
    wt_draft_text(draft, WT_TELEMETRY_MODEL,
                  wt_optional_text(wt_tape_dictionary(draft->tape), device_of(draft, ordinal).name));
    wt_draft_number(draft, WT_TELEMETRY_SAMPLES, gpu->samples);
    wt_draft_number(draft, WT_TELEMETRY_SAMPLED_NS, sampled ? gpu->usage.sampled_ns : WT_ABSENT);
    wt_draft_number(draft, WT_TELEMETRY_IDLE_NS, sampled ? gpu->usage.idle_ns : WT_ABSENT);
    wt_draft_number(draft, WT_TELEMETRY_THROTTLED_NS, gpu->throttled_ns);
    for (size_t i = 0; i < WT_COUNT(gauges); i++) {
        const uint64_t mean = wt_ratio(gpu->gauges[i].sum, gpu->gauges[i].count, 1);
        wt_draft_number(draft, gauges[i].field, gauges[i].peak && mean != WT_ABSENT ? gpu->gauges[i].max : mean);
    }
    draft->samples += gpu->samples;
    if (sampled) wt_sum(&draft->sampled_ns, gpu->usage.sampled_ns);
}

static void add_process(struct wt_draft *draft, const struct process *process) {
    wt_draft_text(draft, WT_PROCESSES_NAME, wt_optional_text(wt_tape_dictionary(draft->tape), process->first.command));
    wt_draft_number(draft, WT_PROCESSES_PID, process->first.process_id);
    add_uuid(draft, WT_PROCESSES_UUID, process->first.device);
    wt_draft_number(draft, WT_PROCESSES_SAMPLED_NS, process->usage.sampled_ns);
    wt_draft_number(draft, WT_PROCESSES_IDLE_NS, process->usage.idle_ns);
}

static bool list_holds(struct wt_draft *draft, struct tally *tally, uint64_t from_ns) {
    for (size_t i = 0; i < draft->stream->holds.count; i++) {
        const struct wt_hold *hold = &draft->stream->holds.items[i];
        const uint64_t end_ns = hold->start_ns + hold->duration_ns;
        if (hold->start_ns >= tally->to_ns || end_ns <= from_ns) continue;
        if (!wt_periods_add(&tally->holds, hold->start_ns, end_ns)) return false;
        draft->holds++;
    }
    wt_periods_merge(&tally->holds);
    return true;
}

struct wt_error *wt_draft_gpus(struct wt_draft *draft) {
    struct tally tally = {.from_ns = draft->period_ns, .to_ns = draft->period_ns + WT_PERIOD_NS};
    struct wt_scan scan = {.kinds = WT_KIND_BIT(WT_KIND_GPU_PROCESS),
                           .from_ns = tally.from_ns - wt_min(tally.from_ns, WT_MAX_SAMPLE_GAP_NS),
                           .to_ns = tally.to_ns,
                           .visit = take_processes,
                           .context = &tally};
    struct wt_error *error =
        list_holds(draft, &tally, scan.from_ns) ? wt_tape_scan(draft->tape, &scan) : wt_error_no_memory();
    scan.kinds = WT_KIND_BIT(WT_KIND_GPU_SAMPLE);
    scan.visit = take_samples;
    if (!error) error = wt_tape_scan(draft->tape, &scan);
    for (size_t i = 0; i < tally.gpus.count; i++)
        if (tally.gpus.items[i].samples) add_gpu(draft, &tally.gpus.items[i], i);
    for (size_t i = 0; i < tally.processes.count; i++)
        if (tally.processes.items[i].usage.sampled_ns) add_process(draft, &tally.processes.items[i]);
    draft->held_ns = tally.held_ns;
    free(tally.holds.items);
    free(tally.gpus.items);
    free(tally.processes.items);
    wt_map_deinit(&tally.places);
    return error;
}
