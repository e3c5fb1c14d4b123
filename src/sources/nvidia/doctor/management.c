/* NVML, and what only it knows: the driver's release, and MIG. */
#include <nvml.h>

#include "base/library.h"
#include "sources/nvidia/doctor/examine.h"
#include "sources/nvidia/nvml.h"

static struct nvml {
    __typeof__(nvmlSystemGetDriverVersion) *get_release;
    __typeof__(nvmlDeviceGetCount_v2) *get_count;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *get;
    __typeof__(nvmlDeviceGetMigMode) *get_mig_mode;
    __typeof__(nvmlDeviceIsMigDeviceHandle) *is_instance;
} nvml;

#define IMPORT(field, symbol)                                                                                          \
    { #symbol, offsetof(struct nvml, field), false }
static const struct wt_import imports[] = {
    IMPORT(get_release, nvmlSystemGetDriverVersion),  IMPORT(get_count, nvmlDeviceGetCount_v2),
    IMPORT(get, nvmlDeviceGetHandleByIndex_v2),       IMPORT(get_mig_mode, nvmlDeviceGetMigMode),
    IMPORT(is_instance, nvmlDeviceIsMigDeviceHandle),
};

static unsigned count_partitioned(void) {
    unsigned count = 0, partitioned = 0;
    if (nvml.get_count(&count) != NVML_SUCCESS) return 0;
    for (unsigned i = 0; i < count; i++) {
        nvmlDevice_t gpu;
        unsigned mode, pending;
        partitioned += nvml.get(i, &gpu) == NVML_SUCCESS && nvml.get_mig_mode(gpu, &mode, &pending) == NVML_SUCCESS &&
                       mode == NVML_DEVICE_MIG_ENABLE;
    }
    return partitioned;
}

static struct wt_error *open_gpus(struct wt_checkup *checkup) {
    for (size_t i = 0; i < checkup->gpu_count; i++) {
        nvmlDevice_t gpu;
        unsigned is_instance;
        struct wt_error *error = wt_nvml_find(checkup->gpus[i].uuid, &gpu);
        if (error) return error;
        if (nvml.is_instance(gpu, &is_instance) == NVML_SUCCESS) checkup->gpus[i].is_mig_instance = is_instance != 0;
    }
    return NULL;
}

static struct wt_error *ask(struct wt_checkup *checkup) {
    wt_checkup_step(checkup, "nvmlInit");
    struct wt_error *error = wt_nvml_source.init();
    if (error) return error;
    const char *missing = wt_library_import(wt_nvml_source.library(), imports, WT_COUNT(imports), &nvml);
    if (missing) return wt_error_new(WT_ERROR_VERSION, "this driver's NVML lacks %s", missing);
    wt_checkup_step(checkup, "asking NVML");
    if (nvml.get_release(checkup->driver_release, sizeof checkup->driver_release) != NVML_SUCCESS)
        *checkup->driver_release = '\0';
    struct wt_check *gpus = &checkup->checks[WT_CHECK_GPUS];
    const unsigned partitioned = gpus->state == WT_CHECK_FAILED && !checkup->visible_devices ? count_partitioned() : 0;
    if (partitioned)
        wt_check_set(gpus, WT_CHECK_FAILED,
                     "create an instance with `nvidia-smi mig -cgi PROFILE -C`, or leave MIG with `nvidia-smi -mig 0`",
                     "CUDA sees none: MIG is enabled on %u, and no instance is visible", partitioned);
    return open_gpus(checkup);
}

static void examine(struct wt_checkup *checkup, const void *context WT_UNUSED) {
    struct wt_check *check = &checkup->checks[WT_CHECK_NVML];
    struct wt_error *error = ask(checkup);
    char path[PATH_MAX];
    if (error) {
        wt_check_set_error(check, WT_CHECK_LIMITED, "for GPU telemetry, get nvidia-smi to work, which uses NVML too",
                           error);
        return;
    }
    wt_examine_locate(wt_nvml_source.library(), path);
    wt_check_set(check, WT_CHECK_OK, NULL, "of driver %s, %s",
                 *checkup->driver_release ? checkup->driver_release : "(unknown)", path);
}

const struct wt_examination wt_examine_nvml = {examine, WT_CHECK_NVML, WT_CHECK_LIMITED,
                                               "record with --telemetry 0, and " WT_SICK_DRIVER};
