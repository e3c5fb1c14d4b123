/* The driver's own launch pushes our code out of the processor's caches and predictors, so each call and each taken
 * branch costs many times what it would in a loop. These functions therefore have all that they call inlined, across
 * files, and everything rare is marked cold. */
#include "sources/nvidia/launch_shortcut.h"

#include <string.h>

#include "sources/nvidia/wrappers.h"
#include "watch/kernel_names.h"
#include "watch/watcher.h"

enum { PLAIN, CONFIGURED, FORMS };

static struct shortcut {
    _Atomic(struct wt_wrapper *) wrapper;
    void *thunk;
} shortcuts[FORMS][2];

struct launch {
    struct wt_self *self;
    struct wt_wrapper *wrapper;
    struct wt_gpu_stream *stream;
    uint64_t name, end_ns;
    struct wt_log_call call;
};

/* False if this is not the usual case. */
static bool begin(struct launch *launch, const struct shortcut *shortcut, CUfunction function, CUstream handle) {
    launch->self = wt_self();
    launch->wrapper = atomic_load_explicit(&shortcut->wrapper, memory_order_relaxed);
    if (WT_RARELY(
            launch->self->in_driver || wt_watcher_is_paused() || wt_streams_any_capture() ||
            !(launch->stream = wt_streams_find(wt_wrapper_stream(launch->wrapper, (uintptr_t)handle))) ||
            !(launch->name = wt_kernel_name(function, false)) ||
            !wt_log_enter_as(launch->self, &launch->call, &launch->wrapper->function, wt_stream_id(launch->stream))))
        return false;
    launch->self->in_driver = true;
    return true;
}

static void *real(const struct launch *launch) {
    return atomic_load_explicit(&launch->wrapper->real, memory_order_relaxed);
}

/* False if the call failed, and is yet to be logged. */
static bool end(struct launch *launch, CUresult result, const uint64_t shape[7], uint16_t cluster) {
    launch->end_ns = wt_log_leave(&launch->call);
    if (WT_RARELY(result != CUDA_SUCCESS)) return launch->self->in_driver = false;
    const struct wt_stream_place place = wt_stream_issue(launch->stream, 1);
    const bool checkpoint = wt_stream_wants_checkpoint(place);
    struct wt_operation_event *event = wt_log_claim(&launch->call);
    if (event) {
        event->end_ns = launch->end_ns;
        event->stream = wt_stream_id(launch->stream);
        event->sequence = wt_stream_sequence(place);
        if (WT_RARELY(checkpoint)) event->checkpoint = true;
        wt_launch_describe(event, launch->name, shape);
        event->launch.cluster = cluster;
        wt_log_commit(&launch->call, event);
    }
    if (checkpoint) wt_operation_checkpoint(launch->wrapper, place);
    launch->self->in_driver = false;
    return true;
}

#define PLAIN_PARAMETERS                                                                                               \
    CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,                 \
        unsigned shared, CUstream stream, void **parameters, void **extra
#define PLAIN_ARGUMENTS function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra
#define CONFIGURED_PARAMETERS const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra
#define CONFIGURED_ARGUMENTS config, function, parameters, extra

static CUresult launch_plain(const struct shortcut *shortcut, PLAIN_PARAMETERS) {
    typedef CUresult form(PLAIN_PARAMETERS);
    struct launch launch;
    if (!begin(&launch, shortcut, function, stream)) return ((form *)shortcut->thunk)(PLAIN_ARGUMENTS);
    const CUresult result = ((form *)real(&launch))(PLAIN_ARGUMENTS);
    if (!end(&launch, result, (const uint64_t[]){gx, gy, gz, bx, by, bz, shared}, 0))
        wt_operation_fail(launch.wrapper,
                          (const uint64_t[]){(uintptr_t)function, gx, gy, gz, bx, by, bz, shared, (uintptr_t)stream},
                          launch.call, launch.end_ns, result);
    return result;
}

static CUresult launch_configured(const struct shortcut *shortcut, CONFIGURED_PARAMETERS) {
    typedef CUresult form(CONFIGURED_PARAMETERS);
    struct launch launch;
    if (WT_RARELY(!config) || !begin(&launch, shortcut, function, config->hStream))
        return ((form *)shortcut->thunk)(CONFIGURED_ARGUMENTS);
    const CUresult result = ((form *)real(&launch))(CONFIGURED_ARGUMENTS);
    if (!end(&launch, result, WT_SHAPE_OF(config), wt_launch_cluster(config)))
        wt_operation_fail(launch.wrapper, (const uint64_t[]){(uintptr_t)config, (uintptr_t)function}, launch.call,
                          launch.end_ns, result);
    return result;
}

#define FRONT __attribute__((flatten, aligned(64))) static CUresult

FRONT plain(PLAIN_PARAMETERS) { return launch_plain(&shortcuts[PLAIN][0], PLAIN_ARGUMENTS); }
FRONT plain_per_thread(PLAIN_PARAMETERS) { return launch_plain(&shortcuts[PLAIN][1], PLAIN_ARGUMENTS); }
FRONT configured(CONFIGURED_PARAMETERS) { return launch_configured(&shortcuts[CONFIGURED][0], CONFIGURED_ARGUMENTS); }
FRONT configured_per_thread(CONFIGURED_PARAMETERS) {
    return launch_configured(&shortcuts[CONFIGURED][1], CONFIGURED_ARGUMENTS);
}

void *wt_launch_shortcut(const char *stem, struct wt_wrapper *wrapper, void *thunk) {
    static const struct {
        const char *stem;
        void *fronts[2];
    } forms[FORMS] = {{"cuLaunchKernel", {plain, plain_per_thread}},
                      {"cuLaunchKernelEx", {configured, configured_per_thread}}};
    for (size_t form = 0; form < FORMS; form++) {
        struct shortcut *shortcut = &shortcuts[form][wrapper->per_thread];
        if (strcmp(stem, forms[form].stem) != 0 ||
            !atomic_compare_exchange_strong(&shortcut->wrapper, &(struct wt_wrapper *){NULL}, wrapper))
            continue;
        shortcut->thunk = thunk;
        return forms[form].fronts[wrapper->per_thread];
    }
    return NULL;
}
