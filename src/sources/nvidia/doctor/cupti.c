#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sources/nvidia/cupti_library.h"
#include "sources/nvidia/doctor/examine.h"

/* Before CUDA 13, CUPTI counted its versions. Its header gives 12.0 the number 19, but 12.0 and 12.1 answer 18, as 11.8
 * does. So then the library's name tells. */
static uint64_t release_of(uint32_t version, const char *path) {
    static const uint16_t releases[] = {12000, 12020, 12030, 12040, 12050, 12060, 12070, 12080, 12090, 12090};
    if (version == 18 && strstr(basename(path), ".so.12")) return 12000;
    if (version >= 130000) return version / 10000 * 1000 + version / 100 % 100 * 10;
    return version >= 19 && version - 19 < WT_COUNT(releases) ? releases[version - 19] : WT_ABSENT;
}

static void CUPTIAPI ignore(void *unused WT_UNUSED, CUpti_CallbackDomain domain WT_UNUSED,
                            CUpti_CallbackId id WT_UNUSED, const void *data WT_UNUSED) {}

/* The first calls that the recorder makes, which are those that a CUPTI refuses if it does not fit. */
static CUptiResult try_out(struct wt_checkup *checkup, void *driver) {
    __typeof__(cuInit) *init = (__typeof__(cuInit) *)dlsym(driver, "cuInit");
    CUpti_SubscriberHandle subscriber;
    wt_checkup_step(checkup, "cuInit beside CUPTI");
    init(0);
    wt_checkup_step(checkup, "starting CUPTI");
    const CUptiResult result = wt_cupti.subscribe(&subscriber, ignore, NULL);
    return result == CUPTI_SUCCESS ? wt_cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) : result;
}

static const char *remedy_for(CUptiResult result, const char *otherwise) {
    switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: return "another profiler has it; run one of them at a time";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return "run as root, or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return "have profiling enabled for this vGPU on its host";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED: return "switch confidential computing to its devtools mode";
    default: return otherwise;
    }
}

static void judge(struct wt_checkup *checkup, void *driver, int major, const char *remedy) {
    struct wt_check *check = &checkup->checks[WT_CHECK_CUPTI];
    const char *path = checkup->cupti_path;
    const uint64_t cuda = checkup->cupti_cuda;
    char release[64] = "of an unknown release";
    if (cuda != WT_ABSENT)
        snprintf(release, sizeof release, "of CUDA %" PRIu64 ".%" PRIu64, cuda / 1000, cuda % 1000 / 10);
    if (!driver || !checkup->driver_starts) {
        wt_check_set(check, WT_CHECK_SKIPPED, NULL, "%s, %s; it cannot be tried without a GPU", release, path);
        return;
    }
    if (cuda != WT_ABSENT && cuda / 1000 > (uint64_t)major) {
        wt_check_set(check, WT_CHECK_FAILED, remedy, "%s, %s, is newer than the driver", release, path);
        return;
    }
    const CUptiResult result = try_out(checkup, driver);
    if (result == CUPTI_SUCCESS)
        wt_check_set(check, WT_CHECK_OK, NULL, "%s, %s; it starts with this driver", release, path);
    else
        wt_check_set(check, WT_CHECK_FAILED, remedy_for(result, remedy), "%s, %s, refuses to start: %s", release, path,
                     wt_cupti_describe(result));
}

static void examine(struct wt_checkup *checkup, const void *chosen) {
    const bool known = checkup->driver_cuda != WT_ABSENT && checkup->driver_cuda >= 12000;
    const int major = (int)(known ? checkup->driver_cuda : CUDA_VERSION) / 1000;
    char remedy[256];
    snprintf(remedy, sizeof remedy,
             "`pip install nvidia-cuda-cupti%s` in the release of the driver's CUDA, or set WARPTAPE_CUPTI to such a "
             "libcupti.so.%d",
             major == 12 ? "-cu12" : "", major);
    void *driver = checkup->driver_starts ? wt_examine_load_driver(checkup) : NULL;
    wt_checkup_step(checkup, "loading CUPTI");
    struct wt_error *error = wt_cupti_load_for(checkup->python_path, chosen, major);
    if (error) {
        wt_check_set_error(&checkup->checks[WT_CHECK_CUPTI], WT_CHECK_FAILED, remedy, error);
        return;
    }
    wt_examine_locate(wt_cupti.library, checkup->cupti_path);
    uint32_t version;
    /* Without a driver, asking crashes CUPTI 13.2, which brought this function. */
    const bool can_ask = driver || !dlsym(wt_cupti.library, "cuptiActivityGetStructSize");
    if (can_ask && wt_cupti.get_version(&version) == CUPTI_SUCCESS) {
        checkup->cupti_version = version;
        checkup->cupti_cuda = release_of(version, checkup->cupti_path);
    }
    judge(checkup, driver, major, remedy);
}

const struct wt_examination wt_examine_cupti = {examine, WT_CHECK_CUPTI, WT_CHECK_FAILED,
                                                "set WARPTAPE_CUPTI to the libcupti of the driver's CUDA release"};
