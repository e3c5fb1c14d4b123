/* ROCm SMI's functions, and what the files that call them share. */
#ifndef WT_SOURCES_AMD_SMI_CALLS_H
#define WT_SOURCES_AMD_SMI_CALLS_H

#include <rocm_smi/rocm_smi.h>

#include "sources/amd/smi.h"

struct wt_smi_calls {
    __typeof__(rsmi_init) *init;
    __typeof__(rsmi_shut_down) *shutdown;
    __typeof__(rsmi_status_string) *describe;
    __typeof__(rsmi_num_monitor_devices) *count;
    __typeof__(rsmi_dev_pci_id_get) *bus;
    __typeof__(rsmi_dev_memory_usage_get) *memory_used;
    /* The rest may be NULL. */
    __typeof__(rsmi_dev_name_get) *name;
    __typeof__(rsmi_version_str_get) *version;
    __typeof__(rsmi_dev_memory_total_get) *memory;
    __typeof__(rsmi_dev_busy_percent_get) *busy;
    __typeof__(rsmi_dev_memory_busy_percent_get) *memory_busy;
    __typeof__(rsmi_dev_power_ave_get) *average_power;
    rsmi_status_t (*power)(uint32_t gpu, uint64_t *microwatts, uint32_t *type); /* since ROCm 6 */
    __typeof__(rsmi_dev_power_cap_get) *power_cap;
    __typeof__(rsmi_dev_energy_count_get) *energy;
    __typeof__(rsmi_dev_temp_metric_get) *temperature;
    __typeof__(rsmi_dev_gpu_clk_freq_get) *clock;
    __typeof__(rsmi_dev_fan_speed_get) *fan;
    __typeof__(rsmi_dev_fan_speed_max_get) *fastest_fan;
    __typeof__(rsmi_dev_volt_metric_get) *voltage;
    __typeof__(rsmi_dev_ecc_enabled_get) *ecc_blocks;
    __typeof__(rsmi_dev_ecc_count_get) *ecc;
    __typeof__(rsmi_dev_memory_reserved_pages_get) *retired_pages;
    __typeof__(rsmi_dev_pci_bandwidth_get) *link;
    __typeof__(rsmi_dev_pci_replay_counter_get) *replays;
    __typeof__(rsmi_compute_process_info_get) *processes;
    __typeof__(rsmi_compute_process_gpus_get) *gpus_of_process;
    __typeof__(rsmi_compute_process_info_by_pid_get) *process;
    rsmi_status_t (*process_on_gpu)(uint32_t pid, uint32_t gpu, rsmi_process_info_t *info); /* since ROCm 6 */
    __typeof__(rsmi_event_notification_init) *begin_events;
    __typeof__(rsmi_event_notification_mask_set) *choose_events;
    __typeof__(rsmi_event_notification_get) *take_events;
    __typeof__(rsmi_event_notification_stop) *end_events;
};

extern struct wt_smi_calls wt_smi;

/* Whether the function is there and succeeds. */
#define WT_SMI(function, ...) (wt_smi.function && wt_smi.function(__VA_ARGS__) == RSMI_STATUS_SUCCESS)

enum { WT_SMI_MAX_GPUS = 256, WT_SMI_BLOCKS = __builtin_ctzll(RSMI_GPU_BLOCK_LAST) + 1 };

struct wt_smi_gpu {
    uint32_t index;
    bool had_memory;                          /* its use of memory could once be read */
    rsmi_error_count_t errors[WT_SMI_BLOCKS]; /* of each block, when it last answered */
};

static inline uint32_t wt_smi_index(const struct wt_gpu *gpu) { return ((const struct wt_smi_gpu *)gpu)->index; }

/* NULL for success. */
struct wt_error *wt_smi_error(rsmi_status_t status);

/* ---- smi_readings.c ---- */

bool wt_smi_sample(struct wt_gpu *gpu, struct wt_gpu_sample *sample);
void wt_smi_health(struct wt_gpu *gpu, struct wt_gpu_health *health, struct wt_gpu_sample *sample);
bool wt_smi_processes(struct wt_gpu *gpu, struct wt_gpu_process *processes, size_t *count);

#endif
