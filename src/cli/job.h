/* Runs a command as if we were not there: same process group, terminal, descriptors and signal dispositions. */
#ifndef WT_CLI_JOB_H
#define WT_CLI_JOB_H

#include "base/error.h"

/* Call before opening or writing anything, so that a failure there cannot keep the job from running. */
void wt_job_prepare(void);

/* Waits for the command, passing on each signal that it did not get by itself. `status` is as from waitpid. If the
 * command could not be started, there is an error as well as a shell's status for that. Signals stay blocked. */
struct wt_error *wt_job_run(char *const *command, int *status);

/* Ends this process by the job's signal, or else returns its exit status. */
int wt_job_pass_on(int status);

#endif
