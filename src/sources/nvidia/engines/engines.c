#include "sources/nvidia/engines/engines.h"

#include <stdlib.h>

#include "base/thread.h"
#include "recorder/session.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/engines/claim.h"
#include "sources/nvidia/engines/cubins.h"
#include "sources/nvidia/engines/hold.h"
#include "sources/nvidia/engines/ledger.h"
#include "sources/nvidia/engines/results.h"
#include "sources/nvidia/engines/samplers.h"
#include "sources/nvidia/engines/study.h"
#include "sources/nvidia/engines/traced_times.h"
#include "sources/nvidia/engines/turns.h"

enum { MAX_CONTEXTS = 32, BY_KERNEL = WT_ENGINE_COUNTERS | WT_ENGINE_SASS };
#define TICK_NS (100 * WT_MS)
/* Each reading of PC samples repeats the rows of every instruction that was seen. */
enum { TICKS_BETWEEN_PC_READINGS = 10 };
/* For the work that was launched inside a window to finish, and for a measurement at exit. */
#define LAST_WORK_NS (2 * WT_SECOND)
#define LAST_MEASUREMENT_S 10
#define RETRY_WORK_NS (300 * WT_MS)

static struct {
    pthread_mutex_t lock;
    _Atomic pid_t pid; /* that prepared them; a forked child leaves them alone */
    atomic_bool on;
    bool active, initialized, gone, late;
    unsigned available;
    struct wt_bell bell;
    struct wt_engine_gpu gpus[MAX_CONTEXTS];
} engines = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    bool own, studying;
    int cancellable;
    struct wt_driver_visit visit;
} thread;

bool wt_engines_own_thread(void) { return thread.own; }

/* A thread that was cancelled with the lock would stop the job. While it studies a launch, it keeps the lock. */
static void enter(void) {
    if (!thread.studying) pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &thread.cancellable);
    thread.own = true;
    thread.visit = wt_driver_begin_visit();
}

static void leave(void) {
    wt_driver_end_visit(thread.visit);
    thread.own = false;
    if (!thread.studying) pthread_setcancelstate(thread.cancellable, NULL);
}

static void lock(void) {
    pthread_mutex_lock(&engines.lock);
    enter();
}

static void unlock(void) {
    leave();
    pthread_mutex_unlock(&engines.lock);
}

static struct wt_engine_gpu *find(CUcontext context) {
    for (size_t i = 0; i < MAX_CONTEXTS; i++)
        if (engines.gpus[i].context == context) return &engines.gpus[i];
    return NULL;
}

/* Stopping may wait for the GPU, and must not if that hangs. Then the samplers' thread tries again. */
static void stop(struct wt_engine_gpu *gpu, uint64_t patience_ns) {
    CUcontext unused;
    if (gpu->context && gpu->sampling && wt_driver.push_context(gpu->context) == CUDA_SUCCESS) {
        if (wt_study_quiet(gpu, patience_ns)) {
            wt_study_abandon(gpu);
            wt_samplers_stop(gpu);
            wt_hold_open();
        }
        wt_pc_sampler_read(&gpu->pc);
        wt_pm_sampler_read(&gpu->pm);
        wt_driver.pop_context(&unused);
    }
    if (!gpu->sampling && !engines.on) wt_claim_release(gpu);
}

static void deliver(void) {
    wt_cubins_store_wanted();
    wt_results_send();
}

static void stop_all(void) {
    for (size_t i = 0; i < MAX_CONTEXTS; i++) stop(&engines.gpus[i], LAST_WORK_NS);
    deliver();
    if (wt_session_options()->watching) wt_cubins_forget_stored();
}

static bool tick(uint64_t ticks) {
    const bool seldom = ticks % TICKS_BETWEEN_PC_READINGS == 0;
    bool busy = engines.on;
    for (struct wt_engine_gpu *gpu = engines.gpus; gpu < engines.gpus + MAX_CONTEXTS; gpu++) {
        if (seldom && (!engines.on || (wt_turn_gpu() == gpu && wt_turn_is_overdue()))) stop(gpu, RETRY_WORK_NS);
        if (seldom) wt_pc_sampler_read(&gpu->pc);
        wt_pm_sampler_read(&gpu->pm);
        busy |= gpu->sampling;
    }
    deliver();
    return busy;
}

