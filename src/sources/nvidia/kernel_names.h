/* The name behind each function handle. The writer gets the text once, and from then on its hash. */
#ifndef WT_SOURCES_NVIDIA_KERNEL_NAMES_H
#define WT_SOURCES_NVIDIA_KERNEL_NAMES_H

#include <cuda.h>

#include "base/common.h"

/* 0 if unknown. The handle may be a CUkernel. The driver is asked about a new one if `may_ask`, under a lock. */
uint64_t wt_kernel_name(CUfunction function, bool may_ask);
/* Asks the driver, and tells the writer nothing. NULL if it does not say. */
const char *wt_kernel_name_text(CUfunction function);
/* Handles may now come to mean other kernels. */
void wt_kernel_names_forget(void);
/* Drivers before CUDA 12.3 cannot be asked, so there we note the name that a handle was looked up by, or with NULL
 * for that, the handle that it came from. */
void wt_kernel_names_overhear(CUfunction function, const char *name, CUfunction origin);

#endif
