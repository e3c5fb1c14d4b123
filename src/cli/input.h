/* Opens what a user named for a reading command: a recording, or another tool's trace. */
#ifndef WT_CLI_INPUT_H
#define WT_CLI_INPUT_H

#include "formats/import.h"
#include "tape/reader.h"

struct wt_input {
    struct wt_tape *tape;
    struct wt_import_result imported;
};

/* Close it also if this fails. */
struct wt_error *wt_input_open(struct wt_input *input, const char *path);
/* Accepts a zeroed one. */
void wt_input_close(struct wt_input *input);

#endif
