/* ROCm SMI's figures, in the tape's units. */
#include <stdlib.h>

#include "sources/amd/smi_calls.h"

/* rsmi_frequencies_t and rsmi_pcie_bandwidth_t, which ROCm 6 changed. */
union levels {
    struct {
        uint32_t count, current;
        uint64_t values[32];
        uint32_t lanes[32];
    } old;
    struct {
        uint32_t has_deep_sleep, count, current;
        uint64_t values[33];
        uint32_t lanes[33];
    } new;
    rsmi_pcie_bandwidth_t built;
    char room[1024];
};

#if RSMI_MAX_NUM_FREQUENCIES == 32
#define BUILT old
#else
#define BUILT new
#endif
_Static_assert(offsetof(union levels, BUILT.current) == offsetof(rsmi_frequencies_t, current), "levels");
_Static_assert(offsetof(union levels, BUILT.lanes) == offsetof(rsmi_pcie_bandwidth_t, lanes), "lanes");

struct level {
    uint64_t value, lanes;
};

/* Of levels that were zeroed before the call. The library's version does not tell its form, as Debian's and ROCm 7's
 * both say 1. The first words do: a flag and a count above 0, or a count and a place below it. */
static struct level current_level(const union levels *levels) {
    const uint32_t first = levels->old.count, second = levels->old.current;
    if (first <= 1 && second) {
        const uint32_t place = levels->new.current;
        if (place < second && second <= WT_COUNT(levels->new.values))
            return (struct level){levels->new.values[place], levels->new.lanes[place]};
    } else if (second < first && first <= WT_COUNT(levels->old.values)) {
        return (struct level){levels->old.values[second], levels->old.lanes[second]};
    }
    return (struct level){WT_ABSENT, WT_ABSENT};
}

static uint64_t divided(uint64_t value, uint64_t unit) {
    return value == WT_ABSENT ? WT_ABSENT : (value + unit / 2) / unit;
}

static uint64_t clock_mhz(uint32_t gpu, rsmi_clk_type_t clock) {
    union levels hertz = {.room = ""};
    return WT_SMI(clock, gpu, clock, &hertz.built.transfer_rate) ? divided(current_level(&hertz).value, 1000000)
                                                                 : WT_ABSENT;
}

/* A sensor that is not fitted can read as 0, or as all ones in 16 bits. */
static uint64_t temperature_c(uint32_t gpu, rsmi_temperature_type_t sensor) {
    int64_t millidegrees;
    return WT_SMI(temperature, gpu, sensor, RSMI_TEMP_CURRENT, &millidegrees) && millidegrees > 0 &&
                   millidegrees < 500000
               ? divided((uint64_t)millidegrees, 1000)
               : WT_ABSENT;
}

bool wt_smi_sample(struct wt_gpu *source_gpu, struct wt_gpu_sample *sample) {
    struct wt_smi_gpu *opened = (struct wt_smi_gpu *)source_gpu;
    const uint32_t gpu = opened->index;
    uint64_t value;
    uint32_t percent;
    const rsmi_status_t has_memory = wt_smi.memory_used(gpu, RSMI_MEM_TYPE_VRAM, &value);
    if (has_memory == RSMI_STATUS_SUCCESS) sample->memory_used_bytes = value;
    opened->had_memory |= has_memory == RSMI_STATUS_SUCCESS;
    const bool has_use = WT_SMI(busy, gpu, &percent);
    /* No status says that a GPU is gone: its files in /sys just stop being there. */
    if (!has_use && opened->had_memory && has_memory != RSMI_STATUS_SUCCESS && has_memory != RSMI_STATUS_BUSY)
        return false;
    if (has_use && percent <= 100) sample->utilization_percent = percent;
    if (WT_SMI(memory_busy, gpu, &percent) && percent <= 100) sample->memory_utilization_percent = percent;
    /* The MI300 has no average power, and no sensor at its edge. */
    if (WT_SMI(power, gpu, &value, &(uint32_t){0}) || WT_SMI(average_power, gpu, 0, &value))
        sample->power_mw = divided(value, 1000);
    if (WT_SMI(power_cap, gpu, 0, &value) && value) sample->power_limit_mw = divided(value, 1000);
    sample->temperature_c = temperature_c(gpu, RSMI_TEMP_TYPE_EDGE);
    if (sample->temperature_c == WT_ABSENT) sample->temperature_c = temperature_c(gpu, RSMI_TEMP_TYPE_JUNCTION);
    sample->sm_clock_mhz = clock_mhz(gpu, RSMI_CLK_TYPE_SYS);
    sample->memory_clock_mhz = clock_mhz(gpu, RSMI_CLK_TYPE_MEM);
    return true;
}

/* Summed over the blocks that have ECC on and a counter. One that fails to answer keeps its part: a total that fell
 * would be taken for one that was reset, and all of it for new errors. */
