/* A stand-in for librocm_smi64, with the forms of ROCm 5 if STANDIN_ROCM is 5, and otherwise those of 6 and 7.
 *
 * GPU 0 has every sensor. GPU 1 is like an MI300: no edge temperature, average power, fan or voltage. It faults once,
 * and is gone while the file that STANDIN_SMI_GONE names exists. While that of STANDIN_SMI_NO_ECC does, one of its
 * blocks fails to give its errors. Process 100 uses both, and 200 the second.
 */
#include <rocm_smi/rocm_smi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_bool fault_due;

static bool is_old(void) {
    const char *release = getenv("STANDIN_ROCM");
    return release && *release == '5';
}

static bool file_exists(const char *variable) {
    const char *path = getenv(variable);
    return path && access(path, F_OK) == 0;
}

static rsmi_status_t status_of(uint32_t gpu, bool supported) {
    if (gpu > 1) return RSMI_STATUS_INVALID_ARGS;
    return !supported || (gpu && file_exists("STANDIN_SMI_GONE")) ? RSMI_STATUS_NOT_SUPPORTED : RSMI_STATUS_SUCCESS;
}

/* What a failure leaves behind is no reading. */
#define GIVE_IF(supported, place, value) (*(place) = (value), status_of(gpu, supported))
#define GIVE(place, value) GIVE_IF(true, place, value)

rsmi_status_t rsmi_init(uint64_t flags) { return RSMI_STATUS_SUCCESS; }
rsmi_status_t rsmi_shut_down(void) { return RSMI_STATUS_SUCCESS; }
rsmi_status_t rsmi_status_string(rsmi_status_t status, const char **text) { return RSMI_STATUS_UNKNOWN_ERROR; }
rsmi_status_t rsmi_num_monitor_devices(uint32_t *count) { return *count = 2, RSMI_STATUS_SUCCESS; }
rsmi_status_t rsmi_dev_pci_id_get(uint32_t gpu, uint64_t *id) { return GIVE(id, gpu ? 0x10000c100 : 0x300); }

rsmi_status_t rsmi_dev_name_get(uint32_t gpu, char *name, size_t room) {
    snprintf(name, room, "Stand-in AMD GPU %u", 1 - gpu);
    return status_of(gpu, true);
}

