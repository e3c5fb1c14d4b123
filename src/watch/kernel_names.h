/* The name behind each function handle. The writer gets the text once, and from then on its hash. */
#ifndef WT_WATCH_KERNEL_NAMES_H
#define WT_WATCH_KERNEL_NAMES_H

#include "watch/runtime.h"

/* 0 if unknown. The runtime is asked about a new one if `may_ask`, under a lock. */
uint64_t wt_kernel_name(wt_handle function, bool may_ask);
/* Handles may now come to mean other kernels. */
void wt_kernel_names_forget(void);
/* Drivers before CUDA 12.3 cannot be asked, so there we note the name that a handle was looked up by, or with NULL
 * for that, the handle that it came from. */
void wt_kernel_names_overhear(wt_handle function, const char *name, wt_handle origin);

#endif
