#include "gpufl/remote.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/sized.h"
#include "base/units.h"
#include "tape/gpufl_session.h"
#include "json/tree.h"

#define START_PATIENCE_NS (10 * WT_SECOND) /* no network is waited for */
#define END_PATIENCE_NS (10 * WT_SECOND)
/* So that an errand that keeps its own limit gets to say how far it came. */
#define GRACE_NS (5 * WT_SECOND)

static char home[PATH_MAX];
static const char *directory = home;

/* At load time: the path may be relative to a directory that the job later leaves. */
__attribute__((constructor)) static void find_home(void) {
    const int saved_errno = errno;
    Dl_info self;
    if (dladdr(home, &self) && realpath(self.dli_fname, home)) wt_path_parent(home);
    errno = saved_errno;
}

void wt_gpufl_remote_from_program(void) { directory = NULL; }

static void add(struct wt_bytes *request, const char *name, const char *value) {
    if (value) wt_errand_add(request, name, value);
}

static struct wt_bytes request_to(const char *url, const char *key, const char *path) {
    struct wt_bytes request = {0};
    add(&request, "backend_url", url);
    add(&request, "api_key", key);
    add(&request, "api_path", path);
    return request;
}

struct wt_error *wt_gpufl_remote_configure(struct wt_gpufl_options *options, const char *const *arguments) {
    struct wt_bytes request = request_to(options->backend_url, options->api_key, options->api_path);
    add(&request, "config_name", options->config_name);
    char *text;
    struct wt_error *error = wt_errand_run(directory, "gpufl-config", &request, WT_CONFIG_PATIENCE_MS * WT_MS, &text);
    if (error) {
        wt_gpufl_options_complain(options, wt_error_new(error->code, "config_name: cannot fetch '%s': %s",
                                                        options->config_name, error->message));
        wt_error_free(error);
        return NULL;
    }
    wt_gpufl_options_deinit(options);
    error = wt_gpufl_options_load(options, arguments, text);
    free(text);
    return error;
}

struct wt_error *wt_gpufl_remote_start(const struct wt_gpufl_options *options, const struct wt_gpufl_session *session,
                                       const char *address) {
    char outbox[PATH_MAX], *answer;
    wt_path(outbox, "%s" WT_GPUFL_OUTBOX_SUFFIX, session->base);
    struct wt_bytes request = request_to(options->backend_url, options->api_key, options->api_path);
    add(&request, "outbox", outbox);
    add(&request, "session_id", session->id);
    add(&request, "address", address);
    wt_errand_add_number(&request, "pid", (uint64_t)getpid());
    struct wt_error *error = wt_errand_run(directory, "gpufl-follow", &request, START_PATIENCE_NS, &answer);
    free(answer);
    return error;
}

struct wt_error *wt_gpufl_remote_await(const struct wt_gpufl_session *session) {
    char folder[PATH_MAX], path[PATH_MAX], problem[1024];
    wt_path(folder, "%s" WT_GPUFL_OUTBOX_SUFFIX "/%s", session->base, session->id);
    wt_path(path, "%s" WT_GPUFL_PROBLEM_SUFFIX, folder);
    for (const uint64_t deadline_ns = wt_monotonic_ns() + END_PATIENCE_NS; access(folder, F_OK) == 0;) {
        if (wt_monotonic_ns() > deadline_ns)
            return wt_error_new(WT_ERROR_SYSTEM, "the upload goes on in the background, until %s is gone", folder);
        wt_sleep_ns(10 * WT_MS);
    }
    const bool troubled = wt_read_file(path, problem, sizeof problem) >= 0;
    unlink(path);
    wt_path_parent(folder);
    rmdir(folder);
    return troubled
               ? wt_error_new(WT_ERROR_SYSTEM, "the upload may be incomplete: %s; upload_logs can send the logs at %s",
                              problem, session->base)
               : NULL;
}

static uint64_t nanoseconds(uint64_t ms) { return wt_min(ms, UINT32_MAX) * WT_MS; }

