/* Whether this process can trace a GPU, found out without starting CUDA. */
#ifndef WT_SOURCES_NVIDIA_AVAILABILITY_H
#define WT_SOURCES_NVIDIA_AVAILABILITY_H

#include "base/error.h"

/* WT_ERROR_STATE if another profiler has the GPU, or may have. */
struct wt_error *wt_availability_check_tools(void);
/* Loads the driver. WT_ERROR_UNAVAILABLE if there is none, or it is too old. */
struct wt_error *wt_availability_check_driver(void);
/* Both, and that there is a CUPTI. `cupti` is the user's choice, or "". Every error is WT_ERROR_UNAVAILABLE. */
struct wt_error *wt_availability_check(const char *cupti);

bool wt_availability_cuda_started(void);
/* True if CUDA has started. Otherwise it will call InitializeInjection when it does. */
bool wt_availability_await_cuda(void);

#endif
