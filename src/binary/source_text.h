/* The text of a file that a line table names: from the tape, or else from this machine. */
#ifndef WT_BINARY_SOURCE_TEXT_H
#define WT_BINARY_SOURCE_TEXT_H

#include "binary/lines.h"
#include "tape/stored.h"

enum { WT_SOURCE_MAX_BYTES = 4 << 20 };

/* Whoever shows text that is WT_SOURCE_LOCAL says so. The last two have no text. */
enum wt_source_origin {
    WT_SOURCE_STORED,
    WT_SOURCE_LOCAL,
    WT_SOURCE_CHANGED, /* this machine's file has another size than the one that was compiled */
    WT_SOURCE_MISSING, /* or it is no regular file of text within the limit */
    WT_SOURCE_ORIGINS
};

/* "tape", "local", "changed" and "missing". */
extern const char *const wt_source_origin_names[WT_SOURCE_ORIGINS];

struct wt_source_text {
    enum wt_source_origin origin;
    struct wt_bytes text;
    WT_ARRAY(uint32_t) starts; /* of each line */
};

/* `source` is zeroed, and `stored` may be NULL. Fails only when out of memory. Deinit it also then. */
struct wt_error *wt_source_text_load(struct wt_source_text *source, const struct wt_stored *stored,
                                     const struct wt_line_file *file);
void wt_source_text_deinit(struct wt_source_text *source);

/* A line, from 1, without its end; NULL if there is none. The bytes may not be UTF-8, and may hold terminal escapes. */
const char *wt_source_text_line(const struct wt_source_text *source, uint64_t line);

/* For the rest of the process, this machine's files are missing. A server must not show what an upload names. */
void wt_source_forbid_local(void);
/* Replaces `text` with this machine's file as it is, if the result is WT_SOURCE_LOCAL. */
enum wt_source_origin wt_source_read_local(const struct wt_line_file *file, struct wt_bytes *text);

#endif
