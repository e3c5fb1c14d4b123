/* This copy of the library: where it lies, how it came into the process, and whether it is the one that records. */
#ifndef WT_RECORDER_HOME_H
#define WT_RECORDER_HOME_H

#include <stdatomic.h>

#include "base/common.h"

/* The process is recorded from its first use of CUDA or NVTX, as under a launcher. Otherwise wt_start decides. */
extern atomic_bool wt_home_injected;

const char *wt_home_directory(void);

/* For the entry points that CUDA and NVTX call, having read `variable`. The program may have linked or imported
 * another copy before, and then this gives that copy's entry point, to be called instead. Otherwise NULL. */
void *wt_home_enter(const char *entry_point, const char *variable);

/* Has CUDA or NVTX load this library, without that starting a recording. It changes no variable that is set. */
void wt_home_invite(const char *variable);
void wt_home_uninvite(const char *variable);

#endif
