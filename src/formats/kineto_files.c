#include "formats/kineto_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/files.h"
#include "json/tokens.h"

/* A stump is JSON that is cut off before an event has ended. */
enum content { NO_JSON, STUMP, OTHER_JSON, TRACE };

/* Whether the open list begins with an event, and a whole one. */
static bool begins_with_event(struct wt_json_tokens *tokens) {
    if (wt_json_tokens_next(tokens) != WT_TOKEN_OBJECT || !wt_json_tokens_find(tokens, "ph")) return false;
    do wt_json_tokens_skip(tokens, wt_json_tokens_next(tokens));
    while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY);
    return tokens->outcome != WT_JSON_CUT;
}

static enum content content_of(struct wt_json_tokens *tokens) {
    const enum wt_token first = wt_json_tokens_next(tokens);
    if (first != WT_TOKEN_OBJECT && first != WT_TOKEN_ARRAY) return NO_JSON;
    if (first == WT_TOKEN_ARRAY ? begins_with_event(tokens) : wt_json_tokens_find(tokens, "traceEvents")) return TRACE;
    return tokens->outcome == WT_JSON_CUT ? STUMP : tokens->outcome == WT_JSON_REFUSED ? NO_JSON : OTHER_JSON;
}

static bool has_type(const char *path, mode_t type) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static enum content sniff(const char *path) {
    struct wt_json_tokens tokens;
    if (!has_type(path, S_IFREG) || !wt_json_tokens_open(&tokens, path)) return NO_JSON;
    const enum content content = content_of(&tokens);
    wt_json_tokens_close(&tokens);
    return content;
}

static int is_visible(const struct dirent *entry) { return *entry->d_name != '.'; }

/* Leaves the path of the first entry that passes in `found`, or else "". */
static bool find_entry(const char *folder, bool (*passes)(const char *path), char found[PATH_MAX]) {
    DIR *directory = opendir(folder);
    bool done = false;
    for (const struct dirent *entry; !done && directory && (entry = readdir(directory));)
        done = is_visible(entry) && wt_path(found, "%s/%s", folder, entry->d_name) && passes(found);
    if (directory) closedir(directory);
    if (!done) *found = '\0';
    return done;
}

static bool is_trace(const char *path) { return sniff(path) == TRACE; }

static bool holds_a_trace(const char *folder) { return find_entry(folder, is_trace, (char[PATH_MAX]){0}); }

bool wt_kineto_knows(const char *path) { return has_type(path, S_IFIFO) || is_trace(path) || holds_a_trace(path); }

bool wt_kineto_knows_subfolders(const char *path) { return find_entry(path, holds_a_trace, (char[PATH_MAX]){0}); }

/* A rank that was killed early leaves a stump, or an empty file. Kineto adds ".tmp" to a name until the file is whole.
 */
static bool is_of_a_rank(const char *path) {
    const enum content content = sniff(path);
    if (content != NO_JSON) return content != OTHER_JSON;
    return fnmatch("*.json?(.gz|.tmp)", path, FNM_EXTMATCH) == 0 && has_type(path, S_IFREG);
}

/* Whether all that `part` holds is how `whole` begins. Either may be gzipped. */
static bool is_start_of(const char *part, const char *whole) {
    enum { BLOCK_BYTES = 1 << 14 };
    gzFile first = gzopen(part, "rbe"), second = gzopen(whole, "rbe");
    char ours[BLOCK_BYTES], theirs[BLOCK_BYTES];
    bool same = first && second;
    for (int size; same && (size = gzread(first, ours, sizeof ours)) > 0;)
        same = gzread(second, theirs, (unsigned)size) == size && memcmp(ours, theirs, (size_t)size) == 0;
    if (first) gzclose(first);
    if (second) gzclose(second);
    return same;
}

/* A trace that was unpacked beside its archive must not count twice. Either may be the one that is cut off, and names
 * alone prove nothing: a later run may have written one of them. */
static void drop_twin(struct wt_kineto_files *files) {
    char **const last = &files->paths.items[files->paths.count - 1];
    const size_t length = strlen(*last) - strlen(".gz");
    if (fnmatch("*.gz", *last, 0) != 0) return;
    for (char **plain = files->paths.items; plain < last; plain++) {
        if (strlen(*plain) != length || strncmp(*plain, *last, length) != 0) continue;
        if (is_start_of(*last, *plain)) {
            free(*last);
        } else if (is_start_of(*plain, *last)) {
            free(*plain);
            *plain = *last;
        } else {
            return;
        }
        files->paths.count--;
        return;
    }
}

static struct wt_error *add_file(struct wt_kineto_files *files, const char *path) {
    char *copy = strdup(path);
    if (!copy || !WT_PUSH(&files->paths, copy)) {
        free(copy);
        return wt_error_no_memory();
    }
    drop_twin(files);
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level */
static struct wt_error *add_folder(struct wt_kineto_files *files, const char *folder, bool descend) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) return wt_error_system("cannot read %s", folder);
    struct wt_error *error = NULL;
    for (int i = 0; i < count && !error; i++) {
        char path[PATH_MAX];
        if (!wt_path(path, "%s/%s", folder, entries[i]->d_name))
            error = wt_error_system("cannot read %s", folder);
        else if (descend && has_type(path, S_IFDIR))
            error = add_folder(files, path, false);
        else if (is_of_a_rank(path))
            error = add_file(files, path);
    }
    for (int i = 0; i < count; i++) free(entries[i]);
    free(entries);
    return error;
}

struct wt_error *wt_kineto_files_find(struct wt_kineto_files *files, const char *path) {
    if (!has_type(path, S_IFDIR)) return add_file(files, path);
    const bool flat = holds_a_trace(path);
    if (flat) find_entry(path, holds_a_trace, files->passed);
    return add_folder(files, path, !flat);
}

void wt_kineto_files_deinit(struct wt_kineto_files *files) {
    for (size_t i = 0; i < files->paths.count; i++) free(files->paths.items[i]);
    free(files->paths.items);
}
