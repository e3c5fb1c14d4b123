/* What NVML is slow to give: energy, errors and links, and a GPU's processes and MIG devices. */
#include "base/clock.h"
#include "sources/nvidia/nvml_internal.h"

enum { MAX_PROCESSES = 1024 };

static uint64_t value_of(const nvmlFieldValue_t *field) {
    if (field->nvmlReturn != NVML_SUCCESS) return WT_ABSENT;
    switch (field->valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_SHORT: return field->value.usVal;
    case NVML_VALUE_TYPE_UNSIGNED_INT: return field->value.uiVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG: return field->value.ulVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: return field->value.ullVal;
    case NVML_VALUE_TYPE_SIGNED_INT: return field->value.siVal < 0 ? WT_ABSENT : (uint64_t)field->value.siVal;
    case NVML_VALUE_TYPE_SIGNED_LONG_LONG: return field->value.sllVal < 0 ? WT_ABSENT : (uint64_t)field->value.sllVal;
    default: return WT_ABSENT;
    }
}

static void read_fields(nvmlDevice_t gpu, struct wt_gpu_health *health) {
    const struct {
        unsigned id;
        uint64_t *value;
    } wanted[] = {
        {NVML_FI_DEV_MEMORY_TEMP, &health->memory_temperature_c},
        {NVML_FI_DEV_ECC_SBE_VOL_TOTAL, &health->ecc_corrected},
        {NVML_FI_DEV_ECC_DBE_VOL_TOTAL, &health->ecc_uncorrected},
        {NVML_FI_DEV_REMAPPED_PENDING, &health->remap_pending},
        {NVML_FI_DEV_REMAPPED_FAILURE, &health->remap_failed},
        {NVML_FI_DEV_PCIE_REPLAY_COUNTER, &health->pcie_replays},
    };
    nvmlFieldValue_t fields[WT_COUNT(wanted)] = {0};
    for (size_t i = 0; i < WT_COUNT(wanted); i++) fields[i].fieldId = wanted[i].id;
    if (!WT_NVML(fields, gpu, WT_COUNT(fields), fields)) return;
    for (size_t i = 0; i < WT_COUNT(wanted); i++) *wanted[i].value = value_of(&fields[i]);
    /* Memory without a sensor reads as 0 degrees. */
    if (!health->memory_temperature_c) health->memory_temperature_c = WT_ABSENT;
}

/* A counter that stops answering, as that of a link which is down may, keeps its part of the total. A total that fell
 * would be taken for one that was reset, and all of it for new errors. */
void wt_nvml_links(struct wt_gpu *source_gpu, struct wt_gpu_health *health) {
    /* Blackwell has only the last two, and earlier GPUs only the others. */
    static const unsigned errors[WT_NVML_LINK_COUNTERS] = {
        NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, NVML_FI_DEV_NVLINK_ERROR_DL_CRC,
        NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS};
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    nvmlFieldValue_t fields[WT_NVML_MAX_LINKS * WT_COUNT(errors)];
    uint64_t *parts[WT_COUNT(fields)], total = 0;
    int count = 0;
    for (unsigned link = 0; link < WT_NVML_MAX_LINKS; link++) {
        nvmlEnableState_t state;
        if (!WT_NVML(nvlink_state, gpu->handle, link, &state)) continue;
        if (health->nvlinks_up == WT_ABSENT) health->nvlinks_up = 0;
        health->nvlinks_up += state == NVML_FEATURE_ENABLED;
        for (size_t i = 0; i < WT_COUNT(errors); i++) {
            parts[count] = &gpu->link_errors[link][i];
            fields[count++] = (nvmlFieldValue_t){.fieldId = errors[i], .scopeId = link};
        }
    }
    if (!count || !WT_NVML(fields, gpu->handle, count, fields)) return;
    bool answered = false;
    for (int i = 0; i < count; i++) {
        const uint64_t value = value_of(&fields[i]);
        if (value != WT_ABSENT) *parts[i] = value;
        answered |= value != WT_ABSENT;
    }
    for (unsigned link = 0; link < WT_NVML_MAX_LINKS; link++)
        for (size_t i = 0; i < WT_COUNT(errors); i++) total += gpu->link_errors[link][i];
    if (answered) health->nvlink_errors = total;
}

static uint64_t rate(uint64_t before_kib, uint64_t now_kib, uint64_t period_ns) {
    if (now_kib == WT_ABSENT || now_kib < before_kib || !period_ns) return WT_ABSENT;
    return (uint64_t)((double)(now_kib - before_kib) * WT_KIB * WT_SECOND / (double)period_ns);
}

/* Without GPM. PCIe's is that of the 20 ms for which each call blocks, and NVLink's the mean since the last time. */
static void read_traffic(struct wt_nvml_gpu *gpu, struct wt_gpu_sample *sample) {
    unsigned kib;
    if (WT_NVML(pcie_throughput, gpu->handle, NVML_PCIE_UTIL_TX_BYTES, &kib))
        sample->pcie_tx_bytes_per_s = kib * WT_KIB;
    if (WT_NVML(pcie_throughput, gpu->handle, NVML_PCIE_UTIL_RX_BYTES, &kib))
        sample->pcie_rx_bytes_per_s = kib * WT_KIB;
    nvmlFieldValue_t all_links[] = {{.fieldId = NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, .scopeId = ~0U},
                                    {.fieldId = NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, .scopeId = ~0U}};
    if (!WT_NVML(fields, gpu->handle, WT_COUNT(all_links), all_links)) return;
    const __typeof__(gpu->nvlink) before = gpu->nvlink,
                                  now = {wt_monotonic_ns(), value_of(&all_links[0]), value_of(&all_links[1])};
    gpu->nvlink = now;
    if (!before.time_ns) return;
    sample->nvlink_tx_bytes_per_s = rate(before.tx_kib, now.tx_kib, now.time_ns - before.time_ns);
    sample->nvlink_rx_bytes_per_s = rate(before.rx_kib, now.rx_kib, now.time_ns - before.time_ns);
}

