/* Standard output and error, for the commands that print what a recording holds. */
#ifndef WT_CLI_TERMINAL_H
#define WT_CLI_TERMINAL_H

#include <stdio.h>

#include "base/arguments.h"
#include "render/sheet.h"

enum wt_color_choice { WT_COLOR_AUTO, WT_COLOR_ALWAYS, WT_COLOR_NEVER };

/* Fills an enum wt_color_choice. */
extern const struct wt_value wt_value_color;

size_t wt_terminal_width(void);
bool wt_terminal_color(enum wt_color_choice choice);
/* For a page on stdout. */
struct wt_page_options wt_terminal_page(size_t top, enum wt_color_choice color);
/* Prints a line on stderr. It may quote names from a tape. */
struct wt_error *wt_terminal_warn(const char *message);
/* Flushes stdout. A reader that has gone, as head does, is no error. */
struct wt_error *wt_terminal_finish(void);
/* A slip of the hand must not cost a file. So one with content is replaced only if it begins as ours do, with `start`.
 */
bool wt_terminal_may_replace(const char *path, const char *start);
void wt_terminal_discard(const char *path);
/* Opens a file that takes the place of stdout. It is written in place, as it may be a device, or mounted by itself. */
struct wt_error *wt_terminal_create(const char *path, FILE **out);
/* Closes it, and takes over `error`, the outcome of writing. After a failure, no half of a file is left. */
struct wt_error *wt_terminal_close(const char *path, FILE *out, struct wt_error *error);
/* As wt_command_fail, for a message that may quote names from a tape. */
int wt_terminal_fail(struct wt_error *error);

#endif
