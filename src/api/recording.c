/* The part of warptape/record.h that starts, steers and stops a recording. */
#include <warptape/record.h>

#include <inttypes.h>
#include <stdlib.h>

#include "base/caller.h"
#include "base/files.h"
#include "base/sized.h"
#include "config/engines.h"
#include "config/tools.h"
#include "recorder/session.h"
#include "recorder/stamp.h"
#include "recorder/window.h"
#include "sources/nvidia/availability.h"
#include "sources/nvidia/capture.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/tracer.h"
#include "tape/layout.h"
#include "watch/watcher.h"

#define LAST_WORK_NS (10 * WT_SECOND)

/* `lock` is held throughout a call that may wait. It is taken before `current_lock`, which is never held for long. */
static struct {
    pthread_mutex_t lock, current_lock;
    bool started;
    struct wt_recording current;
} api = {.lock = PTHREAD_MUTEX_INITIALIZER, .current_lock = PTHREAD_MUTEX_INITIALIZER};

static void reset_in_child(void) {
    api.lock = api.current_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    api.started = false;
}

static void guard_fork(void) { pthread_atfork(NULL, NULL, reset_in_child); }

static void lock(pthread_mutex_t *mutex) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_fork);
    pthread_mutex_lock(mutex);
}

/* Lets go of `api.lock`. */
static struct wt_error *leave(struct wt_error *error) {
    pthread_mutex_unlock(&api.lock);
    return error;
}

static struct wt_error *not_recording(void) {
    return wt_error_new(WT_ERROR_STATE, "nothing is being recorded; start a recording first");
}

struct wt_error *wt_gpu_check(void) {
    WT_SPARE_CALLER;
    return wt_demand_check();
}

static struct wt_recording describe(const struct wt_ring *ring, uint64_t start_ns, bool joined) {
    const struct wt_destination *to = &ring->header->destination;
    struct wt_recording recording = {.start_ns = start_ns, .end_ns = WT_ABSENT, .joined = joined};
    _Static_assert(sizeof recording.path == PATH_MAX, "it holds any path");
    wt_path(recording.path, "%s/" WT_STREAM_FORMAT, to->output, to->run, to->stream);
    return recording;
}

static void set_current(const struct wt_recording *recording) {
    pthread_mutex_lock(&api.current_lock);
    if ((api.started = recording)) api.current = *recording;
    pthread_mutex_unlock(&api.current_lock);
}

static struct wt_error *read_options(struct wt_options *options, const struct wt_start_options *sized) {
    struct wt_start_options given;
    struct wt_error *error = wt_sized_read(&given, sizeof given, sized, "wt_start_options");
    if (error) return error;
    if (given.flags & ~WT_START_UNTRACED)
        return wt_error_new(WT_ERROR_USAGE, "flags: warptape %s does not know %#" PRIx64, wt_version(),
                            given.flags & ~WT_START_UNTRACED);
    const char *file = NULL;
    for (const char *const *setting = given.settings; setting && *setting; setting++) {
        if (**setting == '-') return wt_error_new(WT_ERROR_USAGE, "settings: write %s without its dashes", *setting);
        if (strncmp(*setting, "config=", 7) == 0) file = *setting + 7;
    }
    error = wt_options_load(options, WT_MODE_RECORD, file);
    options->rerun = false; /* a launcher's variable, or its file */
    for (const char *const *setting = given.settings; !error && setting && *setting; setting++)
        if (strncmp(*setting, "config=", 7) != 0) error = wt_options_apply(options, *setting);
    if (!error && given.output)
        error = wt_option_set(options, wt_option_find(options, "output", 6), given.output, "output");
    if (!error && options->rerun)
        error = wt_error_new(WT_ERROR_USAGE, "rerun: a program cannot run itself again; make one recording for each "
                                             "group of engines, or use `warptape profile --rerun`");
    options->untraced = given.flags & WT_START_UNTRACED;
    return error ? error : wt_options_check(options);
}

/* What rules out even the GPU's telemetry. Other trouble is noted as CUPTI is attached. */
static struct wt_error *find_obstacle(void) {
    struct wt_error *error = wt_tracer_check(&(bool){false});
    if (error && error->code == WT_ERROR_UNAVAILABLE) return error;
    wt_error_free(error);
    error = wt_availability_check_tools();
    return error ? error : wt_availability_check_driver();
}

static void meet_cuda(void) {
    struct wt_error *error = find_obstacle();
    if (error) {
        wt_session_note(error->code == WT_ERROR_STATE ? "other_profiler" : "no_gpu",
                        "GPU work is not being recorded: %s", error->message);
        wt_capture_forgo();
    } else if (wt_availability_await_cuda()) {
        wt_capture_begin(false);
    }
    wt_error_free(error);
}

