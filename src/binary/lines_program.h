/* Runs the programs of .debug_line, in DWARF 2 to 4 with NVIDIA's record of inlining. */
#ifndef WT_BINARY_LINES_PROGRAM_H
#define WT_BINARY_LINES_PROGRAM_H

#include "binary/cubin.h"
#include "binary/lines.h"

/* Fills in the files, the rows and the spans, which are in no order. */
struct wt_error *wt_lines_run_programs(struct wt_lines *lines, const struct wt_cubin *cubin);

#endif
