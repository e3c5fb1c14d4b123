#include "sources/nvidia/devices.h"

#include "recorder/session.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/uuid.h"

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

static void read_numbers(CUdevice device, struct wt_device *row) {
    size_t bytes;
    row->memory_bytes = wt_driver.get_memory(&bytes, device) == CUDA_SUCCESS ? bytes : WT_ABSENT;
    for (size_t i = 0; i < WT_COUNT(attributes); i++) {
        int value;
        const bool known = wt_driver.get_attribute(&value, attributes[i].attribute, device) == CUDA_SUCCESS;
        *(uint64_t *)((char *)row + attributes[i].offset) = known ? (uint64_t)value : WT_ABSENT;
    }
}

bool wt_devices_read(int ordinal, struct wt_device *row) {
    CUdevice device;
    if (!wt_driver.get || wt_driver.get(&device, ordinal) != CUDA_SUCCESS) return false;
    *row = (struct wt_device){.device = (uint64_t)ordinal};
    read_numbers(device, row);
    return true;
}

static void pack_device(struct wt_parcel *parcel, int ordinal) {
    CUdevice device;
    if (wt_driver.get(&device, ordinal) != CUDA_SUCCESS) return;
    struct wt_device row = {.device = (uint64_t)ordinal};
    char name[256] = "";
    CUuuid uuid;
    if (wt_driver.get_name(name, sizeof name - 1, device) == CUDA_SUCCESS) row.name = wt_parcel_string(parcel, name);
    if (wt_driver.get_uuid(&uuid, device) == CUDA_SUCCESS)
        row.uuid = wt_parcel_string(parcel, wt_uuid_format(&uuid).text);
    read_numbers(device, &row);
    wt_parcel_add(parcel, WT_KIND_DEVICE, &row);
}

int wt_devices_send(void) {
    int count;
    if (wt_driver.get_count(&count) != CUDA_SUCCESS) return -1;
    struct wt_parcel parcel = {0};
    for (int ordinal = 0; ordinal < count; ordinal++) pack_device(&parcel, ordinal);
    wt_session_send_facts(&parcel);
    return count;
}

bool wt_devices_is_active(int ordinal) {
    CUdevice device;
    unsigned flags;
    int active = 0;
    return wt_driver.get_primary_state && wt_driver.get(&device, ordinal) == CUDA_SUCCESS &&
           wt_driver.get_primary_state(device, &flags, &active) == CUDA_SUCCESS && active;
}
