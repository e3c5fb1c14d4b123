#include "json/tokens.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

enum { FIRST_BLOCK_BYTES = 1 << 12, BLOCK_BYTES = 1 << 17, MAX_WORD_BYTES = 512, SHORT_TEXT_BYTES = 16 };
enum { MAX_RESUMED_BYTES = 4096 };

enum expected { VALUE, MEMBER, COLON, COMMA };

bool wt_json_tokens_open(struct wt_json_tokens *tokens, const char *path) {
    *tokens = (struct wt_json_tokens){.line = 1, .text = "", .file = gzopen(path, "rbe")};
    if (!tokens->file) return false;
    if (!WT_RESERVE(&tokens->buffer, FIRST_BLOCK_BYTES)) {
        wt_json_tokens_close(tokens);
        errno = ENOMEM;
        return false;
    }
    tokens->at = tokens->end = tokens->buffer.items;
    return true;
}

void wt_json_tokens_close(struct wt_json_tokens *tokens) {
    if (tokens->file) gzclose(tokens->file);
    free(tokens->buffer.items);
    *tokens = (struct wt_json_tokens){0};
}

void wt_json_tokens_over(struct wt_json_tokens *tokens, char *text, size_t size) {
    *tokens = (struct wt_json_tokens){.line = 1, .text = "", .buffer.items = text, .at = text, .end = text + size};
    text[size] = '\0';
}

static enum wt_token stop(struct wt_json_tokens *tokens, enum wt_json_outcome outcome, const char *problem) {
    if (tokens->outcome == WT_JSON_READING) {
        tokens->outcome = outcome;
        tokens->problem = problem;
    }
    tokens->text = "";
    tokens->length = 0;
    return WT_TOKEN_STOP;
}

static WT_COLD enum wt_token refuse(struct wt_json_tokens *tokens, const char *problem) {
    return stop(tokens, WT_JSON_REFUSED, problem);
}

void wt_json_tokens_refuse(struct wt_json_tokens *tokens, const char *problem) { refuse(tokens, problem); }

/* Reads on, and moves the bytes from `at` to the buffer's start. False if there is no more. */
static WT_COLD bool refill(struct wt_json_tokens *tokens) {
    if (!tokens->file || tokens->outcome) return false;
    const size_t kept = (size_t)(tokens->end - tokens->at);
    const size_t wanted = wt_json_tokens_offset(tokens) + kept ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
    tokens->dropped = wt_json_tokens_offset(tokens);
    memmove(tokens->buffer.items, tokens->at, kept);
    const bool room = WT_RESERVE(&tokens->buffer, kept + wanted + 1);
    const int got = room ? gzread(tokens->file, tokens->buffer.items + kept, (unsigned)wanted) : 0;
    tokens->at = tokens->buffer.items;
    tokens->end = tokens->at + kept + (got > 0 ? got : 0);
    *tokens->end = '\0';
    if (got > 0) return true;
    int code;
    gzerror(tokens->file, &code);
    if (!room || code == Z_MEM_ERROR) refuse(tokens, "out of memory");
    if (code == Z_ERRNO) refuse(tokens, strerror(errno));
    if (code == Z_DATA_ERROR) refuse(tokens, "its gzip data is damaged");
    return false;
}

static WT_COLD enum wt_token run_out(struct wt_json_tokens *tokens) {
    if (!tokens->depth && tokens->expected == COMMA) return stop(tokens, WT_JSON_WHOLE, NULL);
    return stop(tokens, WT_JSON_CUT, "it ends too early");
}

/* ---- Texts ---- */

static int hexadecimal(const char *at, const char *end) {
    static const char digits[] = "0123456789abcdef";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int value = 0;
    for (int i = 2; i < 6; i++) {
        const char *digit = at[i] >= '0' ? strchr(digits, at[i] | 0x20) : NULL;
        if (!digit) return -1;
        value = value << 4 | (int)(digit - digits);
    }
    return value;
}

static char *put_character(char *out, int code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!code || (code >= 0xd800 && code < 0xe000)) code = 0xfffd;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--) *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* In place. Returns the new end. */
static char *unescape(char *out, const char *end) {
    static const char names[] = "\"\\/bfnrt", values[] = "\"\\/\b\f\n\r\t";
    for (const char *at = out; at < end;) {
        const char *name = *at == '\\' && at[1] ? strchr(names, at[1]) : NULL;
        const int code = hexadecimal(at, end), low = code >> 10 == 0x36 ? hexadecimal(at + 6, end) : -1;
        if (name) {
            *out++ = values[name - names];
            at += 2;
        } else if (low >> 10 == 0x37) {
            out = put_character(out, 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)));
            at += 12;
        } else if (code >= 0) {
            out = put_character(out, code);
            at += 6;
        } else {
            *out++ = (char)(*at ? *at : '?');
            at++;
        }
    }
    return out;
}