static void *read_periodically(void *unused WT_UNUSED) {
    for (uint64_t ticks = 1;; ticks++) {
        const uint32_t seen = wt_bell_read(&engines.bell);
        pthread_mutex_lock(&engines.lock);
        const bool usable = !engines.gone;
        if (usable) enter();
        const bool busy = usable && tick(ticks);
        if (usable) leave();
        pthread_mutex_unlock(&engines.lock);
        wt_bell_wait(&engines.bell, seen, busy ? TICK_NS : 3600 * WT_SECOND);
    }
    return NULL;
}

void wt_engines_end(bool exiting) {
    if (engines.pid != getpid() || thread.studying) return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LAST_MEASUREMENT_S;
    engines.on = false;
    wt_session_now.scope_watcher = NULL;
    if (exiting ? pthread_mutex_timedlock(&engines.lock, &deadline) : pthread_mutex_lock(&engines.lock)) return;
    if (engines.active) {
        enter();
        stop_all();
        wt_study_forget();
        wt_results_end();
        leave();
    }
    engines.active = false;
    engines.gone |= exiting;
    pthread_mutex_unlock(&engines.lock);
}

static void end_at_exit(void) { wt_engines_end(true); }

/* CUPTI 13.0 fails at this inside cuInit, and manages later. Our exit handler must run before those that it adds. */
static bool initialize(uint32_t device) {
    if (engines.initialized) return true;
    const CUptiResult result = wt_perf.ProfilerInitialize(&WT_PARAMS(Profiler_Initialize));
    if (!wt_results_check(wt_results_engines(), device, result)) return false;
    engines.initialized = wt_thread_start("warptape-sample", read_periodically, NULL) && atexit(end_at_exit) == 0;
    return engines.initialized || wt_results_check(wt_results_engines(), device, CUPTI_ERROR_OUT_OF_MEMORY);
}

static struct wt_engine_gpu *find_or_add(CUcontext context) {
    struct wt_engine_gpu *gpu = find(context);
    uint32_t device;
    if (gpu || !(gpu = find(NULL)) || wt_cupti.get_device_id(context, &device) != CUPTI_SUCCESS || !initialize(device))
        return gpu && gpu->context ? gpu : NULL;
    CUpti_Device_GetChipName_Params chip = WT_PARAMS(Device_GetChipName, .deviceIndex = device);
    if (!wt_results_check(wt_results_engines(), device, wt_perf.DeviceGetChipName(&chip))) return NULL;
    gpu->device = device;
    gpu->chip = chip.pChipName;
    gpu->context = context;
    return gpu;
}

