#include "sources/nvidia/devices.h"

#include <cuda.h>
#include <stdio.h>

#include "base/library.h"
#include "recorder/session.h"

static struct driver {
    __typeof__(cuDriverGetVersion) *get_version;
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
    IMPORT(get_version, cuDriverGetVersion),
    IMPORT(get_count, cuDeviceGetCount),
    IMPORT(get, cuDeviceGet),
    IMPORT(get_name, cuDeviceGetName),
    IMPORT(get_uuid, cuDeviceGetUuid_v2),
    IMPORT(get_memory, cuDeviceTotalMem_v2),
    IMPORT(get_attribute, cuDeviceGetAttribute),
};

#define ATTRIBUTE(field, name)                                                                                         \
    { offsetof(struct wt_device, field), CU_DEVICE_ATTRIBUTE_##name }
static const struct {
    size_t offset;
    CUdevice_attribute attribute;
} attributes[] = {
    ATTRIBUTE(compute_major, COMPUTE_CAPABILITY_MAJOR),
    ATTRIBUTE(compute_minor, COMPUTE_CAPABILITY_MINOR),
    ATTRIBUTE(l2_bytes, L2_CACHE_SIZE),
    ATTRIBUTE(sm_count, MULTIPROCESSOR_COUNT),
    ATTRIBUTE(warp_size, WARP_SIZE),
    ATTRIBUTE(threads_per_sm, MAX_THREADS_PER_MULTIPROCESSOR),
    ATTRIBUTE(blocks_per_sm, MAX_BLOCKS_PER_MULTIPROCESSOR),
    ATTRIBUTE(registers_per_sm, MAX_REGISTERS_PER_MULTIPROCESSOR),
    ATTRIBUTE(shared_bytes_per_sm, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    ATTRIBUTE(reserved_shared_bytes, RESERVED_SHARED_MEMORY_PER_BLOCK),
    ATTRIBUTE(clock_khz, CLOCK_RATE),
    ATTRIBUTE(memory_clock_khz, MEMORY_CLOCK_RATE),
    ATTRIBUTE(memory_bus_bits, GLOBAL_MEMORY_BUS_WIDTH),
};

int wt_devices_init(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int version = 0;
    if (!library || wt_library_import(library, imports, WT_COUNT(imports), &driver)) return 0;
    return driver.get_version(&version) == CUDA_SUCCESS ? version : 0;
}

/* As NVML and nvidia-smi write it. */
static uint64_t pack_uuid(struct wt_parcel *parcel, const CUuuid *uuid) {
    char text[48] = "GPU", *end = text + 3;
    for (int i = 0; i < 16; i++)
        end +=
            snprintf(end, 4, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (uint8_t)uuid->bytes[i]);
    return wt_parcel_string(parcel, text);
}

static void pack_device(struct wt_parcel *parcel, int ordinal) {
    CUdevice device;
    if (driver.get(&device, ordinal) != CUDA_SUCCESS) return;
    struct wt_device row = {.device = (uint64_t)ordinal};
    char name[256] = "";
    CUuuid uuid;
    size_t bytes;
    if (driver.get_name(name, sizeof name - 1, device) == CUDA_SUCCESS) row.name = wt_parcel_string(parcel, name);
    if (driver.get_uuid(&uuid, device) == CUDA_SUCCESS) row.uuid = pack_uuid(parcel, &uuid);
    row.memory_bytes = driver.get_memory(&bytes, device) == CUDA_SUCCESS ? bytes : WT_ABSENT;
    for (size_t i = 0; i < WT_COUNT(attributes); i++) {
        int value;
        const bool known = driver.get_attribute(&value, attributes[i].attribute, device) == CUDA_SUCCESS;
        *(uint64_t *)((char *)&row + attributes[i].offset) = known ? (uint64_t)value : WT_ABSENT;
    }
    wt_parcel_add(parcel, WT_KIND_DEVICE, &row);
}

int wt_devices_send(void) {
    int count;
    if (driver.get_count(&count) != CUDA_SUCCESS) return -1;
    struct wt_parcel parcel = {0};
    for (int ordinal = 0; ordinal < count; ordinal++) pack_device(&parcel, ordinal);
    wt_session_send_facts(&parcel);
    return count;
}
