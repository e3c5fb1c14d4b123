/* How a filter is spelled, on the command line and in the API. */
#ifndef WT_ANALYSIS_FILTER_FLAGS_H
#define WT_ANALYSIS_FILTER_FLAGS_H

#include "analysis/report.h"
#include "base/arguments.h"

extern const struct wt_value wt_value_window;

/* What can be wrong with a filter's flags, whatever the recording. */
struct wt_error *wt_filter_check_flags(const struct wt_filter *filter);

#define WT_FILTER_AT(at, member) ((at) + offsetof(struct wt_filter, member))

/* Rows of a table of arguments, for options that have a struct wt_filter at the offset `at`. */
// clang-format off
#define WT_FILTER_ARGUMENTS(at) \
    {"--from", "TIME", &wt_value_duration, WT_FILTER_AT(at, from_ns), \
     "only what starts this long into the recording, or later"}, \
    {"--to", "TIME", &wt_value_duration, WT_FILTER_AT(at, to_ns), \
     "only what starts before then"}, \
    {"--scope", "NAME", &wt_value_text, WT_FILTER_AT(at, scope), \
     "only this scope and all inside it: a name, a/b or a glob"}, \
    {"--name", "TEXT", &wt_value_text, WT_FILTER_AT(at, name), \
     "only kernels whose name holds this text, or fits this glob"}, \
    {"--module", "PATH", &wt_value_text, WT_FILTER_AT(at, module), \
     "only this module and all inside it: mlp, blocks.0 or a glob"}, \
    {"--operator", "OP", &wt_value_text, WT_FILTER_AT(at, operator_name), \
     "only this operator or backward node, or a glob"}, \
    {"--line", "FILE:N", &wt_value_text, WT_FILTER_AT(at, line), \
     "only what this line, or without :N this file, led to"}, \
    {"--process", "PID", &wt_value_number, WT_FILTER_AT(at, pid), \
     "only this process"}, \
    {"--rank", "N", &wt_value_number, WT_FILTER_AT(at, rank), \
     "only this rank"}, \
    {"--device", "N", &wt_value_number, WT_FILTER_AT(at, device), \
     "only this GPU, as the report numbers it"}, \
    {"--run", "ID", &wt_value_text, WT_FILTER_AT(at, run), \
     "only this run of the directory, or `last`"}, \
    {"--window", "N", &wt_value_window, WT_FILTER_AT(at, window), \
     "only this window of a watched job, or `last`"}
// clang-format on

#endif
