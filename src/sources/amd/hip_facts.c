/* What a watched HIP process says of itself: its runtime's release and its devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/session.h"
#include "sources/amd/hip_runtime.h"
#include "sources/amd/identity.h"

/* Attributes kept their numbers from ROCm 5 to 7, which hipDeviceProp_t did not. */
#define ATTRIBUTE(field, name)                                                                                         \
    { offsetof(struct wt_device, field), hipDeviceAttribute##name }
static const struct {
    size_t offset;
    hipDeviceAttribute_t attribute;
} attributes[] = {
    ATTRIBUTE(l2_bytes, L2CacheSize),
    ATTRIBUTE(sm_count, MultiprocessorCount),
    ATTRIBUTE(warp_size, WarpSize),
    ATTRIBUTE(threads_per_sm, MaxThreadsPerMultiProcessor),
    ATTRIBUTE(shared_bytes_per_sm, MaxSharedMemoryPerMultiprocessor),
    ATTRIBUTE(clock_khz, ClockRate),
    ATTRIBUTE(memory_clock_khz, MemoryClockRate),
    ATTRIBUTE(memory_bus_bits, MemoryBusWidth),
};

/* A compute capability is left absent: HIP's would be shown as one of NVIDIA's. */
static void pack_device(struct wt_parcel *parcel, int device) {
    struct wt_device row;
    memset(&row, 0xff, sizeof row); /* absent */
    row.device = (uint64_t)device;
    char name[256] = "", uuid[64] = WT_AMD_UUID_PREFIX;
    row.name = WT_HIP(get_name, name, sizeof name - 1, device) == hipSuccess ? wt_parcel_string(parcel, name) : 0;
    row.uuid = WT_HIP(get_bus, uuid + strlen(uuid), 32, device) == hipSuccess ? wt_parcel_string(parcel, uuid) : 0;
    size_t bytes;
    if (WT_HIP(get_memory, &bytes, device) == hipSuccess) row.memory_bytes = bytes;
    for (size_t i = 0; i < WT_COUNT(attributes); i++) {
        int value; /* 0 where HIP does not know */
        if (WT_HIP(get_attribute, &value, attributes[i].attribute, device) == hipSuccess && value > 0)
            *(uint64_t *)((char *)&row + attributes[i].offset) = (uint64_t)value;
    }
    wt_parcel_add(parcel, WT_KIND_DEVICE, &row);
}

void wt_hip_send_facts(void) {
    char release[32] = "unknown";
    if (wt_hip.major) snprintf(release, sizeof release, "%d.%d", wt_hip.major, wt_hip.minor);
    wt_session_label("hip", release);
    wt_session_label("capture", "watch,hip");
    const char *blocking = getenv("HIP_LAUNCH_BLOCKING");
    if (blocking || getenv("CUDA_LAUNCH_BLOCKING")) wt_session_label("launch_blocking", blocking ? blocking : "0");
    int count;
    if (wt_hip.missing || WT_HIP(get_count, &count) != hipSuccess) return;
    struct wt_parcel parcel = {0};
    for (int device = 0; device < count; device++) pack_device(&parcel, device);
    wt_session_send_facts(&parcel);
}
