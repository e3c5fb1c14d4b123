#include "monitor/logs.h"

#include <stdlib.h>

#include "base/environment.h"
#include "base/units.h"
#include "formats/gpufl_mirror.h"
#include "gpufl/announce.h"
#include "gpufl/remote.h"

#define DEFAULT_LOG_PATH "/var/gpufl/monitor/session"
#define DEFAULT_APP "gpufl-monitor"
enum { DEFAULT_INTERVAL_MS = 5000, MIN_INTERVAL_MS = 10 };

struct wt_monitor_logs {
    struct wt_gpufl_options options;
    struct wt_gpufl_session session;
    struct wt_mirror mirror;
};

static struct wt_error *read_interval(uint64_t *interval_ns) {
    const char *text = wt_variable("GPUFL_MONITOR_INTERVAL_MS", NULL);
    uint64_t ms;
    if (!text || *interval_ns != WT_ABSENT) return NULL;
    if (!wt_parse_integer(text, &ms) || !ms || ms > UINT32_MAX)
        return wt_error_new(WT_ERROR_USAGE, "GPUFL_MONITOR_INTERVAL_MS needs a number from 1, not '%s'", text);
    *interval_ns = wt_max(ms, MIN_INTERVAL_MS) * WT_MS;
    return NULL;
}

static struct wt_error *load(struct wt_monitor_logs *logs, const char *app, const char *path) {
    char app_name[PATH_MAX], log_path[PATH_MAX];
    if (!wt_path(app_name, "app_name=%s", app) || !wt_path(log_path, "log_path=%s", path))
        return wt_error_new(WT_ERROR_USAGE, "GPUFL_MONITOR_APP or GPUFL_MONITOR_LOG_DIR is too long");
    const char *const arguments[] = {app_name, log_path, "profiling_engine=Monitor", "continuous_system_sampling=true",
                                     NULL};
    wt_gpufl_remote_from_program();
    struct wt_error *error = wt_gpufl_options_load(&logs->options, arguments, NULL);
    if (!error && logs->options.enabled && *logs->options.config_name)
        error = wt_gpufl_remote_configure(&logs->options, arguments);
    if (!error) error = wt_gpufl_find_base(&logs->options, logs->session.base);
    wt_path(logs->session.tape, "%s" WT_GPUFL_TAPE_SUFFIX, logs->session.base);
    return error;
}

struct wt_error *wt_monitor_logs_configure(bool wanted, uint64_t *interval_ns, const char **job, const char **output,
                                           struct wt_monitor_logs **logs) {
    const char *app = wt_variable("GPUFL_MONITOR_APP", NULL), *path = wt_variable("GPUFL_MONITOR_LOG_DIR", NULL);
    struct wt_error *error = read_interval(interval_ns);
    *logs = NULL;
    if (!*job) *job = app;
    if (error || !(wanted || path)) return error;
    struct wt_monitor_logs *made = calloc(1, sizeof *made);
    if (!made) return wt_error_no_memory();
    if ((error = load(made, app ? app : DEFAULT_APP, path ? path : DEFAULT_LOG_PATH)) || !made->options.enabled) {
        wt_error_free(wt_monitor_logs_end(made));
        return error;
    }
    if (*interval_ns == WT_ABSENT)
        *interval_ns = (made->options.sample_ms ? wt_gpufl_sample_ms(&made->options) : DEFAULT_INTERVAL_MS) * WT_MS;
    made->options.sample_ms = *interval_ns / WT_MS;
    if (!*job) *job = DEFAULT_APP;
    if (!*output) *output = made->session.tape;
    *logs = made;
    return NULL;
}

static const char *take(void *mirror, const struct wt_builder *rows, bool last) {
    return wt_gpufl_mirror_take(mirror, rows, last);
}

static bool start_upload(struct wt_monitor_logs *logs, struct wt_journal *journal) {
    char address[INET_ADDRSTRLEN];
    wt_gpufl_find_address(address);
    struct wt_error *error = wt_gpufl_remote_start(&logs->options, &logs->session, address);
    if (error)
        wt_journal_note(journal, "gpufl", "nothing is uploaded, and the logs stay at %s: %s", logs->session.base,
                        error->message);
    wt_error_free(error);
    return !error;
}

void wt_monitor_logs_begin(struct wt_monitor_logs *logs, struct wt_journal *journal) {
    const struct wt_gpufl_options *options = &logs->options;
    for (size_t i = 0; i < options->complaint_count; i++)
        wt_journal_note(journal, "gpufl", "%s; it is ignored", options->complaints[i]->message);
    logs->mirror = (struct wt_mirror){.take = take, .context = wt_gpufl_mirror_create(0)};
    if (!logs->mirror.context) {
        wt_journal_note(journal, "gpufl", "there is no memory for gpufl's logs");
        return;
    }
    journal->mirror = &logs->mirror;
    wt_gpufl_make_uuid(logs->session.id);
    struct wt_gpufl_settings settings = wt_gpufl_settings_of(options, 1);
    settings.upload = logs->session.uploads = options->remote_upload && start_upload(logs, journal);
    wt_gpufl_announce(options, &settings, &logs->session, wt_journal_take_label, journal);
}

struct wt_error *wt_monitor_logs_end(struct wt_monitor_logs *logs) {
    if (!logs) return NULL;
    wt_gpufl_mirror_destroy(logs->mirror.context);
    struct wt_error *error = logs->session.uploads ? wt_gpufl_remote_await(&logs->session) : NULL;
    wt_gpufl_options_deinit(&logs->options);
    free(logs);
    return error;
}
