/* NVML with constant readings. Utilization and used memory differ from device to device.
 *
 * Each line "DEVICE XID" of the file STANDIN_XID_FILE is an Xid error, which arrives STANDIN_XID_DELAY_MS after it is
 * first seen. nvmlInit starts a thread named STANDIN_NVML_THREAD, if that is set. */
#include "nvml_devices.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct nvmlEventSet_st {
    _Atomic bool registered[STANDIN_MAX_DEVICES];
    long taken_bytes;
    uint64_t seen_ns;
};

/* As in the real library, nvmlInit clears all of it and then uses a little. Each reading checks that little. */
static char state[27 << 19];
static const size_t used_bytes[] = {0, (1 << 20) - 1, 1 << 20, (7 << 20) + 4095, sizeof state - 1};

static struct nvmlDevice_st devices[STANDIN_MAX_DEVICES];
static int users;
/* Once the file reset-N has been seen, that GPU is lost until the library is started again without it. */
static _Atomic bool stale[STANDIN_MAX_DEVICES];

bool standin_has_trouble(const char *trouble, unsigned ordinal) {
    const char *folder = getenv("STANDIN_NVML_TROUBLE");
    char path[PATH_MAX];
    if (folder) snprintf(path, sizeof path, "%s/%s-%u", folder, trouble, ordinal);
    return folder && access(path, F_OK) == 0;
}

static nvmlReturn_t check_library(void) { return users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED; }

static pthread_key_t thread_state;

static void log_thread(const char *path, const char *event) {
    FILE *log = fopen(path, "ae");
    if (!log || fputs(event, log) < 0 || fclose(log) != 0) standin_fatal("the threads' log cannot be written");
}

static void end_thread_state(void *path) {
    usleep(50000);
    log_thread(path, "ended\n");
}

static void make_key(void) { pthread_key_create(&thread_state, end_thread_state); }

static void keep_thread_state(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *path = getenv("STANDIN_NVML_THREAD_LOG");
    if (!path || pthread_once(&once, make_key) != 0 || pthread_getspecific(thread_state)) return;
    pthread_setspecific(thread_state, path);
    log_thread(path, "began\n");
}

nvmlReturn_t standin_check(nvmlDevice_t device) {
    keep_thread_state();
    if (!users) return NVML_ERROR_UNINITIALIZED;
    for (size_t i = 0; i < sizeof used_bytes / sizeof *used_bytes; i++)
        if (!state[used_bytes[i]]) standin_fatal("NVML's data was wiped");
    if (!device) return NVML_ERROR_INVALID_ARGUMENT;
    while (standin_has_trouble("hung", device->ordinal)) usleep(10000);
    if (standin_has_trouble("reset", device->ordinal)) stale[device->ordinal] = true;
    return standin_has_trouble("lost", device->ordinal) || stale[device->ordinal] ? NVML_ERROR_GPU_IS_LOST
                                                                                  : NVML_SUCCESS;
}

nvmlReturn_t standin_sensor(nvmlDevice_t device, unsigned reading, unsigned *value) {
    if (standin_setting("STANDIN_NVML_UNSUPPORTED", 0)) return NVML_ERROR_NOT_SUPPORTED;
    *value = reading;
    return standin_check(device);
}

static void *idle(void *unused) {
    pause();
    return unused;
}

