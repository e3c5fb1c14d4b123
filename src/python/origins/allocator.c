#include "python/origins/allocator.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <warptape/record.h>

#include "base/sums.h"
#include "python/origins/threads.h"
#include "recorder/interpose.h"

#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/* Below a step's peak, a change is written once it is this fraction of what is reserved. */
enum { MAX_DEVICES = 64, RESOLUTION = 64, DEVICE_TYPE_CUDA = 1 };

/* `device` is a c10::Device: a byte for the type, and one for the index. */
typedef void report_function(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device);

/* The allocator reports under a lock for each device, but steps end outside it. */
static struct device {
    _Atomic uint64_t allocated, reserved, written, peak;
    atomic_bool used;
    char allocated_name[32], reserved_name[32];
} devices[MAX_DEVICES];

static report_function *report;
static atomic_bool following;

static void put(_Atomic uint64_t *place, uint64_t value) { atomic_store_explicit(place, value, memory_order_relaxed); }

static void write_allocated(struct device *device, uint64_t allocated) {
    put(&device->written, allocated);
    wt_counter_set(device->allocated_name, (double)allocated);
}

static void update(struct device *device, uint64_t allocated, uint64_t reserved, bool exactly) {
    if (!device->used) wt_threads_may_emit = device->used = exactly = true;
    if (exactly || reserved != device->reserved) wt_counter_set(device->reserved_name, (double)reserved);
    const uint64_t written = device->written, change = wt_distance(allocated, written);
    if (exactly || allocated > device->peak || change > reserved / RESOLUTION) write_allocated(device, allocated);
    put(&device->allocated, allocated);
    put(&device->reserved, reserved);
    put(&device->peak, wt_max(device->peak, allocated));
}

static void on_report(void *block, int64_t change, size_t allocated, size_t reserved, uint64_t device) {
    const uint8_t type = (uint8_t)device, index = (uint8_t)(device >> 8);
    if (following && type == DEVICE_TYPE_CUDA && index < MAX_DEVICES)
        update(&devices[index], allocated, reserved, false);
    report(block, change, allocated, reserved, device);
}

static bool interpose(void) {
    for (unsigned i = 0; i < MAX_DEVICES; i++) {
        snprintf(devices[i].allocated_name, sizeof devices[i].allocated_name, "torch.allocated_bytes:%u", i);
        snprintf(devices[i].reserved_name, sizeof devices[i].reserved_name, "torch.reserved_bytes:%u", i);
    }
    void *library = wt_interpose_find("libc10.so*"), *original = library ? dlsym(library, REPORT) : NULL;
    memcpy(&report, &original, sizeof report);
    return original && wt_interpose(library, &(struct wt_hook){REPORT, (void *)on_report}, 1);
}

/* Python asks again if our modules were dropped from sys.modules, and then the hook would be taken for the original. */
bool wt_allocator_init(void) {
    static bool tried, works;
    if (!tried) works = interpose();
    tried = true;
    return works;
}

void wt_allocator_follow(bool on) {
    for (unsigned i = 0; on && i < MAX_DEVICES; i++) {
        devices[i].used = false;
        devices[i].peak = 0;
    }
    following = on;
}

void wt_allocator_set(unsigned device, uint64_t allocated_bytes, uint64_t reserved_bytes) {
    if (following && device < MAX_DEVICES && (reserved_bytes || devices[device].used))
        update(&devices[device], allocated_bytes, reserved_bytes, true);
}

void wt_allocator_end_step(void) {
    for (struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        if (!device->used) continue;
        /* Also what has not changed, since its last sample may have been evicted. */
        wt_counter_set(device->reserved_name, (double)device->reserved);
        write_allocated(device, device->allocated);
        put(&device->peak, device->written);
    }
}
