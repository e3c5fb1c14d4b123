/* The part of NVML that `monitor` and --gpm use: names, health, links, processes, MIG and GPM. */
#include "nvml_devices.h"

#include <string.h>
#include <unistd.h>

enum { NVLINKS = 4, INSTANCE_SLOTS = 7 };

struct nvmlGpmSample_st {
    uint64_t time_ns;
    unsigned instance;
};

static struct nvmlDevice_st instances[STANDIN_MAX_DEVICES][INSTANCE_SLOTS];

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
    snprintf(name, length, "NVIDIA H200%s", device->instance ? " MIG 3g.71gb" : "");
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = 0x10 + device->ordinal};
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus);
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    *major = 9;
    *minor = 0;
    return standin_check(device);
}

/* 350 W since the host booted. */
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy) {
    unsigned watts = 0;
    const nvmlReturn_t result = standin_sensor(device, 350, &watts);
    *energy = standin_now_ns() / 1000000 * watts;
    return result;
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned int *speed) {
    *speed = 0;
    return device ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned int *currLinkGen) {
    return standin_sensor(device, 5, currLinkGen);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned int *currLinkWidth) {
    return standin_sensor(device, 16, currLinkWidth);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter, unsigned int *value) {
    usleep(20000);
    return standin_sensor(device, counter == NVML_PCIE_UTIL_TX_BYTES ? 100 : 200, value);
}

/* The last link is down. With the trouble `unlinked`, the first no longer answers. */
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned int link, nvmlEnableState_t *isActive) {
    unsigned up = 0;
    const uint64_t links = standin_setting("STANDIN_NVLINKS", NVLINKS);
    if (!link && standin_has_trouble("unlinked", device->ordinal)) return NVML_ERROR_UNKNOWN;
    const nvmlReturn_t result =
        link < links ? standin_sensor(device, link < links - 1, &up) : NVML_ERROR_INVALID_ARGUMENT;
    *isActive = up ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return result;
}

static void read_field(nvmlFieldValue_t *field) {
    static const struct {
        unsigned id, value;
        bool wide;
    } constants[] = {
        {NVML_FI_DEV_MEMORY_TEMP, 61, false},          {NVML_FI_DEV_ECC_SBE_VOL_TOTAL, 12, true},
        {NVML_FI_DEV_ECC_DBE_VOL_TOTAL, 1, true},      {NVML_FI_DEV_REMAPPED_PENDING, 1, false},
        {NVML_FI_DEV_REMAPPED_FAILURE, 0, false},      {NVML_FI_DEV_PCIE_REPLAY_COUNTER, 7, false},
        {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, 2, true}, {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, 3, true},
    };
    const bool sent = field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX;
    field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->value.ullVal = 0xbad00000bad;
    if (standin_setting("STANDIN_NVML_UNSUPPORTED", 0)) return;
    /* A KiB each microsecond out, and two in. */
    if ((sent || field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX) && field->scopeId == ~0U) {
        field->nvmlReturn = NVML_SUCCESS;
        field->value.ullVal = standin_now_ns() / (sent ? 1000 : 500);
    }
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
        if (constants[i].id != field->fieldId) continue;
        field->nvmlReturn = NVML_SUCCESS;
        if (constants[i].wide) {
            field->value.ullVal = constants[i].value;
        } else {
            field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
            field->value.uiVal = constants[i].value;
        }
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount, nvmlFieldValue_t *values) {
    for (int i = 0; i < valuesCount; i++) read_field(&values[i]);
    return standin_check(device);
}

/* STANDIN_NVML_PID computes and draws on the first GPU, or in its first MIG device, and the process after it only
 * draws. With STANDIN_NVML_UNPRIVILEGED, only MIG devices say so. */
