/* Finds the sessions in gpufl's logs, and the tapes beside them. */
#include <warptape/gpufl.h>

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/sums.h"
#include "formats/gpufl_files.h"
#include "formats/gpufl_import.h"
#include "formats/import.h"
#include "formats/json_tree.h"
#include "gpufl/reading/report.h"
#include "render/json.h"
#include "tape/layout.h"

struct session {
    uint32_t id, app; /* in the list's texts */
    uint64_t start_ns;
    WT_ARRAY(size_t) files;
    char *tape; /* NULL if it has none of its own */
};

struct sessions {
    struct wt_gpufl_files files;
    struct wt_intern texts;
    struct wt_map places; /* by id */
    WT_ARRAY(struct session) list;

    struct wt_json_tree tree;
    size_t file;
    const struct session *current; /* of the line before, if nothing more is to be learnt about it from this file */
    bool failed;
};

static const char *text_of(const struct sessions *sessions, uint32_t text) {
    return text ? wt_intern_get(&sessions->texts, text, NULL) : "";
}

static struct session *find_session(struct sessions *sessions, const char *id) {
    const uint32_t text = wt_intern_add(&sessions->texts, id, strlen(id));
    if (text && wt_map_get(&sessions->places, text) == WT_ABSENT &&
        WT_PUSH(&sessions->list, (struct session){.id = text, .start_ns = WT_ABSENT}))
        (void)wt_map_put(&sessions->places, text, sessions->list.count - 1);
    const uint64_t place = wt_map_get(&sessions->places, text);
    return place == WT_ABSENT ? NULL : &sessions->list.items[place];
}

static bool take_line(void *context, const char *line, size_t size) {
    struct sessions *sessions = context;
    /* Nearly every line is of the same session as the last, and a search is far cheaper than a parse. */
    const char *id = sessions->current ? text_of(sessions, sessions->current->id) : NULL;
    if (id && memmem(line, size, id, strlen(id))) return true;
    const struct wt_node *record = wt_json_tree_parse_line(&sessions->tree, line, size);
    if (!*(id = wt_node_text(record, "session_id"))) return true;
    struct session *session = find_session(sessions, id);
    const bool listed =
        session && session->files.count && session->files.items[session->files.count - 1] == sessions->file;
    if ((sessions->failed = !session || (!listed && !WT_PUSH(&session->files, sessions->file)))) return false;
    const char *app = wt_node_text(record, "app");
    if (!session->app && *app) session->app = wt_intern_add(&sessions->texts, app, strlen(app));
    session->start_ns = wt_min(session->start_ns, wt_node_number(record, "ts_ns"));
    session->start_ns = wt_min(session->start_ns, wt_node_number(record, "base_time_ns"));
    sessions->current = session->app && session->start_ns != WT_ABSENT && strlen(id) >= 32 ? session : NULL;
    return true;
}

/* Not a recording that the session only joined, nor one that has lost its beginning to the size limit. */
static void claim_stream(struct sessions *sessions, const char *path) {
    char first[PATH_MAX];
    struct wt_tape *tape = NULL;
    if (!wt_path(first, "%s/" WT_SEGMENT_FORMAT, path, UINT64_C(1)) || access(first, R_OK) != 0) return;
    wt_error_free(wt_tape_open(path, &tape));
    const struct wt_stream *stream = tape && wt_tape_stream_count(tape) == 1 ? wt_tape_stream(tape, 0) : NULL;
    const char *id =
        stream && !wt_tape_label(tape, stream, WT_GPUFL_END) ? wt_tape_label(tape, stream, WT_GPUFL_ID) : NULL;
    const uint64_t place =
        id ? wt_map_get(&sessions->places, wt_intern_add(&sessions->texts, id, strlen(id))) : WT_ABSENT;
    if (place != WT_ABSENT && !sessions->list.items[place].tape) sessions->list.items[place].tape = strdup(path);
    wt_tape_close(tape);
}

static void base_of(const struct wt_gpufl_file *file, char base[PATH_MAX]) {
    wt_path(base, "%.*s", (int)file->set_length, file->path);
    if (file->layout == WT_GPUFL_BY_SESSION) wt_path_parent(base);
}

static void find_tapes(struct sessions *sessions) {
    char base[PATH_MAX], searched[PATH_MAX] = "", folder[PATH_MAX], path[PATH_MAX];
    for (size_t i = 0; i < sessions->files.list.count; i++) {
        base_of(&sessions->files.list.items[i], base);
        if (strcmp(base, searched) == 0 || !wt_path(folder, "%s" WT_GPUFL_TAPE_SUFFIX, base)) continue;
        wt_path(searched, "%s", base);
        DIR *directory = opendir(folder);
        for (const struct dirent *entry; directory && (entry = readdir(directory));)
            if (*entry->d_name != '.' && wt_path(path, "%s/%s", folder, entry->d_name)) claim_stream(sessions, path);
        if (directory) closedir(directory);
    }
}

