#include "render/text.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

struct range {
    uint32_t first, last;
};

static bool is_in(uint32_t character, const struct range *ranges, size_t count) {
    for (size_t i = 0; i < count && ranges[i].first <= character; i++)
        if (character <= ranges[i].last) return true;
    return false;
}

uint32_t wt_text_next(const char **text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80) return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4) return WT_REPLACEMENT_CHARACTER;
    const unsigned extra = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3fU >> extra);
    for (unsigned i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return WT_REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < least[extra] || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        return WT_REPLACEMENT_CHARACTER;
    *text += extra;
    return character;
}

bool wt_text_is_harmful(uint32_t character) {
    static const struct range harmful[] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                           {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};
    return is_in(character, harmful, WT_COUNT(harmful));
}

char *wt_text_clean(const char *text) {
    struct wt_bytes clean = {0};
    while (*text) {
        const char *start = text;
        const uint32_t character = wt_text_next(&text);
        char spelled[16];
        if (wt_text_is_harmful(character)) {
            snprintf(spelled, sizeof spelled, character > 0xff ? "\\u%04" PRIx32 : "\\x%02" PRIx32, character);
            wt_bytes_append(&clean, spelled, strlen(spelled));
        } else if (character == WT_REPLACEMENT_CHARACTER) {
            wt_bytes_append(&clean, "\xef\xbf\xbd", 3);
        } else {
            wt_bytes_append(&clean, start, (size_t)(text - start));
        }
    }
    wt_bytes_append(&clean, "", 1);
    if (!clean.failed) return (char *)clean.items;
    free(clean.items);
    return NULL;
}

/* Not wcwidth, which needs a UTF-8 locale that containers often lack. */
static size_t next_width(const char **text) {
    static const struct range zero[] = {{0x300, 0x36f}, {0x200b, 0x200d}, {0x20d0, 0x20ff}, {0xfe00, 0xfe0f}};
    static const struct range wide[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
                                        {0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff00, 0xff60},
                                        {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    const uint32_t character = wt_text_next(text);
    if (is_in(character, zero, WT_COUNT(zero))) return 0;
    return is_in(character, wide, WT_COUNT(wide)) ? 2 : 1;
}

size_t wt_text_width(const char *text) {
    size_t width = 0;
    while (*text) width += next_width(&text);
    return width;
}

size_t wt_text_head(const char *text, size_t width) {
    const char *end = text, *next = text;
    for (size_t used = 0; *next && (used += next_width(&next)) <= width;) end = next;
    return (size_t)(end - text);
}

void wt_text_fit(const char *text, size_t width, char *fitted) {
    size_t rest = wt_text_width(text);
    if (rest <= width || !width) {
        stpcpy(fitted, width ? text : "");
        return;
    }
    const size_t tail_width = (width - 1) / 3;
    const char *tail = text;
    while (rest > tail_width) rest -= next_width(&tail);
    stpcpy(stpcpy(mempcpy(fitted, text, wt_text_head(text, width - 1 - tail_width)), WT_ELLIPSIS), tail);
}

struct wt_figure wt_format_share(uint64_t part, uint64_t whole) {
    if (part == WT_ABSENT || whole == WT_ABSENT || !whole) return (struct wt_figure){"-"};
    const double exact = (double)part / (double)whole * 1000 + 0.5;
    const uint64_t tenths = exact < 1e18 ? (uint64_t)exact : UINT64_C(1000000000000000000);
    if (part && !tenths) return (struct wt_figure){"<0.1%"};
    struct wt_figure figure;
    if (!part || tenths >= 1000)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%%", tenths / 10);
    else
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%" PRIu64 "%%", tenths / 10, tenths % 10);
    return figure;
}

/* Replaces the locale's decimal point, which may have several bytes. */
static struct wt_figure with_point(const char *text) {
    static const char plain[] = "0123456789+-e";
    const size_t whole = strspn(text, plain);
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*s%s%s", (int)whole, text, text[whole] ? "." : "",
             text + whole + strcspn(text + whole, plain));
    return figure;
}

struct wt_figure wt_format_real(double value, int digits) {
    if (isnan(value)) return (struct wt_figure){"nan"};
    if (isinf(value)) return value > 0 ? (struct wt_figure){"inf"} : (struct wt_figure){"-inf"};
    char text[40];
    if (fabs(value) >= 1e15 || value != trunc(value)) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        return with_point(text);
    }
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%s", value < 0 ? "-" : "",
             wt_format_count((uint64_t)fabs(value)).text);
    return figure;
}

struct wt_figure wt_format_exact_real(double value) {
    char text[40];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    return with_point(text);
}

struct wt_phrase wt_format_counted(uint64_t count, const char *noun) {
    const char *plural = strchr("sh", noun[strlen(noun) - 1]) && !strstr(noun, "ph") ? "es" : "s";
    struct wt_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s %s%s", wt_format_count(count).text, noun, count == 1 ? "" : plural);
    return phrase;
}

void wt_print_quoted(FILE *out, const char *path) {
    const bool plain = !path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%")];
    fputs(plain ? "" : "'", out);
    fputs(*path == '-' ? "./" : "", out);
    for (; *path; path++)
        if (*path == '\'')
            fputs("'\\''", out);
        else
            fputc(*path, out);
    fputs(plain ? "" : "'", out);
}

struct wt_error *wt_output_finish(FILE *out) {
    if (fflush(out) == 0 && !ferror(out)) return NULL;
    const int cause = errno;
    struct wt_error *error = wt_error_system("cannot write the report");
    errno = cause;
    return error;
}

struct wt_error *wt_text_close(FILE *out, char **text, struct wt_error *error) {
    const bool failed = ferror(out);
    if ((fclose(out) != 0 || failed || !*text) && !error) error = wt_error_no_memory();
    if (!error) return NULL;
    free(*text);
    *text = NULL;
    return error;
}
