#include "formats/gpufl_sessions.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/sums.h"
#include "json/tree.h"

struct search {
    struct wt_gpufl_sessions *sessions;
    struct wt_intern ids; /* a session's place is its number, less one */
    struct wt_json_tree tree;
    size_t file;
    const char *current; /* the id of the line before, if nothing more is to be learnt about it from this file */
    bool failed;
};

static struct wt_gpufl_logged *find_session(struct search *search, const char *id) {
    const uint32_t number = wt_intern_add(&search->ids, id, strlen(id));
    if (!number || !WT_COVER(&search->sessions->list, number - 1)) return NULL;
    struct wt_gpufl_logged *session = &search->sessions->list.items[number - 1];
    if (!session->id) *session = (struct wt_gpufl_logged){.id = strdup(id), .start_ns = WT_ABSENT};
    return session->id ? session : NULL;
}

static bool take_line(void *context, const char *line, size_t size) {
    struct search *search = context;
    /* Nearly every line is of the same session as the last, and a search is far cheaper than a parse. */
    if (search->current && memmem(line, size, search->current, strlen(search->current))) return true;
    const struct wt_node *record = wt_json_tree_parse_line(&search->tree, line, size);
    const char *id = wt_node_text(record, "session_id"), *app = wt_node_text(record, "app");
    if (!*id) return true;
    struct wt_gpufl_logged *session = find_session(search, id);
    const bool listed =
        session && session->files.count && session->files.items[session->files.count - 1] == search->file;
    if ((search->failed = !session || (!listed && !WT_PUSH(&session->files, search->file)))) return false;
    if (!session->app && *app) session->app = strdup(app);
    session->start_ns = wt_min(session->start_ns, wt_node_number(record, "ts_ns"));
    session->start_ns = wt_min(session->start_ns, wt_node_number(record, "base_time_ns"));
    search->current = session->app && session->start_ns != WT_ABSENT && strlen(id) >= 32 ? session->id : NULL;
    return true;
}

static int compare_sessions(const void *left, const void *right) {
    const struct wt_gpufl_logged *a = left, *b = right;
    return a->start_ns != b->start_ns ? wt_ascending(a->start_ns + 1, b->start_ns + 1) : strcmp(a->id, b->id);
}

struct wt_error *wt_gpufl_sessions_find(struct wt_gpufl_sessions *sessions, const char *logs) {
    struct search search = {.sessions = sessions};
    struct wt_error *error = wt_gpufl_files_find(&sessions->files, logs);
    for (; !error && search.file < sessions->files.list.count; search.file++) {
        search.current = NULL;
        /* Whoever reads the session says what is damaged. */
        wt_error_free(wt_gpufl_read_lines(sessions->files.list.items[search.file].path, take_line, &search,
                                          &(struct wt_gpufl_place){0}));
        if (search.failed) error = wt_error_no_memory();
    }
    if (!error) WT_SORT(&sessions->list, compare_sessions);
    wt_intern_deinit(&search.ids);
    wt_json_tree_deinit(&search.tree);
    return error;
}

void wt_gpufl_sessions_deinit(struct wt_gpufl_sessions *sessions) {
    for (size_t i = 0; i < sessions->list.count; i++) {
        free(sessions->list.items[i].id);
        free(sessions->list.items[i].app);
        free(sessions->list.items[i].files.items);
    }
    free(sessions->list.items);
    wt_gpufl_files_deinit(&sessions->files);
}

const struct wt_gpufl_logged *wt_gpufl_sessions_pick(const struct wt_gpufl_sessions *sessions, const char *id) {
    for (size_t i = sessions->list.count; i-- > 0;)
        if (!id || strcmp(id, sessions->list.items[i].id) == 0) return &sessions->list.items[i];
    return NULL;
}
