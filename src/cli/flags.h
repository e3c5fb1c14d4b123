/* The recording options as flags, for the commands that run a job. */
#ifndef WT_CLI_FLAGS_H
#define WT_CLI_FLAGS_H

#include <stdio.h>

#include "config/options.h"

struct wt_flags {
    bool help;
    char *const *command; /* from "--", or from the first argument that is not a flag; ends with NULL */
};

/* Loads the options from all their sources, flags last. `argv` starts with the command's own name. `remote` may be
 * NULL. */
struct wt_error *wt_flags_parse(char **argv, enum wt_mode mode, struct wt_remote_config *remote,
                                struct wt_options *options, struct wt_flags *flags);
void wt_flags_print_help(FILE *out, enum wt_mode mode);

#endif
