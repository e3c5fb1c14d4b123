/* The sheet's tables. */
#include <stdlib.h>
#include <string.h>

#include "render/sheet.h"
#include "render/short_name.h"

enum {
    GAP = 2,
    MAX_COLUMNS = 16,
    MAX_CELL_WIDTH = 24, /* of any column but the last */
    MAX_RIVALS = 200,    /* rows among which names that shorten alike are looked for */
    MIN_NAME_WIDTH = 8,  /* even columns that are not spare give way to this */
};

struct table {
    const struct wt_heading *headings;
    size_t count, rows;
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

static struct wt_cell *cell_at(const struct wt_sheet *sheet, const struct table *table, size_t row, size_t column) {
    return &sheet->cells.items[row * table->count + column];
}

static void measure(const struct wt_sheet *sheet, struct table *table) {
    for (size_t column = 0; column < table->count; column++) {
        size_t width = 0;
        for (size_t row = 0; row < table->rows; row++) {
            const char *text = cell_at(sheet, table, row, column)->text;
            if (strcmp(text, "-") != 0) width = wt_max(width, wt_max(wt_text_width(text), 1));
        }
        if (width) width = wt_max(width, wt_text_width(table->headings[column].title));
        const enum wt_content content = table->headings[column].content;
        const size_t most = content == WT_NAMES || content == WT_TEXTS ? sheet->width / 3 : MAX_CELL_WIDTH;
        table->widths[column] = column + 1 < table->count ? wt_min(width, most) : width;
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

/* Fills `names` with the last column, shortened. False when out of memory. */
static bool shorten_symbols(const struct wt_sheet *sheet, const struct table *table, char **names) {
    const size_t last = table->count - 1, width = table->widths[last];
    const size_t rows = table->rows, compared = rows < MAX_RIVALS ? rows : MAX_RIVALS;
    const char *whole[MAX_RIVALS];
    for (size_t row = 0; row < rows; row++)
        if (!(names[row] = wt_short_name(cell_at(sheet, table, row, last)->text, width))) return false;
    for (size_t row = 0; row < compared; row++) whole[row] = cell_at(sheet, table, row, last)->text;
    return wt_short_names_tell_apart(whole, names, compared, width);
}

static void replace_symbols(struct wt_sheet *sheet, const struct table *table) {
    char **names = calloc(table->rows, sizeof *names);
    sheet->failed |= !names || !shorten_symbols(sheet, table, names);
    for (size_t row = 0; names && row < table->rows; row++) {
        if (!names[row]) continue;
        struct wt_cell *cell = cell_at(sheet, table, row, table->count - 1);
        free(cell->text);
        cell->text = names[row];
    }
    free(names);
}

static void print_cell(struct wt_sheet *sheet, const struct table *table, size_t column, const char *text,
                       enum wt_style style) {
    const size_t width = table->widths[column];
    if (!width) return;
    const enum wt_content content = table->headings[column].content;
    char *fitted = malloc(strlen(text) + sizeof WT_ELLIPSIS);
    if (!fitted) {
        sheet->failed = true;
        return;
    }
    if (content == WT_TEXTS && wt_text_width(text) > width)
        memcpy(mempcpy(fitted, text, wt_text_head(text, width - 1)), WT_ELLIPSIS, sizeof WT_ELLIPSIS);
    else
        wt_text_fit(text, width, fitted);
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
    if (table->headings[table->count - 1].content == WT_SYMBOLS) replace_symbols(sheet, table);
    fprintf(sheet->out, "%*s", WT_SHEET_INDENT, "");
    for (size_t column = 0; column < table->count; column++)
        print_cell(sheet, table, column, table->headings[column].title, WT_DIM);
    for (size_t row = 0; row < table->rows && !ferror(sheet->out); row++) {
        fprintf(sheet->out, "%*s", WT_SHEET_INDENT, "");
        for (size_t column = 0; column < table->count; column++) {
            const struct wt_cell *cell = cell_at(sheet, table, row, column);
            print_cell(sheet, table, column, cell->text, cell->style);
        }
    }
}

void wt_sheet_table(struct wt_sheet *sheet, const struct wt_heading *headings, size_t count) {
    struct table table = {.headings = headings, .count = count, .rows = sheet->cells.count / count};
    if (table.rows && !sheet->failed) print_table(sheet, &table);
    for (size_t i = 0; i < sheet->cells.count; i++) free(sheet->cells.items[i].text);
    sheet->cells.count = 0;
}
