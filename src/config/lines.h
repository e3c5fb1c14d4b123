/* Small files of `name = value` lines, with comments after '#' or ';' and optional quotes, as any editor saves them. */
#ifndef WT_CONFIG_LINES_H
#define WT_CONFIG_LINES_H

#include "base/error.h"

/* `line` is trimmed, is neither empty nor a comment, and may be changed. `place` is "FILE:NUMBER". */
typedef struct wt_error *wt_line_reader(void *context, char *line, const char *place);

/* `what` is what errors call the file. */
struct wt_error *wt_lines_read(const char *path, const char *what, wt_line_reader *read, void *context);
/* Likewise from memory, which it changes. A NUL follows the text. */
struct wt_error *wt_lines_read_text(const char *path, char *text, size_t size, wt_line_reader *read, void *context);

/* These work in place. */
char *wt_lines_trim(char *text);
/* Cuts quotes and a trailing comment off. NULL if a quote is left open or followed by more. */
char *wt_lines_unquote(char *value, bool keeps_semicolons);

#endif