rsmi_status_t rsmi_version_str_get(rsmi_sw_component_t component, char *text, uint32_t room) {
    snprintf(text, room, "6.10.5");
    return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_memory_total_get(uint32_t gpu, rsmi_memory_type_t type, uint64_t *bytes) {
    return GIVE_IF(type == RSMI_MEM_TYPE_VRAM, bytes, (uint64_t)(65 - gpu) << 30);
}

rsmi_status_t rsmi_dev_memory_usage_get(uint32_t gpu, rsmi_memory_type_t type, uint64_t *bytes) {
    return GIVE_IF(type == RSMI_MEM_TYPE_VRAM, bytes, (uint64_t)(gpu + 1) << 30);
}

rsmi_status_t rsmi_dev_busy_percent_get(uint32_t gpu, uint32_t *percent) { return GIVE(percent, 90 + gpu); }
rsmi_status_t rsmi_dev_memory_busy_percent_get(uint32_t gpu, uint32_t *percent) { return GIVE_IF(!gpu, percent, 40); }

rsmi_status_t rsmi_dev_power_ave_get(uint32_t gpu, uint32_t sensor, uint64_t *microwatts) {
    return GIVE_IF(!gpu, microwatts, 250000000);
}

rsmi_status_t any_power(uint32_t gpu, uint64_t *microwatts, uint32_t *type) __asm__("rsmi_dev_power_get");
rsmi_status_t any_power(uint32_t gpu, uint64_t *microwatts, uint32_t *type) {
    *type = gpu;
    return GIVE_IF(!is_old(), microwatts, gpu ? 600000000 : 250000000);
}

rsmi_status_t rsmi_dev_power_cap_get(uint32_t gpu, uint32_t sensor, uint64_t *microwatts) {
    return GIVE(microwatts, 750000000);
}

rsmi_status_t rsmi_dev_energy_count_get(uint32_t gpu, uint64_t *ticks, float *microjoules, uint64_t *time_ns) {
    *microjoules = 15.25F;
    *time_ns = 1;
    return GIVE(ticks, 4000000);
}

rsmi_status_t rsmi_dev_temp_metric_get(uint32_t gpu, uint32_t sensor, rsmi_temperature_metric_t metric,
                                       int64_t *value) {
    return GIVE_IF(metric == RSMI_TEMP_CURRENT && (!gpu || sensor != RSMI_TEMP_TYPE_EDGE), value,
                   sensor == RSMI_TEMP_TYPE_EDGE       ? 55000
                   : sensor == RSMI_TEMP_TYPE_JUNCTION ? 71000
                                                       : 63000);
}

/* The last of `count` levels is current. ROCm 6 put a flag in front, and added a level. */
static void set_levels(void *levels, uint32_t count, bool deep_sleep, uint64_t value, uint32_t lanes) {
    uint32_t *words = levels;
    if (!is_old()) *(bool *)words++ = deep_sleep;
    words[0] = count;
    words[1] = count - 1;
    uint64_t *values = (uint64_t *)levels + (is_old() ? 1 : 2);
    values[count - 1] = value;
    if (lanes) ((uint32_t *)(values + (is_old() ? 32 : 33)))[count - 1] = lanes;
}

rsmi_status_t rsmi_dev_gpu_clk_freq_get(uint32_t gpu, rsmi_clk_type_t clock, rsmi_frequencies_t *hertz) {
    if (clock == RSMI_CLK_TYPE_SYS) set_levels(hertz, 3, gpu, 1700000000, 0);
    if (clock == RSMI_CLK_TYPE_MEM && !gpu) set_levels(hertz, 1, false, 1600000000, 0);
    return status_of(gpu, true); /* even where it has filled in nothing */
}

rsmi_status_t rsmi_dev_pci_bandwidth_get(uint32_t gpu, rsmi_pcie_bandwidth_t *rates) {
    set_levels(rates, 2, false, 16000000000, 16);
    return status_of(gpu, true);
}

rsmi_status_t rsmi_dev_pci_replay_counter_get(uint32_t gpu, uint64_t *count) { return GIVE(count, 6); }
rsmi_status_t rsmi_dev_fan_speed_get(uint32_t gpu, uint32_t sensor, int64_t *speed) {
    return GIVE_IF(!gpu, speed, 102);
}

rsmi_status_t rsmi_dev_fan_speed_max_get(uint32_t gpu, uint32_t sensor, uint64_t *speed) {
    return GIVE(speed, RSMI_MAX_FAN_SPEED);
}

rsmi_status_t rsmi_dev_volt_metric_get(uint32_t gpu, rsmi_voltage_type_t sensor, rsmi_voltage_metric_t metric,
                                       int64_t *millivolts) {
    return GIVE_IF(!gpu, millivolts, 850);
}

rsmi_status_t rsmi_dev_ecc_enabled_get(uint32_t gpu, uint64_t *blocks) {
    return GIVE(blocks, gpu ? RSMI_GPU_BLOCK_UMC | RSMI_GPU_BLOCK_GFX | RSMI_GPU_BLOCK_HDP : 0);
}

rsmi_status_t rsmi_dev_ecc_count_get(uint32_t gpu, rsmi_gpu_block_t block, rsmi_error_count_t *errors) {
    if (block == RSMI_GPU_BLOCK_UMC && file_exists("STANDIN_SMI_NO_ECC")) return RSMI_STATUS_FILE_ERROR;
    return GIVE_IF(block != RSMI_GPU_BLOCK_HDP, errors, ((rsmi_error_count_t){4, block == RSMI_GPU_BLOCK_UMC}));
}

rsmi_status_t rsmi_dev_memory_reserved_pages_get(uint32_t gpu, uint32_t *count, rsmi_retired_page_record_t *pages) {
    if (pages) pages->status = RSMI_MEM_PAGE_STATUS_PENDING;
    return GIVE_IF(gpu, count, 1);
}

rsmi_status_t rsmi_compute_process_info_get(rsmi_process_info_t *processes, uint32_t *count) {
    for (uint32_t i = 0; processes && i < 2; i++) processes[i].process_id = 100 * (i + 1);
    return *count = 2, RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_gpus_get(uint32_t pid, uint32_t *gpus, uint32_t *count) {
    memcpy(gpus, (uint32_t[]){1, 0}, 2 * sizeof *gpus);
    return *count = pid == 100 ? 2 : 1, RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_info_by_pid_get(uint32_t pid, rsmi_process_info_t *process) {
    return process->vram_usage = pid == 100 ? 2000 : 1000, RSMI_STATUS_SUCCESS;
}

rsmi_status_t process_on_gpu(uint32_t pid, uint32_t gpu,
                             rsmi_process_info_t *process) __asm__("rsmi_compute_process_info_by_device_get");
rsmi_status_t process_on_gpu(uint32_t pid, uint32_t gpu, rsmi_process_info_t *process) {
    return GIVE_IF(!is_old(), &process->vram_usage, 1000);
}

rsmi_status_t rsmi_event_notification_init(uint32_t gpu) { return status_of(gpu, true); }
rsmi_status_t rsmi_event_notification_stop(uint32_t gpu) { return status_of(gpu, true); }

rsmi_status_t rsmi_event_notification_mask_set(uint32_t gpu, uint64_t mask) {
    if (gpu && mask & RSMI_EVENT_MASK_FROM_INDEX(RSMI_EVT_NOTIF_VMFAULT)) fault_due = true;
    return status_of(gpu, true);
}

rsmi_status_t rsmi_event_notification_get(int timeout_ms, uint32_t *count, rsmi_evt_notification_data_t *events) {
    if (!(*count = atomic_exchange(&fault_due, false))) return usleep((unsigned)timeout_ms * 1000), RSMI_STATUS_NO_DATA;
    events->dv_ind = 1;
    events->event = RSMI_EVT_NOTIF_VMFAULT;
    memset((char *)events + offsetof(rsmi_evt_notification_data_t, message), 'x', is_old() ? 64 : 96);
    return RSMI_STATUS_SUCCESS;
}
