/* The live view, and the page of --once. */
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sums.h"
#include "monitor/show.h"
#include "render/words.h"

enum { BAR_CELLS = 10 };

static struct wt_figure percent(uint64_t value) { return wt_show_with_unit(value, "%"); }

/* "5.00 GiB / 141 GiB", or just the part. */
static void add_part(struct wt_sheet *sheet, struct wt_figure (*show)(uint64_t value), uint64_t part, uint64_t whole) {
    if (part == WT_ABSENT || whole == WT_ABSENT)
        wt_sheet_figure(sheet, show(part));
    else
        wt_sheet_cell(sheet, WT_PLAIN, "%s / %s", show(part).text, show(whole).text);
}

static void add_count(struct wt_sheet *sheet, uint64_t count, bool alarming) {
    if (alarming && wt_or_zero(count))
        wt_sheet_cell(sheet, WT_WARNING, "%s", wt_show_count(count).text);
    else
        wt_sheet_figure(sheet, wt_show_count(count));
}

static void add_bar(struct wt_sheet *sheet, uint64_t value) {
    static const char full[] = "██████████", empty[] = "░░░░░░░░░░";
    const int cell_bytes = (sizeof full - 1) / BAR_CELLS, cells = (int)((wt_min(value, 100) * BAR_CELLS + 50) / 100);
    if (value == WT_ABSENT)
        wt_sheet_figure(sheet, percent(value));
    else
        wt_sheet_cell(sheet, WT_ACCENT, "%.*s%s", cells * cell_bytes, full, &empty[cells * cell_bytes]);
}

static void add_condition(struct wt_sheet *sheet, const struct wt_gpu_state *gpu) {
    const uint64_t throttle = wt_or_zero(gpu->readings.sample.throttle) & ((1 << WT_THROTTLE_CAUSES) - 1);
    if (gpu->trouble)
        wt_sheet_cell(sheet, WT_WARNING, "%s", wt_gpu_event_words[gpu->trouble].key);
    else if (gpu->barred)
        wt_sheet_cell(sheet, WT_DIM, "no permission");
    else if (gpu->samples && throttle)
        wt_sheet_cell(sheet, WT_WARNING, "%s%s", wt_throttle_words[__builtin_ctzll(throttle)].label,
                      throttle & (throttle - 1) ? ", " WT_ELLIPSIS : "");
    else
        wt_sheet_cell(sheet, WT_DIM, "-");
}

static void show_gpus(struct wt_sheet *sheet, const struct wt_gpus_state *gpus) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},   {"trouble", WT_WORDS, 0},    {"", WT_WORDS, 5},
        {"busy", WT_NUMBERS, 0},  {"memory", WT_NUMBERS, 0},   {"power", WT_NUMBERS, 1},
        {"temp.", WT_NUMBERS, 2}, {"SM clock", WT_NUMBERS, 3}, {"name", WT_WORDS, 1},
    };
    if (!gpus->count) wt_sheet_section(sheet, "GPUs", "%s", gpus->searched ? "none was found" : "are being looked for");
    if (!gpus->count) return;
    wt_sheet_section(sheet, "GPUs", "%s%s", *gpus->items->description.driver ? "driver " : "",
                     gpus->items->description.driver);
    for (size_t i = 0; i < gpus->count; i++) {
        const struct wt_gpu_state *gpu = &gpus->items[i];
        struct wt_gpu_sample sample = gpu->readings.sample;
        if (!wt_gpu_is_up(gpu)) wt_gpu_row_init(WT_KIND_GPU_SAMPLE, &sample, i);
        wt_sheet_figure(sheet, wt_show_id(i));
        add_condition(sheet, gpu);
        add_bar(sheet, sample.utilization_percent);
        wt_sheet_figure(sheet, percent(sample.utilization_percent));
        add_part(sheet, wt_show_bytes, sample.memory_used_bytes, gpu->description.memory_bytes);
        add_part(sheet, wt_show_watts, sample.power_mw, sample.power_limit_mw);
        wt_sheet_figure(sheet, wt_show_with_unit(sample.temperature_c, " °C"));
        wt_sheet_figure(sheet, wt_show_with_unit(sample.sm_clock_mhz, " MHz"));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", *gpu->description.name ? gpu->description.name : "?");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

/* Prints the cells so far under a title, unless there are none. */
static void finish_table(struct wt_sheet *sheet, const char *title, const struct wt_heading *headings, size_t count) {
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, title, "%s", "");
    wt_sheet_table(sheet, headings, count);
}

