/* Starts and ends a session: a recording, and the labels from which its writer makes the logs. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sized.h"
#include "gpufl/announce.h"
#include "gpufl/engines.h"
#include "gpufl/remote.h"
#include "gpufl/state.h"
#include "sources/amd/identity.h"

enum { MAX_SETTINGS = 8 };

struct wt_gpufl_state wt_gpufl_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static struct wt_gpufl_session session;
static uint64_t sessions;
static bool started_recording, forked;

/* Another thread of the parent may have held the locks. */
static void reset_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    wt_gpufl_state.serial = 0;
    forked = true;
    wt_gpufl_calls_reset();
}

__attribute__((constructor)) static void guard_fork(void) { pthread_atfork(NULL, NULL, reset_in_child); }

static bool traces_always(const struct wt_gpufl_options *options) {
    return wt_gpufl_uses_nvidia(options) && !wt_gpufl_asks_for(options, WT_GPUFL_MONITOR) && !options->window_only;
}

static WT_PRINTF(1, 2) void note(const char *format, ...) {
    char message[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    wt_note_add("gpufl", message);
}

static void say_what_is_missing(const struct wt_gpufl_options *options, const struct wt_gpufl_engines *engines) {
    for (size_t i = 0; i < options->complaint_count; i++) note("%s; it is ignored", options->complaints[i]->message);
    if (*engines->left_out)
        note("%s cannot share a session with the other engines that were asked for, and is left out",
             engines->left_out);
    if (options->backend == WT_GPUFL_AMD)
        note(WT_AMD_NO_TIMING ": scopes and samples are recorded, but no kernels or copies");
    if (options->has_window_rule)
        note("GPUFL_DEEP_WHEN opens no window; `warptape watch --rule` does, and so does a call of deep_window");
}

/* Telemetry knows of a GPU only once CUDA has started. The library stays loaded, as it would for the program. */
static bool start_cuda(void) {
    /* The parent may have started it, and then this process must not. */
    if (forked && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) return false;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *symbol = driver ? dlsym(driver, "cuInit") : NULL;
    int (*init)(unsigned);
    memcpy(&init, &symbol, sizeof init);
    dlerror();
    return init && init(0) == 0;
}

static bool expects_gpu(const struct wt_gpufl_options *options) {
    if (!wt_gpufl_uses_nvidia(options)) return false;
    if (options->sample_ms) return start_cuda();
    struct wt_error *obstacle = wt_gpu_check();
    wt_error_free(obstacle);
    return !obstacle && traces_always(options);
}

/* The writer does that by itself, so HIP is not started. */
static bool ask_for_amd_samples(const struct wt_gpufl_options *options) {
    const bool wanted = options->backend == WT_GPUFL_AMD ||
                        (options->backend == WT_GPUFL_AUTO && access(WT_AMD_DEVICE_NODE, F_OK) == 0);
    if (wanted && options->sample_ms) wt_label_set(WT_AMD_SAMPLING_LABEL, "on");
    return wanted && options->sample_ms;
}

struct settings {
    char texts[MAX_SETTINGS][48];
    const char *list[MAX_SETTINGS + WT_GPUFL_ENGINE_SETTINGS + 1];
    size_t count;
};

static void add_setting(struct settings *settings, const char *name, uint64_t value, const char *unit) {
    char *text = settings->texts[settings->count];
    snprintf(text, sizeof settings->texts[0], "%s=%" PRIu64 "%s", name, value, unit);
    settings->list[settings->count++] = text;
}

static struct wt_error *start_recording(const struct wt_gpufl_options *options, const struct wt_gpufl_engines *engines,
                                        const char *base) {
    const bool scheduled =
        !traces_always(options) && wt_gpufl_uses_nvidia(options) && options->window_after_ms != WT_ABSENT;
    struct settings settings = {0};
    if (options->stacks) settings.list[settings.count++] = "stacks";
    if (options->graphs) settings.list[settings.count++] = "graphs=launches";
    if (options->sample_ms) add_setting(&settings, "telemetry", wt_gpufl_sample_ms(options), "ms");
    if (scheduled) add_setting(&settings, "delay", options->window_after_ms, "ms");
    if (scheduled && options->window_ms) add_setting(&settings, "duration", options->window_ms, "ms");
    if (scheduled && options->window_launches) add_setting(&settings, "launches", options->window_launches, "");
    for (size_t i = 0; i < engines->count; i++) settings.list[settings.count++] = engines->texts[i];
    char tape[PATH_MAX];
    wt_path(tape, "%s" WT_GPUFL_TAPE_SUFFIX, base);
    const char *elsewhere = getenv("WARPTAPE_OUTPUT");
    struct wt_error *error = wt_start(&(struct wt_start_options){
        .size = sizeof(struct wt_start_options),
        .output = elsewhere && *elsewhere ? NULL : tape,
        .settings = settings.list,
        .flags = traces_always(options) || scheduled ? 0 : WT_START_UNTRACED,
    });
    started_recording = !error;
    if (!error || error->code != WT_ERROR_STATE || !wt_is_recording(NULL)) return error;
    wt_error_free(error);
    return NULL;
}

static void set_label(void *context WT_UNUSED, const char *key, const char *value) { wt_label_set(key, value); }

static bool start_upload(const struct wt_gpufl_options *options) {
    char address[INET_ADDRSTRLEN];
    wt_gpufl_find_address(address);
    struct wt_error *error = wt_gpufl_remote_start(options, &session, address);
    if (error) note("remote_upload is off, and the logs stay at %s: %s", session.base, error->message);
    wt_error_free(error);
    return !error;
}

static struct wt_error *start(const struct wt_gpufl_options *options, const char *base) {
    const bool newer = options->layout == WT_GPUFL_BY_SESSION;
    struct wt_gpufl_settings settings = wt_gpufl_settings_of(options, ++sessions);
    static struct wt_gpufl_engines engines; /* under the lock, and too large for a small stack */
    wt_gpufl_engines_init(&engines, options);
    struct wt_error *error = start_recording(options, &engines, base);
    if (error) return error;
    struct wt_recording recording = {.size = sizeof recording};
    wt_is_recording(&recording);
    wt_gpufl_make_uuid(session.id);
    wt_path(session.base, "%s", base);
    wt_path(session.tape, "%s", recording.path);
    settings.expects_gpu = expects_gpu(options) || ask_for_amd_samples(options);
    settings.upload = session.uploads = options->remote_upload && start_upload(options);
    wt_gpufl_announce(options, &settings, &session, set_label, NULL);
    say_what_is_missing(options, &engines);
    /* Only the job's own writer makes logs. Until that has the ring, whoever clears up after dead jobs could finish a
     * short session in its place. If it is stuck, shutdown says so. */
    wt_error_free(wt_flush());
    if (options->debug)
        fprintf(stderr, "warptape: gpufl session %s has its logs at %s, and its tape at %s\n", session.id, session.base,
                session.tape);
    session.samples_in_scopes = options->sample_ms && !options->sample_always && (options->sample_in_scopes || newer);
    wt_gpufl_state.sample_in_scopes = session.samples_in_scopes;
    wt_gpufl_state.may_trace = wt_gpufl_uses_nvidia(options);
    wt_gpufl_state.external = options->external;
    wt_gpufl_state.cooldown_ns = options->window_cooldown_ms * WT_MS;
    wt_gpufl_counters_reset();
    wt_gpufl_state.serial = settings.serial;
    return NULL;
}

/* Someone else may have stopped the recording, and even started another. */
static bool is_recording(void) {
    struct wt_recording recording = {.size = sizeof recording};
    return wt_is_recording(&recording) && strcmp(recording.path, session.tape) == 0;
}

static struct wt_error *stop(void) {
    const uint64_t serial = atomic_exchange(&wt_gpufl_state.serial, 0);
    if (!serial) return NULL;
    wt_gpufl_window_forget();
    if (!is_recording()) return NULL;
    /* Work that has finished must reach the writer before the label does. */
    struct wt_error *error = started_recording ? wt_stop(NULL) : wt_flush();
    if (!is_recording()) return error;
    char end[48];
    snprintf(end, sizeof end, "%" PRIu64 " %" PRIu64, serial, wt_wall_ns());
    wt_label_set(WT_GPUFL_END, end);
    struct wt_error *later = wt_flush();
    if (error) wt_error_free(later);
    return error ? error : later;
}

/* The recorder knows only the tape's folder. Where the caller chose none, no argument is wrong, and the job runs on. */
static struct wt_error *blame_log_path(struct wt_error *error, const char *base, bool chosen) {
    char tape[PATH_MAX];
    wt_path(tape, "%s" WT_GPUFL_TAPE_SUFFIX, base);
    if (!error || error->code != WT_ERROR_USAGE || !strstr(error->message, tape)) return error;
    struct wt_error *named = wt_error_new(chosen ? WT_ERROR_USAGE : WT_ERROR_SYSTEM,
                                          "%s; give a log_path in a folder that can be written", error->message);
    wt_error_free(error);
    return named;
}

struct wt_error *wt_gpufl_init(const char *const *arguments) {
    const int saved_errno = errno;
    struct wt_gpufl_options options;
    char base[PATH_MAX];
    struct wt_error *error = wt_gpufl_options_load(&options, arguments, NULL);
    if (!error && options.enabled && *options.config_name) error = wt_gpufl_remote_configure(&options, arguments);
    const bool has_log_path = !error && *options.log_path;
    if (!error && options.enabled) error = wt_gpufl_find_base(&options, base);
    if (!error) {
        pthread_mutex_lock(&lock);
        struct wt_error *earlier = stop();
        wt_gpufl_default_engine(&options, wt_is_recording(NULL));
        if (options.enabled) error = blame_log_path(start(&options, base), base, has_log_path);
        if (earlier && wt_gpufl_state.serial) note("the session before this one ended badly: %s", earlier->message);
        wt_error_free(earlier);
        pthread_mutex_unlock(&lock);
    }
    wt_gpufl_options_deinit(&options);
    errno = saved_errno;
    return error;
}

struct wt_error *wt_gpufl_shutdown(void) {
    pthread_mutex_lock(&lock);
    const bool uploads = wt_gpufl_state.serial && session.uploads;
    struct wt_error *error = stop();
    if (!error && uploads) error = wt_gpufl_remote_await(&session);
    pthread_mutex_unlock(&lock);
    return error;
}

bool wt_gpufl_is_running(struct wt_gpufl_session *result) {
    if (!result) return wt_gpufl_state.serial;
    pthread_mutex_lock(&lock);
    const bool running = wt_gpufl_state.serial;
    wt_sized_write(result, &session, sizeof session);
    pthread_mutex_unlock(&lock);
    return running;
}