static nvmlReturn_t list_processes(nvmlDevice_t device, unsigned wanted, unsigned *count, void *infos, size_t stride) {
    const unsigned pid = (unsigned)standin_setting("STANDIN_NVML_PID", 0), room = *count;
    const unsigned instance = standin_setting("STANDIN_MIG", 0) ? 1 : ~0U;
    if (!device->instance && standin_setting("STANDIN_NVML_UNPRIVILEGED", 0)) return NVML_ERROR_NO_PERMISSION;
    *count = pid && !device->ordinal && device->instance <= 1 ? wanted : 0;
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    memset(infos, 0, *count * stride);
    for (unsigned i = 0; i < *count; i++)
        *(nvmlProcessInfo_t *)((char *)infos + i * stride) =
            (nvmlProcessInfo_t){pid + i, i ? (unsigned long long)NVML_VALUE_NOT_AVAILABLE : 3ULL << 30, instance, ~0U};
    return standin_check(device);
}

/* As in the header of CUDA 12.2.0, whose struct has one more field. */
static size_t third_stride(void) {
    return sizeof(nvmlProcessInfo_t) + (standin_setting("STANDIN_NVML_RELEASE", 0) == 535 ? sizeof(uint64_t) : 0);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    return list_processes(device, 1, infoCount, infos, third_stride());
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *infoCount,
                                                      nvmlProcessInfo_t *infos) {
    return list_processes(device, 2, infoCount, infos, third_stride());
}

/* The header declares these only on request. */
__typeof__(nvmlDeviceGetComputeRunningProcesses_v3) nvmlDeviceGetComputeRunningProcesses_v2,
    nvmlDeviceGetGraphicsRunningProcesses_v2;

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *infos) {
    return list_processes(device, 1, count, infos, sizeof *infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *infos) {
    return list_processes(device, 2, count, infos, sizeof *infos);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count) {
    *count = INSTANCE_SLOTS;
    return standin_check(device);
}

/* The first and third slots are taken, by the instances 1 and 3. */
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index, nvmlDevice_t *migDevice) {
    if (!standin_setting("STANDIN_MIG", 0) || (index != 0 && index != 2)) return NVML_ERROR_NOT_FOUND;
    *migDevice = &instances[device->ordinal][index];
    **migDevice = (struct nvmlDevice_st){device->ordinal, index + 1};
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned int *id) {
    *id = device->instance;
    return device->instance ? standin_check(device) : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *gpmSupport) {
    if (gpmSupport->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    gpmSupport->isSupportedDevice =
        !standin_setting("STANDIN_NO_GPM", 0) && !standin_setting("STANDIN_NVML_UNSUPPORTED", 0);
    return standin_check(device);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *gpmSample) {
    *gpmSample = standin_new(sizeof **gpmSample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t gpmSample) {
    free(gpmSample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned int gpuInstanceId, nvmlGpmSample_t gpmSample) {
    if (standin_setting("STANDIN_GPM_REFUSED", 0)) return NVML_ERROR_NO_PERMISSION;
    if (!gpuInstanceId != !standin_setting("STANDIN_MIG", 0)) return NVML_ERROR_NOT_SUPPORTED;
    *gpmSample = (struct nvmlGpmSample_st){standin_now_ns(), gpuInstanceId};
    return standin_check(device);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t gpmSample) {
    return nvmlGpmMigSampleGet(device, 0, gpmSample);
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet) {
    static const double values[NVML_GPM_METRIC_MAX] = {
        [NVML_GPM_METRIC_SM_UTIL] = 64.6,
        [NVML_GPM_METRIC_SM_OCCUPANCY] = 25.2,
        [NVML_GPM_METRIC_ANY_TENSOR_UTIL] = 40,
        [NVML_GPM_METRIC_DRAM_BW_UTIL] = 20,
        [NVML_GPM_METRIC_PCIE_TX_PER_SEC] = 1.5,
        [NVML_GPM_METRIC_PCIE_RX_PER_SEC] = 3,
        [NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC] = 1024,
    };
    if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (standin_setting("STANDIN_GPM_EMPTY", 0)) return NVML_ERROR_UNKNOWN;
    if (metricsGet->sample2->time_ns <= metricsGet->sample1->time_ns + 100000000)
        standin_fatal("GPM's samples are out of order, or within 100 ms");
    for (nvmlGpmMetric_t *metric = metricsGet->metrics; metric < metricsGet->metrics + metricsGet->numMetrics;
         metric++) {
        metric->nvmlReturn = values[metric->metricId] > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        metric->value = values[metric->metricId] + metricsGet->sample2->instance;
    }
    return NVML_SUCCESS;
}
