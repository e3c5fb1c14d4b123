/* The report for programs. docs/report.md lists its keys, which are never renamed or removed. */
#ifndef WT_RENDER_REPORT_JSON_H
#define WT_RENDER_REPORT_JSON_H

#include <stdio.h>

#include "analysis/report.h"

/* Write errors stay on the FILE. */
void wt_render_json(FILE *out, const struct wt_report *report);

#endif
