/* Gets the recorder into a job's processes, through the variables that CUDA and NVTX read. */
#ifndef WT_CLI_INJECTION_H
#define WT_CLI_INJECTION_H

#include "writer/journal.h"

struct wt_error *wt_injection_find_library(char library[PATH_MAX]);
/* For `watch`: has the small library beside it preloaded into the job. */
struct wt_error *wt_injection_preload(const char *library);
/* For --torch and --python: has each Python of the job load our package as it starts. */
struct wt_error *wt_injection_python(const char *library);
/* Sets the variables, or notes which other profiler is in the way. Returns whether CUDA will load the library. */
bool wt_injection_arrange(const char *library, const char *program, bool watching, struct wt_journal *journal);
/* After the job: notes it if no process of the journal's run used CUDA. */
void wt_injection_verify(struct wt_journal *journal, bool watching);

#endif
