#include "monitor/probe.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/sums.h"

#define COLUMN(field) (offsetof(struct wt_gpu_sample, field) / sizeof(uint64_t))
/* Activity takes more than 100 ms to measure. */
#define ACTIVITY_NS (150 * WT_MS)
enum { MAX_PROCESSES = 256 };

/* The CPU time that a reading may take for each sample, of all GPUs together, and the bounds of its period. A core has
 * 5 ms in the 0.5% of a second that the whole monitor keeps to. */
static const struct budget {
    uint64_t cpu_ns, least, most;
} health_budget = {1000 * WT_US, 10, 60}, links_budget = {500 * WT_US, 10, 600}, users_budget = {500 * WT_US, 1, 30};

static uint64_t cpu_ns(void) { return wt_clock_ns(CLOCK_THREAD_CPUTIME_ID); }

static void rest(const struct wt_probe *probe, struct wt_pace *pace, const struct budget *budget, uint64_t cost_ns) {
    pace->period = wt_min(wt_max(cost_ns / budget->cpu_ns + 1, budget->least), budget->most);
    pace->next = probe->samples + pace->period;
}

static void read_health(struct wt_probe *probe, size_t gpu_count, struct wt_gpu_sample *sample,
                        struct wt_builder *rows) {
    struct wt_gpu_health health, *latest = &probe->readings.health;
    wt_gpu_row_init(WT_KIND_GPU_HEALTH, &health, probe->device);
    uint64_t start_ns = cpu_ns();
    probe->source->health(probe->gpu, &health, sample);
    rest(probe, &probe->health, &health_budget, (cpu_ns() - start_ns) * gpu_count);
    const bool with_links = probe->source->links && probe->samples >= probe->links.next;
    if (with_links) {
        start_ns = cpu_ns();
        probe->source->links(probe->gpu, &health);
        rest(probe, &probe->links, &links_budget, (cpu_ns() - start_ns) * gpu_count);
    }
    wt_builder_add(rows, WT_KIND_GPU_HEALTH, &health);
    if (probe->source->links && !with_links) {
        health.nvlinks_up = latest->nvlinks_up;
        health.nvlink_errors = latest->nvlink_errors;
    }
    *latest = health;
}

static int compare_memory(const void *left, const void *right) {
    const struct wt_gpu_process *a = left, *b = right;
    const int order = wt_descending(a->memory_bytes, b->memory_bytes);
    return order ? order : wt_ascending(a->process_id, b->process_id);
}

/* Unlike its command line, a process's name is read without a lock that its threads need. */
static struct wt_shown_process name_process(const struct wt_gpu_process *row) {
    struct wt_shown_process process = {.row = *row};
    char path[PATH_MAX];
    wt_path(path, "/proc/%" PRIu64 "/comm", row->process_id);
    if (wt_read_file(path, process.command, sizeof process.command) < 0) *process.command = '\0';
    process.command[strcspn(process.command, "\n")] = '\0';
    return process;
}

static void read_processes(struct wt_probe *probe, uint64_t time_ns, struct wt_builder *rows) {
    struct wt_gpu_readings *readings = &probe->readings;
    struct wt_gpu_process found[MAX_PROCESSES];
    size_t count = MAX_PROCESSES;
    wt_gpu_row_init(WT_KIND_GPU_PROCESS, found, probe->device);
    found->time_ns = time_ns;
    for (size_t i = 1; i < MAX_PROCESSES; i++) found[i] = *found;
    const bool known = probe->source->processes && probe->source->processes(probe->gpu, found, &count);
    readings->process_count = known ? count : WT_ABSENT;
    readings->shown_processes = 0;
    if (!known) return;
    qsort(found, count, sizeof *found, compare_memory);
    for (size_t i = 0; i < count; i++) {
        const struct wt_shown_process process = name_process(&found[i]);
        if (i < WT_SHOWN_PROCESSES) readings->processes[readings->shown_processes++] = process;
        found[i].command = wt_dictionary_add_string(&rows->dictionary, process.command);
        wt_builder_add(rows, WT_KIND_GPU_PROCESS, &found[i]);
    }
}

