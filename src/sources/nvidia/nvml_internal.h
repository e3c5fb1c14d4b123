/* What the files of the NVML source share. */
#ifndef WT_SOURCES_NVIDIA_NVML_INTERNAL_H
#define WT_SOURCES_NVIDIA_NVML_INTERNAL_H

#include <nvml.h>

#include "sources/nvidia/nvml.h"

/* The temperature and throttle calls are the old ones, which every driver since CUDA 12.0 has. */
struct wt_nvml_calls {
    __typeof__(nvmlInit_v2) *init;
    __typeof__(nvmlShutdown) *shutdown;
    __typeof__(nvmlErrorString) *describe;
    __typeof__(nvmlDeviceGetCount_v2) *count;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *open;
    __typeof__(nvmlDeviceGetHandleByUUID) *find;
    __typeof__(nvmlDeviceGetUtilizationRates) *utilization;
    __typeof__(nvmlDeviceGetMemoryInfo_v2) *memory;
    __typeof__(nvmlDeviceGetPowerUsage) *power;
    __typeof__(nvmlDeviceGetEnforcedPowerLimit) *power_limit;
    __typeof__(nvmlDeviceGetClockInfo) *clock;
    __typeof__(nvmlEventSetCreate) *create_events;
    __typeof__(nvmlEventSetFree) *free_events;
    __typeof__(nvmlDeviceRegisterEvents) *register_events;
    __typeof__(nvmlEventSetWait_v2) *wait_for_event;

    /* These may be NULL: see WT_NVML. */
    nvmlReturn_t (*temperature)(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned *);
    nvmlReturn_t (*throttle)(nvmlDevice_t, unsigned long long *);
    __typeof__(nvmlSystemGetDriverVersion) *driver;
    __typeof__(nvmlDeviceGetName) *name;
    __typeof__(nvmlDeviceGetUUID) *uuid;
    __typeof__(nvmlDeviceGetPciInfo_v3) *bus;
    __typeof__(nvmlDeviceGetCudaComputeCapability) *capability;
    __typeof__(nvmlDeviceGetFieldValues) *fields;
    __typeof__(nvmlDeviceGetTotalEnergyConsumption) *energy;
    __typeof__(nvmlDeviceGetFanSpeed) *fan;
    __typeof__(nvmlDeviceGetCurrPcieLinkGeneration) *pcie_generation;
    __typeof__(nvmlDeviceGetCurrPcieLinkWidth) *pcie_width;
    __typeof__(nvmlDeviceGetPcieThroughput) *pcie_throughput;
    __typeof__(nvmlDeviceGetNvLinkState) *nvlink_state;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *compute_processes, *graphics_processes;
    __typeof__(nvmlDeviceGetMigMode) *mig_mode;
    __typeof__(nvmlDeviceGetMaxMigDeviceCount) *max_instances;
    __typeof__(nvmlDeviceGetMigDeviceHandleByIndex) *instance;
    __typeof__(nvmlDeviceGetGpuInstanceId) *instance_id;
    __typeof__(nvmlDeviceGetDeviceHandleFromMigDeviceHandle) *parent;
    __typeof__(nvmlGpmQueryDeviceSupport) *gpm_support;
    __typeof__(nvmlGpmSampleAlloc) *gpm_allocate;
    __typeof__(nvmlGpmSampleFree) *gpm_free;
    __typeof__(nvmlGpmSampleGet) *gpm_sample;
    __typeof__(nvmlGpmMigSampleGet) *gpm_instance_sample;
    __typeof__(nvmlGpmMetricsGet) *gpm_metrics;
};

extern struct wt_nvml_calls wt_nvml;

/* Whether the driver has the function, and the call succeeded. */
#define WT_NVML(function, ...) (wt_nvml.function && wt_nvml.function(__VA_ARGS__) == NVML_SUCCESS)

/* GPM gives the activity between two snapshots of counters. A zeroed one is ready. */
struct wt_gpm {
    nvmlGpmSample_t earlier, later;
    uint64_t earlier_ns; /* monotonic; 0 if there is no snapshot */
    bool has_traffic;    /* or may yet turn out to */
};

/* Headers up to CUDA 13.2's know of only 18 links. */
enum { WT_NVML_MAX_INSTANCES = 32, WT_NVML_MAX_LINKS = 36, WT_NVML_LINK_COUNTERS = 5 };

struct wt_nvml_gpu {
    nvmlDevice_t handle;
    /* GPM knows a MIG device by its GPU and its instance's id. Otherwise these are `handle` and absent. */
    nvmlDevice_t whole;
    uint64_t instance;
    bool measures_activity;
    struct wt_gpm gpm, instance_gpms[WT_NVML_MAX_INSTANCES];
    struct {
        uint64_t time_ns, tx_kib, rx_kib;
    } nvlink;                                                       /* the counters when they were last read */
    uint64_t link_errors[WT_NVML_MAX_LINKS][WT_NVML_LINK_COUNTERS]; /* likewise */
};

static inline struct wt_nvml_gpu *wt_nvml_gpu(struct wt_gpu *gpu) { return (struct wt_nvml_gpu *)gpu; }

/* Fills in the activity since the snapshot before, if that is old enough. `instance` may be absent. */
void wt_gpm_read(struct wt_gpm *gpm, nvmlDevice_t whole, uint64_t instance, struct wt_gpu_sample *sample);
void wt_gpm_deinit(struct wt_gpm *gpm);

/* As the fields of wt_gpu_source. */
struct wt_error *wt_nvml_measure_activity(struct wt_gpu *source_gpu);
void wt_nvml_health(struct wt_gpu *source_gpu, struct wt_gpu_health *health, struct wt_gpu_sample *sample);
void wt_nvml_links(struct wt_gpu *source_gpu, struct wt_gpu_health *health);
bool wt_nvml_processes(struct wt_gpu *source_gpu, struct wt_gpu_process *processes, size_t *count);
bool wt_nvml_partitions(struct wt_gpu *source_gpu, struct wt_gpu_partition *partitions, size_t *count);

#endif
