#include "gpufl/reading/report_page.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/sums.h"

enum { LABEL_WIDTH = 22 };

static void rule(const struct wt_sheet *sheet) {
    for (int i = 0; i < WT_GPUFL_RULE_WIDTH; i++) fputc('=', sheet->out);
    fputc('\n', sheet->out);
}

void wt_gpufl_page_title(struct wt_sheet *sheet, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *title = wt_sheet_format(sheet, format, arguments);
    va_end(arguments);
    if (!title) return;
    rule(sheet);
    wt_sheet_say(sheet, WT_PLAIN, NULL, "%s", title);
    rule(sheet);
    free(title);
}

void wt_gpufl_page_field(struct wt_sheet *sheet, const char *label, const char *value) {
    if (!value || !*value || strcmp(value, "-") == 0) return;
    char *clean = wt_text_clean(value);
    sheet->failed |= !clean;
    if (clean) fprintf(sheet->out, "%*s%-*s%s\n", WT_SHEET_INDENT, "", LABEL_WIDTH, label, clean);
    free(clean);
}

void wt_gpufl_page_table(struct wt_sheet *sheet, const struct wt_heading *headings, size_t count) {
    sheet->width = WT_GPUFL_TABLE_WIDTH;
    wt_sheet_table(sheet, headings, count);
    sheet->width = WT_GPUFL_RULE_WIDTH;
}

void wt_gpufl_page_own_up(struct wt_sheet *sheet, size_t count) {
    if (count > sheet->top) wt_sheet_say(sheet, WT_PLAIN, NULL, "and %zu more", count - sheet->top);
}

void wt_gpufl_page_none(struct wt_sheet *sheet, const char *text) { wt_sheet_say(sheet, WT_PLAIN, NULL, "(%s)", text); }

struct wt_figure wt_gpufl_show_scaled(uint64_t value, double divisor, int decimals, const char *unit) {
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++) scale *= 10;
    const uint64_t scaled = wt_ratio(value, 1, (double)scale / divisor);
    if (scaled == WT_ABSENT || !decimals) return wt_show_with_unit(scaled, unit);
    struct wt_figure figure;
    snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%0*" PRIu64 "%s", scaled / scale, decimals, scaled % scale,
             unit);
    return figure;
}

struct wt_figure wt_gpufl_show_duration(uint64_t ns) {
    if (ns >= WT_SECOND) return wt_gpufl_show_scaled(ns, 1e9, 2, " s");
    return ns >= WT_SECOND / 1000 ? wt_gpufl_show_scaled(ns, 1e6, 2, " ms") : wt_gpufl_show_scaled(ns, 1e3, 2, " us");
}

struct wt_figure wt_gpufl_show_bytes(uint64_t bytes) {
    if (bytes >= WT_MIB) return wt_gpufl_show_scaled(bytes, WT_MIB, 1, " MB");
    return bytes >= WT_KIB ? wt_gpufl_show_scaled(bytes, WT_KIB, 1, " KB") : wt_show_with_unit(bytes, " B");
}

struct wt_figure wt_gpufl_show_percent(double share) {
    return wt_gpufl_show_scaled(wt_ratio(1, 1, share * 1000), 10, 1, "%");
}

struct wt_phrase wt_gpufl_show_dimensions(uint64_t x, uint64_t y, uint64_t z) {
    struct wt_phrase phrase = {"-"};
    if (x != WT_ABSENT)
        snprintf(phrase.text, sizeof phrase.text, "(%s,%s,%s)", wt_show_id(x).text, wt_show_id(y).text,
                 wt_show_id(z).text);
    return phrase;
}