static void read_ecc(struct wt_smi_gpu *gpu, struct wt_gpu_health *health) {
    uint64_t blocks, corrected = 0, uncorrected = 0;
    bool answered = false;
    if (!WT_SMI(ecc_blocks, gpu->index, &blocks)) return;
    for (unsigned i = 0; i < WT_SMI_BLOCKS; i++) {
        rsmi_error_count_t errors;
        if (blocks >> i & 1 && WT_SMI(ecc, gpu->index, (rsmi_gpu_block_t)(UINT64_C(1) << i), &errors)) {
            gpu->errors[i] = errors;
            answered = true;
        }
        corrected += gpu->errors[i].correctable_err;
        uncorrected += gpu->errors[i].uncorrectable_err;
    }
    if (!answered) return;
    health->ecc_corrected = corrected;
    health->ecc_uncorrected = uncorrected;
}

static void read_retired_pages(uint32_t gpu, struct wt_gpu_health *health) {
    uint32_t room = 0;
    if (!WT_SMI(retired_pages, gpu, &room, NULL)) return;
    uint32_t count = room;
    rsmi_retired_page_record_t *pages = calloc((size_t)room + 1, sizeof *pages);
    if (pages && (!room || WT_SMI(retired_pages, gpu, &count, pages))) {
        health->remap_pending = health->remap_failed = 0;
        for (size_t i = 0; i < wt_min(count, room); i++) {
            health->remap_pending |= pages[i].status == RSMI_MEM_PAGE_STATUS_PENDING;
            health->remap_failed |= pages[i].status == RSMI_MEM_PAGE_STATUS_UNRESERVABLE;
        }
    }
    free(pages);
}

/* Its traffic is left out: rsmi_dev_pci_throughput_get sleeps for a second, and keeps the GPU's lock meanwhile. */
static void read_link(uint32_t gpu, struct wt_gpu_health *health) {
    static const uint64_t megatransfers[] = {2500, 5000, 8000, 16000, 32000, 64000};
    union levels rates = {.room = ""};
    uint64_t replays;
    if (WT_SMI(replays, gpu, &replays)) health->pcie_replays = replays;
    if (!WT_SMI(link, gpu, &rates.built)) return;
    const struct level level = current_level(&rates);
    if (level.lanes) health->pcie_width = level.lanes;
    for (size_t i = 0; i < WT_COUNT(megatransfers); i++)
        if (divided(level.value, 1000000) == megatransfers[i]) health->pcie_generation = i + 1;
}

void wt_smi_health(struct wt_gpu *source_gpu, struct wt_gpu_health *health, struct wt_gpu_sample *sample WT_UNUSED) {
    const uint32_t gpu = wt_smi_index(source_gpu);
    uint64_t ticks, fastest;
    int64_t value;
    float microjoules = 0;
    if (WT_SMI(energy, gpu, &ticks, &microjoules, &(uint64_t){0}) && microjoules > 0 && ticks && ticks != UINT64_MAX)
        health->energy_mj = (uint64_t)((double)ticks * microjoules / 1000 + 0.5);
    health->memory_temperature_c = temperature_c(gpu, RSMI_TEMP_TYPE_MEMORY);
    health->junction_temperature_c = temperature_c(gpu, RSMI_TEMP_TYPE_JUNCTION);
    if (WT_SMI(fan, gpu, 0, &value) && value >= 0 && WT_SMI(fastest_fan, gpu, 0, &fastest) && fastest)
        health->fan_percent = divided((uint64_t)value * 100, fastest);
    if (WT_SMI(voltage, gpu, RSMI_VOLT_TYPE_VDDGFX, RSMI_VOLT_CURRENT, &value) && value >= 0)
        health->voltage_mv = (uint64_t)value;
    read_ecc((struct wt_smi_gpu *)source_gpu, health);
    read_retired_pages(gpu, health);
    read_link(gpu, health);
}

/* False if the process does not use this GPU. Before ROCm 6 its memory is known only as a sum over its GPUs. */
static bool read_process(uint32_t gpu, uint32_t pid, uint64_t *bytes) {
    uint32_t gpus[WT_SMI_MAX_GPUS], count = WT_SMI_MAX_GPUS;
    bool uses = false;
    if (!WT_SMI(gpus_of_process, pid, gpus, &count)) return false;
    for (size_t i = 0; i < wt_min(count, WT_SMI_MAX_GPUS); i++) uses |= gpus[i] == gpu;
    rsmi_process_info_t info;
    const bool known = uses && (WT_SMI(process_on_gpu, pid, gpu, &info) || (count == 1 && WT_SMI(process, pid, &info)));
    *bytes = known ? info.vram_usage : WT_ABSENT;
    return uses;
}

bool wt_smi_processes(struct wt_gpu *gpu, struct wt_gpu_process *processes, size_t *count) {
    enum { NEWCOMERS = 64 };
    uint32_t room = 0;
    if (!wt_smi.gpus_of_process || !WT_SMI(processes, NULL, &room)) return false;
    uint32_t listed = room += NEWCOMERS;
    rsmi_process_info_t *all = calloc(room, sizeof *all);
    const bool known = all && WT_SMI(processes, all, &listed);
    size_t found = 0;
    for (size_t i = 0; known && i < wt_min(listed, room) && found < *count; i++) {
        uint64_t bytes;
        if (!read_process(wt_smi_index(gpu), all[i].process_id, &bytes)) continue;
        processes[found].process_id = all[i].process_id;
        processes[found++].memory_bytes = bytes;
    }
    free(all);
    if (known) *count = found;
    return known;
}
