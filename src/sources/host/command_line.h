/* A command line as text that is safe to store: whatever looks like a secret becomes "***". */
#ifndef WT_SOURCES_HOST_COMMAND_LINE_H
#define WT_SOURCES_HOST_COMMAND_LINE_H

#include "base/array.h"

/* A zeroed one is empty. The caller frees `text`, which has no NUL. */
struct wt_command_line {
    struct wt_bytes text;
    bool secret_follows;
};

void wt_command_line_add(struct wt_command_line *line, const char *argument);

#endif
