/* Which of HIP's functions are wrapped, and HIP's answers to the watcher. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "recorder/emit.h"
#include "recorder/interpose.h"
#include "recorder/message.h"
#include "sources/amd/hip.h"
#include "sources/amd/hip_runtime.h"
#include "sources/amd/identity.h"

/* So that those with a rule always find room. HIP 7.1 has 212, and 170 with one. */
enum { MAX_WITHOUT_RULE = 300 };

/* Not all of HIP's functions return a hipError_t, so only families that do are wrapped for their failures. That leaves
 * out hipGetDevice and hipGetLastError, which frameworks call around each launch. */
static bool has_failures(const char *name) {
    static const char *const families[] = {"Array", "Device",  "Drv", "Event",  "Func",      "Graph",     "Host",
                                           "Ipc",   "Library", "Mem", "Module", "Occupancy", "SetDevice", "Stream"};
    if (strncmp(name, "hip", 3) != 0 || strcmp(name, "hipDevicePrimaryCtxGetState") == 0) return false;
    for (size_t i = 0; i < WT_COUNT(families); i++)
        if (strncmp(name + 3, families[i], strlen(families[i])) == 0) return true;
    return false;
}

/* These two are also exported with C++ linkage, which is how ROCm's own libraries call them. */
static const char *plain(const char *name) {
    return fnmatch("_Z24hipExtModuleLaunchKernelP*", name, 0) == 0   ? "hipExtModuleLaunchKernel"
           : fnmatch("_Z24hipHccModuleLaunchKernelP*", name, 0) == 0 ? "hipHccModuleLaunchKernel"
                                                                     : name;
}

static void *choose(void *unused WT_UNUSED, const char *symbol, void *original) {
    static _Atomic unsigned without_rule;
    void *front = wt_wrappers_front(&wt_hip_vendor, original);
    if (front) return front;
    const char *name = plain(symbol);
    const size_t length = strlen(name);
    const bool per_thread = length > 4 && strcmp(name + length - 4, "_spt") == 0;
    char stem[WT_WRAPPER_NAME_BYTES] = "";
    snprintf(stem, sizeof stem, "%.*s", (int)length - (per_thread ? 4 : 0), name);
    const struct wt_wrapper_rule *rule = wt_wrapper_rule_for(wt_hip_operation_rules, stem);
    if (!rule) rule = wt_wrapper_rule_for(wt_hip_lifetime_rules, stem);
    const bool wrapped = rule || (has_failures(name) && without_rule++ < MAX_WITHOUT_RULE);
    struct wt_wrapper *wrapper =
        wrapped || wt_hip_is_imported(name) ? wt_wrappers_add(&wt_hip_vendor, name, rule, per_thread) : NULL;
    if (!wrapper) return NULL;
    if (!wrapped) wrapper->front = original;
    return wt_wrapper_publish(wrapper, original);
}

void wt_hip_attach(void) {
    static atomic_bool wrapped;
    /* A wheel's copy may have a hash in its name. */
    void *library = wrapped ? NULL : wt_interpose_find("libamdhip64[.-]*");
    if (!library) return;
    if (!wt_interpose_chosen(library, choose, NULL)) {
        wt_message_init();
        wt_message("process %d is not watched: HIP's functions cannot be wrapped: %m", (int)getpid());
    }
    wrapped = true;
}

static const char *error_name(int result) {
    wt_hip_import();
    return wt_hip.get_error_name ? wt_hip.get_error_name(result) : NULL;
}

static struct wt_error *declare(void) {
    wt_hip_send_facts();
    return wt_hip.missing
               ? wt_error_new(WT_ERROR_VERSION, "this HIP lacks %s; warptape needs ROCm 5.2 or later", wt_hip.missing)
               : NULL;
}

static void relax_thread(void) {
    (void)WT_HIP(exchange_capture_mode, &(hipStreamCaptureMode){hipStreamCaptureModeRelaxed});
}

/* Kernel times would come from rocprofiler-sdk, through this and `deliver`. */
static struct wt_error *switch_tracing(bool on, const char *reason, bool may_wait WT_UNUSED) {
    if (on) return wt_error_new(WT_ERROR_UNAVAILABLE, WT_AMD_NO_TIMING "; HIP's calls are still logged");
    wt_emit_tracing(false, reason);
    return NULL;
}

static const int faults[] = {
    hipErrorECCNotCorrectable, hipErrorIllegalAddress, hipErrorLaunchTimeOut, hipErrorAssert, hipErrorLaunchFailure, 0};

const struct wt_vendor wt_hip_vendor = {
    .api = WT_API_HIP,
    .name = "HIP",
    .faults = faults,
    .error_name = error_name,
    .bind = wt_hip_bind,
    .declare = declare,
    .relax_thread = relax_thread,
    .switch_tracing = switch_tracing,
};
