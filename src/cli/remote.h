/* The remote configuration of the commands that run a job. */
#ifndef WT_CLI_REMOTE_H
#define WT_CLI_REMOTE_H

#include "config/options.h"

struct wt_remote_outcome {
    bool applied;
    char warning[1024]; /* or empty */
};

/* Takes the options that wt_flags_parse made of `argv`, and makes them again over the configuration that they name, if
 * any. Whatever the server does is at most a warning, and the job runs. */
struct wt_error *wt_remote_configure(char **argv, enum wt_mode mode, struct wt_options *options,
                                     struct wt_remote_outcome *outcome);

#endif
