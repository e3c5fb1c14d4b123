/* Writes a tape in other tools' formats: wt_reader_export of read.h, and what the command needs beside it. */
#ifndef WT_EXPORT_EXPORT_H
#define WT_EXPORT_EXPORT_H

#include <stdio.h>

#include <warptape/read.h>

#include "analysis/report.h"

/* A line for each format. */
void wt_export_help(FILE *out);
/* Finds what is wrong with a request, before time is spent on reading `input`. */
struct wt_error *wt_export_check(const struct wt_export_options *options, const char *input);
/* `warnings` as for wt_reader_export. */
struct wt_error *wt_export(struct wt_tape *tape, const struct wt_filter *filter,
                           const struct wt_export_options *options, char **warnings);

#endif
