/* The sheet's tables. */
#include <stdlib.h>
#include <string.h>

#include "render/sheet.h"
#include "render/short_name.h"

enum {
    GAP = 2,
    MAX_COLUMNS = 16,
    MAX_CELL_WIDTH = 24, /* of any column but the last */
    MIN_NAME_WIDTH = 8,  /* even columns that are not spare give way to this */
};

struct table {
    const struct wt_heading *headings;
    size_t count;
    size_t widths[MAX_COLUMNS]; /* 0 for a column that is left out */
};

void wt_sheet_cell(struct wt_sheet *sheet, enum wt_style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = wt_sheet_format(sheet, format, arguments);
    va_end(arguments);
    if (text && WT_PUSH(&sheet->cells, (struct wt_cell){text, style})) return;
    free(text);
    sheet->failed = true;
}

void wt_sheet_figure(struct wt_sheet *sheet, struct wt_figure figure) {
    wt_sheet_cell(sheet, strcmp(figure.text, "-") == 0 ? WT_DIM : WT_PLAIN, "%s", figure.text);
}

static void measure(const struct wt_sheet *sheet, struct table *table) {
    for (size_t i = 0; i < sheet->cells.count; i++) {
        const size_t column = i % table->count;
        const char *text = sheet->cells.items[i].text;
        if (strcmp(text, "-") == 0) continue;
        const size_t width = wt_max(wt_text_width(text), wt_text_width(table->headings[column].title));
        table->widths[column] =
            wt_max(table->widths[column], wt_min(width, column + 1 < table->count ? MAX_CELL_WIDTH : width));
    }
}

static void fit(const struct wt_sheet *sheet, struct table *table) {
    const size_t last = table->count - 1;
    /* A name needs this much of the line to be recognized. */
    const size_t wanted =
        wt_min(table->widths[last], table->headings[last].spare ? MIN_NAME_WIDTH : sheet->width * 3 / 8);
    for (;;) {
        size_t used = WT_SHEET_INDENT, victim = 0;
        for (size_t column = 0; column < last; column++) {
            if (!table->widths[column]) continue;
            used += table->widths[column] + GAP;
            if (!table->widths[victim] || table->headings[column].spare >= table->headings[victim].spare)
                victim = column;
        }
        if (!table->widths[victim] || victim == last ||
            used + (table->headings[victim].spare ? wanted : MIN_NAME_WIDTH) <= sheet->width) {
            table->widths[last] = sheet->width - used;
            return;
        }
        table->widths[victim] = 0;
    }
}

static char *fitted_copy(const char *text, size_t width) {
    char *fitted = malloc(strlen(text) + sizeof WT_ELLIPSIS);
    if (fitted) wt_text_fit(text, width, fitted);
    return fitted;
}

static void print_cell(struct wt_sheet *sheet, const struct table *table, size_t column, const char *text,
                       enum wt_style style) {
    const size_t width = table->widths[column];
    if (!width) return;
    const enum wt_content content = table->headings[column].content;
    char *fitted = content == WT_SYMBOLS ? wt_short_name(text, width) : fitted_copy(text, width);
    if (!fitted) {
        sheet->failed = true;
        return;
    }
    const int padding = (int)(width - wt_text_width(fitted));
    const bool last = column + 1 == table->count;
    if (content == WT_NUMBERS) fprintf(sheet->out, "%*s", padding, "");
    wt_sheet_put(sheet, style, fitted, strlen(fitted));
    if (last)
        fputc('\n', sheet->out);
    else
        fprintf(sheet->out, "%*s", (content == WT_NUMBERS ? 0 : padding) + GAP, "");
    free(fitted);
}

static void print_table(struct wt_sheet *sheet, struct table *table) {
    measure(sheet, table);
    fit(sheet, table);
    fprintf(sheet->out, "%*s", WT_SHEET_INDENT, "");
    for (size_t column = 0; column < table->count; column++)
        print_cell(sheet, table, column, table->headings[column].title, WT_DIM);
    for (size_t i = 0; i < sheet->cells.count && !ferror(sheet->out); i++) {
        if (i % table->count == 0) fprintf(sheet->out, "%*s", WT_SHEET_INDENT, "");
        print_cell(sheet, table, i % table->count, sheet->cells.items[i].text, sheet->cells.items[i].style);
    }
}

void wt_sheet_table(struct wt_sheet *sheet, const struct wt_heading *headings, size_t count) {
    if (sheet->cells.count && !sheet->failed) print_table(sheet, &(struct table){.headings = headings, .count = count});
    for (size_t i = 0; i < sheet->cells.count; i++) free(sheet->cells.items[i].text);
    sheet->cells.count = 0;
}
