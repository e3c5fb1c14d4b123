/* Loading ROCm SMI, finding GPUs, and their events. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/library.h"
#include "sources/amd/identity.h"
#include "sources/amd/smi_calls.h"

struct wt_smi_calls wt_smi;
const bool wt_amd_is_built = true;

static void *library;
/* By a GPU's index, what its events name it, plus 1; 0 unless it is listened to. */
static _Atomic uint64_t listened[WT_SMI_MAX_GPUS];

#define IMPORT(field, symbol, optional)                                                                                \
    { #symbol, offsetof(struct wt_smi_calls, field), optional }
static const struct wt_import imports[] = {
    IMPORT(init, rsmi_init, false),
    IMPORT(shutdown, rsmi_shut_down, false),
    IMPORT(describe, rsmi_status_string, false),
    IMPORT(count, rsmi_num_monitor_devices, false),
    IMPORT(bus, rsmi_dev_pci_id_get, false),
    IMPORT(memory_used, rsmi_dev_memory_usage_get, false),
    IMPORT(name, rsmi_dev_name_get, true),
    IMPORT(version, rsmi_version_str_get, true),
    IMPORT(memory, rsmi_dev_memory_total_get, true),
    IMPORT(busy, rsmi_dev_busy_percent_get, true),
    IMPORT(memory_busy, rsmi_dev_memory_busy_percent_get, true),
    IMPORT(average_power, rsmi_dev_power_ave_get, true),
    IMPORT(power, rsmi_dev_power_get, true),
    IMPORT(power_cap, rsmi_dev_power_cap_get, true),
    IMPORT(energy, rsmi_dev_energy_count_get, true),
    IMPORT(temperature, rsmi_dev_temp_metric_get, true),
    IMPORT(clock, rsmi_dev_gpu_clk_freq_get, true),
    IMPORT(fan, rsmi_dev_fan_speed_get, true),
    IMPORT(fastest_fan, rsmi_dev_fan_speed_max_get, true),
    IMPORT(voltage, rsmi_dev_volt_metric_get, true),
    IMPORT(ecc_blocks, rsmi_dev_ecc_enabled_get, true),
    IMPORT(ecc, rsmi_dev_ecc_count_get, true),
    IMPORT(retired_pages, rsmi_dev_memory_reserved_pages_get, true),
    IMPORT(link, rsmi_dev_pci_bandwidth_get, true),
    IMPORT(replays, rsmi_dev_pci_replay_counter_get, true),
    IMPORT(processes, rsmi_compute_process_info_get, true),
    IMPORT(gpus_of_process, rsmi_compute_process_gpus_get, true),
    IMPORT(process, rsmi_compute_process_info_by_pid_get, true),
    IMPORT(process_on_gpu, rsmi_compute_process_info_by_device_get, true),
    IMPORT(begin_events, rsmi_event_notification_init, true),
    IMPORT(choose_events, rsmi_event_notification_mask_set, true),
    IMPORT(take_events, rsmi_event_notification_get, true),
    IMPORT(end_events, rsmi_event_notification_stop, true),
};

struct wt_error *wt_smi_error(rsmi_status_t status) {
    const char *text = NULL;
    if (status == RSMI_STATUS_SUCCESS) return NULL;
    return WT_SMI(describe, status, &text) && text ? wt_error_new(WT_ERROR_SYSTEM, "ROCm SMI: %s", text)
                                                   : wt_error_new(WT_ERROR_SYSTEM, "ROCm SMI: error %u", status);
}

/* AMD's builds, Debian's and ROCm 7's each number the library in their own way, and ROCm is often not on the path. */
static struct wt_error *load(void) {
    static const char *const endings[] = {"", ".1", ".7", ".6", ".5"};
    const char *rocm = getenv("ROCM_PATH");
    char folder[PATH_MAX], path[PATH_MAX], cause[512] = "";
    if (!wt_path(folder, "%s/lib/", rocm && *rocm ? rocm : "/opt/rocm")) *folder = '\0';
    for (size_t i = 0; i < 2 * WT_COUNT(endings); i++) {
        if (!wt_path(path, "%slibrocm_smi64.so%s", i < WT_COUNT(endings) ? "" : folder, endings[i % WT_COUNT(endings)]))
            continue;
        if ((library = dlopen(path, RTLD_NOW | RTLD_LOCAL))) return NULL;
        const char *text = dlerror(); /* begins with the file that is at fault */
        if (!*cause && strncmp(text, path, strlen(path)) != 0) snprintf(cause, sizeof cause, "%s", text);
    }
    return *cause ? wt_error_new(WT_ERROR_SYSTEM, "ROCm SMI cannot be loaded: %s", cause)
                  : wt_error_new(WT_ERROR_SYSTEM, "ROCm SMI (librocm_smi64.so) was not found; install rocm-smi-lib, or "
                                                  "set ROCM_PATH to the ROCm that has it");
}

static struct wt_error *init(void) {
    struct wt_error *error = library ? NULL : load();
    if (error) return error;
    const char *missing = wt_library_import(library, imports, WT_COUNT(imports), &wt_smi);
    return missing ? wt_error_new(WT_ERROR_VERSION, "this ROCm SMI lacks %s", missing) : wt_smi_error(wt_smi.init(0));
}

static void deinit(void) {
    for (uint32_t index = 0; index < WT_SMI_MAX_GPUS; index++)
        if (atomic_exchange(&listened[index], 0)) wt_smi.end_events(index);
    wt_smi.shutdown();
}

static void *get_library(void) { return library; }

static struct wt_error *count_gpus(size_t *count) {
    uint32_t found = 0;
    struct wt_error *error = wt_smi_error(wt_smi.count(&found));
    *count = wt_min(found, WT_SMI_MAX_GPUS);
    return error;
}

static struct wt_error *open_gpu(size_t index, struct wt_gpu **result) {
    struct wt_smi_gpu *gpu = malloc(sizeof *gpu);
    if (!gpu) return wt_error_no_memory();
    *gpu = (struct wt_smi_gpu){.index = (uint32_t)index};
    *result = (struct wt_gpu *)gpu;
    return NULL;
}

static void close_gpu(struct wt_gpu *gpu) { free(gpu); }

/* A partition's number is in the address's function, or in bits of its own. HIP gives only the first. */
static void read_address(uint32_t index, struct wt_gpu_description *description) {
    uint64_t id;
    if (!WT_SMI(bus, index, &id)) return;
    snprintf(description->bus, sizeof description->bus, "%04" PRIx64 ":%02x:%02x.%u", id >> 32,
             (unsigned)id >> 8 & 0xff, (unsigned)id >> 3 & 0x1f, (unsigned)id & 7);
    const unsigned partition = (unsigned)id >> 28;
    char ending[8] = "";
    if (partition && !(id & 7)) snprintf(ending, sizeof ending, "-%u", partition);
    snprintf(description->uuid, sizeof description->uuid, WT_AMD_UUID_PREFIX "%.32s%s", description->bus, ending);
}

static struct wt_error *find_gpu(const char *uuid, struct wt_gpu **gpu) {
    size_t count;
    struct wt_error *error = count_gpus(&count);
    for (size_t index = 0; !error && index < count; index++) {
        struct wt_gpu_description description = {0};
        read_address((uint32_t)index, &description);
        if (strcasecmp(description.uuid, uuid) == 0) return open_gpu(index, gpu);
    }
    return error ? error : wt_error_new(WT_ERROR_SYSTEM, "ROCm SMI does not list %s; is /sys mounted?", uuid);
}

static void describe(struct wt_gpu *gpu, struct wt_gpu_description *description) {
    const uint32_t index = wt_smi_index(gpu), room = WT_GPU_TEXT_BYTES - 1;
    uint64_t bytes;
    read_address(index, description);
    if (!WT_SMI(name, index, description->name, room)) *description->name = '\0';
    if (!WT_SMI(version, RSMI_SW_COMP_DRIVER, description->driver, room)) *description->driver = '\0';
    description->name[room] = description->driver[room] = '\0';
    if (WT_SMI(memory, index, RSMI_MEM_TYPE_VRAM, &bytes)) description->memory_bytes = bytes;
}

static struct wt_error *listen_to(struct wt_gpu *gpu, uint64_t device) {
    const uint32_t index = wt_smi_index(gpu);
    if (!wt_smi.begin_events || !wt_smi.choose_events || !wt_smi.take_events || !wt_smi.end_events)
        return wt_error_new(WT_ERROR_VERSION, "this ROCm SMI has no events");
    if (!listened[index] && wt_smi.begin_events(index) != RSMI_STATUS_SUCCESS)
        return wt_error_new(WT_ERROR_SYSTEM,
                            "ROCm SMI cannot listen for faults; that needs access to " WT_AMD_DEVICE_NODE);
    listened[index] = device + 1;
    return wt_smi_error(wt_smi.choose_events(index, RSMI_EVENT_MASK_FROM_INDEX(RSMI_EVT_NOTIF_VMFAULT) |
                                                        RSMI_EVENT_MASK_FROM_INDEX(RSMI_EVT_NOTIF_GPU_PRE_RESET)));
}

static bool next_event(struct wt_gpu_event *event, unsigned timeout_ms) {
    /* One at a time and with room to spare, since an event's message has grown from release to release. */
    union {
        rsmi_evt_notification_data_t data;
        char room[1024];
    } taken = {0};
    uint32_t count = 1;
    if (!WT_SMI(take_events, (int)timeout_ms, &count, &taken.data) || !count) return false;
    const bool fault = taken.data.event == RSMI_EVT_NOTIF_VMFAULT;
    if (taken.data.dv_ind >= WT_SMI_MAX_GPUS || (!fault && taken.data.event != RSMI_EVT_NOTIF_GPU_PRE_RESET))
        return false;
    const uint64_t listener = listened[taken.data.dv_ind];
    *event = (struct wt_gpu_event){wt_wall_ns(), listener ? listener - 1 : WT_ABSENT,
                                   fault ? WT_GPU_EVENT_FAULT : WT_GPU_EVENT_RESET, WT_ABSENT};
    return true;
}

const struct wt_gpu_source wt_smi_source = {
    .vendor = "amd",
    .owns = wt_amd_owns,
    .init = init,
    .deinit = deinit,
    .library = get_library,
    .count = count_gpus,
    .open = open_gpu,
    .find = find_gpu,
    .close = close_gpu,
    .describe = describe,
    .sample = wt_smi_sample,
    .health = wt_smi_health,
    .processes = wt_smi_processes,
    .listen = listen_to,
    .next_event = next_event,
};
