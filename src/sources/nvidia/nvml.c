/* Loading NVML, finding GPUs, their samples and their Xids. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/library.h"
#include "sources/nvidia/nvml_internal.h"

struct wt_nvml_calls wt_nvml;
static void *library;

struct listener {
    nvmlDevice_t handle;
    uint64_t device;
};

static struct {
    pthread_mutex_t lock; /* guards the rest, and is never held across a call about a GPU */
    nvmlEventSet_t set;
    WT_ARRAY(struct listener) listeners;
} events = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define IMPORT(field, symbol, optional)                                                                                \
    { #symbol, offsetof(struct wt_nvml_calls, field), optional }
static const struct wt_import imports[] = {
    IMPORT(init, nvmlInit_v2, false),
    IMPORT(shutdown, nvmlShutdown, false),
    IMPORT(describe, nvmlErrorString, false),
    IMPORT(count, nvmlDeviceGetCount_v2, false),
    IMPORT(open, nvmlDeviceGetHandleByIndex_v2, false),
    IMPORT(find, nvmlDeviceGetHandleByUUID, false),
    IMPORT(utilization, nvmlDeviceGetUtilizationRates, false),
    IMPORT(memory, nvmlDeviceGetMemoryInfo_v2, false),
    IMPORT(power, nvmlDeviceGetPowerUsage, false),
    IMPORT(power_limit, nvmlDeviceGetEnforcedPowerLimit, false),
    IMPORT(clock, nvmlDeviceGetClockInfo, false),
    IMPORT(create_events, nvmlEventSetCreate, false),
    IMPORT(free_events, nvmlEventSetFree, false),
    IMPORT(register_events, nvmlDeviceRegisterEvents, false),
    IMPORT(wait_for_event, nvmlEventSetWait_v2, false),
    IMPORT(temperature, nvmlDeviceGetTemperature, true),
    IMPORT(throttle, nvmlDeviceGetCurrentClocksThrottleReasons, true),
    IMPORT(driver, nvmlSystemGetDriverVersion, true),
    IMPORT(name, nvmlDeviceGetName, true),
    IMPORT(uuid, nvmlDeviceGetUUID, true),
    IMPORT(bus, nvmlDeviceGetPciInfo_v3, true),
    IMPORT(capability, nvmlDeviceGetCudaComputeCapability, true),
    IMPORT(fields, nvmlDeviceGetFieldValues, true),
    IMPORT(energy, nvmlDeviceGetTotalEnergyConsumption, true),
    IMPORT(fan, nvmlDeviceGetFanSpeed, true),
    IMPORT(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, true),
    IMPORT(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, true),
    IMPORT(pcie_throughput, nvmlDeviceGetPcieThroughput, true),
    IMPORT(nvlink_state, nvmlDeviceGetNvLinkState, true),
    IMPORT(compute_processes, nvmlDeviceGetComputeRunningProcesses_v3, true),
    IMPORT(mig_mode, nvmlDeviceGetMigMode, true),
    IMPORT(max_instances, nvmlDeviceGetMaxMigDeviceCount, true),
    IMPORT(instance, nvmlDeviceGetMigDeviceHandleByIndex, true),
    IMPORT(instance_id, nvmlDeviceGetGpuInstanceId, true),
    IMPORT(parent, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, true),
    IMPORT(gpm_support, nvmlGpmQueryDeviceSupport, true),
    IMPORT(gpm_allocate, nvmlGpmSampleAlloc, true),
    IMPORT(gpm_free, nvmlGpmSampleFree, true),
    IMPORT(gpm_sample, nvmlGpmSampleGet, true),
    IMPORT(gpm_instance_sample, nvmlGpmMigSampleGet, true),
    IMPORT(gpm_metrics, nvmlGpmMetricsGet, true),
    IMPORT(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v3, true),
};

/* Early drivers of release 535 put a longer struct into the third version's lists. The second has the usual one. */
static const struct wt_import imports_of_535[] = {
    IMPORT(compute_processes, nvmlDeviceGetComputeRunningProcesses_v2, true),
    IMPORT(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v2, true),
};

/* An idle GPU also lowers its clocks, which is not throttling. */
static const struct {
    unsigned long long reasons;
    enum wt_throttle throttle;
} throttles[] = {
    {nvmlClocksEventReasonSwPowerCap, WT_THROTTLE_POWER_CAP},
    {nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown, WT_THROTTLE_THERMAL},
    {nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown, WT_THROTTLE_HARDWARE},
    {nvmlClocksEventReasonApplicationsClocksSetting | nvmlClocksEventReasonDisplayClockSetting,
     WT_THROTTLE_CLOCK_SETTING},
    {nvmlClocksEventReasonSyncBoost, WT_THROTTLE_SYNC_BOOST},
};

static struct wt_error *error_of(nvmlReturn_t result) {
    if (result == NVML_SUCCESS) return NULL;
    return wt_error_new(result == NVML_ERROR_NO_PERMISSION ? WT_ERROR_UNAVAILABLE : WT_ERROR_SYSTEM, "NVML: %s",
                        wt_nvml.describe(result));
}

static struct wt_error *init(void) {
    if (!library) library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wt_error_new(WT_ERROR_SYSTEM, "NVML (libnvidia-ml.so.1) was not found; it comes with the driver, and "
                                             "a container needs the `utility` capability");
    const char *missing = wt_library_import(library, imports, WT_COUNT(imports), &wt_nvml);
    if (missing) return wt_error_new(WT_ERROR_VERSION, "this driver's NVML lacks %s", missing);
    struct wt_error *error = error_of(wt_nvml.init());
    char release[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    if (!error && WT_NVML(driver, release, sizeof release) && strncmp(release, "535.", 4) == 0)
        wt_library_import(library, imports_of_535, WT_COUNT(imports_of_535), &wt_nvml);
    return error;
}

static void deinit(void) {
    if (events.set) wt_nvml.free_events(events.set);
    free(events.listeners.items);
    events.set = NULL;
    events.listeners = (__typeof__(events.listeners)){0};
    wt_nvml.shutdown();
}

static void *get_library(void) { return library; }

static struct wt_error *count_gpus(size_t *count) {
    unsigned found = 0;
    struct wt_error *error = error_of(wt_nvml.count(&found));
    *count = found;
    return error;
}

static struct wt_error *wrap(nvmlDevice_t handle, struct wt_gpu **result) {
    struct wt_nvml_gpu *gpu = malloc(sizeof *gpu);
    if (!gpu) return wt_error_no_memory();
    *gpu = (struct wt_nvml_gpu){.handle = handle, .whole = handle, .instance = WT_ABSENT};
    *result = (struct wt_gpu *)gpu;
    return NULL;
}

static struct wt_error *open_gpu(size_t index, struct wt_gpu **gpu) {
    nvmlDevice_t handle;
    struct wt_error *error = error_of(wt_nvml.open((unsigned)index, &handle));
    return error ? error : wrap(handle, gpu);
}

struct wt_error *wt_nvml_find(const char *uuid, struct nvmlDevice_st **handle) {
    const nvmlReturn_t result = wt_nvml.find(uuid, handle);
    if (result == NVML_SUCCESS) return NULL;
    /* CUDA gives a MIG instance's own UUID, which NVML writes with another prefix. */
    char instance[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    snprintf(instance, sizeof instance, "MIG%s", strchrnul(uuid, '-'));
    if (wt_nvml.find(instance, handle) == NVML_SUCCESS) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "NVML cannot open %s: %s", uuid, wt_nvml.describe(result));
}

static struct wt_error *find_gpu(const char *uuid, struct wt_gpu **gpu) {
    nvmlDevice_t handle;
    struct wt_error *error = wt_nvml_find(uuid, &handle);
    return error ? error : wrap(handle, gpu);
}

static void close_gpu(struct wt_gpu *source_gpu) {
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    wt_gpm_deinit(&gpu->gpm);
    for (size_t i = 0; i < WT_NVML_MAX_INSTANCES; i++) wt_gpm_deinit(&gpu->instance_gpms[i]);
    free(gpu);
}

static void describe(struct wt_gpu *gpu, struct wt_gpu_description *description) {
    nvmlDevice_t handle = wt_nvml_gpu(gpu)->handle;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlPciInfo_t pci;
    int major, minor;
    if (!WT_NVML(name, handle, description->name, sizeof description->name)) *description->name = '\0';
    if (!WT_NVML(uuid, handle, description->uuid, sizeof description->uuid)) *description->uuid = '\0';
    if (!WT_NVML(driver, description->driver, sizeof description->driver)) *description->driver = '\0';
    if (WT_NVML(bus, handle, &pci)) snprintf(description->bus, sizeof description->bus, "%s", pci.busId);
    if (WT_NVML(memory, handle, &memory)) description->memory_bytes = memory.total;
    if (!WT_NVML(capability, handle, &major, &minor)) return;
    description->compute_major = (uint64_t)major;
    description->compute_minor = (uint64_t)minor;
}

static uint64_t read_throttle(nvmlDevice_t gpu) {
    unsigned long long reasons;
    if (!WT_NVML(throttle, gpu, &reasons)) return WT_ABSENT;
    uint64_t throttle = 0;
    for (size_t i = 0; i < WT_COUNT(throttles); i++)
        if (reasons & throttles[i].reasons) throttle |= throttles[i].throttle;
    return throttle;
}

static bool is_gone(nvmlReturn_t result) {
    return result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_GPU_NOT_FOUND ||
           result == NVML_ERROR_RESET_REQUIRED || result == NVML_ERROR_DRIVER_NOT_LOADED;
}

static bool sample_gpu(struct wt_gpu *source_gpu, struct wt_gpu_sample *sample) {
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    nvmlDevice_t handle = gpu->handle;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlUtilization_t use;
    const nvmlReturn_t has_memory = wt_nvml.memory(handle, &memory), has_use = wt_nvml.utilization(handle, &use);
    /* Some drivers have only "unknown error" for a GPU that has fallen off the bus. */
    if (is_gone(has_memory) || is_gone(has_use) || (has_memory == NVML_ERROR_UNKNOWN && has_use == NVML_ERROR_UNKNOWN))
        return false;
    if (has_memory == NVML_SUCCESS) sample->memory_used_bytes = memory.used;
    if (has_use == NVML_SUCCESS) {
        sample->utilization_percent = use.gpu;
        sample->memory_utilization_percent = use.memory;
    }
    unsigned value;
    if (WT_NVML(power, handle, &value)) sample->power_mw = value;
    if (WT_NVML(power_limit, handle, &value)) sample->power_limit_mw = value;
    if (WT_NVML(temperature, handle, NVML_TEMPERATURE_GPU, &value)) sample->temperature_c = value;
    if (WT_NVML(clock, handle, NVML_CLOCK_SM, &value)) sample->sm_clock_mhz = value;
    if (WT_NVML(clock, handle, NVML_CLOCK_MEM, &value)) sample->memory_clock_mhz = value;
    sample->throttle = read_throttle(handle);
    if (gpu->measures_activity) wt_gpm_read(&gpu->gpm, gpu->whole, gpu->instance, sample);
    return true;
}

/* With the lock held. */
static struct listener *listener_of(nvmlDevice_t handle) {
    for (size_t i = 0; i < events.listeners.count; i++)
        if (events.listeners.items[i].handle == handle) return &events.listeners.items[i];
    return NULL;
}

static struct wt_error *listen_to(struct wt_gpu *gpu, uint64_t device) {
    nvmlDevice_t handle = wt_nvml_gpu(gpu)->handle;
    pthread_mutex_lock(&events.lock);
    nvmlReturn_t result = events.set ? NVML_SUCCESS : wt_nvml.create_events(&events.set);
    struct listener *known = listener_of(handle);
    if (known)
        known->device = device;
    else if (!WT_PUSH(&events.listeners, (struct listener){handle, device}))
        result = NVML_ERROR_MEMORY;
    nvmlEventSet_t set = events.set;
    pthread_mutex_unlock(&events.lock);
    return error_of(result == NVML_SUCCESS ? wt_nvml.register_events(handle, nvmlEventTypeXidCriticalError, set)
                                           : result);
}

static bool next_event(struct wt_gpu_event *event, unsigned timeout_ms) {
    nvmlEventData_t data = {0};
    pthread_mutex_lock(&events.lock);
    nvmlEventSet_t set = events.set;
    pthread_mutex_unlock(&events.lock);
    if (!set || wt_nvml.wait_for_event(set, &data, timeout_ms) != NVML_SUCCESS) return false;
    pthread_mutex_lock(&events.lock);
    const struct listener *listener = listener_of(data.device);
    *event =
        (struct wt_gpu_event){wt_wall_ns(), listener ? listener->device : WT_ABSENT, WT_GPU_EVENT_XID, data.eventData};
    pthread_mutex_unlock(&events.lock);
    return true;
}

const struct wt_gpu_source wt_nvml_source = {
    .vendor = "nvidia",
    .has_xids = true,
    .init = init,
    .deinit = deinit,
    .library = get_library,
    .count = count_gpus,
    .open = open_gpu,
    .find = find_gpu,
    .close = close_gpu,
    .describe = describe,
    .sample = sample_gpu,
    .measure_activity = wt_nvml_measure_activity,
    .health = wt_nvml_health,
    .links = wt_nvml_links,
    .processes = wt_nvml_processes,
    .partitions = wt_nvml_partitions,
    .listen = listen_to,
    .next_event = next_event,
};
