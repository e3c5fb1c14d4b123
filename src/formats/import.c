#include "formats/import.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "formats/gpufl_import.h"
#include "tape/layout.h"

static const struct importer {
    bool (*knows)(const char *path);
    /* `tape` is an empty folder, for wt_import_stream. */
    struct wt_error *(*read)(const char *path, const char *tape);
} importers[] = {
    {wt_gpufl_knows, wt_gpufl_import},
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

static struct wt_error *convert(const struct importer *importer, const char *path, struct wt_import_result *result) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    if (!wt_path(result->tape, "%s/warptape-import-XXXXXX", folder) || !mkdtemp(result->tape))
        return wt_error_new(WT_ERROR_SYSTEM, "cannot convert %s in %s: %m; name another folder in TMPDIR", path,
                            folder);
    result->temporary = true;
    struct wt_error *error = importer->read(path, result->tape);
    if (error) wt_import_remove(result);
    return error;
}

struct wt_error *wt_import_trace(const char *path, struct wt_import_result *result) {
    result->temporary = false;
    const bool is_tape = wt_is_segment_name(basename(path)) || holds_a_segment(path, true);
    for (size_t i = 0; !is_tape && i < WT_COUNT(importers); i++)
        if (importers[i].knows(path)) return convert(&importers[i], path, result);
    return wt_path(result->tape, "%s", path) ? NULL : wt_error_system("cannot read %s", path);
}

static int remove_entry(const char *path, const struct stat *status WT_UNUSED, int type WT_UNUSED,
                        struct FTW *place WT_UNUSED) {
    return remove(path) != 0;
}

void wt_import_remove(struct wt_import_result *result) {
    if (result->temporary) nftw(result->tape, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    result->temporary = false;
}
