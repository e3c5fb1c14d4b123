/* Uploads logs after the fact, as gpufl 1.x does: a request for each file, and a cursor from which to resume. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"
#include "fleet/errands.h"
#include "fleet/gpufl_backend.h"
#include "fleet/gpufl_cursor.h"
#include "formats/gpufl_rotation.h"
#include "formats/gpufl_sessions.h"
#include "formats/json_line.h"

enum { MAX_WARNINGS = 100 };

struct upload {
    struct wt_gpufl_backend backend;
    struct wt_gpufl_cursor cursor;
    uint64_t deadline_ns, timeout_ns, retries, pause_ns;
    bool force;

    const struct wt_gpufl_logged *session;
    const struct wt_gpufl_file *file;
    struct wt_gpufl_part part;
    bool ended, file_sent, file_failed;

    bool failed, aborted, forgetful;
    uint64_t files, skipped, events, bytes, warning_count;
    struct wt_bytes warnings, spool_ids; /* a line each */
};

static WT_PRINTF(2, 3) void warn(struct upload *upload, const char *format, ...) {
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (upload->warning_count++ >= MAX_WARNINGS) return;
    wt_line_raw(&upload->warnings, text);
    wt_line_raw(&upload->warnings, "\n");
}

static struct wt_error *call_until_taken(struct upload *upload, const struct wt_gpufl_call *call) {
    for (uint64_t tries = 0;; tries++) {
        const uint64_t now_ns = wt_monotonic_ns();
        upload->backend.reply.status = 0;
        if (now_ns >= upload->deadline_ns) return wt_error_new(WT_ERROR_SYSTEM, "total_timeout_ms has passed");
        upload->backend.timeout_ns = wt_max(WT_MS, wt_min(upload->timeout_ns, upload->deadline_ns - now_ns));
        struct wt_error *error = wt_gpufl_backend_call(&upload->backend, call);
        const uint64_t pause_ns = wt_max(upload->pause_ns, upload->backend.reply.retry_after_ns);
        if (!error || tries >= upload->retries || !wt_gpufl_backend_may_recover(&upload->backend, error) ||
            wt_monotonic_ns() + pause_ns >= upload->deadline_ns)
            return error;
        wt_error_free(error);
        wt_sleep_ns(pause_ns);
    }
}

static void save_cursor(struct upload *upload) {
    struct wt_error *error = upload->forgetful ? NULL : wt_gpufl_cursor_save(&upload->cursor);
    if (error) warn(upload, "%s; the next upload will send these files again", error->message);
    upload->forgetful |= error != NULL;
    wt_error_free(error);
}

static void count_reply(struct upload *upload) {
    const struct wt_node *answer = upload->backend.answer, *first = wt_node_next(wt_node_find(answer, "errors"), NULL);
    const uint64_t accepted = wt_node_number(answer, "accepted"), rejected = wt_node_number(answer, "rejected");
    upload->events += wt_min(accepted, upload->part.lines);
    upload->bytes += upload->part.packed.count;
    if (*wt_node_text(answer, "spool_id")) {
        wt_line_raw(&upload->spool_ids, wt_node_text(answer, "spool_id"));
        wt_line_raw(&upload->spool_ids, "\n");
    }
    if (!rejected || rejected == WT_ABSENT) return;
    char reason[WT_QUOTE_BYTES];
    wt_quote_server(wt_node_text(first, "reason"), upload->backend.key, reason);
    warn(upload, "%s: the server rejected %" PRIu64 " of its lines: %s", upload->file->path, rejected, reason);
}

/* Only a published file keeps its name and its content. */
static bool name_file(const struct upload *upload, char name[PATH_MAX]) {
    return upload->file->layout == WT_GPUFL_BY_SESSION && upload->file->number &&
           wt_path(name, "%s/%s", upload->session->id, basename(upload->file->path));
}