/* Most texts end before strcspn has got going, but the names of kernels and stacks are most of the bytes. */
static char *after_ordinary(char *at) {
    static const bool special[256] = {[0] = true, ['"'] = true, ['\\'] = true, ['\n'] = true};
#pragma GCC unroll 16
    for (size_t i = 0; i < SHORT_TEXT_BYTES; i++)
        if (special[(uint8_t)at[i]]) return at + i;
    return at + SHORT_TEXT_BYTES + strcspn(at + SHORT_TEXT_BYTES, "\"\\\n");
}

static enum wt_token read_text(struct wt_json_tokens *tokens, enum wt_token token) {
    bool plain = true;
    char *at = tokens->at + 1;
    for (uint64_t lines = 0;;) {
        at = after_ordinary(at);
        const size_t length = (size_t)(at - tokens->at);
        if (length > WT_JSON_MAX_TEXT_BYTES + 1) return refuse(tokens, "a text is longer than the limit of 16 MiB");
        if (*at == '"') {
            tokens->line += lines;
            break;
        }
        if (at + (*at == '\\') >= tokens->end) {
            if (!refill(tokens)) return stop(tokens, WT_JSON_CUT, "it ends inside a text");
            at = tokens->at + length;
            continue;
        }
        plain = false;
        lines += *at == '\n';
        at += *at == '\\' ? 2 : 1;
    }
    char *const text = tokens->at + 1, *const end = plain ? at : unescape(text, at);
    *end = '\0';
    tokens->text = text;
    tokens->length = (size_t)(end - text);
    tokens->at = at + 1;
    return token;
}

bool wt_json_tokens_resume_text(struct wt_json_tokens *tokens, const char *next) {
    if (*tokens->at == ',') return false;
    while (tokens->end - tokens->at <= MAX_RESUMED_BYTES && refill(tokens)) {
    }
    char *const text = tokens->at;
    if (strchr(",}\r\n", text[strspn(text, " \t")])) return false;
    char *end = memmem(text, wt_min((size_t)(tokens->end - text), MAX_RESUMED_BYTES), next, strlen(next));
    while (end && end > text && strchr(" \r\n", end[-1])) end--;
    if (!end || end - text < 2 || memcmp(end - 2, "\",", 2) != 0 || memchr(text, '\n', (size_t)(end - text)))
        return false;
    tokens->at = end - 1;
    end = unescape(text, end - 2);
    *end = '\0';
    tokens->text = text;
    tokens->length = (size_t)(end - text);
    return true;
}

/* ---- Numbers and words ---- */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_in_word(char c) {
    return is_digit(c) || c == '.' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' || c == '+';
}

static char *after_digits(char *at) {
    while (is_digit(*at)) at++;
    return at;
}

/* `at` itself if none begins there. */
static char *after_number(char *at) {
    char *end = at + (*at == '-');
    if (!is_digit(*end)) return at;
    end = after_digits(end);
    if (*end == '.') end = after_digits(end + 1);
    if ((*end | 0x20) != 'e') return end;
    char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
    return is_digit(*exponent) ? after_digits(exponent) : end;
}

static enum wt_token kind_of_word(const char *text, size_t length) {
    static const char *const words[] = {"true", "false", "null"}, *const numbers[] = {"nan", "inf", "infinity"};
    const size_t sign = *text == '-';
    for (size_t i = 0; i < WT_COUNT(words); i++) {
        if (length == strlen(words[i]) && memcmp(text, words[i], length) == 0) return WT_TOKEN_WORD;
        if (length - sign == strlen(numbers[i]) && strncasecmp(text + sign, numbers[i], length - sign) == 0)
            return WT_TOKEN_NUMBER;
    }
    return WT_TOKEN_STOP;
}

static enum wt_token read_word(struct wt_json_tokens *tokens) {
    while (tokens->end - tokens->at <= MAX_WORD_BYTES && refill(tokens)) {
    }
    char *const text = tokens->at, *const number_end = after_number(text), *end = number_end;
    while (is_in_word(*end)) end++;
    const size_t length = (size_t)(end - text);
    if (length > MAX_WORD_BYTES) return refuse(tokens, "a number is longer than the limit of 512 characters");
    /* It may have lost digits. */
    if (end == tokens->end && tokens->depth) return stop(tokens, WT_JSON_CUT, "it ends inside a number");
    const enum wt_token token = length && end == number_end ? WT_TOKEN_NUMBER : kind_of_word(text, length);
    if (!token) return refuse(tokens, "a value was expected");
    tokens->text = text;
    tokens->length = length;
    tokens->at = end;
    return token;
}

/* ---- Structure ---- */

