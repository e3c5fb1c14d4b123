#include "formats/import.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/gpufl_files.h"
#include "formats/gpufl_import.h"
#include "formats/import_scratch.h"
#include "formats/kineto_files.h"
#include "formats/kineto_import.h"
#include "tape/layout.h"

/* Reading it as a trace says best what is wrong with it. */
static bool is_foreign_file(const char *path) {
    struct stat status;
    char bytes[WT_SEGMENT_HEADER_BYTES + 1] = "";
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && wt_read_file(path, bytes, sizeof bytes) >= 0 &&
           wt_segment_header_decode((const uint8_t *)bytes, &(struct wt_segment_header){0}) == WT_SEGMENT_FOREIGN;
}

/* The first that knows a path reads it. */
static const struct importer {
    bool (*knows)(const char *path);
    struct wt_error *(*read)(const char *path, struct wt_import_target *target);
} importers[] = {
    {wt_kineto_knows, wt_kineto_import},
    {wt_gpufl_knows, wt_gpufl_import},
    {wt_kineto_knows_subfolders, wt_kineto_import},
    {is_foreign_file, wt_kineto_import},
};

/* NOLINTNEXTLINE(misc-no-recursion): one level, from a recording into its streams */
static bool holds_a_segment(const char *folder, bool descend) {
    DIR *directory = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));) {
        char child[PATH_MAX];
        found = wt_is_segment_name(entry->d_name) ||
                (descend && *entry->d_name != '.' && entry->d_type != DT_REG &&
                 wt_path(child, "%s/%s", folder, entry->d_name) && holds_a_segment(child, false));
    }
    if (directory) closedir(directory);
    return found;
}

static bool is_tape(const char *path) { return wt_is_segment_name(basename(path)) || holds_a_segment(path, true); }

static const struct importer *importer_of(const char *path) {
    for (size_t i = 0; i < WT_COUNT(importers); i++)
        if (importers[i].knows(path)) return &importers[i];
    return NULL;
}

/* An importer would pass over the other's files in silence. */
static struct wt_error *read_with(const struct importer *importer, const char *path, struct wt_import_target *target) {
    if (wt_gpufl_lie_under(path) && (wt_kineto_knows(path) || wt_kineto_knows_subfolders(path)))
        return wt_error_new(WT_ERROR_FORMAT,
                            "%s holds both PyTorch traces and gpufl logs; name a file or a folder of one kind", path);
    return importer->read(path, target);
}

static bool is_among_traces(const char *path, const char *file) {
    struct wt_kineto_files traces = {0};
    struct wt_gpufl_files logs = {0};
    wt_error_free(wt_kineto_files_find(&traces, path));
    if (!wt_kineto_knows(path)) wt_error_free(wt_gpufl_files_find(&logs, path));
    bool found = false;
    for (size_t i = 0; i < traces.paths.count; i++) found |= wt_is_same_file(traces.paths.items[i], file);
    for (size_t i = 0; i < logs.list.count; i++) found |= wt_is_same_file(logs.list.items[i].path, file);
    wt_kineto_files_deinit(&traces);
    wt_gpufl_files_deinit(&logs);
    return found;
}

bool wt_import_is_input(const char *path, const char *file) {
    char real[PATH_MAX];
    if (!realpath(file, real)) return false;
    return wt_is_segment_name(basename(real)) || wt_is_same_file(path, real) ||
           (!is_tape(path) && is_among_traces(path, real));
}

bool wt_import_would_join(const char *path, const char *file) {
    char folder[PATH_MAX];
    if (!wt_path(folder, "%s", file)) return false;
    wt_path_parent(folder);
    return wt_is_same_file(path, folder) && !is_tape(path);
}

struct wt_error *wt_import_trace(const char *path, enum wt_import_rigor rigor, struct wt_import_result *result) {
    result->temporary = false;
    const struct importer *importer = is_tape(path) ? NULL : importer_of(path);
    if (!importer) return wt_path(result->tape, "%s", path) ? NULL : wt_error_system("cannot read %s", path);
    /* The tape is read and deleted later, perhaps from another working directory. */
    const char *named = getenv("TMPDIR");
    char parent[PATH_MAX] = "/tmp";
    struct wt_import_target target = {result->tape, parent, "in TMPDIR", path, .strict = rigor == WT_IMPORT_STRICT};
    if ((named && *named && !wt_path_absolute(named, parent)) ||
        !wt_import_scratch_create(result, parent, "warptape-import"))
        return wt_import_write_error(&target);
    struct wt_error *error = read_with(importer, path, &target);
    wt_import_target_deinit(&target);
    if (error) wt_import_remove(result);
    return error;
}