static void send_part(struct upload *upload, bool last) {
    struct wt_gpufl_call call;
    struct wt_error *error =
        wt_gpufl_part_finish(&upload->part, upload->session->id, &call) ? NULL : wt_error_no_memory();
    char name[PATH_MAX];
    if (!last || upload->file_failed || !name_file(upload, name))
        wt_path(name, "%s/%s.%016" PRIx64, upload->session->id, wt_gpufl_channel_name(upload->file->channel),
                wt_hash_bytes(call.body, call.size));
    const bool wanted = upload->force || !wt_gpufl_cursor_has_file(&upload->cursor, name);
    if (!error && wanted) error = call_until_taken(upload, &call);
    if (error) {
        warn(upload, "%s was not uploaded: %s", upload->file->path, error->message);
        upload->failed = upload->file_failed = true;
        upload->aborted = wt_gpufl_backend_is_shut(&upload->backend);
    } else if (wanted) {
        upload->file_sent = true;
        count_reply(upload);
        wt_gpufl_cursor_add_file(&upload->cursor, name);
        save_cursor(upload);
    }
    wt_error_free(error);
    wt_gpufl_part_clear(&upload->part);
}

/* Sessions may share a flat log. */
static bool take_line(void *context, const char *line, size_t size) {
    struct upload *upload = context;
    if (!memmem(line, size, upload->session->id, strlen(upload->session->id))) return true;
    if (wt_gpufl_part_is_full(&upload->part)) send_part(upload, false);
    upload->ended |= wt_gpufl_is_shutdown(line, size);
    if (!upload->aborted) wt_gpufl_part_add(&upload->part, line, size);
    return !upload->aborted;
}

static void send_file(struct upload *upload) {
    char name[PATH_MAX];
    upload->file_sent = upload->file_failed = false;
    if (upload->force || !name_file(upload, name) || !wt_gpufl_cursor_has_file(&upload->cursor, name)) {
        struct wt_error *error =
            wt_gpufl_read_lines(upload->file->path, take_line, upload, &(struct wt_gpufl_place){0});
        if (error) warn(upload, "%s", error->message);
        upload->failed |= upload->file_failed |= error != NULL;
        wt_error_free(error);
        if (upload->part.lines) send_part(upload, true);
    }
    if (!upload->file_failed) ++*(upload->file_sent ? &upload->files : &upload->skipped);
}

static void send_session(struct upload *upload, const struct wt_gpufl_files *files) {
    const struct wt_gpufl_logged *session = upload->session;
    const struct wt_gpufl_file *first = &files->list.items[session->files.items[0]];
    char folder[PATH_MAX];
    wt_path(folder, "%.*s", (int)first->set_length, first->path);
    const bool has_folder = first->layout == WT_GPUFL_BY_SESSION, running = has_folder && wt_gpufl_is_written(folder);
    const uint64_t events_before = upload->events;
    bool whole = true;
    upload->ended = has_folder && !running;
    for (size_t i = 0; i < session->files.count && !upload->aborted; i++) {
        upload->file = &files->list.items[session->files.items[i]];
        if (running && !upload->file->number) continue;
        send_file(upload);
        whole &= !upload->file_failed;
    }
    if (running) warn(upload, "session %s is still running; upload again for the rest", session->id);
    if (has_folder && wt_gpufl_has_loss(folder)) {
        warn(upload, "%s lost some of its lines while it was written", folder);
        upload->failed = true;
    }
    if (!whole || running || !upload->ended) return;
    /* Only a hint, and not every server has the route. */
    const struct wt_gpufl_call done = {"/events/session-complete", "application/json", session->id, .body = ""};
    upload->backend.timeout_ns = wt_min(upload->backend.timeout_ns, 2 * WT_SECOND);
    wt_error_free(wt_gpufl_backend_call(&upload->backend, &done));
    wt_gpufl_cursor_add_session(&upload->cursor, session->id, upload->events - events_before);
    save_cursor(upload);
}

static uint64_t number_or(const struct wt_bytes *request, const char *name, uint64_t fallback) {
    uint64_t value;
    return wt_parse_integer(wt_errand_value(request, name), &value) ? value : fallback;
}

