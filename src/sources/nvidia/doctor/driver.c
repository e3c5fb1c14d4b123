#include <cuda.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/library.h"
#include "sources/nvidia/doctor/examine.h"
#include "sources/nvidia/uuid.h"

#define NEWER_DRIVER "install an NVIDIA driver of release 525 or later"

static struct driver {
    __typeof__(cuInit) *init;
    __typeof__(cuDriverGetVersion) *get_version;
    __typeof__(cuGetErrorName) *get_error_name;
    __typeof__(cuDeviceGetCount) *get_count;
    __typeof__(cuDeviceGet) *get;
    __typeof__(cuDeviceGetName) *get_name;
    __typeof__(cuDeviceGetUuid) *get_uuid;
    __typeof__(cuDeviceTotalMem) *get_memory;
    __typeof__(cuDeviceGetAttribute) *get_attribute;
} driver;

#define IMPORT(field, symbol)                                                                                          \
    { #symbol, offsetof(struct driver, field), false }
static const struct wt_import imports[] = {
    IMPORT(init, cuInit),
    IMPORT(get_version, cuDriverGetVersion),
    IMPORT(get_error_name, cuGetErrorName),
    IMPORT(get_count, cuDeviceGetCount),
    IMPORT(get, cuDeviceGet),
    IMPORT(get_name, cuDeviceGetName),
    IMPORT(get_uuid, cuDeviceGetUuid_v2),
    IMPORT(get_memory, cuDeviceTotalMem_v2),
    IMPORT(get_attribute, cuDeviceGetAttribute),
};

static const struct {
    CUresult result;
    const char *remedy;
} remedies[] = {
    {CUDA_ERROR_STUB_LIBRARY, "this is the toolkit's stub; take its `stubs` folder out of LD_LIBRARY_PATH"},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
     "the library and the kernel module differ in release; reboot after an upgrade, and keep libcuda out of images"},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
     "this GPU cannot use the forward-compatibility driver; take CUDA's `compat` folder off the loader's path"},
    {CUDA_ERROR_SYSTEM_NOT_READY, "start nvidia-fabricmanager, in the same release as the driver"},
    {CUDA_ERROR_OUT_OF_MEMORY, "raise the limit on address space (ulimit -v)"},
    {CUDA_ERROR_INVALID_DEVICE, "correct CUDA_VISIBLE_DEVICES, which may name each GPU once"},
};

void wt_examine_locate(void *library, char path[PATH_MAX]) {
    const struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 || !wt_path_absolute(map->l_name, path)) *path = '\0';
}

void *wt_examine_load_driver(struct wt_checkup *checkup) {
    unsetenv("CUDA_INJECTION64_PATH");
    wt_checkup_step(checkup, "loading libcuda.so.1");
    return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
}

static uint64_t attribute(CUdevice device, CUdevice_attribute which) {
    int value;
    return driver.get_attribute(&value, which, device) == CUDA_SUCCESS ? (uint64_t)value : WT_ABSENT;
}

static void describe(struct wt_checkup_gpu *gpu, int ordinal) {
    *gpu = (struct wt_checkup_gpu){"", "", WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT};
    CUdevice device;
    CUuuid uuid;
    size_t bytes;
    if (driver.get(&device, ordinal) != CUDA_SUCCESS) return;
    if (driver.get_name(gpu->name, sizeof gpu->name - 1, device) != CUDA_SUCCESS) *gpu->name = '\0';
    if (driver.get_uuid(&uuid, device) == CUDA_SUCCESS) memcpy(gpu->uuid, wt_uuid_format(&uuid).text, WT_UUID_BYTES);
    if (driver.get_memory(&bytes, device) == CUDA_SUCCESS) gpu->memory_bytes = bytes;
    gpu->compute_major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    gpu->compute_minor = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static void list_gpus(struct wt_checkup *checkup) {
    struct wt_check *check = &checkup->checks[WT_CHECK_GPUS];
    const char *visible = checkup->visible_devices;
    int count = 0;
    wt_checkup_step(checkup, "listing the GPUs");
    if (checkup->driver_starts && driver.get_count(&count) != CUDA_SUCCESS) count = 0;
    for (int i = 0; i < count && i < WT_CHECKUP_GPUS; i++, checkup->gpu_count++) describe(&checkup->gpus[i], i);
    if (count && visible)
        wt_check_set(check, WT_CHECK_OK, NULL, "CUDA sees %d, with CUDA_VISIBLE_DEVICES='%s'", count, visible);
    else if (count)
        wt_check_set(check, WT_CHECK_OK, NULL, "CUDA sees %d", count);
    else if (visible)
        wt_check_set(check, WT_CHECK_FAILED, "unset that variable, or have it name a GPU that `nvidia-smi -L` lists",
                     "CUDA sees none, with CUDA_VISIBLE_DEVICES='%s'", visible);
    else
        wt_check_set(
            check, WT_CHECK_FAILED,
            "ask the scheduler for a GPU, or start the container with `--gpus all`; `nvidia-smi -L` must list it",
            "CUDA sees none");
}

static void start(struct wt_checkup *checkup) {
    wt_checkup_step(checkup, "cuInit");
    const CUresult result = driver.init(0);
    checkup->driver_starts = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NO_DEVICE) {
        list_gpus(checkup);
        return;
    }
    const char *name = NULL, *remedy = WT_SICK_DRIVER;
    if (driver.get_error_name(result, &name) != CUDA_SUCCESS) name = NULL;
    for (size_t i = 0; i < WT_COUNT(remedies); i++)
        if (remedies[i].result == result) remedy = remedies[i].remedy;
    wt_check_set(&checkup->checks[WT_CHECK_DRIVER], WT_CHECK_FAILED, remedy, "cuInit of %s fails with error %d%s%s",
                 checkup->driver_path, (int)result, name ? ", " : "", name ? name : "");
}

static void examine(struct wt_checkup *checkup, const void *context WT_UNUSED) {
    struct wt_check *check = &checkup->checks[WT_CHECK_DRIVER];
    wt_check_set(&checkup->checks[WT_CHECK_GPUS], WT_CHECK_SKIPPED, NULL, "they cannot be listed without the driver");
    void *library = wt_examine_load_driver(checkup);
    if (!library) {
        wt_check_set(check, WT_CHECK_FAILED, NEWER_DRIVER ", or start the container with `--gpus all`", "%s",
                     dlerror());
        return;
    }
    wt_examine_locate(library, checkup->driver_path);
    const char *missing = wt_library_import(library, imports, WT_COUNT(imports), &driver);
    if (missing) {
        wt_check_set(check, WT_CHECK_FAILED, NEWER_DRIVER, "%s lacks %s", checkup->driver_path, missing);
        return;
    }
    /* Where there is no version, cuInit says why. */
    int version = 0;
    wt_checkup_step(checkup, "cuDriverGetVersion");
    if (driver.get_version(&version) == CUDA_SUCCESS && version > 0) checkup->driver_cuda = (uint64_t)version;
    const bool fits = version >= 12000;
    wt_check_set(check, fits ? WT_CHECK_OK : WT_CHECK_FAILED, fits ? NULL : NEWER_DRIVER, "for CUDA %d.%d%s, %s",
                 version / 1000, version % 1000 / 10, fits ? "" : " (warptape needs 12.0)", checkup->driver_path);
    start(checkup);
}

const struct wt_examination wt_examine_driver = {examine, WT_CHECK_DRIVER, WT_CHECK_FAILED, WT_SICK_DRIVER};
