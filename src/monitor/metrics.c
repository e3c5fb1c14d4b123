/* Prometheus metrics. Each is a row of the table below: a field of one of the subjects that a picture has. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/show.h"
#include "render/words.h"

enum { MAX_LABELS = 6 };

/* Labels whose value is empty are left out. */
struct labels {
    const char *pairs[MAX_LABELS][2];
    size_t count;
};

struct writing;
typedef void subjects(struct writing *to);

struct metric {
    subjects *each;
    const char *name; /* a counter's ends in _total */
    size_t offset;    /* of its uint64_t in the subject */
    int exponent;     /* of ten, which turns that into the base unit */
    const char *help;
};

struct writing {
    FILE *out;
    const struct wt_picture *picture;
    const struct metric *metric;
    bool introduced;
};

static struct labels with(struct labels labels, const char *name, const char *value) {
    labels.pairs[labels.count][0] = name;
    labels.pairs[labels.count][1] = value;
    labels.count += *value != '\0';
    return labels;
}

static void write_label(FILE *out, const char *name, const char *value) {
    char *clean = wt_text_clean(value);
    fprintf(out, "%s=\"", name);
    for (const char *c = clean; c && *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', out);
        fputc(*c, out);
    }
    fputc('"', out);
    free(clean);
}

/* Exactly, since a counter must not lose its small steps. */
static void write_value(FILE *out, uint64_t value, int exponent) {
    uint64_t scale = 1;
    for (int i = 0; i < abs(exponent); i++) scale *= 10;
    fprintf(out, " %" PRIu64, exponent < 0 ? value / scale : value * scale);
    uint64_t fraction = exponent < 0 ? value % scale : 0;
    for (; fraction && fraction % 10 == 0; fraction /= 10) exponent++;
    if (fraction) fprintf(out, ".%0*" PRIu64, -exponent, fraction);
    fputc('\n', out);
}

