/* Runs a job once, or with --rerun once for its times and again for each group of engines. */
#ifndef WT_CLI_PASSES_H
#define WT_CLI_PASSES_H

#include "config/options.h"
#include "writer/journal.h"

/* As wt_job_run. A pass that fails is the last, and its status is the result. */
struct wt_error *wt_passes_run(const struct wt_options *options, char *const *command, struct wt_journal *journal,
                               int *status);

#endif