static int compare_sessions(const void *left, const void *right) {
    const struct session *a = left, *b = right;
    return a->start_ns != b->start_ns ? wt_ascending(a->start_ns + 1, b->start_ns + 1) : wt_ascending(a->id, b->id);
}

static struct wt_error *find_sessions(struct sessions *sessions, const char *logs) {
    struct wt_error *error = wt_gpufl_files_find(&sessions->files, logs);
    for (; !error && sessions->file < sessions->files.list.count; sessions->file++) {
        sessions->current = NULL;
        /* The import says what is damaged. */
        wt_error_free(wt_gpufl_read_lines(sessions->files.list.items[sessions->file].path, take_line, sessions,
                                          &(struct wt_gpufl_place){0}));
        if (sessions->failed) error = wt_error_no_memory();
    }
    if (!error) find_tapes(sessions);
    WT_SORT(&sessions->list, compare_sessions);
    return error;
}

static void sessions_deinit(struct sessions *sessions) {
    for (size_t i = 0; i < sessions->list.count; i++) {
        free(sessions->list.items[i].files.items);
        free(sessions->list.items[i].tape);
    }
    free(sessions->list.items);
    wt_map_deinit(&sessions->places);
    wt_intern_deinit(&sessions->texts);
    wt_json_tree_deinit(&sessions->tree);
    wt_gpufl_files_deinit(&sessions->files);
}

/* The least that holds the session: its tape, its folder, or its flat base. */
static void path_of(const struct sessions *sessions, const struct session *session, const char *logs,
                    char path[PATH_MAX]) {
    const struct wt_gpufl_file *file = &sessions->files.list.items[session->files.items[0]];
    if (session->tape)
        wt_path(path, "%s", session->tape);
    else if (strcmp(file->path, logs) == 0)
        wt_path(path, "%s", logs);
    else
        wt_path(path, "%.*s", (int)file->set_length, file->path);
}

static void write_session(struct wt_json *json, const struct sessions *sessions, const struct session *session,
                          const char *logs) {
    char path[PATH_MAX], run[16];
    path_of(sessions, session, logs, path);
    snprintf(run, sizeof run, WT_RUN_FORMAT, wt_gpufl_run_of(text_of(sessions, session->id)));
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "session_id", text_of(sessions, session->id));
    wt_json_text(json, "app", text_of(sessions, session->app));
    wt_json_integer(json, "start_ns", session->start_ns);
    wt_json_text(json, "path", path);
    wt_json_text(json, "run", session->tape ? NULL : run);
    wt_json_open(json, "files", '[');
    for (size_t i = 0; i < session->files.count; i++)
        wt_json_text(json, NULL, sessions->files.list.items[session->files.items[i]].path);
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}

static struct wt_error *write_report(const struct sessions *sessions, const char *logs, const char *id, uint32_t top_n,
                                     FILE *out) {
    const struct session *session = NULL;
    for (size_t i = 0; i < sessions->list.count; i++)
        if (!id || strcmp(id, text_of(sessions, sessions->list.items[i].id)) == 0) session = &sessions->list.items[i];
    if (!session)
        return wt_error_new(WT_ERROR_NOT_FOUND, "%s has no gpufl session%s%s; name the log_path that init was given",
                            logs, id ? " " : "", id ? id : "");
    char path[PATH_MAX];
    path_of(sessions, session, logs, path);
    struct wt_import_result imported;
    struct wt_tape *tape = NULL;
    struct wt_error *error = wt_import_trace(path, WT_IMPORT_SKIP_BAD_LINES, &imported);
    if (error) return error;
    error = session->tape ? wt_tape_open(imported.tape, &tape)
                          : wt_tape_open_run(imported.tape, wt_gpufl_run_of(text_of(sessions, session->id)), &tape);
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
        for (size_t i = 0; i < sessions.list.count; i++) write_session(&json, &sessions, &sessions.list.items[i], logs);
        wt_json_close(&json, ']');
    }
    sessions_deinit(&sessions);
    if ((ferror(out) | fclose(out)) && !error) error = wt_error_no_memory();
    if (error) {
        free(*text);
        *text = NULL;
    }
    return error;
}

struct wt_error *wt_gpufl_sessions(const char *logs, char **text) {
    return answer(logs, NULL, NULL, text);
}

struct wt_error *wt_gpufl_report(const char *logs, const char *session_id, uint32_t top_n, char **text) {
    return answer(logs, session_id, &top_n, text);
}