static void put(struct writing *to, struct labels labels, const void *subject) {
    const struct metric *metric = to->metric;
    const uint64_t value = *(const uint64_t *)((const char *)subject + metric->offset);
    if (value == WT_ABSENT) return;
    const char *suffix = strrchr(metric->name, '_');
    if (!to->introduced)
        fprintf(to->out, "# HELP warptape_%s %s.\n# TYPE warptape_%s %s\n", metric->name, metric->help, metric->name,
                suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
    to->introduced = true;
    fprintf(to->out, "warptape_%s", metric->name);
    for (size_t i = 0; i < labels.count; i++) {
        fputc(i ? ',' : '{', to->out);
        write_label(to->out, labels.pairs[i][0], labels.pairs[i][1]);
    }
    if (labels.count) fputc('}', to->out);
    write_value(to->out, value, metric->exponent);
}

static void put_number(struct writing *to, struct labels labels, uint64_t value) { put(to, labels, &value); }

/* ---- The subjects ---- */

static const struct labels none;

static void host(struct writing *to) { put(to, none, &to->picture->host); }
static void build(struct writing *to) { put_number(to, with(none, "version", WT_VERSION), 1); }
static void jobs_found(struct writing *to) { put_number(to, none, to->picture->jobs.found); }

static void jobs_omitted(struct writing *to) {
    put_number(to, none, to->picture->jobs.found - to->picture->jobs.pulses.count);
}

static void gpus_found(struct writing *to) {
    if (to->picture->gpus.searched) put_number(to, none, to->picture->gpus.count);
}

/* A GPU has no series until it has answered or failed to, since its UUID is not known before. */
static void for_gpus(struct writing *to, bool only_up,
                     void (*visit)(struct writing *to, struct labels labels, const struct wt_gpu_state *gpu)) {
    for (size_t i = 0; i < to->picture->gpus.count; i++) {
        const struct wt_gpu_state *gpu = &to->picture->gpus.items[i];
        const struct wt_figure index = wt_show_id(i);
        if (wt_gpu_is_up(gpu) || (gpu->trouble && !only_up))
            visit(to, with(with(none, "gpu", index.text), "uuid", gpu->description.uuid), gpu);
    }
}

/* Defines the subjects of that name, by what is to be done for each GPU. */
#define OF_GPUS(name, only_up)                                                                                         \
    static void name##_of(struct writing *to, struct labels labels, const struct wt_gpu_state *gpu);                   \
    static void name(struct writing *to) { for_gpus(to, only_up, name##_of); }                                         \
    static void name##_of(struct writing *to, struct labels labels, const struct wt_gpu_state *gpu)

OF_GPUS(info, false) {
    labels = with(with(labels, "name", gpu->description.name), "vendor", gpu->source->vendor);
    put_number(to, with(with(labels, "driver", gpu->description.driver), "bus", gpu->description.bus), 1);
}

OF_GPUS(up, false) { put_number(to, labels, wt_gpu_is_up(gpu)); }
OF_GPUS(readings, true) { put(to, labels, gpu); }

OF_GPUS(xids, false) {
    if (wt_gpu_has_xids(gpu)) put(to, labels, gpu);
}

OF_GPUS(events, false) {
    const size_t end = gpu->heard && !wt_gpu_has_xids(gpu) ? WT_GPU_EVENT_COUNT : WT_GPU_EVENT_FAULT;
    for (size_t i = WT_GPU_EVENT_LOST; i < end; i++)
        put_number(to, with(labels, "event", wt_gpu_event_words[i].key), gpu->events[i]);
}

OF_GPUS(throttles, true) {
    const uint64_t throttle = gpu->readings.sample.throttle;
    for (size_t i = 0; throttle != WT_ABSENT && i < WT_THROTTLE_CAUSES; i++)
        put_number(to, with(labels, "reason", wt_throttle_words[i].key), throttle >> i & 1);
}

OF_GPUS(processes, true) {
    for (size_t i = 0; i < gpu->readings.shown_processes; i++) {
        const struct wt_shown_process *process = &gpu->readings.processes[i];
        const struct wt_figure pid = wt_show_id(process->row.process_id);
        put(to, with(with(labels, "pid", pid.text), "command", process->command), &process->row);
    }
}

OF_GPUS(partitions, true) {
    for (size_t i = 0; i < gpu->readings.partition_count; i++) {
        const struct wt_gpu_partition *partition = &gpu->readings.partitions[i];
        const struct wt_figure instance = wt_show_id(partition->row.instance);
        const struct labels own = with(with(labels, "gpu_instance", instance.text), "mig_uuid", partition->uuid);
        put(to, with(own, "name", partition->name), &partition->row);
    }
}

static void for_jobs(struct writing *to,
                     void (*visit)(struct writing *to, struct labels labels, const struct wt_pulse *pulse)) {
    for (size_t i = 0; i < to->picture->jobs.pulses.count; i++) {
        const struct wt_pulse *pulse = &to->picture->jobs.pulses.items[i];
        const struct wt_figure rank = wt_show_id(pulse->rank), pid = wt_show_id(pulse->pid);
        char tape[20];
        snprintf(tape, sizeof tape, "%016" PRIx64, pulse->stream);
        const struct labels labels =
            with(with(none, "job_id", pulse->job), "rank", pulse->rank == WT_ABSENT ? "" : rank.text);
        visit(to, with(with(labels, "pid", pid.text), "tape", tape), pulse);
    }
}

static void put_job(struct writing *to, struct labels labels, const struct wt_pulse *pulse) { put(to, labels, pulse); }

static void put_steps(struct writing *to, struct labels labels, const struct wt_pulse *pulse) {
    for (size_t i = 0; i < WT_PULSE_STEPS; i++)
        if (pulse->steps[i].count) put(to, with(labels, "step", pulse->steps[i].name), &pulse->steps[i]);
}

static void put_kernels(struct writing *to, struct labels labels, const struct wt_pulse *pulse) {
    for (size_t i = 0; i < WT_PULSE_KERNELS; i++)
        if (pulse->top[i].launches) put(to, with(labels, "kernel", pulse->top[i].symbol), &pulse->top[i]);
}

static void jobs(struct writing *to) { for_jobs(to, put_job); }
static void steps(struct writing *to) { for_jobs(to, put_steps); }
static void kernels(struct writing *to) { for_jobs(to, put_kernels); }

/* ---- The metrics ---- */

enum { NANO = -9, MILLI = -3, PERCENT = -2, MEGA = 6 };

#define HOST(name, field) host, name, offsetof(struct wt_host_state, field)
#define GPU(each, name, field) each, "gpu_" name, offsetof(struct wt_gpu_state, field)
#define SAMPLE(name, field) GPU(readings, name, readings.sample.field)
#define HEALTH(name, field) GPU(readings, name, readings.health.field)
#define MIG(name, field) partitions, "gpu_mig_" name, offsetof(struct wt_gpu_instance, field)
#define JOB(name, field) jobs, "job_" name, offsetof(struct wt_pulse, field)
#define STEPS(name, field) steps, "job_" name, offsetof(struct wt_pulse_steps, field)

// clang-format off
static const struct metric metrics[] = {
    {build, "build_info", 0, 0, "The release of warptape"},
    {HOST("host_cpu_busy_seconds_total", sample.host_busy_ns), NANO, "Busy time, summed over the host's CPUs"},
    {HOST("host_cpu_seconds_total", sample.host_total_ns), NANO, "All time, summed over the host's CPUs"},
    {HOST("host_memory_available_bytes", sample.host_available_bytes), 0, "RAM that programs could still get"},
    {HOST("host_memory_total_bytes", memory_bytes), 0, "The host's RAM"},
    {HOST("monitor_cpu_seconds_total", sample.process_cpu_ns), NANO, "The monitor's own CPU time"},
    {HOST("monitor_resident_bytes", sample.process_rss_bytes), 0, "The monitor's own memory"},
    {HOST("monitor_tape_up", tape_up), 0, "Whether the monitor's tape can be written"},

    {gpus_found, "gpus", 0, 0, "GPUs that have been found, whatever their state"},
    {info, "gpu_info", 0, 0, "What the GPU is"},
    {up, "gpu_up", 0, 0, "Whether the GPU answers"},
    {events, "gpu_events_total", 0, 0, "Times that the GPU was lost, hung, came back or was added"},
    {GPU(xids, "xids_total", events[WT_GPU_EVENT_XID]), 0, "Xid errors since the monitor began"},
    {GPU(xids, "last_xid", last_xid), 0, "The number of the latest Xid error"},
    {SAMPLE("utilization_ratio", utilization_percent), PERCENT, "Share of time in which a kernel ran"},
    {SAMPLE("memory_utilization_ratio", memory_utilization_percent), PERCENT, "Share of time in which memory was busy"},
    {SAMPLE("memory_used_bytes", memory_used_bytes), 0, "Memory in use"},
    {GPU(readings, "memory_total_bytes", description.memory_bytes), 0, "All of the GPU's memory"},
    {SAMPLE("power_watts", power_mw), MILLI, "Power drawn"},
    {SAMPLE("power_limit_watts", power_limit_mw), MILLI, "The power limit in force"},
    {HEALTH("energy_joules_total", energy_mj), MILLI, "Energy used since the driver was loaded"},
    {SAMPLE("temperature_celsius", temperature_c), 0, "The GPU's temperature"},
    {HEALTH("memory_temperature_celsius", memory_temperature_c), 0, "The memory's temperature"},
    {HEALTH("junction_temperature_celsius", junction_temperature_c), 0, "The temperature of the hottest spot"},
    {SAMPLE("sm_clock_hertz", sm_clock_mhz), MEGA, "The SMs' clock"},
    {SAMPLE("memory_clock_hertz", memory_clock_mhz), MEGA, "The memory's clock"},
    {HEALTH("fan_ratio", fan_percent), PERCENT, "Share of the fan's top speed"},
    {HEALTH("voltage_volts", voltage_mv), MILLI, "The core's voltage"},
    {throttles, "gpu_throttled", 0, 0, "Whether the clocks are held down for this reason"},
    {SAMPLE("sm_activity_ratio", sm_activity_percent), PERCENT, "Share of the SMs that were busy"},
    {SAMPLE("sm_occupancy_ratio", sm_occupancy_percent), PERCENT, "Share of the possible warps that were resident"},
    {SAMPLE("tensor_activity_ratio", tensor_activity_percent), PERCENT, "Share of time in which tensor cores worked"},
    {SAMPLE("dram_activity_ratio", dram_activity_percent), PERCENT, "Share of the memory's bandwidth that was used"},
    {SAMPLE("pcie_transmit_bytes_per_second", pcie_tx_bytes_per_s), 0, "PCIe traffic from the GPU"},
    {SAMPLE("pcie_receive_bytes_per_second", pcie_rx_bytes_per_s), 0, "PCIe traffic to the GPU"},
    {HEALTH("pcie_generation", pcie_generation), 0, "The PCIe link's present generation"},
    {HEALTH("pcie_lanes", pcie_width), 0, "The PCIe link's present width"},
    {HEALTH("pcie_replays_total", pcie_replays), 0, "PCIe packets that had to be sent again"},
    {SAMPLE("nvlink_transmit_bytes_per_second", nvlink_tx_bytes_per_s), 0, "NVLink traffic from the GPU"},
    {SAMPLE("nvlink_receive_bytes_per_second", nvlink_rx_bytes_per_s), 0, "NVLink traffic to the GPU"},
    {HEALTH("nvlinks_up", nvlinks_up), 0, "NVLinks that are active"},
    {HEALTH("nvlink_errors_total", nvlink_errors), 0, "Replays, recoveries and bad packets on all NVLinks"},
    {HEALTH("ecc_corrected_errors_total", ecc_corrected), 0, "Memory errors that ECC corrected"},
    {HEALTH("ecc_uncorrected_errors_total", ecc_uncorrected), 0, "Memory errors that ECC could not correct"},
    {HEALTH("remap_pending", remap_pending), 0, "Whether rows of memory wait for a reset to be replaced"},
    {HEALTH("remap_failed", remap_failed), 0, "Whether a row of memory could not be replaced"},
    {GPU(readings, "processes", readings.process_count), 0, "Processes that have the GPU open"},
    {processes, "gpu_process_memory_bytes", offsetof(struct wt_gpu_process, memory_bytes), 0, "A process's GPU memory"},
    {HEALTH("mig_enabled", mig_enabled), 0, "Whether the GPU is in MIG mode"},
    {MIG("memory_used_bytes", memory_used_bytes), 0, "A MIG device's memory in use"},
    {MIG("memory_total_bytes", memory_bytes), 0, "All of a MIG device's memory"},
    {MIG("sm_activity_ratio", sm_activity_percent), PERCENT, "Share of a GPU instance's SMs that were busy"},
    {MIG("sm_occupancy_ratio", sm_occupancy_percent), PERCENT, "Share of a GPU instance's warps that were resident"},
    {MIG("tensor_activity_ratio", tensor_activity_percent), PERCENT, "Share of time in which its tensor cores worked"},
    {MIG("dram_activity_ratio", dram_activity_percent), PERCENT, "Share of its memory's bandwidth that was used"},

    {jobs_found, "jobs", 0, 0, "Watched processes on the host"},
    {jobs_omitted, "jobs_omitted", 0, 0, "Watched processes that have no series, as they are beyond --max-jobs"},
    {JOB("launches_total", launches), 0, "Launches of kernels and graphs"},
    {JOB("kernels_total", kernels), 0, "Kernels launched, those in graphs included"},
    {JOB("launches_per_second", launches_per_ks), MILLI, "The launch rate of the last few seconds"},
    {STEPS("steps_total", count), 0, "Steps that have ended"},
    {STEPS("step_seconds_total", total_ns), NANO, "The time of those steps"},
    {STEPS("last_step_seconds", last_ns), NANO, "The time of the latest step"},
    {JOB("stalled_seconds", stalled_ns), NANO, "How long the present stall has lasted"},
    {JOB("stalls_total", stalls), 0, "Times that work was stuck"},
    {JOB("faulted", faulted), 0, "Whether a device has faulted"},
    {JOB("paused", paused), 0, "Whether watching is paused, so that nothing is counted"},
    {JOB("lost_records_total", lost), 0, "Records that the ring had no room for"},
    {kernels, "job_kernel_launches_total", offsetof(struct wt_pulse_kernel, launches), 0, "Of the most launched kernels"},
};
// clang-format on

void wt_show_metrics(FILE *out, const struct wt_picture *picture) {
    for (size_t i = 0; i < WT_COUNT(metrics); i++) metrics[i].each(&(struct writing){out, picture, &metrics[i], false});
}
