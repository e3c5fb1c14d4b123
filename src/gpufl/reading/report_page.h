/* gpufl's way to lay out a report and to spell its figures. A figure that is absent is spelled "-". */
#ifndef WT_GPUFL_READING_REPORT_PAGE_H
#define WT_GPUFL_READING_REPORT_PAGE_H

#include "render/sheet.h"

/* The width of the rules and of paragraphs. Tables and names may take the second. */
enum { WT_GPUFL_RULE_WIDTH = 79, WT_GPUFL_TABLE_WIDTH = 110 };

void wt_gpufl_page_title(struct wt_sheet *sheet, const char *format, ...) WT_PRINTF(2, 3);
/* Prints nothing for a value of NULL, "" or "-". */
void wt_gpufl_page_field(struct wt_sheet *sheet, const char *label, const char *value);
void wt_gpufl_page_table(struct wt_sheet *sheet, const struct wt_heading *headings, size_t count);
/* Says how many rows a list of so many leaves out. */
void wt_gpufl_page_own_up(struct wt_sheet *sheet, size_t count);
/* Stands for what a section lacks. */
void wt_gpufl_page_none(struct wt_sheet *sheet, const char *text);

/* value / divisor, with that many decimals, in any locale. */
struct wt_figure wt_gpufl_show_scaled(uint64_t value, double divisor, int decimals, const char *unit);
struct wt_figure wt_gpufl_show_duration(uint64_t ns);
struct wt_figure wt_gpufl_show_bytes(uint64_t bytes);
/* Of a share from 0 to 1. */
struct wt_figure wt_gpufl_show_percent(double share);
struct wt_phrase wt_gpufl_show_dimensions(uint64_t x, uint64_t y, uint64_t z);

#endif
