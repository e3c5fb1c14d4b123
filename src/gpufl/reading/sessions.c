/* Lists and reports the sessions in gpufl's logs, from the tapes beside them where those exist. */
#include <warptape/gpufl.h>

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/gpufl_import.h"
#include "formats/gpufl_sessions.h"
#include "formats/import.h"
#include "gpufl/reading/report.h"
#include "render/json.h"
#include "render/text.h"
#include "tape/layout.h"

struct sessions {
    struct wt_gpufl_sessions found;
    char **tapes; /* by a session's place; NULL where it has none of its own */
};

/* Not a recording that the session only joined, nor one that has lost its beginning to the size limit. */
static void claim_stream(struct sessions *sessions, const char *path) {
    char first[PATH_MAX];
    struct wt_tape *tape = NULL;
    if (!wt_path(first, "%s/" WT_SEGMENT_FORMAT, path, UINT64_C(1)) || access(first, R_OK) != 0) return;
    wt_error_free(wt_tape_open(path, &tape));
    const struct wt_stream *stream = tape && wt_tape_stream_count(tape) == 1 ? wt_tape_stream(tape, 0) : NULL;
    const char *id =
        stream && !wt_tape_label(tape, stream, WT_GPUFL_END) ? wt_tape_label(tape, stream, WT_GPUFL_ID) : NULL;
    const struct wt_gpufl_logged *session = id ? wt_gpufl_sessions_pick(&sessions->found, id) : NULL;
    char **own = session ? &sessions->tapes[session - sessions->found.list.items] : NULL;
    if (own && !*own) *own = strdup(path);
    wt_tape_close(tape);
}

static void base_of(const struct wt_gpufl_file *file, char base[PATH_MAX]) {
    wt_path(base, "%.*s", (int)file->set_length, file->path);
    if (file->layout == WT_GPUFL_BY_SESSION) wt_path_parent(base);
}

static void find_tapes(struct sessions *sessions) {
    char base[PATH_MAX], searched[PATH_MAX] = "", folder[PATH_MAX], path[PATH_MAX];
    for (size_t i = 0; i < sessions->found.files.list.count; i++) {
        base_of(&sessions->found.files.list.items[i], base);
        if (strcmp(base, searched) == 0 || !wt_path(folder, "%s" WT_GPUFL_TAPE_SUFFIX, base)) continue;
        wt_path(searched, "%s", base);
        DIR *directory = opendir(folder);
        for (const struct dirent *entry; directory && (entry = readdir(directory));)
            if (*entry->d_name != '.' && wt_path(path, "%s/%s", folder, entry->d_name)) claim_stream(sessions, path);
        if (directory) closedir(directory);
    }
}

static struct wt_error *find_sessions(struct sessions *sessions, const char *logs) {
    struct wt_error *error = wt_gpufl_sessions_find(&sessions->found, logs);
    if (!error && !(sessions->tapes = calloc(sessions->found.list.count + 1, sizeof *sessions->tapes)))
        return wt_error_no_memory();
    if (!error) find_tapes(sessions);
    return error;
}

static void sessions_deinit(struct sessions *sessions) {
    for (size_t i = 0; sessions->tapes && i < sessions->found.list.count; i++) free(sessions->tapes[i]);
    free(sessions->tapes);
    wt_gpufl_sessions_deinit(&sessions->found);
}

static const char *tape_of(const struct sessions *sessions, const struct wt_gpufl_logged *session) {
    return sessions->tapes[session - sessions->found.list.items];
}

/* The least that holds the session: its tape, its folder, or its flat base. */
static void path_of(const struct sessions *sessions, const struct wt_gpufl_logged *session, const char *logs,
                    char path[PATH_MAX]) {
    const struct wt_gpufl_file *file = &sessions->found.files.list.items[session->files.items[0]];
    if (tape_of(sessions, session))
        wt_path(path, "%s", tape_of(sessions, session));
    else if (strcmp(file->path, logs) == 0)
        wt_path(path, "%s", logs);
    else
        wt_path(path, "%.*s", (int)file->set_length, file->path);
}

static void write_session(struct wt_json *json, const struct sessions *sessions, const struct wt_gpufl_logged *session,
                          const char *logs) {
    char path[PATH_MAX], run[16];
    path_of(sessions, session, logs, path);
    snprintf(run, sizeof run, WT_RUN_FORMAT, wt_gpufl_run_of(session->id));
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "session_id", session->id);
    wt_json_text(json, "app", session->app);
    wt_json_integer(json, "start_ns", session->start_ns);
    wt_json_text(json, "path", path);
    wt_json_text(json, "run", tape_of(sessions, session) ? NULL : run);
    wt_json_open(json, "files", '[');
    for (size_t i = 0; i < session->files.count; i++)
        wt_json_text(json, NULL, sessions->found.files.list.items[session->files.items[i]].path);
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}

static struct wt_error *write_report(const struct sessions *sessions, const char *logs, const char *id, uint32_t top_n,
                                     FILE *out) {
    const struct wt_gpufl_logged *session = wt_gpufl_sessions_pick(&sessions->found, id);
    if (!session)
        return wt_error_new(WT_ERROR_NOT_FOUND, "%s has no gpufl session%s%s; name the log_path that init was given",
                            logs, id ? " " : "", id ? id : "");
    char path[PATH_MAX];
    path_of(sessions, session, logs, path);
    struct wt_import_result imported;
    struct wt_tape *tape = NULL;
    struct wt_error *error = wt_import_trace(path, WT_IMPORT_SKIP_BAD_LINES, &imported);
    if (error) return error;
    error = tape_of(sessions, session) ? wt_tape_open(imported.tape, &tape)
                                       : wt_tape_open_run(imported.tape, wt_gpufl_run_of(session->id), &tape);
    if (!error) error = wt_gpufl_report_write(tape, &WT_NO_FILTER, top_n, out);
    wt_tape_close(tape);
    wt_import_remove(&imported);
    return error;
}

/* Without `top_n` it is the list. */
static struct wt_error *answer(const char *logs, const char *id, const uint32_t *top_n, char **text) {
    if (!logs || !text) return wt_error_new(WT_ERROR_USAGE, "%s: it must not be NULL", logs ? "text" : "logs");
    size_t size;
    FILE *out = open_memstream(text, &size);
    if (!out) return wt_error_no_memory();
    struct sessions sessions = {0};
    struct wt_error *error = find_sessions(&sessions, logs);
    if (!error && top_n) {
        error = write_report(&sessions, logs, id, *top_n, out);
    } else if (!error) {
        struct wt_json json = {.out = out};
        wt_json_open(&json, NULL, '[');
        for (size_t i = 0; i < sessions.found.list.count; i++)
            write_session(&json, &sessions, &sessions.found.list.items[i], logs);
        wt_json_close(&json, ']');
    }
    sessions_deinit(&sessions);
    return wt_text_close(out, text, error);
}

struct wt_error *wt_gpufl_sessions(const char *logs, char **text) {
    return answer(logs, NULL, NULL, text);
}

struct wt_error *wt_gpufl_report(const char *logs, const char *session_id, uint32_t top_n, char **text) {
    return answer(logs, session_id, &top_n, text);
}
