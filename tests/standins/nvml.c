/* NVML with constant readings. Utilization and used memory differ from device to device. */
#include "standin.h"

#include <nvml.h>
#include <string.h>

struct nvmlDevice_st {
    unsigned ordinal;
};

static struct nvmlDevice_st devices[STANDIN_MAX_DEVICES];
static int users;

static nvmlReturn_t check(nvmlDevice_t device) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t read_sensor(nvmlDevice_t device, unsigned reading, unsigned *value) {
    if (standin_setting("STANDIN_NVML_UNSUPPORTED", 0)) return NVML_ERROR_NOT_SUPPORTED;
    *value = reading;
    return check(device);
}

nvmlReturn_t nvmlInit_v2(void) {
    if (!standin_setting("STANDIN_DEVICES", 1)) return NVML_ERROR_DRIVER_NOT_LOADED;
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    return result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    for (unsigned i = 0; i < STANDIN_MAX_DEVICES && i < standin_setting("STANDIN_DEVICES", 1); i++) {
        char expected[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
        unsigned x = (STANDIN_UUID_BYTE + i) * 0x101;
        snprintf(expected, sizeof expected, "GPU-%x%x-%x-%x-%x-%x%x%x", x, x, x, x, x, x, x, x);
        if (strcmp(uuid, expected) != 0) continue;
        devices[i].ordinal = i;
        *device = &devices[i];
        return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    nvmlReturn_t result = check(device);
    if (!result) *utilization = (nvmlUtilization_t){.gpu = 70 + device->ordinal, .memory = 30};
    return result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    nvmlReturn_t result = check(device);
    if (result) return result;
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = 141ULL << 30;
    memory->reserved = 1ULL << 30;
    memory->used = (5ULL + device->ordinal) << 30;
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *power) {
    return read_sensor(device, 350000, power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int *limit) {
    return read_sensor(device, 700000, limit);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned int *temp) {
    return sensorType == NVML_TEMPERATURE_GPU ? read_sensor(device, 55, temp) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock) {
    *clock = type == NVML_CLOCK_MEM ? 3201 : 1980;
    return check(device);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *clocksThrottleReasons) {
    *clocksThrottleReasons = standin_setting("STANDIN_NVML_THROTTLE", 0);
    return check(device);
}
