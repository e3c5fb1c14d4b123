/* Reads back the cubins and sources that a tape stores (files.h).
 *
 * The list has no bytes of its own: a file is unpacked when it is loaded, and checked against its hash.
 */
#ifndef WT_TAPE_STORED_H
#define WT_TAPE_STORED_H

#include "tape/reader.h"

struct wt_stored_file {
    uint64_t id; /* the `file` of other rows */
    enum wt_file_type type;
    uint64_t path; /* string; 0 for a cubin */
    uint64_t bytes;
    size_t first_part, part_count;
};

struct wt_stored {
    const struct wt_tape *tape;
    WT_ARRAY(struct wt_stored_file) files; /* each once, by type and then by id */
    WT_ARRAY(struct wt_file_part) parts;
};

/* Lists the files of all streams. The tape must outlast the list. Deinit it also if this fails. */
struct wt_error *wt_stored_init(struct wt_stored *stored, struct wt_tape *tape);
void wt_stored_deinit(struct wt_stored *stored);

/* These give NULL if it was not stored. */
const struct wt_stored_file *wt_stored_cubin(const struct wt_stored *stored, uint64_t id);
/* Of several versions of one path, the one with `bytes`, unless that is 0. NULL if that leaves more than one. */
const struct wt_stored_file *wt_stored_source(const struct wt_stored *stored, const char *path, uint64_t bytes);

/* Replaces `contents` with the file. A NUL follows it, and is not counted. Missing or damaged parts are
 * WT_ERROR_FORMAT, with a whole sentence. */
struct wt_error *wt_stored_load(const struct wt_stored *stored, const struct wt_stored_file *file,
                                struct wt_bytes *contents);

#endif