static struct wt_error *run_upload(const struct wt_gpufl_upload *upload, char **answer) {
    char logs[PATH_MAX];
    const char *cursor = upload->cursor_filename;
    if (!upload->log_path || !*upload->log_path)
        return wt_error_new(WT_ERROR_USAGE, "log_path: it is empty; name the one that init was given");
    if (!wt_path_absolute(upload->log_path, logs)) return wt_error_system("log_path: cannot resolve it");
    if (upload->all_sessions && upload->session_id && *upload->session_id)
        return wt_error_new(WT_ERROR_USAGE, "all_sessions and a session's id each say what to send; choose one");
    struct wt_bytes request = request_to(upload->backend_url, upload->api_key, upload->api_path);
    add(&request, "log_path", logs);
    add(&request, "session_id", upload->session_id);
    add(&request, "cursor_filename", cursor && *cursor ? cursor : ".gpufl-upload-cursor.json");
    wt_errand_add_number(&request, "total_ns", nanoseconds(upload->total_timeout_ms));
    wt_errand_add_number(&request, "request_ns",
                         nanoseconds(upload->connect_timeout_ms) + nanoseconds(upload->read_timeout_ms));
    wt_errand_add_number(&request, "pause_ns", nanoseconds(upload->retry_delay_ms));
    wt_errand_add_number(&request, "max_retries", upload->max_retries);
    wt_errand_add_number(&request, "all_sessions", upload->all_sessions);
    wt_errand_add_number(&request, "force", upload->force);
    return wt_errand_run(directory, "gpufl-upload", &request, nanoseconds(upload->total_timeout_ms) + GRACE_NS, answer);
}

static struct wt_error *read_result(const char *answer, struct wt_gpufl_uploaded *result) {
    struct wt_json_tree tree = {0};
    const struct wt_node *root = wt_json_tree_parse(&tree, answer, strlen(answer));
    const struct wt_gpufl_uploaded read = {.success = wt_node_number(root, "success") == 1,
                                           .files_processed = wt_node_number(root, "files_processed"),
                                           .files_skipped_by_cursor = wt_node_number(root, "files_skipped_by_cursor"),
                                           .events_uploaded = wt_node_number(root, "events_uploaded"),
                                           .bytes_uploaded = wt_node_number(root, "bytes_uploaded"),
                                           .warnings = strdup(wt_node_text(root, "warnings")),
                                           .spool_ids = strdup(wt_node_text(root, "spool_ids"))};
    wt_json_tree_deinit(&tree);
    if (root && read.warnings && read.spool_ids) {
        *result = read;
        return NULL;
    }
    free(read.warnings);
    free(read.spool_ids);
    return root ? wt_error_no_memory()
                : wt_error_new(WT_ERROR_SYSTEM, "the process that talks to the server gave only part of an answer");
}

struct wt_error *wt_gpufl_upload_logs(const struct wt_gpufl_upload *given, struct wt_gpufl_uploaded *result) {
    struct wt_gpufl_upload upload;
    struct wt_error *error = wt_sized_read(&upload, sizeof upload, given, "wt_gpufl_upload");
    if (error) return error;
    if (!result || result->size < sizeof *result)
        return wt_error_new(WT_ERROR_USAGE, "result: it must not be NULL, and its size must be its sizeof");
    const uint64_t start_ns = wt_monotonic_ns();
    struct wt_gpufl_uploaded done = {0};
    char *answer = NULL;
    error = run_upload(&upload, &answer);
    if (answer) error = read_result(answer, &done);
    free(answer);
    done.elapsed_ms = (wt_monotonic_ns() - start_ns) / WT_MS;
    done.size = result->size;
    *result = done;
    if (done.files_processed && upload.report_progress)
        fprintf(stderr, "warptape: uploaded %s records of %s (%s)\n", wt_format_count(done.events_uploaded).text,
                upload.log_path, wt_format_bytes(done.bytes_uploaded).text);
    return error;
}

struct wt_error *wt_gpufl_upload_trace(const char *path, const char *endpoint, const char *api_key, uint64_t timeout_ns,
                                       char **session_url) {
    char absolute[PATH_MAX];
    if (!path || !session_url)
        return wt_error_new(WT_ERROR_USAGE, "%s: it must not be NULL", path ? "session_url" : "path");
    if (!wt_path_absolute(path, absolute)) return wt_error_system("path: cannot resolve it");
    timeout_ns = wt_max(WT_MS, wt_min(timeout_ns, INT64_MAX));
    struct wt_bytes request = request_to(NULL, api_key, NULL);
    add(&request, "path", absolute);
    add(&request, "endpoint", endpoint);
    wt_errand_add_number(&request, "timeout_ns", timeout_ns);
    return wt_errand_run(directory, "gpufl-trace", &request, timeout_ns + GRACE_NS, session_url);
}
