/* Lays out headings, paragraphs and tables so that no line is wider than the sheet.
 *
 * Every text is cleaned on its way in, so callers pass names from a tape as they are. Running out of memory sets
 * `failed`, which is checked once at the end.
 */
#ifndef WT_RENDER_SHEET_H
#define WT_RENDER_SHEET_H

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "render/text.h"

enum { WT_SHEET_INDENT = 2, WT_SHEET_LABEL_WIDTH = 14 };

enum wt_style { WT_PLAIN, WT_BOLD, WT_DIM, WT_ACCENT, WT_WARNING };

enum wt_content {
    WT_NUMBERS, /* aligned right */
    WT_WORDS,   /* aligned left */
    WT_NAMES,   /* likewise, and a wide sheet gives them more room */
    WT_TEXTS,   /* as names, but they lose their end and not their middle */
    WT_SYMBOLS, /* of the last column: C++ names, which are shortened as such */
};

struct wt_heading {
    const char *title;
    enum wt_content content;
    unsigned spare; /* in a narrow table, columns are dropped from the highest of these down; 0 stays. In the last
 column, any value says that a few letters of it are enough. */
};

struct wt_cell {
    char *text;
    enum wt_style style;
};

struct wt_page_options {
    size_t width; /* in columns; below 40 counts as 40 */
    size_t top;   /* rows of each list; SIZE_MAX for all */
    bool color;
};

struct wt_sheet {
    FILE *out;
    size_t width, top;
    bool color, failed;
    WT_ARRAY(struct wt_cell) cells; /* of the table being filled */
    struct wt_bytes list;           /* the list being joined */
};

struct wt_sheet wt_sheet_begin(FILE *out, const struct wt_page_options *options);
void wt_sheet_deinit(struct wt_sheet *sheet);
/* The same, and fails if memory ran out on the way. Write errors stay on the FILE. */
struct wt_error *wt_sheet_end(struct wt_sheet *sheet);

/* Starts a section. The remark, which may be empty, follows the title. */
void wt_sheet_section(struct wt_sheet *sheet, const char *title, const char *remark, ...) WT_PRINTF(3, 4);
/* Wraps a paragraph beside its label. A NULL label takes no room. */
void wt_sheet_say(struct wt_sheet *sheet, enum wt_style style, const char *label, const char *format, ...)
    WT_PRINTF(4, 5);
/* A C++ name beside its label, shortened to one line. */
void wt_sheet_say_symbol(struct wt_sheet *sheet, enum wt_style style, const char *label, const char *name);
/* Wraps a paragraph that is indented by so much more. */
void wt_sheet_say_under(struct wt_sheet *sheet, size_t indent, const char *text);
/* Gathers phrases for wt_sheet_say_list, which joins them with commas and prints nothing if there are none. */
void wt_sheet_item(struct wt_sheet *sheet, const char *format, ...) WT_PRINTF(2, 3);
void wt_sheet_say_list(struct wt_sheet *sheet, enum wt_style style, const char *label);

/* How many of a list's rows to show, and the line that owns up to the rest. */
static inline size_t wt_sheet_rows(const struct wt_sheet *sheet, size_t count) { return wt_min(count, sheet->top); }
void wt_sheet_more(struct wt_sheet *sheet, size_t hidden, const char *noun);

/* ---- table.c ---- */

/* Adds the next cell of a table, row by row. */
void wt_sheet_cell(struct wt_sheet *sheet, enum wt_style style, const char *format, ...) WT_PRINTF(3, 4);
void wt_sheet_figure(struct wt_sheet *sheet, struct wt_figure figure);
/* Prints the cells and forgets them. The last column takes the room that the others leave, and any other that holds
 * only "-" is left out. */
void wt_sheet_table(struct wt_sheet *sheet, const struct wt_heading *headings, size_t count);

/* ---- For the sheet's own parts ---- */

/* Clean text for the caller to free; NULL, with `failed` set, when out of memory. */
char *wt_sheet_format(struct wt_sheet *sheet, const char *format, va_list arguments) WT_PRINTF(2, 0);
void wt_sheet_put(const struct wt_sheet *sheet, enum wt_style style, const char *text, size_t length);

/* ---- Figures, with "-" for one that is absent ---- */

struct wt_figure wt_show_duration(uint64_t ns);
struct wt_figure wt_show_bytes(uint64_t bytes);
struct wt_figure wt_show_count(uint64_t count);
/* Without separators, as for a pid. */
struct wt_figure wt_show_id(uint64_t id);
struct wt_figure wt_show_with_unit(uint64_t value, const char *unit);
struct wt_figure wt_show_watts(uint64_t mw);
struct wt_figure wt_show_energy(uint64_t millijoules);
struct wt_figure wt_show_traffic(uint64_t bytes_per_s);
/* In the local time zone. */
struct wt_figure wt_show_date(uint64_t ns);

#endif