/* Beside flat logs, and otherwise above the sessions' folders. */
static struct wt_error *open_cursor(struct upload *upload, const struct wt_gpufl_file *file, const char *name) {
    char folder[PATH_MAX];
    wt_path(folder, "%.*s", (int)file->set_length, file->path);
    wt_path_parent(folder);
    if (!wt_path(upload->cursor.path, "%s/%s", folder, name)) return wt_error_system("cursor_filename");
    return wt_gpufl_cursor_load(&upload->cursor);
}

static struct wt_error *send_sessions(struct upload *upload, const struct wt_bytes *request,
                                      const struct wt_gpufl_sessions *sessions) {
    const char *id = wt_errand_value(request, "session_id");
    const bool all = number_or(request, "all_sessions", 0);
    const struct wt_gpufl_logged *chosen = wt_gpufl_sessions_pick(sessions, *id ? id : NULL);
    if (!chosen)
        return wt_error_new(WT_ERROR_NOT_FOUND, "%s has no gpufl session%s%s; name the log_path that init was given",
                            wt_errand_value(request, "log_path"), *id ? " " : "", id);
    struct wt_error *error = open_cursor(upload, &sessions->files.list.items[chosen->files.items[0]],
                                         wt_errand_value(request, "cursor_filename"));
    if (error) return error;
    if ((error = wt_gpufl_backend_check_version(&upload->backend, &(bool){false}))) warn(upload, "%s", error->message);
    wt_error_free(error);
    for (size_t i = 0; i < sessions->list.count && !upload->aborted; i++) {
        upload->session = &sessions->list.items[i];
        if (!all && upload->session != chosen) continue;
        if (upload->force || !wt_gpufl_cursor_has_session(&upload->cursor, upload->session->id)) {
            send_session(upload, &sessions->files);
            continue;
        }
        upload->skipped += upload->session->files.count;
        upload->failed |= !all;
        if (!all) warn(upload, "session %s was uploaded before; pass force to send it again", chosen->id);
    }
    return NULL;
}

static void write_result(struct upload *upload, struct wt_bytes *answer) {
    wt_bytes_append(&upload->warnings, "", 1);
    wt_bytes_append(&upload->spool_ids, "", 1);
    if ((answer->failed = upload->warnings.failed || upload->spool_ids.failed)) return;
    wt_line_open(answer, NULL, "{");
    wt_line_number(answer, "success", !upload->failed);
    wt_line_number(answer, "files_processed", upload->files);
    wt_line_number(answer, "files_skipped_by_cursor", upload->skipped);
    wt_line_number(answer, "events_uploaded", upload->events);
    wt_line_number(answer, "bytes_uploaded", upload->bytes);
    wt_line_text(answer, "warnings", (const char *)upload->warnings.items);
    wt_line_text(answer, "spool_ids", (const char *)upload->spool_ids.items);
    wt_line_end(answer);
}

struct wt_error *wt_errand_gpufl_upload(const struct wt_bytes *request, struct wt_bytes *answer) {
    struct upload upload = {.deadline_ns = wt_monotonic_ns() + number_or(request, "total_ns", 0),
                            .timeout_ns = number_or(request, "request_ns", 0),
                            .retries = number_or(request, "max_retries", 0),
                            .pause_ns = number_or(request, "pause_ns", 0),
                            .force = number_or(request, "force", 0)};
    struct wt_gpufl_sessions sessions = {0};
    struct wt_error *error = wt_gpufl_backend_init(&upload.backend, request);
    if (!error) error = wt_gpufl_sessions_find(&sessions, wt_errand_value(request, "log_path"));
    if (!error) error = send_sessions(&upload, request, &sessions);
    if (!error) write_result(&upload, answer);
    wt_gpufl_sessions_deinit(&sessions);
    wt_gpufl_cursor_deinit(&upload.cursor);
    wt_gpufl_backend_deinit(&upload.backend);
    free(upload.warnings.items);
    free(upload.spool_ids.items);
    return error;
}
