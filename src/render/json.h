/* Writes JSON as it goes, valid and in UTF-8 whatever the texts hold. Start from {.out = file}.
 *
 * `key` names a member of an object, and is NULL in an array and at the top. An absent number or a NULL text writes
 * nothing. Write errors stay on the FILE.
 */
#ifndef WT_RENDER_JSON_H
#define WT_RENDER_JSON_H

#include <stdio.h>

#include "base/common.h"

struct wt_json {
    FILE *out;
    unsigned depth;
    bool after_value;
};

/* `bracket` is one of "{[" and "}]". */
void wt_json_open(struct wt_json *json, const char *key, char bracket);
void wt_json_close(struct wt_json *json, char bracket);

void wt_json_text(struct wt_json *json, const char *key, const char *text);
void wt_json_integer(struct wt_json *json, const char *key, uint64_t value);
void wt_json_signed_integer(struct wt_json *json, const char *key, int64_t value);
/* To six decimals, in any locale. It must not be negative. */
void wt_json_real(struct wt_json *json, const char *key, double value);
/* Any finite value, in digits that read back as it. Any other writes nothing. */
void wt_json_exact_real(struct wt_json *json, const char *key, double value);
void wt_json_boolean(struct wt_json *json, const char *key, bool value);
/* Of a grid, block or cluster. One that is absent or 0 writes nothing. */
void wt_json_dimensions(struct wt_json *json, const char *key, uint64_t x, uint64_t y, uint64_t z);

#endif
