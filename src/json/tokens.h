/* Reads JSON token by token, from a file that may be gzipped or from memory.
 *
 * It takes what profilers really write, and YAJL refuses: NaN and infinities, any bytes in a text, backslashes that
 * escape nothing, and a comma before a closing bracket. A byte order mark is passed over.
 */
#ifndef WT_JSON_TOKENS_H
#define WT_JSON_TOKENS_H

#include <string.h>

#include "base/array.h"

enum { WT_JSON_MAX_DEPTH = 64, WT_JSON_MAX_TEXT_BYTES = 1 << 24 };

enum wt_token {
    WT_TOKEN_STOP, /* for good: see `outcome` */
    WT_TOKEN_CLOSE,
    WT_TOKEN_OBJECT,
    WT_TOKEN_ARRAY,
    WT_TOKEN_KEY,
    WT_TOKEN_TEXT,
    WT_TOKEN_NUMBER, /* also NaN and infinities */
    WT_TOKEN_WORD,   /* true, false or null */
};

enum wt_json_outcome { WT_JSON_READING, WT_JSON_WHOLE, WT_JSON_CUT, WT_JSON_REFUSED };

struct wt_json_tokens {
    /* Of the latest key, text, number or word, until the next token. A key or a text ends in NUL, and holds none. */
    const char *text;
    size_t length;
    enum wt_json_outcome outcome;
    const char *problem; /* why it is cut or refused */
    uint64_t line;
    unsigned depth;

    struct gzFile_s *file;
    WT_ARRAY(char) buffer;
    char *at, *end;   /* a NUL stands at `end` */
    uint64_t dropped; /* bytes before the buffer */
    uint64_t objects; /* a bit for each open container, the innermost lowest */
    unsigned expected;
};

/* False with errno set. */
bool wt_json_tokens_open(struct wt_json_tokens *tokens, const char *path);
void wt_json_tokens_close(struct wt_json_tokens *tokens);
/* Overwrites the text, which must have room for one more byte. It needs no closing. */
void wt_json_tokens_over(struct wt_json_tokens *tokens, char *text, size_t size);

enum wt_token wt_json_tokens_next(struct wt_json_tokens *tokens);
/* After a text that a stray quote has ended: makes the rest of it the latest text, if that ends on its line with a
 * quote, a comma and then `next`. Otherwise it returns false. The former text is gone either way. */
bool wt_json_tokens_resume_text(struct wt_json_tokens *tokens, const char *next);
/* Passes over the rest of the value that began with `token`. */
void wt_json_tokens_skip(struct wt_json_tokens *tokens, enum wt_token token);
/* Goes through the open object until it has read this key. */
bool wt_json_tokens_find(struct wt_json_tokens *tokens, const char *key);
/* Stops the reading here, unless it has stopped. `problem` is not copied. */
void wt_json_tokens_refuse(struct wt_json_tokens *tokens, const char *problem);

/* How many bytes were read, after decompression. */
static inline uint64_t wt_json_tokens_offset(const struct wt_json_tokens *tokens) {
    return tokens->dropped + (uint64_t)(tokens->at - tokens->buffer.items);
}

static inline bool wt_json_tokens_is(const struct wt_json_tokens *tokens, const char *text) {
    return tokens->length == strlen(text) && memcmp(tokens->text, text, tokens->length) == 0;
}

/* A decimal times 10^scale, exactly, and then rounded. WT_ABSENT if it is none, negative, or not below 2^63. */
uint64_t wt_json_decimal(const char *text, size_t length, int scale);

#endif
