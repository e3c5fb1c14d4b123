/* `report --html`. */
#ifndef WT_CLI_VIEW_H
#define WT_CLI_VIEW_H

#include "cli/report_options.h"

/* Writes to the file that the options name, or to stdout. */
struct wt_error *wt_report_html(struct wt_tape *tape, const struct wt_report_options *options);

#endif