/* Each session of a gpufl log has the log's warnings, which are given once. */
const char *wt_import_warning(const struct wt_tape *tape, size_t index) {
    const struct wt_dictionary *dictionary = wt_tape_dictionary(tape);
    struct wt_map given = {0};
    const char *found = NULL;
    for (size_t i = 0; !found && i < wt_tape_stream_count(tape); i++) {
        const struct wt_stream *stream = wt_tape_stream(tape, i);
        for (size_t n = 0; !found && n < stream->notes.count; n++) {
            const struct wt_note *note = &stream->notes.items[n];
            if (strcmp(wt_dictionary_string(dictionary, note->topic), WT_IMPORT_WARNING) == 0 &&
                wt_map_put(&given, note->message, true) && given.count > index)
                found = wt_dictionary_string(dictionary, note->message);
        }
    }
    wt_map_deinit(&given);
    return found;
}

static struct wt_error *import_one(const char *path, struct wt_import_target *target) {
    if (is_tape(path))
        return wt_error_new(WT_ERROR_FORMAT, "%s is a tape already; every command reads it as it is", path);
    const struct importer *importer = importer_of(path);
    target->source = path;
    if (importer) return read_with(importer, path, target);
    if (access(path, R_OK) != 0) return wt_error_system("cannot read %s", path);
    return wt_error_new(WT_ERROR_FORMAT, "%s is no PyTorch trace, no gpufl log, and no folder of either", path);
}

struct wt_error *wt_import_prepare(const char *const *paths, size_t count, const char *folder,
                                   struct wt_import_result *result) {
    struct wt_import_target target = {result->tape, folder, "with -o", paths[0], .strict = true};
    result->temporary = false;
    struct wt_error *error =
        wt_import_scratch_create(result, folder, ".import") ? NULL : wt_import_write_error(&target);
    for (size_t i = 0; i < count && !error; i++) error = import_one(paths[i], &target);
    wt_import_target_deinit(&target);
    if (error) wt_import_remove(result);
    return error;
}

static int is_stream(const struct dirent *entry) { return *entry->d_name != '.'; }

/* A stream's name is RUN-ID. Ranks that are imported in other company keep the id, and gpufl's sessions the run. */
static bool holds_its_like(const char *folder, const char *stream) {
    const size_t run_length = strcspn(stream, "-");
    DIR *directory = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));)
        found =
            strlen(entry->d_name) == strlen(stream) && (strncmp(entry->d_name, stream, run_length + 1) == 0 ||
                                                        strcmp(entry->d_name + run_length, stream + run_length) == 0);
    if (directory) closedir(directory);
    return found;
}

static bool move(const char *name, const char *from, const char *to) {
    char old_path[PATH_MAX], new_path[PATH_MAX];
    return wt_path(old_path, "%s/%s", from, name) && wt_path(new_path, "%s/%s", to, name) &&
           rename(old_path, new_path) == 0;
}

struct wt_error *wt_import_keep(const struct wt_import_result *result, const char *folder) {
    struct dirent **streams;
    const int count = scandir(result->tape, &streams, is_stream, NULL);
    if (count < 0) return wt_error_system("cannot read %s", result->tape);
    struct wt_error *error = NULL;
    for (int i = 0; i < count && !error; i++)
        if (holds_its_like(folder, streams[i]->d_name))
            error = wt_error_new(WT_ERROR_FORMAT, "%s holds this trace already, and is unchanged; name another folder",
                                 folder);
    int moved = 0;
    while (!error && moved < count)
        if (move(streams[moved]->d_name, result->tape, folder))
            moved++;
        else
            error = wt_error_system("cannot write to %s", folder);
    while (error && moved--) move(streams[moved]->d_name, folder, result->tape);
    for (int i = 0; i < count; i++) free(streams[i]);
    free(streams);
    return error;
}