static bool says_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return wt_driver.is_capturing(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A capture that began before profiling did was not counted. The legacy stream shows it, if its stream is blocking. */
static bool is_capturing(const struct wt_launch *launch) {
    return wt_hold_is_capturing() || (launch && says_capturing(launch->config.hStream)) ||
           (engines.late && says_capturing(CU_STREAM_LEGACY));
}

/* Starting allocates, which a capture on another thread would not survive. */
static void start_sampling(struct wt_engine_gpu *gpu) {
    if (gpu->sampling || !wt_hold_close()) return;
    wt_samplers_start(gpu);
    wt_hold_open();
    wt_bell_ring(&engines.bell);
}

static void show_graphs(struct wt_engine_gpu *gpu) {
    if (wt_study_quiet(gpu, LAST_WORK_NS)) {
        wt_samplers_stop(gpu);
        wt_hold_open();
        return;
    }
    gpu->kernel_switches = wt_kinds_kernel_switches();
    wt_results_note("the kernels of graphs may be missing from the trace, as the GPU was never idle; use --rerun");
}

static bool takes_work(CUcontext context) {
    return atomic_load_explicit(&engines.on, memory_order_relaxed) && context && wt_results_engines() &&
           !thread.studying;
}

bool wt_engines_are_ready(CUcontext context, bool for_graph) {
    if (!takes_work(context)) return true;
    const struct wt_engine_gpu *gpu = find(context);
    return gpu && gpu->sampling && !(for_graph && wt_samplers_hide_graphs(gpu));
}

void wt_engines_before_work(CUcontext context, const struct wt_launch *launch) {
    const bool measures = launch && (wt_results_engines() & BY_KERNEL);
    if (!takes_work(context) || (!measures && wt_engines_are_ready(context, !launch))) return;
    struct wt_engine_gpu *gpu;
    lock();
    if (engines.on && !is_capturing(launch) && (gpu = find_or_add(context))) {
        if (!launch && wt_samplers_hide_graphs(gpu)) show_graphs(gpu);
        start_sampling(gpu);
        thread.studying = measures && wt_study_begin_launch(gpu, launch);
        if (!thread.studying) start_sampling(gpu);
    }
    leave();
    if (!thread.studying) pthread_mutex_unlock(&engines.lock);
}

void wt_engines_after_work(bool launched) {
    if (!thread.studying) return;
    enter();
    wt_study_end_launch(launched);
    if (!engines.on) stop_all();
    thread.studying = false;
    unlock();
}

static bool watch_scope(const char *name) {
    if (thread.studying || thread.own || engines.pid != getpid() || (name && !engines.on)) return false;
    const int saved_errno = errno;
    CUcontext context = NULL;
    struct wt_engine_gpu *gpu = NULL;
    lock();
    if (name && engines.on && (wt_results_engines() & WT_ENGINE_SCOPES) && !is_capturing(NULL) &&
        wt_driver.get_context(&context) == CUDA_SUCCESS && context)
        gpu = find_or_add(context);
    const bool measured = gpu && wt_study_begin_scope(gpu, name);
    if (!name && engines.active) wt_study_end_scope();
    unlock();
    errno = saved_errno;
    return measured;
}

void wt_engines_context_begins(void) { wt_ledger_count_context(true); }

void wt_engines_context_ends(CUcontext context) {
    wt_ledger_count_context(false);
    struct wt_engine_gpu *gpu = engines.pid == getpid() ? find(context) : NULL;
    if (!gpu || thread.studying) return;
    lock();
    if (!engines.gone) {
        wt_study_abandon(gpu);
        wt_samplers_stop(gpu);
        deliver();
    }
    wt_claim_release(gpu);
    gpu->event = NULL;
    gpu->compare = NULL;
    gpu->context = NULL;
    unlock();
}

void wt_engines_switch(bool on) {
    if (engines.pid != getpid()) return;
    /* A window may close at the very launch that this thread is studying. */
    if (thread.studying) {
        engines.on = on;
        return;
    }
    pthread_mutex_lock(&engines.lock);
    if (atomic_exchange(&engines.on, on && engines.active) && !on) {
        enter();
        stop_all();
        leave();
    }
    pthread_mutex_unlock(&engines.lock);
}

static void reset_in_child(void) {
    engines.on = false;
    wt_hold_reset_in_child();
    for (size_t i = 0; i < MAX_CONTEXTS; i++) wt_claim_release(&engines.gpus[i]);
}

static void start_for_the_process(bool inside_cuinit) {
    wt_cubins_listen();
    if (inside_cuinit) wt_ledger_begin();
    pthread_atfork(NULL, NULL, reset_in_child);
    engines.late = !inside_cuinit;
    engines.pid = getpid();
}

/* An older one has PC sampling too, but before 12.4 it lays the samples out in another way. */
static bool cupti_is_recent(void) {
    enum { CUDA_12_6 = 24 };
    uint32_t version;
    return wt_cupti.get_version(&version) == CUPTI_SUCCESS && version >= CUDA_12_6;
}

static unsigned usable(unsigned wanted) {
    char names[WT_ENGINES_TEXT_BYTES];
    if (!engines.pid && wt_driver.can_watch && cupti_is_recent() && wt_cuda_functions_bind())
        engines.available = wt_perf_bind(wt_cupti.library);
    const unsigned first = wt_engines_first_pass(wanted);
    wt_engines_format(wanted & ~first, names);
    if (wanted != first)
        wt_session_note(WT_PROFILE_TOPIC,
                        "%s cannot share a run with the other engines; use `warptape profile --rerun`", names);
    wt_engines_format(first & ~engines.available, names);
    if (first & ~engines.available)
        wt_session_note(WT_PROFILE_TOPIC, "profiling with %s needs the driver and the CUPTI of CUDA 12.6 or later",
                        names);
    return first & engines.available;
}

bool wt_engines_prepare(const struct wt_options *options, bool inside_cuinit) {
    unsigned wanted;
    wt_error_free(wt_engines_parse(options->engines, &wanted));
    if (!wanted) return false;
    char names[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(wanted, names);
    wt_session_label("engines", names);
    wt_session_label("cache", options->cold ? "cold" : "warm");
    wt_session_label("clocks", "untouched");
    pthread_mutex_lock(&engines.lock);
    wt_results_begin(wanted = usable(wanted));
    if (wanted && !engines.pid) start_for_the_process(inside_cuinit);
    if (wanted & BY_KERNEL) wt_traced_times_begin();
    wt_cubins_forget_stored();
    engines.active = wanted;
    if (wanted & WT_ENGINE_SCOPES) wt_session_now.scope_watcher = watch_scope;
    pthread_mutex_unlock(&engines.lock);
    return wanted;
}
