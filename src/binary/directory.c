/* A tree of binaries, such as Triton's cache. Files of other kinds, and links, are passed over. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "binary/scan.h"

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static struct wt_error *scan_file(struct wt_binary *binary, const FTSENT *entry) {
    const int fd = open(entry->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return errno == ENOENT ? NULL : wt_error_system("cannot read %s", entry->fts_path);
    const char *file = wt_copies_keep_text(&binary->copies, entry->fts_path);
    struct wt_error *error = file ? NULL : wt_error_no_memory();
    if (file) {
        const char *inside = file + strlen(binary->path);
        const struct wt_scan scan = {.binary = binary,
                                     .fd = fd,
                                     .size = (uint64_t)entry->fts_statp->st_size,
                                     .file = file,
                                     .member = inside + strspn(inside, "/")};
        enum wt_binary_kind kind;
        error = wt_scan_any(&scan, &kind);
    }
    close(fd);
    return error;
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
