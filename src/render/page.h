/* The report for people: a page of text that fits a terminal. */
#ifndef WT_RENDER_PAGE_H
#define WT_RENDER_PAGE_H

#include <stdio.h>

#include "analysis/report.h"
#include "render/sheet.h"

/* Fails only when out of memory. Write errors stay on the FILE. */
struct wt_error *wt_render_page(FILE *out, const struct wt_report *report, const struct wt_page_options *options);
/* What `warptape profile` ends with: the bottlenecks of one run's kernels, and what to change. It prints nothing if no
 * engine ran. */
struct wt_error *wt_render_profile_summary(FILE *out, const char *path, uint32_t run,
                                           const struct wt_page_options *options);

#endif
