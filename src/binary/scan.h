/* What the readers of containers share. Each lists the images that it finds, and reads little but headers.
 *
 * Files are read, not mapped: a build that rewrites one meanwhile then gives an error, and no SIGBUS.
 */
#ifndef WT_BINARY_SCAN_H
#define WT_BINARY_SCAN_H

#include "base/cursor.h"
#include "binary/binary.h"

#define WT_FATBIN_MAGIC "\x50\xed\x55\xba"
#define WT_THIN_MAGIC "!<thin>\n"
#define WT_MOST_IMAGE_BYTES (2 * WT_GIB - 1)

/* A stretch of a file, or of the binary's memory. */
struct wt_scan {
    struct wt_binary *binary;
    int fd;
    uint64_t offset, size;
    const char *file, *member; /* as in an image */
    bool archived;             /* as with linkers, an archive in an archive is passed over */
};

/* The cursor lasts until the room is used again. `what` names the bytes in an error, as in "its section table". */
struct wt_error *wt_scan_read(const struct wt_scan *scan, uint64_t offset, uint64_t size, const char *what,
                              struct wt_room *room, struct wt_cursor *bytes);
struct wt_error *wt_scan_narrow(const struct wt_scan *scan, uint64_t offset, uint64_t size, const char *what,
                                struct wt_scan *part);
/* Takes a clause about "it". */
struct wt_error *wt_scan_damaged(const struct wt_scan *scan, const char *format, ...) WT_PRINTF(2, 3)
    __attribute__((returns_nonnull));
/* The image is the whole stretch, and belongs to the latest module. */
struct wt_error *wt_scan_add(const struct wt_scan *scan, struct wt_image image);
/* Makes the room large enough; what it held is lost. False when out of memory. */
bool wt_room_fit(struct wt_room *room, size_t size);

/* Sets `kind`, to WT_BINARY_KINDS for what is no binary. */
struct wt_error *wt_scan_any(const struct wt_scan *scan, enum wt_binary_kind *kind);
/* Opens `scan.file`, a member of a directory or of a thin archive. */
struct wt_error *wt_scan_file(struct wt_scan scan);
struct wt_error *wt_scan_host(const struct wt_scan *scan, enum wt_binary_kind *kind);
struct wt_error *wt_scan_archive(const struct wt_scan *scan, bool thin);
struct wt_error *wt_scan_fatbins(const struct wt_scan *scan, bool only_ptx);
struct wt_error *wt_scan_directory(struct wt_binary *binary);

#endif
