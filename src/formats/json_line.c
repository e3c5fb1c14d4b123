#include "formats/json_line.h"

#include <stdio.h>

#include "render/text.h"

void wt_line_escape(struct wt_bytes *out, const char *text) {
    const char *unwritten = text;
    while (*text) {
        const char *start = text;
        const uint32_t character = wt_text_next(&text);
        const bool quoted = character == '"' || character == '\\';
        if (!quoted && character != WT_REPLACEMENT_CHARACTER && !wt_text_is_harmful(character)) continue;
        char escape[16];
        snprintf(escape, sizeof escape, quoted ? "\\%c" : "\\u%04x", (unsigned)character);
        wt_bytes_append(out, unwritten, (size_t)(start - unwritten));
        wt_line_raw(out, escape);
        unwritten = text;
    }
    wt_line_raw(out, unwritten);
}

void wt_line_key(struct wt_bytes *out, const char *key) {
    const uint8_t last = out->count ? out->items[out->count - 1] : '\n';
    if (last != '\n' && last != '{' && last != '[') wt_line_raw(out, ",");
    if (!key) return;
    wt_line_raw(out, "\"");
    wt_line_raw(out, key);
    wt_line_raw(out, "\":");
}

void wt_line_text(struct wt_bytes *out, const char *key, const char *text) {
    wt_line_open(out, key, "\"");
    wt_line_escape(out, text);
    wt_line_raw(out, "\"");
}

static void put_digits(struct wt_bytes *out, uint64_t value, unsigned decimals) {
    char digits[32], *const end = digits + sizeof digits, *first = end;
    for (unsigned place = 0; value || place <= decimals; place++, value /= 10) {
        if (decimals && place == decimals) *--first = '.';
        *--first = (char)('0' + value % 10);
    }
    wt_bytes_append(out, first, (size_t)(end - first));
}

void wt_line_fixed(struct wt_bytes *out, const char *key, uint64_t value, unsigned decimals) {
    if (value == WT_ABSENT && key) return;
    wt_line_key(out, key);
    if (value == WT_ABSENT)
        wt_line_raw(out, "null");
    else
        put_digits(out, value, decimals);
}

void wt_line_number(struct wt_bytes *out, const char *key, uint64_t value) { wt_line_fixed(out, key, value, 0); }

void wt_line_difference(struct wt_bytes *out, const char *key, uint64_t value, uint64_t base) {
    wt_line_open(out, key, value < base ? "-" : "");
    put_digits(out, value < base ? base - value : value - base, 0);
}

void wt_line_quoted_number(struct wt_bytes *out, const char *key, uint64_t value) {
    if (value == WT_ABSENT) return;
    wt_line_open(out, key, "\"");
    put_digits(out, value, 0);
    wt_line_raw(out, "\"");
}
