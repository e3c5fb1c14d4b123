/* The command line of `warptape report`. */
#ifndef WT_CLI_REPORT_OPTIONS_H
#define WT_CLI_REPORT_OPTIONS_H

#include <stdio.h>

#include "analysis/report.h"
#include "cli/terminal.h"

struct wt_report_options {
    const char *path, *output;
    const char *kernel;
    struct wt_filter filter;
    uint64_t top;
    enum wt_color_choice color;
    bool all, json, html, help;
};

/* Texts in the options point into `argv`. */
struct wt_error *wt_report_options_parse(int argc, char **argv, struct wt_report_options *options);
void wt_report_options_help(FILE *out);

#endif
