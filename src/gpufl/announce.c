#include "gpufl/announce.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"

#define DEFAULT_ROTATE_BYTES (64 * WT_MIB)
#define DEFAULT_MAX_BYTES (4 * WT_GIB)
#define MIN_SAMPLE_MS UINT64_C(10)
/* For the longest name that is added to a base. */
enum { NAME_ROOM = 128 };

struct wt_error *wt_gpufl_find_base(struct wt_gpufl_options *options, char base[PATH_MAX]) {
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

void wt_gpufl_find_address(char text[INET_ADDRSTRLEN]) {
    struct ifaddrs *all;
    *text = '\0';
    if (getifaddrs(&all) != 0) return;
    for (const struct ifaddrs *one = all; one && !*text; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_UP &&
            !(one->ifa_flags & IFF_LOOPBACK))
            inet_ntop(AF_INET, &((const struct sockaddr_in *)one->ifa_addr)->sin_addr, text, INET_ADDRSTRLEN);
    freeifaddrs(all);
}

static void list_engines(char *text, size_t size, uint64_t engines) {
    *text = '\0';
    for (int i = 0; i < WT_GPUFL_ENGINE_COUNT; i++)
        if (engines >> i & 1)
            snprintf(text + strlen(text), size - strlen(text), "%s%s", *text ? "," : "", wt_gpufl_engine_names[i]);
}

uint64_t wt_gpufl_sample_ms(const struct wt_gpufl_options *options) {
    return options->sample_ms ? wt_max(options->sample_ms, MIN_SAMPLE_MS) : 0;
}

struct wt_gpufl_settings wt_gpufl_settings_of(const struct wt_gpufl_options *options, uint64_t serial) {
    const bool newer = options->layout == WT_GPUFL_BY_SESSION;
    return (struct wt_gpufl_settings){
        .serial = serial,
        .start_ns = wt_wall_ns() - WT_US, /* events are timed in steps */
        .layout = options->layout,
        .monitor = wt_gpufl_asks_for(options, WT_GPUFL_NONE) || wt_gpufl_asks_for(options, WT_GPUFL_MONITOR) ||
                   !wt_gpufl_uses_nvidia(options),
        .details = options->details || newer || !wt_gpufl_asks_for(options, WT_GPUFL_NONE),
        .synchronization = options->synchronization,
        .memory = options->memory == WT_ABSENT ? newer : options->memory,
        .external = options->external,
        .sample_ns = wt_gpufl_sample_ms(options) * WT_MS,
        .sample_always = options->sample_always,
        .pass_index = options->pass_index,
        .pass_count = options->pass_count,
        .rotate_bytes = options->rotate_bytes ? options->rotate_bytes : DEFAULT_ROTATE_BYTES,
        .rotate_ns = options->rotate_ms * WT_MS,
        .max_bytes = options->max_bytes ? options->max_bytes : DEFAULT_MAX_BYTES,
        .min_free_bytes = options->min_free_bytes,
    };
}

void wt_gpufl_announce(const struct wt_gpufl_options *options, const struct wt_gpufl_settings *settings,
                       const struct wt_gpufl_session *session,
                       void (*label)(void *context, const char *key, const char *value), void *context) {
    uint64_t numbers[WT_GPUFL_SETTING_COUNT];
    char text[24 * WT_GPUFL_SETTING_COUNT] = "";
    memcpy(numbers, settings, sizeof numbers);
    for (size_t i = 0; i < WT_COUNT(numbers); i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%" PRIu64, i ? " " : "", numbers[i]);
    label(context, WT_GPUFL_SETTINGS, text);
    label(context, WT_GPUFL_APP, options->app_name);
    label(context, WT_GPUFL_BASE, session->base);
    label(context, WT_GPUFL_LOG_PATH, options->log_path);
    label(context, WT_GPUFL_ANALYSIS, options->analysis_id);
    list_engines(text, sizeof text, options->engines ? options->engines : UINT64_C(1) << WT_GPUFL_TRACE);
    label(context, WT_GPUFL_ENGINE, text);
    wt_gpufl_find_address(text);
    label(context, WT_GPUFL_ADDRESS, text);
    struct sysinfo host;
    if (sysinfo(&host) == 0) {
        snprintf(text, sizeof text, "%" PRIu64, (uint64_t)host.totalram * host.mem_unit);
        label(context, WT_GPUFL_HOST_MEMORY, text);
    }
    label(context, WT_GPUFL_ID, session->id);
}