static void show_activity(struct wt_sheet *sheet, const struct wt_gpus_state *gpus) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},     {"SMs", WT_NUMBERS, 0},        {"occupancy", WT_NUMBERS, 3},
        {"tensor", WT_NUMBERS, 0},  {"DRAM", WT_NUMBERS, 0},       {"PCIe out", WT_NUMBERS, 1},
        {"PCIe in", WT_NUMBERS, 1}, {"NVLink out", WT_NUMBERS, 2}, {"NVLink in", WT_NUMBERS, 2},
        {"", WT_WORDS, 1},
    };
    for (size_t i = 0; i < gpus->count; i++) {
        const struct wt_gpu_sample *sample = &gpus->items[i].readings.sample;
        if (!wt_gpu_is_up(&gpus->items[i]) || (sample->sm_activity_percent & sample->pcie_tx_bytes_per_s) == WT_ABSENT)
            continue;
        wt_sheet_figure(sheet, wt_show_id(i));
        for (int gauge = WT_GAUGE_SM_ACTIVITY; gauge < WT_GAUGE_COUNT; gauge++)
            wt_sheet_figure(sheet, (gauge < WT_GAUGE_PCIE_TX ? percent : wt_show_traffic)(wt_gauge_of(sample, gauge)));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", "");
    }
    finish_table(sheet, "Activity", headings, WT_COUNT(headings));
}

static void show_health(struct wt_sheet *sheet, const struct wt_gpus_state *gpus) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},       {"energy", WT_NUMBERS, 4},  {"memory", WT_NUMBERS, 5}, {"fan", WT_NUMBERS, 7},
        {"ECC fixed", WT_NUMBERS, 3}, {"unfixed", WT_NUMBERS, 0}, {"PCIe", WT_WORDS, 2},     {"replays", WT_NUMBERS, 6},
        {"NVLinks", WT_NUMBERS, 2},   {"errors", WT_NUMBERS, 2},  {"Xids", WT_NUMBERS, 0},   {"", WT_WORDS, 0},
    };
    for (size_t i = 0; i < gpus->count; i++) {
        const struct wt_gpu_state *gpu = &gpus->items[i];
        const struct wt_gpu_health *health = &gpu->readings.health;
        if (!wt_gpu_is_up(gpu)) continue;
        wt_sheet_figure(sheet, wt_show_id(i));
        wt_sheet_figure(sheet, wt_show_energy(health->energy_mj));
        wt_sheet_figure(sheet, wt_show_with_unit(health->memory_temperature_c, " °C"));
        wt_sheet_figure(sheet, percent(health->fan_percent));
        add_count(sheet, health->ecc_corrected, false);
        add_count(sheet, health->ecc_uncorrected, true);
        if (health->pcie_generation == WT_ABSENT || health->pcie_width == WT_ABSENT)
            wt_sheet_cell(sheet, WT_DIM, "-");
        else
            wt_sheet_cell(sheet, WT_PLAIN, "gen %" PRIu64 " x%" PRIu64, health->pcie_generation, health->pcie_width);
        add_count(sheet, health->pcie_replays, false);
        add_count(sheet, health->nvlinks_up, false);
        add_count(sheet, health->nvlink_errors, true);
        add_count(sheet, wt_gpu_has_xids(gpu) ? gpu->events[WT_GPU_EVENT_XID] : WT_ABSENT, true);
        wt_sheet_cell(sheet, WT_WARNING, "%s", wt_remapping_of(health));
    }
    finish_table(sheet, "Health", headings, WT_COUNT(headings));
}

static void show_partitions(struct wt_sheet *sheet, const struct wt_gpus_state *gpus) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},    {"instance", WT_NUMBERS, 0}, {"memory", WT_NUMBERS, 0}, {"SMs", WT_NUMBERS, 0},
        {"tensor", WT_NUMBERS, 1}, {"DRAM", WT_NUMBERS, 2},     {"name", WT_WORDS, 1},
    };
    for (const struct wt_gpu_state *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        for (size_t i = 0; wt_gpu_is_up(gpu) && i < gpu->readings.partition_count; i++) {
            const struct wt_gpu_instance *row = &gpu->readings.partitions[i].row;
            wt_sheet_figure(sheet, wt_show_id(row->device));
            wt_sheet_figure(sheet, wt_show_id(row->instance));
            add_part(sheet, wt_show_bytes, row->memory_used_bytes, row->memory_bytes);
            wt_sheet_figure(sheet, percent(row->sm_activity_percent));
            wt_sheet_figure(sheet, percent(row->tensor_activity_percent));
            wt_sheet_figure(sheet, percent(row->dram_activity_percent));
            wt_sheet_cell(sheet, WT_PLAIN, "%s", gpu->readings.partitions[i].name);
        }
    }
    finish_table(sheet, "MIG devices", headings, WT_COUNT(headings));
}

