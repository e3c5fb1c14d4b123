#include "render/sheet.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/sums.h"
#include "render/short_name.h"

enum { MIN_WIDTH = 40 };

struct wt_sheet wt_sheet_begin(FILE *out, const struct wt_page_options *options) {
    return (struct wt_sheet){
        .out = out, .width = wt_max(options->width, MIN_WIDTH), .top = options->top, .color = options->color};
}

void wt_sheet_deinit(struct wt_sheet *sheet) {
    for (size_t i = 0; i < sheet->cells.count; i++) free(sheet->cells.items[i].text);
    free(sheet->cells.items);
    free(sheet->list.items);
}

struct wt_error *wt_sheet_end(struct wt_sheet *sheet) {
    wt_sheet_deinit(sheet);
    return sheet->failed ? wt_error_no_memory() : NULL;
}

char *wt_sheet_format(struct wt_sheet *sheet, const char *format, va_list arguments) {
    char *raw, *clean = NULL;
    if (vasprintf(&raw, format, arguments) >= 0) {
        clean = wt_text_clean(raw);
        free(raw);
    }
    sheet->failed |= !clean;
    return clean;
}

void wt_sheet_put(const struct wt_sheet *sheet, enum wt_style style, const char *text, size_t length) {
    static const char *const codes[] = {[WT_BOLD] = "1", [WT_DIM] = "2", [WT_ACCENT] = "36", [WT_WARNING] = "33"};
    const bool styled = sheet->color && style != WT_PLAIN && length;
    if (styled) fprintf(sheet->out, "\033[%sm", codes[style]);
    fwrite(text, 1, length, sheet->out);
    if (styled) fputs("\033[0m", sheet->out);
}

/* Starts where the line has reached `column`, and indents later lines to match. */
static void wrap(const struct wt_sheet *sheet, enum wt_style style, size_t column, const char *text) {
    for (;;) {
        size_t length = wt_text_head(text, sheet->width - column);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
        if (space && space > text) length = (size_t)(space - text);
        wt_sheet_put(sheet, style, text, length);
        fputc('\n', sheet->out);
        text += length + strspn(text + length, " ");
        if (!*text) return;
        fprintf(sheet->out, "%*s", (int)column, "");
    }
}

void wt_sheet_section(struct wt_sheet *sheet, const char *title, const char *remark, ...) {
    va_list arguments;
    va_start(arguments, remark);
    char *text = wt_sheet_format(sheet, remark, arguments);
    va_end(arguments);
    if (!text) return;
    fputc('\n', sheet->out);
    wt_sheet_put(sheet, WT_BOLD, title, strlen(title));
    fputs(*text ? "  " : "", sheet->out);
    wrap(sheet, WT_DIM, strlen(title) + 2, text);
    free(text);
}

static void put_label(struct wt_sheet *sheet, enum wt_style style, const char *label) {
    char *clean = wt_text_clean(label);
    sheet->failed |= !clean;
    if (!clean) return;
    clean[wt_text_head(clean, WT_SHEET_LABEL_WIDTH - 1)] = '\0';
    wt_sheet_put(sheet, style, clean, strlen(clean));
    fprintf(sheet->out, "%*s", (int)(WT_SHEET_LABEL_WIDTH - wt_text_width(clean)), "");
    free(clean);
}

void wt_sheet_say(struct wt_sheet *sheet, enum wt_style style, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = wt_sheet_format(sheet, format, arguments);
    va_end(arguments);
    if (!text) return;
    fprintf(sheet->out, "%*s", WT_SHEET_INDENT, "");
    if (label) put_label(sheet, style == WT_WARNING ? style : WT_DIM, label);
    wrap(sheet, style == WT_WARNING && label && *label ? WT_PLAIN : style,
         WT_SHEET_INDENT + (label ? WT_SHEET_LABEL_WIDTH : 0), text);
    free(text);
}

void wt_sheet_say_symbol(struct wt_sheet *sheet, enum wt_style style, const char *label, const char *name) {
    char *shortened = wt_short_name_of(name, sheet->width - WT_SHEET_INDENT - WT_SHEET_LABEL_WIDTH);
    if (shortened) wt_sheet_say(sheet, style, label, "%s", shortened);
    sheet->failed |= !shortened;
    free(shortened);
}

void wt_sheet_say_under(struct wt_sheet *sheet, size_t indent, const char *text) {
    char *clean = wt_text_clean(text);
    sheet->failed |= !clean;
    if (!clean) return;
    fprintf(sheet->out, "%*s", (int)(WT_SHEET_INDENT + indent), "");
    wrap(sheet, WT_PLAIN, WT_SHEET_INDENT + indent, clean);
    free(clean);
}

void wt_sheet_item(struct wt_sheet *sheet, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = wt_sheet_format(sheet, format, arguments);
    va_end(arguments);
    if (!text) return;
    if (sheet->list.count) wt_bytes_append(&sheet->list, ", ", 2);
    wt_bytes_append(&sheet->list, text, strlen(text));
    free(text);
}

void wt_sheet_say_list(struct wt_sheet *sheet, enum wt_style style, const char *label) {
    sheet->failed |= sheet->list.failed;
    if (sheet->list.count) wt_sheet_say(sheet, style, label, "%.*s", (int)sheet->list.count, (char *)sheet->list.items);
    wt_bytes_clear(&sheet->list);
}

void wt_sheet_more(struct wt_sheet *sheet, size_t hidden, const char *noun) {
    char phrase[48];
    snprintf(phrase, sizeof phrase, "more %s", noun);
    if (hidden) wt_sheet_say(sheet, WT_DIM, NULL, "and %s (--all)", wt_format_counted(hidden, phrase).text);
}

static const struct wt_figure dash = {"-"};

struct wt_figure wt_show_duration(uint64_t ns) {
    return ns == WT_ABSENT ? dash : wt_format_duration(ns);
}
struct wt_figure wt_show_bytes(uint64_t bytes) {
    return bytes == WT_ABSENT ? dash : wt_format_bytes(bytes);
}
struct wt_figure wt_show_count(uint64_t count) {
    return count == WT_ABSENT ? dash : wt_format_count(count);
}
struct wt_figure wt_show_id(uint64_t id) {
    return wt_show_with_unit(id, "");
}

struct wt_figure wt_show_with_unit(uint64_t value, const char *unit) {
    struct wt_figure figure = dash;
    if (value != WT_ABSENT) snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%s", value, unit);
    return figure;
}

struct wt_figure wt_show_date(uint64_t ns) {
    const time_t seconds = (time_t)(ns / WT_SECOND);
    struct wt_figure date = {""};
    struct tm parts;
    if (localtime_r(&seconds, &parts)) strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S %Z", &parts);
    return date;
}

struct wt_figure wt_show_watts(uint64_t mw) {
    return wt_show_with_unit(wt_ratio(mw, 1000, 1), " W");
}

struct wt_figure wt_show_energy(uint64_t millijoules) {
    static const char *const units[] = {"Wh", "kWh", "MWh"};
    struct wt_figure figure = {"-"};
    double value = (double)millijoules / 3.6e6;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < WT_COUNT(units); unit++) value /= 1000;
    if (millijoules != WT_ABSENT)
        snprintf(figure.text, sizeof figure.text, "%.20s %s", wt_format_real(value, 3).text, units[unit]);
    return figure;
}

struct wt_figure wt_show_traffic(uint64_t bytes_per_s) {
    struct wt_figure figure = {"-"};
    if (bytes_per_s != WT_ABSENT)
        snprintf(figure.text, sizeof figure.text, "%.20s/s", wt_format_bytes(bytes_per_s).text);
    return figure;
}
