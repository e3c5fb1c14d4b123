/* Writes JSON without spaces, a document to a line, valid whatever the texts hold.
 *
 * `key` names a member of an object, and is NULL in an array and at the top. An absent number is left out of an object,
 * and is null in an array.
 */
#ifndef WT_FORMATS_JSON_LINE_H
#define WT_FORMATS_JSON_LINE_H

#include <string.h>

#include "base/array.h"

/* Begins a value that the caller spells out. */
void wt_line_key(struct wt_bytes *out, const char *key);
/* Appends what stands between a string's quotes. */
void wt_line_escape(struct wt_bytes *out, const char *text);

static inline void wt_line_raw(struct wt_bytes *out, const char *text) { wt_bytes_append(out, text, strlen(text)); }

/* `opening` is such as "{", "[" or a quote. */
static inline void wt_line_open(struct wt_bytes *out, const char *key, const char *opening) {
    wt_line_key(out, key);
    wt_line_raw(out, opening);
}

static inline void wt_line_end(struct wt_bytes *out) { wt_line_raw(out, "}\n"); }

void wt_line_text(struct wt_bytes *out, const char *key, const char *text);
void wt_line_number(struct wt_bytes *out, const char *key, uint64_t value);
/* Writes value - base, which may be negative. */
void wt_line_difference(struct wt_bytes *out, const char *key, uint64_t value, uint64_t base);
/* Writes value / 10^decimals. */
void wt_line_fixed(struct wt_bytes *out, const char *key, uint64_t value, unsigned decimals);
void wt_line_quoted_number(struct wt_bytes *out, const char *key, uint64_t value);

#endif
