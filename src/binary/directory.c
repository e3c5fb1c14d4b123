/* A tree of binaries, such as Triton's cache. Files of other kinds, and links, are passed over. */
#include <errno.h>
#include <fts.h>
#include <string.h>

#include "binary/scan.h"

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static struct wt_error *scan_file(struct wt_binary *binary, const FTSENT *entry) {
    const char *inside = entry->fts_path + strlen(binary->path);
    return wt_scan_file((struct wt_scan){.binary = binary,
                                         .file = wt_copies_keep_text(&binary->copies, entry->fts_path),
                                         .member = wt_copies_keep_text(&binary->copies, inside + strspn(inside, "/"))});
}

struct wt_error *wt_scan_directory(struct wt_binary *binary) {
    FTS *tree = fts_open((char *[]){binary->path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree) return wt_error_system("cannot read %s", binary->path);
    struct wt_error *error = NULL;
    for (const FTSENT *entry; !error && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_F) error = scan_file(binary, entry);
        if (entry->fts_info != FTS_DNR && entry->fts_info != FTS_ERR) continue;
        errno = entry->fts_errno;
        error = wt_error_system("cannot read %s", entry->fts_path);
    }
    fts_close(tree);
    return error;
}
