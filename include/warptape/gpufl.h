/* What gpufl's C++ and Python interfaces are built on. New code should use record.h; docs/gpufl.md is the guide.
 *
 * A session is a recording that also writes gpufl's logs. Every function may be called from any thread, and does
 * nothing outside a session unless it says otherwise. A forked child has no session until it starts one.
 */
#ifndef WARPTAPE_GPUFL_H
#define WARPTAPE_GPUFL_H

#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- In libwarptape-gpufl.so ---- */

/* Ends any session, and starts one unless `enabled` or GPUFL_DISABLED says not to. `arguments` are the options that the
 * caller chose, by gpufl's old or new names, and ended by NULL: {"app_name=train", "profiling_engine=Trace", NULL}.
 * They override the GPUFL_* variables, which override the configuration file, which overrides the server's.
 *
 * A wrong argument is WT_ERROR_USAGE, and leaves a running session alone. What is wrong in the file or a variable is
 * passed over, with a note. The tape goes to <log_path>.tape, or where WARPTAPE_OUTPUT says. A recording that is
 * running already is joined. Sampling starts CUDA, but creates no context. */
WT_API struct wt_error *wt_gpufl_init(const char *const *arguments);
/* Returns once the logs are complete, and a live upload is too or has had 10 s. An exit ends a session too. */
WT_API struct wt_error *wt_gpufl_shutdown(void);

struct wt_gpufl_session {
    size_t size;
    char id[40];
    char base[4096]; /* log_path, absolute and without ".log" */
    char tape[4096];
    bool samples_in_scopes; /* those of wt_gpufl_scope_begin */
    bool uploads;           /* as it runs */
};

/* Whether a session is running. `session` may be NULL, and otherwise describes that or the last one, or has no id. */
WT_API bool wt_gpufl_is_running(struct wt_gpufl_session *session);

/* Samples are logged from a start until its stop. They nest. */
WT_API void wt_gpufl_system_start(const char *name);
WT_API void wt_gpufl_system_stop(const char *name);

/* As wt_scope_begin and wt_scope_end, also outside a session. Beyond those, they log a benchmark's counts, which are 0
 * for none, and turn sampling on inside scopes where the options ask for that. */
WT_API uint64_t wt_gpufl_scope_begin(const char *name, const char *tag, uint32_t repeat, uint32_t warmup);
WT_API void wt_gpufl_scope_end(uint64_t scope);

/* This thread's kernels are logged with the innermost kind and id. A pop ends the innermost of its kind. */
WT_API void wt_gpufl_external_push(uint32_t kind, uint64_t id);
WT_API void wt_gpufl_external_pop(uint32_t kind);

/* The same number for the same name, in and across sessions. 0 unless the name is 1 to 96 of A-Z a-z 0-9 . _ - and one
 * of the first 1,024. */
WT_API uint32_t wt_gpufl_counter_find(const char *name);
/* The tape gets the session's total. An amount outside 1 to 2^40 is ignored. */
WT_API void wt_gpufl_counter_add(uint32_t counter, int64_t amount);

/* Traces until either bound, where the session does not trace all the time; 0 is no bound. False if a window is open,
 * or the last was closed less than `cooldown_ns` ago. */
WT_API bool wt_gpufl_window_open(uint64_t duration_ns, uint64_t launches, uint64_t cooldown_ns);
WT_API void wt_gpufl_window_close(void);
WT_API bool wt_gpufl_window_is_open(void);

/* These two need no session, and do their work in a process of their own. A text that is NULL or empty comes from its
 * GPUFL_* variable, if it has one. There is no default server. */

struct wt_gpufl_upload {
    size_t size;
    const char *log_path, *backend_url, *api_key, *api_path, *cursor_filename;
    const char *session_id; /* otherwise the latest */
    uint64_t total_timeout_ms, connect_timeout_ms, read_timeout_ms, max_retries, retry_delay_ms;
    bool all_sessions, force, report_progress;
};

struct wt_gpufl_uploaded {
    size_t size;
    bool success;
    uint64_t files_processed, files_skipped_by_cursor, events_uploaded, bytes_uploaded, elapsed_ms;
    char *warnings, *spool_ids; /* each item ends in a newline; the caller passes both to free() */
};

/* Sends finished logs. An error means that it could not begin, or ran out of time. */
WT_API struct wt_error *wt_gpufl_upload_logs(const struct wt_gpufl_upload *upload, struct wt_gpufl_uploaded *result);
/* Sends a trace of PyTorch's. The caller passes `*session_url` to free(). */
WT_API struct wt_error *wt_gpufl_upload_trace(const char *path, const char *endpoint, const char *api_key,
                                              uint64_t timeout_ns, char **session_url);

/* ---- In libwarptape-read.so ----
 *
 * `logs` is a base as above, a folder of logs, or one log. The caller passes `*text` to free(). */

/* A JSON array, oldest first, of {"session_id", "app", "start_ns", "files", "path"}. The path is what to open: the
 * session's own tape if that still exists, and otherwise its logs, in which a further key "run" picks the session. */
WT_API struct wt_error *wt_gpufl_sessions(const char *logs, char **text);
/* gpufl's text report of one session, or with NULL of the latest. */
WT_API struct wt_error *wt_gpufl_report(const char *logs, const char *session_id, uint32_t top_n, char **text);

#ifdef __cplusplus
}
#endif

#endif
