#include "sources/amd/doctor/examine.h"

#include <unistd.h>

#include "base/clock.h"
#include "sources/amd/identity.h"
#include "sources/amd/smi.h"

static bool has_driver(void) { return access(WT_AMD_DEVICE_NODE, F_OK) == 0; }

static struct wt_error *count_gpus(size_t *count) {
    struct wt_error *error = wt_smi_source.init();
    if (error) return error;
    error = wt_smi_source.count(count);
    wt_smi_source.deinit();
    return error;
}

static void examine(struct wt_checkup *checkup, const void *context WT_UNUSED) {
    struct wt_check *check = &checkup->checks[WT_CHECK_AMD];
    size_t count = 0;
    wt_checkup_step(checkup, "rsmi_init");
    struct wt_error *error = count_gpus(&count);
    checkup->amd_gpu_count = count;
    if (error && has_driver()) {
        wt_check_set_error(check, WT_CHECK_LIMITED, "for GPU telemetry, get rocm-smi to work", error);
        return;
    }
    wt_error_free(error);
    if (!count)
        wt_check_set(check, WT_CHECK_OK, NULL, "%s, and none of its GPUs was found",
                     wt_amd_is_built ? "support is built in" : "support is not built in");
    else if (has_driver() && access(WT_AMD_DEVICE_NODE, R_OK | W_OK) != 0)
        wt_check_set(check, WT_CHECK_LIMITED, "join the group that owns it, usually render",
                     WT_AMD_DEVICE_NODE " cannot be opened, so HIP sees no GPU");
    else
        wt_check_set(check, WT_CHECK_LIMITED, "use `warptape watch` and `warptape monitor` on them",
                     "support is built in, and ROCm SMI sees %zu GPU%s; " WT_AMD_NO_TIMING, count,
                     count == 1 ? "" : "s");
}

const struct wt_examination wt_examine_amd = {examine, WT_CHECK_AMD, WT_CHECK_LIMITED,
                                              "see whether rocm-smi works; the GPU may need a reset"};

/* In a child, since ROCm SMI can block, and ROCm 5's prints to stdout where there is no GPU. */
bool wt_amd_is_present(void) {
    static struct wt_checkup checkup;
    if (has_driver()) return true;
    wt_checkup_isolate(&checkup, &wt_examine_amd, NULL, 5 * WT_SECOND);
    return checkup.amd_gpu_count;
}