static enum wt_token open_container(struct wt_json_tokens *tokens, bool object) {
    if (tokens->depth == WT_JSON_MAX_DEPTH) return refuse(tokens, "it is nested deeper than the limit of 64 levels");
    tokens->at++;
    tokens->depth++;
    tokens->objects = tokens->objects << 1 | object;
    tokens->expected = MEMBER;
    return object ? WT_TOKEN_OBJECT : WT_TOKEN_ARRAY;
}

static enum wt_token close_container(struct wt_json_tokens *tokens) {
    tokens->at++;
    tokens->depth--;
    tokens->objects >>= 1;
    tokens->expected = COMMA;
    return WT_TOKEN_CLOSE;
}

static enum wt_token read_token(struct wt_json_tokens *tokens, char first) {
    const bool in_object = tokens->objects & 1;
    if (tokens->expected == COLON) return refuse(tokens, "a colon was expected");
    if (tokens->expected != VALUE && tokens->depth && first == (in_object ? '}' : ']')) return close_container(tokens);
    if (tokens->expected == COMMA)
        return refuse(tokens, tokens->depth ? "a comma or a closing bracket was expected" : "more follows its end");
    if (tokens->expected == MEMBER && in_object) {
        tokens->expected = COLON;
        return first == '"' ? read_text(tokens, WT_TOKEN_KEY) : refuse(tokens, "a key in quotes was expected");
    }
    if (first == '{' || first == '[') return open_container(tokens, first == '{');
    tokens->expected = COMMA;
    return first == '"' ? read_text(tokens, WT_TOKEN_TEXT) : read_word(tokens);
}

enum wt_token wt_json_tokens_next(struct wt_json_tokens *tokens) {
    if (tokens->outcome) return WT_TOKEN_STOP;
    for (char *at = tokens->at;;) {
        const char c = *at++;
        if (c == ' ') continue;
        if (c == ':' && tokens->expected == COLON) {
            tokens->expected = VALUE;
        } else if (c == ',' && tokens->expected == COMMA && tokens->depth) {
            tokens->expected = MEMBER;
        } else if (c > ' ' && c < 0x7f) { /* whether or not char has a sign */
            tokens->at = at - 1;
            return read_token(tokens, c);
        } else if (c == '\n') {
            tokens->line++;
        } else if (c != '\r' && c != '\t') {
            tokens->at = at - 1;
            if (tokens->at == tokens->end) {
                if (!refill(tokens)) return run_out(tokens);
            } else if (!wt_json_tokens_offset(tokens) && strncmp(tokens->at, "\xef\xbb\xbf", 3) == 0) {
                tokens->at += 3;
            } else if (!wt_json_tokens_offset(tokens) &&
                       (!strncmp(tokens->at, "\xff\xfe", 2) || !strncmp(tokens->at, "\xfe\xff", 2))) {
                return refuse(tokens, "it is UTF-16; save it as UTF-8");
            } else {
                return read_token(tokens, c);
            }
            at = tokens->at;
        }
    }
}

void wt_json_tokens_skip(struct wt_json_tokens *tokens, enum wt_token token) {
    if (token != WT_TOKEN_OBJECT && token != WT_TOKEN_ARRAY) return;
    for (const unsigned depth = tokens->depth; tokens->depth >= depth && wt_json_tokens_next(tokens);) {
    }
}

bool wt_json_tokens_find(struct wt_json_tokens *tokens, const char *key) {
    while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY) {
        if (wt_json_tokens_is(tokens, key)) return true;
        wt_json_tokens_skip(tokens, wt_json_tokens_next(tokens));
    }
    return false;
}

static bool append_digit(uint64_t *value, int digit) {
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, digit, value);
}

uint64_t wt_json_decimal(const char *text, size_t length, int scale) {
    enum { SAFE_DIGITS = 18 };
    const char *const end = text + length, *at = text;
    uint64_t value = 0;
    while (at < end && is_digit(*at)) value = 10 * value + (uint64_t)(*at++ - '0');
    if (at == text) return WT_ABSENT;
    if (at == end && !scale && length <= SAFE_DIGITS) return value;
    long wanted = at - text + scale; /* digits of the result */
    if (at < end && *at == '.')
        for (at++; at < end && is_digit(*at);) at++;
    const char *const digits_end = at;
    if (at < end) {
        char *stop_at;
        const long exponent = (*at | 0x20) == 'e' ? strtol(at + 1, &stop_at, 10) : LONG_MAX;
        if (exponent > 1000 || exponent < -1000 || stop_at != end) return WT_ABSENT;
        wanted += exponent;
    }
    value = 0;
    for (at = text; wanted >= 0; wanted--) {
        at += at < digits_end && *at == '.';
        const int digit = at < digits_end ? *at++ - '0' : 0;
        if (!wanted) return value < INT64_MAX ? value + (digit >= 5) : WT_ABSENT;
        if (!append_digit(&value, digit)) return WT_ABSENT;
    }
    return 0;
}
