#include "sources/nvidia/engines/claim.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/map.h"
#include "sources/nvidia/engines/results.h"

/* Ranks or jobs that share a GPU may start together, and would all find it free. An abstract socket's name is a lock
 * that leaves no file and ends with its process. */
static struct sockaddr_un lock_name(const struct wt_engine_gpu *gpu) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    CUuuid uuid = {0};
    CUdevice device;
    if (wt_driver.get(&device, (int)gpu->device) == CUDA_SUCCESS) wt_driver.get_uuid(&uuid, device);
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "warptape-counters-%" PRIx64 "-%" PRIx64,
             wt_engine_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID), wt_hash_bytes(&uuid, sizeof uuid));
    return name;
}

/* Where sockets are forbidden, it goes without. */
static bool lock_out_others(struct wt_engine_gpu *gpu) {
    const struct sockaddr_un name = lock_name(gpu);
    struct stat status;
    gpu->claim.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    gpu->claim.inode = gpu->claim.fd >= 0 && fstat(gpu->claim.fd, &status) == 0 ? status.st_ino : 0;
    return gpu->claim.fd < 0 || bind(gpu->claim.fd, (const struct sockaddr *)&name, sizeof name) == 0 ||
           errno != EADDRINUSE;
}

static CUptiResult ask(const struct wt_engine_gpu *gpu) {
    CUpti_Profiler_GetCounterAvailability_Params asking =
        WT_PARAMS(Profiler_GetCounterAvailability, .ctx = gpu->context);
    CUptiResult result = wt_perf.ProfilerGetCounterAvailability(&asking);
    if (result != CUPTI_SUCCESS) return result;
    asking.pCounterAvailabilityImage = malloc(asking.counterAvailabilityImageSize);
    result =
        asking.pCounterAvailabilityImage ? wt_perf.ProfilerGetCounterAvailability(&asking) : CUPTI_ERROR_OUT_OF_MEMORY;
    free(asking.pCounterAvailabilityImage);
    return result;
}

bool wt_claim_counters(struct wt_engine_gpu *gpu) {
    if (gpu->claim.held) return true;
    gpu->claim.held = true;
    const CUptiResult result = lock_out_others(gpu) ? ask(gpu) : CUPTI_ERROR_HARDWARE_BUSY;
    if (!wt_results_check(wt_results_engines(), gpu->device, result)) wt_claim_release(gpu);
    return gpu->claim.held;
}

/* The program may have closed that descriptor, and been given its number again. */
void wt_claim_release(struct wt_engine_gpu *gpu) {
    struct stat status;
    if (gpu->claim.held && gpu->claim.inode && fstat(gpu->claim.fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
        status.st_ino == gpu->claim.inode)
        close(gpu->claim.fd);
    gpu->claim.held = false;
}
