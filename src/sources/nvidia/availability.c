#include "sources/nvidia/availability.h"

#include <dlfcn.h>

#include "config/tools.h"
#include "recorder/emit.h"
#include "recorder/home.h"
#include "sources/nvidia/cupti_library.h"
#include "sources/nvidia/tracer.h"

#define DRIVER "libcuda.so.1"

/* For the driver's functions that give one number. They may be our own wrappers. */
static CUresult ask(void *driver, const char *function, int *answer) {
    CUresult (*const call)(int *) = driver ? (CUresult(*)(int *))dlsym(driver, function) : NULL;
    dlerror();
    const bool was_muted = wt_emit_mute_thread(true);
    const CUresult result = call ? call(answer) : CUDA_ERROR_NOT_FOUND;
    wt_emit_mute_thread(was_muted);
    return result;
}

bool wt_availability_cuda_started(void) {
    return ask(dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD), "cuDeviceGetCount", &(int){0}) == CUDA_SUCCESS;
}

bool wt_availability_await_cuda(void) {
    if (wt_availability_cuda_started()) return true;
    wt_home_invite(WT_CUDA_VARIABLE);
    return wt_availability_cuda_started();
}

struct wt_error *wt_availability_check_tools(void) {
    const char *rival = wt_tool_rival(NULL);
    /* We were loaded through that variable, so it names us by a link. */
    if (!rival || (wt_home_injected && wt_mode_from_environment() != WT_MODE_WATCH)) return NULL;
    return wt_error_new(WT_ERROR_STATE, "another profiler (%s) has the GPU; run one of them at a time", rival);
}

static struct wt_error *check_driver(int *version) {
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_LOCAL);
    const CUresult result = ask(driver, "cuDriverGetVersion", version);
    if (result != CUDA_SUCCESS)
        return wt_error_new(WT_ERROR_UNAVAILABLE,
                            "this machine has no NVIDIA driver (" DRIVER " %s); see `warptape doctor`",
                            driver ? "is only a stub" : "was not found");
    if (*version < 12000)
        return wt_error_new(WT_ERROR_UNAVAILABLE, "the driver is for CUDA %d.%d, and warptape needs 12 or later",
                            *version / 1000, *version % 1000 / 10);
    if (ask(driver, "cuDeviceGetCount", &(int){0}) == CUDA_ERROR_NO_DEVICE)
        return wt_error_new(WT_ERROR_UNAVAILABLE, "CUDA sees no GPU; see `warptape doctor`");
    return NULL;
}

struct wt_error *wt_availability_check_driver(void) {
    return check_driver(&(int){0});
}

struct wt_error *wt_availability_check(const char *cupti) {
    bool attached;
    int version = 0;
    struct wt_error *error = wt_tracer_check(&attached);
    if (!error && !attached) error = wt_availability_check_tools();
    if (!error) error = check_driver(&version);
    if (!error && !attached) error = wt_cupti_probe(cupti, version / 1000);
    if (error && error->code != WT_ERROR_NO_MEMORY) error->code = WT_ERROR_UNAVAILABLE;
    return error;
}
