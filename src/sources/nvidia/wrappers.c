#include "sources/nvidia/wrappers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/interpose.h"
#include "sources/nvidia/launch_shortcut.h"
#include "sources/nvidia/watcher.h"

static int look_up(struct wt_wrapper *wrapper, const uint64_t *arguments);

static const struct wt_wrapper_rule *find_rule(const char *stem) {
    static const struct wt_wrapper_rule own_rules[] = {{.pattern = "cuGetProcAddress*", .handle = look_up}, {0}};
    static const struct wt_wrapper_rule *const tables[] = {own_rules, wt_cuda_operation_rules, wt_cuda_lifetime_rules};
    const struct wt_wrapper_rule *rule = NULL;
    for (size_t i = 0; !rule && i < WT_COUNT(tables); i++) rule = wt_wrapper_rule_for(tables[i], stem);
    return rule;
}

/* These only read the host's own state, and fail only for a program that is finding out whether CUDA has started.
 * PyTorch calls them twenty times for each launch, and to wrap them would cost more than the launches do. The export
 * table is how NVIDIA's own libraries make sure of the driver. */
static bool is_left_alone(const char *name) {
    static const char *const names[] = {
        "cuCtxGetCurrent",    "cuCtxGetDevice",  "cuCtxGetDevice_v2", "cuDevicePrimaryCtxGetState",
        "cuDriverGetVersion", "cuGetErrorName",  "cuGetErrorString",  "cuGetExportTable",
        "cuCtxGetLimit",      "cuKernelGetName", "cuFuncGetName"};
    for (size_t i = 0; i < WT_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

/* `name` must last. */
static void *add_wrapper(const char *name, void *real) {
    const size_t length = strlen(name);
    const bool per_thread = length > 5 && strncmp(name + length - 5, "_pt", 3) == 0;
    char stem[WT_WRAPPER_NAME_BYTES];
    snprintf(stem, sizeof stem, "%.*s", (int)length - (per_thread ? 5 : 0), name);
    struct wt_wrapper *wrapper = wt_wrappers_add(&wt_cuda_vendor, name, find_rule(stem), per_thread);
    if (!wrapper) return NULL;
    void *shortcut = wt_launch_shortcut(stem, wrapper, wrapper->front);
    wrapper->front = shortcut ? shortcut : is_left_alone(name) ? real : wrapper->front;
    return wt_wrapper_publish(wrapper, real);
}

static bool is_driver_function(const char *name) {
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

static void *choose(void *unused WT_UNUSED, const char *name, void *original) {
    if (!is_driver_function(name)) return NULL;
    void *front = wt_wrappers_front(&wt_cuda_vendor, original);
    return front ? front : add_wrapper(name, original);
}

bool wt_cuda_wrap(void *library) { return wt_interpose_chosen(library, choose, NULL); }

/* NVIDIA's driver gives out the functions that it exports. One that stands in for it may not, and then the version
 * says which form is meant. */
static void *wrap_unexported(const char *base, int version, bool per_thread, void *real) {
    const bool changed_in_13 = strcmp(base, "cuCtxSynchronize") == 0 || strstr(base, "BatchAsync");
    const bool changed_in_12 = strstr(base, "KernelNodeSetParams");
    const int since = changed_in_13 ? 13000 : strstr(base, "Prefetch") ? 12020 : changed_in_12 ? 12000 : 3020;
    char name[WT_WRAPPER_NAME_BYTES];
    snprintf(name, sizeof name, "%s_v2", base);
    const bool second = version >= since && wt_wrappers_original(&wt_cuda_vendor, name);
    snprintf(name, sizeof name, "%s%s%s", base, second ? "_v2" : "", per_thread ? "_ptsz" : "");
    char *kept = strdup(name);
    void *front = kept ? add_wrapper(kept, real) : NULL;
    if (!front) free(kept);
    return front;
}

static int look_up(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    const CUresult result = wt_wrapper_call(wrapper, arguments);
    const char *name = (const char *)arguments[0];
    void **found = (void **)arguments[1];
    if (result != CUDA_SUCCESS || !*found || !is_driver_function(name)) return result;
    void *front = wt_wrappers_front(&wt_cuda_vendor, *found);
    if (!front)
        front = wrap_unexported(name, (int)arguments[2], arguments[3] & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
                                *found);
    if (front) *found = front;
    return result;
}