static void read_partitions(struct wt_probe *probe, uint64_t time_ns, struct wt_builder *rows) {
    struct wt_gpu_readings *readings = &probe->readings;
    size_t count = WT_MAX_PARTITIONS;
    readings->partition_count = 0;
    if (readings->health.mig_enabled != 1 || !probe->source->partitions) return;
    memset(readings->partitions, 0, sizeof readings->partitions);
    for (size_t i = 0; i < count; i++)
        wt_gpu_row_init(WT_KIND_GPU_INSTANCE, &readings->partitions[i].row, probe->device);
    if (probe->source->partitions(probe->gpu, readings->partitions, &count)) readings->partition_count = count;
    for (size_t i = 0; i < readings->partition_count; i++) {
        struct wt_gpu_instance row = readings->partitions[i].row;
        row.time_ns = time_ns;
        row.name = wt_dictionary_add_string(&rows->dictionary, readings->partitions[i].name);
        row.uuid = wt_dictionary_add_string(&rows->dictionary, readings->partitions[i].uuid);
        wt_builder_add(rows, WT_KIND_GPU_INSTANCE, &row);
    }
}

static void read_users(struct wt_probe *probe, size_t gpu_count, uint64_t time_ns, struct wt_builder *rows) {
    const uint64_t start_ns = cpu_ns();
    read_processes(probe, time_ns, rows);
    read_partitions(probe, time_ns, rows);
    rest(probe, &probe->users, &users_budget, (cpu_ns() - start_ns) * gpu_count);
    probe->users_ns = wt_monotonic_ns();
}

/* Activity and traffic are not in every sample. Each is shown until its next reading is overdue. */
static void show_sample(struct wt_probe *probe, const struct wt_gpu_sample *sample) {
    const uint64_t *values = (const uint64_t *)sample, now_ns = wt_monotonic_ns();
    uint64_t *shown = (uint64_t *)&probe->readings.sample;
    for (size_t i = 0; i < sizeof *sample / sizeof *values; i++) {
        const uint64_t period = i >= COLUMN(pcie_tx_bytes_per_s) ? wt_max(probe->health.period, 1) : 1;
        const bool stands =
            i >= COLUMN(sm_activity_percent) && probe->read_ns[i] &&
            (now_ns - probe->read_ns[i]) / 2 < wt_max(wt_product(period, probe->interval_ns), ACTIVITY_NS);
        if (values[i] != WT_ABSENT) probe->read_ns[i] = now_ns;
        if (values[i] != WT_ABSENT || !stands) shown[i] = values[i];
    }
}

bool wt_probe_read(struct wt_probe *probe, size_t gpu_count, struct wt_builder *rows) {
    struct wt_gpu_sample sample;
    wt_gpu_row_init(WT_KIND_GPU_SAMPLE, &sample, probe->device);
    /* A handle that was opened after the loss may not know that it should have had readings. */
    probe->lost = !probe->source->sample(probe->gpu, &sample) ||
                  (probe->lost && sample.memory_used_bytes == WT_ABSENT && sample.utilization_percent == WT_ABSENT);
    if (probe->lost) {
        probe->health.next = probe->links.next = probe->users.next = 0;
        return false;
    }
    if (!probe->samples++) wt_gpu_row_init(WT_KIND_GPU_HEALTH, &probe->readings.health, probe->device);
    if (probe->source->health && probe->samples >= probe->health.next) read_health(probe, gpu_count, &sample, rows);
    if (probe->samples >= probe->users.next && wt_monotonic_ns() >= probe->users_ns + ACTIVITY_NS)
        read_users(probe, gpu_count, sample.time_ns, rows);
    wt_builder_add(rows, WT_KIND_GPU_SAMPLE, &sample);
    show_sample(probe, &sample);
    return true;
}