nvmlReturn_t nvmlInit_v2(void) {
    standin_misbehave("nvmlInit");
    keep_thread_state();
    if ((!standin_setting("STANDIN_DEVICES", 1) && !standin_setting("STANDIN_MIG", 0)) ||
        standin_has_trouble("unloaded", 0))
        return NVML_ERROR_DRIVER_NOT_LOADED;
    explicit_bzero(state, sizeof state);
    for (size_t i = 0; i < sizeof used_bytes / sizeof *used_bytes; i++) state[used_bytes[i]] = 1;
    pthread_t thread;
    const char *name = getenv("STANDIN_NVML_THREAD");
    if (name && pthread_create(&thread, NULL, idle, NULL) == 0) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    for (unsigned i = 0; i < STANDIN_MAX_DEVICES; i++) devices[i].ordinal = i;
    for (unsigned i = 0; !users && i < STANDIN_MAX_DEVICES; i++) stale[i] = false;
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    if (result == NVML_ERROR_GPU_IS_LOST) return "GPU is lost";
    if (result == NVML_ERROR_NO_PERMISSION) return "Insufficient Permissions";
    return result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

static void write_uuid(nvmlDevice_t device, char *uuid, size_t size) {
    const unsigned x = (STANDIN_UUID_BYTE + device->ordinal) * 0x101;
    snprintf(uuid, size, "%s-%x%x-%x-%x-%x-%x%x%x", device->instance ? "MIG" : "GPU", x, x, x, x, x, x, x,
             x + device->instance);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length) {
    write_uuid(device, uuid, length);
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    for (unsigned i = 0; i < STANDIN_MAX_DEVICES && i < standin_setting("STANDIN_DEVICES", 1); i++) {
        char expected[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
        write_uuid(&devices[i], expected, sizeof expected);
        if (strcmp(uuid, expected) != 0) continue;
        *device = &devices[i];
        return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
    snprintf(version, length, "%u.1.2", (unsigned)standin_setting("STANDIN_NVML_RELEASE", 580));
    return check_library();
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *deviceCount) {
    *deviceCount = (unsigned)standin_setting("STANDIN_MIG", standin_setting("STANDIN_DEVICES", 1));
    return check_library();
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    if (index >= STANDIN_MAX_DEVICES) return NVML_ERROR_INVALID_ARGUMENT;
    if (standin_has_trouble("barred", index)) return NVML_ERROR_NO_PERMISSION;
    return standin_check(*device = &devices[index]);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *currentMode, unsigned int *pendingMode) {
    *currentMode = *pendingMode = standin_setting("STANDIN_MIG", 0) ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned int *isMigDevice) {
    *isMigDevice = standin_setting("STANDIN_MIG", 0) != 0;
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    nvmlReturn_t result = standin_check(device);
    if (!result && standin_setting("STANDIN_MIG", 0)) return NVML_ERROR_NOT_SUPPORTED;
    if (!result) *utilization = (nvmlUtilization_t){.gpu = 70 + device->ordinal, .memory = 30};
    return result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    nvmlReturn_t result = standin_check(device);
    if (result) return result;
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = (device->instance ? 71ULL : 141ULL) << 30;
    memory->reserved = 1ULL << 30;
    memory->used = (5ULL + device->ordinal) << 30;
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *power) {
    return standin_sensor(device, 350000, power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int *limit) {
    return standin_sensor(device, 700000, limit);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned int *temp) {
    return sensorType == NVML_TEMPERATURE_GPU ? standin_sensor(device, 55, temp) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock) {
    *clock = type == NVML_CLOCK_MEM ? 3201 : 1980;
    return standin_check(device);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *clocksThrottleReasons) {
    *clocksThrottleReasons = standin_setting("STANDIN_NVML_THROTTLE", 0);
    return standin_check(device);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    *set = standin_new(sizeof **set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes, nvmlEventSet_t set) {
    if (standin_setting("STANDIN_NVML_UNSUPPORTED", 0)) return NVML_ERROR_NOT_SUPPORTED;
    nvmlReturn_t result = standin_check(device);
    if (!result && eventTypes & nvmlEventTypeXidCriticalError) set->registered[device->ordinal] = true;
    return result;
}

static bool read_xid_line(long offset, char line[32]) {
    const char *path = getenv("STANDIN_XID_FILE");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file) return false;
    const bool whole = fseek(file, offset, SEEK_SET) == 0 && fgets(line, 32, file) && strchr(line, '\n');
    fclose(file);
    return whole;
}

static bool take_xid(nvmlEventSet_t set, nvmlEventData_t *data) {
    for (char line[32], *rest; read_xid_line(set->taken_bytes, line);) {
        if (!set->seen_ns) set->seen_ns = standin_now_ns();
        if (standin_now_ns() < set->seen_ns + standin_setting("STANDIN_XID_DELAY_MS", 0) * 1000000) return false;
        set->seen_ns = 0;
        set->taken_bytes += (long)strlen(line);
        const unsigned long ordinal = strtoul(line, &rest, 10);
        if (ordinal >= STANDIN_MAX_DEVICES || !set->registered[ordinal]) continue;
        *data = (nvmlEventData_t){&devices[ordinal], nvmlEventTypeXidCriticalError, strtoull(rest, NULL, 10), ~0U, ~0U};
        return true;
    }
    return false;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned int timeoutms) {
    if (!users) return NVML_ERROR_UNINITIALIZED;
    for (unsigned waited_ms = 0; !take_xid(set, data); waited_ms++) {
        if (waited_ms == timeoutms) return NVML_ERROR_TIMEOUT;
        usleep(1000);
    }
    return NVML_SUCCESS;
}