static struct wt_error *open_own(const struct wt_options *options) {
    wt_window_forget();
    struct wt_error *error = wt_options_make_directories(options);
    if (error || (error = wt_session_open(options))) return error;
    meet_cuda();
    return NULL;
}

static void note_unmet_engines(const struct wt_options *options) {
    unsigned wanted = 0, running = 0;
    wt_error_free(wt_engines_parse(options->engines, &wanted));
    wt_error_free(wt_engines_parse(wt_session_options()->engines, &running));
    char names[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(wanted & ~running, names);
    if (wanted & ~running)
        wt_session_note(WT_PROFILE_TOPIC,
                        "the program asked for profiling with %s, but its launcher's options hold; give that --engines",
                        names);
}

static struct wt_error *start(struct wt_options *options, const struct wt_start_options *given) {
    struct wt_error *error = read_options(options, given);
    if (error) return error;
    if (api.started)
        return wt_error_new(WT_ERROR_STATE,
                            "a recording is running already, into %s; stop it first, or if gpufl's init began it, "
                            "shut gpufl down",
                            api.current.path);
    const bool joined = wt_session_start();
    if (!joined && wt_watcher_is_on())
        return wt_error_new(WT_ERROR_STATE, "this process was to be watched, and that has failed: see its stderr");
    const uint64_t start_ns = wt_wall_ns();
    if (joined) note_unmet_engines(options);
    if (joined)
        wt_window_hold(!options->untraced);
    else if ((error = open_own(options)))
        return error;
    const struct wt_ring *ring = wt_session_ring();
    if (!ring) return wt_error_new(WT_ERROR_STATE, "the process is exiting");
    /* Events are timed in steps. */
    const struct wt_recording recording = describe(ring, wt_stamp_round(start_ns), joined);
    set_current(&recording);
    return NULL;
}

struct wt_error *wt_start(const struct wt_start_options *given) {
    WT_SPARE_CALLER;
    lock(&api.lock);
    struct wt_options *options = calloc(1, sizeof *options);
    struct wt_error *error = options ? start(options, given) : wt_error_no_memory();
    free(options);
    return leave(error);
}

static struct wt_error *stop(struct wt_recording *recording) {
    set_current(NULL);
    if (recording->joined) {
        wt_window_release();
        wt_window_hold(false);
        wt_tracer_deliver_within(LAST_WORK_NS);
        recording->end_ns = wt_wall_ns();
        return wt_session_commit();
    }
    wt_capture_end(LAST_WORK_NS);
    if (!wt_demand_is_waiting()) wt_home_uninvite(WT_CUDA_VARIABLE);
    recording->end_ns = wt_wall_ns();
    return wt_session_close();
}

struct wt_error *wt_stop(struct wt_recording *given) {
    WT_SPARE_CALLER;
    lock(&api.lock);
    struct wt_error *error = wt_sized_check(given, "wt_recording");
    if (error || !api.started) return leave(error ? error : not_recording());
    struct wt_recording recording = api.current;
    error = stop(&recording);
    wt_sized_write(given, &recording, sizeof recording);
    return leave(error);
}

bool wt_is_recording(struct wt_recording *given) {
    WT_SPARE_CALLER;
    const struct wt_ring *launchers = wt_home_injected ? wt_session_start() : NULL;
    lock(&api.current_lock);
    const bool recording = api.started || launchers;
    if (given && recording) {
        const struct wt_recording now =
            api.started ? api.current : describe(launchers, wt_session_of(launchers)->start_ns, true);
        wt_sized_write(given, &now, sizeof now);
    }
    pthread_mutex_unlock(&api.current_lock);
    return recording;
}

struct wt_error *wt_flush(void) {
    WT_SPARE_CALLER;
    lock(&api.lock);
    if (!wt_session_start()) return leave(not_recording());
    wt_tracer_deliver_within(0);
    return leave(wt_session_commit());
}

struct wt_error *wt_trace_begin(uint64_t duration_ns, uint64_t launches) {
    WT_SPARE_CALLER;
    lock(&api.lock);
    if (!wt_session_start()) return leave(not_recording());
    struct wt_error *error = wt_availability_check(wt_session_options()->cupti);
    if (!error) error = wt_window_request(duration_ns, launches);
    return leave(error);
}

void wt_trace_end(void) {
    WT_SPARE_CALLER;
    lock(&api.lock);
    wt_window_release();
    leave(NULL);
}

bool wt_is_tracing(void) { return wt_session_ring() && wt_window_is_open(); }
