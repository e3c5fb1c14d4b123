/* A cubin's DWARF line table: which line of which file each instruction came from, and where that was inlined.
 *
 * nvcc writes one under -lineinfo and -G, and Triton always, naming Python files. A table keeps nothing of the bytes
 * that it was parsed from. A zeroed one is empty.
 */
#ifndef WT_BINARY_LINES_H
#define WT_BINARY_LINES_H

#include "base/error.h"
#include "base/intern.h"
#include "binary/copies.h"

struct wt_line_file {
    const char *path;           /* as the compiler saw it */
    uint64_t bytes, modified_s; /* when it was compiled; 0 if the table does not say, as Triton's may not */
};

struct wt_line {
    uint32_t file;   /* index into `files` */
    uint32_t line;   /* from 1 */
    uint32_t caller; /* see wt_lines_caller */
};

/* The code from `start` up to `end`, in one section. */
struct wt_line_span {
    uint32_t section, start, end;
    uint32_t row;
};

struct wt_line_function {
    uint32_t section, start;
};

struct wt_lines {
    WT_ARRAY(struct wt_line_file) files; /* each path once */
    WT_ARRAY(struct wt_line_span) spans; /* in order. None if the cubin has no line information. */

    /* Its own. */
    WT_ARRAY(struct wt_line) rows;
    WT_ARRAY(struct wt_line_function) functions; /* by their number in `names`, less 1 */
    struct wt_intern names;
    struct wt_copies copies;
};

/* `lines` is zeroed. A cubin without a table is no error. An error is a clause about "it", as wt_cubin_parse's, and
 * leaves the table empty. */
struct wt_error *wt_lines_parse(struct wt_lines *lines, const void *cubin, size_t size);
/* Leaves it zeroed. */
void wt_lines_deinit(struct wt_lines *lines);

/* The innermost line of the instruction at `offset` in the function with that mangled name. NULL if it has none, as in
 * the routines that the compiler adds for division. */
const struct wt_line *wt_lines_find(const struct wt_lines *lines, const char *function, uint64_t offset);
/* The line that this one was inlined at, or NULL. Following it always ends. */
static inline const struct wt_line *wt_lines_caller(const struct wt_lines *lines, const struct wt_line *line) {
    return line->caller ? &lines->rows.items[line->caller - 1] : NULL;
}
static inline const char *wt_lines_path(const struct wt_lines *lines, const struct wt_line *line) {
    return lines->files.items[line->file].path;
}
/* Sets `used[i]` for each file that the function has code from, or inlines code at. */
void wt_lines_mark_files(const struct wt_lines *lines, const char *function, bool *used);

#endif
