/* Starts and ends a session: a recording, and the labels from which its writer makes the logs. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/sized.h"
#include "formats/gpufl_session.h"
#include "gpufl/options.h"
#include "gpufl/remote.h"
#include "gpufl/state.h"

#define DEFAULT_ROTATE_BYTES (64 * WT_MIB)
#define DEFAULT_MAX_BYTES (4 * WT_GIB)
#define MIN_SAMPLE_MS UINT64_C(10)
/* For the longest name that is added to a base. */
enum { NAME_ROOM = 128, MAX_SETTINGS = 8 };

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

static bool asks_for(const struct wt_gpufl_options *options, enum wt_gpufl_engine engine) {
    return options->engines == UINT64_C(1) << engine;
}

static bool uses_nvidia(const struct wt_gpufl_options *options) { return options->backend <= WT_GPUFL_NVIDIA; }

static bool traces_always(const struct wt_gpufl_options *options) {
    return uses_nvidia(options) && !asks_for(options, WT_GPUFL_MONITOR) && !options->window_only;
}

static WT_PRINTF(1, 2) void note(const char *format, ...) {
    char message[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    wt_note_add("gpufl", message);
}

static void list_engines(char *text, size_t size, uint64_t engines) {
    *text = '\0';
    for (int i = 0; i < WT_GPUFL_ENGINE_COUNT; i++)
        if (engines >> i & 1)
            snprintf(text + strlen(text), size - strlen(text), "%s%s", *text ? "," : "", wt_gpufl_engine_names[i]);
}

static void say_what_is_missing(const struct wt_gpufl_options *options) {
    for (size_t i = 0; i < options->complaint_count; i++) note("%s; it is ignored", options->complaints[i]->message);
    char engines[256];
    list_engines(engines, sizeof engines, options->engines >> WT_GPUFL_PC_SAMPLING << WT_GPUFL_PC_SAMPLING);
    if (*engines)
        note("this release has no %s engine: kernels are traced, but no samples or counters are collected inside them",
             engines);
    if (options->backend == WT_GPUFL_AMD)
        note("this release has no Amd backend: scopes and the host are recorded, but nothing of an AMD GPU");
    if (options->has_window_rule)
        note("GPUFL_DEEP_WHEN opens no window; `warptape watch --rule` does, and so does a call of deep_window");
}

/* The first that is not the loopback's. This only asks the kernel. */
static void find_address(char text[INET_ADDRSTRLEN]) {
    struct ifaddrs *all;
    *text = '\0';
    if (getifaddrs(&all) != 0) return;
    for (const struct ifaddrs *one = all; one && !*text; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_UP &&
            !(one->ifa_flags & IFF_LOOPBACK))
            inet_ntop(AF_INET, &((const struct sockaddr_in *)one->ifa_addr)->sin_addr, text, INET_ADDRSTRLEN);
    freeifaddrs(all);
}

static void announce(const struct wt_gpufl_options *options, const struct wt_gpufl_settings *settings) {
    uint64_t numbers[WT_GPUFL_SETTING_COUNT];
    char text[24 * WT_GPUFL_SETTING_COUNT] = "";
    memcpy(numbers, settings, sizeof numbers);
    for (size_t i = 0; i < WT_COUNT(numbers); i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%" PRIu64, i ? " " : "", numbers[i]);
    wt_label_set(WT_GPUFL_SETTINGS, text);
    wt_label_set(WT_GPUFL_APP, options->app_name);
    wt_label_set(WT_GPUFL_BASE, session.base);
    wt_label_set(WT_GPUFL_LOG_PATH, options->log_path);
    wt_label_set(WT_GPUFL_ANALYSIS, options->analysis_id);
    list_engines(text, sizeof text, options->engines ? options->engines : UINT64_C(1) << WT_GPUFL_TRACE);
    wt_label_set(WT_GPUFL_ENGINE, text);
    find_address(text);
    wt_label_set(WT_GPUFL_ADDRESS, text);
    struct sysinfo host;
    if (sysinfo(&host) == 0) {
        snprintf(text, sizeof text, "%" PRIu64, (uint64_t)host.totalram * host.mem_unit);
        wt_label_set(WT_GPUFL_HOST_MEMORY, text);
    }
    wt_label_set(WT_GPUFL_ID, session.id);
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
    if (!uses_nvidia(options)) return false;
    if (options->sample_ms) return start_cuda();
    struct wt_error *obstacle = wt_gpu_check();
    wt_error_free(obstacle);
    return !obstacle && traces_always(options);
}

static uint64_t sample_ms(const struct wt_gpufl_options *options) {
    return options->sample_ms ? wt_max(options->sample_ms, MIN_SAMPLE_MS) : 0;
}

struct settings {
    char texts[MAX_SETTINGS][48];
    const char *list[MAX_SETTINGS + 1];
    size_t count;
};

static void add_setting(struct settings *settings, const char *name, uint64_t value, const char *unit) {
    char *text = settings->texts[settings->count];
    snprintf(text, sizeof settings->texts[0], "%s=%" PRIu64 "%s", name, value, unit);
    settings->list[settings->count++] = text;
}

static struct wt_error *start_recording(const struct wt_gpufl_options *options, const char *base) {
    const bool scheduled = !traces_always(options) && uses_nvidia(options) && options->window_after_ms != WT_ABSENT;
    struct settings settings = {0};
    if (options->stacks) settings.list[settings.count++] = "stacks";
    if (options->graphs) settings.list[settings.count++] = "graphs=launches";
    if (options->sample_ms) add_setting(&settings, "telemetry", sample_ms(options), "ms");
    if (scheduled) add_setting(&settings, "delay", options->window_after_ms, "ms");
    if (scheduled && options->window_ms) add_setting(&settings, "duration", options->window_ms, "ms");
    if (scheduled && options->window_launches) add_setting(&settings, "launches", options->window_launches, "");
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

static struct wt_error *find_base(struct wt_gpufl_options *options, char base[PATH_MAX]) {
    if (!*options->log_path)
        wt_path(options->log_path, "%s%s", options->app_name, options->layout == WT_GPUFL_FLAT ? ".log" : "");
    if (!wt_path_absolute(options->log_path, base)) return wt_error_system("log_path: cannot resolve it");
    size_t length = strlen(base);
    if (length >= PATH_MAX - NAME_ROOM - WT_GPUFL_NAME_BYTES)
        return wt_error_new(WT_ERROR_USAGE, "log_path: it is too long; choose a shorter one");
    if (length > 4 && strcmp(base + length - 4, ".log") == 0) base[length -= 4] = '\0';
    /* A folder, where gpufl would write hidden files whose names begin with the channel's dot. */
    if (options->layout == WT_GPUFL_FLAT && base[length - 1] == '/')
        snprintf(base + length, PATH_MAX - length, "%s", options->app_name);
    while (options->layout != WT_GPUFL_FLAT && length > 1 && base[length - 1] == '/') base[--length] = '\0';
    return NULL;
}

static bool start_upload(const struct wt_gpufl_options *options) {
    char address[INET_ADDRSTRLEN];
    find_address(address);
    struct wt_error *error = wt_gpufl_remote_start(options, &session, address);
    if (error) note("remote_upload is off, and the logs stay at %s: %s", session.base, error->message);
    wt_error_free(error);
    return !error;
}

static struct wt_error *start(const struct wt_gpufl_options *options, const char *base) {
    const bool newer = options->layout == WT_GPUFL_BY_SESSION;
    struct wt_gpufl_settings settings = {
        .serial = ++sessions,
        .start_ns = wt_wall_ns() - WT_US, /* events are timed in steps */
        .layout = options->layout,
        .monitor = asks_for(options, WT_GPUFL_NONE) || asks_for(options, WT_GPUFL_MONITOR) || !uses_nvidia(options),
        .details = options->details || newer || !asks_for(options, WT_GPUFL_NONE),
        .synchronization = options->synchronization,
        .memory = options->memory == WT_ABSENT ? newer : options->memory,
        .external = options->external,
        .sample_ns = sample_ms(options) * WT_MS,
        .sample_always = options->sample_always,
        .pass_index = options->pass_index,
        .pass_count = options->pass_count,
        .rotate_bytes = options->rotate_bytes ? options->rotate_bytes : DEFAULT_ROTATE_BYTES,
        .rotate_ns = options->rotate_ms * WT_MS,
        .max_bytes = options->max_bytes ? options->max_bytes : DEFAULT_MAX_BYTES,
        .min_free_bytes = options->min_free_bytes,
    };
    struct wt_error *error = start_recording(options, base);
    if (error) return error;
    struct wt_recording recording = {.size = sizeof recording};
    wt_is_recording(&recording);
    wt_gpufl_make_uuid(session.id);
    wt_path(session.base, "%s", base);
    wt_path(session.tape, "%s", recording.path);
    settings.expects_gpu = expects_gpu(options);
    settings.upload = session.uploads = options->remote_upload && start_upload(options);
    announce(options, &settings);
    say_what_is_missing(options);
    /* Only the job's own writer makes logs. Until that has the ring, whoever clears up after dead jobs could finish a
     * short session in its place. If it is stuck, shutdown says so. */
    wt_error_free(wt_flush());
    if (options->debug)
        fprintf(stderr, "warptape: gpufl session %s has its logs at %s, and its tape at %s\n", session.id, session.base,
                session.tape);
    session.samples_in_scopes = options->sample_ms && !options->sample_always && (options->sample_in_scopes || newer);
    wt_gpufl_state.sample_in_scopes = session.samples_in_scopes;
    wt_gpufl_state.may_trace = uses_nvidia(options);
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
    if (!error && options.enabled) error = find_base(&options, base);
    if (!error) {
        pthread_mutex_lock(&lock);
        struct wt_error *earlier = stop();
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
