#include "render/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "render/text.h"

/* Members down to this depth get a line each, so a kernel or a scope is one line for grep. */
enum { LINE_DEPTH = 2 };

static bool is_plain(char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; }

/* For a few bytes, a call into stdio costs more than they do. One thread writes a document. */
static void put_short(FILE *out, const char *text) {
    while (*text) putc_unlocked(*text++, out);
}

static void put_string(FILE *out, const char *text) {
    put_short(out, "\"");
    const char *unwritten = text;
    while (*text) {
        while (is_plain(*text)) text++;
        if (!*text) break;
        const char *start = text;
        const uint32_t character = wt_text_next(&text);
        const bool quoted = character == '"' || character == '\\';
        if (!quoted && character != WT_REPLACEMENT_CHARACTER && !wt_text_is_harmful(character)) continue;
        fwrite(unwritten, 1, (size_t)(start - unwritten), out);
        fprintf(out, quoted ? "\\%c" : "\\u%04x", (unsigned)character);
        unwritten = text;
    }
    fwrite(unwritten, 1, (size_t)(text - unwritten), out);
    put_short(out, "\"");
}

static void start_line(const struct wt_json *json) {
    put_short(json->out, "\n");
    for (unsigned i = 0; i < json->depth; i++) put_short(json->out, "  ");
}

static void begin_value(struct wt_json *json, const char *key) {
    if (json->after_value) put_short(json->out, json->depth > LINE_DEPTH ? ", " : ",");
    if (json->depth && json->depth <= LINE_DEPTH) start_line(json);
    if (key) {
        put_string(json->out, key);
        put_short(json->out, ": ");
    }
    json->after_value = true;
}

void wt_json_open(struct wt_json *json, const char *key, char bracket) {
    begin_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->after_value = false;
}

void wt_json_close(struct wt_json *json, char bracket) {
    if (json->depth-- <= LINE_DEPTH && json->after_value) start_line(json);
    fputc(bracket, json->out);
    if (!json->depth) fputc('\n', json->out);
    json->after_value = true;
}

void wt_json_text(struct wt_json *json, const char *key, const char *text) {
    if (!text) return;
    begin_value(json, key);
    put_string(json->out, text);
}

void wt_json_integer(struct wt_json *json, const char *key, uint64_t value) {
    if (value == WT_ABSENT) return;
    begin_value(json, key);
    char digits[20], *first = digits + sizeof digits; /* fprintf would be most of a long list's time */
    do *--first = (char)('0' + value % 10);
    while (value /= 10);
    fwrite(first, 1, (size_t)(digits + sizeof digits - first), json->out);
}

void wt_json_signed_integer(struct wt_json *json, const char *key, int64_t value) {
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void wt_json_real(struct wt_json *json, const char *key, double value) {
    if (!isfinite(value)) return;
    double whole;
    unsigned millionths = (unsigned)(modf(value + 0.5e-6, &whole) * 1e6);
    int decimals = 6;
    for (; decimals > 1 && millionths % 10 == 0; decimals--) millionths /= 10;
    begin_value(json, key);
    fprintf(json->out, "%.0f.%0*u", whole, decimals, millionths);
}

void wt_json_exact_real(struct wt_json *json, const char *key, double value) {
    if (!isfinite(value)) return;
    const struct wt_figure digits = wt_format_exact_real(value);
    begin_value(json, key);
    /* So that a reader gives every value one type. */
    fprintf(json->out, "%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0");
}

void wt_json_boolean(struct wt_json *json, const char *key, bool value) {
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void wt_json_dimensions(struct wt_json *json, const char *key, uint64_t x, uint64_t y, uint64_t z) {
    if (!x || x == WT_ABSENT || y == WT_ABSENT || z == WT_ABSENT) return;
    wt_json_open(json, key, '[');
    wt_json_integer(json, NULL, x);
    wt_json_integer(json, NULL, y);
    wt_json_integer(json, NULL, z);
    wt_json_close(json, ']');
}
