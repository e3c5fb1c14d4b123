#include "fleet/gpufl_cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/json_line.h"
#include "json/tree.h"

enum { SCHEMA_VERSION = 2 };

static uint32_t number_of(struct wt_gpufl_cursor *cursor, const char *name) {
    const uint32_t number = wt_intern_add(&cursor->names, name, strlen(name));
    cursor->failed |= !number;
    return number;
}

bool wt_gpufl_cursor_has_file(struct wt_gpufl_cursor *cursor, const char *name) {
    return wt_map_get(&cursor->files, number_of(cursor, name)) != WT_ABSENT;
}

void wt_gpufl_cursor_add_file(struct wt_gpufl_cursor *cursor, const char *name) {
    const uint32_t number = number_of(cursor, name);
    cursor->failed |= !number || !wt_map_put(&cursor->files, number, true);
}

bool wt_gpufl_cursor_has_session(struct wt_gpufl_cursor *cursor, const char *id) {
    return wt_map_get(&cursor->sessions, number_of(cursor, id)) != WT_ABSENT;
}

static void add_ending(struct wt_gpufl_cursor *cursor, const char *id, const char *time, uint64_t events) {
    struct wt_gpufl_ending ending = {.events = events};
    snprintf(ending.time, sizeof ending.time, "%s", time);
    const uint32_t number = number_of(cursor, id);
    cursor->failed |= !number || !WT_PUSH(&cursor->endings, ending) ||
                      !wt_map_put(&cursor->sessions, number, cursor->endings.count - 1);
}

void wt_gpufl_cursor_add_session(struct wt_gpufl_cursor *cursor, const char *id, uint64_t events) {
    char text[40];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    add_ending(cursor, id, text, events);
}

static void take(struct wt_gpufl_cursor *cursor, const struct wt_node *root) {
    const struct wt_node *files = wt_node_find(root, "uploaded_files");
    const struct wt_node *sessions = wt_node_find(root, "completed_sessions");
    for (const struct wt_node *file = NULL; (file = wt_node_next(files, file));)
        wt_gpufl_cursor_add_file(cursor, file->text);
    for (const struct wt_node *session = NULL; (session = wt_node_next(sessions, session));)
        if (!wt_gpufl_cursor_has_session(cursor, session->key))
            add_ending(cursor, session->key, wt_node_text(session, "completed_at"), wt_node_number(session, "events"));
}

struct wt_error *wt_gpufl_cursor_load(struct wt_gpufl_cursor *cursor) {
    struct stat status;
    if (stat(cursor->path, &status) != 0)
        return errno == ENOENT ? NULL : wt_error_system("cannot read %s", cursor->path);
    char *text = malloc((size_t)status.st_size + 1);
    if (!text) return wt_error_no_memory();
    struct wt_json_tree tree = {0};
    struct wt_error *error = NULL;
    const ssize_t size = wt_read_file(cursor->path, text, (size_t)status.st_size + 1);
    const struct wt_node *root = size < 0 ? NULL : wt_json_tree_parse(&tree, text, (size_t)size);
    if (size < 0)
        error = wt_error_system("cannot read %s", cursor->path);
    else if (!wt_node_find(root, "uploaded_files"))
        error =
            wt_error_new(WT_ERROR_FORMAT, "%s is no upload cursor; delete it to send everything again", cursor->path);
    else
        take(cursor, root);
    wt_json_tree_deinit(&tree);
    free(text);
    return error;
}

static void encode(const struct wt_gpufl_cursor *cursor, struct wt_bytes *out) {
    uint64_t name, place;
    wt_line_open(out, NULL, "{");
    wt_line_number(out, "schema_version", SCHEMA_VERSION);
    wt_line_open(out, "uploaded_files", "[");
    for (size_t at = 0; wt_map_next(&cursor->files, &at, &name, &place);)
        wt_line_text(out, NULL, wt_intern_get(&cursor->names, name, NULL));
    wt_line_raw(out, "]");
    wt_line_open(out, "completed_sessions", "{");
    for (size_t at = 0; wt_map_next(&cursor->sessions, &at, &name, &place);) {
        wt_line_text(out, NULL, wt_intern_get(&cursor->names, name, NULL));
        wt_line_raw(out, ":{");
        wt_line_text(out, "completed_at", cursor->endings.items[place].time);
        wt_line_number(out, "events", cursor->endings.items[place].events);
        wt_line_raw(out, "}");
    }
    wt_line_raw(out, "}");
    wt_line_end(out);
}

struct wt_error *wt_gpufl_cursor_save(struct wt_gpufl_cursor *cursor) {
    char folder[PATH_MAX];
    wt_path(folder, "%s", cursor->path);
    wt_path_parent(folder);
    const int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0) flock(lock, LOCK_EX);
    struct wt_error *error = wt_gpufl_cursor_load(cursor);
    struct wt_bytes text = {0};
    encode(cursor, &text);
    if (!error && (text.failed || cursor->failed)) error = wt_error_no_memory();
    if (!error && !wt_replace_file(cursor->path, text.items, text.count))
        error = wt_error_system("cannot write %s", cursor->path);
    free(text.items);
    if (lock >= 0) close(lock);
    return error;
}

void wt_gpufl_cursor_deinit(struct wt_gpufl_cursor *cursor) {
    wt_intern_deinit(&cursor->names);
    wt_map_deinit(&cursor->files);
    wt_map_deinit(&cursor->sessions);
    free(cursor->endings.items);
}