static void show_processes(struct wt_sheet *sheet, const struct wt_gpus_state *gpus) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},    {"instance", WT_NUMBERS, 1}, {"pid", WT_NUMBERS, 0},
        {"memory", WT_NUMBERS, 0}, {"command", WT_WORDS, 0},
    };
    size_t hidden = 0;
    for (const struct wt_gpu_state *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        if (!wt_gpu_is_up(gpu)) continue;
        hidden += wt_or_zero(gpu->readings.process_count) - gpu->readings.shown_processes;
        for (size_t i = 0; i < gpu->readings.shown_processes; i++) {
            const struct wt_shown_process *process = &gpu->readings.processes[i];
            wt_sheet_figure(sheet, wt_show_id(process->row.device));
            wt_sheet_figure(sheet, wt_show_id(process->row.instance));
            wt_sheet_figure(sheet, wt_show_id(process->row.process_id));
            wt_sheet_figure(sheet, wt_show_bytes(process->row.memory_bytes));
            wt_sheet_cell(sheet, WT_PLAIN, "%s", *process->command ? process->command : "?");
        }
    }
    finish_table(sheet, "Processes", headings, WT_COUNT(headings));
    wt_sheet_more(sheet, hidden, "process");
}

/* Of the steps that have taken the most time. */
static uint64_t last_step_ns(const struct wt_pulse *pulse) {
    const struct wt_pulse_steps *main = NULL;
    for (const struct wt_pulse_steps *steps = pulse->steps; steps < pulse->steps + WT_PULSE_STEPS; steps++)
        if (steps->count && (!main || steps->total_ns > main->total_ns)) main = steps;
    return main ? main->last_ns : WT_ABSENT;
}

static void show_jobs(struct wt_sheet *sheet, const struct wt_jobs *jobs) {
    static const struct wt_heading headings[] = {
        {"job", WT_WORDS, 2},      {"rank", WT_NUMBERS, 1},        {"pid", WT_NUMBERS, 0},
        {"trouble", WT_WORDS, 0},  {"launches/s", WT_NUMBERS, 0},  {"step", WT_NUMBERS, 0},
        {"stalls", WT_NUMBERS, 3}, {"most launched", WT_WORDS, 1},
    };
    for (size_t i = 0; i < jobs->pulses.count; i++) {
        const struct wt_pulse *pulse = &jobs->pulses.items[i];
        wt_sheet_cell(sheet, WT_PLAIN, "%s", *pulse->job ? pulse->job : "-");
        wt_sheet_figure(sheet, wt_show_id(pulse->rank));
        wt_sheet_figure(sheet, wt_show_id(pulse->pid));
        if (pulse->stalled_ns && !pulse->faulted)
            wt_sheet_cell(sheet, WT_WARNING, "stalled for %s", wt_show_duration(pulse->stalled_ns).text);
        else
            wt_sheet_cell(sheet, WT_WARNING, "%s", pulse->faulted ? "device fault" : pulse->paused ? "paused" : "-");
        wt_sheet_figure(sheet, wt_show_count(wt_ratio(pulse->launches_per_ks, 1000, 1)));
        wt_sheet_figure(sheet, wt_show_duration(last_step_ns(pulse)));
        add_count(sheet, pulse->stalls, true);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", pulse->top->launches ? pulse->top->symbol : "-");
    }
    finish_table(sheet, "Watched jobs", headings, WT_COUNT(headings));
    wt_sheet_more(sheet, jobs->found - jobs->pulses.count, "watched process");
}

static void show_host(struct wt_sheet *sheet, const struct wt_host_state *host) {
    char name[HOST_NAME_MAX + 1] = "";
    if (gethostname(name, sizeof name - 1) == 0) wt_sheet_item(sheet, "%s", name);
    wt_sheet_item(sheet, "%s", wt_show_date(wt_wall_ns()).text);
    if (host->cpu_percent != WT_ABSENT) wt_sheet_item(sheet, "CPUs %s busy", percent(host->cpu_percent).text);
    if (host->memory_bytes != WT_ABSENT && host->sample.host_available_bytes <= host->memory_bytes)
        wt_sheet_item(sheet, "%s of %s RAM used",
                      wt_show_bytes(host->memory_bytes - host->sample.host_available_bytes).text,
                      wt_show_bytes(host->memory_bytes).text);
    wt_sheet_say_list(sheet, WT_BOLD, NULL);
}

/* What matters most comes first, for a terminal that cuts the end off. */
void wt_show_page(struct wt_sheet *sheet, const struct wt_picture *picture) {
    show_host(sheet, &picture->host);
    show_gpus(sheet, &picture->gpus);
    show_jobs(sheet, &picture->jobs);
    show_activity(sheet, &picture->gpus);
    show_partitions(sheet, &picture->gpus);
    show_health(sheet, &picture->gpus);
    show_processes(sheet, &picture->gpus);
}
