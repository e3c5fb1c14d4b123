/* Samples of the GPUs and of the host. */
#include "analysis/pass.h"
#include "base/clock.h"

/* The system counts CPU time in ticks of 10 ms, so a share of less than this would be chance. */
#define MIN_CPU_PERIOD_NS (100 * WT_MS)

struct gauge {
    uint64_t count, sum, min, max;
};

struct gpu {
    struct gauge gauges[WT_GAUGE_COUNT];
    uint64_t samples, throttle_samples, throttled_samples, throttled_by[WT_THROTTLE_CAUSES];
};

/* The host's counters are running totals, so two samples give a rate. */
struct host {
    bool sampled;
    struct wt_host_sample first, last;
};

struct telemetry {
    WT_ARRAY(struct gpu) gpus;
    WT_ARRAY(struct host) streams;
};

static void add_gpu_sample(struct gpu *gpu, const struct wt_gpu_sample *row) {
    gpu->samples++;
    for (int i = 0; i < WT_GAUGE_COUNT; i++) {
        struct gauge *gauge = &gpu->gauges[i];
        const uint64_t value = wt_gauge_of(row, i);
        if (value == WT_ABSENT) continue;
        gauge->min = gauge->count++ ? wt_min(gauge->min, value) : value;
        gauge->max = wt_max(gauge->max, value);
        wt_sum(&gauge->sum, value);
    }
    if (row->throttle == WT_ABSENT) return;
    gpu->throttle_samples++;
    gpu->throttled_samples += row->throttle != 0;
    for (int cause = 0; cause < WT_THROTTLE_CAUSES; cause++) gpu->throttled_by[cause] += row->throttle >> cause & 1;
}

static void add_host_sample(struct host *host, struct wt_report_process *process, const struct wt_host_sample *row) {
    if (!host->sampled || row->time_ns < host->first.time_ns) host->first = *row;
    /* A sample taken after the process has gone would hide all that it used. */
    if (!host->sampled || (row->time_ns >= host->last.time_ns &&
                           (row->process_cpu_ns != WT_ABSENT || host->last.process_cpu_ns == WT_ABSENT)))
        host->last = *row;
    host->sampled = true;
    wt_keep_max(&process->peak_rss_bytes, row->process_rss_bytes);
    process->host_min_available_bytes = wt_min(process->host_min_available_bytes, row->host_available_bytes);
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct telemetry *telemetry = state;
    struct wt_report_process *process = pass->sources[batch->stream].process;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->kind == WT_KIND_GPU_SAMPLE) {
            const struct wt_gpu_sample *row = (const struct wt_gpu_sample *)batch->rows + i;
            const size_t gpu = wt_pass_gpu(pass, batch->stream, row->device);
            if (!WT_COVER(&telemetry->gpus, gpu)) return false;
            add_gpu_sample(&telemetry->gpus.items[gpu], row);
            /* Outside windows, nothing else shows which GPUs a process works on. */
            pass->report->devices.items[gpu].used |= process && process->watched && gpu != WT_UNKNOWN_GPU;
        } else if (process) {
            if (!WT_COVER(&telemetry->streams, batch->stream)) return false;
            add_host_sample(&telemetry->streams.items[batch->stream], process,
                            (const struct wt_host_sample *)batch->rows + i);
        }
    }
    return true;
}

static struct wt_report_telemetry result_of(const struct gpu *gpu) {
    struct wt_report_telemetry result = {.samples = gpu->samples};
    for (int i = 0; i < WT_GAUGE_COUNT; i++) {
        const struct gauge *gauge = &gpu->gauges[i];
        result.gauges[i] = gauge->count
                               ? (struct wt_report_gauge){gauge->min, wt_ratio(gauge->sum, gauge->count, 1), gauge->max}
                               : (struct wt_report_gauge){WT_ABSENT, WT_ABSENT, WT_ABSENT};
    }
    result.throttled_samples = gpu->throttle_samples ? gpu->throttled_samples : WT_ABSENT;
    for (int cause = 0; cause < WT_THROTTLE_CAUSES; cause++)
        result.throttled_by[cause] = gpu->throttle_samples ? gpu->throttled_by[cause] : WT_ABSENT;
    return result;
}

static uint64_t growth(uint64_t first, uint64_t last) {
    return first <= last && last != WT_ABSENT ? last - first : WT_ABSENT;
}

static bool finish(struct wt_pass *pass, void *state) {
    struct telemetry *telemetry = state;
    if (!WT_COVER(&telemetry->gpus, pass->report->devices.count - 1)) return false;
    for (size_t gpu = 0; gpu < telemetry->gpus.count; gpu++)
        pass->report->devices.items[gpu].telemetry = result_of(&telemetry->gpus.items[gpu]);
    for (size_t i = 0; i < telemetry->streams.count; i++) {
        if (!telemetry->streams.items[i].sampled) continue;
        const struct wt_host_sample *first = &telemetry->streams.items[i].first,
                                    *last = &telemetry->streams.items[i].last;
        struct wt_report_process *process = pass->sources[i].process;
        const uint64_t period_ns = growth(first->time_ns, last->time_ns);
        if (period_ns < MIN_CPU_PERIOD_NS) continue;
        process->cpu_percent = wt_ratio(growth(first->process_cpu_ns, last->process_cpu_ns), period_ns, 100);
        process->host_cpu_percent = wt_ratio(growth(first->host_busy_ns, last->host_busy_ns),
                                             growth(first->host_total_ns, last->host_total_ns), 100);
    }
    return true;
}

static void deinit(void *state) {
    struct telemetry *telemetry = state;
    free(telemetry->gpus.items);
    free(telemetry->streams.items);
}

const struct wt_part wt_part_telemetry = {
    .kinds = WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_HOST_SAMPLE),
    .state_bytes = sizeof(struct telemetry),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
