/* Text from a recording is the program's own bytes. This makes it safe to show, and measures it. */
#ifndef WT_RENDER_TEXT_H
#define WT_RENDER_TEXT_H

#include "base/error.h"
#include "base/units.h"

#include <stdio.h>

#define WT_ELLIPSIS "…"

enum { WT_REPLACEMENT_CHARACTER = 0xfffd };

/* Decodes one character, which must not be the final NUL, and moves past it. A byte that starts no valid UTF-8 gives
 * WT_REPLACEMENT_CHARACTER. */
uint32_t wt_text_next(const char **text);
/* Controls, and characters that reorder or break the line around them. */
bool wt_text_is_harmful(uint32_t character);

/* A copy, for the caller to free, that is valid UTF-8 and has harmful characters spelled out, as in "\x1b". NULL when
 * out of memory. */
char *wt_text_clean(const char *text);

/* The rest take clean text, and count in a terminal's columns. */
size_t wt_text_width(const char *text);
/* The length in bytes of the longest start that fits. */
size_t wt_text_head(const char *text, size_t width);
/* Replaces the middle by an ellipsis, if that is needed to fit: names tend to differ at their ends. The result has at
 * most 2 bytes more than the text, and `fitted` must have room for it. */
void wt_text_fit(const char *text, size_t width, char *fitted);

/* "83.0%", "<0.1%", "100%"; "-" if either is absent or the whole is 0. */
struct wt_figure wt_format_share(uint64_t part, uint64_t whole);
/* "0.25", "-1.5e-07", "12,345,678", "nan". This and the next are the same in any locale. */
struct wt_figure wt_format_real(double value, int digits);
/* Of a finite value, without separators: the fewest digits that read back as it. */
struct wt_figure wt_format_exact_real(double value);
/* "1 kernel", "1,200 kernels", "2 processes" */
struct wt_phrase {
    char text[96];
};
struct wt_phrase wt_format_counted(uint64_t count, const char *noun);

/* Prints a clean path so that it can be pasted into a shell. */
void wt_print_quoted(FILE *out, const char *path);
/* Flushes, and turns any failure to write into an error. errno is left at its cause. */
struct wt_error *wt_output_finish(FILE *out);
/* Closes what open_memstream opened for `*text`, and takes over `error`, the outcome of writing it. After any error the
 * text is freed, and NULL. */
struct wt_error *wt_text_close(FILE *out, char **text, struct wt_error *error);

#endif