void wt_nvml_health(struct wt_gpu *source_gpu, struct wt_gpu_health *health, struct wt_gpu_sample *sample) {
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    unsigned long long energy_mj;
    unsigned value, pending;
    if (WT_NVML(energy, gpu->handle, &energy_mj)) health->energy_mj = energy_mj;
    if (WT_NVML(fan, gpu->handle, &value)) health->fan_percent = value;
    if (WT_NVML(pcie_generation, gpu->handle, &value)) health->pcie_generation = value;
    if (WT_NVML(pcie_width, gpu->handle, &value)) health->pcie_width = value;
    if (WT_NVML(mig_mode, gpu->handle, &value, &pending)) health->mig_enabled = value == NVML_DEVICE_MIG_ENABLE;
    read_fields(gpu->handle, health);
    if (!gpu->gpm.has_traffic) read_traffic(gpu, sample);
}

/* A process that both computes and draws is in both lists. */
static void add_processes(const nvmlProcessInfo_t *infos, unsigned found, struct wt_gpu_process *processes,
                          size_t *count, size_t most) {
    for (const nvmlProcessInfo_t *info = infos; info < infos + found && *count < most; info++) {
        size_t known = 0;
        while (known < *count && processes[known].process_id != info->pid) known++;
        if (known < *count) continue;
        struct wt_gpu_process *process = &processes[(*count)++];
        process->process_id = info->pid;
        if (info->usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            process->memory_bytes = info->usedGpuMemory;
        if (info->gpuInstanceId != ~0U) process->instance = info->gpuInstanceId;
    }
}

static nvmlReturn_t list_processes(nvmlDevice_t handle, struct wt_gpu_process *processes, size_t *count, size_t most) {
    nvmlProcessInfo_t infos[MAX_PROCESSES];
    unsigned found = MAX_PROCESSES;
    if (!wt_nvml.compute_processes) return NVML_ERROR_FUNCTION_NOT_FOUND;
    const nvmlReturn_t result = wt_nvml.compute_processes(handle, &found, infos);
    if (result != NVML_SUCCESS) return result;
    add_processes(infos, found, processes, count, most);
    found = MAX_PROCESSES;
    if (WT_NVML(graphics_processes, handle, &found, infos)) add_processes(infos, found, processes, count, most);
    return NVML_SUCCESS;
}

/* Under MIG it takes privileges to ask the whole GPU, and none to ask each of its devices. */
bool wt_nvml_processes(struct wt_gpu *source_gpu, struct wt_gpu_process *processes, size_t *count) {
    nvmlDevice_t whole = wt_nvml_gpu(source_gpu)->handle, part;
    const size_t most = *count;
    unsigned slots, asked = 0;
    *count = 0;
    const nvmlReturn_t result = list_processes(whole, processes, count, most);
    if (result != NVML_ERROR_NO_PERMISSION || !WT_NVML(max_instances, whole, &slots)) return result == NVML_SUCCESS;
    for (unsigned slot = 0; slot < slots; slot++) {
        if (!WT_NVML(instance, whole, slot, &part)) continue;
        if (list_processes(part, processes, count, most) != NVML_SUCCESS) return false;
        asked++;
    }
    return asked;
}

static void read_partition(nvmlDevice_t handle, struct wt_gpu_partition *partition) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    unsigned instance;
    if (WT_NVML(instance_id, handle, &instance)) partition->row.instance = instance;
    if (!WT_NVML(name, handle, partition->name, sizeof partition->name)) *partition->name = '\0';
    if (!WT_NVML(uuid, handle, partition->uuid, sizeof partition->uuid)) *partition->uuid = '\0';
    if (!WT_NVML(memory, handle, &memory)) return;
    partition->row.memory_bytes = memory.total;
    partition->row.memory_used_bytes = memory.used;
}

/* MIG devices that share a GPU instance share its reading. */
static void add_activity(struct wt_nvml_gpu *gpu, struct wt_gpu_partition *partitions, size_t count) {
    for (uint64_t instance = 0; instance < WT_NVML_MAX_INSTANCES; instance++) {
        struct wt_gpu_sample sample = {WT_NO_GPU_ACTIVITY};
        bool exists = false;
        for (size_t i = 0; i < count; i++) {
            struct wt_gpu_instance *row = &partitions[i].row;
            if (row->instance != instance) continue;
            if (!exists) wt_gpm_read(&gpu->instance_gpms[instance], gpu->handle, instance, &sample);
            exists = true;
            row->sm_activity_percent = sample.sm_activity_percent;
            row->sm_occupancy_percent = sample.sm_occupancy_percent;
            row->tensor_activity_percent = sample.tensor_activity_percent;
            row->dram_activity_percent = sample.dram_activity_percent;
        }
        if (!exists) wt_gpm_deinit(&gpu->instance_gpms[instance]);
    }
}

bool wt_nvml_partitions(struct wt_gpu *source_gpu, struct wt_gpu_partition *partitions, size_t *count) {
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    const size_t most = *count;
    unsigned slots;
    *count = 0;
    if (!WT_NVML(max_instances, gpu->handle, &slots)) return false;
    for (unsigned slot = 0; slot < slots && *count < most; slot++) {
        nvmlDevice_t handle;
        if (WT_NVML(instance, gpu->handle, slot, &handle)) read_partition(handle, &partitions[(*count)++]);
    }
    if (gpu->measures_activity) add_activity(gpu, partitions, *count);
    return true;
}
