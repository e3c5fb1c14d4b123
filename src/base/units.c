#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define MINUTE (60 * WT_SECOND)
#define HOUR (60 * MINUTE)
#define TIB (1024 * WT_GIB)

struct unit {
    const char *name;
    uint64_t scale;
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *read_digits(const char *text, uint64_t *value) {
    if (!is_digit(*text)) return NULL;
    for (*value = 0; is_digit(*text); text++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, *text - '0', value))
            return NULL;
    return text;
}

/* Reads a number and its unit. Returns what follows, or NULL. */
static const char *read_scaled(const char *text, const struct unit *units, size_t count, uint64_t *result,
                               uint64_t *scale) {
    uint64_t whole, fraction = 0, divisor = 1;
    if (!(text = read_digits(text, &whole))) return NULL;
    if (*text == '.') {
        const char *digits = text + 1;
        if (!(text = read_digits(digits, &fraction)) || text - digits > 18) return NULL;
        while (digits++ < text) divisor *= 10;
    }
    text += strspn(text, " ");
    const size_t length = strcspn(text, " 0123456789");
    for (size_t i = 0; i < count; i++) {
        if (strlen(units[i].name) != length || strncasecmp(text, units[i].name, length) != 0) continue;
        *scale = units[i].scale;
        __extension__ const uint64_t part = (uint64_t)((unsigned __int128)fraction * *scale / divisor);
        const bool fits = !__builtin_mul_overflow(whole, *scale, result) &&
                          !__builtin_add_overflow(*result, part, result) && *result <= INT64_MAX;
        return fits ? text + length : NULL;
    }
    return NULL;
}

bool wt_parse_bytes(const char *text, uint64_t *bytes) {
    static const struct unit units[] = {
        {"", 1},         {"B", 1},      {"K", WT_KIB},  {"KB", WT_KIB},  {"KiB", WT_KIB}, {"M", WT_MIB}, {"MB", WT_MIB},
        {"MiB", WT_MIB}, {"G", WT_GIB}, {"GB", WT_GIB}, {"GiB", WT_GIB}, {"T", TIB},      {"TB", TIB},   {"TiB", TIB}};
    text = read_scaled(text, units, WT_COUNT(units), bytes, &(uint64_t){0});
    return text && !*text;
}

bool wt_parse_duration(const char *text, uint64_t *ns) {
    static const struct unit units[] = {{"ns", 1},       {"us", WT_US},    {"µs", WT_US},
                                        {"ms", WT_MS},   {"s", WT_SECOND}, {"m", MINUTE},
                                        {"min", MINUTE}, {"h", HOUR},      {"d", WT_DAY_NS}};
    if (strcmp(text, "0") == 0) text = "0s";
    for (uint64_t total = 0, part, scale, larger = UINT64_MAX;; larger = scale, text += strspn(text, " ")) {
        text = read_scaled(text, units, WT_COUNT(units), &part, &scale);
        if (!text || scale >= larger || (total += part) > INT64_MAX) return false;
        if (*text) continue;
        *ns = total;
        return true;
    }
}

bool wt_parse_integer(const char *text, uint64_t *value) {
    text = read_digits(text, value);
    return text && !*text;
}

/* `units` ascend, and the first has a scale of 1. */
static struct wt_figure format_scaled(uint64_t value, const struct unit *units, size_t count) {
    size_t i = 0;
    while (i + 1 < count && (double)value / (double)units[i].scale >= 999.5) i++;
    const double scaled = (double)value / (double)units[i].scale;
    const int decimals = i == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    const unsigned shift = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    const unsigned rounded = (unsigned)(scaled * shift + 0.5);
    struct wt_figure figure;
    if (decimals)
        snprintf(figure.text, sizeof figure.text, "%u.%0*u %s", rounded / shift, decimals, rounded % shift,
                 units[i].name);
    else
        snprintf(figure.text, sizeof figure.text, "%u %s", rounded, units[i].name);
    return figure;
}

struct wt_figure wt_format_duration(uint64_t ns) {
    static const struct unit small[] = {{"ns", 1}, {"µs", WT_US}, {"ms", WT_MS}, {"s", WT_SECOND}};
    static const struct unit large[] = {{"d", WT_DAY_NS}, {"h", HOUR}, {"min", MINUTE}, {"s", WT_SECOND}};
    if (ns < 2 * MINUTE) return format_scaled(ns, small, WT_COUNT(small));
    const struct unit *major = large;
    while (ns < major->scale) major++;
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%u %s %u %s", (unsigned)(ns / major->scale), major->name,
             (unsigned)(ns % major->scale / major[1].scale), major[1].name);
    return figure;
}

struct wt_figure wt_format_offset(uint64_t ns) {
    if (ns < 100 * WT_SECOND) return wt_format_duration(ns);
    static const struct unit units[] = {{"d", WT_DAY_NS}, {"h", HOUR}, {"m", MINUTE}};
    struct wt_figure figure;
    size_t length = 0;
    for (size_t i = 0; i < WT_COUNT(units); ns %= units[i++].scale)
        if (length || ns >= units[i].scale)
            length += (size_t)snprintf(figure.text + length, sizeof figure.text - length, "%u%s",
                                       (unsigned)(ns / units[i].scale), units[i].name);
    snprintf(figure.text + length, sizeof figure.text - length, "%u.%us", (unsigned)(ns / WT_SECOND),
             (unsigned)(ns % WT_SECOND / (100 * WT_MS)));
    return figure;
}

struct wt_figure wt_format_bytes(uint64_t bytes) {
    static const struct unit units[] = {{"B", 1}, {"KiB", WT_KIB}, {"MiB", WT_MIB}, {"GiB", WT_GIB}, {"TiB", TIB}};
    return format_scaled(bytes, units, WT_COUNT(units));
}

struct wt_figure wt_format_count(uint64_t count) {
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct wt_figure figure = {{0}};
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0) *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}
